"""The last defence against a server or a program that echoes a key in something that we keep."""

from collections.abc import Collection
from typing import Final

import orjson

from prober.records import Trial
from prober.secrets import MIN_KEY_CHARS, MIN_SECRET_CHARS, Secrets
from prober.store.writer import LINE
from prober.study.questions import Questions, Text
from prober.targets.registry import Prepared
from prober.wording import LANGUAGES, Message

MIN_STRUCK_CHARS = 4  # anything shorter turns up in every text by chance
MARK = "[key]"
THEIR_FIELDS: Final = ("model", "request_id", "reason", "detail", "fingerprint", "provider")


class Keys:
    def __init__(self, targets: Collection[Prepared], questions: Questions) -> None:
        models = " ".join(target.model or "" for target in targets)
        # A placeholder such as "ollama" can also be a part of the model's name, which is on record anyway.
        keys = {key for t in targets for key in t.secrets if len(key) >= MIN_STRUCK_CHARS and key not in models}
        self._secrets = Secrets(keys) if keys else None
        self._whole = {key.lower() for key in keys if len(key) >= MIN_SECRET_CHARS}
        self._free_text = [name for name, question in questions.items() if isinstance(question, Text)]

    def strike(self, text: str) -> str:
        if isinstance(text, Message):
            struck = {language: self._strike(text.to(language)) for language in LANGUAGES}
            return Message(struck.__getitem__)
        return self._strike(text)

    def line(self, trial: Trial) -> bytes:
        """Only what the other side wrote is touched: a key like 12345678 can also be an id, or a probability's tail."""
        if self._secrets:
            self._strike_from(trial, self._secrets)
        return orjson.dumps(trial, option=LINE)

    def _strike(self, text: str) -> str:
        return self._secrets.strike(text, lambda _: MARK) if self._secrets else text

    def _strike_from(self, trial: Trial, secrets: Secrets) -> None:
        if secrets.find(" ".join([str(text) for text in map(trial.get, THEIR_FIELDS) if text])):
            for field in THEIR_FIELDS:
                if isinstance(text := trial.get(field), str):
                    trial[field] = self.strike(text)
        if "context" in trial:
            trial["context"] = [self.strike(text) for text in trial["context"]]
        for name in self._free_text:
            for part in ("value", "raw_value"):
                if trial["answers"] and isinstance(said := trial["answers"][name].get(part), str):
                    trial["answers"][name][part] = secrets.strike(said, self._mark_in_answer)

    def _mark_in_answer(self, found: str) -> str:
        """In an answer a short key, such as "none", or a short part of one is far likelier to be a word."""
        return MARK if len(found) >= MIN_KEY_CHARS or found.lower() in self._whole else found
