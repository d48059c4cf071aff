"""Two runs paired on their shared samples: what the second fixes, what it breaks, and whether it can take over."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from prober.errors import InputError, Problem
from prober.records import Decision
from prober.scorer.grading.columns import graded
from prober.scorer.loading import GradedRun
from prober.scorer.metrics.accuracy import accuracy
from prober.scorer.metrics.error_examples import ExamplePicker
from prober.scorer.metrics.results import UNNAMED, Estimate, Example, Paired
from prober.scorer.population import Population
from prober.scorer.stats import Ints, count
from prober.scorer.verdict.decision import decide
from prober.scorer.verdict.gates import Pairing
from prober.scorer.verdict.results import Gate, Statement
from prober.text import suggest


@dataclass(frozen=True, slots=True)
class AccuracyChange:
    before: Estimate | None
    after: Estimate | None
    paired: Paired | None  # its wins are fixes, and its losses are breaks


@dataclass(frozen=True, kw_only=True)
class TargetComparison:
    before: str
    after: str
    models_before: list[str]
    models_after: list[str]
    samples: int  # that both finished
    fixes: int  # whole records
    breaks: int
    questions: dict[str, AccuracyChange]
    decision: Decision
    reasons: list[Statement]
    next_steps: list[Statement]
    gates: list[Gate]
    # The most confident first, and none from a private source. `incumbent_answer` is the first run's answer.
    fixed: list[Example]
    broken: list[Example]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    shared: int  # test samples that are in both runs with the same labels
    only_before: int
    only_after: int
    relabelled: int  # left out, since a changed label would pass for a fix or a break
    changed_sources: list[str]  # whose states are not the same in both runs
    reworded: list[str]  # questions
    targets: dict[str, TargetComparison]

    def reaches(self, decision: str) -> bool:
        return all(each.decision == decision for each in self.targets.values())


def compare_runs(before_path: Path | str, after_path: Path | str, targets: list[str] | None = None) -> Comparison:
    """Each of `targets` is a name in both runs, or OLD=NEW. By default, every target that ran in both."""
    before, after = GradedRun.read(Path(before_path)), GradedRun.read(Path(after_path))
    old, new = (graded(run.manifest.study.questions) for run in (before, after))
    questions = [name for name in new if name in old and new[name].type == old[name].type]
    if not questions:
        raise _unpaired(before, after, "graded question")
    pairs = _pair_targets(before, after, targets or [])
    joined = _test_samples(after, questions).join(
        _test_samples(before, questions), ["source", "sample"], maintain_order="left", suffix=" before"
    )
    same = joined.filter(pl.col(str(n)).eq_missing(pl.col(f"{n} before")) for n in range(len(questions)))
    if same.is_empty():
        raise _unpaired(before, after, "test sample (paired by source and id) with the same labels")
    rows = same["row before"].to_numpy(), same["row"].to_numpy()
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
        targets={
            names[1] if names[0] == names[1] else "=".join(names): _compare(before, after, names, rows, questions)
            for names in pairs
        },
    )


def _unpaired(before: GradedRun, after: GradedRun, what: str) -> InputError:
    return InputError(Problem(after.folder.path, "", f"it shares with {before.folder.path} no {what}"))


def _pair_targets(before: GradedRun, after: GradedRun, wanted: list[str]) -> list[tuple[str, str]]:
    old, new = (
        [name for name, target_answers in run.graded_targets.items() if target_answers.record.passes]
        for run in (before, after)
    )
    pairs = [(each.partition("=")[0], each.rpartition("=")[2]) for each in wanted]
    for pair in pairs:
        for name, known, run in zip(pair, (old, new), (before, after), strict=True):
            if name not in known:
                raise InputError(Problem(run.folder.path, "", f"no target {name!r} ran here; {suggest(name, known)}"))
    pairs = pairs or [(name, name) for name in new if name in old]
    if not pairs and not len(old) == len(new) == 1:
        raise _unpaired(before, after, "target; pair two with --target OLD=NEW")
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
    before: GradedRun, after: GradedRun, names: tuple[str, str], rows: tuple[Ints, Ints], questions: list[str]
) -> TargetComparison:
    old_name, new_name = names
    old, new = before.graded_targets[old_name], after.graded_targets[new_name]
    # A trial that is not there yet has neither fixed nor broken anything; an unfinished run still gets no adopt.
    done = (old.planned & ~old.pending)[rows[0]] & (new.planned & ~new.pending)[rows[1]]
    old_rows, new_rows = rows[0][done], rows[1][done]
    old = old.aligned(f"{old_name} (before)", old_rows, questions)
    new = new.aligned(f"{new_name} (after)", new_rows, questions)
    population = Population.of(after.manifest, after.population.labels[new_rows])
    study = after.manifest.study
    limits = study.gates.model_copy(update={"confident_errors": False, "low_confidence_recall": False})
    pooled = limits.pooled(study.questions)
    pairing = Pairing(new, old, population, limits, pooled if pooled in questions else questions[0])
    objections = [
        (name, finding)
        for run, name in ((before, old_name), (after, new_name))
        for finding in run.guard.targets[name].findings
        if finding.sources is None or set(finding.sources) & set(run.sources("test"))
    ]
    ruling = decide(pairing, objections)
    picker = ExamplePicker(after.folder, after.population, study.report.causes)
    public = ~before.population.private[old_rows] & ~population.private
    fixed, broken, everything = new.right & ~old.right, old.right & ~new.right, np.arange(len(new_rows))
    return TargetComparison(
        before=old_name,
        after=new_name,
        models_before=[model for model in before.usages[old_name].models() if model != UNNAMED],
        models_after=[model for model in after.usages[new_name].models() if model != UNNAMED],
        samples=len(new_rows),
        fixes=count(fixed),
        breaks=count(broken),
        questions={
            name: AccuracyChange(
                accuracy(old.marks[name], everything), accuracy(new.marks[name], everything), pairing.difference(name)
            )
            for name in questions
        },
        decision=ruling.decision,
        reasons=ruling.reasons,
        next_steps=ruling.steps if ruling.decision == "insufficient_data" else [],
        gates=ruling.gates,
        fixed=picker.changed(fixed & public, new, old, new_rows),
        broken=picker.changed(broken & public, new, old, new_rows),
    )
