"""The last defence against a server or a program that echoes a key in something that we keep."""

import re
from collections.abc import Collection

import orjson

from prober.records import Trial
from prober.secrets import MIN_SECRET_CHARS
from prober.store.writer import LINE
from prober.study.questions import Questions, Text
from prober.targets.registry import Prepared
from prober.wording import LANGUAGES, Message

MIN_STRUCK_CHARS = 4  # anything shorter turns up in every text by chance


class Keys:
    def __init__(self, targets: Collection[Prepared], questions: Questions) -> None:
        models = " ".join(target.model or "" for target in targets)
        # A placeholder such as "ollama" can also be a part of the model's name, which is on record anyway.
        keys = {key for t in targets for key in t.secrets if len(key) >= MIN_STRUCK_CHARS and key not in models}
        escaped = {_escaped(key) for key in keys}
        spellings = keys | escaped | {key.replace("/", "\\/") for key in escaped}
        self._in_json = [_escaped(spelling).encode() for spelling in spellings]
        self._pattern = re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)")
        self._free_text = [name for name, question in questions.items() if isinstance(question, Text)]

    def strike(self, text: str) -> str:
        if isinstance(text, Message):
            struck = {language: self._pattern.sub("[key]", text.to(language)) for language in LANGUAGES}
            return Message(struck.__getitem__)
        return self._pattern.sub("[key]", text)

    def line(self, trial: Trial) -> bytes:
        """Only what the other side wrote is touched: a key like 12345678 can also be an id, or a probability's tail."""
        line = orjson.dumps(trial, option=LINE)
        for key in self._in_json:
            if key in line:
                self._strike_from(trial)
                return orjson.dumps(trial, option=LINE)
        return line

    def _strike_from(self, trial: Trial) -> None:
        for field in ("model", "request_id", "reason", "detail", "fingerprint", "provider"):
            if isinstance(text := trial.get(field), str):
                trial[field] = self.strike(text)
        if "context" in trial:
            trial["context"] = [self.strike(text) for text in trial["context"]]
        for answer in (trial["answers"][name] for name in self._free_text) if trial["answers"] else ():
            for part in ("value", "raw_value"):
                if isinstance(said := answer.get(part), str):
                    # In an answer a short key, such as "none", is far likelier to be a word.
                    answer[part] = self._pattern.sub(lambda m: "[key]" if len(m[0]) >= MIN_SECRET_CHARS else m[0], said)


def _escaped(text: str) -> str:
    return orjson.dumps(text)[1:-1].decode()
