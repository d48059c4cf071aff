"""Watches each candidate beside its incumbent, to abandon it once it is clearly worse."""

from collections.abc import Mapping
from functools import partial

from prober.records import Sample, Trial, Value
from prober.run.setup.opening import OpenRun
from prober.run.target_run import TargetRun
from prober.scorer.verdict.betting import BettingTest
from prober.store.history import read_history
from prober.store.manifest import Stop
from prober.store.privacy import hide_labels
from prober.study.values import is_right

# Samples by which one side may lead. Unchecked, a quick candidate would finish before the pairs were in.
MAX_LEAD = 16


class EarlyStopper:
    def __init__(self, run: OpenRun, target_runs: Mapping[str, TargetRun]) -> None:
        self._targets, self._target_runs = run.study.spec.targets, target_runs
        self._open = [
            PairedAnswers(run, name, incumbent) for name in target_runs if (incumbent := self._targets[name].replaces)
        ]
        for name, target_run in target_runs.items():
            if rivals := [other for other in target_runs.values() if self._compared(name, other.name)]:
                target_run.pool.must_wait = partial(_leads, target_run, rivals)
        for trial in run.folder.trials() if self._open else ():
            self.see(trial)

    def see(self, trial: Trial) -> None:
        for pair in self._open.copy():
            pair.see(trial)
            if pair.test.worse:
                self._open.remove(pair)
                self._abandon(pair)

    def stop_of_finished(self, target_run: TargetRun) -> Stop | None:
        """A candidate that has answered everything still stopped early if its incumbent was stopped for it."""
        incumbent = self._target_runs.get(self._targets[target_run.name].replaces or "")
        return target_run.pool.stop if _abandoned(target_run) and incumbent and incumbent.unfinished else None

    def _compared(self, one: str, other: str) -> bool:
        return self._targets[one].replaces == other or self._targets[other].replaces == one

    def _abandon(self, pair: "PairedAnswers") -> None:
        message = f"{pair.candidate} was clearly worse than {pair.incumbent} after {pair.test.pairs} pairs"
        self._target_runs[pair.candidate].pool.halt(Stop(cause="early_stop", message=message))
        candidates = (
            self._target_runs.get(name) for name, spec in self._targets.items() if spec.replaces == pair.incumbent
        )
        incumbent = self._target_runs.get(pair.incumbent)
        if incumbent and all(map(_abandoned, candidates)) and not self._targets[pair.incumbent].replaces:
            incumbent.pool.halt(Stop(cause="early_stop", message=f"no candidate is left; {message}"))


def _abandoned(target_run: TargetRun | None) -> bool:
    return bool(target_run and target_run.pool.stop and target_run.pool.stop.cause == "early_stop")


def _leads(target_run: TargetRun, rivals: list[TargetRun]) -> bool:
    return any(target_run.taken > rival.taken + MAX_LEAD and not rival.pool.stop for rival in rivals)


class PairedAnswers:
    """Feeds the bet the samples that the scorer will, when it replays it: test samples that both answered."""

    def __init__(self, run: OpenRun, candidate: str, incumbent: str) -> None:
        gates, history = run.manifest.study.gates, read_history(run.folder)
        self.candidate, self.incumbent = candidate, incumbent
        self._study = run.study
        self._questions = gates.deciding(run.study.spec.questions)
        self.test = BettingTest(gates.accuracy_margin, self._questions)
        self._text_of = dict(history.copies)
        # A text counts once, and not at all if an earlier wording answered it.
        tuned = () if run.manifest.targets[candidate].declared_change else history.tuned_on.get(candidate, ())
        self._spent = {self._text_of.get(position, position) for position in tuned}
        self._copied = set(self._text_of.values())
        # Each side's answers that still lack their pair. One side may have a million, so only the values are kept.
        self._waiting: dict[str, dict[str, tuple[Value | None, ...] | None]] = {candidate: {}, incumbent: {}}
        self._position = 0

    def see(self, trial: Trial) -> None:
        """Pairs are fed in the seeded order, not as they finish: failures finish last."""
        if trial["repeat"] != 1 or trial["target"] not in self._waiting:
            return
        given = trial["answers"]
        values = tuple(given[name]["value"] if name in given else None for name in self._questions) if given else None
        self._waiting[trial["target"]][f"{trial['source']}\0{trial['sample']}"] = values
        while self._position < len(self._study.samples) and all(self._waiting.values()):
            sample = self._study.samples[self._position]
            key = f"{sample.source}\0{sample.id}"
            if not all(key in answers for answers in self._waiting.values()):
                return
            self._feed(sample, *(answers.pop(key) for answers in self._waiting.values()))
            self._position += 1

    def _feed(self, sample: Sample, *sides: tuple[Value | None, ...] | None) -> None:
        spec, (ours, theirs) = self._study.spec, sides
        source, text = spec.sources[sample.source], self._text_of.get(self._position, self._position)
        if source.role != "test" or text in self._spent:
            return
        if text in self._copied:
            self._spent.add(text)
        if ours and theirs:
            labels = hide_labels(spec.questions, sample.labels) if source.private else sample.labels
            differences = {}
            for name, new, old in zip(self._questions, ours, theirs, strict=True):
                if (label := labels.get(name)) is not None:
                    question = spec.questions[name]
                    differences[name] = is_right(question, label, new) - is_right(question, label, old)
            self.test.feed(differences)
