"""Finds an account's real request limit from its 429s, and follows it down and back up.

A refusal marks a moment when the allowance was used up, and such moments measure the limit in two ways. A server that
counts in windows allows what it accepted in the window before one. A server that refills a bucket allows what it
accepted between two. Sending keeps just under the estimate, and now and then speeds up until it is refused. Such a test
takes the higher measure. A refusal outside a test shows that the estimate is too high, and takes the second.
"""

import math
import random
from dataclasses import dataclass

from prober.run.pacing.history import SendTimes
from prober.run.pacing.permit import Permit

PACE, STEP_DOWN = 0.985, 0.97  # of the estimate
WINDOWS_S = (1, 10, 60)  # those that vendors count in
FEW_REQUESTS, SOME_REQUESTS, MANY_REQUESTS = 12, 50, 200  # between two tests
FEW_S, MANY_S = 30, 240  # the same, where requests are far apart
MAX_GAP_S = 15  # between probes; they vary, lest each meet the same moment of a window


@dataclass(slots=True)
class _Hold:
    """The allowance is used up, and single probes go out until one gets in."""

    began: float
    full_at: float = 0  # the last moment at which a request is known not to fit
    lasts_s: float = 0  # how long the server is known to refuse for at a stretch
    next_probe_at: float = 0
    probe: Permit | None = None


