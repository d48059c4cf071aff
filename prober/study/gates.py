"""The [gates] table: what a candidate must meet. Shares are written as fractions of 1; false turns a gate off."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from prober.errors import InputError, Problem
from prober.files.toml import Table, read_toml, validate
from prober.study.questions import Choice, Noul, Question, Questions, Score, Tags
from prober.text import suggest
from prober.wording import say

Share = Annotated[float, Field(gt=0, lt=1)]


class Gates(Table):
    accuracy_margin: Share = Field(0.03, description="How far below the incumbent's accuracy a candidate may be.")
    pooled_question: str | None = Field(
        None, description="The only question that must be shown to be within the margin; by default every one must."
    )
    whole_record: bool = Field(True, description="Block a candidate that is shown to be worse on whole records.")
    lost_label: Share | Literal[False] = Field(0.2, description="Reject when a label's recall falls by this much.")
    strata: dict[str, Share | Literal[False]] = Field(
        {}, description="Strata that must be shown to be within a margin of their own; false waives one."
    )
    labels: dict[str, dict[str, Share | Literal[False]]] = Field(
        {}, description="The same for the recall of labels, by question and then label."
    )
    every_figure: bool = Field(
        False, description="Each question's observed difference must be within the margin, in each stratum."
    )
    share_error_rate: bool = Field(True, description="Share the 5% error rate among candidates and later looks.")
    skip_unlabelled: bool = Field(False, description="Leave unlabelled samples out; for labels on a random sample.")
    high_confidence: Share = Field(0.8, description="An error at or above this confidence is a confident error.")
    confident_errors: Share | Literal[False] = Field(False, description="At most this share of all samples.")
    low_confidence: Share = Field(0.5, description="An answer below this confidence is a low-confidence one.")
    low_confidence_recall: Share | Literal[False] = Field(False, description="At least this share of the errors.")
    anchor_gap: Share | Literal[False] = Field(0.10, description="The widest gap between anchor and test accuracy.")

    def deciding(self, questions: Questions) -> list[str]:
        """The questions that must be shown to be within the margin. Early stop and the anchor check use them too."""
        if self.pooled_question:
            return [self.pooled_question]
        return [name for name, question in questions.items() if question.label is not False]

    def pooled(self, questions: Questions) -> str | None:
        """The deciding question that is shown first."""
        return next(iter(self.deciding(questions)), None)

    def faults(self, questions: Questions) -> Iterator[tuple[str, str]]:
        """Each key that names a question or a label that there is not, with the cause."""
        graded = Gates().deciding(questions)
        named = [("gates.pooled_question", self.pooled_question), *((f"gates.labels.{q}", q) for q in self.labels)]
        for key, name in named:
            if name is not None and name not in graded:
                yield key, say("verdict.gates.no_question", name=name, hint=suggest(name, graded))
        for name in self.labels.keys() & graded:
            known = labels_of(questions[name])
            for label in self.labels[name].keys() - known:
                cause = say("verdict.gates.no_label", question=name, name=label, hint=suggest(label, known))
                yield f"gates.labels.{name}.{label}", cause


def labels_of(question: Question) -> list[str]:
    """Those whose recall can be gated, as text. Free text, numbers and dates have none."""
    if isinstance(question, Score):
        return [str(level) for level in range(len(question.criteria))]
    if isinstance(question, Choice | Tags):
        return list(question.criteria)
    return ["false", "true"] if isinstance(question, Noul) else []


def format_1_gates(stored: Mapping[str, Any], graded: list[str]) -> dict[str, Any]:
    """The gates of a format 1 manifest or lock, with what was then implied written out."""
    implied = {
        "confident_errors": 0.03,
        "every_figure": True,
        "whole_record": False,
        "lost_label": False,
        "share_error_rate": False,
        "skip_unlabelled": True,
    }
    # Such a lock can name a question that has no labels; the first graded one decided then.
    pooled = stored.get("pooled_question")
    return {**implied, **stored, "pooled_question": pooled if pooled in graded else next(iter(graded), None)}


class _AnyFile(Table):
    model_config = ConfigDict(extra="ignore")

    gates: Gates = Field(default_factory=Gates)


def read_gates(path: Path) -> Gates:
    """The gates of a study file, or of a file that has only a [gates] table."""
    tables = read_toml(path)
    if "gates" not in tables and "questions" not in tables:
        raise InputError(Problem(path, "", say("verdict.gates.no_table")))
    return validate(_AnyFile, tables, path).gates
