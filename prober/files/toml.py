"""What every table of a TOML file that users write has in common: strict keys, relative paths, plain errors."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from prober.errors import InputError, Problem
from prober.files.text import read_text, refusal
from prober.text import suggest

MAX_TOML_BYTES = 16 * 2**20
# tomllib takes quadratic time over the parts of a key.
_ENDLESS_KEY = re.compile(r"(?m)^[ \t\[]*+(?:[\w\"'-]++\.){100}")
# Pydantic's error types start with these words; users know them by TOML's.
_TYPE_NAMES = {
    "string": "text in quotes",
    "path": "a path in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "an array",
    "tuple": "an array",
    "dict": "a table",
    "model": "a table",
}
_REQUIRED = "this key is required"


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError("there is no such home folder; for a name that starts with ~, write ./ before it") from None


RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _in_plain_words(cls, data: Any, handler: Any) -> Self:
        try:
            table: Self = handler(data)
            details = list(table._mixed_up_booleans(data)) if isinstance(data, dict) else []
        except ValidationError as error:
            details = [cls._explained(detail) for detail in error.errors()]
        if details:
            raise ValidationError.from_exception_data(cls.__name__, details)
        return table

    def _mixed_up_booleans(self, data: dict[str, Any]) -> Iterator[InitErrorDetails]:
        """To Python 0 is false, so `confident_errors = 0`, the strictest gate, would turn the gate off."""
        for key, field in type(self).model_fields.items():
            written, read = type(data.get(key)), type(getattr(self, key))
            if written is bool and read in (int, float):
                yield _detail("explained", "should be a number", (key,))
            elif written in (int, float) and read is bool and field.annotation is not bool:
                yield _detail("explained", "0 is not allowed here; to turn this off, write false", (key,))

    @classmethod
    def _explained(cls, detail: ErrorDetails) -> InitErrorDetails:
        kind, place, context = detail["type"], detail["loc"], detail.get("ctx", {})
        cause = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if kind == "extra_forbidden":
            cause = f"unknown key; {suggest(str(place[-1]), cls.model_fields)}"
        elif kind == "missing":
            cause = _REQUIRED if isinstance(place[-1], str) else "an item is missing"
        elif kind == "union_tag_not_found":
            cause = f"the key {context['discriminator']} is required"
        elif kind == "union_tag_invalid":
            known = context["expected_tags"].replace("'", "").split(", ")
            key, tag = context["discriminator"].strip("'"), context["tag"]
            cause = f"unknown {key} {tag!r}; {suggest(tag, known)}"
        elif kind == "literal_error":
            return _detail("expected", context["expected"].replace("False", "false"), place)
        elif kind.endswith(("_type", "_parsing")) and (name := _TYPE_NAMES.get(kind.partition("_")[0])):
            return _detail("expected", name, place)
        elif kind == "string_pattern_mismatch" and str(place[-1]).endswith("_env"):
            cause = "should be the name of an environment variable, such as MY_API_KEY, and not its value"
        elif kind == "string_pattern_mismatch":
            cause = f"it is blank or has a character that is not allowed; the pattern is {context['pattern']}"
        elif kind in ("too_short", "too_long"):
            bound = f"at least {context['min_length']}" if kind == "too_short" else f"at most {context['max_length']}"
            cause = f"the number of entries should be {bound}"
        return _detail("expected" if kind == "expected" else "explained", cause, place)


def _detail(kind: str, cause: str, place: tuple[int | str, ...]) -> InitErrorDetails:
    error = PydanticCustomError("expected" if kind == "expected" else "explained", "{cause}", {"cause": cause})
    return InitErrorDetails(type=error, loc=place, input=None)


T = TypeVar("T", bound=Table)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    if _ENDLESS_KEY.search(text):
        raise refusal(path, "a dotted key has more than the limit of 100 parts")
    try:
        return tomllib.loads(text)
    except (RecursionError, ValueError) as error:
        cause = "it nests too deeply" if isinstance(error, RecursionError) else str(error)
        if "Unescaped" in cause or "hex value" in cause:
            cause += "; write a Windows path with / or in single quotes"
        raise refusal(path, f"not valid TOML: {cause}") from None


def validate(model: type[T], data: dict[str, Any], path: Path) -> T:
    """Check the contents of the file at `path` against `model`, reporting every problem together."""
    try:
        return model.model_validate(data, context={"folder": path.absolute().parent})
    except ValidationError as error:
        by_key: dict[tuple[str, ...], list[ErrorDetails]] = defaultdict(list)
        for detail in error.errors():
            by_key[tuple(_keys(detail, data))].append(detail)
    # Each branch of a union complains. The one that got furthest is the one that the user meant.
    entered = {keys[:length] for keys in by_key for length in range(len(keys))}
    problems = []
    for keys, details in by_key.items():
        causes = dict.fromkeys(detail["msg"] for detail in details if detail["type"] != "expected")
        if causes or keys not in entered:
            expected = " or ".join(dict.fromkeys(detail["msg"] for detail in details))
            cause = "; ".join(causes) or f"should be {expected}"
            if cause.startswith("unknown key; known") and len(keys) > 1 and keys[-1] in model.model_fields:
                cause = "unknown key here; it belongs at the top of the file, above the first [table]"
            problems.append(Problem(path, ".".join(keys), cause))
    raise InputError(*problems)


def _keys(detail: ErrorDetails, data: Any) -> Iterator[str]:
    """The error's place as the user wrote it, without the union branches that pydantic adds."""
    tagged = None
    for position, key in enumerate(detail["loc"], 1):
        if isinstance(data, dict) and data is not tagged and key in (data.get("kind"), data.get("type")):
            tagged = data  # the branch of kind = "command" is not its key `command`
        elif (isinstance(data, dict) and key in data) or (isinstance(data, list) and key in range(len(data))):
            data = data[key]  # type: ignore[index]
            yield str(key)
        elif position == len(detail["loc"]) and detail["msg"] == _REQUIRED:
            yield str(key)
