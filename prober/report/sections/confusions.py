"""Which options a target mixes up: the whole matrix for a few options, the commonest mix-ups for many."""

from dataclasses import dataclass

from prober.report.render import figures
from prober.report.render.grid import Cell, Grid, GridRow, figure, heads, shortened
from prober.scorer.metrics.results import Confusion
from prober.store.frames import options_of
from prober.study.questions import Question
from prober.wording import Words

MAX_MATRIX_OPTIONS = 10
MIX_UPS_SHOWN = 12
SHADES = 4


@dataclass(frozen=True)
class Square:
    count: int
    right: bool
    shade: int  # 0 to SHADES; the errors are shaded among themselves, or the diagonal would drown them


@dataclass(frozen=True)
class Matrix:
    options: list[str]
    unanswered: bool  # a last column counts the samples with no answer
    rows: list[list[Square]]


def matrix(question: Question, confusion: Confusion) -> Matrix | None:
    options = options_of(question)
    if len(options) > MAX_MATRIX_OPTIONS:
        return None
    counts = {(cell.label, cell.answer): cell.count for cell in confusion.cells}
    worst = max((count for (label, answer), count in counts.items() if label != answer), default=1)
    unanswered = any(answer is None for _, answer in counts)

    def square(label: str, answer: str | None) -> Square:
        count = counts.get((label, answer), 0)
        return Square(count, label == answer, min(count, 1) if label == answer else -(-SHADES * count // worst))

    answers = [*options, None] if unanswered else options
    return Matrix(options, unanswered, [[square(label, answer) for answer in answers] for label in options])


def mix_ups(confusion: Confusion, words: Words) -> Grid:
    errors = [cell for cell in confusion.cells if cell.label != cell.answer]
    rows = [
        GridRow([Cell(cell.label), Cell(cell.answer or words("rows.no_answer")), figure(figures.count(cell.count))])
        for cell in errors
    ]
    return Grid(heads(words, "label", "answer", "record.samples"), shortened(rows, MIX_UPS_SHOWN, words))
