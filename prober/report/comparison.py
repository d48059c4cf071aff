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
from prober.wording import Words, chosen_language, say

EXAMPLES_SHOWN = 5


def print_comparison(comparison: Comparison, require: str | None = None) -> None:
    """A drift check leaves the verdict out: it has too few samples for one."""
    console, words = Console(), Words(chosen_language(), "report")
    drift_only = require == "no_drift"
    targets, closing = list(comparison.targets.values()), list[RenderableType]()
    if drift_only:
        targets, closing = comparison.watched, list(_not_watched(comparison))
    elif len(targets) > 1 and not require:
        alike = [name for name, each in comparison.targets.items() if each.identical and each.drift.status != "found"]
        targets = [each for name, each in comparison.targets.items() if name not in alike]
        closing = [text(say("verdict.compare.identical", targets=alike))] if alike else []
    blocks = (list(_target(target, words, width_of(console), drift_only)) for target in targets)
    print_blocks([list(_overlap(comparison)), *blocks, closing], console)


def _not_watched(comparison: Comparison) -> Iterator[RenderableType]:
    yield from (text(say("verdict.drift.replayed", target=name)) for name in comparison.replayed)
    yield from (text(say("verdict.drift.unasked", target=name), "bold") for name in comparison.unasked)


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
    if target.chosen:
        yield text(say("verdict.compare.chosen", count=target.chosen))
    if target.changed:
        yield text(say("verdict.compare.changed", count=target.changed))
    yield from tables(_changes(target, words), width)
    if moves := target.moves[:EXAMPLES_SHOWN]:
        yield text(say("verdict.compare.moves", shown=len(moves), total=len(target.moves)))
        yield hanging([(text(f"{m.samples:,} ×"), text(_change(m.question, m.before, m.after))) for m in moves])
    for title, examples, total in (
        ("broken", target.broken, target.breaks),
        ("fixed", target.fixed, target.fixes),
        ("unsettled", target.unsettled, target.changed),
    ):
        if shown := examples[:EXAMPLES_SHOWN]:
            yield text(say(f"verdict.compare.{title}", shown=len(shown), total=total))
            yield hanging([(text(example.sample), text(_line(example))) for example in shown])
    if drift_only or target.drift.status == "found":
        yield from (text(reason.text, "bold") for reason in target.drift.reasons)
    if drift_only:
        yield from (text(caveat.text, "yellow") for caveat in target.drift.caveats)
    else:
        decision, tone = say(f"verdict.decision.{target.decision}").upper(), DECISION_TONES[target.decision]
        yield text(say("verdict.compare.verdict"), "bold") + text(decision, f"bold reverse {STYLES[tone]}")
        yield hanging([(None, text(each.text)) for each in (*target.reasons, *target.next_steps, *target.caveats)])


def _changes(target: TargetComparison, words: Words) -> Grid:
    rows = []
    for name, change in target.questions.items():
        if not (change.before or change.after):
            continue
        pair = change.paired
        counts = figure(f"{pair.wins:,} / {pair.losses:,}") if pair else absent(words)
        rates = (rate_cell(rate, words) for rate in (change.before, change.after))
        rows.append(GridRow([Cell(name), *rates, counts, difference_cell(pair, words)]))
    heads = (say(f"verdict.compare.head_{name}") for name in ("before", "after", "tally", "difference"))
    return Grid([Cell(""), *map(Cell, heads)], rows)


def _line(example: Example) -> str:
    changes = "; ".join(
        _change(each.question, each.incumbent_answer, each.answer)
        for each in example.readings
        if each.answer != each.incumbent_answer
    )
    state = " | ".join(example.state.values())
    return f"{printable(changes, 160)}  {printable(state, 80)}"


def _change(question: str, before: str | None, after: str | None) -> str:
    none = say("verdict.compare.no_answer")
    return f"{question}: {before or none} → {after or none}"
