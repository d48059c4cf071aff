"""The figures of one target on one set of samples."""

import numpy as np

from prober.scorer.grading.answers import GradedAnswers, GradedQuestion
from prober.scorer.metrics.calibration import calibration
from prober.scorer.metrics.results import Confusion, ConfusionCell, Estimate, FieldConfidence, Mean, Metrics, NamedPair
from prober.scorer.metrics.usage import TargetUsage
from prober.scorer.stats import Flags, Floats, Ints, count, estimate, mean, share
from prober.store.frames import options_of
from prober.study.gates import Gates
from prober.study.questions import Choice, Score
from prober.study.targets import TRAITS

LABELLED = "planned samples with a label"


def metrics(target_answers: GradedAnswers, usage: TargetUsage, rows: Ints, gates: Gates) -> Metrics:
    """`rows` are the samples, and `usage` holds their trials."""
    spent = usage.figures()
    planned = int(target_answers.repeats[rows].sum())
    labelled, right, answered = target_answers.labelled[rows], target_answers.right[rows], target_answers.answered[rows]
    agrees, repeated = target_answers.agrees[rows], target_answers.repeats[rows] > 1
    overall = confidence_rates(target_answers, rows, gates)
    marks = target_answers.marks.items()
    return Metrics(
        **spent,
        samples=count(target_answers.planned[rows]),
        planned=planned,
        pending=planned - spent["answered"] - spent["unavailable"],
        unavailable_rate=estimate(spent["unavailable"], planned, "planned trials"),
        accuracy={name: accuracy(each, rows) for name, each in marks},
        record_accuracy=share(right, labelled, LABELLED),
        mean_absolute_error={name: _distance(each, rows) for name, each in marks if isinstance(each.question, Score)},
        confusions={name: _confusion(each, rows) for name, each in marks if options_of(each.question)},
        only_if_broken={
            name: share(each.nulled[rows], answered, "answered samples")
            if _can_say_null(target_answers, each)
            else None
            for name, each in marks
            if each.question.only_if
        },
        confident_errors=overall.confident_errors,
        low_confidence_coverage=overall.low_confidence_coverage,
        low_confidence_recall=overall.low_confidence_recall,
        field_confidence={name: _field_confidence(each, rows, gates) for name, each in marks},
        calibration={name: calibration(each, rows) for name, each in marks},
        self_consistency=share(agrees, repeated, "repeated samples"),
        consistently_wrong=share(agrees & ~right, repeated & labelled, "repeated samples with a label"),
    )


def _can_say_null(target_answers: GradedAnswers, marks: GradedQuestion) -> bool:
    """A chat model is told that it may. Of a decision API it is not true, and any other shows it by doing so."""
    if (traits := TRAITS.get(target_answers.record.kind)) and traits.api:
        return traits.writes_text
    return bool((target_answers.answered & ~marks.nulled & marks.values.is_null().to_numpy()).any())


def accuracy(marks: GradedQuestion, rows: Ints) -> Estimate | None:
    return share(marks.right[rows], marks.labelled[rows], LABELLED)


def confidence_rates(target_answers: GradedAnswers, rows: Ints, gates: Gates) -> FieldConfidence:
    """Of whole records."""
    if not target_answers.has_confidence:
        return FieldConfidence(False, None, None, None)
    labelled = target_answers.labelled[rows]
    wrong = labelled & target_answers.answered[rows] & ~target_answers.right[rows]
    return _confidence(target_answers.confidence[rows], labelled, wrong, gates, derived=False)


def _field_confidence(marks: GradedQuestion, rows: Ints, gates: Gates) -> FieldConfidence | None:
    confidence = marks.confidence[rows]
    if np.isnan(confidence).all():
        return None
    labelled = marks.labelled[rows]
    wrong = labelled & ~marks.said_right[rows] & ~np.isnan(confidence)
    return _confidence(confidence, labelled, wrong, gates, derived=marks.derived)


def _confidence(confidence: Floats, labelled: Flags, wrong: Flags, gates: Gates, *, derived: bool) -> FieldConfidence:
    low = confidence < gates.low_confidence
    return FieldConfidence(
        derived=derived,
        confident_errors=share(wrong & (confidence >= gates.high_confidence), labelled, LABELLED),
        low_confidence_coverage=share(low, labelled, LABELLED),
        low_confidence_recall=share(low, wrong, "wrong answers"),
    )


def _distance(marks: GradedQuestion, rows: Ints) -> Mean | None:
    labels, values = marks.label_codes[rows], marks.value_codes[rows]
    return mean(np.abs(labels - values)[(labels >= 0) & (values >= 0)].astype(np.float64))


def _confusion(marks: GradedQuestion, rows: Ints) -> Confusion:
    options = options_of(marks.question)
    answers = [None, *options]
    rows = rows[marks.labelled[rows]]
    labels, values = marks.label_codes[rows], marks.value_codes[rows]
    keys, counts = np.unique(labels * len(answers) + values + 1, return_counts=True)
    largest_first = np.argsort(-counts, kind="stable")
    cells = [
        ConfusionCell(options[key // len(answers)], answers[key % len(answers)], size)
        for key, size in zip(keys[largest_first].tolist(), counts[largest_first].tolist(), strict=True)
    ]
    named = marks.question.confusions if isinstance(marks.question, Choice) else []
    return Confusion(cells, [_named_pair(cells, *pair) for pair in named])


def _named_pair(cells: list[ConfusionCell], first: str, second: str) -> NamedPair:
    either = {(cell.label, cell.answer): cell.count for cell in cells if cell.label in (first, second)}
    forth, back = either.get((first, second), 0), either.get((second, first), 0)
    return NamedPair(
        first, second, forth, back, estimate(forth + back, sum(either.values()), "samples labelled either")
    )
