"""How often the verdict is wrong, how many labels it takes, and how much traffic it certifies, in simulated studies.

Unless a row says otherwise: 1,000 labelled samples, one question, and models that differ on 10% of the samples.
"""

import argparse
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.simulated import World, adopted, draw, graded, judged, label, truth_of
from prober.scorer.drift import find_drift
from prober.scorer.verdict.next_rows import LabelQueue
from prober.scorer.verdict.pairing import GRID
from prober.store.history import History, Look

MARGIN = 0.03
EVERY_ROW = 10**9
Study = Callable[[Generator], float]


def at_margin(rng: Generator, candidates: int = 1) -> bool:
    return adopted(draw(rng, 1000, [-MARGIN], candidates=candidates))


def topped_up(rng: Generator) -> bool:
    world, looks = draw(rng, 4000, [-MARGIN]), list[Look]()
    for size in (1000, 2000, 4000):
        looks.append(Look(candidates={"new": "same"}, rows=size, rows_digest=str(size)))
        if adopted(world.at(np.arange(size)), history=History(earlier_looks=looks[:-1], look=looks[-1])):
            return True
    return False


def with_copies(rng: Generator) -> bool:
    rows = np.concatenate([np.arange(700), rng.integers(30, size=300)])
    history = History(copies=list(enumerate(rows.tolist()))[700:])
    return adopted(draw(rng, 700, [-MARGIN]).at(rows), history=history)


def second_question(rng: Generator) -> bool:
    return adopted(draw(rng, 1000, [0.05, -MARGIN]))


def in_clusters(rng: Generator) -> bool:
    clusters = np.arange(1000) % 40
    return adopted(draw(rng, 1000, [-MARGIN + rng.choice([-0.06, 0.06], 40)[clusters]], clusters=clusters))


def fading(rng: Generator, size: int) -> World:
    """A candidate that is equal when sure, and 12 points worse in all. A cascade at θ loses 0.12 (1 - θ)⁴."""
    confidence = rng.random(size)
    loss = 0.48 * (1 - confidence) ** 3
    return draw(rng, size, [-loss], loss + 0.1 * (1 - confidence), confidence=confidence)


def cascade_loses(rng: Generator, labelled: bool = True) -> bool:
    if labelled:
        step = judged(fading(rng, 1000))[0].step
        share = 0.0 if step is None else 1 - GRID[max(step, 0)]
    else:
        share = share_certified(rng, EVERY_ROW, batch=100)
    return bool(0.12 * share**4 > MARGIN)


def share_certified(rng: Generator, labels: int | None, batch: int = 20) -> float:
    world = fading(rng, 3000)
    if labels is None:
        return 1 - (judged(world)[0].threshold or 1)
    return label(world, labels, batch).progress.candidates["new"].share


def equal(rng: Generator, questions: int = 1, strata: int = 1) -> bool:
    return adopted(draw(rng, 1000, [0] * questions, strata=np.arange(1000) % strata))


def better(rng: Generator, options: int = 4) -> bool:
    """It is as sure of its errors as of the rest."""
    return adopted(draw(rng, 1000, [0.05], options=options, confidence=np.full(1000, 0.95)))


def fewest_labels(rng: Generator) -> float:
    """With one question and no confidence the order of the rows is fixed, so the count can be found by bisection."""
    world = draw(rng, 3000, [0])
    queue = LabelQueue(graded(world, labelled=False))
    chosen = truth_of(world, queue.rows(EVERY_ROW))

    def adopts(count: int) -> bool:
        queue.update(chosen[:count])
        return queue.progress.candidates["new"].decision == "adopt"

    count = bisect_left(range(len(chosen) + 1), True, key=adopts)
    return count if count <= len(chosen) else np.inf


def labels_to_adopt(rng: Generator, questions: int = 1, disagreement: float = 0.10, confident: bool = False) -> float:
    world = draw(rng, 3000, [0] * questions, disagreement)
    progress = label(replace(world, confidence=rng.random(3000) if confident else None), EVERY_ROW, 5).progress
    return progress.labelled if progress.candidates["new"].decision == "adopt" else np.inf


def adopted_by_labels(rng: Generator, others: int = 0, disagreement: float = 0.10, then_source: bool = False) -> bool:
    world = draw(rng, 3000, [-MARGIN, *[0] * others], disagreement)
    by_bet = label(world, EVERY_ROW, 300).progress.candidates["new"].decision == "adopt"
    return by_bet or (then_source and adopted(world))


