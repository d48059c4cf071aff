"""A trained baseline: one classifier for each question that the examples have labels for."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from prober.baseline.classifier import Classifier, Tagger
from prober.baseline.examples import fingerprint, model_name
from prober.baseline.features import Features, Vector
from prober.baseline.methods import METHODS
from prober.baseline.wire import Asked, AskedChoice, AskedTags, ServedRequest
from prober.records import Sample
from prober.study.questions import Choice, Noul, Question, Questions, Score, Tags


class Baseline:
    def __init__(self, method: str, questions: Questions, examples: Iterable[Sample]) -> None:
        self.name = model_name(method)
        self._questions = questions
        shuffled = sorted(examples, key=fingerprint)
        states = [example.state for example in shuffled]
        self._features = Features(states)
        rows = self._features.matrix(states)
        self.classifiers: dict[str, Classifier | Tagger] = {}
        for name, question in questions.items():
            if labelled := [row for row, example in enumerate(shuffled) if name in example.labels]:
                labels: list[Any] = [shuffled[row].labels[name] for row in labelled]
                learner, labels = (Tagger, labels) if isinstance(question, Tags) else (Classifier, [*map(str, labels)])
                self.classifiers[name] = learner(METHODS[method], rows[labelled], labels, self._features.spans)

    def answer(self, request: ServedRequest) -> dict[str, dict[str, Any]]:
        vector = self._features.vector(request.state)
        return {name: self._answer(name, asked, vector) for name, asked in request.questions.items()}

    def _answer(self, name: str, asked: Asked, vector: Vector) -> dict[str, Any]:
        options = asked.options()
        if classifier := self._trained_for(name, asked):
            return asked.answer(options, classifier.probabilities(vector, options))
        # It cannot read a question, so of any other it knows nothing, and says so.
        chance = 0.5 if isinstance(asked, AskedTags) else 1 / len(options)
        return asked.answer(options, np.full(len(options), chance)) | {"x_trained": False}

    def _trained_for(self, name: str, asked: Asked) -> Classifier | Tagger | None:
        """A question is known by its wording. The id only tells apart questions that a study words alike."""
        if name in self._questions and _is_asking(asked, self._questions[name]):
            return self.classifiers.get(name)
        alike = (found for known, found in self.classifiers.items() if _is_asking(asked, self._questions[known]))
        return next(alike, None)


def _is_asking(asked: Asked, question: Question) -> bool:
    if asked.type != question.type or (asked.instructions or None) != (question.instructions or None):
        return False
    # The options may be narrowed, or leave out their descriptions.
    if isinstance(asked, AskedChoice | AskedTags) and isinstance(question, Choice | Tags):
        known = question.criteria
        return all(option in known and (not text or text == known[option]) for option, text in asked.criteria.items())
    return isinstance(question, Score | Noul) and (asked.criteria or None) == (question.criteria or None)
