"""How often a sample is tried, and how long it waits in between, before a failure counts as its own."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import cast

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_exponential, wait_random

from prober.run.caps.meter import may_be_billed
from prober.targets.base import Failure, Fault

INVALID_ATTEMPTS = 3  # each of these is paid for, and the model rarely changes its mind
MIN_PUSH_BACKS = 6  # these are rarely a sample's doing, whatever `attempts` says
JITTER = wait_random(0, 0.25)
BACKOFF = wait_exponential(multiplier=0.1, max=1.5) + JITTER


def retrying(
    attempts: int, sleep: Callable[[float], Awaitable[None]], target_down: Callable[[], bool]
) -> AsyncRetrying:
    """Retries a call that returns a Failure, and returns the last outcome. It does not go on into an outage."""
    limits = {
        Fault.THROTTLED: max(attempts, MIN_PUSH_BACKS),
        Fault.OUTAGE: max(attempts, MIN_PUSH_BACKS),
        Fault.TRANSIENT: attempts,
        Fault.INVALID: attempts,
        Fault.SAMPLE: 1,
        Fault.ACCOUNT: 1,
    }
    seen: Counter[Fault] = Counter()  # over every round; another begins when the target was in doubt after the last

    def stop(state: RetryCallState) -> bool:
        failure = _failure(state)
        seen[failure.fault] += 1
        if failure.fault is Fault.INVALID and (
            seen[failure.fault] >= INVALID_ATTEMPTS or failure.reason == "prompt_cut"
        ):
            return True
        # A run of 429s that ends in one stray error shows nothing about the sample.
        counted = seen.total() - (0 if failure.fault is Fault.THROTTLED else seen[Fault.THROTTLED])
        return min(state.attempt_number, counted) >= limits[failure.fault]

    def wait(state: RetryCallState) -> float:
        failure = _failure(state)
        waited_out = failure.fault is Fault.TRANSIENT and seen[failure.fault] >= attempts
        return (JITTER if waited_out else BACKOFF)(state) + (failure.retry_after_s or 0)

    return AsyncRetrying(
        retry=retry_if_result(lambda outcome: isinstance(outcome, Failure) and not target_down()),
        stop=stop,
        wait=wait,
        sleep=sleep,
        retry_error_callback=_failure,
    )


class Rejections:
    """How often a rejection that costs nothing has to repeat, going by what came of others for the same reason."""

    def __init__(self, attempts: int) -> None:
        self._attempts = max(attempts, 2)
        self._needed: dict[str, int] = {}

    def needed(self, failure: Failure) -> int:
        if failure.fault not in (Fault.SAMPLE, Fault.ACCOUNT) or may_be_billed(failure):
            return 1
        return self._needed.get(failure.reason, self._attempts)

    def lasted(self, failure: Failure) -> None:
        self._needed.setdefault(failure.reason, 2)

    def passed(self, failure: Failure) -> None:
        """The same request was answered later, so this target rejects some at random."""
        self._needed[failure.reason] = 2 * self._attempts


def _failure(state: RetryCallState) -> Failure:
    assert state.outcome
    return cast(Failure, state.outcome.result())
