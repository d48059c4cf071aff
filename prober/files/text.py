"""Users' files as bytes or text, gzipped or not, and whatever encoding they were saved in."""

import codecs
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, AnyStr, BinaryIO, TextIO, cast

from prober.errors import InputError, Problem
from prober.wording import say

# What spreadsheets and editors save. With DOS and Mac code pages in the list, short files come out wrong.
ENCODINGS = [
    *("utf-16-le", "utf-16-be", "gb18030", "cp950", "cp949", "cp932", "euc_jis_2004", "cp874", "koi8-r", "iso8859-2"),
    *(f"cp{page}" for page in range(1250, 1258)),
]
BLOCK_SIZE = 2**18
MAX_LINE_SIZE = 32 * 2**20
SAMPLE_BYTES = 100_000
# Half of a surrogate pair, or the start of an emoji's four bytes.
_CUT_EMOJI = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]|\xf0\x9f[\x80-\xbf]?")


def _mend(error: UnicodeError) -> tuple[str, int]:
    """A text that was cut to length inside an emoji ends in U+FFFD. Any other damage is an error."""
    if isinstance(error, UnicodeDecodeError):
        if error.encoding == "utf-8" and (cut := _CUT_EMOJI.match(error.object, error.start)):
            return "\ufffd", cut.end()
        if error.encoding.startswith("utf-16") and error.reason.startswith("illegal"):
            return "\ufffd", error.start + 2
    raise error


MEND_CUT_EMOJI = "prober.mend_cut_emoji"
codecs.register_error(MEND_CUT_EMOJI, _mend)


def refusal(path: Path, cause: str, place: str = "") -> InputError:
    return InputError(Problem(path, place, cause))


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises if the name is too long)


def file_size(path: Path) -> int:
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise _unopened(path, error) from None
    if not path.is_file():
        raise refusal(path, say("files.folder") if path.is_dir() else say("files.irregular"))
    return size


def _unopened(path: Path, error: Exception) -> InputError:
    if isinstance(error, FileNotFoundError):
        return refusal(path, say("files.missing"))
    return refusal(path, getattr(error, "strerror", None) or str(error))


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """The file's content, unpacked if it is gzipped."""
    file_size(path)
    try:
        with path.open("rb") as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise refusal(path, say("files.bad_gzip")) from None
    except OSError as error:
        raise _unopened(path, error) from None


def check_size(path: Path, max_bytes: int, too_large: str = "") -> None:
    """Of the content, which for a gzipped file is counted without being kept."""
    with open_bytes(path) as file:
        file.seek(max_bytes)
        if file.read(1):
            raise refusal(path, too_large or say("files.too_large", mebibytes=max_bytes / 2**20))


def read_bytes(path: Path, max_bytes: int = 2**30) -> bytes:
    check_size(path, max_bytes)
    with open_bytes(path) as file:
        return file.read()


def read_text(path: Path, max_bytes: int = 64 * 2**20) -> str:
    check_size(path, max_bytes)
    with open_text(path) as file:
        return file.read()


@contextmanager
def open_text(path: Path, encoding: str | None = None, errors: str = MEND_CUT_EMOJI) -> Iterator[TextIO]:
    """The file as text, with any line end read as \\n."""
    encoding = encoding or encoding_of(path)
    try:
        with open_bytes(path) as file:
            yield io.TextIOWrapper(file, "utf-8-sig" if is_utf8(encoding) else encoding, errors)
    except UnicodeError:
        if is_utf8(encoding) and encoding_of(path) == "utf-8":
            raise refusal(path, say("files.damaged_line"), say("common.line", number=_damaged_line(path))) from None
        raise refusal(path, say("files.wrong_encoding", encoding=encoding)) from None


def blocks(path: Path, file: IO[AnyStr]) -> Iterator[AnyStr]:
    """The rest of the file in runs of whole lines."""
    while block := file.read(BLOCK_SIZE):
        if len(rest := file.readline(MAX_LINE_SIZE)) == MAX_LINE_SIZE:
            raise refusal(path, say("files.long_line", limit=MAX_LINE_SIZE))
        yield block + rest


def owner_only(path: Path) -> bool:
    """Whether nobody else may read it, and so what is made from it."""
    return not path.stat().st_mode & 0o044


def replace_file(path: Path, chunks: Iterable[bytes], *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.writelines(chunks)


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Write a file whole or not at all. Only its owner can read a private one, from the first byte on."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.unlink(missing_ok=True)  # one left by a kill would keep its permissions
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def known_encoding(name: str) -> str:
    try:
        "text".encode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(say("files.unknown_encoding", name=name)) from None
    return name


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def encoding_of(path: Path) -> str:
    with open_bytes(path) as file:
        # A byte-order mark, or the nulls of UTF-16; the rule is JSON's, and holds for any text.
        if (marked := json.detect_encoding(file.read(4))) != "utf-8":
            return marked.removesuffix("-sig")
        file.seek(0)
        if not (sample := _unless_utf8(file)):
            return "utf-8"
    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=ENCODINGS, compat_names=False)
    # English with an accent or two scores alike in every Latin code page, and is most often in the Western one.
    best = max(guesses, key=lambda guess: guess["confidence"] * (1.4 if guess["encoding"] == "cp1252" else 1))
    if best["encoding"] is None:
        raise refusal(path, say("files.not_text"))
    return best["encoding"]


def _unless_utf8(file: BinaryIO) -> bytes:
    """The lines that show the encoding, or nothing if it is UTF-8.

    UTF-8 with a damaged line is still UTF-8: a detector would turn it into other text throughout.
    """
    sample, sound, damaged = b"", 0, 0
    while len(sample) < SAMPLE_BYTES and (block := file.read(BLOCK_SIZE) + file.readline(MAX_LINE_SIZE)):
        if block.isascii():
            continue
        if not damaged:
            readable = block.decode(errors="ignore")
            kept = len(readable.encode())
            sound += kept - len(readable)
            damaged = kept < len(block) and len(block) - kept - sum(map(len, _CUT_EMOJI.findall(block)))
            if sound >= 2 * damaged > 0 or (not damaged and sound > 1000):
                return b""
        if damaged:
            # Plain lines say nothing about the encoding, but UTF-16 cannot be cut at its bytes.
            lines = [block] if b"\0" in block else block.splitlines(keepends=True)
            sample += b"".join(line for line in lines if not line.isascii())
    return sample


def _damaged_line(path: Path) -> int:
    line = 1
    with open_bytes(path) as file:
        for block in blocks(path, file):
            try:
                line += block.decode(errors=MEND_CUT_EMOJI).count("\n")
            except UnicodeDecodeError as error:
                return line + block.count(b"\n", 0, error.start)
    return line
