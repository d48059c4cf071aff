"""Users' text files, whatever encoding they were saved in."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from prober.errors import InputError, Problem
from prober.wording import say

# What spreadsheets save in Chinese, Western and Russian locales. A longer list makes short files come out wrong.
LEGACY_ENCODINGS = ["gb18030", "cp1252", "cp1251"]
BLOCK_BYTES = 2**18
MAX_LINE_BYTES = 2**27


def refusal(path: Path, cause: str, place: str = "") -> InputError:
    return InputError(Problem(path, place, cause))


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises if the name is too long)


def file_size(path: Path) -> int:
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise refusal(path, getattr(error, "strerror", None) or str(error)) from None
    if not path.is_file():
        raise refusal(path, "this is a folder, not a file" if path.is_dir() else "not a regular file")
    return size


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """The file's content, unpacked if it is gzipped."""
    file_size(path)
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb", buffering=BLOCK_BYTES) as file:
            yield cast(BinaryIO, file)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise refusal(path, say("files.bad_gzip")) from None
    except OSError as error:
        raise refusal(path, error.strerror or str(error)) from None


def read_bytes(path: Path, max_bytes: int = 2**30) -> bytes:
    with open_bytes(path) as file:
        if file_size(path) > max_bytes or len(content := file.read(max_bytes + 1)) > max_bytes:
            raise refusal(path, say("files.too_large", mebibytes=max_bytes / 2**20))
    return content


def read_text(path: Path, max_bytes: int = 64 * 2**20) -> str:
    if file_size(path) > max_bytes:
        raise refusal(path, f"larger than the limit of {max_bytes / 2**20:g} MiB")
    with open_text(path) as file:
        return file.read()


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """The file as text, with any line end read as \\n."""
    file_size(path)
    try:
        encoding = encoding or encoding_of(path)
        with open_bytes(path) as file:
            yield io.TextIOWrapper(file, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    except OSError as error:
        raise refusal(path, error.strerror or str(error)) from None
    except UnicodeError:
        raise refusal(path, f"not valid {encoding} throughout; save it as UTF-8") from None


def replace_file(path: Path, chunks: Iterable[bytes], *, private: bool = False) -> None:
    """Write a file whole or not at all. Only its owner can read a private one, from the first byte on."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.unlink(missing_ok=True)  # one left by a kill would keep its permissions
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def known_encoding(name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"unknown encoding {name!r}; some are utf-8, gb18030, big5 and shift_jis") from None
    return name


def encoding_of(path: Path) -> str:
    with open_bytes(path) as file:
        # A byte-order mark, or the nulls of UTF-16; the rule is JSON's, and holds for any text.
        if not (marked := json.detect_encoding(file.read(4))).startswith("utf-8"):
            return marked
    if (block := _first_block_that_is_not_utf8(path)) is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    # Plain lines say nothing about the encoding, and the detector needs a few hundred bytes.
    sample = b"".join(line + b"\n" for line in block.splitlines() if not line.isascii())
    matches = from_bytes(sample * (1 + 200 // len(sample)), cp_isolation=LEGACY_ENCODINGS, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise refusal(path, "not text in an encoding that can be recognised; save it as UTF-8")
    return best.encoding


def _first_block_that_is_not_utf8(path: Path) -> bytes | None:
    """Refuses UTF-8 with a damaged line, which a detector would turn into other text throughout."""
    line, sound = 1, 0
    with open_bytes(path) as file:
        while block := file.read(BLOCK_BYTES) + file.readline(MAX_LINE_BYTES):
            try:
                sound += len(block) - len(block.decode())
            except UnicodeDecodeError as error:
                readable = block.decode(errors="ignore")
                kept = len(readable.encode())
                if sound + kept - len(readable) < 2 * (len(block) - kept):
                    return block
                line += block.count(b"\n", 0, error.start)
                cause = "the file is UTF-8, but this line is damaged or in another encoding"
                raise refusal(path, cause, f"line {line}") from None
            line += block.count(b"\n")
    return None
