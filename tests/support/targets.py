"""Small studies with one target, `t`, and a way to ask it once."""

from pathlib import Path

import pytest

from prober.errors import InputError
from prober.files.toml import validate
from prober.records import Sample
from prober.study.questions import Choice, Noul, Score
from prober.study.spec import StudySpec
from prober.study.study import Study
from prober.targets.base import Failure, Request
from prober.targets.registry import connect, prepare

KEY = "sk-made-up-0123456789abcdef"
STATE = {"text": "记不清了", "asked": "Did you move?"}
INTENT = Choice(
    instructions={"task": "What does `text` do?"}, criteria={"stop": {"means": "Quits"}, "answer": "Replies"}
)
WARMTH = Score(instructions="How warm is it?", criteria=["cold", "neutral", "warm"])
DATED = Noul(instructions="Does it name a year?", criteria={"true": "A year appears"}, label="has_year")
QUESTIONS = {"intent": INTENT, "warmth": WARMTH, "dated": DATED}
ONE = {"intent": INTENT}
CONDITIONAL = {"intent": INTENT, "dated": DATED.model_copy(update={"only_if": {"intent": "answer"}})}
VALUES = {"intent": "answer", "warmth": 1, "dated": False}


def study_of(target, questions=QUESTIONS, *, folder=Path("/nowhere"), samples=None, currency="USD"):
    """`target` is a table of the study file, whose paths are relative to `folder`."""
    path = folder / "study.toml"
    tables = {"name": "s", "samples": {"state": ["text"]}, "sources": {"main": {"path": "-"}}, "questions": questions}
    spec = validate(StudySpec, tables | {"targets": {"t": target}}, path)
    samples = samples or [Sample("main", f"s{number}", STATE) for number in (1, 2, 3)]
    return Study.assemble("s", path, questions, spec.targets, samples, currency=currency)


def asking(study, sample="s1", *, repeat=1, state=STATE, questions=None, source="main"):
    return Request(source, sample, repeat, state, questions or study.spec.questions)


async def reply_of(study, *arguments, **options):
    prepare(study, "t")
    async with connect(study, "t") as target:
        return await target.answer(asking(study, *arguments, **options))


async def failure_of(study, *arguments, **options):
    with pytest.raises(Failure) as caught:
        await reply_of(study, *arguments, **options)
    return caught.value


def refusal_of(study):
    with pytest.raises(InputError) as caught:
        prepare(study, "t")
    return str(caught.value)


def identity_of(study):
    return prepare(study, "t").identity


def values(reply):
    return {name: answer["value"] for name, answer in reply.answers.items()}


def remote(kind, server, **keys):
    return {"kind": kind, "base_url": server.url, "model": "jev-1.13.0" if kind == "systemone" else "m-1", **keys}


def systemone_reply(**answers):
    return {
        "model": "jev-1.13.0",
        "usage": {"input_tokens": 400, "output_tokens": 60},
        "answers": {
            "intent": {
                "type": "choice",
                "choice": "answer",
                "confidence": 0.6,
                "probabilities": {"answer": 0.8, "stop": 0.2},
            },
            "warmth": {
                "type": "score",
                "score": 1.25,
                "confidence": 0.3,
                "probabilities": {"0": 0.2, "1": 0.35, "2": 0.45},
                "legend": {"0": "cold", "1": "neutral", "2": "warm"},
            },
            "dated": {"type": "noul", "noul": 0.07},
        }
        | answers,
    }


def openai_reply(content, finish_reason="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = {
        "prompt_tokens": 90,
        "completion_tokens": 40,
        "total_tokens": 130,
        "prompt_tokens_details": {"cached_tokens": 64},
        "completion_tokens_details": {"reasoning_tokens": 32},
    }
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m-1a", "choices": [choice], "usage": usage}


def anthropic_reply(text, stop_reason="end_turn"):
    content = [{"type": "thinking", "thinking": "{}", "signature": "s"}, {"type": "text", "text": text}]
    usage = {
        "input_tokens": 20,
        "cache_read_input_tokens": 900,
        "cache_creation_input_tokens": 80,
        "output_tokens": 11,
        "output_tokens_details": {"thinking_tokens": 4},
    }
    message = {"id": "m1", "type": "message", "role": "assistant", "model": "m-1a", "stop_reason": stop_reason}
    return message | {"content": content, "usage": usage}


def decisions_reply():
    options = [{"value": "stop", "probability": 0.1}, {"value": "answer", "probability": 0.9}]
    levels = [
        {"value": level, "label": WARMTH.criteria[level], "probability": p} for level, p in enumerate((0.1, 0.7, 0.2))
    ]
    return {
        "model": "m-1",
        "answers": [
            {"type": "choice", "name": "intent", "choice": "answer", "confidence": 0.8, "probabilities": options},
            {"type": "score", "score": 1.1, "confidence": 0.5, "probabilities": levels},
            {"type": "predicate", "name": "dated", "probability": 0.04},
        ],
        "usage": {
            "input_tokens": 210,
            "output_tokens": 0,
            "total_tokens": 210,
            "input_tokens_details": {"cached_tokens": 128, "cache_write_tokens": 16},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
