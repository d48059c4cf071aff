"""Whether a target's newer answers show that it has changed since its older ones, although its name has not."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from prober.records import Answer, Trial

FALSE_ALARMS = 0.01  # half for the answers, and half for the confidence
# A target is taken to differ from itself once in this many answers, until its repeats show otherwise.
ASSUMED_PAIRS = 100


@dataclass(frozen=True, slots=True)
class FirstAnswer:
    values: int  # a hash of the graded answers
    confidence: float
    given: float  # Unix time


class Readings:
    """One target's first answer to each row, and how often its repeats differed from that."""

    def __init__(self, trials: Iterable[tuple[Trial, int]], questions: Collection[str]) -> None:
        self.first: dict[int, FirstAnswer] = {}
        self.repeats = self.unlike = 0
        for trial, row in trials:
            if answers := [answer for name, answer in (trial["answers"] or {}).items() if name in questions]:
                values = hash(repr([answer["value"] for answer in answers]))
                reading = FirstAnswer(values, sum(map(_confidence, answers)), trial["finished_at"])
                if (first := self.first.setdefault(row, reading)) != reading:
                    self.repeats += 1
                    self.unlike += first.values != values


def contradiction(older: Readings, newer: Readings) -> Mapping[str, int] | None:
    """How many rows were asked again, and on how many the answer or its confidence moved, if chance cannot explain it.

    Labels play no part: a change for the better also makes old answers a measurement of something else.
    """
    from prober.scorer.stats import at_least  # it loads numpy, which most runs do not need before their first request

    shared = ((old, newer.first.get(row)) for row, old in older.first.items())
    pairs = [(old, new) for old, new in shared if new and new != old]  # a copy of an answer confirms nothing
    changed = sum(old.values != new.values for old, new in pairs)
    chance = (older.unlike + newer.unlike + 1) / (older.repeats + newer.repeats + ASSUMED_PAIRS)
    if at_least(changed, len(pairs), chance) <= FALSE_ALARMS / 2:
        return {"moved": changed, "asked": len(pairs)}
    fell = sum(new.confidence < old.confidence for old, new in pairs)
    rose = sum(new.confidence > old.confidence for old, new in pairs)
    if 2 * at_least(max(fell, rose), fell + rose, 0.5) <= FALSE_ALARMS / 2:
        return {"moved": fell + rose, "asked": len(pairs)}
    return None


def _confidence(answer: Answer) -> float:
    return answer.get("confidence") or max(answer.get("probabilities", {}).values(), default=0)
