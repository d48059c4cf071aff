"""Whether a study has enough samples for its gates, before anything is sent. Light: no numpy."""

from collections import Counter
from math import ceil, log, sqrt
from statistics import NormalDist

from prober.study.study import Study

DISCORDANCE = 0.10  # the share of samples on which exactly one of two good models is right
MIN_ANCHOR_SAMPLES = 30
_NORMAL = NormalDist()


def size_notes(study: Study) -> list[str]:
    spec = study.spec
    pooled = spec.gates.pooled(spec.questions)
    if pooled is None or not any(target.replaces for target in spec.targets.values()):
        return []
    sizes: Counter[tuple[str, str | None]] = Counter()
    labelled = anchors = 0
    for sample in study.samples.in_file_order():
        role = spec.sources[sample.source].role
        if role == "test":
            labelled += bool(sample.labels)
            for question in sample.labels:
                sizes[question, sample.stratum] += 1
        anchors += role == "anchor" and pooled in sample.labels
    total = sum(size for (question, _), size in sizes.items() if question == pooled)
    if not total:
        return [f"No test sample has a label for {pooled}, so no verdict can be reached."]
    margin = spec.gates.accuracy_margin
    notes = [_pooled_note(pooled, total, margin)]
    notes += _strata_notes(sizes, margin)
    if (risk := spec.gates.confident_errors) and labelled < (needed := ceil(log(0.05) / log(1 - risk))):
        notes.append(f"No confidence threshold can be certified on {labelled} samples; that takes {needed} or more.")
    if spec.gates.anchor_gap and anchors < MIN_ANCHOR_SAMPLES:
        notes.append(
            f"With {anchors} anchor samples, representativeness is not judged; that takes {MIN_ANCHOR_SAMPLES}."
        )
    return notes


def _pooled_note(question: str, total: int, margin: float) -> str:
    z = _NORMAL.inv_cdf(0.95)
    power = _NORMAL.cdf(margin * sqrt(total / DISCORDANCE) - z)
    needed = ceil((z + _NORMAL.inv_cdf(0.8)) ** 2 * DISCORDANCE / margin**2)
    return (
        f"{total} test samples are {'enough' if total >= needed else 'too few'} for the pooled test on {question}: "
        f"it confirms an equally good candidate in about {min(power, 0.99):.0%} of studies (80% takes about {needed}), "
        f"if the two differ on {DISCORDANCE:.0%} of independent samples."
    )


def _strata_notes(sizes: Counter[tuple[str, str | None]], margin: float) -> list[str]:
    all_pass = 1.0
    for size in sizes.values():
        # A gate fails at the first whole sample past the margin; the half is the continuity correction.
        all_pass *= _NORMAL.cdf((int(margin * size + 1e-9) + 0.5) / sqrt(DISCORDANCE * size))
    if all_pass >= 0.8 or len(sizes) == 1:
        return []
    (question, stratum), smallest = min(sizes.items(), key=lambda item: item[1])
    where = f"{question} in {stratum}" if stratum else question
    return [
        f"An equally good candidate fails one of the {len(sizes)} accuracy gates by chance in about "
        f"{min(1 - all_pass, 0.99):.0%} of studies. The smallest is {where}, with {smallest} samples."
    ]
