"""From a sample to what a target is shown, and a guess at its size."""

from functools import lru_cache

import orjson

from prober.study.questions import Choice, Questions
from prober.study.study import Study
from prober.targets.base import Request
from prober.text import estimate_tokens

_Narrowing = tuple[tuple[str, tuple[str, ...]], ...]


class Requests:
    def __init__(self, study: Study) -> None:
        self._samples, self._questions = study.samples, study.questions
        self._narrowed = lru_cache(maxsize=256)(self._narrow)

    def at(self, position: int, repeat: int) -> tuple[Request, int]:
        """The ask, and the tokens of its state and questions."""
        sample = self._samples[position]
        narrowing = tuple((name, tuple(names)) for name, names in sample.options.items()) if sample.options else ()
        questions, tokens = self._narrowed(narrowing)
        request = Request(sample.source, sample.id, repeat, sample.state, questions)
        return request, tokens + estimate_tokens(orjson.dumps(sample.state))

    def _narrow(self, narrowing: _Narrowing) -> tuple[Questions, int]:
        questions = dict(self._questions)
        for name, options in narrowing:
            if isinstance(question := questions[name], Choice):
                questions[name] = question.narrowed(list(options))
        wording = {name: q.model_dump(include={"type", "instructions", "criteria"}) for name, q in questions.items()}
        return questions, estimate_tokens(orjson.dumps(wording))
