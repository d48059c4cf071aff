"""The [gates] table: what a candidate must meet. Shares are written as fractions of 1; false turns a gate off."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from prober.errors import InputError, Problem
from prober.files.toml import Table, read_toml, validate
from prober.study.questions import Questions

Share = Annotated[float, Field(gt=0, lt=1)]


class Gates(Table):
    accuracy_margin: Share = Field(0.03, description="How far below the incumbent's accuracy a candidate may be.")
    pooled_question: str | None = Field(None, description="Carries the pooled test; by default the first question.")
    high_confidence: Share = Field(0.8, description="An error at or above this confidence is a confident error.")
    confident_errors: Share | Literal[False] = Field(0.03, description="At most this share of all samples.")
    low_confidence: Share = Field(0.5, description="An answer below this confidence is a low-confidence one.")
    low_confidence_recall: Share | Literal[False] = Field(False, description="At least this share of the errors.")
    anchor_gap: Share | Literal[False] = Field(0.10, description="The widest gap between anchor and test accuracy.")

    def pooled(self, questions: Questions) -> str | None:
        """The question that carries the pooled test, early stopping and the anchor check."""
        return self.pooled_question or next((name for name, q in questions.items() if q.label is not False), None)


class _AnyFile(Table):
    model_config = ConfigDict(extra="ignore")

    gates: Gates = Field(default_factory=Gates)


def read_gates(path: Path) -> Gates:
    """The gates of a study file, or of a file that has only a [gates] table."""
    tables = read_toml(path)
    if "gates" not in tables and "questions" not in tables:
        raise InputError(Problem(path, "", "it has no [gates] table, and is not a study file"))
    return validate(_AnyFile, tables, path).gates
