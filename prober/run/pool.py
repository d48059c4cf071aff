"""One target's bounded worker pool: it takes jobs in order, and sees each through its attempts."""

import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio
from anyio.abc import TaskGroup
from structlog.typing import FilteringBoundLogger
from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_exponential, wait_random

from prober.run.caps.meter import Meter
from prober.run.job import Job
from prober.run.pacing.permit import Permit
from prober.run.pacing.throttle import Throttle
from prober.run.retry import RetryDecision, RetryPolicy
from prober.store.manifest import Stop
from prober.study.targets import TargetSpec
from prober.targets.base import Failure, Fault, Reply, Target
from prober.targets.http.faults import ADVICE

BACKOFF = wait_exponential(multiplier=0.1, max=1.5) + wait_random(0, 0.25)
# This many rejections before any answer mean that the request is at fault, not the samples.
REJECTIONS_BEFORE_ANY_ANSWER = 25
FAILURES_A_CONTROL = 4  # lone requests that fail in a row, before asking whether only bad samples are left
FRESH_BEFORE_RETRIES = 8
OUTSIZED_ATTEMPTS = 60
WAIT_POLL_S = 0.01


@dataclass(eq=False, slots=True)
class _Worker:
    scope: anyio.CancelScope
    in_flight: bool = False
    has_slot: bool = False


class _Stopped(Exception):
    """The job in hand stays pending."""


