"""Finds an account's real request limit from its 429s, and follows it down and back up.

A 429 opens an *episode*: sending stops, and single probes go out at growing gaps until one is let in. At a refusal the
allowance is used up, so what the server accepted just before it measures the limit: over the last second if the
episode was short, and over the whole wait if it was long, which is how a per-minute window shows itself. Sending
resumes just under that estimate, creeps up to it, and only then speeds up, which is how a raised limit is found.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from prober.run.pacing.noise import Noise
from prober.run.pacing.ticket import Ticket

MARGIN = 0.05  # how far under the estimate sending resumes
# Reaching the estimate again takes at least this long and this many requests, so that episodes stay rare.
CREEP_S, CREEP_REQUESTS = 1.5, 32
MAX_CREEP_S = 30
MAX_GAP_S = 30
LONG_BLOCK_S = 1.05  # no one-second window refuses for this long
MAX_WINDOW_S = 65
JITTER_S = 0.004  # between our clock at sending and the server's at arrival
MEMORY = 20_000  # requests whose times are kept


@dataclass(slots=True)
class _Episode:
    began: float
    first_gap: float
    next_probe_at: float = 0
    blocked_until: float = 0  # as far as is known
    refusals: int = 0
    probe: Ticket | None = None
    about_rate: bool = False  # rather than, possibly, about requests in flight


class LimitFinder:
    def __init__(self, ceiling: float = math.inf) -> None:
        self.ceiling = ceiling
        self.estimate = math.inf
        self._best = 0.0  # the highest rate that the server has been seen to accept
        self._progress = 0.0  # 1 is back at the estimate
        self._creep_s = CREEP_S
        self._steady_since = 0.0
        self._episode: _Episode | None = None
        self._cycle_began: float | None = None
        self._last_block_s, self._long_blocks = 0.0, 0
        self._window_s, self._last_gap_s = 1.0, 0.0
        self._last_try = math.inf  # the estimate after the last search for a higher limit
        self._accepted: deque[float] = deque(maxlen=MEMORY)  # send times, less those since refused
        self._refusal_s = 0.0  # how long a 429 takes to come back
        self._noise = Noise()

    @property
    def rate(self) -> float:
        if self.estimate == math.inf:
            return self.ceiling
        past = self._progress - 1
        steepness = 3 if self._depressed else 1
        factor = 1 + MARGIN * past**3 if past < 0 else math.exp(min(steepness * past**2, 50))
        return min(self.ceiling, self.estimate * factor)

    @property
    def holding(self) -> bool:
        return self._episode is not None

    @property
    def _depressed(self) -> bool:
        """A limit that was higher before is likely to come back, so it is looked for more keenly."""
        return self.estimate < 0.6 * self._best

    def delay(self, now: float) -> float:
        """Seconds until the episode, if there is one, lets another request go."""
        episode = self._episode
        if episode is None:
            return 0
        if episode.probe is None:
            return episode.next_probe_at - now
        # Waiting for the answer would idle a slow model; a refusal is quick, so silence means that the probe got in.
        undecided = episode.probe.sent_at + 1.25 * self._refusal_s + 0.005 - now
        if undecided <= 0:
            if episode.about_rate or self.estimate < math.inf:
                self._revise(episode, episode.probe.sent_at)
            self._episode, self._cycle_began = None, episode.probe.sent_at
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

    def refused(
        self, ticket: Ticket, now: float, retry_after_s: float | None, *, retry: bool, suspect: bool, crowded: bool
    ) -> None:
        """A 429. A `retry`'s may follow its sample, so it opens no episode; a `crowded` one may not be about rate."""
        self._refusal_s = max(now - ticket.sent_at, 0.8 * self._refusal_s)
        episode = self._episode
        if episode is None and (retry or self._noise.explains_refusal()):
            return
        self.withdraw(ticket)
        if ticket.sent_at < (self._cycle_began or 0):
            return
        if suspect and episode and episode.probe is ticket:  # it would be refused anyway; let another sample probe
            episode.probe, episode.next_probe_at = None, now + episode.first_gap
            return
        if episode is None:
            episode = self._episode = self._open(ticket.sent_at)
        episode.about_rate |= not crowded
        if episode.refusals and episode.probe is not ticket:
            return
        episode.blocked_until = ticket.sent_at
        gap = min(max(episode.first_gap * min(2**episode.refusals, 4), 0.4 * (now - episode.began)), MAX_GAP_S)
        # A hint of one second is the least that the header can say, and usually far too long for the whole target.
        if retry_after_s and retry_after_s != 1:
            gap, episode.blocked_until = (
                retry_after_s,
                ticket.sent_at + (retry_after_s - 0.5 if retry_after_s > 1 else 0),
            )
            episode.about_rate |= retry_after_s > 1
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

    def _accepted_between(self, start: float, end: float) -> int:
        return bisect_left(self._accepted, end) - bisect_left(self._accepted, start - JITTER_S)

    def _open(self, began: float) -> _Episode:
        lately = self._accepted_between(began - 1, began)
        if self.ceiling < math.inf:
            self._best = max(self._best, min(lately, self.ceiling))
        first_gap = max(1 / min(self.rate, max(1, lately)), self._last_block_s / 5)
        hard_on_the_last = self.estimate < math.inf and self._accepted_between(self._cycle_began or 0, began) < 6
        if hard_on_the_last:  # the estimate lags a second behind a limit that has dropped; sit that second out
            first_gap = max(first_gap, min(3 * self._last_gap_s, 0.25))
        self._last_gap_s = first_gap
        return _Episode(began, first_gap)

    def _measure(self, episode: _Episode) -> float:
        end = episode.blocked_until
        if end - episode.began > MAX_WINDOW_S:  # an outage, or a daily quota: neither says anything about rate
            return self.rate
        if end - episode.began > LONG_BLOCK_S:
            self._long_blocks += 1
            self._last_block_s = end - episode.began
            self._window_s = span_s = min(end - (self._cycle_began or 0), 2 * MAX_WINDOW_S)
        else:
            self._last_block_s = 0
            span_s = max(self._window_s, math.ceil(1.5 / self.rate))
        if len(self._accepted) == MEMORY:
            span_s = min(span_s, max(end - self._accepted[0], 1e-3))
        # The floor is for a wait at the end of a long window that has not shown its length yet.
        floor = self._accepted_between(end - 5 * span_s, end) / 15
        return max(1, floor, self._accepted_between(end - span_s, end)) / span_s

    def _revise(self, episode: _Episode, now: float) -> None:
        if (measured := self._measure(episode)) == math.inf:
            return
        # Within a second of the last cut the refusals are still those of the rate before it, so cuts do not compound.
        settling = now - (self._cycle_began or 0) < 1 and self.estimate < math.inf
        measured = min(measured, self.estimate if settling else self.rate)
        if self._progress >= 1:
            # A bucket lets a burst through, which looks like a higher limit. Once fooled, go by smaller steps.
            fooled = self.estimate < self._last_try and episode.refusals <= 2
            if fooled and self.estimate < measured < 2.2 * self.estimate:
                measured = self.estimate + (measured - self.estimate) / 6
            self._best, self._last_try = max(self._best, self.estimate), measured
        measured = self._noise.judge(measured, now, self._window_s)
        if not 0.75 < measured / self.estimate < 1.33:
            self._steady_since = now
        self.estimate, self._progress = measured, 0.0
        # The longer a limit has stood still, the less often it is worth a 429 to test it.
        earned_s = (now - self._steady_since) / (10 if self._depressed else 3)
        requests = CREEP_REQUESTS / (4 if measured < self._best / 5 else 1)  # as when a neighbour crowds us out
        window_s = self._window_s if self._long_blocks > 1 else 0  # one long wait may have been an outage
        self._creep_s = max(CREEP_S, requests / measured, min(earned_s, MAX_CREEP_S), window_s)
