import enum
import threading

import anyio
import numpy as np
import pytest

from prober.study.questions import Score
from prober.targets.base import Fault
from tests.support.targets import CONDITIONAL, ONE, QUESTIONS, failure_of, refusal_of, reply_of, study_of, values


def calling(function, questions=ONE):
    return study_of({"kind": "function", "function": function, "model": "mine-1"}, questions)


class Intent(enum.Enum):
    STOP = "stop"


class Awaited:
    async def __call__(self, state):
        return "stop"


async def asynchronous(state):
    return {"intent": "stop"}


@pytest.mark.parametrize(
    "function", [lambda _: "stop", lambda _: Intent.STOP, lambda _: np.str_("stop"), asynchronous, Awaited()]
)
async def test_any_callable_answers_with_a_bare_value_or_a_dict(function):
    reply = await reply_of(calling(function))
    assert (reply.answers, reply.model, reply.tool_calls) == ({"intent": {"value": "stop"}}, "mine-1", None)


async def test_probabilities_decide_where_no_value_is_given():
    returned = {
        "intent": {"probabilities": {"Stop": np.float32(0.25), "answer": np.float64(0.75)}},
        "warmth": {"probabilities": {"cold": 0.5, 1: 0.25, 2: 0.25}},
        "dated": np.float64(0.9),
    }
    assert (await reply_of(calling(lambda _: returned, QUESTIONS))).answers == {
        "intent": {"value": "answer", "probabilities": {"stop": 0.25, "answer": 0.75}},
        "warmth": {"value": 0, "score": 0.75, "probabilities": {"0": 0.5, "1": 0.25, "2": 0.25}},
        "dated": {"value": True, "probabilities": {"true": 0.9, "false": 0.1}},
    }


async def test_three_stars_are_the_level_called_3():
    assert values(await reply_of(calling(lambda _: 3, {"stars": Score(criteria=list("12345"))}))) == {"stars": 2}


async def test_a_conditional_question_may_be_left_out():
    assert values(await reply_of(calling(lambda _: {"intent": "stop"}, CONDITIONAL))) == {
        "intent": "stop",
        "dated": None,
    }


async def test_a_function_cannot_change_the_state_that_others_see():
    state = {"text": ["stop"]}
    await reply_of(calling(lambda given: given["text"].pop()), state=state)
    assert state == {"text": ["stop"]}


async def test_a_blocking_function_holds_up_neither_the_loop_nor_a_deadline():
    released = threading.Event()
    with anyio.move_on_after(0.05) as deadline:
        await reply_of(calling(lambda _: released.wait(30)))
    released.set()
    assert deadline.cancelled_caught


class RateLimitError(Exception):
    status_code = 429


def throttled(state):
    raise RateLimitError


@pytest.mark.parametrize(
    ("function", "fault", "detail"),
    [
        (lambda state: state["txet"], Fault.TRANSIENT, "KeyError: 'txet'"),
        (throttled, Fault.THROTTLED, "RateLimitError"),
        (lambda _: None, Fault.INVALID, "no answer to intent"),
        (lambda _: object(), Fault.INVALID, "cannot be read: object"),
    ],
)
async def test_exceptions_and_nonsense_become_failures(function, fault, detail):
    failure = await failure_of(calling(function))
    assert failure.fault is fault and detail in failure.detail


def test_a_function_that_cannot_take_the_state_is_refused():
    assert "must take one argument" in refusal_of(calling(lambda state, questions: "stop"))
