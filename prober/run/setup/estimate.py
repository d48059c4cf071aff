"""What a run would take, worked out without sending anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import orjson

from prober.records import Usage
from prober.run.options import RunOptions
from prober.run.requests import Requests
from prober.run.setup.readiness import passes_of
from prober.study.questions import Text
from prober.study.study import Study
from prober.targets.registry import Prepared
from prober.text import estimate_tokens

SAMPLES_MEASURED = 5000  # the start of the seeded order is a fair sample of the rest
TEXT_ANSWER_TOKENS, OTHER_ANSWER_TOKENS = 50, 6


@dataclass(frozen=True)
class RunEstimate:
    """None is unknown: no price, no stated limit, or a program whose prompt we cannot see."""

    blocked: str | None
    calls: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None  # at the stated limits
    reused: int = 0  # planned trials that are already answered, and so are not among the calls


def estimate_run(
    study: Study,
    prepared: Mapping[str, Prepared],
    options: RunOptions,
    have: Mapping[str, int],
    billed: Mapping[str, Sequence[tuple[float, float]]] | None = None,
) -> dict[str, RunEstimate]:
    """Counts only what is to be bought. `have` gives each target's planned trials that are already answered.

    `billed` has the tokens in and out of earlier answers, which show what the text does not, such as reasoning.
    """
    passes, requests = passes_of(study, options), Requests(study)
    measured = min(passes[0], SAMPLES_MEASURED)
    tokens_asked = sum(requests.at(position, 1)[1] for position in range(measured)) / measured
    tokens_answered = sum(
        estimate_tokens(orjson.dumps(name)) + (TEXT_ANSWER_TOKENS if isinstance(q, Text) else OTHER_ANSWER_TOKENS)
        for name, q in study.spec.questions.items()
    )
    estimates = {}
    for name, target in prepared.items():
        spec, reused = study.spec.targets[name], have[name]
        calls = sum(passes) - reused
        bills = (billed or {}).get(name) or [(tokens_asked + target.overhead_tokens, tokens_answered)]
        tokens, answered = (round(calls * fmean(side)) for side in zip(*bills, strict=True))
        limits = ((calls * 60, spec.requests_per_minute), (tokens, spec.tokens_per_second))
        seconds = max((amount / limit for amount, limit in limits if limit), default=None)
        if spec.traits.replayed:
            estimates[name] = RunEstimate(target.blocked, 0)
        elif spec.traits.api or spec.price:
            cost = spec.price.of(Usage(tokens, answered)) if spec.price else None
            estimates[name] = RunEstimate(target.blocked, calls, tokens, answered, cost, seconds, reused)
        else:
            estimates[name] = RunEstimate(target.blocked, calls, seconds=seconds, reused=reused)
    return estimates
