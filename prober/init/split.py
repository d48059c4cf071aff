"""Which rows are judged, and which train the local targets. Copies of a text never stand on both sides."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal

import orjson

from prober.files.text import replace_file
from prober.guard.leaks.search import Search
from prober.records import Sample
from prober.study.states import text_key
from prober.text import nfkc
from prober.wording import say

SAMPLES = "split/samples.jsonl"
EXAMPLES = "split/examples.jsonl"
# More would slow the start of every run, and a floor does not need them.
MAX_EXAMPLES = 20_000
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
_PUNCTUATION = re.compile(r"[\W_]+")

Stratum = tuple[str, ...]  # a row's labels
Side = Literal["sample", "example", "spare"]


def text_rank(text: Any, seed: int) -> int:
    """A random number that copies of a text share, whatever their case, width, spacing and punctuation."""
    # Most spaces and marks are ASCII, and bytes lose those at a fraction of a pattern's cost.
    letters = text_key(text, lambda part: nfkc(part).casefold()).encode().translate(None, _ASCII_MARKS).decode()
    key = (letters if letters.isalnum() else _PUNCTUATION.sub("", letters)) or text_key(text)
    return int.from_bytes(blake2b(f"{seed}\0{key}".encode(), digest_size=8).digest())


def choose_examples(strata: dict[int, Stratum], share: float) -> set[int]:
    """The lowest ranks of each stratum. A stratum keeps at least one text among the samples."""
    by_stratum: dict[Stratum, list[int]] = defaultdict(list)
    sizes = Counter(strata.values())
    for rank, stratum in strata.items():
        # With many questions, most combinations of labels occur once; those go by their first label.
        by_stratum[stratum if sizes[stratum] > 1 else stratum[:1]].append(rank)
    share = min(share, MAX_EXAMPLES / max(1, len(strata)))
    return {
        rank
        for ranks in by_stratum.values()
        for rank in sorted(ranks)[: min(len(ranks) - 1, max(1, round(share * len(ranks))))]
    }


def split_traffic(ranks: Sequence[int], answers: Sequence[str], share: float) -> list[Side]:
    """Each row's side, such that every answer and every frequent text has the same share of the samples as of all rows.

    A frequent text would tilt whichever side took all its copies. So it is judged, and its surplus copies are spare.
    """
    copies: dict[int, list[int]] = defaultdict(list)
    for row, rank in enumerate(ranks):
        copies[rank].append(row)
    share = min(share, MAX_EXAMPLES / len(ranks))
    frequent = max(len(ranks) / 200, 3 * len(ranks) / len(copies))
    sides: list[Side] = ["sample"] * len(ranks)
    owed = 0.0  # the examples' share of the rows so far, less what they have
    for rank in sorted(copies, key=lambda rank: (answers[copies[rank][0]], rank)):
        rows = copies[rank]
        if len(rows) > frequent:
            # Evenly, so that a long conversation keeps its late calls too.
            count = max(1, round((1 - share) * len(rows)))
            for row in set(rows) - {rows[n * len(rows) // count] for n in range(count)}:
                sides[row] = "spare"
            continue
        # The choice ignores this text's own count, so that repeated texts lean to neither side.
        if owed + share > 0.5:
            owed -= len(rows)
            for row in rows:
                sides[row] = "example"
        owed += share * len(rows)
    return sides


def copied_examples(states: Sequence[dict[str, Any]], judged: Iterable[int], taught: Iterable[int]) -> set[int]:
    """The rows to keep out of training, so that the guard takes none of the rest for a sample."""
    search = Search({}, [Sample("", str(row), states[row], {}) for row in judged])
    examples, copied = [Sample("", str(row), states[row], {}) for row in taught], set[int]()
    while found := {int(example.id) for _, own, _ in search.copied(examples) for example in own}:
        copied |= found
        examples = [example for example in examples if int(example.id) not in found]
    return copied


def repeats(ranks: Iterable[Hashable]) -> list[str]:
    """What to tell the user, if texts repeat."""
    copies = Counter(ranks)
    if len(copies) == copies.total():
        return []
    return [say("init.repeats", rows=copies.total(), texts=len(copies), most=max(copies.values()))]


def make_split_folder(folder: Path, private: bool) -> None:
    (folder / SAMPLES).parent.mkdir(0o700 if private else 0o777)
    (folder / SAMPLES).with_name(".gitignore").write_text("*\n", encoding="utf-8")


def write_rows(path: Path, rows: Iterable[dict[str, Any]], private: bool) -> None:
    replace_file(path, (orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows), private=private)
