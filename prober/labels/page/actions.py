"""What the page can ask for: the next row, to give a label, and to take one back."""

import time
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel

from prober.labels.labelling import Labelling
from prober.labels.options import options_of, shown
from prober.labels.store import UNSURE, GivenLabel
from prober.records import Label, Sample
from prober.study.cells import CellError, read_label
from prober.study.questions import Date, Number, Tags, Text
from prober.study.states import plain_text, state_turns
from prober.wording import Words

# A row on show in one tab is kept from the others for this long.
HOLD_S = 60


class PageRequest(BaseModel):
    tab: str
    position: int = -1
    question: str = ""
    outcome: Literal["right", "all", "none", "unsure"] = "unsure"
    values: list[Label] = []
    typed: str | None = None


class RefusedLabelError(Exception):
    """Its message is for the page."""


class PageActions:
    def __init__(self, labelling: Labelling, words: Words) -> None:
        self._labelling, self._words = labelling, words
        self._on_show: dict[str, tuple[int, float]] = {}
        self._given_now: set[tuple[int, str]] = set()

    def next(self, request: PageRequest) -> dict[str, Any]:
        now = time.monotonic()
        held = {row for tab, (row, since) in self._on_show.items() if tab != request.tab and now - since < HOLD_S}
        rows = self._labelling.next_rows(len(held) + 1)
        own = self._on_show.get(request.tab, (None,))[0]
        position = min(rows, key=lambda row: (row in held, row != own), default=None)
        return self._reply(request.tab, None if position is None else (position, rows[position][0]))

    def label(self, request: PageRequest) -> dict[str, Any]:
        place = self._place(request)
        disputed = self._labelling.disputed(*place)
        label = {
            "all": GivenLabel(disputed, [], complete=False),
            "none": GivenLabel([], disputed, complete=False),
            "unsure": UNSURE,
        }.get(request.outcome) or GivenLabel(self._values(request), [], complete=True)
        self._labelling.give([(*place, label)])
        self._given_now.add(place)
        return self.next(request)

    def undo(self, request: PageRequest) -> dict[str, Any]:
        place = self._place(request)
        self._labelling.give([(*place, None)])
        return self._reply(request.tab, place)

    def _place(self, request: PageRequest) -> tuple[int, str]:
        labelling, place = self._labelling, (request.position, request.question)
        if not 0 <= request.position < len(labelling.rows) or request.question not in labelling.study.spec.questions:
            raise RefusedLabelError(self._words("page.stale"))
        if labelling.study.frozen and labelling.given(*place) not in (None, UNSURE) and place not in self._given_now:
            raise RefusedLabelError(self._words("frozen"))
        return place

    def _values(self, request: PageRequest) -> list[Label]:
        question, values = self._labelling.question(request.position, request.question), request.values
        try:
            if request.typed is not None:
                label = read_label(question, request.typed)
                values = list(label) if isinstance(question, Text) and isinstance(label, list) else [label]
            elif isinstance(question, Tags):
                values = [read_label(question, tags) for tags in values]
        except CellError as error:
            raise RefusedLabelError(self._words.text(error.told(private=False))) from None
        if not values or not all(map(question.accepts, values)):
            raise RefusedLabelError(self._words("page.stale"))
        return values

    def _reply(self, tab: str, place: tuple[int, str] | None) -> dict[str, Any]:
        if place:
            self._on_show[tab] = place[0], time.monotonic()
        progress, words = self._labelling.queue.progress, self._words
        left = max(progress.expected, 1) if place else 0
        return {
            "count": words("page.count", count=progress.labelled),
            "progress": progress.labelled / (progress.labelled + left) if left else 1,
            "outlook": words.text(progress.summary),
            "item": place and self._item(*place),
        }

    def _item(self, position: int, name: str) -> dict[str, Any]:
        words, question = self._words, self._labelling.question(position, name)
        disputed = [shown(question, value, words) for value in self._labelling.disputed(position, name)]
        others = [option for option in options_of(question, words) if option not in disputed]
        free = isinstance(question, Text | Number | Date)
        return {
            "position": position,
            "state": _parts(self._labelling.rows[position]),
            "question": name,
            "instructions": plain_text(question.instructions),
            "options": [option._asdict() | {"given": option in disputed} for option in (*disputed, *others)],
            "free": free,
            "tags": isinstance(question, Tags),
            "digits_are_text": free or any(option.name[:1].isdigit() for option in (*disputed, *others)),
            "placeholder": words.section("placeholder").get(question.type) or words("placeholder.choice"),
        }


def _parts(sample: Sample) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    for name, group in groupby(state_turns(sample.state), lambda turn: turn.field):
        turns = [{"role": turn.role, "text": turn.text} for turn in group]
        parts.append({"name": name} | ({"turns": turns} if turns[0]["role"] else {"text": turns[0]["text"]}))
    return parts
