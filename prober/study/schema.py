"""What every table of a TOML file that users write has in common: strict keys, relative paths, plain errors."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from prober.errors import InputError, Problem
from prober.study.files import read_text
from prober.text import suggest

MAX_TOML_BYTES = 16 * 2**20


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path.expanduser()


RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _name_the_nearest_key(cls, data: Any, handler: Any) -> Self:
        try:
            table: Self = handler(data)
        except ValidationError as error:
            details = [cls._explained(detail) for detail in error.errors()]
            raise ValidationError.from_exception_data(cls.__name__, details) from None
        return table

    @classmethod
    def _explained(cls, detail: ErrorDetails) -> InitErrorDetails:
        cause = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            cause = f"unknown key; {suggest(str(detail['loc'][-1]), cls.model_fields)}"
        elif detail["type"] == "missing":
            cause = "this key is required"
        elif detail["type"] == "union_tag_not_found":
            cause = f"the key {detail['ctx']['discriminator']} is required"
        elif detail["type"] == "union_tag_invalid":
            context = detail["ctx"]
            known = context["expected_tags"].replace("'", "").split(", ")
            cause = f"unknown {context['discriminator'].strip(chr(39))} {context['tag']!r}; "
            cause += suggest(context["tag"], known)
        explained = PydanticCustomError("explained", "{cause}", {"cause": cause})
        return InitErrorDetails(type=explained, loc=detail["loc"], input=None)


T = TypeVar("T", bound=Table)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_TOML_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        cause = "it nests too deeply" if isinstance(error, RecursionError) else str(error)
        raise InputError(Problem(path, "", f"not valid TOML: {cause}")) from None


def validate(model: type[T], data: dict[str, Any], path: Path) -> T:
    """Check the contents of the file at `path` against `model`, reporting every problem together."""
    try:
        return model.model_validate(data, context={"folder": path.absolute().parent})
    except ValidationError as error:
        problems = (Problem(path, ".".join(_keys(detail, data)), detail["msg"]) for detail in error.errors())
        raise InputError(*dict.fromkeys(problems)) from None


def _keys(detail: ErrorDetails, data: Any) -> Iterator[str]:
    """The error's place as the user wrote it, without the union branches that pydantic adds."""
    for key in detail["loc"]:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and isinstance(key, int)):
            data = data[key]  # type: ignore[index]
            yield str(key)
        elif key == detail["loc"][-1] and detail["msg"] == "this key is required":
            yield str(key)
