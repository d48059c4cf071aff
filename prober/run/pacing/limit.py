"""Finds an account's real request limit from its 429s, and follows it down and back up.

A 429 opens an *episode*: sending stops, and single probes go out at growing gaps until one is let in. The server's
allowance was used up at the end of the last episode and again now, so what it accepted in between, divided by the time
between, measures the limit whatever its window or algorithm. Sending resumes just under that estimate, creeps up to
it, and only then speeds up, which is how a raised limit is found.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from prober.run.pacing.ticket import Ticket

MARGIN = 0.06  # how far under the estimate sending resumes
# Reaching the estimate again takes at least this long and this many requests, so that episodes stay rare.
CREEP_S, CREEP_REQUESTS = 1.5, 36
MAX_CREEP_S = 30
MAX_GAP_S = 30
MEMORY = 20_000  # requests whose times are kept


@dataclass(slots=True)
class _Episode:
    began: float
    first_gap: float
    next_probe_at: float
    refusals: int = 0
    probe: Ticket | None = None


class LimitFinder:
    def __init__(self, ceiling: float = math.inf) -> None:
        self.ceiling = ceiling
        self.estimate = math.inf
        self._progress = 0.0  # 1 is back at the estimate
        self._creep_s = CREEP_S
        self._steady_since = 0.0
        self._episode: _Episode | None = None
        self._cycle_began: float | None = None
        self._accepted: deque[float] = deque(maxlen=MEMORY)  # send times, less those since refused
        self._refusal_s = 0.0  # how long a 429 takes to come back
        self._noise = _Noise()

    @property
    def rate(self) -> float:
        past = self._progress - 1
        factor = 1 + MARGIN * past**3 if past < 0 else math.exp(min(2.5 * past**2, 50))
        return min(self.ceiling, self.estimate * factor)

    @property
    def holding(self) -> bool:
        return self._episode is not None

    def delay(self, now: float) -> float:
        """Seconds until the episode, if there is one, lets another request go."""
        episode = self._episode
        if episode is None:
            return 0
        if episode.probe is None:
            return episode.next_probe_at - now
        # Waiting for the answer would idle a slow model; a refusal is quick, so silence means that the probe got in.
        undecided = episode.probe.sent_at + 2 * self._refusal_s + 0.005 - now
        if undecided <= 0:
            self._close(episode, episode.probe.sent_at)
        return undecided

    def sent(self, ticket: Ticket) -> None:
        if self._cycle_began is None:
            self._cycle_began = ticket.sent_at
        self._accepted.append(ticket.sent_at)
        self._noise.sent()
        if self._episode:
            self._episode.probe = ticket
        elif self.estimate < math.inf:
            self._progress += 1 / (self.rate * self._creep_s)

    def refused(self, ticket: Ticket, now: float, retry_after_s: float | None, *, suspect: bool) -> None:
        """A 429. One for a `suspect`, a sample refused before while others got through, opens no episode."""
        self.withdraw(ticket)
        self._refusal_s = max(now - ticket.sent_at, 0.8 * self._refusal_s)
        episode = self._episode
        if episode is None:
            if suspect or ticket.sent_at < (self._cycle_began or 0) or self._noise.explains_refusal():
                return
            recent_rate = min(self.rate, max(1, self._accepted_since(now - 1)))
            episode = self._episode = _Episode(ticket.sent_at, 1 / recent_rate, now)
        elif episode.probe is not ticket:
            return
        gap = max(episode.first_gap * min(2**episode.refusals, 8), 0.3 * (now - episode.began))
        gap = min(gap, MAX_GAP_S)
        # A hint of one second is the smallest that the header can say, and usually far too long for the whole target.
        if retry_after_s and retry_after_s != 1:
            gap = max(retry_after_s, episode.first_gap)
        episode.refusals += 1
        episode.probe, episode.next_probe_at = None, now + gap

    def withdraw(self, ticket: Ticket) -> None:
        """The request did not use up any allowance."""
        at = bisect_left(self._accepted, ticket.sent_at)
        if at < len(self._accepted) and self._accepted[at] == ticket.sent_at:
            del self._accepted[at]

    def forget(self) -> None:
        """The refusals turned out to be about something other than rate."""
        self.estimate, self._episode = math.inf, None

    def _accepted_since(self, start: float) -> int:
        return len(self._accepted) - bisect_left(self._accepted, start)

    def _close(self, episode: _Episode, now: float) -> None:
        rate, blocked_s = self.rate, now - episode.began
        cycle_s = now - (self._cycle_began or 0)
        # A long cycle is judged by its end, since the limit may have moved, or we may have been far under it at first.
        span_s = min(cycle_s, max(1, 4 * blocked_s, 12 * episode.first_gap))
        if len(self._accepted) == MEMORY:
            span_s = min(span_s, now - self._accepted[0])
        accepted = self._accepted_since(now - span_s) - 1  # less the probe, which belongs to the next cycle
        measured = max(accepted, 1) / max(span_s, 1e-3)
        if accepted < 8 and rate < math.inf:
            measured = max(measured, rate / 3)  # too few to trust all the way
        measured = min(measured, rate)
        measured = self._noise.judge(measured, rate, early=self._progress < 1, isolated=episode.refusals <= 2)
        if not 0.75 < measured / self.estimate < 1.33:
            self._steady_since = now
        # The longer a limit has stood still, the less often it is worth a 429 to test it.
        self._creep_s = max(CREEP_S, CREEP_REQUESTS / measured, min((now - self._steady_since) / 10, MAX_CREEP_S))
        self.estimate, self._progress, self._episode, self._cycle_began = measured, 0.0, None, now


class _Noise:
    """Tells 429s that fall at random, or follow certain samples, from a limit: slowing down does not thin them out."""

    def __init__(self) -> None:
        self._tolerated = 0.0  # the share of requests that is refused at any rate
        self._excess = 0.0
        self._rate_before = math.inf
        self._episodes = self._requests = 0

    def sent(self) -> None:
        self._requests += 1
        if self._tolerated:
            self._excess = max(0.0, self._excess - self._tolerated)
            self._tolerated *= 0.9995

    def explains_refusal(self) -> bool:
        if self._tolerated < 0.005 or self._excess > 4:
            return False
        self._excess += 1
        return True

    def judge(self, measured: float, rate: float, *, early: bool, isolated: bool) -> float:
        """The estimate to go on with after an episode, which came `early` if the last cut should have prevented it."""
        if not (early and isolated) or self._rate_before == math.inf:
            self._rate_before, self._episodes, self._requests = measured, 0, 0
            return measured
        self._episodes += 1
        share = self._episodes / max(1, self._requests)
        if self._episodes < 6 or rate > 0.6 * self._rate_before or share > 0.3:
            return measured
        self._tolerated, self._episodes, self._requests = min(0.4, 1.5 * share), 0, 0
        return self._rate_before
