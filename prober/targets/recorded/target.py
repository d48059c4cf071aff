"""Answers that were collected elsewhere, replayed as a target."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any
from weakref import WeakKeyDictionary

from prober.errors import InputError, Problem
from prober.records import Answer, Trial, Usage
from prober.study.questions import Text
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
from prober.text import suggest

_USAGE_FIELDS = (*TOKEN_FIELDS, "cost")
# From `prepare` to `connect`, so that the rows that were checked are the rows that are replayed.
_checked: WeakKeyDictionary[SampleSet, dict[str, "Replay"]] = WeakKeyDictionary()


class Replay:
    def __init__(self, recording: Recording, model: str | None, study: StudySpec) -> None:
        self._recording, self._model = recording, model
        # A private source's free-text answers are stored as digests, so they cannot be compared with the file.
        texts = [name for name, question in study.questions.items() if isinstance(question, Text)]
        self._digested = {name: texts for name, source in study.sources.items() if source.private}

    async def answer(self, request: Request) -> Reply:
        record = self._recording.find(request.source, request.sample, request.repeat)
        if record is None:
            raise Failure(
                Fault.SAMPLE, "not_recorded", f"the file has no row for repeat {request.repeat} of this sample"
            )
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
        hidden = self._digested.get(trial["source"], ())
        answers = (name for name in trial["answers"] if name not in hidden)
        return (
            "answers" in record
            and all(record["answers"].get(name) == _as_given(trial["answers"][name]) for name in answers)
            and record.get("model", self._model) in (None, trial["model"])
            and ("context" in record) == ("context" in stored)  # its paths move with the study
            and all(record.get(field) == stored.get(field) for field in (*_USAGE_FIELDS, "tool_calls", "latency_ms"))
        )


def _as_given(answer: Answer) -> Answer:
    """Before only_if had its say."""
    given = answer.copy()
    if "raw_value" in given:
        given["value"] = given.pop("raw_value")
    return given


def prepare(study: Study, name: str) -> Prepared:
    spec = spec_of(study, name, RecordedTarget)
    if problems := [Problem(study.path, f"targets.{name}.columns.{key}", why) for key, why in _mistakes(study, spec)]:
        raise InputError(*problems)
    identity = settings(study, name)
    if spec.optional and not spec.path.exists():
        return Prepared(spec.model, spec.path.name, identity, f"{spec.path.name} does not exist")
    recording = Recording(study, name, spec)
    replay = _checked.setdefault(study.samples, {})[name] = Replay(recording, spec.model, study.spec)
    return Prepared(spec.model, spec.path.name, identity, notices=recording.notices, still_holds=replay.still_holds)


def connect(study: Study, name: str) -> AbstractAsyncContextManager[Replay]:
    return nullcontext(_checked[study.samples][name])


def _mistakes(study: Study, spec: RecordedTarget) -> Iterator[tuple[str, str]]:
    mapped, questions = spec.columns.answers, study.spec.questions
    for name, columns in mapped.items():
        if name not in questions:
            yield f"answers.{name}", f"no such question; {suggest(name, questions)}"
        elif isinstance(columns, AnswerColumns) and not (columns.value or columns.probabilities):
            yield f"answers.{name}", "needs `value` or `probabilities`"
    if mapped and (unmapped := [name for name, q in questions.items() if name not in mapped and not q.only_if]):
        yield "answers", f"no column is named for {', '.join(unmapped)}"
    if spec.columns.latency_ms and spec.columns.latency_s:
        yield "latency_s", "give either latency_ms or latency_s, not both"
