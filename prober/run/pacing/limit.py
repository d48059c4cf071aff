"""Finds an account's real request limit from its 429s, and follows it down and back up.

One 429 may be chance, so it only hurries the next requests. If they are refused too, the allowance is used up: sending
is held, and single probes go out at growing gaps until one gets in. What the server accepted since the allowance was
last used up is the estimate. Sending resumes just under it, creeps up to it, and then speeds up to look for more.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from prober.run.pacing.permit import Permit

MARGIN = 0.03  # how far under the estimate sending resumes
# Creeping back to an estimate takes between this many requests, so that 429s stay rare.
FEW_REQUESTS, MOST_REQUESTS = 12, 200
MAX_CREEP_S, MAX_HURRY_S = 180, 30
BURST = 16  # times the estimate, while an allowance that came back all at once is spent
LONG_HOLD_S = 1.05  # no one-second window refuses for this long
MAX_WINDOW_S, MAX_GAP_S = 70, 30
JITTER_S = 0.004  # between our clock at sending and the server's at arrival
MEMORY = 20_000  # requests whose times are kept


@dataclass(slots=True)
class _Hold:
    began: float
    refused_until: float = 0  # as far as is known
    next_probe_at: float = 0
    probe: Permit | None = None
    hinted: bool = False
    brief: bool = True  # every refusal said that a second's wait would do


class LimitFinder:
    def __init__(self) -> None:
        self.estimate = math.inf
        self.hold: _Hold | None = None
        self._accepted: deque[float] = deque(maxlen=MEMORY)  # send times, less those since refused
        # Trouble is a series of holds with few requests between them.
        self._resumed_at = self._trouble_began = self._trouble_resumed = -math.inf
        self._window_s = self._creep_s = self._hurry_s = 1.0
        self._steady_since = self._best = self._raised_to = 0.0
        self._wary_for = 0  # holds, after a raised estimate turned out to be a bucket's burst
        self._bursting = False
        self._doubt = 0.0  # each refusal adds 1, and each request takes some away
        self._stray_share = 0.0
        self._refusal_s = 0.0  # how long a 429 takes to come back

    def rate(self, now: float) -> float:
        if self._doubt > 0.6 or self.estimate == math.inf:
            return math.inf
        if self._bursting:
            return BURST * self.estimate * math.exp(min((now - self._resumed_at) / 2, 50))
        past_s = now - self._resumed_at - self._creep_s
        if past_s < 0:
            return self.estimate * (1 + MARGIN * (past_s / self._creep_s) ** 3)
        # A little past the estimate and still not refused, the limit has probably gone up.
        hurry = max(0, past_s - self._creep_s / 4) / self._hurry_s
        return self.estimate * math.exp(min((past_s / self._creep_s) ** 2 + hurry**2, 50))

    def delay(self, now: float) -> float:
        """Seconds until the hold, if there is one, lets another request go."""
        if (hold := self.hold) is None:
            return 0
        if hold.probe is None:
            return hold.next_probe_at - now
        # Waiting for the answer would idle a slow model. A refusal is quick, so silence means that the probe got in.
        undecided = hold.probe.sent_at + 1.25 * self._refusal_s + 0.005 - now
        if undecided <= 0:
            self._resume(hold, hold.probe.sent_at)
        return undecided

    def sent(self, permit: Permit) -> None:
        if not self._accepted:
            self._resumed_at = max(self._resumed_at, permit.sent_at)
        self._accepted.append(permit.sent_at)
        if self._doubt:
            self._doubt = max(0.0, self._doubt - 0.25)
        self._stray_share *= 0.99
        if self.hold:
            self.hold.probe = permit

    def refused(self, permit: Permit, now: float, hint_s: float | None) -> None:
        self._refusal_s = max(now - permit.sent_at, 0.8 * self._refusal_s)
        self.withdraw(permit)
        if permit.sent_at < self._resumed_at:
            return
        if self.hold is None:
            self._doubt += 1
            # Past the estimate a refusal is expected, and needs no second one unless this server refuses by chance.
            expected = self._stray_share < 0.005 and self.estimate < math.inf and now - self._resumed_at > self._creep_s
            if not expected and self._doubt < 1.2 + 15 * self._stray_share:
                self._stray_share += 0.01
                return
            self.hold, self._doubt, self._stray_share = _Hold(permit.sent_at), 0, max(0, self._stray_share - 0.01) / 2
            if self._accepted_between(self._resumed_at, now) >= FEW_REQUESTS or self._trouble_began == -math.inf:
                self._trouble_began = permit.sent_at
        elif self.hold.probe is not permit:
            return
        self._wait(self.hold, permit.sent_at, now, hint_s)

    def withdraw(self, permit: Permit) -> None:
        """The request did not use up any allowance."""
        at = bisect_left(self._accepted, permit.sent_at)
        if at < len(self._accepted) and self._accepted[at] == permit.sent_at:
            del self._accepted[at]

    def forget(self) -> None:
        """The refusals turned out to be about something other than rate."""
        self.estimate, self.hold, self._doubt = math.inf, None, 0

    def _accepted_between(self, start: float, end: float) -> int:
        return bisect_left(self._accepted, end) - bisect_left(self._accepted, start - JITTER_S)

    def _wait(self, hold: _Hold, sent_at: float, now: float, hint_s: float | None) -> None:
        # Gaps double, up to a quarter of the time since sending last resumed, which is what being late would waste.
        usual_s = self._window_s / max(1, self._accepted_between(hold.began - self._window_s, hold.began))
        gap = min(max(usual_s, min(now - self._trouble_began, (now - self._resumed_at) / 4 + 0.05)), MAX_GAP_S)
        hold.refused_until, hold.probe = sent_at, None
        hold.hinted = hint_s is not None
        hold.brief &= hint_s is not None and hint_s <= 1
        if hint_s == 1:  # the least that the header can say, and usually far too long for the whole account
            gap = min(gap, max(1, gap / 4))
        elif hint_s:
            gap = hint_s
            hold.refused_until += hint_s - 0.5 if hint_s > 1 else 0
        hold.next_probe_at = now + gap

    def _resume(self, hold: _Hold, now: float) -> None:
        long = hold.refused_until - hold.began > LONG_HOLD_S
        # With no word from the server, finding the end of a long hold costs many probes, so it is risked only once.
        worth_a_burst = hold.hinted or self._window_s == 1
        if long and not hold.brief:
            self._window_s = min(max(now - self._resumed_at, self._window_s), MAX_WINDOW_S)
        if self._trouble_began != hold.began:
            measured = self._mean_rate(now, now - self._trouble_resumed)
            if self._raised_to:
                self._wary_for = 3 if measured < 0.8 * self._raised_to else 0
        else:
            measured, self._trouble_resumed = self._mean_rate(now, now - self._resumed_at), now
            # That mean is too low if we were under the limit for much of the time. The latest window tells more,
            # unless the server has a bucket, which lets a burst through.
            latest = min(self._mean_rate(hold.began, 0), self.rate(hold.began))
            self._raised_to = latest if latest > (3 if self._wary_for else 1) * measured else 0
            measured, self._wary_for = self._raised_to or measured, max(0, self._wary_for - 1)
        if self.estimate < math.inf:  # a neighbour that takes everything must not starve us
            measured = max(measured, self.estimate / 3)
        if not 0.75 < measured / self.estimate < 1.33:
            self._steady_since = now
        if now - self._resumed_at > 3 * self._window_s:
            self._best = max(self._best, measured)
        # The longer an estimate has stood, the less often it is tested. A limit that was higher may come back.
        earned_s = min(
            (now - self._steady_since) / (10 if measured < 0.6 * self._best else 0.5), MOST_REQUESTS / measured
        )
        few_s = min(
            FEW_REQUESTS / max(measured, self._best), now - self._accepted[0]
        )  # an estimate from the first moments is a poor one
        if hold.brief and measured < 3:  # such short waits do not fit so low a limit: a neighbour has the rest
            few_s = min(few_s, 1.5)
        self._creep_s = min(max(earned_s, few_s, self._window_s), MAX_CREEP_S)
        self._hurry_s = min(max(few_s, 0.5, self._window_s / 4), MAX_HURRY_S)
        # A long hold was a window, an outage or a neighbour, and each can give the allowance back all at once.
        self._bursting = long and (hold.brief or (worth_a_burst and (now - hold.began) * measured > FEW_REQUESTS))
        self.estimate, self._resumed_at, self.hold = measured, now, None

    def _mean_rate(self, until: float, span_s: float) -> float:
        span_s = max(span_s, self._window_s)
        if len(self._accepted) == MEMORY:
            span_s = min(span_s, max(until - self._accepted[0], 1e-3))
        return max(1, self._accepted_between(until - span_s, until)) / span_s
