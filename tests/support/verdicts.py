"""A run folder of a candidate "new" and its incumbent "old", from a letter a sample."""

from prober.store.history import History
from tests.support.folders import PAIR, answer, sample, trial, unavailable, write_folder

# The label is "a". r, w: right or wrong with confidence 0.9; s, l: with 0.3; R, W: with none; u: unavailable.
OUTCOMES = {"r": ("a", 0.9), "w": ("b", 0.9), "s": ("a", 0.3), "l": ("b", 0.3), "R": ("a", None), "W": ("b", None)}


def trials_of(target, samples, letters, **fields):
    """A space, and letters that run out, leave trials pending."""
    return [
        unavailable(target, s) if letter == "u" else trial(target, s, topic=answer(*OUTCOMES[letter]), fields=fields)
        for s, letter in zip(samples, letters, strict=False)
        if letter != " "
    ]


def write_pair(path, new, old, *, each=lambda n: {}, records=None, costs=(), others=(), history=None, **options):
    """`each` sets a sample's fields, with topic=None for no label. `others` are more candidates' letters."""
    described = ({"topic": "a"} | each(n) for n in range(max(len(new), len(old))))
    samples = [sample(n, **{k: v for k, v in fields.items() if v is not None}) for n, fields in enumerate(described)]
    letters, costs = {"new": new, "old": old, **dict(others)}, {"new": 0.001, "old": 0.01, **dict(costs)}
    trials = [
        line
        for name, own in letters.items()
        for line in trials_of(name, samples, own, latency_ms=100 if name == "old" else 10, cost=costs.get(name))
    ]
    targets = {name: PAIR.get(name, PAIR["new"]) | (records or {}).get(name, {}) for name in letters}
    folder = write_folder(path, samples, trials, targets=targets, **options)
    folder.history_path.write_text(History(**history or {}).model_dump_json())
    return path


def unlabelled(_):
    return {"topic": None}


def ruling(score):
    verdict = score.verdicts["new"]
    return verdict.decision, codes(verdict.reasons)


def codes(statements):
    return [statement.code for statement in statements]


def gate(score, kind, stratum=None):
    return next(each for each in score.verdicts["new"].gates if (each.kind, each.stratum) == (kind, stratum))
