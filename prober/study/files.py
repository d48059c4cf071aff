"""Users' text files, whatever encoding they were saved in."""

from pathlib import Path

from prober.errors import InputError, Problem


def read_text(path: Path, max_bytes: int = 64 * 2**20) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(Problem(path, "", f"larger than the limit of {max_bytes // 2**20} MiB"))
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(Problem(path, "", getattr(error, "strerror", None) or str(error))) from None
