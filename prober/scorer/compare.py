"""Two runs paired on their shared samples: what the second fixes, what it breaks, and whether it can take over."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from prober.errors import InputError, Problem
from prober.records import Decision
from prober.scorer.drift import Drift
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.grading.columns import graded
from prober.scorer.loading import GradedRun
from prober.scorer.metrics.accuracy import accuracy
from prober.scorer.metrics.error_examples import ExamplePicker
from prober.scorer.metrics.results import UNNAMED, Estimate, Example, Paired
from prober.scorer.population import Population
from prober.scorer.shipped import ShippedRun
from prober.scorer.stats import ALPHA, Flags, Ints, count
from prober.scorer.verdict.error_rate import FIRST_LOOK, ErrorRate
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.pairing import Pairing, asked_in
from prober.scorer.verdict.results import Gate, Statement
from prober.scorer.verdict.statements import statement
from prober.scorer.verdict.verdict import differences
from prober.store.chosen import ChosenLabel
from prober.store.history import iso_time
from prober.study.gates import labels_of
from prober.text import suggest
from prober.wording import say


@dataclass(frozen=True, slots=True)
class AccuracyChange:
    before: Estimate | None
    after: Estimate | None
    paired: Paired | None  # its wins are fixes, and its losses are breaks


@dataclass(frozen=True, slots=True)
class Move:
    """One option that gave way to another. Options are not private, so every source counts."""

    question: str
    before: str | None
    after: str | None
    samples: int


@dataclass(frozen=True, kw_only=True)
class TargetComparison:
    before: str
    after: str
    models_before: list[str]
    models_after: list[str]
    answered: tuple[str, str] | None  # when the later run's oldest and newest answers were given
    samples: int  # that both finished
    fixes: int  # whole records
    breaks: int
    chosen: int  # of the fixes and breaks, those that only a label from `prober label` shows
    changed: int  # samples whose answers are not the same, where no label says which is right
    identical: bool  # no sample's answer differs
    moves: list[Move]  # the most frequent first
    questions: dict[str, AccuracyChange]
    decision: Decision
    reasons: list[Statement]
    next_steps: list[Statement]
    caveats: list[Statement]
    gates: list[Gate]
    drift: Drift
    # The most confident first, and none from a private source. `incumbent_answer` is the first run's answer.
    fixed: list[Example]
    broken: list[Example]
    unsettled: list[Example]  # those that `changed` counts


@dataclass(frozen=True, kw_only=True)
class Comparison:
    shared: int  # test samples that are in both runs with the same labels
    only_before: int
    only_after: int
    relabelled: int  # left out, since a changed label would pass for a fix or a break
    changed_sources: list[str]  # whose states are not the same in both runs
    reworded: list[str]  # questions
    targets: dict[str, TargetComparison]
    # What the earlier run's plan sends requests to, though the later run did not ask it. Empty if targets were named.
    unasked: list[str]
    # Incumbents that are replayed from a file, so that no run can show a drift of theirs.
    replayed: list[str]

    @property
    def watched(self) -> list[TargetComparison]:
        """The targets that the drift check rests on."""
        return [each for name, each in self.targets.items() if name not in self.replayed]

    def reaches(self, decision: str) -> bool:
        """Whether every target got this verdict. "no_drift" asks that each was checked, and showed none."""
        if decision == "no_drift":
            return bool(self.watched) and not self.unasked and all(each.drift.status == "none" for each in self.watched)
        return all(each.decision == decision for each in self.targets.values())


def compare_runs(before_path: Path | str, after_path: Path | str, targets: list[str] | None = None) -> Comparison:
    """Each of `targets` is a name in both runs, or OLD=NEW. By default, every target that ran in both."""
    before, after = GradedRun.read(Path(before_path)), GradedRun.read(Path(after_path))
    old, new = (graded(run.manifest.study.questions) for run in (before, after))
    questions = [name for name in new if name in old and new[name].type == old[name].type]
    if not questions:
        raise _unpaired(before, after, "no_question")
    pairs = _pair_targets(before, after, targets or [])
    joined = _test_samples(after, questions).join(
        _test_samples(before, questions), ["source", "sample"], maintain_order="left", suffix=" before"
    )
    same = joined.filter(pl.col(str(n)).eq_missing(pl.col(f"{n} before")) for n in range(len(questions)))
    if same.is_empty():
        raise _unpaired(before, after, "no_sample")
    rows = same["row before"].to_numpy(), same["row"].to_numpy()
    shipped = ShippedRun(before)
    compared = {
        names[1] if names[0] == names[1] else "=".join(names): _compare(before, after, names, rows, questions, shipped)
        for names in pairs
    }
    return Comparison(
        shared=same.height,
        only_before=count(before.population.test) - joined.height,
        only_after=count(after.population.test) - joined.height,
        relabelled=joined.height - same.height,
        changed_sources=[
            name
            for name in same["source"].unique().sort()
            if before.manifest.sources[name].states_sha256 != after.manifest.sources[name].states_sha256
        ],
        reworded=[name for name in questions if old[name] != new[name]],
        targets=compared,
        unasked=[] if targets else [name for name in shipped.to_ask if name not in compared],
        replayed=[
            name
            for name in shipped.replayed_incumbents
            if (compared[name].identical if name in compared else name in shipped.fallbacks)
        ],
    )


def _unpaired(before: GradedRun, after: GradedRun, what: str) -> InputError:
    return InputError(Problem(after.folder.path, "", say(f"verdict.compare.{what}", other=str(before.folder.path))))


def _pair_targets(before: GradedRun, after: GradedRun, wanted: list[str]) -> list[tuple[str, str]]:
    old, new = (
        [name for name, target_answers in run.graded_targets.items() if target_answers.record.passes]
        for run in (before, after)
    )
    pairs = [(each.partition("=")[0], each.rpartition("=")[2]) for each in wanted]
    for pair in pairs:
        for name, known, run in zip(pair, (old, new), (before, after), strict=True):
            if name not in known:
                cause = say("verdict.compare.unknown_target", name=name, hint=suggest(name, known))
                raise InputError(Problem(run.folder.path, "", cause))
    pairs = pairs or [(name, name) for name in new if name in old]
    if not pairs and not len(old) == len(new) == 1:
        raise _unpaired(before, after, "no_target")
    return pairs or [(old[0], new[0])]


def _test_samples(run: GradedRun, questions: list[str]) -> pl.DataFrame:
    labels = run.population.labels
    # As text, because the two runs need not list the same options.
    columns = (labels[f"label:{name}"] for name in questions)
    comparable = {
        str(n): column.list.sort() if column.dtype == pl.List else column.cast(pl.String)
        for n, column in enumerate(columns)
    }
    keyed = labels.select(pl.col("source").cast(pl.String), "sample", **comparable)
    return keyed.with_row_index("row").filter(run.population.test)


def _compare(
    before: GradedRun,
    after: GradedRun,
    names: tuple[str, str],
    rows: tuple[Ints, Ints],
    questions: list[str],
    shipped: ShippedRun,
) -> TargetComparison:
    old_name, new_name = names
    old, new = before.graded_targets[old_name], after.graded_targets[new_name]
    # A trial that is not there yet has neither fixed nor broken anything; an unfinished run still gets no adopt.
    done = (old.planned & ~old.pending)[rows[0]] & (new.planned & ~new.pending)[rows[1]]
    old_rows, new_rows = rows[0][done], rows[1][done]
    # Both sides are graded by the chosen labels of both runs, and the later run's win.
    chosen = [*_placed(before.chosen, old_rows), *_placed(after.chosen, new_rows)]
    old = old.aligned(say("verdict.compare.before", target=old_name), old_rows, questions).with_chosen(chosen)
    new = new.aligned(say("verdict.compare.after", target=new_name), new_rows, questions).with_chosen(chosen)
    _, first, texts = np.unique(after.population.copy_of[new_rows], return_index=True, return_inverse=True)
    population = replace(Population.of(after.manifest, after.population.labels[new_rows]), copy_of=first[texts])
    study = after.manifest.study
    limits = study.gates.model_copy(update={"confident_errors": False, "low_confidence_recall": False})
    deciding = [name for name in limits.deciding(study.questions) if name in questions] or questions
    error_rate = ErrorRate(FIRST_LOOK if limits.share_error_rate else ALPHA)
    pairing = Pairing(new, old, population, limits, deciding, error_rate, asked=asked_in(chosen))
    objections = [
        (name, finding)
        for run, name in ((before, old_name), (after, new_name))
        for finding in run.guard.targets[name].findings
        if finding.sources is None or set(finding.sources) & set(run.sources("test"))
    ]
    aside = [
        np.flatnonzero(np.isin(own, run.guard.set_aside(name, name)))
        for run, name, own in ((before, old_name, old_rows), (after, new_name, new_rows))
    ]
    judgement = Judgement(pairing, objections, [], np.union1d(*aside).tolist())
    ruling, paired, record = judgement.ruling, differences(judgement), judgement.rules[0].record
    tuned = not new.record.declared_change and np.isin(new_rows, after.history.tuned_on.get(new_name, [])).any()
    models = [
        [model for model in run.usages[name].models() if model != UNNAMED]
        for run, name in zip((before, after), names, strict=True)
    ]
    picker = ExamplePicker(after.folder, after.population, study.report.causes)
    public = ~before.population.private[old_rows] & ~population.private
    (fixed, broken), everything = _fixed_and_broken(old, new), np.arange(len(new_rows))
    alike = np.logical_and.reduce([new.marks[name].same_as(old.marks[name]) for name in questions])
    unsettled = ~fixed & ~broken & (record.unknown if record else False)
    earlier, later = before.answer_spans.get(old_name), after.answer_spans.get(new_name)
    stale = bool(earlier and later and later[0] <= earlier[-1])
    return TargetComparison(
        before=old_name,
        after=new_name,
        models_before=models[0],
        models_after=models[1],
        answered=(iso_time(later[0]), iso_time(later[-1])) if later else None,
        samples=len(new_rows),
        fixes=count(fixed),
        breaks=count(broken),
        chosen=count((fixed | broken) & (old.right == new.right)),
        changed=count(unsettled),
        identical=bool(pairing.answered.any() and alike.all()),
        moves=sorted(_moves(pairing), key=lambda move: -move.samples),
        questions={
            name: AccuracyChange(
                accuracy(old.marks[name], everything), accuracy(new.marks[name], everything), paired[name]
            )
            for name in questions
        },
        decision=ruling.decision,
        reasons=ruling.reasons,
        # `prober label` asks about a candidate and its incumbent, not about two runs.
        next_steps=[statement("add_labels") if step.code == "label" else step for step in ruling.steps],
        caveats=[statement("compare.tuned")] if tuned else [],
        gates=ruling.gates,
        drift=_not_comparable(judgement, models, stale=stale) or shipped.drift(old_name, old_rows, pairing),
        fixed=picker.changed(fixed & public, new, old, new_rows),
        broken=picker.changed(broken & public, new, old, new_rows),
        unsettled=picker.changed(unsettled & public, new, old, new_rows),
    )


def _placed(chosen: list[ChosenLabel], rows: Ints) -> list[ChosenLabel]:
    """Those on these rows, each at its place among them."""
    places = {row: place for place, row in enumerate(rows.tolist())} if chosen else {}
    return [replace(label, position=places[label.position]) for label in chosen if label.position in places]


def _fixed_and_broken(old: GradedAnswers, new: GradedAnswers) -> tuple[Flags, Flags]:
    """A record is judged on the questions where a label, chosen or not, grades both answers."""
    was_right, is_right = np.ones((2, len(new.planned)), bool)
    for name, ours in new.marks.items():
        theirs = old.marks[name]
        known = ours.labelled | ((ours.known_right | ours.known_wrong) & (theirs.known_right | theirs.known_wrong))
        was_right &= theirs.known_right | ~known
        is_right &= ours.known_right | ~known
    return is_right & ~was_right, was_right & ~is_right


def _moves(pairing: Pairing) -> Iterator[Move]:
    for name, ours in pairing.candidate.marks.items():
        theirs = pairing.incumbent.marks[name]
        if labels_of(ours.question):
            answers = pl.DataFrame({"before": theirs.keys, "after": ours.keys}).cast(pl.String)
            moved = answers.filter(pairing.answered & ~ours.same_as(theirs))
            yield from (Move(name, *row) for row in moved.group_by("before", "after", maintain_order=True).len().rows())


def _not_comparable(judgement: Judgement, models: list[list[str]], *, stale: bool) -> Drift | None:
    """What settles the drift check before any answer is compared."""
    new = judgement.pairing.candidate
    if all(models) and set(models[0]) != set(models[1]):
        return Drift("found", [statement("drift.model", before=models[0], after=models[1])])
    if stale:
        return Drift("unchecked", [statement("drift.reused")])
    if judgement.objections:
        return Drift("unchecked", [statement("drift.in_doubt")])
    if new.pending_trials:
        return Drift(
            "unchecked", [statement("drift.missing", missing=new.pending_trials, total=sum(new.record.passes))]
        )
    return None
