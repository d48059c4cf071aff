"""The English sentence of each reason, step and caveat. Reports word the same codes and values in other languages."""

from collections.abc import Iterable, Mapping
from typing import Any

from prober.scorer.verdict.results import Statement

# A value named in POINTS is a difference of two shares. It is stored as a fraction of 1, and shown times 100.
POINTS = {"difference", "bound", "margin", "gap", "gap_limit", "lead"}

SENTENCES: dict[str, str] = {
    "gates_passed": "Every gate that applies passes ({count} of {count}).",
    "pooled_confirmed": (
        "On {question} the difference is {difference:+.1f} points over {total:,} samples, "
        "and its lower bound, {bound:+.1f}, is above -{margin:g}."
    ),
    "gate_refuted": "{gate}, and chance does not explain it (p = {p:.2g} after Holm's correction).",
    "early_stop": (
        "Stopped early: after {pairs:,} pairs ({wins:,} won, {losses:,} lost) the betting test showed {question} "
        "to be more than {margin:g} points worse (wealth {wealth:.1f}, needed 20)."
    ),
    "gate_failed": "{gate}, but chance could explain it.",
    "pooled_unconfirmed": (
        "On {question} the difference is {difference:+.1f} points over {total:,} samples, "
        "but its lower bound, {bound:+.1f}, is not above -{margin:g}."
    ),
    "one_cluster": "All the samples are in one cluster, so no bound can be given.",
    "blocked": "{target} is blocked: {why}.",
    "not_run": "{target} has not been run.",
    "no_labels": "No test sample that both targets were asked has a label for the pooled question.",
    "unfinished": "{target} has {pending:,} of {planned:,} trials still to run.",
    "pilot": "This is a pilot, on {samples:,} of {total:,} samples.",
    "void": "The measurement of {target} is void: {why}.",
    "unchecked": "The guard could not check the measurement of {target}: {why}.",
    "unrepresentative": (
        "{target}'s accuracy on the test samples is {gap:+.1f} points from that on real traffic, "
        "beyond {gap_limit:g}. It differs most on: {labels}."
    ),
    "gap_from_outage": (
        "{target}'s accuracy on the test samples is {gap:+.1f} points from that on real traffic, "
        "but it left {missing:,} samples unanswered, and the rest show no gap."
    ),
    "incumbent_outage": "The gates pass only because {target} left {missing:,} of {total:,} samples unanswered.",
    "candidate_outage": "A gate is refuted only because {target} left {missing:,} of {total:,} samples unanswered.",
    "early_stop_unconfirmed": (
        "{target} was stopped early, but the {pairs:,} pairs on disk do not show it to be worse (wealth {wealth:.1f})."
    ),
    "deploy_cascade": (
        "Ask {candidate} first, and fall back to {incumbent} below confidence {threshold:.2f}. "
        "{candidate} then handles {handled:.0%} of the traffic."
    ),
    "deploy_at_any_confidence": (
        "Act on {candidate}'s answers at any confidence (θ = 0). It then handles {handled:.0%} of the traffic."
    ),
    "deploy_above_threshold": (
        "Act on {candidate}'s answers at confidence {threshold:.2f} or more: {handled:.0%} of the traffic."
    ),
    "replace_fallback": (
        "Send the rest to a stronger model or a person, not to {incumbent}: on those {total:,} samples it is "
        "{lead:.1f} points worse than {candidate}. With neither at hand, keep {candidate}'s answers; "
        "the threshold's guarantee does not cover them."
    ),
    "deploy_outright": "Replace {incumbent} with {candidate} outright: it has no confidence to route by.",
    "keep_fallback": "Keep a fallback path in any case, for when {candidate} is unavailable.",
    "shadow_for_threshold": "Run {candidate} in shadow: no threshold that accepts any answer could be certified yet.",
    "keep_incumbent": "Do not adopt {candidate}; keep {incumbent}. The report's error examples'hows the failures.",
    "add_samples": "About {more:,} more samples ({needed:,} in all) would settle {subject}, if the figure holds.",
    "add_samples_to_refute": (
        "About {more:,} more samples ({needed:,} in all) would settle {subject}; if the figure holds, as a reject."
    ),
    "too_close": "The figure for {subject} is so near its limit that no practical number of samples would settle it.",
    "add_clusters": "Take new samples from new clusters, for 20 or more in all: more of the same ones add little.",
    "unblock": "Supply what is missing, and run the study again.",
    "resume": "Run the study again; it sends only what is missing.",
    "run_all": "Run the study again without --limit.",
    "add_labels": "Label the samples of a test source.",
    "fix_measurement": "Do what the guard's findings say, and measure again.",
    "fix_corpus": "Make the test samples more like real traffic, starting with: {labels}.",
    "retry_unavailable": "Run the study again with --retry-unavailable.",
    "post_hoc": "Post hoc: these are not the gates that were stored before the run.",
    "no_anchor": "No labelled real traffic was scored, so the samples may not be representative.",
    "small_anchor": "The anchor has {total:,} samples, under {needed:,}: its gap is reported and not judged.",
    "no_gap_detected": "No gap from real traffic was detected, but {total:,} anchor samples cannot rule one out.",
    "clustered": "The samples come from {clusters:,} clusters, so the bounds and the threshold are approximate.",
    "no_confidence": "{target} gives no confidence, so the confidence gates do not apply.",
    "fallback_may_be_weaker": (
        "Falling back to {target} cost accuracy here (it fixed {losses:,} and broke {wins:,}), "
        "but chance could explain that: keep the fallback, and watch it."
    ),
    "outage_hides_errors": (
        "Confident errors pass only thanks to outages: they are {share:.1%} of the {total:,} samples that {target} "
        "answered, above {limit:.1%}. Run the study again with --retry-unavailable before deploying."
    ),
    "recall_is_not_calibration": "The recall gate is no test of calibration: a perfectly calibrated model can fail it.",
    "bounds_invalid": "After an early stop the fixed-sample bounds are invalid; only the betting test is evidence.",
    "corrections_change_verdict": "Under the corrected labels the verdict would be: {decision}.",
}

