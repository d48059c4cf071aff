"""Freezing a study, and holding it to its lock afterwards."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from prober.errors import InputError, Problem
from prober.files.text import replace_file
from prober.study.gates import Gates
from prober.study.lock import Lock, LockDifference, changes, lock_lines, lock_of, lock_path, read_lock
from prober.study.study import Study
from prober.wording import say


def held_to_lock(study: Study) -> Study:
    """The study with what its lock vouches for. A change that would move a score is refused."""
    if (frozen := read_lock(study.path, study.spec)) is None:
        return study
    study = _with_defaults_of(frozen, study)
    now = lock_of(study.spec, study.samples)
    problems = _refusals(study.path, list(changes(study.path, study.spec, frozen, now)))
    deviations = _changed_states(frozen, now)
    notices = list(deviations)
    for name, source in now.sources.items():
        if name in frozen.sources:
            if source.private and not frozen.sources[name].private:
                notices.append(say("freeze.now_private", name=name))
        elif source.role == "test":
            problems.append(Problem(study.path, f"sources.{name}", say("freeze.test_source_not_frozen")))
        else:
            deviations.append(say("freeze.not_frozen", name=name))
            notices.append(say("freeze.not_frozen_advice", name=name))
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
    if frozen := read_lock(study.path, study.spec):
        study = _with_defaults_of(frozen, study)
    lock, added = lock_of(study.spec, study.samples), list[str]()
    if frozen:
        today = datetime.now(UTC).date()
        changed = list(changes(study.path, study.spec, frozen, lock))
        if changed and not (amend or "").strip():
            raise InputError(*_refusals(study.path, changed))
        if changed:
            added.append(say("freeze.amended", date=today, changes=[c.summary for c in changed], reason=amend))
        added += _changed_states(frozen, lock)
        added += [
            say("freeze.source_added", name=name, date=today)
            for name, source in lock.sources.items()
            if name not in frozen.sources and source.role == "test"
        ]
        lock.defaults, lock.amendments = frozen.defaults, list(dict.fromkeys([*frozen.amendments, *added]))
    replace_file(lock_path(study.path), lock_lines(lock, study.samples))
    return lock, added


def _with_defaults_of(lock: Lock, study: Study) -> Study:
    """A study keeps the gates that it was frozen with, also when prober's defaults change."""
    gates = Gates(**lock.defaults | study.spec.gates.model_dump(exclude_unset=True))
    return replace(study, spec=study.spec.model_copy(update={"gates": gates}))


def _refusals(study_path: Path, changed: list[LockDifference]) -> list[Problem]:
    if not changed:
        return []
    advice = Problem(lock_path(study_path), "", say("freeze.changed"))
    return [advice, *(problem for change in changed for problem in change.problems)]


def _changed_states(frozen: Lock, now: Lock) -> list[str]:
    """Sending other columns is a fair experiment on frozen labels, so it is recorded and not refused."""
    return [
        say("freeze.states", name=name)
        for name, was in frozen.sources.items()
        if (source := now.sources.get(name))
        and source.labels_sha256 == was.labels_sha256
        and source.states_sha256 != was.states_sha256
    ]
