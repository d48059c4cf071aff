"""Telling a log's prompts apart, and taking one prompt's fixed text from around the samples."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any

from prober.init.infer_questions import safe_name
from prober.init.logs.messages import Turn, UnusableError, request_turns
from prober.study.states import word_letters

Turns = Sequence[Turn]
# With more, it is one prompt that has something filled in, such as a customer's name.
MAX_PROMPTS = 50
MAX_SLOTS = 12
MAX_TEMPLATE_LINES = 500
OPENING_CHARACTERS = 30
_FIGURES = re.compile(r"\d+")
_LEAD_IN = re.compile(r"[^\n]{20,400}?(?:: |：|\n)(?=\s*\S)")
# A template meets the text at a line's end, a colon, a quote or a tag. Words that the texts happen to share stay.
_BEFORE = re.compile(r"(?s).*(?:\n|: |：|[\"'`>“「])")
_AFTER = re.compile(r"(?s)(?:\n|[\"'`<”」]).*")
# What names a slot: "Channel: ", "Ticket #", "<body>". The second group is its last word alone.
_LABEL = re.compile(r"[ |,;，；]{0,3}\"?(?:[^\W\d]{1,20} ){0,3}?( ?[^\W\d]{1,30}\"? ?[:：=#][ #]{0,2})|<\w{1,30}>")
_SLOT_NAME = re.compile(r"([^\W\d]{1,30})\"? ?[:：=#>][ #\"]*\Z")


@lru_cache(maxsize=256)
def _system_names(system: str) -> tuple[str, str, str]:
    """A system prompt's name when it is known by all its text, by its opening, and by nothing. Dates may vary."""
    text = _FIGURES.sub("0", system)
    return _digest(f"whole {text}"), _digest(f"opening {text[:OPENING_CHARACTERS]}"), _digest("")


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:6]


def system_text(turns: Turns) -> str:
    return "\n".join(text for role, text in turns if role == "system")


def lead_in(turns: Turns) -> str:
    """What may be a template's instruction, at the start of the user's last message."""
    found = _LEAD_IN.match(next((text for role, text in reversed(turns) if role == "user"), ""))
    # Under a system prompt, a first line that recurs is more likely a form's subject, unless it ends in a colon.
    if not found or (turns[0][0] == "system" and not found[0].rstrip().endswith((":", "："))):
        return ""
    return _FIGURES.sub("0", found[0])


def prompt_names(calls: Sequence[Turns]) -> list[str]:
    """The name of each call's prompt. It comes from the prompt's text, so that it holds from one draw to the next."""
    names = [_system_names(system_text(turns)) for turns in calls]
    level = 2
    if len({tuple(turn for turn in turns if turn[0] != "system") for turns in calls}) > 1:
        counts = (len({name[level] for name in names}) for level in (0, 1))
        level = next((level for level, count in enumerate(counts) if count <= MAX_PROMPTS and count < len(calls)), 2)
    leads = [lead_in(turns) for turns in calls]
    texts: dict[str, set[str]] = defaultdict(set)
    for lead, turns in zip(leads, calls, strict=True):
        texts[lead].add(lead and _FIGURES.sub("0", turns[-1][1]))
    templated = sum(bool(lead) and len(texts[lead]) > 2 for lead in leads)
    if 1 < len(texts) <= MAX_PROMPTS and templated > 0.9 * len(calls):
        return [f"{name[level]}-{_digest(lead)}" for name, lead in zip(names, leads, strict=True)]
    return [name[level] for name in names]


def having_prompt(name: str) -> Callable[[Any], bool]:
    system, _, lead = name.partition("-")

    def has_prompt(request: Any) -> bool:
        try:
            turns = request_turns(request)
        except UnusableError:
            return False
        return system in _system_names(system_text(turns)) and (not lead or lead == _digest(lead_in(turns)))

    return has_prompt


@dataclass(frozen=True)
class Template:
    """Filling `messages` with a call's state gives that call's turns exactly."""

    messages: list[dict[str, str] | str]  # {{column}} in a text is that column; by itself, a column of turns
    states: list[dict[str, Any]]
    main: str

    @property
    def fixed_text(self) -> str:
        whole = "\n".join(message["content"] for message in self.messages if isinstance(message, dict))
        return re.sub("|".join(re.escape(f"{{{{{column}}}}}") for column in self.states[0]), "", whole).strip()


@dataclass
class _Slot:
    cells: Sequence[Any]  # one for each call
    name: str = ""


