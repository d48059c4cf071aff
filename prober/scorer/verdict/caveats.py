"""What to bear in mind about a verdict. Each note appears only where it is true."""

from collections.abc import Iterator

from prober.scorer.metrics.usage import TargetUsage
from prober.scorer.stats import count, exact
from prober.scorer.verdict.decision import clusters_of
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.power import MIN_ANCHOR_SAMPLES
from prober.scorer.verdict.results import Deployment, Statement
from prober.scorer.verdict.statements import decimals, statement

MAX_STRATA_NAMED = 5


def caveats(judgement: Judgement, deployment: Deployment, usages: dict[str, TargetUsage]) -> Iterator[Statement]:
    pairing, gates = judgement.pairing, judgement.ruling.gates
    candidate, limits = pairing.candidate, pairing.limits
    if not candidate.answered.any():
        return
    if candidate.stopped_early:
        yield statement("bounds_invalid")
    yield from _samples(judgement)
    if not candidate.has_confidence and (limits.confident_errors or limits.low_confidence_recall):
        yield statement("no_confidence", target=candidate.name)
    fallback = deployment.below_threshold if deployment.recommendation == "cascade" else None
    if fallback and fallback.difference > 0 and not deployment.weak_fallback:
        tally = {"wins": fallback.wins, "losses": fallback.losses}
        yield statement("fallback_may_be_weaker", target=pairing.incumbent.name, **tally)
    if judgement.ruling.decision == "adopt":
        yield from _hidden_errors(judgement)
        yield from _small_strata(judgement)
    if any(gate.kind == "low_confidence_recall" and gate.figure is not None and not gate.passed for gate in gates):
        yield statement("recall_is_not_calibration")
    if deployment.recommendation in ("replace", "cascade"):
        sides = (candidate, pairing.incumbent)
        if listed := [side.name for side in sides if usages[side.name].list_priced]:
            yield statement("list_price", targets=listed)
    yield from _anchor(judgement)


def _samples(judgement: Judgement) -> Iterator[Statement]:
    pairing, error_rate = judgement.pairing, judgement.pairing.error_rate
    shared, judged, texts = (count(flags) for flags in (pairing.shared, pairing.judged, pairing.distinct))
    target = pairing.candidate.name
    if 0 < judged < shared:
        yield statement("tuned", target=target, tuned=shared - judged, total=judged)
    if why := pairing.candidate.record.declared_change:
        yield statement("declared_change", target=target, why=why)
    if texts < judged:
        yield statement("copies", total=judged, texts=texts)
    if judgement.set_aside and judgement.ruling.decision != "insufficient_data":
        yield statement("holds_without_matches", count=len(judgement.set_aside))
    if (clusters := clusters_of(judgement.rules[0]) or 0) > 1:
        yield statement("clustered", clusters=clusters)
    if error_rate.look and any(gate.method == "tango" and gate.test == "bound" for gate in judgement.ruling.gates):
        yield statement("later_look", look=error_rate.look + 1)
    if error_rate.candidates > 1 and judgement.ruling.decision == "insufficient_data" and not judgement.obstructed:
        yield statement("shared_error_rate", candidates=error_rate.candidates)


def _small_strata(judgement: Judgement) -> Iterator[Statement]:
    """Those that pass only because nothing was shown, and could be twice the margin worse."""
    unsure = [
        (gate.low, gate.stratum)
        for gate in judgement.ruling.gates
        if gate.test == "not_worse" and gate.stratum and gate.low is not None and gate.low < 2 * gate.threshold
    ]
    if strata := list(dict.fromkeys(stratum for _, stratum in sorted(unsure))):
        yield statement("small_strata", count=len(strata), strata=strata[:MAX_STRATA_NAMED])


def _hidden_errors(judgement: Judgement) -> Iterator[Statement]:
    """An outage is never a confident error, so enough of them bring that rate under its limit."""
    pairing = judgement.pairing
    candidate = pairing.candidate
    answered = count(pairing.untouched(pairing.population.test) & candidate.labelled & candidate.answered)
    for gate in judgement.ruling.gates:
        if (
            gate.kind == "confident_errors"
            and gate.candidate
            and gate.candidate.hits > exact(gate.threshold) * answered
        ):
            share, limit = gate.candidate.hits / answered, gate.threshold
            facts = {"share": share, "limit": limit, "decimals": decimals(limit, [share])}
            yield statement("outage_hides_errors", target=candidate.name, total=answered, **facts)


def _anchor(judgement: Judgement) -> Iterator[Statement]:
    statuses = {check.status: check.anchor.total for check in judgement.anchor}
    if not judgement.anchor and judgement.pairing.population.anchor.any():
        yield statement("anchor_unlabelled")
    elif not judgement.anchor and judgement.model_written:
        yield statement("no_anchor")
    elif "too_few" in statuses:
        yield statement("small_anchor", total=statuses["too_few"], needed=MIN_ANCHOR_SAMPLES)
    elif "no_gap_detected" in statuses and not statuses.keys() & {"gap", "outage"}:
        yield statement("no_gap_detected", total=statuses["no_gap_detected"])
