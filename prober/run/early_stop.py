"""Watches each candidate beside its incumbent, to abandon it once it is clearly worse."""

from collections.abc import Mapping
from functools import partial

from prober.records import Trial, Value
from prober.run.setup.opening import OpenRun
from prober.run.setup.privacy import labels_without_text
from prober.run.target_run import Lane
from prober.scorer.grading.values import is_right
from prober.scorer.verdict.betting import BettingTest
from prober.store.manifest import Stop

# Samples by which one side may lead. Unchecked, a quick candidate would finish before the pairs were in.
MAX_LEAD = 16


class Referee:
    def __init__(self, run: OpenRun, lanes: Mapping[str, Lane]) -> None:
        self._targets, self._lanes = run.study.spec.targets, lanes
        self._open = [Duel(run, name, incumbent) for name in lanes if (incumbent := self._targets[name].replaces)]
        for name, lane in lanes.items():
            if rivals := [other for other in lanes.values() if self._compared(name, other.name)]:
                lane.pool.must_wait = partial(_leads, lane, rivals)
        for trial in run.folder.trials() if self._open else ():
            self.see(trial)

    def see(self, trial: Trial) -> None:
        for duel in self._open.copy():
            duel.see(trial)
            if duel.test.worse:
                self._open.remove(duel)
                self._abandon(duel)

    def stop_of_finished(self, lane: Lane) -> Stop | None:
        """A candidate that has answered everything still stopped early if its incumbent was stopped for it."""
        incumbent = self._lanes.get(self._targets[lane.name].replaces or "")
        return lane.pool.stop if _abandoned(lane) and incumbent and incumbent.unfinished else None

    def _compared(self, one: str, other: str) -> bool:
        return self._targets[one].replaces == other or self._targets[other].replaces == one

    def _abandon(self, duel: "Duel") -> None:
        message = f"{duel.candidate} was clearly worse than {duel.incumbent} after {duel.test.pairs} pairs"
        self._lanes[duel.candidate].pool.halt(Stop(cause="early_stop", message=message))
        candidates = (self._lanes.get(name) for name, spec in self._targets.items() if spec.replaces == duel.incumbent)
        incumbent = self._lanes.get(duel.incumbent)
        if incumbent and all(map(_abandoned, candidates)) and not self._targets[duel.incumbent].replaces:
            incumbent.pool.halt(Stop(cause="early_stop", message=f"no candidate is left; {message}"))


def _abandoned(lane: Lane | None) -> bool:
    return bool(lane and lane.pool.stop and lane.pool.stop.cause == "early_stop")


def _leads(lane: Lane, rivals: list[Lane]) -> bool:
    return any(lane.taken > rival.taken + MAX_LEAD and not rival.pool.stop for rival in rivals)


class Duel:
    def __init__(self, run: OpenRun, candidate: str, incumbent: str) -> None:
        gates = run.manifest.study.gates
        self.candidate, self.incumbent = candidate, incumbent
        self.test = BettingTest(gates.accuracy_margin)
        self._study = run.study
        self._question = gates.pooled(run.study.spec.questions) or ""
        # Each side's answers that still lack their pair. One side may have a million, so only the value is kept.
        self._waiting: dict[str, dict[str, tuple[Value | None] | None]] = {candidate: {}, incumbent: {}}
        self._position = 0

    def see(self, trial: Trial) -> None:
        """Pairs are fed in the seeded order, not as they finish: failures finish last."""
        if trial["repeat"] != 1 or trial["target"] not in self._waiting:
            return
        answer = (trial["answers"] or {}).get(self._question)
        self._waiting[trial["target"]][f"{trial['source']}\0{trial['sample']}"] = (answer["value"],) if answer else None
        spec = self._study.spec
        while self._position < len(self._study.samples) and all(self._waiting.values()):
            sample = self._study.samples[self._position]
            key = f"{sample.source}\0{sample.id}"
            if not all(key in answers for answers in self._waiting.values()):
                return
            self._position += 1
            ours, theirs = (answers.pop(key) for answers in self._waiting.values())
            source = spec.sources[sample.source]
            labels = labels_without_text(sample.labels) if source.private else sample.labels
            if ours and theirs and source.role == "test" and (label := labels.get(self._question)) is not None:
                question = spec.questions[self._question]
                self.test.feed(is_right(question, label, *ours) - is_right(question, label, *theirs))
