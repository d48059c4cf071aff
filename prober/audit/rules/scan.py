"""Applying the rules to texts, and finding what they miss. Nothing here needs a model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from prober.audit.rules.file import Rules
from prober.audit.rules.patterns import RunawayError
from prober.audit.rules.prose import Prose, ProseSpan
from prober.errors import InputError, Problem
from prober.records import Rate
from prober.text import normalise
from prober.wording import say

MAX_MATCH_SHOWN = 200
Texts = Iterable[tuple[str, str]]


@dataclass(slots=True)
class Position:
    rule: str
    line: int
    column: int
    match: str


@dataclass(frozen=True)
class ScannedFile:
    path: str
    # With no words nothing was checked, so the counts are None and the file is not clean.
    status: Literal["clean", "hits", "no_words"]
    words: int
    fenced_words: int  # skipped as code
    hits: dict[str, int | None]
    total: int | None
    per_1000_words: float | None
    positions: list[Position]


@dataclass(frozen=True)
class RuleTotal:
    hits: int | None
    per_1000_words: float | None
    files: Rate


@dataclass(frozen=True)
class RuleScan:
    files: list[ScannedFile]
    rules: dict[str, RuleTotal]
    words: int
    clean: Rate
    scope: str | None
    rules_sha256: str


@dataclass(frozen=True)
class Miss:
    """One wording that the reference finds and the rule does not."""

    match: str
    count: int  # in the texts; 0 if it is only among the reference's words
    first: str | None  # path:line:column


@dataclass(frozen=True)
class BlindSpots:
    rule: str
    listed: Rate  # the reference's own words that the rule catches
    occurrences: Rate  # the reference's hits in the texts that the rule catches too
    texts: Rate  # the texts with a miss
    misses: list[Miss]


@dataclass(frozen=True)
class Coverage:
    rules: list[BlindSpots]
    untested: list[str]  # the rules that have no reference
    words: int
    unread: list[str]  # the texts that gave no words


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Names the text on which a pattern ran away."""
    try:
        yield
    except RunawayError as error:
        raise InputError(Problem(name, "", str(error))) from None


def mostly_fenced(words: int, fenced_words: int) -> str | None:
    """A draft that follows "Here is your post:" in a fence would otherwise pass as four clean words."""
    if not 0 < words < fenced_words:
        return None
    return say("audit.scan.fenced", fenced=fenced_words, words=words)


def per_1000(hits: int, words: int) -> float | None:
    return 1000 * hits / words if words else None


def scan(rules: Rules, texts: Texts) -> RuleScan:
    files = [_scan_file(rules, name, text) for name, text in texts]
    words = sum(file.words for file in files)
    totals = {}
    for rule in rules.rules:
        counts = [count for file in files if (count := file.hits[rule]) is not None]
        fired = Rate(sum(map(bool, counts)), len(counts), "files with words")
        totals[rule] = RuleTotal(sum(counts) if counts else None, per_1000(sum(counts), words), fired)
    clean = Rate(sum(file.status == "clean" for file in files), len(files), "files")
    return RuleScan(files, totals, words, clean, rules.scope, rules.sha256)


def _scan_file(rules: Rules, name: str, text: str) -> ScannedFile:
    with reading(name):
        prose = Prose.of(text, rules.scope)
        if not prose.words:
            return ScannedFile(name, "no_words", 0, prose.fenced_words, dict.fromkeys(rules.rules), None, None, [])
        found = rules.find(prose)
    in_order = sorted((span, rule) for rule, spans in found.items() for span in spans)
    positions = [Position(rule, *prose.place(span.start), _quoted(prose, span)) for span, rule in in_order]
    counts: dict[str, int | None] = {rule: len(spans) for rule, spans in found.items()}
    total = len(positions)
    return ScannedFile(
        name,
        "hits" if total else "clean",
        prose.words,
        prose.fenced_words,
        counts,
        total,
        per_1000(total, prose.words),
        positions,
    )


def find_blind_spots(rules: Rules, texts: Texts) -> Coverage:
    read, unread = [], []
    for name, text in texts:
        with reading(name):
            prose = Prose.of(text, rules.scope)
        if prose.words:
            read.append((name, prose))
        else:
            unread.append(name)
    tested = [_blind_spots(rules, name, read) for name, rule in rules.rules.items() if rule.reference]
    untested = [name for name, rule in rules.rules.items() if not rule.reference]
    return Coverage(tested, untested, sum(prose.words for _, prose in read), unread)


def _blind_spots(rules: Rules, name: str, texts: list[tuple[str, Prose]]) -> BlindSpots:
    rule, place = rules.rules[name], f"rules.{name}"
    assert rule.reference
    counts: Counter[str] = Counter()
    first: dict[str, str] = {}
    occurrences = with_a_miss = 0
    for path, prose in texts:
        with reading(path):
            wider = rule.reference.find(prose, f"{place}.reference")
            missed = list(_not_overlapped(wider, rule.find(prose, place)))
        occurrences += len(wider)
        with_a_miss += bool(missed)
        for span in missed:
            wording = normalise(_quoted(prose, span))
            counts[wording] += 1
            first.setdefault(wording, "{}:{}:{}".format(path, *prose.place(span.start)))
    examples = dict.fromkeys([*rule.reference.words, *rule.reference.examples])
    uncaught = [example for example in examples if not rule.find(Prose.of(example), place)]
    counts.update(dict.fromkeys(map(normalise, uncaught), 0))
    return BlindSpots(
        name,
        Rate(len(examples) - len(uncaught), len(examples), "words and examples of the reference"),
        Rate(occurrences - counts.total(), occurrences, "hits of the reference"),
        Rate(with_a_miss, len(texts), "texts with words"),
        [Miss(wording, count, first.get(wording)) for wording, count in counts.most_common()],
    )


def _not_overlapped(spans: list[ProseSpan], others: list[ProseSpan]) -> Iterator[ProseSpan]:
    """Both lists are in order."""
    rest = iter(others)
    other = next(rest, None)
    for span in spans:
        while other and other.end <= span.start and other != span:
            other = next(rest, None)
        if not other or (other.start >= span.end and other != span):
            yield span


def _quoted(prose: Prose, span: ProseSpan) -> str:
    return prose.text[span.start : min(span.end, span.start + MAX_MATCH_SHOWN)]