def drift_alarm(rng: Generator, drop: float) -> bool:
    """The incumbent stands for the earlier night. Answers change by chance on 5% of the samples."""
    pairing = judged(draw(rng, 300, [-drop], 0.05 + drop))[0].pairing
    return find_drift(pairing.incumbent, pairing.candidate, pairing.distinct, None, None).status != "none"


# Each with what it aims at, and how many studies it takes.
RATES: dict[str, tuple[Study, str, int]] = {
    "False adopts, 3 points worse": (at_margin, "≤ 5%", 1500),
    "The same, any of eight candidates": (partial(at_margin, candidates=8), "≤ 5%", 600),
    "The same, topped up to 2,000 and 4,000 samples": (topped_up, "≤ 5%", 400),
    "The same, 30% of the samples copies": (with_copies, "≤ 5%", 600),
    "The same, on a second question": (second_question, "≤ 5%", 500),
    "The same, in 40 clusters": (in_clusters, "≤ 5%", 500),
    "The same, 3,000 samples labelled with `prober label`": (adopted_by_labels, "≤ 5%", 400),
    "The same, on one of three questions": (partial(adopted_by_labels, others=2), "≤ 5%", 150),
    "The same, and then labelled in the source": (partial(adopted_by_labels, then_source=True), "≤ 5%", 600),
    "Cascades that lose more than the margin": (cascade_loses, "≤ 5%", 600),
    "The same, 3,000 samples labelled with `prober label`.": (partial(cascade_loses, labelled=False), "≤ 5%", 100),
    "An equal candidate adopted": (equal, "≥ 85%", 600),
    "The same, 3 questions in 3 strata": (partial(equal, questions=3, strata=3), "≥ 60%", 300),
    "A candidate 5 points better adopted, sure of its errors": (better, "≥ 97%", 150),
    "The same, on 77 labels": (partial(better, options=77), "≥ 97%", 150),
    "Drift alarms on an unchanged model, 300 calls": (partial(drift_alarm, drop=0), "≤ 1%", 500),
    "The same, after a drop of 5 points": (partial(drift_alarm, drop=0.05), "", 150),
    "The same, after a drop of 10 points": (partial(drift_alarm, drop=0.10), "", 100),
}
LABELS: dict[str, Study] = {
    "One question, differing on 10%": fewest_labels,
    "The same, with a confidence, five labels at a time from here on": partial(labels_to_adopt, confident=True),
    "One question, differing on 3%": partial(labels_to_adopt, disagreement=0.03),
    "Three questions, differing on 10% of records": partial(labels_to_adopt, questions=3, disagreement=0.035),
    "Three questions, differing on 10% each": partial(labels_to_adopt, questions=3),
}


def outcomes(study: Study, count: int, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return np.array([study(rng) for _ in range(count)], float)


def error_rates(scale: float = 1) -> Iterator[list[str]]:
    yield ["Case", "Studies", "Rate", "Aim"]
    for seed, (name, (study, aim, count)) in enumerate(RATES.items()):
        found = outcomes(study, max(1, round(count * scale)), seed)
        yield [name.rstrip("."), f"{len(found):,}", f"{found.mean():.1%}", aim]


def labels(scale: float = 1) -> Iterator[list[str]]:
    yield ["An equal candidate, 3,000 unlabelled samples", "Studies", "Adopted", "Median labels", "90th percentile"]
    for seed, (name, study) in enumerate(LABELS.items()):
        found = outcomes(study, max(1, round((400 if study is fewest_labels else 40) * scale)), seed)
        counts = (f"{each:.0f}" for each in np.quantile(found, [0.5, 0.9], method="lower"))
        yield [name, f"{len(found):,}", f"{np.isfinite(found).mean():.0%}", *counts]


def traffic(scale: float = 1) -> Iterator[list[str]]:
    yield ["Labels, of 3,000 samples", "Studies", "Traffic certified, of the 71% that is within the margin"]
    for seed, count in enumerate((0, 100, 200, None)):
        found = outcomes(partial(share_certified, labels=count), max(1, round(30 * scale)), seed)
        yield ["All, in the source" if count is None else str(count), f"{len(found):,}", f"{found.mean():.0%}"]


def main() -> None:
    parts = {part.__name__: part for part in (error_rates, labels, traffic)}
    parser = argparse.ArgumentParser("python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("--part", choices=parts, action="append", help="by default all")
    parser.add_argument("--scale", type=float, default=1, help="times the usual number of studies")
    options = parser.parse_args()
    for name in options.part or parts:
        for number, row in enumerate(parts[name](options.scale)):
            print(f"| {' | '.join(row)} |" + f"\n{'| --- ' * len(row)}|" * (not number), flush=True)
        print()


if __name__ == "__main__":
    main()
