"""One target's share of an invocation: its jobs, its pool and its figures so far."""

import math
from typing import Any

import anyio
from structlog.typing import FilteringBoundLogger

from prober.records import LEFT_PENDING, Trial
from prober.run.caps.budget import Budget
from prober.run.caps.meter import Meter
from prober.run.clock import Clock
from prober.run.job import Job
from prober.run.keeper import Keeper
from prober.run.pacing.pacer import Pacer
from prober.run.pacing.throttle import Throttle
from prober.run.pool import Pool
from prober.run.requests import Requests
from prober.run.setup.estimate import estimate_run
from prober.run.setup.opening import OpenRun
from prober.run.setup.readiness import passes_of
from prober.run.setup.resume import UNAVAILABLE
from prober.store.manifest import Stop
from prober.store.privacy import remove_text
from prober.targets.base import Failure, Fault, Reply, Request, Target


class TargetRun:
    def __init__(
        self,
        run: OpenRun,
        name: str,
        *,
        pacer: Pacer,
        budget: Budget,
        clock: Clock,
        keeper: Keeper,
        log: FilteringBoundLogger,
    ) -> None:
        study, finished, passes = run.study, run.finished[name], passes_of(run.study, run.options)
        spec, prepared = study.spec.targets[name], run.prepared[name]
        self.name, self.prepared, self.log = name, prepared, log.bind(target=name)
        self.planned, self.unavailable = sum(passes), finished.count(passes, UNAVAILABLE)
        self.done = keeper.taken[name] = had = finished.count(passes)
        self._requests, self._keeper = Requests(study), keeper
        self._private = {name for name, source in study.spec.sources.items() if source.private}
        self._unquoted = set(study.spec.sources) if self._private and spec.traits.remembers else self._private
        self._missing = iter(finished.missing(passes))
        self.throttle = Throttle(spec, pacer)
        self.meter = Meter(
            budget,
            spec.price,
            free=spec.traits.free,
            max_output_tokens=prepared.max_output_tokens,
            estimate=lambda: estimate_run(study, {name: prepared}, run.options, {name: had})[name].cost,
        )
        self.pool = Pool(spec, self, self.throttle, self.meter, clock, self.log)
        if finished.answered_position is not None:
            self.pool.attempts.control = self._job(finished.answered_position, 1)
        self._warned: set[str] = set()
        self._cut: Failure | None = None  # of a prompt that the server cut
        self._last_look = anyio.current_time(), 0, self.done
        self._pace = 0.0  # trials a second, smoothed

    @property
    def unfinished(self) -> bool:
        return self.done < self.planned

    async def drive(self, target: Target) -> None:
        self._last_look = anyio.current_time(), 0, self.done
        await (self.pool.replay if self.prepared.traits.replayed else self.pool.drain)(target)

    def close(self) -> None:
        """Puts the folder's record right, once no target writes trials any more. Raises OSError."""
        if self.pool.left:
            self._keeper.keep_spending(
                [self._trial(job, Failure(Fault.SAMPLE, LEFT_PENDING)) for job in self.pool.left]
            )
        if queued := self.pool.attempts.queued():
            self._keeper.withdraw_latency(self.name, (job.request for job in queued))
        if self._cut and (count := self._keeper.withdraw_cut(self.name, self._cut)):
            self.unavailable += count
            self.log.warning("answers.withdrawn", count=count, reason=self._cut.reason)
            self.log.info("progress", **self.progress())

    def take(self) -> Job | None:
        if (missing := next(self._missing, None)) is None:
            return None
        self._keeper.taken[self.name] += 1
        return self._job(*missing)

    def must_wait(self) -> bool:
        return self._keeper.must_wait(self.name)

    def keep(self, job: Job, outcome: Reply | Failure) -> Stop | None:
        if self._keeper.keep(self._trial(job, outcome)):
            self.done += 1
            if isinstance(outcome, Failure):
                self._note_unavailable(job.request, outcome)
        return self._keeper.stop_for(self.name)

    def progress(self) -> dict[str, Any]:
        """The fields of a progress event; the rate is that since the last one."""
        now, (then, sent, done) = anyio.current_time(), self._last_look
        self._last_look, seconds = (now, self.throttle.sent, self.done), max(now - then, 0.25)
        self._pace += ((self.done - done) / seconds - self._pace) * (0.2 if self._pace else 1)
        limit_rps = min(self.throttle.pacer.limit.estimate, self.throttle.pacer.ceiling)
        return {
            "done": self.done,
            "planned": self.planned,
            "rate": round((self.throttle.sent - sent) / seconds, 1),
            "throttled": self.throttle.throttled,
            "unavailable": self.unavailable,
            "spend": self.meter.spend and round(self.meter.spend, 6),
            "eta_s": round((self.planned - self.done) / self._pace) if self._pace > 1e-6 else None,
            "limit_rps": round(limit_rps, 2) if limit_rps < math.inf else None,
            "in_flight": self.pool.in_flight,
        }

    def _trial(self, job: Job, outcome: Reply | Failure) -> Trial:
        trial = job.trial(self.name, outcome)
        if job.request.source in self._private:
            remove_text(trial, job.request.questions)
        if trial["tool_calls"] is None and self.prepared.traits.sees_only_request:
            trial["tool_calls"] = 0
        return trial

    def _note_unavailable(self, request: Request, failure: Failure) -> None:
        self.unavailable += 1
        if failure.reason == "prompt_cut":
            self._cut = failure
        # A file's gaps are no news: one warning for each reason will do.
        if not (self.prepared.traits.replayed and failure.reason in self._warned):
            self._warned.add(failure.reason)
            sample = None if request.source in self._private else request.sample
            self.log.warning("trial.unavailable", source=request.source, sample=sample, reason=failure.reason)

    def _job(self, position: int, repeat: int) -> Job:
        request, tokens = self._requests.at(position, repeat)
        return Job(request, tokens + self.prepared.overhead_tokens, request.source in self._unquoted)
