"""Finds an account's real request limit from its 429s, and follows it down and back up.

A 429 opens an *episode*: sending stops, and single probes go out at growing gaps until one is let in. At a refusal the
allowance is used up, so what the server accepted just before it measures the limit: over the last second if the
episode was short, and over the whole cycle if it was long, which is how a per-minute window shows itself. Sending
resumes just under that estimate, creeps up to it, and only then speeds up, which is how a raised limit is found.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from prober.run.pacing.noise import Noise
from prober.run.pacing.permit import Permit

MARGIN = 0.05  # how far under the estimate sending resumes
# Reaching a confirmed estimate again takes at least this long and this many requests, so that episodes stay rare.
CREEP_S, CREEP_REQUESTS = 1.5, 32
MAX_CREEP_S = MAX_GAP_S = 30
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
    probe: Permit | None = None
    about_rate: bool = False  # rather than, possibly, about requests in flight
    brief: bool = True  # every refusal said that a second's wait would do


class LimitFinder:
    def __init__(self, ceiling: float = math.inf) -> None:
        self.ceiling = ceiling
        self.estimate = math.inf
        self._best = 0.0  # the highest rate that the server has been seen to accept
        self._shared = False  # someone else is on this quota
        self._last_try = math.inf  # the estimate after the last search for a higher limit
        self._confirmed, self._steady_since = False, 0.0  # whether a search came back with the same estimate
        self._progress = 0.0  # 1 is back at the estimate
        self._creep_s = CREEP_S
        self._episode: _Episode | None = None
        self._cycle_began = -math.inf  # when the last episode ended
        self._window_s = 1.0
        self._long_blocks = 0
        self._last_block_s = self._last_gap_s = 0.0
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
        """A limit that was higher before, or that a neighbour is using, may come back: look for it more keenly."""
        return self.estimate < 0.6 * self._best or self._shared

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
            if (episode.about_rate or self.estimate < math.inf) and (measured := self._measure(episode)):
                self._revise(measured, episode, episode.probe.sent_at)
            self._episode, self._cycle_began = None, episode.probe.sent_at
        return undecided

    def sent(self, permit: Permit) -> None:
        if self._cycle_began == -math.inf:
            self._cycle_began = permit.sent_at
        self._accepted.append(permit.sent_at)
        self._noise.sent()
        if self._episode:
            self._episode.probe = permit
        elif self.estimate < math.inf:
            rate = self.rate
            clear = rate > 1.2 * self.estimate  # well past it and not refused: the limit has gone up, so hurry
            self._progress += 1 / (rate * (min(self._creep_s, max(CREEP_S, 6 / rate)) if clear else self._creep_s))

    def refused(
        self, permit: Permit, now: float, hint_s: float | None, *, retry: bool, suspect: bool, crowded: bool
    ) -> None:
        """A 429. A `retry`'s may follow its sample, so it opens no episode; a `crowded` one may not be about rate."""
        self._refusal_s = max(now - permit.sent_at, 0.8 * self._refusal_s)
        if self._episode is None and (retry or self._noise.explains_refusal()):
            return
        self.withdraw(permit)
        if permit.sent_at < self._cycle_began:
            return
        episode = self._episode = self._episode or self._open(permit.sent_at)
        episode.about_rate |= not crowded
        if suspect and episode.probe is permit:  # it would be refused anyway; let another sample probe
            episode.probe, episode.next_probe_at = None, now + episode.first_gap
        elif not episode.refusals or episode.probe is permit:
            self._wait_longer(episode, permit.sent_at, now, hint_s)

    def withdraw(self, permit: Permit) -> None:
        """The request did not use up any allowance."""
        at = bisect_left(self._accepted, permit.sent_at)
        if at < len(self._accepted) and self._accepted[at] == permit.sent_at:
            del self._accepted[at]

    def forget(self) -> None:
        """The refusals turned out to be about something other than rate."""
        self.estimate, self._episode = math.inf, None

    def _accepted_between(self, start: float, end: float) -> int:
        return bisect_left(self._accepted, end) - bisect_left(self._accepted, start - JITTER_S)

    def _open(self, began: float) -> _Episode:
        lately = self._accepted_between(began - 1, began)
        if self.ceiling < math.inf:  # with none stated, this may have been only a burst
            self._best = max(self._best, min(lately, self.ceiling))
        self._shared |= not self._accepted
        first_gap = max(1 / min(self.rate, max(1, lately)), self._last_block_s / 5)
        if self.estimate < math.inf and self._accepted_between(self._cycle_began, began) < 6:
            # The estimate lags a second behind a limit that has dropped; sit that second out.
            first_gap = max(first_gap, min(3 * self._last_gap_s, 0.25))
        self._last_gap_s = first_gap
        return _Episode(began, first_gap)

    def _wait_longer(self, episode: _Episode, sent_at: float, now: float, hint_s: float | None) -> None:
        gap = min(max(episode.first_gap * min(2**episode.refusals, 4), 0.4 * (now - episode.began)), MAX_GAP_S)
        episode.blocked_until = sent_at
        episode.brief &= hint_s is not None and hint_s <= 1
        if hint_s == 1:  # the least that the header can say, and usually far too long for the whole target
            gap = min(gap, max(1, gap / 4))
        elif hint_s:
            gap = hint_s
            if hint_s > 1:
                episode.about_rate, episode.blocked_until = True, sent_at + hint_s - 0.5
        episode.refusals += 1
        episode.probe, episode.next_probe_at = None, now + gap

    def _measure(self, episode: _Episode) -> float | None:
        """None if the episode says nothing about rate: an outage, a daily quota, or a neighbour's use."""
        end, blocked_s = episode.blocked_until, episode.blocked_until - episode.began
        self._last_block_s = 0
        if blocked_s <= LONG_BLOCK_S:
            span_s = self._window_s if episode.brief else max(self._window_s, math.ceil(1.5 / self.rate))
        elif episode.brief or blocked_s > MAX_WINDOW_S or self._accepted_between(self._cycle_began, end) < 3:
            self._last_block_s = 0 if episode.brief else min(blocked_s, MAX_WINDOW_S)
            return None
        else:
            self._long_blocks, self._last_block_s = self._long_blocks + 1, blocked_s
            self._window_s = span_s = min(end - self._cycle_began, 2 * MAX_WINDOW_S)
        if len(self._accepted) == MEMORY:
            span_s = min(span_s, max(end - self._accepted[0], 1e-3))
        # The floor is for a wait at the end of a long window that has not shown its length yet.
        floor = self._accepted_between(end - 5 * span_s, end) / 15
        accepted = max(floor, self._accepted_between(end - span_s, end))
        return accepted / span_s if accepted >= 1 else None

    def _revise(self, measured: float, episode: _Episode, now: float) -> None:
        # Within a second of the last cut the refusals are still those of the rate before it, so cuts do not compound.
        settling = now - self._cycle_began < 1 and self.estimate < math.inf
        measured = min(measured, self.estimate if settling else self.rate)
        if searched := self._progress >= 1:
            # A bucket lets a burst through, which looks like a higher limit. Once fooled, go by smaller steps.
            fooled = self.estimate < self._last_try and episode.refusals <= 2
            if fooled and self.estimate < measured < 2.2 * self.estimate:
                measured = self.estimate + (measured - self.estimate) / 6
            self._best, self._last_try = max(self._best, self.estimate), measured
        measured = self._noise.judge(measured, now, self._window_s)
        if 0.75 < measured / self.estimate < 1.33:
            self._confirmed |= searched
        else:
            self._confirmed, self._steady_since = False, now
        self.estimate, self._progress = measured, 0.0
        self._creep_s = self._creep_time(now)

    def _creep_time(self, now: float) -> float:
        """A new estimate is tested soon. The longer one has stood, the less often that is worth a 429."""
        requests = CREEP_REQUESTS / (1 if self._confirmed and not self._depressed else 4)
        earned_s = min((now - self._steady_since) / (10 if self._depressed else 3), MAX_CREEP_S)
        window_s = self._window_s if self._long_blocks > 1 else 0  # one long wait may have been an outage
        return max(CREEP_S, requests / self.estimate, earned_s, window_s)
