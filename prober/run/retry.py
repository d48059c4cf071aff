"""Whose fault a sample's failures are, and so whether to go on trying it."""

from enum import Enum, auto

from prober.targets.base import Fault

INVALID_ATTEMPTS = 3  # each of these is paid for, and the model rarely changes its mind
MIN_PUSH_BACKS = 6
CONTROLS_TO_BE_SURE = 2


class RetryDecision(Enum):
    RETRY = auto()
    GIVE_UP = auto()
    # Nothing shows whether the target works just now: ask it a sample that it has answered before.
    CONTROL = auto()


class RetryPolicy:
    """One sample's failures. Push-back and outages are the target's, and use up none of the sample's attempts."""

    def __init__(self, attempts: int, answers_at_first_send: int) -> None:
        self._attempts = attempts
        self._answers_before = answers_at_first_send
        self._own = self._invalid = self._unexplained = self._controls_passed = 0
        self._strikes = 0

    @property
    def suspect(self) -> bool:
        """It has failed again and again while others were answered, so its failures say little about the target."""
        return self._strikes >= 2

    def rule(self, fault: Fault, answers: int, *, target_down: bool) -> RetryDecision:
        """Judge a failure, given the target's count of answers so far."""
        if fault is Fault.SAMPLE:
            return RetryDecision.GIVE_UP
        if fault is Fault.INVALID:
            self._invalid += 1
            return (
                RetryDecision.GIVE_UP if self._invalid >= min(self._attempts, INVALID_ATTEMPTS) else RetryDecision.RETRY
            )
        if answers > self._answers_before and not target_down:
            # Once others have been answered beside it, a sample that is left alone goes on gathering strikes.
            self._strikes += 1
        elif self._strikes and not target_down and fault is Fault.TRANSIENT:
            self._strikes += 1
        self._answers_before = answers
        if fault is Fault.TRANSIENT and not target_down:
            self._own += 1
            if self._own >= self._attempts and (self._strikes or self._attempts < MIN_PUSH_BACKS):
                return RetryDecision.GIVE_UP
        self._unexplained += 1
        return (
            RetryDecision.CONTROL if self._unexplained >= max(self._attempts, MIN_PUSH_BACKS) else RetryDecision.RETRY
        )

    def after_control(self, *, answered: bool) -> RetryDecision:
        if not answered:
            # A flaky target fails a control now and then, so failures that were not push-back are only partly forgiven.
            self._unexplained = self._own = max(0, min(self._own, self._attempts) - 3)
            if not self._own:
                self._controls_passed = 0
            if not self._controls_passed:
                self._strikes = 0
            return RetryDecision.RETRY
        self._controls_passed += 1
        sure = self._controls_passed >= CONTROLS_TO_BE_SURE or self._own >= self._attempts
        return RetryDecision.GIVE_UP if sure else RetryDecision.RETRY
