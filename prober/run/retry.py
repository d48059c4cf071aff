"""How often a sample is tried, and how long it waits in between, before the question of whose fault it is."""

from collections.abc import Awaitable, Callable
from typing import cast

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, stop_after_attempt, wait_exponential, wait_random

from prober.targets.base import Failure, Fault

INVALID_ATTEMPTS = 3  # each of these is paid for, and the model rarely changes its mind
MIN_PUSH_BACKS = 6  # these are rarely a sample's doing, whatever `attempts` says
BACKOFF = wait_exponential(multiplier=0.1, max=1.5) + wait_random(0, 0.25)


def retrying(
    attempts: int, sleep: Callable[[float], Awaitable[None]], target_down: Callable[[], bool]
) -> AsyncRetrying:
    """Retries a call that returns a Failure, and returns the last outcome. It does not go on into an outage."""
    limits = {
        Fault.THROTTLED: max(attempts, MIN_PUSH_BACKS),
        Fault.OUTAGE: max(attempts, MIN_PUSH_BACKS),
        Fault.TRANSIENT: attempts,
        Fault.INVALID: min(attempts, INVALID_ATTEMPTS),
        Fault.SAMPLE: 1,
        Fault.ACCOUNT: 1,
    }
    return AsyncRetrying(
        retry=retry_if_result(lambda outcome: isinstance(outcome, Failure) and not target_down()),
        stop=lambda state: stop_after_attempt(limits[_failure(state).fault])(state),
        wait=lambda state: BACKOFF(state) + (_failure(state).retry_after_s or 0),
        sleep=sleep,
        retry_error_callback=_failure,
    )


def _failure(state: RetryCallState) -> Failure:
    assert state.outcome
    return cast(Failure, state.outcome.result())
