"""Answers that were collected elsewhere, replayed as a target."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any
from weakref import WeakKeyDictionary

from prober.errors import InputError, Problem
from prober.records import Answer, Trial, Usage
from prober.store.privacy import hide
from prober.study.sampleset import SampleSet
from prober.study.spec import StudySpec
from prober.study.study import Study
from prober.study.targets import AnswerColumns, RecordedTarget
from prober.targets.base import Failure, Fault, Reply, Request
from prober.targets.identity import settings
from prober.targets.recorded.index import Recording
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.probabilities import outside_options
from prober.targets.replies.reader import TOKEN_FIELDS
from prober.targets.replies.text import pattern_mistake
from prober.text import suggest
from prober.wording import say

_USAGE_FIELDS = (*TOKEN_FIELDS, "cost")
# From `prepare` to `connect`, so that the rows that were checked are the rows that are replayed.
_checked: WeakKeyDictionary[SampleSet, dict[str, "Replay"]] = WeakKeyDictionary()


class Replay:
    def __init__(self, recording: Recording, model: str | None, study: StudySpec) -> None:
        self._recording, self._model = recording, model
        self._questions = study.questions
        self._private = {name for name, source in study.sources.items() if source.private}

    async def answer(self, request: Request) -> Reply:
        record = self._recording.find(request.source, request.sample, request.repeat)
        if record is None:
            raise Failure(Fault.SAMPLE, "not_recorded", say("targets.recorded.no_row", repeat=request.repeat))
        reported = not record.keys().isdisjoint(_USAGE_FIELDS)
        usage = Usage(*map(record.get, _USAGE_FIELDS)) if reported else None
        if "reason" in record:
            raise Failure(Fault.SAMPLE, record["reason"], record["detail"], usage=usage)
        for name, question in request.questions.items():
            # The file was read against all the options, and this sample may offer fewer.
            if (value := record["answers"][name]["value"]) is not None and not question.accepts(value):
                failure = outside_options(name, value)
                raise Failure(Fault.SAMPLE, failure.reason, failure.detail, usage=usage)
        return Reply(
            record["answers"],
            record.get("model", self._model),
            usage,
            tool_calls=record.get("tool_calls"),
            latency_ms=record.get("latency_ms"),
            context=record.get("context"),
        )

    def still_holds(self, trial: Trial) -> bool:
        if trial["answers"] is None:
            return True
        record = self._recording.find(trial["source"], trial["sample"], trial["repeat"]) or {}
        stored: dict[str, Any] = dict(trial)
        return (
            "answers" in record
            and all(
                self._as_stored(trial["source"], name, record["answers"].get(name)) == _as_given(answer)
                for name, answer in trial["answers"].items()
            )
            and record.get("model", self._model) in (None, trial["model"])
            and ("context" in record) == ("context" in stored)  # its paths move with the study
            and all(record.get(field) == stored.get(field) for field in (*_USAGE_FIELDS, "tool_calls", "latency_ms"))
        )

    def _as_stored(self, source: str, name: str, answer: Answer | None) -> Answer | None:
        if source not in self._private or answer is None or answer["value"] is None:
            return answer
        return answer | {"value": hide(self._questions[name], answer["value"])}


def _as_given(answer: Answer) -> Answer:
    """Before only_if had its say."""
    given = answer.copy()
    if "raw_value" in given:
        given["value"] = given.pop("raw_value")
    return given


def prepare(study: Study, name: str) -> Prepared:
    spec = spec_of(study, name, RecordedTarget)
    if problems := [Problem(study.path, f"targets.{name}.{key}", why) for key, why in _mistakes(study, spec)]:
        raise InputError(*problems)
    identity = settings(study, name)
    if spec.optional and not spec.path.exists():
        return Prepared(spec.model, spec.path.name, identity, say("targets.recorded.no_file", file=spec.path.name))
    recording = Recording(study, name, spec)
    replay = _checked.setdefault(study.samples, {})[name] = Replay(recording, spec.model, study.spec)
    return Prepared(spec.model, spec.path.name, identity, notices=recording.notices, still_holds=replay.still_holds)


def connect(study: Study, name: str) -> AbstractAsyncContextManager[Replay]:
    return nullcontext(_checked[study.samples][name])


def _mistakes(study: Study, spec: RecordedTarget) -> Iterator[tuple[str, str]]:
    mapped, questions = spec.columns.answers, study.spec.questions
    for name, columns in mapped.items():
        if name not in questions:
            yield f"columns.answers.{name}", say("targets.no_question", hint=suggest(name, questions))
        elif isinstance(columns, AnswerColumns) and not (columns.value or columns.probabilities):
            yield f"columns.answers.{name}", say("targets.recorded.needs_value")
    if mapped and (unmapped := [name for name, q in questions.items() if name not in mapped and not q.only_if]):
        yield "columns.answers", say("targets.recorded.unmapped", names=unmapped)
    if spec.columns.latency_ms and spec.columns.latency_s:
        yield "columns.latency_s", say("targets.either", one="latency_ms", other="latency_s")
    # In a flat table the pattern reads one cell, and so one answer.
    for names in [[name] for name in mapped] or [list(questions)]:
        if cause := pattern_mistake(spec.pattern, names):
            yield "pattern", cause
