"""Watches each candidate beside its incumbent, to abandon it once it is clearly worse."""

from prober.records import Sample, Trial, Value
from prober.run.setup.opening import OpenRun
from prober.scorer.verdict.betting import BettingTest
from prober.store.history import read_history
from prober.store.manifest import Stop
from prober.store.privacy import hide_labels
from prober.study.values import is_right
from prober.wording import say


class EarlyStopper:
    def __init__(self, run: OpenRun, names: list[str]) -> None:
        self.stops: dict[str, Stop] = {}  # by target
        self._replaces = replaces = {name: spec.replaces for name, spec in run.study.spec.targets.items()}
        self.rivals = {one: [n for n in names if replaces[one] == n or replaces[n] == one] for one in names}
        self._open = [PairedAnswers(run, name, incumbent) for name in names if (incumbent := replaces[name])]
        for trial in run.folder.trials() if self._open else ():
            self.see(trial)

    def see(self, trial: Trial) -> None:
        for pair in self._open.copy():
            pair.see(trial)
            if pair.test.worse:
                self._open.remove(pair)
                self._abandon(pair)

    def _abandon(self, pair: "PairedAnswers") -> None:
        message = say("run.stop.worse", candidate=pair.candidate, incumbent=pair.incumbent, pairs=pair.test.pairs)
        self.stops[pair.candidate] = Stop(cause="early_stop", message=message)
        candidates = {name for name, incumbent in self._replaces.items() if incumbent == pair.incumbent}
        if candidates <= self.stops.keys() and not self._replaces[pair.incumbent]:
            self.stops[pair.incumbent] = Stop(cause="early_stop", message=say("run.stop.no_candidate", cause=message))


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
