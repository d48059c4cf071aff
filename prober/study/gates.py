"""The [gates] table: what a candidate must meet. Shares are written as fractions of 1; false turns a gate off."""

from typing import Annotated, Literal

from pydantic import Field

from prober.study.schema import Table

Share = Annotated[float, Field(gt=0, lt=1)]


class Gates(Table):
    accuracy_margin: Share = Field(0.03, description="How far below the incumbent's accuracy a candidate may be.")
    pooled_question: str | None = Field(None, description="Carries the pooled test; by default the first question.")
    high_confidence: Share = Field(0.8, description="An error at or above this confidence is a confident error.")
    confident_errors: Share | Literal[False] = Field(0.03, description="At most this share of all samples.")
    low_confidence: Share = Field(0.5, description="An answer below this confidence is a low-confidence one.")
    low_confidence_recall: Share | Literal[False] = Field(False, description="At least this share of the errors.")
    anchor_gap: Share | Literal[False] = Field(0.10, description="The widest gap between anchor and test accuracy.")
