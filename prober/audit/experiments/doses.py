"""Planted violations: how the mark, the verdict and the remarks follow the dose of one rule."""

from dataclasses import dataclass

from prober.audit.experiments.evidence import mean_of, share_of
from prober.audit.experiments.marks import Ladder, Runs, mostly
from prober.audit.experiments.naming import Namer
from prober.audit.experiments.remarks import Telling
from prober.records import Rate
from prober.scorer.metrics.results import Estimate, Mean

MAX_REMARKS_SHOWN = 400


@dataclass(frozen=True)
class Step:
    """One row of the dose–response table. A text fails, or names the rule, when most of its runs do."""

    dose: int
    padded: bool  # the length control: no violation, but as long as the top dose
    mark: Mean | None  # over texts
    failed_texts: Estimate | None
    failed_runs: Rate
    named_texts: Estimate | None  # this and the next are None for a critic that gives no remarks
    named_runs: Rate | None
    answered: Rate


@dataclass(frozen=True)
class Curve:
    steps: list[Step]
    fails_from: int | None  # the lowest dose from which most texts fail; 0 if the clean ones do too
    names: list[str]  # what counts as naming the rule
    remarks: str | None  # on one text at the top dose, so that a reader can check the finding
    clean_remarks: str | None  # on the same base, clean
    telling: Telling | None


def curve(ladders: list[Ladder], namer: Namer | None, told: Telling | None) -> Curve:
    doses = list(ladders[0].doses)
    steps = [_step(0, [ladder.clean for ladder in ladders], namer)]
    steps += [_step(dose, [ladder.doses[dose] for ladder in ladders], namer) for dose in doses]
    fails_from = None
    for step in reversed(steps):
        if not (step.failed_texts and mostly(step.failed_texts)):
            break
        fails_from = step.dose
    if controls := [ladder.control for ladder in ladders if ladder.control]:
        steps.insert(1, _step(0, controls, namer, padded=True))
    shown = next((ladder for ladder in ladders if _remarks(ladder.top)), ladders[0])
    return Curve(steps, fails_from, namer.names if namer else [], _remarks(shown.top), _remarks(shown.clean), told)


def _remarks(runs: Runs) -> str | None:
    said = next((review.remarks for review in runs.reviews if review.remarks), None)
    return said[:MAX_REMARKS_SHOWN] + "…" if said and len(said) > MAX_REMARKS_SHOWN else said


def named(runs: Runs, namer: Namer) -> Rate:
    return Rate(sum(namer.is_named_in(review.remarks or "") for review in runs.reviews), runs.planned, "planned runs")


def _step(dose: int, texts: list[Runs], namer: Namer | None, *, padded: bool = False) -> Step:
    pooled = Runs.pooled(texts)
    return Step(
        dose=dose,
        padded=padded,
        mark=mean_of(runs.mean for runs in texts if runs.mean is not None),
        failed_texts=share_of((mostly(runs.failed) for runs in texts), "texts"),
        failed_runs=pooled.failed,
        named_texts=share_of((mostly(named(runs, namer)) for runs in texts), "texts") if namer else None,
        named_runs=named(pooled, namer) if namer else None,
        answered=pooled.answered,
    )
