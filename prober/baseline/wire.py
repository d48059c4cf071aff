"""The /v1/systemone request, and the answer to each type of question."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from prober.baseline.features import Floats
from prober.study.questions import Content

DECIMALS = 6


class _Asked(BaseModel):
    instructions: Content | None = None


class AskedChoice(_Asked):
    type: Literal["choice"]
    criteria: dict[str, Content | None] = Field(min_length=1, max_length=1000)

    def options(self) -> list[str]:
        return sorted(self.criteria)  # so that not even a tie depends on the order in the request

    def answer(self, options: list[str], probabilities: Floats) -> dict[str, Any]:
        best, chance = int(probabilities.argmax()), 1 / len(options)
        confidence = (float(probabilities[best]) - chance) / (1 - chance) if len(options) > 1 else 1.0
        return {"type": self.type, "choice": options[best], **_certainty(options, probabilities, confidence)}


class AskedScore(_Asked):
    type: Literal["score"]
    criteria: list[Content] = Field(min_length=1, max_length=101)

    def options(self) -> list[str]:
        return [str(level) for level in range(len(self.criteria))]

    def answer(self, options: list[str], probabilities: Floats) -> dict[str, Any]:
        levels = np.arange(len(options))
        spread = probabilities @ abs(levels - probabilities.argmax())
        confidence = float(1 - spread / abs(levels - levels.mean()).mean()) if len(options) > 1 else 1.0
        return {
            "type": self.type,
            "score": round(float(probabilities @ levels), DECIMALS),
            "legend": dict(zip(options, self.criteria, strict=True)),
            **_certainty(options, probabilities, confidence),
        }


class AskedNoul(_Asked):
    type: Literal["noul"]
    criteria: dict[Literal["true", "false"], Content | None] | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.instructions is None and not self.criteria:
            raise ValueError("a noul question needs instructions or criteria")
        return self

    def options(self) -> list[str]:
        return [str(False), str(True)]

    def answer(self, options: list[str], probabilities: Floats) -> dict[str, Any]:
        return {"type": self.type, "noul": round(float(probabilities[1]), DECIMALS)}


class AskedTags(_Asked):
    """prober's own addition to the protocol."""

    type: Literal["tags"]
    criteria: dict[str, Content | None] = Field(min_length=1, max_length=1000)

    def options(self) -> list[str]:
        return list(self.criteria)

    def answer(self, options: list[str], probabilities: Floats) -> dict[str, Any]:
        """Each probability is its own tag's. The confidence is that of the whole set, were they independent."""
        tags = [tag for tag, probability in zip(options, probabilities, strict=True) if probability > 0.5]
        confidence = float(np.maximum(probabilities, 1 - probabilities).prod())
        return {"type": self.type, "tags": tags, "confidence": round(confidence, DECIMALS)}


Asked = Annotated[AskedChoice | AskedScore | AskedNoul | AskedTags, Field(discriminator="type")]


class ServedRequest(BaseModel):
    model: str
    state: Content
    questions: dict[str, Asked] = Field(min_length=1, max_length=1000)


def _certainty(options: list[str], probabilities: Floats, confidence: float) -> dict[str, Any]:
    return {
        "confidence": round(max(0.0, confidence), DECIMALS),
        "probabilities": dict(zip(options, probabilities.round(DECIMALS).tolist(), strict=True)),
    }
