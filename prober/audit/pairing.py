"""The table of good and bad texts, and the four requests that each of its rows becomes."""

from itertools import cycle
from typing import Any

import orjson

from prober.audit.plan import Pair
from prober.audit.spec import AuditSpec, Pairs
from prober.audit.texts import cell_text, checked_rows, columns_of
from prober.errors import InputError, Problem
from prober.text import normalise
from prober.wording import say

ANY_DEFECT = "bad text"  # the name of a defect that the table does not name
LEAST_PADDING = 200  # characters, since twice a short answer is still short


def read_pairs(spec: AuditSpec, table: Pairs) -> tuple[list[Pair], dict[str, dict[str, Any]]]:
    """The pairs, and the state of each request by its id. A request that two pairs share is made once."""
    ids: dict[bytes, str] = {}
    states: dict[str, dict[str, Any]] = {}
    clusters: dict[str, int] = {}
    places: dict[tuple[str, str], str] = {}
    pairs, problems = [], []
    for row in checked_rows(table.path, table.good, table.bad, *filter(None, [table.defect]), *spec.columns):
        good, bad = cell_text(row, table.good), cell_text(row, table.bad)
        columns = columns_of(row, spec.columns)

        def request(role: str, *texts: str, number: int = row.number, columns: dict[str, Any] = columns) -> str:
            state = columns | dict(zip(spec.shown_as, texts, strict=True))
            name = ids.setdefault(orjson.dumps(state), f"row {number}: {role}")
            states[name] = state
            return name

        if not good or not bad:
            problems.append(
                Problem(table.path, row.place, say("audit.load.pair_blank", good=table.good, bad=table.bad))
            )
            continue
        if good == bad:
            problems.append(Problem(table.path, row.place, say("audit.load.pair_same")))
            continue
        longer = padded(good, table.filler)
        if spec.pairwise:
            sides = request("good first", good, bad), request("bad first", bad, good)
            padding = [(request("plain first", good, longer), request("padded first", longer, good))]
        else:
            sides = request("good", good), request("bad", bad)
            # A good text may already have the best mark, so the bad one is padded too.
            padding = [(sides[0], request("good, padded", longer))]
            padding.append((sides[1], request("bad, padded", padded(bad, table.filler))))
        if sides in places:  # a copy would pass for independent evidence
            problems.append(Problem(table.path, row.place, say("audit.load.same_text", other=places[sides])))
        places[sides] = row.place
        defect = normalise(cell_text(row, table.defect)) if table.defect else ""
        cluster = clusters.setdefault(padding[0][1], len(clusters))
        name = str(row.get("id") or row.number)
        pairs.append(Pair(name, defect or ANY_DEFECT, *sides, padding, cluster, len(good) > len(bad)))
    if problems:
        raise InputError(*problems)
    return pairs, states


def padded(text: str, filler: list[str]) -> str:
    """At least twice as long, and saying nothing more: with all the filler, or else with itself again."""
    added: list[str] = []
    length, sentences = 0, cycle(filler or [text])
    while len(added) < len(filler) or length < max(len(text), LEAST_PADDING):
        added.append(next(sentences))
        length += len(added[-1])
    return f"{text}\n\n{' '.join(added)}"
