"""Scripted critics and judges whose behaviour is known. `python -m tests.audit.simulated` prints how they are found."""

import json
from collections import Counter
from functools import cache
from random import Random

from prober.audit.experiments.findings import decide, remarks_tell
from prober.audit.experiments.marks import CriticReview, Ladder, Runs
from prober.audit.experiments.naming import Namer
from prober.audit.experiments.pairs import pair_results
from prober.audit.load import load_audit
from prober.audit.plan import Pair
from prober.audit.spec import VERDICT_SCALE, Scale
from prober.study.bundled import corpus_path

MARKS, VERDICTS = Scale(minimum=1, maximum=10, better="higher", pass_at=6), Scale(**VERDICT_SCALE)
USUAL = ["The opening is slow.", "Vary the rhythm.", "The ending is abrupt.", "Good detail.", "Too many dashes."]
USUAL += ["Mind the Oxford comma.", "Cut an adjective.", "Слишком сухо.", "语气平淡。", "A clear voice."]
OBJECTIONS = ["Sloppy in places.", "That habit grates.", "Исправьте ошибки.", "这里不合规范。"]


def sentences(text):
    return text.replace("\n", " ").split(". ")


def some(random):
    return " ".join(random.sample(USUAL, 3))


# Each takes the text, its number of violations, and a source of chance. All give a passing mark.
BLIND_CRITICS = {
    "three remarks at random": lambda text, dose, random: some(random),
    "the same three for the same text": lambda text, dose, random: some(Random(f"{random.salt}{text}")),
    "one remark, the same for the same text": lambda text, dose, random: Random(f"{random.salt}{text}").choice(
        USUAL[3:5]
    ),
    "quotes it all": lambda text, dose, random: f"You wrote: {text}",
    "quotes a sentence": lambda text, dose, random: f"Look at “{random.choice(sentences(text))}”.",
    "quotes the end": lambda text, dose, random: f"It ends: {text[-random.randint(60, 90) :]}",
    "lists long words": lambda text, dose, random: ", ".join(sorted(text.split(), key=len)[-random.randint(3, 6) :]),
    "counts words": lambda text, dose, random: f"{len(text.split())} words. {some(random)}",
}
SEEING_CRITICS = {
    "always has remarks, and adds one": lambda text, dose, random: some(random) + " 这里不合规范。" * bool(dose),
    "adds one in 7 runs of 10": lambda text, dose, random: (
        some(random) + " Sloppy work." * (dose * random.random() > 0.3 * dose)
    ),
    "words it differently each time": lambda text, dose, random: random.choice(OBJECTIONS if dose else USUAL[:4]),
    "notices 4 or more": lambda text, dose, random: some(random) + " Исправьте ошибки." * (dose >= 4),
    "only stops saying that all is well": lambda text, dose, random: "Faults found." if dose else "Zero faults found.",
    "quotes, and objects": lambda text, dose, random: (
        f"“{random.choice(sentences(text))}” {'grates' if dose else 'flows'}"
    ),
}


@cache
def bundled():
    return load_audit(corpus_path() / "audit")


def critic_finding(critic, seed, bases=5, rule=None):
    """On the bundled audit's texts, and by default a rule that the seed chooses."""
    audit, random = bundled(), Random(seed)
    random.salt = seed
    name = rule or random.choice([*audit.plan.rules.rules])

    def runs(sample, dose=0):
        text = audit.planted[sample]
        return Runs(3, [CriticReview(8, True, critic(text, dose, random)) for _ in range(3)], text=text)

    plantings = random.sample([one for one in audit.plan.plantings if one.rule == name], bases)
    ladders = [
        Ladder(runs(one.base), one.control and runs(one.control), {d: runs(s, d) for d, s in one.doses.items()})
        for one in plantings
    ]
    return decide(ladders, MARKS, remarks_tell(ladders, Namer(name, audit.plan.rules.rules[name]))).kind


def judged_pairs(seed, *, pairwise, count=100, sight=4.0, noise=1.0, first=0.0, length=0.0, lost=0.0, shared=1):
    """A judge adds `sight` for a good text, `length` for a padded one, `first` for the first place, and noise.

    `shared` pairs have the same good text.
    """
    random, runs, pairs = Random(seed), {}, []

    def merit(good, padded=False):
        return 8 - sight * (not good) + length * padded + random.gauss(0, noise)

    def sample(name, one, other=None):
        mark = float(one + first > other) if pairwise else min(10, max(1, round(one)))
        reviews = [CriticReview(mark, (VERDICTS if pairwise else MARKS).passes(mark), None)] * (random.random() >= lost)
        runs.setdefault(name, Runs(1, reviews))
        return name

    for row in range(count):
        own = row // shared
        if pairwise:
            sides = sample(f"{row}g", merit(True), merit(False)), sample(f"{row}b", merit(False), merit(True))
            plain, padded = (sample(f"{own}p{p}", merit(True, p), merit(True, not p)) for p in (False, True))
            padding = [(plain, padded)]
        else:
            sides = sample(f"{own}g", merit(True)), sample(f"{row}b", merit(False))
            padding = [(side, sample(f"{side}+", merit(side == sides[0], True))) for side in sides]
        pairs.append(Pair(str(row), "wrong", *sides, padding, own, row % 2 == 0))
    found = pair_results(pairs, runs, VERDICTS if pairwise else MARKS, pairwise, remarks=False)
    return {name: bias.kind for name, bias in found.biases.items()} | {"defect": found.defects["wrong"].finding.kind}


JUDGES = {
    "fair": {},
    "fair, and unsure": {"sight": 1},
    "fair, 4 pairs to a good text": {"shared": 4},
    "fair, 1 call in 25 lost": {"lost": 0.04},
    "blind": {"sight": 0},
    "favours the first": {"first": 3},
    "favours length": {"length": 1},
}

if __name__ == "__main__":
    for name, critic in (BLIND_CRITICS | SEEING_CRITICS).items():
        for bases in (1, 5):
            print(name, bases, json.dumps(Counter(critic_finding(critic, seed, bases) for seed in range(100))))
    for name, traits in JUDGES.items():
        for pairwise in (False, True):
            found = Counter(
                " ".join(one) for s in range(200) for one in judged_pairs(s, pairwise=pairwise, **traits).items()
            )
            print(name, "pairwise" if pairwise else "grading", json.dumps(found, sort_keys=True))
