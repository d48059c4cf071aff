"""Seeing a job through its attempts, and finding out whose fault a failure is.

One rule says whose fault a failure is. If it repeats, and a request sent after it is answered, the fault is the
sample's. If the control, a request that was answered before, fails too, the fault is the target's, and the sample
stays pending.
"""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial

import anyio
from structlog.typing import FilteringBoundLogger

from prober.run.caps.meter import Meter, may_be_billed
from prober.run.clock import Clock
from prober.run.health import IN_A_ROW, REJECTIONS, WEIGHTS, Health
from prober.run.job import Job
from prober.run.pacing.permit import Permit
from prober.run.pacing.throttle import Throttle
from prober.run.retry import Rejections, retrying
from prober.run.workers import POLL_S, Stopped, Worker, Workers
from prober.store.manifest import Stop
from prober.study.targets import TargetSpec
from prober.targets.base import Failure, Fault, Reply, Target
from prober.targets.http.faults import advice
from prober.wording import say

TELLING_ATTEMPTS = 2  # after this many, a sample's failures say little about the target
OUTSIZED_ATTEMPTS = 60
CHECKS_UNDER_A_LIMIT = 6  # there the control may get in by chance, with allowance that has just come free
LONGEST_WINDOW_S = 70  # 429s that outlast a minute's limit have another cause, such as an empty account
FIRST_ANSWERS = 1000  # a queue shows within these
# What is left of these may do for a short request and not for a long one, which is no fault of its sample.
ALLOWANCES = ("no_credit", "daily_limit")


