"""Sentences that are stored: English on disk, with their Chinese in a table beside them."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated

from pydantic import PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from prober.wording import Language, Message


def english(text: str) -> str:
    return text.to("en") if isinstance(text, Message) else text


def _keep_message(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    return value if isinstance(value, Message) else validate(value)


Sentence = Annotated[str, WrapValidator(_keep_message), PlainSerializer(english)]


def chinese_of(sentences: Iterable[str | None]) -> dict[str, str]:
    return {sentence.to("en"): sentence.to("zh") for sentence in sentences if isinstance(sentence, Message)}


def restored(text: str, chinese: Mapping[str, str]) -> str:
    return Message(partial(_in_language, text, chinese[text])) if text in chinese else text


def _in_language(en: str, zh: str, language: Language) -> str:
    return zh if language == "zh" else en
