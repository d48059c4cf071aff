"""Everything that is checked about the targets and options before a run may touch the disk or the network."""

from collections.abc import Mapping

from prober.errors import InputError, Problem
from prober.run.options import RunOptions
from prober.study.study import Study
from prober.targets.registry import Prepared, prepare
from prober.text import suggest
from prober.wording import say


def prepare_targets(study: Study, options: RunOptions) -> dict[str, Prepared]:
    """The selected targets, each ready or, if optional, blocked."""
    targets = study.spec.targets
    problems = [
        Problem(study.path, "--target", say("running.no_target", name=name, hint=suggest(name, targets)))
        for name in options.targets
        if name not in targets
    ]
    if options.repeats < 1 or (options.limit is not None and options.limit < 1):
        problems.append(Problem(study.path, "", say("running.at_least_one")))
    if not 0 < options.repeat_share <= 1:
        problems.append(Problem(study.path, "--repeat-share", say("running.bad_share")))
    for cap in ("max_cost", "max_tokens", "max_seconds"):
        if (amount := getattr(options, cap)) is not None and not amount >= 0:
            problems.append(Problem(study.path, f"--{cap.replace('_', '-')}", say("running.bad_cap")))
    if options.early_stop and not any(spec.replaces for spec in targets.values()):
        problems.append(Problem(study.path, "--early-stop", say("running.no_candidate")))
    prepared = {}
    for name in (name for name in targets if not options.targets or name in options.targets):
        try:
            prepared[name] = prepare(study, name)
        except InputError as error:
            problems += error.problems
            continue
        if (blocked := prepared[name].blocked) and not targets[name].optional:
            problems.append(Problem(study.path, f"targets.{name}", say("running.required_target", why=blocked)))
    if problems:
        raise InputError(*problems)
    return prepared


def notices_of(study: Study, prepared: Mapping[str, Prepared]) -> list[str]:
    return [*study.notices, *(notice for target in prepared.values() for notice in target.notices)]


def passes_of(study: Study, options: RunOptions) -> list[int]:
    """How many samples, from the start of the stored order, each repeat asks about."""
    first = min(len(study.samples), options.limit or len(study.samples))
    return [first] + [max(1, round(first * options.repeat_share))] * (options.repeats - 1)
