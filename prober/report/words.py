"""A report's wording, read from one TOML catalogue a language."""

import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import Any, Literal

Language = Literal["en", "zh"]


class Words:
    """`words("gates.title", name=...)` is plain text; each output escapes it together with what was filled in."""

    def __init__(self, language: Language, package: str = "prober.report") -> None:
        self.language = language
        self._phrases = catalogue(language, "prober.report") | catalogue(language, package)

    def __call__(self, key: str, /, **values: object) -> str:
        return self._phrases[key].format(**values)

    def name(self, section: str, name: str) -> str:
        """The catalogue's word for a name that it knows; any other stays as the user wrote it."""
        return self._phrases.get(f"{section}.{name}", name)

    def section(self, name: str) -> dict[str, str]:
        return {key.removeprefix(f"{name}."): text for key, text in self._phrases.items() if key.startswith(f"{name}.")}

    def list(self, items: Iterable[str]) -> str:
        return self("comma").join(items)

    def sentences(self, *sentences: str) -> str:
        return self("space").join(filter(None, sentences))


@cache
def catalogue(language: Language, package: str) -> dict[str, str]:
    """The phrases of `package`/wording/`language`.toml, by dotted key."""
    text = (files(package) / "wording" / f"{language}.toml").read_text(encoding="utf-8")
    return dict(_flatten(tomllib.loads(text)))


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
