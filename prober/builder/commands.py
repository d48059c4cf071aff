"""What the commands that call a writer or a reviewer do, and what they tell the user."""

from collections.abc import Generator, Iterator
from pathlib import Path

from prober.builder.card import outcomes, show_rate
from prober.builder.pipeline import Build
from prober.builder.prompt_sheets import export_plan, export_review
from prober.builder.publish import publish
from prober.builder.recipe import load_recipe
from prober.builder.rows import dispute_lines, rejection_lines
from prober.builder.tally import STALE, Tally, tally, written_counts
from prober.files.problems import first_few
from prober.files.text import replace_file
from prober.records import Rate
from prober.run.options import RunOptions
from prober.study.targets import RecordedTarget
from prober.wording import say

Lines = Iterator[str]


def write(path: Path, options: RunOptions, export: Path | None, parts: int) -> Lines:
    build = Build.start(load_recipe(path), options)
    yield from _write(build)
    if export:
        notes = {item: f"{why.reason} {why.detail}".rstrip() for item, why in build.rejected.items()}
        wanting = [*build.unwritten, *(item for item in build.items if item.id in notes)]
        yield export_plan(build.recipe, wanting, export, parts, notes)


def review(path: Path, options: RunOptions, export: Path | None, parts: int) -> Lines:
    build = Build.start(load_recipe(path), options)
    if not export:
        build.check_reviewer()
    yield from _write(build)
    target = build.recipe.spec.reviewer.target
    if not export or (isinstance(target, RecordedTarget) and target.path.exists()):
        yield from _review(build)
    if export:
        requests = [candidate.request for candidate in build.unreviewed]
        yield export_review(build.recipe, requests, export, parts)


def finish(path: Path, options: RunOptions, *, accept_disputes: bool, accept_quotas: bool, replace: bool) -> Lines:
    build = Build.start(load_recipe(path), options)
    build.check_reviewer()
    yield from _write(build)
    figures = yield from _review(build)
    written = publish(build, figures, accept_disputes=accept_disputes, accept_quotas=accept_quotas, replace=replace)
    yield from (
        say("corpus.step.deviation", text=line) for line in (figures.dispute_failure, *figures.quota_failures) if line
    )
    yield from (say("corpus.step.wrote", path=file) for file in written)


def _write(build: Build) -> Lines:
    build.write()
    counts, rejections = written_counts(build)
    yield from _notices(build)
    yield from _rates(outcomes(counts))
    yield from _rates(rejections, "  ")
    yield from _keep(build, "rejected.jsonl", rejection_lines(build))
    if "duplicate" in rejections and not build.recipe.spec.repeatable_words:
        yield say("corpus.step.no_repeats")
    personal = [item for item, why in build.rejected.items() if why.personal]
    target = build.recipe.spec.writer.target
    if personal and isinstance(target, RecordedTarget):
        yield say("corpus.step.personal", name=target.path.name, items=first_few(personal))


def _review(build: Build) -> Generator[str, None, Tally]:
    build.review()
    figures = tally(build)
    yield from _notices(build)
    yield from _rates(
        outcomes({name: figures.counts[name] for name in (STALE, "unreviewed", "disputed") if name in figures.counts})
    )
    yield from _rates(figures.disputes_by_label, "  ")
    yield from _keep(build, "disputed.jsonl", dispute_lines(build))
    yield from _rates(outcomes({"agreed": figures.counts["agreed"]}))
    return figures


def _notices(build: Build) -> Lines:
    yield from (say("corpus.step.note", text=notice) for notice in build.runner.notices)
    build.runner.notices.clear()


def _rates(rates: dict[str, Rate], indent: str = "") -> Lines:
    return (indent + say("corpus.step.rate", name=name, rate=show_rate(rate)) for name, rate in rates.items())


def _keep(build: Build, name: str, content: bytes) -> Lines:
    replace_file(path := build.runner.folder / name, [content])
    if content:
        yield say("corpus.step.see", path=path)