class Attempts:
    target: Target  # set once it has started

    def __init__(
        self,
        spec: TargetSpec,
        workers: Workers,
        throttle: Throttle,
        meter: Meter,
        clock: Clock,
        log: FilteringBoundLogger,
        *,
        held_back: Callable[[], bool],
    ) -> None:
        """`held_back` says whether fresh jobs have to wait."""
        self.control: Job | None = None  # the longest sample that the target has answered
        self.shortfall: Stop | None = None  # why jobs were left pending while others went on
        self._spec, self._workers, self._throttle, self._meter = spec, workers, throttle, meter
        self._clock, self._log, self._held_back = clock, log, held_back
        self._health, self._rejections = Health(spec.patience_s), Rejections(spec.attempts)
        self._shortest: Job | None = None  # of the answered samples
        self._first_answers: list[tuple[Job, Permit]] = []  # they may turn out to have queued
        self._singled_out = False  # the control was answered while samples got only 429s
        self._line, self._now = asyncio.Lock(), asyncio.get_running_loop().time
        self._outage_logged, self._lone_refusals, self._logged_estimate = False, 0, math.inf

    def queued(self) -> list[Job]:
        """Jobs that were given a latency before the server's queue came to light."""
        self._throttle.window.look_back()
        return [job for job, permit in self._first_answers if self._throttle.window.waited(permit)]

    async def see_through(self, worker: Worker, job: Job, failure: Failure) -> Reply | Failure | None:
        """An answer, or a failure that has been shown to be the sample's own. None leaves the job pending."""
        outcome = await self._try_again(worker, job, failure)
        if isinstance(outcome, Reply):
            self._rejections.passed(failure)
            return outcome
        self._rejections.lasted(outcome)
        if outcome.fault is Fault.ACCOUNT and outcome.reason in ALLOWANCES:
            self.shortfall = self._stop_for(outcome)
            return None
        return outcome

    async def _try_again(self, worker: Worker, job: Job, failure: Failure) -> Reply | Failure:
        """Until the job is answered, or has failed often enough while others are answered."""
        health, needed, known = self._health, self._rejections.needed, [failure]

        async def attempt() -> Reply | Failure:
            return known.pop() if known else await self.attempt(worker, job)

        def target_down() -> bool:
            return health.failed_probes > 1

        tries = retrying(self._spec.attempts, partial(self._back_off, worker, job), target_down)
        while True:
            outcome: Reply | Failure = await tries(attempt)
            failures = 1
            while (
                isinstance(outcome, Failure) and not target_down() and await self._others_answer(worker, job, outcome)
            ):
                if failures >= max(needed(outcome), self._checks(job, outcome)):
                    return outcome
                least = failures + 1
                while isinstance(outcome, Failure) and failures < max(needed(outcome), least) and not target_down():
                    failures, outcome = failures + 1, await self.attempt(worker, job)
            if isinstance(outcome, Reply):
                return outcome
            await self._back_off(worker, job, outcome.retry_after_s or 0)

    def _checks(self, job: Job, failure: Failure) -> int:
        """How many times a job has to fail while another is answered."""
        if failure.fault is Fault.THROTTLED:
            return CHECKS_UNDER_A_LIMIT if self._throttle.pacer.limit.estimate < math.inf else 2
        # A failure among other failures may have been the end of an outage, so it has to happen once more.
        return 1 if self._health.failed_alone(job.turn) else 2

    async def _back_off(self, worker: Worker, job: Job, seconds: float) -> None:
        if self._workers.stop:
            raise Stopped
        job.backoff_s += seconds
        await self._workers.stand_aside(worker, seconds)
        # Until something is answered, a fresh sample says more than this one would: it may be a bad one.
        while self.control is None and self._workers.has_fresh_jobs:
            await self._workers.stand_aside(worker, 10 * POLL_S)

    async def _others_answer(self, worker: Worker, job: Job, failure: Failure) -> bool:
        """Whether the target answers a request sent after this job's failure. The control is the last resort."""
        health, throttle = self._health, self._throttle
        if self._workers.stop:
            raise Stopped
        if failure.fault is Fault.THROTTLED:
            # Sent at once, so that no allowance can refill in between. Under a token limit a short control fits
            # where a long sample does not, and so proves nothing while other samples compete.
            outsized = self.control and job.size > 2 * self.control.size and job.attempts < OUTSIZED_ATTEMPTS
            return not (outsized and not self._workers.exhausted) and await self._control_is_answered(worker, job)
        last_sent = throttle.sent  # one that is already on its way may have reached the server before the failed one
        while health.answered_turn <= last_sent and (throttle.open or self._workers.has_fresh_jobs):
            if self.control and (health.down_since is not None or self._held_back()):
                break
            await self._workers.stand_aside(worker, POLL_S + throttle.window.unqueued_s / 10)
        if health.answered_turn <= last_sent:
            if self.control is None and failure.fault in WEIGHTS:
                self._give_up(failure)
            await self._workers.take_slot(worker)
            async with self._line:
                if health.answered_turn <= last_sent and not health.failed_probes:
                    await self._control_is_answered(worker, job)
        return health.answered_turn > last_sent

    async def _control_is_answered(self, worker: Worker, job: Job) -> bool:
        if (sample := self.control) is None:
            return False
        control = Job(sample.request, sample.size, sample.private)
        await self._wait_for_budget(control)
        outcome = await self._send(worker, control, self._throttle.jump_the_line(control.size))
        job.add_usage(control.usage)
        job.unmetered += control.unmetered
        self._log.info("control.sent", answered=isinstance(outcome, Reply))
        if self._workers.stop:
            raise Stopped
        if isinstance(outcome, Reply):
            return True
        if (
            outcome.fault in WEIGHTS
            and may_be_billed(outcome)
            and self._shortest
            and self._shortest.request is not sample.request
        ):
            # The model read it and gave no answer, which may be that sample's own doing.
            self.control = self._shortest
            return await self._control_is_answered(worker, job)
        if outcome.fault is not Fault.THROTTLED:
            self._health.doubt(self._now())
            self._log_outage(outcome)
        if self._health.out_of_patience(self._now(), outcome):
            self._give_up(outcome)
        return False

    async def attempt(self, worker: Worker, job: Job) -> Reply | Failure:
        throttle, queued = self._throttle, self._now()
        if not worker.has_slot:
            await self._workers.take_slot(worker)
        async with self._line:
            if self._health.down_since is not None:
                await self._wait_to_probe(worker, job)
            # A slot that was taken before the window shrank does not entitle its holder to overfill it.
            while len(throttle.open) >= throttle.slots.total_tokens:
                await anyio.sleep(POLL_S / 5 + throttle.window.unqueued_s / 100)
            if self._meter.capped:
                await self._wait_for_budget(job)
            permit = await throttle.admit(job.size)
        job.queue_s += permit.sent_at - queued
        if throttle.slots.available_tokens > 0:
            self._workers.hire()
        outcome = await self._send(worker, job, permit)
        if isinstance(outcome, Failure):
            await self._consider(worker, job, outcome)
        return outcome

    async def _wait_to_probe(self, worker: Worker, job: Job) -> None:
        """While the target is in doubt, the control and the waiting samples take turns, at growing gaps."""
        health = self._health
        while health.down_since is not None:
            if (delay := health.next_probe_at - self._now()) > 0:
                await anyio.sleep(min(delay, 10 * POLL_S))
                continue
            health.probed(self._now())
            if self.control is None or health.probes % 2 == 0:
                return
            await self._control_is_answered(worker, job)

    async def _wait_for_budget(self, job: Job) -> None:
        while self._meter.capped and self._meter.must_wait(job.size):
            await anyio.sleep(POLL_S / 5 + self._throttle.window.unqueued_s / 100)

    async def _consider(self, worker: Worker, job: Job, failure: Failure) -> None:
        """Whether a sample's failure puts the target in doubt. With no control, it may have to stop it."""
        health, throttle, now = self._health, self._throttle, self._now()
        self._log.info("attempt.failed", reason=failure.reason, fault=failure.fault.name.lower(), attempt=job.attempts)
        if self._workers.stop:
            raise Stopped
        spent = health.out_of_patience(now, failure)
        if self.control is None and failure.fault in WEIGHTS:
            if health.rejections >= REJECTIONS:
                self._give_up(failure)
        elif spent and (failure.retry_after_s or 0) > 1:
            self._give_up(failure)
        elif spent and self.control is None:
            # One request's timeout may be its sample's doing, and a slow answer may be on its way.
            if throttle.sent > 1 and (health.down_since is not None or not throttle.open):
                self._give_up(failure)
        elif failure.fault is Fault.THROTTLED:
            if health.failing_s(now) > LONGEST_WINDOW_S:
                self._log_outage(failure)
            # When only samples that always get a 429 are left, they look like a limit.
            last_ones = self._workers.exhausted or self._singled_out or not health.answered_turn
            self._lone_refusals += last_ones and not throttle.open and (failure.retry_after_s or 0) <= 1
            if spent or self._lone_refusals >= IN_A_ROW:
                self._lone_refusals = 0
                if await self._control_is_answered(worker, job):
                    self._singled_out = True
                    throttle.pacer.limit.forget()
        elif spent or health.in_a_row(job.turn) >= IN_A_ROW:
            health.doubt(now)
            if self.control is None:
                self._log_outage(failure)

    def _give_up(self, failure: Failure) -> None:
        self._workers.halt(self._stop_for(failure))
        raise Stopped

    def _stop_for(self, failure: Failure) -> Stop:
        cause = (
            say("run.stop.cause", reason=failure.reason, detail=failure.detail) if failure.detail else failure.reason
        )
        if failure.fault is Fault.ACCOUNT:
            return Stop(cause="account", message=cause)
        if failure.fault is Fault.INVALID:
            return Stop(cause="account", message=say("run.stop.unusable", cause=cause))
        if failure.fault is Fault.SAMPLE:
            return Stop(cause="account", message=say("run.stop.rejected", cause=cause))
        if (wait_s := failure.retry_after_s or 0) > self._spec.patience_s:
            return Stop(cause="patience", message=say("run.stop.long_wait", seconds=wait_s, cause=cause))
        if self._health.answered_turn or failure.fault is Fault.THROTTLED:
            return Stop(cause="patience", message=say("run.stop.patience", seconds=self._spec.patience_s, cause=cause))
        return Stop(cause="unreachable", message=say("run.stop.never_answered", cause=cause))

    async def _send(self, worker: Worker, job: Job, permit: Permit) -> Reply | Failure:
        meter, deadlines = self._meter, self._clock.deadlines
        if meter.capped:
            if meter.must_wait(job.size):  # another target took the room while this one waited for its turn
                await self._wait_for_budget(job)
                permit.sent_at = self._now()
            job.request.max_output_tokens = meter.max_output_tokens
        if not self._workers.stop and (refusal := meter.refusal(job.size)):
            self._workers.halt(Stop(cause="cap", message=refusal))
        if self._workers.stop:
            raise Stopped
        reserved = meter.reserve(job.size)
        outcome: Reply | Failure | None = None
        worker.in_flight, job.turn, job.attempts = True, permit.turn, job.attempts + 1
        with anyio.CancelScope(deadline=permit.sent_at + self._spec.timeout_s) as deadline:
            deadlines.add(deadline)
            started = time.perf_counter()  # the loop's own clock counts only whole milliseconds
            try:
                outcome = await self.target.answer(job.request)
                job.latency_s = time.perf_counter() - started
            except Failure as failure:
                outcome = failure
            finally:
                deadlines.discard(deadline)
        worker.in_flight = False
        outcome = outcome or Failure(Fault.TRANSIENT, "timeout", say("run.timeout", seconds=self._spec.timeout_s))
        job.add_usage(outcome.usage)
        meter.settle(reserved, outcome)
        if isinstance(outcome, Reply):
            self._answered(job, permit, outcome)
        else:
            self._failed(job, permit, outcome)
        return outcome

    def _answered(self, job: Job, permit: Permit, reply: Reply) -> None:
        throttle, failing_s = self._throttle, self._outage_logged and self._health.failing_s(permit.sent_at)
        if self.control is None or job.size > self.control.size:
            self.control = job
        if self._shortest is None or job.size < self._shortest.size:
            self._shortest = job
        timed = self._clock.ran_since(permit.sent_at)
        throttle.answered(permit, reply, timed=timed)
        if not timed or throttle.window.waited(permit):
            job.latency_s = None
        elif len(self._first_answers) < FIRST_ANSWERS:
            self._first_answers.append((job, permit))
        self._health.answered(permit)
        if self._outage_logged and self._health.down_since is None:
            self._outage_logged = False
            self._log.info("outage.ended", seconds=round(failing_s, 1))
        if (estimate := throttle.pacer.limit.estimate) != self._logged_estimate:
            self._logged_estimate = estimate
            self._log.info("limit.found", requests_per_s=round(estimate, 2) if estimate < math.inf else None)

    def _failed(self, job: Job, permit: Permit, failure: Failure) -> None:
        job.unmetered += failure.usage is None and may_be_billed(failure)
        if job.private:
            failure.detail = advice(failure.reason)
        telling = job.attempts <= TELLING_ATTEMPTS
        limited = self._throttle.failed(permit, failure, telling=telling)
        self._health.failed(permit, self._now(), failure, telling=telling and not limited)

    def _log_outage(self, failure: Failure) -> None:
        if not self._outage_logged:
            self._outage_logged = True
            self._log.warning("outage.began", reason=failure.reason, message=failure.detail)