class Pool:
    def __init__(
        self,
        spec: TargetSpec,
        throttle: Throttle,
        meter: Meter,
        log: FilteringBoundLogger,
        deliver: Callable[[Job, Reply | Failure], None],
        private: set[str],
    ) -> None:
        self.stop: Stop | None = None
        self.control: Job | None = None  # the longest sample that the target has answered
        self.must_wait: Callable[[], bool] | None = None  # before it takes another job
        self._spec, self._throttle, self._meter, self._log = spec, throttle, meter, log
        self._deliver, self._private = deliver, private
        self._workers: set[_Worker] = set()
        # Beyond those in flight, workers only sit out backoffs.
        self._max_workers = 2 * throttle.window.ceiling + 64
        self._hiring = self._exhausted = False
        self._rejections = self._lone_failures = 0
        self._starting: anyio.CancelScope | None = None

    def halt(self, cause: Literal["account", "unreachable", "patience", "cap"] | Stop, message: str = "") -> None:
        """Send nothing more; what is in flight finishes."""
        if self.stop is None:
            self.stop = cause if isinstance(cause, Stop) else Stop(cause=cause, message=message)
        if self._starting:
            self._starting.cancel()
        for worker in self._workers:
            if not worker.in_flight:
                worker.scope.cancel()

    def crashed(self, bug: Exception) -> None:
        """A bug stops its own target alone. Its message is not kept, since it may quote a key or a private sample."""
        stack = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(bug.__traceback__)]
        self._log.error("target.crashed", error=type(bug).__name__, stack=stack)
        self.halt("unreachable", f"prober itself failed, which is a bug: {type(bug).__name__} at {stack[-1]}")

    def starting(self) -> anyio.CancelScope:
        """A scope to start the target in. Until the first job is taken, a halt cancels it."""
        self._starting = anyio.CancelScope()
        if self.stop:
            self._starting.cancel()
        return self._starting

    async def drain(self, target: Target, jobs: Iterator[Job]) -> None:
        self._target, self._jobs, self._starting = target, jobs, None
        async with anyio.create_task_group() as group:
            self._group: TaskGroup = group
            self._hire()

    async def replay(self, target: Target, jobs: Iterator[Job]) -> None:
        """Answers from a file need no pacing, timing or second try."""
        self._starting = None
        for number, job in enumerate(jobs):
            if number % 50 == 0:
                await anyio.lowlevel.checkpoint()
            if self.stop:
                return
            outcome: Reply | Failure
            try:
                outcome = await target.answer(job.request)
            except Failure as failure:
                outcome = failure
            job.attempts, job.usage = 1, outcome.usage
            self._deliver(job, outcome)

    def _hire(self) -> None:
        """Workers are started one at a time while slots are free, so that there are never thousands in waiting."""
        if not (self._hiring or self._exhausted or self.stop or len(self._workers) >= self._max_workers):
            self._hiring = True
            self._group.start_soon(self._work)

    async def _work(self) -> None:
        self._hiring = False
        slots, worker = self._throttle.slots, _Worker(anyio.CancelScope())
        self._workers.add(worker)
        try:
            with worker.scope:
                while not self.stop and (worker.has_slot or slots.available_tokens > 0):
                    if self.must_wait and self.must_wait():
                        self._release(worker)
                        await anyio.sleep(WAIT_POLL_S)
                        continue
                    if (job := next(self._jobs, None)) is None:
                        self._exhausted = True
                        break
                    self._deliver(job, await self._see_through(worker, job))
                    # Keeping the slot is quicker; it is given up for a waiting retry, or a smaller window.
                    if slots.available_tokens < 0 or self._throttle.retries_waiting:
                        self._release(worker)
        except _Stopped:
            pass
        except Exception as bug:
            self.crashed(bug)
        finally:
            self._release(worker)
            self._workers.discard(worker)
        if not self._workers:
            self._hire()

    async def _see_through(self, worker: _Worker, job: Job) -> Reply | Failure:
        answers_before = self._throttle.health.answers
        outcome = await self._attempt(worker, job, suspect=False)
        if isinstance(outcome, Reply):
            return outcome
        return await self._retry(worker, job, outcome, RetryPolicy(self._spec.attempts, answers_before))

    async def _retry(self, worker: _Worker, job: Job, first: Failure, policy: RetryPolicy) -> Reply | Failure:
        """Only a sample that has failed pays for the retry machinery."""
        last: Reply | Failure | None = None

        async def needs_another_try() -> bool:
            nonlocal last
            last = first if last is None else await self._attempt(worker, job, suspect=policy.suspect)
            return isinstance(last, Failure) and await self._rule(worker, job, last, policy) is RetryDecision.RETRY

        def wait(state: RetryCallState) -> float:
            return BACKOFF(state) + ((isinstance(last, Failure) and last.retry_after_s) or 0)

        async def back_off(seconds: float) -> None:
            self._release(worker)
            self._hire()
            job.backoff_s += seconds
            await anyio.sleep(seconds)
            # Until something is answered, a fresh sample says more than this one would: a few may be bad.
            while self.control is None and not self._exhausted and len(self._workers) < FRESH_BEFORE_RETRIES:
                self._hire()
                await anyio.sleep(10 * WAIT_POLL_S)

        await AsyncRetrying(retry=retry_if_result(bool), wait=wait, sleep=back_off)(needs_another_try)
        return last or first

    async def _rule(self, worker: _Worker, job: Job, failure: Failure, policy: RetryPolicy) -> RetryDecision:
        health = self._throttle.health
        if job.request.source in self._private:
            failure.detail = ADVICE.get(failure.reason, "")
        cause = ": ".join(filter(None, (failure.reason, failure.detail)))
        self._log.info("attempt.failed", reason=failure.reason, fault=failure.fault.name.lower(), attempt=job.attempts)
        if failure.fault is Fault.ACCOUNT:
            self.halt("account", cause)
            raise _Stopped
        decision = policy.rule(failure.fault, health.answers, target_down=health.down_since is not None)
        if decision is RetryDecision.CONTROL and self._may_be_crowded_out(job, failure):
            decision = RetryDecision.RETRY
        elif decision is RetryDecision.CONTROL and not self.stop:
            decision = policy.after_control(answered=await self._control_is_answered(worker, job))
        elif decision is RetryDecision.RETRY and not self.stop and self._in_doubt(failure):
            answered = await self._control_is_answered(worker, job)
            if answered and failure.fault is Fault.THROTTLED:
                self._throttle.pacer.limit.forget()  # there was allowance left, so these 429s measured no limit
        if decision is RetryDecision.GIVE_UP:
            self._rejections += failure.fault is Fault.SAMPLE and failure.usage is None and self.control is None
            if self._rejections >= REJECTIONS_BEFORE_ANY_ANSWER and self.control is None:
                self.halt("account", f"the first {self._rejections} requests were all rejected; {cause}")
            return decision
        # One request's timeout may be its sample's doing.
        if health.out_of_patience(anyio.current_time(), failure) and (self._throttle.sent > 1 or failure.retry_after_s):
            if health.answers or failure.fault is Fault.THROTTLED:
                self.halt("patience", f"no answer within its patience of {self._spec.patience_s:g} s; {cause}")
            else:
                self.halt("unreachable", f"it never answered; {cause}")
        if self.stop:
            raise _Stopped
        return RetryDecision.RETRY

    def _may_be_crowded_out(self, job: Job, failure: Failure) -> bool:
        """Under a token limit a short control fits where a long sample does not, and so proves nothing."""
        outsized = self.control is not None and job.size > 2 * self.control.size
        busy = not self._exhausted and job.attempts < OUTSIZED_ATTEMPTS
        return failure.fault is Fault.THROTTLED and outsized and busy

    def _in_doubt(self, failure: Failure) -> bool:
        """Whether what looks like an outage has to be told from having only bad samples left."""
        if failure.fault is Fault.INVALID or (failure.retry_after_s or 0) > 1:
            return False
        if not failure.retry_after_s and self._throttle.health.out_of_patience(anyio.current_time(), failure):
            return True
        held_up = self._throttle.health.down_since is not None or failure.fault is Fault.THROTTLED
        self._lone_failures += held_up and self._throttle.in_flight == 0
        return self._lone_failures >= FAILURES_A_CONTROL

    async def _control_is_answered(self, worker: _Worker, job: Job) -> bool:
        """Sent straight after the failure, so that an allowance cannot have refilled in between."""
        if self.control is None:
            return False
        self._lone_failures = 0
        control = Job(self.control.request, self.control.size)
        outcome = await self._send(worker, control, self._throttle.jump_the_line(control.size), suspect=False)
        job.add_usage(control.usage)
        self._log.info("control.sent", answered=isinstance(outcome, Reply))
        return isinstance(outcome, Reply)

    async def _attempt(self, worker: _Worker, job: Job, *, suspect: bool) -> Reply | Failure:
        throttle, queued = self._throttle, anyio.current_time()
        if not worker.has_slot:
            await throttle.take_slot()
            worker.has_slot = True
        permit = await throttle.admit(job.size)
        job.queue_s += permit.sent_at - queued
        if throttle.slots.available_tokens > 0:
            self._hire()
        return await self._send(worker, job, permit, suspect=suspect)

    async def _send(self, worker: _Worker, job: Job, permit: Permit, *, suspect: bool) -> Reply | Failure:
        throttle, meter = self._throttle, self._meter
        if not self.stop and (overrun := meter.overrun_by(permit.tokens)):
            self.halt("cap", overrun)
        if self.stop:
            raise _Stopped
        reserved = meter.reserve(permit.tokens)
        outcome: Reply | Failure | None = None
        worker.in_flight = True
        job.attempts += 1
        with anyio.CancelScope(deadline=permit.sent_at + self._spec.timeout_s):
            started = time.perf_counter()  # the loop's own clock counts only whole milliseconds
            try:
                outcome = await self._target.answer(job.request)
                job.latency_s = time.perf_counter() - started
            except Failure as failure:
                outcome = failure
        worker.in_flight = False
        outcome = outcome or Failure(Fault.TRANSIENT, "timeout", f"no reply within {self._spec.timeout_s:g} s")
        job.add_usage(outcome.usage)
        meter.settle(reserved, outcome.usage, answered=isinstance(outcome, Reply))
        if isinstance(outcome, Reply):
            self._lone_failures = 0
            if self.control is None or job.size > self.control.size:
                self.control = job
            throttle.answered(permit, outcome)
        else:
            throttle.failed(permit, outcome, retry=job.attempts > 1, suspect=suspect)
        return outcome

    def _release(self, worker: _Worker) -> None:
        if worker.has_slot:
            worker.has_slot = False
            self._throttle.slots.release()
