"""Running an audit's stages through the engine, one run folder each, under one set of caps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from prober.audit.experiments.cells import read_cells
from prober.audit.load import Audit
from prober.audit.plan import (
    DRAFTS,
    PAIRS,
    PLANTED,
    REPEATED,
    AuditFolder,
    AuditPlan,
    PlannedTarget,
    review_stage,
    rewrite_stage,
)
from prober.audit.studies import gives_remarks, review_state, review_study, rewrite_state, rewrite_study
from prober.errors import InputError, Problem
from prober.files.text import refusal
from prober.run.options import RunOptions, RunResult
from prober.run.setup.readiness import prepare_targets
from prober.run.stages import StageRunner
from prober.store.folder import RunFolder
from prober.store.manifest import Stop
from prober.store.search import named_folders, new_folder
from prober.study.study import Study
from prober.study.targets import CommandTarget, Prompted
from prober.wording import say

# The other causes concern one target, and the rest of the audit goes on without it.
ENDS_THE_INVOCATION = ("interrupted", "cap", "disk")


def check_audit(audit: Audit) -> AuditPlan:
    """The plan with its critics and writers, each checked against its questions and the environment."""
    problems: list[Problem] = []
    notices = list(audit.plan.notices)

    def checked(table: str, name: str, study: Study, *, remarks: bool = False) -> dict[str, PlannedTarget]:
        try:
            prepared = prepare_targets(study, RunOptions())[name]
        except InputError as error:
            problems.extend(replace(p, place=p.place.replace("targets.", f"{table}.", 1)) for p in error.problems)
            return {}
        notices.extend(prepared.notices)
        target, setting = study.spec.targets[name], None
        if isinstance(target, CommandTarget):
            setting = (
                say("audit.record.empty_folder")
                if target.empty_folder
                else str((target.cwd or audit.path.parent).resolve())
            )
        if (
            table == "critics"
            and audit.instructions
            and isinstance(target, Prompted)
            and (target.prompt or target.prompt_file)
        ):
            notices.append(say("audit.run.own_prompt", name=name))
        return {name: PlannedTarget(target.kind, setting, remarks, prepared.identity, prepared.blocked)}

    critics: dict[str, PlannedTarget] = {}
    writers: dict[str, PlannedTarget] = {}
    any_text = next(iter(audit.planted.values()), None) or next((draft.text for draft in audit.plan.drafts), "")
    any_states = audit.paired or {"any": review_state(audit, any_text, next(iter(audit.columns)))}
    for name in audit.spec.critics:
        study = review_study(audit, name, any_states)
        critics |= checked("critics", name, study, remarks=gives_remarks(audit, name))
    for name in audit.spec.writers:
        writers |= checked("writers", name, rewrite_study(audit, name, {"any": {"draft": any_text, "feedback": ""}}))
    if problems:
        raise InputError(*problems)
    return audit.plan.model_copy(update={"critics": critics, "writers": writers, "notices": notices})


def run_audit(audit: Audit, options: RunOptions, announce: Callable[[str], None]) -> RunResult:
    """Run or resume. `announce` is told of each stage as it starts."""
    plan = check_audit(audit)
    folder = AuditFolder(options.out) if options.out else _default_folder(plan, options.results)
    if folder.plan_path.exists():
        earlier = folder.plan()
        if conflict := plan.conflict_with(earlier):
            raise refusal(folder.path, say("audit.folder.other_audit", conflict=conflict))
        folder.save_plan(plan.keeping_results_of(earlier))
    elif folder.path.is_dir() and any(folder.path.iterdir()):
        raise refusal(folder.path, say("audit.folder.not_empty"))
    else:
        folder.save_plan(plan)

    invocation = _Invocation(audit, plan, folder, StageRunner(options), announce)
    for critic in plan.critics:
        invocation.run_critic(critic)
    blocked = {name: one.blocked for name, one in (plan.writers | plan.critics).items() if one.blocked}
    stops = {name: stop for (_, name), stop in invocation.stops.items()}
    return RunResult(folder.path, stops, blocked, plan.notices, invocation.runner.cost, invocation.runner.tokens)


def _default_folder(plan: AuditPlan, results: Path) -> AuditFolder:
    """The newest that this audit can resume, or a new one."""
    for folder in map(AuditFolder, named_folders(results, plan.name)):
        try:
            earlier = folder.plan()
        except InputError:
            continue
        if earlier.name == plan.name and not plan.conflict_with(earlier):
            return folder
    return AuditFolder(new_folder(results, plan.name))


@dataclass
class _Invocation:
    audit: Audit
    plan: AuditPlan
    folder: AuditFolder
    runner: StageRunner
    announce: Callable[[str], None]
    stops: dict[tuple[str, str], Stop] = field(default_factory=dict)  # by role and name

    def run_critic(self, critic: str) -> None:
        if self.plan.critics[critic].blocked:
            return
        audit, design = self.audit, self.plan.experiments
        planted = {name: review_state(audit, text, name) for name, text in audit.planted.items()}
        # Pairs and planting come first because the findings rest on them, should a cap cut the audit short.
        self._review(critic, PAIRS, audit.paired)
        self._review(critic, PLANTED, planted, design.repeats)
        self._review(critic, DRAFTS, {one.id: review_state(audit, one.text, one.id) for one in self.plan.drafts})
        self._review(critic, REPEATED, {t.id: planted[t.id] for t in self.plan.repeated}, design.same_text_repeats)
        for writer, participant in self.plan.writers.items():
            for round_ in range(1, design.rounds + 1) if not participant.blocked else ():
                self._rewrite(critic, writer, round_)

    def _rewrite(self, critic: str, writer: str, round_: int) -> None:
        # The cells that are due, and those that the stage already has: the engine lets a stage grow, never shrink.
        states = {
            cell.id: rewrite_state(self.audit, replace(cell, versions=cell.versions[:round_]))
            for cell in read_cells(self.folder, self.plan, critic, writer)
            if cell.rounds_asked >= round_
        }
        if states:
            stage = self.folder.stage(critic, rewrite_stage(writer, round_))
            self._run(("writer", writer), rewrite_study(self.audit, writer, states), stage, 1)
        written = {
            cell.id: review_state(self.audit, cell.versions[round_].text, cell.draft)
            for cell in read_cells(self.folder, self.plan, critic, writer)
            if len(cell.versions) > round_ and cell.versions[round_].words
        }
        self._review(critic, review_stage(writer, round_), written)

    def _review(self, critic: str, stage: str, states: Mapping[str, dict[str, Any]], repeats: int = 1) -> None:
        if states:
            study = review_study(self.audit, critic, states)
            self._run(("critic", critic), study, self.folder.stage(critic, stage), repeats)

    def _run(self, who: tuple[str, str], study: Study, stage: RunFolder, repeats: int) -> None:
        if who in self.stops or any(stop.cause in ENDS_THE_INVOCATION for stop in self.stops.values()):
            return
        critic, count = stage.path.parent.name, len(study.samples)
        self.announce(say("audit.run.started", critic=critic, stage=stage.path.name, count=count, repeats=repeats))
        if stop := self.runner.run(study, stage, repeats).stops.get(who[1]):
            self.stops[who] = stop
