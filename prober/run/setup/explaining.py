"""What the user is told before anything is sent: which answers are reused, which are asked for, and why."""

from collections.abc import Iterator
from contextlib import suppress

from prober.errors import InputError
from prober.run.setup.earlier import EarlierRun
from prober.run.setup.planning import RunPlan
from prober.run.setup.resume import ANSWERED
from prober.store.writer import is_locked
from prober.wording import say


def explain(plan: RunPlan) -> Iterator[str]:
    """Says nothing of a study's first run, where there is nothing to reuse."""
    if plan.options.stage or not plan.earlier:
        return
    for name in plan.ready:
        if not plan.prepared[name].replayed:
            yield _reuse(plan, name)
            yield from _other_server(plan, name)
    origins = [
        run for run in plan.earlier if run is not plan.resumed and any(run in o for o in plan.trials.origins.values())
    ]
    yield from (say("reuse.still_running", folder=run.folder.path) for run in origins if is_locked(run.folder))
    yield from _tuning(plan)


def _reuse(plan: RunPlan, name: str) -> str:
    reused, missing = plan.manifest.targets[name].reused, sum(plan.passes) - plan.have(name)
    count = plan.trials.finished[name].count(plan.passes, ANSWERED)
    if not (reused and count):
        return (
            say("reuse.all_sent", name=name, sent=missing, why=_why(plan, name))
            if missing
            else say("reuse.only_failures", name=name)
        )
    first, last = (f"{date[:10]} {date[11:16]}" for date in (reused.first, reused.last))
    when = say("reuse.at" if first == last else "reuse.between", first=first, last=last)
    if not missing:
        return say("reuse.all_reused", name=name, count=count, when=when)
    return say("reuse.some_reused", name=name, count=count, when=when, sent=missing, why=_why(plan, name))


def _why(plan: RunPlan, name: str) -> str:
    trials, last = plan.trials, plan.earlier[0]
    if plan.manifest.fresh and not plan.resumed:
        return say("reuse.why.fresh" if plan.options.fresh else "reuse.why.new_out")
    if name in trials.other_context:
        return say("reuse.why.context")
    if name in trials.outdated:
        return trials.outdated[name]
    same = [run for run in plan.earlier if name in run.names and not run.question_changes]
    if not same:
        if last.question_changes:
            return last.question_changes[0]
        return last.target_change(name) if name in last.manifest.targets else say("reuse.why.new_target")
    if not any(run is plan.resumed or run.can_vouch_for(name) for run in same):
        return say("reuse.why.unseen_code")
    if not all(_can_read(same[0], source, plan) for source in same[0].manifest.sources):
        return say("reuse.why.other_key")
    with suppress(InputError, OSError):  # the plan has a notice about a damaged folder
        if new := len(plan.study.samples) - sum(row is not None for row in same[0].rows.values()):
            return say("reuse.why.new_samples", count=new)
    return say("reuse.why.not_asked")


def _can_read(run: EarlierRun, source: str, plan: RunPlan) -> bool:
    now = plan.study.spec.sources.get(source)
    return now is None or run.can_read(source, now_private=now.private)


def _other_server(plan: RunPlan, name: str) -> Iterator[str]:
    for run in plan.trials.origins[name][:1]:
        before, now = run.manifest.targets[run.names[name]].endpoint, plan.prepared[name].endpoint
        if before != now and plan.prepared[name].traits.api:
            yield say("reuse.other_port", name=name, before=before, now=now)


def _tuning(plan: RunPlan) -> Iterator[str]:
    tuned = {name: set(rows) for name, rows in plan.history.tuned_on.items() if name in plan.ready}
    if not tuned:
        return
    spec, samples = plan.study.spec, plan.study.samples
    roles = [spec.sources[source].role for source in samples.sources()]
    tested = {position for position, row in enumerate(samples.rows) if roles[row] == "test"}
    for name, seen in tuned.items():
        if not spec.targets[name].declared_change:
            left = len(tested - seen)
            yield say("reuse.tuned" if left else "reuse.all_tuned", name=name, seen=len(tested) - left, left=left)
