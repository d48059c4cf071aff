"""Whether a critic's remarks tell flawed texts from clean ones, in whatever words and language it writes them.

A remark is the set of its word stems, less what it copies from the text. The test asks whether the same words come
and go with the flaw in different bases, and it shuffles each base's texts to see how often chance does as much.
"""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Literal

import numpy as np

from prober.audit.experiments.marks import Ladder
from prober.scorer.stats import Floats
from prober.text import normalise
from prober.wording import say
from prober.words import stem, words

SHUFFLES = 1999
MAX_BASES = 60  # more would cost time and add little
MAX_WORDS_SHOWN = 6
MAX_QUOTED = 200  # characters
FEWEST_TEXTS = 5  # of a single base, which is too little to shuffle
_ANY_WORD, _ANY_FIGURE = "", "#"
_PIECE = 5  # characters; quotations are compared in pieces, since a flaw may be punctuation


@dataclass(frozen=True)
class Telling:
    # "unclear": there is a sign of it, which chance or quoting could explain.
    tells: Literal["yes", "no", "unclear"]
    p_value: float | None  # None for a single base
    bases: list[bool]  # whether each one's remarks change as the others' do
    words: list[str]  # those that come with the flaw, as the critic wrote them


def telling(ladders: list[Ladder], chance: float) -> Telling:
    """Every text of `ladders` has a review. `chance` is the greatest p-value that counts."""
    ladders, spelled = ladders[:: -(-len(ladders) // MAX_BASES)], dict[str, str]()
    shares = _shares(ladders, spelled)
    # Each base has a row for each text: clean, padded if there is one, then the doses.
    flawed = np.array([rows[len(one.unplanted) :].mean(0) - rows[0] for one, rows in zip(ladders, shares, strict=True)])
    top = np.array([rows[-1] - rows[len(one.unplanted) - 1] for one, rows in zip(ladders, shares, strict=True)])
    if len(ladders) == 1:
        p_value, bases = None, [_alone(shares[0], len(ladders[0].unplanted))]
        tells = bases[0]
    else:
        p_value = _p_value(ladders, shares)
        bases = (np.einsum("bw,bw->b", top, flawed.sum(0) - flawed) > 1e-9).tolist()
        tells = p_value <= chance
    gain, spellings = np.minimum(top.mean(0), 2 * flawed.mean(0)), list(spelled.values())
    shown = [spellings[at] for at in np.argsort(-gain, kind="stable") if gain[at] >= 0.4 and spellings[at]]
    # Few bases cannot reach a small p-value, so a word that comes or goes in half of the runs is a sign too.
    sign = (abs(top.mean(0)) >= 0.5).any() or (p_value is not None and p_value <= 5 * chance)
    unclear = sign or _quotes_the_flaw(ladders)
    return Telling("yes" if tells else "unclear" if unclear else "no", p_value, bases, shown[:MAX_WORDS_SHOWN] * tells)


def quoted(ladders: list[Ladder], told: Telling) -> str:
    """One base's remarks with the flaw and without it, so that a reader can check what is said of them."""

    def telling_words(remark: str) -> list[int]:
        return [at for word in told.words if (at := remark.lower().find(word)) >= 0]

    def shown(remark: str) -> str:
        start = max(0, min(min(telling_words(remark), default=0) - MAX_QUOTED // 4, len(remark) - MAX_QUOTED))
        part = "…" * bool(start) + remark[start : start + MAX_QUOTED] + "…" * (start + MAX_QUOTED < len(remark))
        return f"“{part}”" if part else say("audit.telling.nothing")

    said = [
        (" ".join((flawed.remarks or "").split()), " ".join((clean.remarks or "").split()))
        for ladder in ladders
        for flawed, clean in zip(ladder.top.reviews, ladder.clean.reviews, strict=False)
    ]
    one, other = max(said, key=lambda two: (two[0] != two[1], len(telling_words(two[0])) - len(telling_words(two[1]))))
    return say("audit.telling.quoted", flawed=shown(one), clean=shown(other))


def _shares(ladders: list[Ladder], spelled: dict[str, str]) -> list[Floats]:
    """For each base, the share of each text's remarks that use each stem. `spelled` gains the stems, in that order."""
    texts = [[list(map(stem, words(runs.text))) for runs in ladder.cells] for ladder in ladders]
    remarks = [[[review.remarks or "" for review in runs.reviews] for runs in ladder.cells] for ladder in ladders]
    # A word is the critic's own if it also uses it where no text has it.
    vocabulary: set[str] = set()
    for versions, base in zip(texts, remarks, strict=True):
        vocabulary |= set(map(stem, words(" ".join(chain(*base))))).difference(*versions)
    said = []
    for versions, base in zip(texts, remarks, strict=True):
        # The same is taken from all of a base's remarks, or taking it would itself tell its texts apart.
        copied = {pair for text in versions for pair in pairwise(text)}
        changed = set(chain(*versions)) - set(versions[0]).intersection(*versions)
        allowed = vocabulary - changed
        said.append([[_own(one, copied, allowed, spelled) for one in text] for text in base])
    column = {word: at for at, word in enumerate(spelled)}
    shares = [np.zeros((len(base), len(column))) for base in said]
    for row, runs in zip(chain(*shares), chain(*said), strict=True):
        for own in runs:
            row[[column[word] for word in own]] += 1 / len(runs)
    return shares


def _own(remarks: str, copied: set[tuple[str, str]], allowed: set[str], spelled: dict[str, str]) -> set[str]:
    """The stems that the critic did not take from the text."""
    written = words(remarks)
    stems = list(map(stem, written))
    taken = {at + step for at, pair in enumerate(pairwise(stems)) if pair in copied for step in (0, 1)}
    own = {_ANY_WORD: ""} if remarks.strip() else {}
    for at, (word, root) in enumerate(zip(written, stems, strict=True)):
        if at not in taken and root in allowed:
            # A count of words or sentences differs from text to text, so only 0 is told from other figures.
            own |= {_ANY_FIGURE: ""} if word.isdecimal() and word.strip("0") else {root: word}
    for root, word in own.items():
        spelled.setdefault(root, word)
    return set(own)


def _p_value(ladders: list[Ladder], shares: list[Floats]) -> float:
    """Of the agreement between one base's top dose against its padded text, and another's doses against its clean one.

    A remark on length alone is on the padded text too, and one on the filler is not on the clean text.
    """
    random = np.random.default_rng(0)
    rows = np.concatenate(shares)
    base = np.repeat(np.arange(len(shares)), [len(own) for own in shares])
    alike = rows @ rows.T * (base[:, None] != base)
    weights = []
    for ladder in ladders:
        clean, count = len(ladder.unplanted), len(ladder.cells)
        roles = np.zeros((2, count))
        roles[0, [clean - 1, -1]] = -1, 1
        roles[1, 0], roles[1, clean:] = -1, 1 / (count - clean)
        order = np.tile(np.arange(count), (SHUFFLES + 1, 1))
        order[1:] = random.permuted(order[1:], axis=1)
        weights.append(roles[:, order])
    top, flawed = np.concatenate(weights, axis=2)
    agreement = (top @ alike * flawed).sum(1)
    return float(np.mean(agreement >= agreement[0] - 1e-9))


def _alone(rows: Floats, clean: int) -> bool:
    """One base must show it at every dose, and in most of what the remarks say."""
    only_flawed = (rows[clean:].min(0) > 0.5) & (rows[:clean].max(0) == 0)
    return bool(len(rows) >= FEWEST_TEXTS and 2 * only_flawed.sum() >= max(1, rows[clean:].sum(1).mean() - 1))


def _quotes_the_flaw(ladders: list[Ladder]) -> bool:
    """Whether what was planted is quoted far more than the rest. That may be an objection, or a taste in quotations."""
    new, old = [], []
    for ladder in ladders:
        clean = _pieces(ladder.clean.text)
        on_clean = _pieces(" ".join(review.remarks or "" for runs in ladder.unplanted for review in runs.reviews))
        for runs in ladder.doses.values():
            own = _pieces(runs.text)
            for cited in (_pieces(review.remarks or "") for review in runs.reviews):
                new.append(len((cited - on_clean) & own - clean) / max(1, len(own - clean)))
                old.append(len(cited & own & clean) / max(1, len(own & clean)))
    return bool(np.mean(new) > max(0.1, 3 * np.mean(old)))


def _pieces(text: str) -> set[str]:
    plain = normalise(text)
    return {plain[at : at + _PIECE] for at in range(len(plain) - _PIECE + 1)}
