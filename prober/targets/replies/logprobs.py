"""How likely each option was, from the log-probabilities of a reply's tokens.

Some servers report them before the schema's mask, where the right answer's own tokens can be very unlikely. So only
the tokens that begin an option count, and they are renormalised wherever the options part ways.
"""

import json
import math
import re
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import Any

from prober.records import Answer
from prober.study.questions import Choice, Noul, Score
from prober.targets.replies.values import levels_are_figures

TOP_LOGPROBS = 20  # the most that OpenAI, vLLM and Ollama allow
Token = dict[str, Any]

_BEFORE_VALUE = b" \t\r\n\"'`*:[{"
_YES_NO = {"true": ("true", "yes", "是"), "false": ("false", "no", "否", "不是")}


class Outcomes:
    """One question's outcomes, with the ways in which a reply may spell each."""

    def __init__(self, question: Choice | Score | Noul, key: str) -> None:
        """`key` is what the reply calls the question."""
        self._spellings = {
            outcome: {spelling for name in names for spelling in _encoded(name)}
            for outcome, names in _names(question).items()
        }
        keys = b"|".join(re.escape(spelling).replace(b"_", b"[ _]") for spelling in _encoded(key))
        self._after_key = re.compile(rb"(?:%b)\W{1,20}(?:value\W{1,20})?\Z" % keys)

    def add_to(self, answer: Answer, tokens: list[Token], *, alone: bool) -> None:
        """Leaves the answer as it is where the tokens do not tell. `alone`: it is the reply's only answer."""
        value = answer["value"]
        chosen = str(value).lower() if isinstance(value, bool) else str(value)
        texts = [_text(token) for token in tokens]
        if chosen not in self._spellings or (start := self._start(b"".join(texts), chosen, alone)) is None:
            return
        ends = list(accumulate(map(len, texts)))
        first = bisect_right(ends, start)
        lead = texts[first][: start - (ends[first] - len(texts[first]))]
        if shares := self._shares(chosen, tokens[first:], lead):
            answer["confidence"], answer["probabilities"] = shares[chosen], shares

    def _start(self, reply: bytes, chosen: str, alone: bool) -> int | None:
        """Where the answer is. The tokens may hold reasoning or a fence that the message's content lacks."""
        spellings = b"|".join(map(re.escape, self._spellings[chosen]))
        starts = [found.start() for found in re.finditer(rb"(?<![\w-])(?:%b)(?![\w-])" % spellings, reply)]
        if keyed := [at for at in starts if self._after_key.search(reply[max(0, at - 200) : at])]:
            return keyed[-1]
        if not alone:
            return None
        marked = [at for at in starts if reply[:at].rstrip(b" \t\r\n\"'`*")[-1:] in (b"", b":", b">", b"[", b"{")]
        return (marked or starts)[-1] if starts else None

    def _shares(self, chosen: str, tokens: list[Token], lead: bytes) -> dict[str, float] | None:
        """An option that no listed token begins is left out: its share is small, but it is not known."""
        shares: dict[str, float] = defaultdict(float)
        live, said, reach = frozenset(self._spellings), b"", 1.0
        for token in tokens:
            listed = [(_text(other), _probability(other)) for other in token.get("top_logprobs") or ()]
            text = _text(token)
            if len(live) == 1 or not text:
                continue
            if chosen not in (going := self._begun((said + text).removeprefix(lead), live)):
                return None
            if going != live:
                if not listed:
                    return None
                if all(other != text for other, _ in listed):
                    # The mask forced it. Tokens that are spaced or quoted otherwise were no choice there.
                    listed = [pair for pair in listed if _lead(pair[0]) == _lead(text)] + [(text, _probability(token))]
                mass: dict[frozenset[str], float] = defaultdict(float)
                for other, probability in listed:
                    mass[self._begun((said + other).removeprefix(lead), live)] += probability
                own = sum(p for begun, p in mass.items() if chosen in begun and begun <= going)
                rivals = {begun: p for begun, p in mass.items() if begun and chosen not in begun}
                # With no rival listed, the best one is at most as likely as the least likely token that is.
                unseen = 0.0 if rivals else _most_unlisted(token["top_logprobs"], sum(p for _, p in listed))
                if own <= unseen:
                    return None
                total = own + sum(rivals.values()) + unseen
                for begun, p in rivals.items():
                    if len(begun) == 1:
                        shares[min(begun)] += reach * p / total
                reach *= own / total
            live, said = going, said + text
        return {outcome: min(round(share, 12), 1.0) for outcome, share in {**shares, chosen: reach}.items()}

    def _begun(self, text: bytes, live: frozenset[str]) -> frozenset[str]:
        """The outcomes that a value which starts like this can still be."""
        start = text.lstrip(_BEFORE_VALUE)
        longer = {outcome for outcome in live if any(s.startswith((start, text)) for s in self._spellings[outcome])}
        return frozenset(
            longer or (outcome for outcome in live if any(_ends(s, start) for s in self._spellings[outcome]))
        )


def _names(question: Choice | Score | Noul) -> dict[str, tuple[str, ...]]:
    if isinstance(question, Score):
        figures = levels_are_figures(question)
        named = ((str(at), level) for at, level in enumerate(question.criteria))
        return {at: (str(level),) if figures else (at, str(level)) for at, level in named}
    return dict(_YES_NO) if isinstance(question, Noul) else {option: (option,) for option in question.criteria}


def _encoded(name: str) -> set[bytes]:
    """As it is, and as JSON escapes it."""
    forms = (name, name.lower(), name.capitalize())
    return {
        text.encode().lower()
        for form in forms
        for text in (form, json.dumps(form)[1:-1], json.dumps(form, ensure_ascii=False)[1:-1])
    }


def _lead(text: bytes) -> bytes:
    return text[: len(text) - len(text.lstrip(_BEFORE_VALUE))]


def _ends(spelling: bytes, text: bytes) -> bool:
    """Whether the text is this spelling, and then something that is no part of a word."""
    return text.startswith(spelling) and not re.match(rb"[\w-]", text[len(spelling) :])


def _text(token: Token) -> bytes:
    """A Chinese character can span tokens, and only `bytes` has the parts."""
    parts = token.get("bytes")
    return (bytes(parts) if isinstance(parts, list) else str(token["token"]).encode()).lower()


def _probability(token: Token) -> float:
    return math.exp(min(token["logprob"], 0)) if token["logprob"] is not None else 0.0


def _most_unlisted(top: list[Token], listed: float) -> float:
    return max(0.0, min(1 - listed, *map(_probability, top)))