class LimitFinder:
    def __init__(self) -> None:
        self.estimate = math.inf
        self.hold: _Hold | None = None
        # One 429 may be chance. Its share of the allowance is then unspent, and a request sent at once gets in.
        self.hurry = False
        self._history = SendTimes()
        self._window_s = WINDOWS_S[0]
        self._resumed_at = self._test_at = self._tested_at = -math.inf
        self._steady_since = self._steady = self._best = 0.0  # rates that were kept up: of late, and ever
        self._fallback = 0.0  # the estimate that a window's count replaced, until that is refused
        self._misled = False  # it was refused: the count included a bucket's burst
        self._doubt = 0.0  # each refusal adds 1, and each request between two takes some away
        self._last_refused = 0
        self._stray_share = 0.0
        self._refusal_s = 0.0  # how long a 429 takes to come back

    def rate(self, now: float) -> float:
        if now <= self._test_at or self.estimate == math.inf:
            return PACE * self.estimate
        # Each request that gets in adds one a second, so a test overshoots by little and yet soon finds a high limit.
        return PACE * self.estimate + self._history.count(self._test_at, now) + 0.25

    def delay(self, now: float) -> float:
        """Seconds until a hold, or a window that is still full from faster sending, lets another request go."""
        if (hold := self.hold) is None:
            if now >= self._test_at:
                return 0
            allowed = max(1, math.ceil(self.estimate * self._window_s - 1e-6))
            return min(self._history.room_at(self._window_s, allowed), self._test_at) - now
        if hold.probe is None:
            return hold.next_probe_at - now
        # Waiting for the answer would idle a slow model. A refusal is quick, so silence means that the probe got in.
        undecided = hold.probe.sent_at + 1.25 * self._refusal_s + 0.005 - now
        if undecided > 0:
            return undecided
        self._resume(hold, hold.probe.sent_at)
        return self.delay(now)

    def sent(self, permit: Permit) -> None:
        self._history.accepted.append(permit.sent_at)
        self.hurry = False
        self._stray_share *= 0.99
        if self.hold:
            self.hold.probe = permit

    def refused(self, permit: Permit, now: float, hint_s: float | None) -> None:
        self._refusal_s = max(now - permit.sent_at, 0.8 * self._refusal_s)
        self.withdraw(permit)
        if permit.sent_at < self._resumed_at:
            return
        if self.hold is None:
            # Distance is in the order of sending: a burst's chance refusals come back together, however far apart.
            self._doubt = 1 + max(0, self._doubt - abs(permit.number - self._last_refused) / 4)
            self._last_refused = permit.number
            if self._doubt < self._enough_doubt(permit, now, hint_s):
                self._stray_share, self.hurry = self._stray_share + 0.01, True
                return
            self.hold, self._doubt, self._stray_share = _Hold(permit.sent_at), 0, max(0, self._stray_share - 0.01) / 2
        elif self.hold.probe is not permit:
            return
        self._wait(self.hold, permit.sent_at, now, hint_s)

    def withdraw(self, permit: Permit) -> None:
        """The request did not use up any allowance."""
        self._history.withdraw(permit.sent_at)

    def forget(self) -> None:
        """The refusals turned out to be about something other than rate."""
        self.estimate, self.hold, self._doubt = math.inf, None, 0
        self._window_s, self._test_at = WINDOWS_S[0], -math.inf

    def _enough_doubt(self, permit: Permit, now: float, hint_s: float | None) -> float:
        """Two refusals close together are a limit. It takes three where chance is the likelier cause."""
        if self.estimate == math.inf and hint_s is None:
            return 1.9
        testing = -math.inf < self._test_at <= permit.sent_at
        if testing and self._history.count(self._test_at, now) < FEW_REQUESTS and self._stray_share < 0.02:
            return 1  # a test is meant to be refused
        return min(1.2 + 15 * self._stray_share, 1.9)

    def _wait(self, hold: _Hold, sent_at: float, now: float, hint_s: float | None) -> None:
        history, hold.probe = self._history, None
        # Gaps double, up to a quarter of the time since sending began or resumed, which is what being late would waste.
        sending_s = max(min(now - self._resumed_at, history.age_s(now)), now - hold.began)
        longest_s = MAX_GAP_S * random.uniform(0.5, 1)
        gap = min(now - hold.began, sending_s / 4 + 0.05, longest_s)
        count = max(1, history.in_window(self._window_s, hold.began))
        wait_s = max(gap, min(self._window_s / count, longest_s), history.room_at(self._window_s, count) - now)
        if hint_s is None:
            hold.lasts_s, hold.full_at = sent_at - hold.began, sent_at
        else:
            hold.lasts_s = max(hold.lasts_s, hint_s)
            hold.full_at = sent_at + hint_s - (hint_s % 1 == 0)  # whole seconds are rounded up
            # 1 is the least that the header can say, and usually far too long for the whole account.
            wait_s = max(gap / 2, min(wait_s, 1) if hint_s <= 1 and hint_s % 1 == 0 else hint_s)
        hold.next_probe_at = now + wait_s

    def _resume(self, hold: _Hold, now: float) -> None:
        # A bucket refuses only until it has refilled by one request, and a window no longer than it lasts.
        longer = hold.lasts_s > max(self._window_s + 0.05, 2.5 / self.estimate)
        if longer:
            self._window_s = next((window_s for window_s in WINDOWS_S if window_s >= hold.lasts_s), WINDOWS_S[-1])
        sustained = self._history.sustained(hold.full_at, self._window_s - 1)
        if longer or not sustained or self.estimate == math.inf:
            self.estimate = max(self._counted(hold), sustained) or 1 / self._window_s
            self._fallback, self._tested_at = 0, now
        elif hold.began >= self._test_at:
            self._end_test(hold, sustained)
            self._tested_at = now
        else:
            self._misled |= self._fallback > 0
            self.estimate, self._fallback = min(STEP_DOWN * self.estimate, max(sustained, self._fallback)), 0
        self._plan_test(sustained, now)
        if longer or now - hold.began > 3 * max(self._window_s, 1 / self.estimate):
            self._test_at = now  # it may have been an outage
        self._history.used_up.append(hold.full_at)
        self._resumed_at, self.hold = now, None

    def _counted(self, hold: _Hold) -> float:
        """The rate that the full window held. One request says only that the window is too short to count in."""
        count = self._history.in_window(self._window_s, hold.full_at)
        return count / self._window_s if count > 1 else 0

    def _end_test(self, hold: _Hold, sustained: float) -> None:
        counted = self._counted(hold)
        if self._misled and counted < 2 * self.estimate:
            counted = 0
        self._fallback = self.estimate if counted > 1.05 * sustained else 0
        self.estimate, self._misled = max(self.estimate, counted, sustained), False

    def _plan_test(self, sustained: float, now: float) -> None:
        """The longer a rate has stood, the less often it is tested. A limit that was higher may come back."""
        history, recent_s, gap_s = self._history, 3 * self._window_s, 1 / self.estimate
        if not 0.6 * self._steady < self.estimate < 1.6 * self._steady and not self._fallback:
            self._steady, self._steady_since = self.estimate, now
        if min(now - self._resumed_at, history.age_s(now)) > recent_s:
            self._best = max(self._best, sustained or history.count(now - recent_s, now) / recent_s)
        stood_s = self._tested_at - self._steady_since
        least_s = min(FEW_REQUESTS * gap_s, FEW_S, 1 + history.age_s(now))
        if self.estimate > 0.6 * self._best:
            least_s = max(least_s, min(stood_s, SOME_REQUESTS * gap_s))
        # What a neighbour frees then lies unused for only a small part of the run.
        quiet_s = min(max(stood_s / 6, least_s), 10 + MANY_REQUESTS * gap_s, MANY_S)
        self._test_at = max(self._tested_at + quiet_s, now + self._window_s)
