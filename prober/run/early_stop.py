"""Watches a candidate beside its incumbent, to abandon it once it is clearly worse."""

from prober.records import Trial
from prober.run.privacy import labels_without_text
from prober.scorer.betting import BettingTest
from prober.scorer.grading import is_right
from prober.study.gates import Gates
from prober.study.study import Study


class Duel:
    def __init__(self, study: Study, gates: Gates, candidate: str, incumbent: str) -> None:
        self.candidate, self.incumbent = candidate, incumbent
        self.test = BettingTest(gates.accuracy_margin)
        self._study = study
        self._question = gates.pooled(study.spec.questions) or ""
        self._waiting: dict[str, dict[tuple[str, str], Trial]] = {candidate: {}, incumbent: {}}
        self._position = 0

    def see(self, trial: Trial) -> None:
        """Pairs are fed in the seeded order, not as they finish: failures finish last."""
        if trial["repeat"] != 1 or trial["target"] not in self._waiting or self.test.worse:
            return
        self._waiting[trial["target"]][trial["source"], trial["sample"]] = trial
        spec = self._study.spec
        while self._position < len(self._study.samples) and all(self._waiting.values()):
            sample = self._study.samples[self._position]
            key = sample.source, sample.id
            if not all(key in trials for trials in self._waiting.values()):
                return
            self._position += 1
            ours, theirs = (trials.pop(key)["answers"] for trials in self._waiting.values())
            source = spec.sources[sample.source]
            labels = labels_without_text(sample.labels) if source.private else sample.labels
            if ours and theirs and source.role == "test" and (label := labels.get(self._question)) is not None:
                question = spec.questions[self._question]
                right = [is_right(question, label, answers[self._question]["value"]) for answers in (ours, theirs)]
                self.test.feed(right[0] - right[1])
