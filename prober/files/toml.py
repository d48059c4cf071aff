"""What every table of a TOML file that users write has in common: strict keys, relative paths, plain errors."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from prober.errors import InputError, Problem
from prober.files.text import read_text, refusal
from prober.text import suggest
from prober.wording import catalogue, say

MAX_TOML_BYTES = 16 * 2**20
# tomllib takes quadratic time over the parts of a key.
_ENDLESS_KEY = re.compile(r"(?m)^[ \t\[]*+(?:[\w\"'-]++\.){100}")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    if "\0" in str(path):
        raise ValueError(say("files.toml.null_in_path"))
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(say("files.toml.no_home")) from None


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
                yield _detail("explained", say("files.toml.should_be", expected=say("files.toml.type.float")), (key,))
            elif written in (int, float) and read is bool and field.annotation is not bool:
                yield _detail("explained", say("files.toml.zero_is_not_off"), (key,))

    @classmethod
    def _explained(cls, detail: ErrorDetails) -> InitErrorDetails:
        kind, place, context = detail["type"], detail["loc"], detail.get("ctx", {})
        cause = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
        # The catalogue has types and bounds under pydantic's names for them.
        phrases, type_name = catalogue("en", "files"), f"toml.type.{kind.partition('_')[0]}"
        if kind == "extra_forbidden":
            key = str(place[-1])
            cause = say("files.toml.unknown_key", hint=suggest(key, cls.model_fields))
            return _detail("explained" if get_close_matches(key, cls.model_fields) else "unknown", cause, place)
        if kind == "missing" and isinstance(place[-1], str):
            return _detail("required", say("files.toml.required"), place)
        if kind == "missing":
            cause = say("files.toml.item_missing")
        elif kind == "union_tag_not_found":
            cause = say("files.toml.tag_required", key=context["discriminator"])
        elif kind == "union_tag_invalid":
            known = context["expected_tags"].replace("'", "").split(", ")
            key, tag = context["discriminator"].strip("'"), context["tag"]
            cause = say("files.toml.unknown_tag", key=key, tag=tag, hint=suggest(tag, known))
        elif kind == "literal_error":
            return _detail("expected", context["expected"].replace("False", "false"), place)
        elif kind.endswith(("_type", "_parsing")) and type_name in phrases:
            return _detail("expected", say(f"files.{type_name}"), place)
        elif kind == "string_pattern_mismatch" and str(place[-1]).endswith("_env"):
            cause = say("files.toml.variable_name")
        elif kind == "string_pattern_mismatch":
            cause = say("files.toml.pattern", pattern=context["pattern"])
        elif f"toml.bound.{kind}" in phrases:
            bounds = {name: str(bound).removesuffix(".0") for name, bound in context.items()}
            cause = say(f"files.toml.bound.{kind}", **bounds)
        return _detail(kind if kind in ("expected", "required", "unknown") else "explained", cause, place)


def _detail(kind: str, cause: str, place: tuple[int | str, ...]) -> InitErrorDetails:
    return InitErrorDetails(type=PydanticCustomError(kind, "{cause}", {"cause": cause}), loc=place, input=None)


T = TypeVar("T", bound=Table)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    if _ENDLESS_KEY.search(text):
        raise refusal(path, say("files.toml.long_key"))
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise refusal(path, say("files.toml.too_deep")) from None
    except ValueError as error:
        backslash = "Unescaped" in (cause := str(error)) or "hex value" in cause
        raise refusal(
            path, say("files.toml.windows_path" if backslash else "files.toml.invalid", cause=cause)
        ) from None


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
            either = dict.fromkeys(detail["msg"] for detail in details)
            expected = reduce(lambda one, other: say("files.toml.either", one=one, other=other), either)
            cause = "; ".join(causes) or say("files.toml.should_be", expected=expected)
            if details[0]["type"] == "unknown" and len(keys) > 1 and keys[-1] in model.model_fields:
                cause = say("files.toml.belongs_on_top")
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
        elif position == len(detail["loc"]) and detail["type"] == "required":
            yield str(key)
