"""The earlier run of a drift check: which models its plans use, and what their new answers are set against."""

import numpy as np

from prober.routing import load_plans
from prober.scorer.drift import Drift, find_drift
from prober.scorer.drift_labels import EarlierAnswers
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.loading import GradedRun
from prober.scorer.stats import Ints
from prober.scorer.verdict.judgement import judgements_of
from prober.scorer.verdict.pairing import OUTRIGHT, Pairing, first_of_each
from prober.study.targets import TRAITS


class ShippedRun:
    def __init__(self, run: GradedRun) -> None:
        self._run, self._records = run, run.manifest.targets
        # The plans as production reads them, whatever this version would make of the run.
        path = run.folder.path / "thresholds.json"
        plans = load_plans(path).values() if path.exists() else ()
        self._plans = {plan.candidate: plan for plan in plans if plan.candidate and plan.incumbent in self._records}
        self.fallbacks = [plan.incumbent for plan in self._plans.values() if plan.action == "cascade"]

    @property
    def to_ask(self) -> list[str]:
        """The targets that the plans send requests to, apart from a fallback whose answers cannot change."""
        return [*self._plans, *(name for name in self.fallbacks if TRAITS[self._records[name].kind].live)]

    @property
    def replayed_incumbents(self) -> list[str]:
        incumbents = {record.replaces for record in self._records.values()}
        return [name for name, record in self._records.items() if name in incumbents and TRAITS[record.kind].replayed]

    def drift(self, name: str, rows: Ints, pairing: Pairing) -> Drift:
        """`pairing` sets the target's later answers against those on these rows of this run."""
        population, answers, reference = self._run.population, self._run.graded_targets[name], self._reference(name)
        texts = population.copy_of
        left = population.test & answers.answered & ~np.isin(texts, texts[rows])
        rest = EarlierAnswers(answers, reference, first_of_each(texts, left))
        reference = reference and reference.aligned(reference.name, rows, list(pairing.candidate.marks))
        return find_drift(pairing.incumbent, pairing.candidate, pairing.distinct, reference, self._theta(name), rest)

    def _reference(self, name: str) -> GradedAnswers | None:
        """Whose answers stand in for missing labels: a candidate's incumbent, and an incumbent's candidate."""
        rivals = [other for other, record in self._records.items() if record.replaces == name and record.passes]
        others = [self._records[name].replaces, *sorted(rivals, key=lambda other: other not in self._plans)]
        return next((self._run.graded_targets[other] for other in others if other in self._records), None)

    def _theta(self, name: str) -> float | None:
        if name in self._plans:
            return self._plans[name].threshold
        run = self._run
        earlier = judgements_of(run, run.graded_targets, run.manifest.study.gates, intervals=False).get(name)
        return None if earlier is None or earlier.step in (None, OUTRIGHT) else earlier.threshold
