"""Reasons, steps and caveats: a stable code, its values, and their sentence from the catalogue."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from prober.scorer.verdict.results import Gate, Statement
from prober.wording import Message, figures, say

# Values are stored as fractions of 1, and written as the report writes them.
_SIGNED_POINTS = {"difference", "bound", "gap"}
_POINTS = {"loss", "lead"}
_LIMITS_IN_POINTS = {"margin", "gap_limit"}
_SHARES = {"share", "handled", "accuracy", "incumbent_accuracy", "agreement", "saving"}
_LIMITS = {"limit", "error_rate"}
_MONEY = {"cost", "incumbent_cost", "monthly_saving", "monthly_cost"}


def statement(code: str, /, **values: Any) -> Statement:
    """`decimals` and `currency` say how the others are written. A gate's `kind` and place become `subject`."""
    shown = {name: _written(name, value, values) for name, value in values.items()}
    if "kind" in values:
        shown["subject"] = _name("subject", *(values[key] for key in ("kind", "question", "stratum", "label")))
    return Statement(code, values, say(f"verdict.{code}", **shown))


def _written(name: str, value: Any, values: dict[str, Any]) -> Any:
    places = values.get("decimals", 1)
    if value is None:
        return value
    if name in _SIGNED_POINTS:
        return figures.points(value, places)
    if name in _POINTS:
        return figures.points(value, places).lstrip("+−")
    if name in _LIMITS_IN_POINTS:
        return figures.round_percent(value).removesuffix("%")
    if name in _SHARES:
        return figures.percent(value) if places == 1 else f"{value:.{places}%}"
    if name in _LIMITS:
        return figures.round_percent(value)
    if name in _MONEY:
        return figures.money(value, values["currency"])
    if name.endswith("_ms"):
        return figures.duration(value)
    if name == "labels":
        return value or say("verdict.no_label")
    return say(f"verdict.decision.{value}") if name == "decision" else value


def about(gate: Gate) -> dict[str, Any]:
    """The values of a statement about a gate, so that both give the same figures."""
    place = {"kind": gate.kind, "question": gate.question, "stratum": gate.stratum, "label": gate.label}
    values = {**place, "total": gate.candidate.total if gate.candidate else gate.samples, "decimals": gate.decimals}
    if gate.kind in ("confident_errors", "low_confidence_recall"):
        return {**values, "hits": gate.candidate and gate.candidate.hits, "share": gate.figure, "limit": gate.threshold}
    return {**values, "difference": gate.figure, "bound": gate.low, "margin": -gate.threshold}


def worded(gate: Gate, *, the_rest: bool = False) -> Gate:
    """`the_rest` is for a gate on all labels, when some have gates of their own."""
    if gate.kind in ("confident_errors", "low_confidence_recall"):
        rule = say(
            "verdict.rule.at_most" if gate.at_most else "verdict.rule.at_least",
            limit=figures.round_percent(gate.threshold),
        )
    else:
        test = "not_lost" if (gate.kind, gate.test) == ("label", "not_worse") else gate.test
        rule = say(f"verdict.rule.{test}", limit=figures.round_percent(gate.threshold).removesuffix("%"))
    name = _name("gate", "other_labels" if the_rest else gate.kind, gate.question, gate.stratum, gate.label)
    return replace(gate, name=name, rule=rule, decimals=decimals(gate.threshold, (gate.figure, gate.low, gate.high)))


def _name(section: str, kind: str, question: str | None, stratum: str | None, label: str | None) -> Message:
    if kind == "label" and label is None:
        kind = "labels"
    elif kind in ("pooled", "accuracy", "part"):
        kind = "accuracy" if stratum is None else "stratum"
    return say(f"verdict.{section}.{kind}", question=question, stratum=stratum, label=label)


def decimals(limit: float, shares: Iterable[float | None]) -> int:
    """Enough decimals of a percentage that a figure just past its limit does not read as equal to it."""
    distances = [100 * abs(share - limit) for share in shares if share is not None]
    nearest = min((distance for distance in distances if distance > 1e-9), default=1)
    return next((digits for digits in range(1, 5) if nearest > 10**-digits / 2), 5)


def distinct(statements: Iterable[Statement]) -> list[Statement]:
    return list({each.text: each for each in statements}.values())
