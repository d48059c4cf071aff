"""The data card beside a source that `prober corpus` built: who wrote its rows, and who checked them."""

from pathlib import Path

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError

from prober.files.text import is_file, read_text, refusal
from prober.study.sentences import restored
from prober.wording import say


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True)


class Contributor(_Part):
    models: list[str] = []  # empty where none was recorded
    description: str | None = None


class DataCard(_Part):
    """With a `writer`, the source is model-written and model-labelled."""

    writer: Contributor | None = None
    reviewer: Contributor | None = None
    same_model: bool | None = None  # one model wrote and reviewed
    disputed: int | None = Field(None, validation_alias=AliasPath("figures", "counts", "disputed", "hits"))
    reviewed: int | None = Field(None, validation_alias=AliasPath("figures", "counts", "disputed", "total"))
    deviations: list[str] = Field([], exclude=True)  # the run keeps these with its own
    chinese: dict[str, str] = Field({}, exclude=True)  # of the deviations


def card_path(source_path: Path) -> Path:
    return source_path.parent / f"{source_path.stem}.card.json"


def read_card(source_path: Path) -> DataCard | None:
    if not is_file(path := card_path(source_path)):
        return None
    try:
        card = DataCard.model_validate_json(read_text(path))
    except ValidationError as error:
        raise refusal(path, say("study.damaged_card"), ".".join(map(str, error.errors()[0]["loc"]))) from None
    return card.model_copy(update={"deviations": [restored(line, card.chinese) for line in card.deviations]})
