"""Taking keys and private samples out of a text before it is stored or shown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from prober.guard.documents import Document
from prober.guard.matching import find_all, needle
from prober.records import Sample
from prober.study.states import leaves

KEY_REMOVED = "[key removed]"
PRIVATE_REMOVED = "[private text removed]"
MIN_KEY_CHARS = 8
MIN_PRIVATE_LINE_CHARS = 8
BATCH_SAMPLES = 20_000

_KEY_NAME = r"key|token|secret|passw(?:or)?d|credentials?"
_KEY_SHAPES = re.compile(
    "|".join(
        (
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
            r"\b(?:sk|pk|rk|ts|gh[pousr]|github_pat|glpat|xox[a-z]|hf|gsk|xai|npm|pypi)[-_][\w-]{16,}",
            r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
            r"(?<=://)[^\s/:@]*:[^\s/@]+(?=@)",
            rf"(?P<name>(?i:(?:{_KEY_NAME})[\"'`*]{{0,3}} ?[:=] {{0,3}}[\"'`]?|\bbearer ))[^\s\"'`]{{8,}}",
        )
    ),
    re.ASCII,
)


def keys_in(environment: Mapping[str, str]) -> list[str]:
    return [
        value
        for name, value in environment.items()
        if len(value) >= MIN_KEY_CHARS and re.search(_KEY_NAME, name, re.IGNORECASE)
    ]


def without_keys(text: str, keys: Iterable[str] = ()) -> str:
    for key in sorted(filter(None, keys), key=len, reverse=True):
        text = text.replace(key, KEY_REMOVED)
    return _KEY_SHAPES.sub(lambda found: (found["name"] or "") + KEY_REMOVED + "\n" * found[0].count("\n"), text)


def without_private_text(documents: Sequence[Document], private: Iterable[Sample]) -> list[str]:
    """Each document's text, less every line that holds a private sample's text in any spelling."""
    folded = [document.folded for document in documents]
    lines = [document.text.split("\n") for document in documents]
    samples = iter(private)
    while batch := list(islice(samples, BATCH_SAMPLES)):
        needles = {needle(text) for sample in batch for text in _texts(sample)}
        for document, kept, found in zip(documents, lines, find_all(needles, folded, limit=2**62), strict=True):
            for wanted, places in found.items():
                for place in places:
                    for line in range(document.line_at(place) - 1, document.line_at(place + len(wanted) - 2)):
                        kept[line] = PRIVATE_REMOVED
    return ["\n".join(kept) for kept in lines]


def _texts(sample: Sample) -> Iterable[str]:
    """Every text of the state, each of its longer lines alone, and the accepted free-text answers."""
    for _, value in leaves(sample.state):
        if isinstance(value, str):
            yield value
            yield from (line for line in value.splitlines() if len(line) >= MIN_PRIVATE_LINE_CHARS)
    for label in sample.labels.values():
        yield from label if isinstance(label, list) else ()
