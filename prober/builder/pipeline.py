"""The steps of a build, each resting on the one before."""

import re
from dataclasses import dataclass, field, replace

from prober.builder.ids import digest
from prober.builder.plan import Item, make_plan
from prober.builder.recipe import Recipe
from prober.builder.repeat_rule import keep_rule, with_earlier_rule
from prober.builder.requests import reviewer_sample, writer_questions, writer_sample
from prober.builder.screen import Rejection, screen
from prober.builder.spec import BuildSpec
from prober.builder.stages import Runner, Stage
from prober.files.tables import read_rows
from prober.records import Rate, Sample, Value
from prober.run.options import RunOptions
from prober.study.targets import RecordedTarget
from prober.study.values import is_right

_QUOTED = re.compile(r'"([^"]*)"|“([^“”]*)”|「([^「」]*)」|«([^«»]*)»')


@dataclass(frozen=True, slots=True)
class Candidate:
    """A reply that passed the screen."""

    item: Item
    text: str
    request: Sample  # all that the reviewer is given


@dataclass(frozen=True, slots=True)
class Dispute:
    candidate: Candidate
    reviewed: dict[str, Value | None]
    questions: list[str]  # those on which the two differ


@dataclass
class Build:
    """Every planned item ends in exactly one of unwritten, rejected, unreviewed, disputes and agreed."""

    recipe: Recipe
    runner: Runner
    items: list[Item]
    writer: Stage | None = None
    reviewer: Stage | None = None
    unwritten: list[Item] = field(default_factory=list)
    rejected: dict[str, Rejection] = field(default_factory=dict)
    candidates: list[Candidate] = field(default_factory=list)
    unreviewed: list[Candidate] = field(default_factory=list)
    disputes: list[Dispute] = field(default_factory=list)
    agreed: list[Candidate] = field(default_factory=list)
    # Shown, because rewriting the disputed replies would otherwise lower the dispute rate unseen.
    stale_reviews: Rate | None = None

    @classmethod
    def start(cls, recipe: Recipe, options: RunOptions) -> "Build":
        runner = Runner(recipe, options)
        return cls(with_earlier_rule(recipe, runner.folder), runner, make_plan(recipe))

    def check_reviewer(self) -> None:
        """Before the writer is paid. Recorded reviews cannot be checked until there are replies."""
        target, first = self.recipe.spec.reviewer.target, self.items[0]
        if not isinstance(target, RecordedTarget):
            self.runner.check(
                "reviewer", target, self.recipe.questions, [reviewer_sample(self.recipe, first.prompt, "…")]
            )

    def write(self) -> None:
        recipe, spec = self.recipe, self.recipe.spec
        samples = [writer_sample(recipe, item) for item in self.items]
        if not spec.writer.target.traits.replayed:
            # An added kind's wording is not in the folder's name, so a change to it must give new samples.
            added = spec.added_kinds
            samples = [
                replace(sample, id=f"{item.id}-{digest(sample.state)[:8]}") if item.kind in added else sample
                for item, sample in zip(self.items, samples, strict=True)
            ]
        keep_rule(recipe, self.runner.folder)
        self.writer = self.runner.run("writer", spec.writer.target, writer_questions(recipe), samples, _wording(spec))
        replies = {
            item.id: _unwrapped(str(answers[spec.text] or ""))
            for item, sample in zip(self.items, samples, strict=True)
            if (answers := self.writer.answers.get(sample.id)) is not None
        }
        self.unwritten = [item for item in self.items if item.id not in replies]
        self.rejected = screen(recipe, self.items, replies)
        self.unreviewed = self.candidates = [
            Candidate(item, replies[item.id], reviewer_sample(recipe, item.prompt, replies[item.id]))
            for item in self.items
            if item.id in replies and item.id not in self.rejected
        ]

    def review(self) -> None:
        """One blind reading a reply. It is final: a dispute is never put to anyone again."""
        if not self.candidates:
            return
        recipe = self.recipe
        requests = sorted((candidate.request for candidate in self.candidates), key=lambda request: request.id)
        target = recipe.spec.reviewer.target
        if isinstance(target, RecordedTarget):
            # The review of a reply that has since been rewritten or rejected is no mistake.
            target = target.model_copy(update={"skip_unknown_samples": True})
            self.stale_reviews = _stale_reviews(target, {request.id for request in requests})
        self.reviewer = self.runner.run("reviewer", target, recipe.questions, requests)
        self.unreviewed = []
        for candidate in self.candidates:
            if (reviewed := self.reviewer.answers.get(candidate.request.id)) is None:
                self.unreviewed.append(candidate)
                continue
            labels = recipe.labels[candidate.item.kind]
            differing = [name for name in labels if not is_right(recipe.questions[name], labels[name], reviewed[name])]
            if differing:
                self.disputes.append(Dispute(candidate, reviewed, differing))
            else:
                self.agreed.append(candidate)


def _wording(spec: BuildSpec) -> tuple[list[str | None], list[str]]:
    """What starts a new run when it changes. Kinds and personas that only additions use do not."""
    added = spec.added_kinds
    briefs = [kind.brief for name, kind in spec.kinds.items() if name not in added]
    return briefs, [one.voice for one in spec.personas.values() if not (one.fits and added.issuperset(one.fits))]


def _stale_reviews(target: RecordedTarget, current: set[str]) -> Rate | None:
    column = target.columns.sample or "sample"
    reviewed = {str(row.get(column) or row.get("id")).strip() for row in read_rows(target.path, [column])}
    stale = len(reviewed - current)
    return Rate(stale, len(reviewed), "recorded reviews") if stale else None


def _unwrapped(reply: str) -> str:
    """Models like to put a message in quotes, which its sender would not."""
    quoted = _QUOTED.fullmatch(reply := reply.strip())
    return "".join(quoted.groups("")).strip() if quoted else reply
