"""One target's share of an invocation: its jobs, its pool and its figures so far."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import anyio
from structlog.typing import FilteringBoundLogger

from prober.records import Trial
from prober.run.caps.budget import Budget
from prober.run.caps.meter import Meter
from prober.run.job import Job
from prober.run.pacing.pacer import Pacer
from prober.run.pacing.throttle import Throttle
from prober.run.pool import Pool
from prober.run.requests import Requests
from prober.run.setup.opening import OpenRun
from prober.run.setup.readiness import passes_of
from prober.run.setup.resume import UNAVAILABLE
from prober.store.privacy import remove_text
from prober.study.targets import HttpTarget
from prober.targets.base import Failure, Reply, Target


class TargetRun:
    def __init__(
        self,
        run: OpenRun,
        name: str,
        *,
        pacer: Pacer,
        budget: Budget,
        log: FilteringBoundLogger,
        keep: Callable[[Trial], bool],
    ) -> None:
        study, finished, passes = run.study, run.finished[name], passes_of(run.study, run.options)
        spec = study.spec.targets[name]
        self.name, self.prepared, self.log = name, run.prepared[name], log.bind(target=name)
        self.planned, self.unavailable = sum(passes), finished.count(passes, UNAVAILABLE)
        self.done = self.taken = finished.count(passes)
        self._requests, self._keep = Requests(study), keep
        self._private = {name for name, source in study.spec.sources.items() if source.private}
        self._plain_api = isinstance(spec, HttpTarget) or spec.kind == "local"
        self._missing = finished.missing(passes)
        self.throttle = Throttle(spec, pacer, self.log, hosted=self.prepared.hosted)
        self.meter = Meter(spec.price, budget, free=spec.kind == "local")
        # A program's last words may be about an earlier sample, which was private.
        unquoted = set(study.spec.sources) if self._private and spec.kind == "command" else self._private
        self.pool = Pool(spec, self.throttle, self.meter, self.log, self._deliver, unquoted)
        if finished.answered_position is not None:
            self.pool.control = self._job(finished.answered_position, 1)
        self._last_look = anyio.current_time(), 0, self.done
        self._pace = 0.0  # trials a second, smoothed

    @property
    def unfinished(self) -> bool:
        return self.done < self.planned

    async def drive(self, target: Target) -> None:
        self._last_look = anyio.current_time(), 0, self.done
        await (self.pool.replay if self.prepared.replayed else self.pool.drain)(target, self._jobs())

    def progress(self) -> dict[str, Any]:
        """The fields of a progress event; the rate is that since the last one."""
        now, (then, sent, done) = anyio.current_time(), self._last_look
        self._last_look, seconds = (now, self.throttle.sent, self.done), max(now - then, 0.25)
        self._pace += ((self.done - done) / seconds - self._pace) * (0.2 if self._pace else 1)
        limit = self.throttle.pacer.limit
        limit_rps = min(limit.estimate, limit.ceiling)
        return {
            "done": self.done,
            "planned": self.planned,
            "rate": round((self.throttle.sent - sent) / seconds, 1),
            "throttled": self.throttle.throttled,
            "unavailable": self.unavailable,
            "spend": self.meter.spend and round(self.meter.spend, 6),
            "eta_s": round((self.planned - self.done) / self._pace) if self._pace > 1e-6 else None,
            "limit_rps": round(limit_rps, 2) if limit_rps < math.inf else None,
            "in_flight": self.throttle.in_flight,
        }

    def _jobs(self) -> Iterator[Job]:
        for position, repeat in self._missing:
            self.taken += 1
            yield self._job(position, repeat)

    def _job(self, position: int, repeat: int) -> Job:
        request, tokens = self._requests.at(position, repeat)
        return Job(request, tokens + self.prepared.overhead_tokens)

    def _deliver(self, job: Job, outcome: Reply | Failure) -> None:
        trial, private = job.trial(self.name, outcome), job.request.source in self._private
        if private:
            remove_text(trial, job.request.questions)
        if self._plain_api and trial["tool_calls"] is None:
            trial["tool_calls"] = 0
        if not self._keep(trial):
            return
        self.done += 1
        if isinstance(outcome, Failure):
            self.unavailable += 1
            sample = None if private else job.request.sample
            self.log.warning("trial.unavailable", source=job.request.source, sample=sample, reason=outcome.reason)