# Statements about a gate carry its `kind`, `question` and `stratum`, from which {subject} is worded. Those that
# use {gate} also carry `total`, and either `difference` and `margin`, or `hits`, `share` and `limit`.
SUBJECTS = {
    "pooled": "the pooled test on {question}",
    "accuracy": "accuracy on {question}",
    "confident_errors": "confident errors",
    "low_confidence_recall": "low-confidence recall",
}
_DIFFERENCE = "The difference in {subject} is {difference:+.1f} points over {total:,} samples, below -{margin:g}"
GATES = {
    "pooled": _DIFFERENCE,
    "accuracy": _DIFFERENCE,
    "confident_errors": "Confident errors are {hits:,} of {total:,} samples ({share:.1%}), above {limit:.1%}",
    "low_confidence_recall": "Low confidence marks {hits:,} of {total:,} errors ({share:.1%}), below {limit:.1%}",
}

ENGLISH = {
    **SENTENCES,
    **{f"subject.{kind}": words for kind, words in SUBJECTS.items()},
    **{f"gate.{kind}": words for kind, words in GATES.items()},
    "comma": ", ",
    "no_label": "no single label",
    "in_stratum": "{subject} in {stratum}",
    "decision.adopt": "adopt",
    "decision.reject": "reject",
    "decision.insufficient_data": "insufficient data",
}


def say(code: str, **values: Any) -> Statement:
    return Statement(code, values, phrase(code, values))


def phrase(code: str, values: Mapping[str, Any], book: Mapping[str, str] = ENGLISH) -> str:
    """A statement in the language of `book`, which has the keys of ENGLISH."""
    shown = {name: round(100 * value, 9) if name in POINTS else value for name, value in values.items()}
    if "why" in values:
        shown["why"] = values["why"].rstrip(".")
    if "labels" in values:
        shown["labels"] = book["comma"].join(values["labels"]) or book["no_label"]
    if "decision" in values:
        shown["decision"] = book[f"decision.{values['decision']}"]
    if "kind" in values:
        shown["subject"] = book[f"subject.{values['kind']}"].format(**shown)
        if values["stratum"]:
            shown["subject"] = book["in_stratum"].format(**shown)
    sentence = book[code].replace("{gate}", book.get(f"gate.{values.get('kind')}", ""))
    digits = _digits(values)
    return sentence.replace(".1f}", f".{digits}f}}").replace(".1%}", f".{digits}%}}").format(**shown)


def _digits(values: Mapping[str, Any]) -> int:
    if "margin" in values:
        return decimals(-values["margin"], (values.get("difference"), values.get("bound")))
    if "gap_limit" in values:
        return decimals(values["gap_limit"], [abs(values["gap"])])
    return decimals(values.get("limit", 0), [values.get("share")])


def decimals(limit: float, shares: Iterable[float | None]) -> int:
    """Enough decimals of a percentage that a figure just past its limit does not read as equal to it."""
    distances = [100 * abs(share - limit) for share in shares if share is not None]
    nearest = min((distance for distance in distances if distance > 1e-9), default=1)
    return next((digits for digits in range(1, 5) if nearest > 10**-digits / 2), 5)
