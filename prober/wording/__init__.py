"""The catalogue of everything that a user reads: `en/AREA.toml` and `zh/AREA.toml`, by dotted key.

Phrases are format strings with two additions. A list or tuple is joined with the language's comma, and
`{count:row|rows}` picks a word by a number.
"""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from string import Formatter
from typing import Any, Literal, Self

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = ("en", "zh")
_COMMA, _SPACE = {"en": ", ", "zh": "、"}, {"en": " ", "zh": ""}
# Chinese phrases have a space beside a blank, for a Latin name. It goes where Chinese ends up on both sides of it.
_GAP, _WIDE = "\ufdd0", "[\u3001-\u303f\u3400-\u9fff\uff01-\uff60]"
_NEEDLESS_GAP = f"(?<={_WIDE}){_GAP}(?={_WIDE})"


def own_language() -> Language | None:
    """The language that the user asked for in PROBER_LANG."""
    asked = os.environ.get("PROBER_LANG", "").lower()
    return next((language for language in LANGUAGES if asked.startswith(language)), None)


def chosen_language(asked: Language | None = None, default: Language = "en") -> Language:
    """The one that a command's option asked for, else the user's own, else that of the study."""
    return asked or own_language() or default


class Message(str):
    """Text in the command line's language, which a report can still show in another."""

    to: Callable[[Language], str]

    def __new__(cls, to: Callable[[Language], str]) -> Self:
        message = super().__new__(cls, to(chosen_language()))
        message.to = to
        return message

    def __getnewargs__(self) -> tuple[Any]:
        return (self.to,)


def say(key: str, /, **values: object) -> Message:
    """The phrase "AREA.KEY", filled in. Values may themselves be messages."""
    return Message(partial(_phrase, key, values))


def _phrase(key: str, values: dict[str, object], language: Language) -> str:
    area, _, name = key.partition(".")
    return Words(language, area)(name, **values)


class Words(Formatter):
    """One area's phrases in one language. They are plain text: each output escapes them with what was filled in."""

    def __init__(self, language: Language, area: str) -> None:
        self.language, self._phrases = language, catalogue(language, area)

    def __call__(self, key: str, /, **values: object) -> str:
        phrase = self._phrases[key]
        if self.language != "zh":
            return self.vformat(phrase, (), values)
        filled = self.vformat(phrase.replace(" {", _GAP + "{").replace("} ", "}" + _GAP), (), values)
        return re.sub(_NEEDLESS_GAP, "", filled).replace(_GAP, " ")

    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            return format_spec.split("|")[bool(value != 1)]
        if isinstance(value, list | tuple):
            return self.list(self.format_field(item, format_spec) for item in value)
        return format(self.text(value) if isinstance(value, str) else value, format_spec)

    def text(self, text: str) -> str:
        """A message in this language; any other text as it is."""
        return text.to(self.language) if isinstance(text, Message) else text

    def name(self, section: str, name: str) -> str:
        """The catalogue's word for a name that it knows; any other stays as the user wrote it."""
        return self._phrases.get(f"{section}.{name}", name)

    def section(self, name: str) -> dict[str, str]:
        return {key.removeprefix(f"{name}."): text for key, text in self._phrases.items() if key.startswith(f"{name}.")}

    def list(self, items: Iterable[str]) -> str:
        return _COMMA[self.language].join(map(self.text, items))

    def sentences(self, *sentences: str) -> str:
        return _SPACE[self.language].join(map(self.text, filter(None, sentences)))


@cache
def catalogue(language: Language, area: str) -> dict[str, str]:
    text = (Path(__file__).parent / language / f"{area}.toml").read_text(encoding="utf-8")
    return dict(_flatten(tomllib.loads(text)))


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
