"""What prober keeps for a user outside every project: a secret for digests, and where each study was run."""

import errno
import os
import secrets
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from tempfile import NamedTemporaryFile

from prober.files.text import refusal
from prober.wording import say

KEY_BYTES = 32


def state_folder() -> Path:
    try:
        return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "prober"
    except RuntimeError:  # a user with no home folder, as in some containers
        raise FileNotFoundError(errno.ENOENT, say("store.no_home")) from None


def keyed(content: bytes, key: bytes) -> bytes:
    """A digest that nobody can test a guess against without the key."""
    return blake2b(content, key=key, digest_size=16).digest()


def digest_key() -> bytes:
    """Made on first use."""
    return _key_for(os.environ.get("XDG_STATE_HOME"), os.environ.get("HOME"))


def key_id() -> str:
    """Stored beside keyed digests, to tell whether this user can make them again."""
    return keyed(b"", digest_key())[:8].hex()


@cache
def _key_for(*_settings: str | None) -> bytes:
    """Cached by the variables that place the folder, since building its path costs more than a digest."""
    folder = state_folder()
    path = folder / "digest.key"
    try:
        if not path.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A link never replaces a file, so two first runs at once end up with the same key.
            with NamedTemporaryFile(dir=folder, buffering=0) as draft, suppress(FileExistsError):
                draft.write(secrets.token_bytes(KEY_BYTES))
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        key = path.read_bytes()
    except OSError as error:
        raise refusal(path, say("store.no_key", cause=error.strerror)) from None
    if len(key) != KEY_BYTES:
        raise refusal(path, say("store.damaged_key"))
    return key
