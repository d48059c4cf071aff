"""Names that come from content, so that an answer can only ever belong to what was asked."""

from hashlib import sha256
from typing import Any

import orjson


def digest(*parts: Any) -> str:
    return sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()


def filled(state: dict[str, Any]) -> dict[str, Any]:
    """A state without its blanks, which file formats spell in different ways."""
    return {column: value for column, value in state.items() if value not in (None, "", [], {})}
