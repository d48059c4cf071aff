"""What `prober compare` prints."""

from collections.abc import Iterator

from rich.console import Console, RenderableType

from prober.report.render.console import STYLES, hanging, print_blocks, tables, text, width_of
from prober.report.render.figures import period
from prober.report.render.grid import Cell, Grid, GridRow, absent, difference_cell, figure, rate_cell
from prober.report.sections.verdicts import DECISION_TONES
from prober.scorer.compare import Comparison, TargetComparison
from prober.scorer.metrics.results import Example
from prober.text import printable
from prober.wording import Words, own_language, say

EXAMPLES_SHOWN = 5


def print_comparison(comparison: Comparison, *, drift_only: bool = False) -> None:
    """A drift check leaves the verdict out: it has too few samples for one."""
    console = Console()
    words = Words(own_language() or "en", "report")
    targets = (_target(target, words, width_of(console), drift_only) for target in comparison.targets.values())
    print_blocks(map(list, (_overlap(comparison), *targets)), console)


def _overlap(comparison: Comparison) -> Iterator[RenderableType]:
    counts = {name: getattr(comparison, name) for name in ("shared", "only_before", "only_after", "relabelled")}
    told = [say(f"verdict.compare.{name}", count=count) for name, count in counts.items() if count]
    yield text(say("verdict.compare.samples", counts=told))
    if comparison.reworded:
        yield text(say("verdict.compare.reworded", questions=comparison.reworded))
    if comparison.changed_sources:
        yield text(say("verdict.compare.changed_sources", sources=comparison.changed_sources))


def _target(target: TargetComparison, words: Words, width: int, drift_only: bool) -> Iterator[RenderableType]:
    sides = (target.before, target.models_before), (target.after, target.models_after)
    yield text(" → ".join(f"{name} ({', '.join(models)})" if models else name for name, models in sides), "bold")
    if target.answered:
        yield text(say("verdict.compare.answered", when=period(*target.answered)))
    yield text(say("verdict.compare.tally", fixes=target.fixes, breaks=target.breaks, samples=target.samples))
    if target.changed:
        yield text(say("verdict.compare.changed", count=target.changed))
    yield from tables(_changes(target, words), width)
    for title, examples, total in (("broken", target.broken, target.breaks), ("fixed", target.fixed, target.fixes)):
        if shown := examples[:EXAMPLES_SHOWN]:
            yield text(say(f"verdict.compare.{title}", shown=len(shown), total=total))
            yield hanging([(text(example.sample), text(_line(example))) for example in shown])
    if drift_only or target.drift.status == "found":
        yield from (text(reason.text, "bold") for reason in target.drift.reasons)
    if not drift_only:
        decision, tone = say(f"verdict.decision.{target.decision}").upper(), DECISION_TONES[target.decision]
        yield text(say("verdict.compare.verdict"), "bold") + text(decision, f"bold reverse {STYLES[tone]}")
        yield hanging([(None, text(each.text)) for each in (*target.reasons, *target.next_steps, *target.caveats)])


def _changes(target: TargetComparison, words: Words) -> Grid:
    rows = []
    for name, change in target.questions.items():
        pair = change.paired
        counts = figure(f"{pair.wins:,} / {pair.losses:,}") if pair else absent(words)
        rates = (rate_cell(rate, words) for rate in (change.before, change.after))
        rows.append(GridRow([Cell(name), *rates, counts, difference_cell(pair, words)]))
    heads = (say(f"verdict.compare.head_{name}") for name in ("before", "after", "tally", "difference"))
    return Grid([Cell(""), *map(Cell, heads)], rows)


def _line(example: Example) -> str:
    none = say("verdict.compare.no_answer")
    changes = "; ".join(
        f"{each.question}: {each.incumbent_answer or none} → {each.answer or none}"
        for each in example.readings
        if each.answer != each.incumbent_answer
    )
    state = " | ".join(example.state.values())
    return f"{printable(changes, 160)}  {printable(state, 80)}"
