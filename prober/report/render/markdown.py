"""Users' text in GitHub's Markdown, where it must not become a table cell, tag, link, image or mention."""

import re

from prober.text import printable

# An underscore inside a word is no emphasis, so names stay readable in the raw file.
_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#](?![^\s#-])|^\d+[.)](?!\S)")
# GitHub links these after it has undone the escapes, so only an invisible joiner stops it.
_AUTOLINK = re.compile(r"(?i)@(?=\w)|#(?=\d)|\bgh-(?=\d)|:(?=//)|\bwww(?=\.)|(?<!\w):(?=[\w+-]+:)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_JOINER = "\u2060"


class Verbatim(str):
    """Markdown that is already safe."""


def escape(value: object) -> str:
    if isinstance(value, Verbatim):
        return value
    text = _AUTOLINK.sub(rf"\g<0>{_JOINER}", _one_line(value, 2000))
    return _SYNTAX.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text).translate(_ENTITIES)


def code(value: object, limit: int = 300) -> Verbatim:
    """A code span, for what people copy: a digest, a path, an endpoint."""
    text = _one_line(value, limit)
    return Verbatim(f"`{text}`" if text and not re.search(r"[`|<]", text) else escape(text))


def _one_line(value: object, limit: int) -> str:
    return printable(" ".join(str(value).split()), limit)
