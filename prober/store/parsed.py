"""parsed.zip: the batches of a large trials.jsonl as frames, so that later commands need not parse them again.

A batch is stored under a digest of its own bytes and of all else that its frame depends on. What has changed is
therefore not found, and is parsed as if there were no such file.
"""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import polars as pl

import prober
from prober.files.text import owner_only, replace_file
from prober.store.batches import Parse
from prober.store.folder import RunFolder

FILE = "parsed.zip"
MIN_BYTES = 2**23  # a smaller trials.jsonl is parsed in a tenth of a second


class ParsedBatches:
    def __init__(self, folder: RunFolder, context: Iterable[bytes], *, keep: bool) -> None:
        """`context` is what the frames depend on, apart from their lines and the code."""
        self._folder, self._keep = folder, keep
        self._stored: dict[str, bytes] = {}
        self._kept: dict[str, bytes] = {}
        # A zip file checks each member's CRC. Damage to its index raises errors of many kinds.
        with suppress(Exception), ZipFile(folder.path / FILE) as file:
            self._stored = {name: file.read(name) for name in file.namelist()}
        # The versions alone would not tell two commits apart.
        code = map(Path.read_bytes, sorted(Path(prober.__file__).parent.rglob("*.py")))
        versions = f"{prober.__version__} {pl.__version__}".encode()
        self._context = sha256(b"".join(sha256(part).digest() for part in (*context, versions, *code)))

    def recall(self, parse: Parse, pieces: list[bytes]) -> pl.DataFrame:
        digest = self._context.copy()
        for piece in pieces:
            digest.update(piece)
        stored = self._stored.get(name := digest.hexdigest())
        batch = pl.read_ipc_stream(stored) if stored else parse(pieces)
        if self._keep:
            self._kept[name] = stored or batch.write_ipc_stream(None, compression="zstd").getvalue()
        return batch

    def save(self) -> None:
        """The batches that were met, in place of those that were stored."""
        if self._keep and self._kept.keys() != self._stored.keys():
            with ZipFile(content := BytesIO(), "w") as file:
                while self._kept:
                    file.writestr(*self._kept.popitem())
            with suppress(OSError):  # without it, later commands are only slower
                private = owner_only(self._folder.trials_path)
                replace_file(self._folder.path / FILE, [content.getvalue()], private=private)