def find_template(calls: Sequence[Turns], taken: Sequence[str]) -> Template:
    """`taken` has names that no column of the state may have."""
    shortest = min(map(len, calls))

    def is_fixed(at: int) -> bool:
        return all(turns[at] == calls[0][at] for turns in calls)

    def has_role(at: int, *roles: str) -> bool:
        return calls[0][at][0] in roles and all(turns[at][0] == calls[0][at][0] for turns in calls)

    if all(len(turns) == shortest for turns in calls) and all(
        is_fixed(at) or has_role(at, "system", "user") for at in range(shortest)
    ):
        head, tail = shortest, 0
    else:
        head = next((at for at in range(shortest - 1) if not (is_fixed(at) or has_role(at, "system"))), shortest - 1)
        tail = next((back for back in range(shortest - head - 1) if not is_fixed(-1 - back)), shortest - head - 1)
    parts: list[tuple[str, list[str | _Slot]]] = [
        (calls[0][at][0], _pieces([turns[at][1] for turns in calls])) for at in (*range(head), *range(-tail, 0))
    ]
    if head < shortest:
        between = [turns[head : len(turns) - tail] for turns in calls]
        conversation = _Slot([[{"role": role, "content": text} for role, text in turns] for turns in between])
        parts.insert(head, ("", [conversation]))
    elif not any(isinstance(piece, _Slot) for _, pieces in parts for piece in pieces):
        # All calls are the same, so nothing shows where the text is; it must not end up in the prompt.
        at = max((at for at, (role, _) in enumerate(parts) if role == "user"), default=-1)
        parts[at] = (parts[at][0], [_Slot([turns[at][1] for turns in calls])])
    slots = [piece for _, pieces in parts for piece in pieces if isinstance(piece, _Slot)]
    main = conversation if head < shortest else max(reversed(slots), key=lambda slot: _variety(slot.cells))
    # A name in double braces that the prompt itself has must be sent as it is.
    fixed = "".join(piece for _, pieces in parts for piece in pieces if isinstance(piece, str))
    names = [*taken, *re.findall(r"\{\{\s*(\w+)\s*\}\}", fixed)]
    main.name = safe_name("", "messages" if head < shortest else "text", names)
    names.append(main.name)
    for _, pieces in parts:
        for at, slot in enumerate(pieces):
            if isinstance(slot, _Slot) and slot is not main:
                label = _SLOT_NAME.search("".join(p if isinstance(p, str) else "\0" for p in pieces[:at])[-50:])
                slot.name = safe_name(label[1].lower() if label else "", "context", names)
                names.append(slot.name)
    messages: list[dict[str, str] | str] = []
    for role, pieces in parts:
        content = "".join(piece if isinstance(piece, str) else f"{{{{{piece.name}}}}}" for piece in pieces)
        messages.append({"role": role, "content": content} if role else content)
    return Template(messages, [{slot.name: slot.cells[n] for slot in slots} for n in range(len(calls))], main.name)


def shared_start(texts: Sequence[str]) -> str:
    first, last = min(texts), max(texts)
    return first[: next((at for at, pair in enumerate(zip(first, last, strict=False)) if pair[0] != pair[1]), None)]


def _variety(texts: Sequence[str]) -> int:
    return sum(map(word_letters, set(texts[:500])))


def _pieces(texts: Sequence[str]) -> list[str | _Slot]:
    """One turn of every call, as fixed text and the slots between."""
    if len(set(texts)) == 1:
        return [texts[0]]
    before, whole, after = _around(texts)
    assert isinstance(whole, _Slot)
    pieces, rests = [before], whole.cells
    for mark, pattern in _marks(min(rests, key=len)):
        if not all(map(pattern.search, rests)):
            continue
        # A label that recurs within the texts, such as a speaker's, belongs to them.
        if pattern.flags & re.MULTILINE or sum(text.count(mark) > 1 for text in texts) <= len(texts) / 10:
            heads, rests = zip(*(pattern.split(rest, 1) for rest in rests), strict=True)
            pieces += [*_around(heads), mark]
    pieces += [*_around(rests), after]
    return pieces if sum(isinstance(piece, _Slot) for piece in pieces) <= MAX_SLOTS else [before, whole, after]


def _marks(text: str) -> Iterator[tuple[str, re.Pattern[str]]]:
    """What may be the template's own in one text, in order: each line, and the labels in it."""
    for line in filter(str.strip, text.split("\n")[:MAX_TEMPLATE_LINES]):
        yield line, re.compile(f"^{re.escape(line)}$", re.MULTILINE)
        for label in _LABEL.finditer(line):
            yield from ((mark, re.compile(re.escape(mark))) for mark in dict.fromkeys(label.group(0, 1)) if mark)


def _around(texts: Sequence[str]) -> list[str | _Slot]:
    if len(distinct := list(set(texts))) == 1:
        return [texts[0]]
    before = found[0] if (found := _BEFORE.match(start := shared_start(distinct))) else ""
    if len(start) - len(before) > 200:  # a long instruction that runs straight into the text
        before = start[: start.rfind(" ") + 1] or start
    ending = shared_start([text[len(before) :][::-1] for text in distinct])[::-1]
    after = found[0] if (found := _AFTER.search(ending)) else ""
    return [before, _Slot([text[len(before) : len(text) - len(after)] for text in texts]), after]
