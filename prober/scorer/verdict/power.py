"""Whether a study has enough samples for its gates, before anything is sent. Light: no numpy."""

from collections import Counter
from collections.abc import Iterator
from math import ceil, exp, log, sqrt
from statistics import NormalDist

from prober.scorer.verdict.error_rate import FIRST_BET, FIRST_LOOK, MOSTLY_LABELLED
from prober.study.gates import Gates
from prober.study.study import Study
from prober.text import suggest
from prober.wording import say

DISAGREEMENT = 0.10  # the share of samples on which exactly one of two good models is right
MIN_ANCHOR_SAMPLES = 30
GOOD_POWER = 0.8
_NORMAL = NormalDist()


def size_notes(study: Study) -> list[str]:
    spec, gates = study.spec, study.spec.gates
    deciding = gates.deciding(spec.questions)
    if not deciding or not (candidates := sum(bool(target.replaces) for target in spec.targets.values())):
        return []
    labelled: Counter[tuple[str, str | None]] = Counter()
    strata: Counter[str | None] = Counter()
    bare = anchors = 0
    for sample in study.samples.in_file_order():
        role = spec.sources[sample.source].role
        if role == "test":
            strata[sample.stratum] += 1
            bare += not sample.labels
            for question in sample.labels:
                labelled[question, sample.stratum] += 1
        anchors += role == "anchor" and deciding[0] in sample.labels
    total, sharing = strata.total(), candidates if gates.share_error_rate else 1
    sizes = {name: sum(size for (question, _), size in labelled.items() if question == name) for name in deciding}
    plain = [size for name, size in sizes.items() if not spec.questions[name].only_if] or [total - bare]
    if gates.skip_unlabelled and not all(sizes.values()):
        return [say("verdict.size.no_labels", question=min(sizes, key=sizes.__getitem__))]
    if gates.skip_unlabelled or min(plain) >= MOSTLY_LABELLED * total:
        notes = [_labelled_note(sizes, gates, (FIRST_LOOK if gates.share_error_rate else 0.05) / sharing)]
    else:
        notes = [_unlabelled_note(total, len(deciding), gates.accuracy_margin, FIRST_BET / sharing)]
    if sharing > 1:
        notes.append(say("verdict.size.candidates", count=sharing))
    notes += _strata_notes(labelled, [stratum for stratum in strata if stratum], gates)
    if (risk := gates.confident_errors) and total - bare < (needed := ceil(log(0.05) / log(1 - risk))):
        notes.append(say("verdict.size.threshold", count=total - bare, needed=needed))
    wanted = "anchor_gap" in gates.model_fields_set or any(source.role == "anchor" for source in spec.sources.values())
    if wanted and gates.anchor_gap and anchors < MIN_ANCHOR_SAMPLES:
        notes.append(say("verdict.size.anchor", count=anchors, needed=MIN_ANCHOR_SAMPLES))
    return notes


def tango_power(total: int, margin: float, error_rate: float) -> float:
    """The chance that an equal candidate is shown to be within the margin."""
    return _NORMAL.cdf(margin * sqrt(total / DISAGREEMENT) + _NORMAL.inv_cdf(error_rate))


def bet_power(total: int, margin: float, error_rate: float) -> float:
    """The same for the bet: the chance that its log wealth, a random walk with drift, has crossed the goal."""
    spread, goal = margin * sqrt(total / DISAGREEMENT), _goal(error_rate)
    return _NORMAL.cdf(spread / 2 - goal / spread) + exp(goal) * _NORMAL.cdf(-spread / 2 - goal / spread)


def _shown(power: float) -> float:
    """Rounded down, so that too few samples never read as enough."""
    return min(int(100 * power), 99) / 100


def _goal(error_rate: float) -> float:
    return -log(0.8 * error_rate)  # the larger purse holds 0.8 of the wealth


def _labelled_note(sizes: dict[str, int], gates: Gates, error_rate: float) -> str:
    margin, power = gates.accuracy_margin, 1.0
    for size in sizes.values():
        power *= tango_power(size, margin, error_rate)
    z = _NORMAL.inv_cdf(GOOD_POWER ** (1 / len(sizes))) - _NORMAL.inv_cdf(error_rate)
    question, needed = min(sizes, key=sizes.__getitem__), ceil(z**2 * DISAGREEMENT / margin**2)
    facts = {"count": sizes[question], "question": question, "power": _shown(power), "disagreement": DISAGREEMENT}
    return say("verdict.size.enough" if power >= GOOD_POWER else "verdict.size.too_few", needed=needed, **facts)


def _unlabelled_note(total: int, questions: int, margin: float, error_rate: float) -> str:
    def power(size: int) -> float:
        return bet_power(size, margin, error_rate) ** questions

    needed = 100
    while power(needed) < GOOD_POWER:
        needed += max(100, needed // 2000 * 100)
    # The median of a first crossing is about 0.8 of its mean.
    labels = questions * 0.8 * 2 * _goal(error_rate) * (DISAGREEMENT / margin) ** 2
    facts = {"count": total, "power": _shown(power(total)), "disagreement": DISAGREEMENT, "needed": needed}
    code = "unlabelled" if power(total) >= GOOD_POWER else "unlabelled_too_few"
    return say(f"verdict.size.{code}", labels=max(10, int(round(labels, -1))), **facts)


def _strata_notes(sizes: Counter[tuple[str, str | None]], strata: list[str], gates: Gates) -> Iterator[str]:
    for name in gates.strata:
        if name not in strata:
            yield say("verdict.size.no_stratum", stratum=name, hint=suggest(name, strata))
    if not gates.every_figure or len(sizes) < 2:
        return
    all_pass = 1.0
    for size in sizes.values():
        # A gate fails at the first whole sample past the margin; the half is the continuity correction.
        all_pass *= _NORMAL.cdf((int(gates.accuracy_margin * size + 1e-9) + 0.5) / sqrt(DISAGREEMENT * size))
    if all_pass < GOOD_POWER:
        (question, stratum), smallest = min(sizes.items(), key=lambda item: item[1])
        where = say(f"verdict.subject.{'stratum' if stratum else 'accuracy'}", question=question, stratum=stratum)
        yield say("verdict.size.strata", gates=len(sizes), chance=min(1 - all_pass, 0.99), where=where, count=smallest)
