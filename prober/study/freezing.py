"""Freezing a study, and holding it to its lock afterwards."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from prober.errors import InputError, Problem
from prober.files.text import replace_file
from prober.study.lock import Lock, LockDifference, changes, lock_lines, lock_of, lock_path, read_lock
from prober.study.study import Study

WAYS_ON = (
    "undo the change; or put label corrections in the table that `corrections` names; "
    "or accept it with `prober freeze --amend REASON`, which every later report will show"
)


def held_to_lock(study: Study) -> Study:
    """The study with what its lock vouches for. A change that would move a score is refused."""
    if (frozen := read_lock(study.path)) is None:
        return study
    now = lock_of(study.spec, study.samples)
    problems = _refusals(study.path, list(changes(study.path, study.spec, frozen, now)))
    deviations = _changed_states(frozen, now)
    notices = list(deviations)
    for name, source in now.sources.items():
        if name in frozen.sources:
            if source.private and not frozen.sources[name].private:
                notices.append(f"the lock still lists the labels of {name}, now private; run `prober freeze`")
        elif source.role == "test":
            cause = "this test source was added after freezing; run `prober freeze` to add it to the lock"
            problems.append(Problem(study.path, f"sources.{name}", cause))
        else:
            deviations.append(f"The source {name} is not frozen.")
            notices.append(f"the source {name} is not frozen; `prober freeze` adds it and leaves the rest as it is")
    if problems:
        raise InputError(*problems)
    return replace(
        study,
        frozen=True,
        deviations=[*study.deviations, *frozen.amendments, *deviations],
        notices=[*study.notices, *notices],
    )


def freeze_study(study: Study, amend: str | None = None) -> tuple[Lock, list[str]]:
    """Write the lock. Gives it back, with the amendments that this call added to it."""
    lock, added = lock_of(study.spec, study.samples), []
    if frozen := read_lock(study.path):
        today = datetime.now(UTC).date()
        changed = list(changes(study.path, study.spec, frozen, lock))
        if changed and not (amend or "").strip():
            raise InputError(*_refusals(study.path, changed))
        if changed:
            summaries = "; ".join(change.summary for change in changed)
            added.append(f"Frozen again on {today}: {summaries}. Reason: {amend}")
        added += _changed_states(frozen, lock)
        added += [
            f"The test source {name} was added on {today}, after the first freeze."
            for name, source in lock.sources.items()
            if name not in frozen.sources and source.role == "test"
        ]
        lock.amendments = list(dict.fromkeys([*frozen.amendments, *added]))
    replace_file(lock_path(study.path), lock_lines(lock, study.samples))
    return lock, added


def _refusals(study_path: Path, changed: list[LockDifference]) -> list[Problem]:
    if not changed:
        return []
    advice = Problem(lock_path(study_path), "", f"the study has changed since it was frozen: {WAYS_ON}")
    return [advice, *(problem for change in changed for problem in change.problems)]


def _changed_states(frozen: Lock, now: Lock) -> list[str]:
    """Sending other columns is a fair experiment on frozen labels, so it is recorded and not refused."""
    return [
        f"The text or options sent for {name} changed after its labels were frozen."
        for name, was in frozen.sources.items()
        if (source := now.sources.get(name))
        and source.labels_sha256 == was.labels_sha256
        and source.states_sha256 != was.states_sha256
    ]
