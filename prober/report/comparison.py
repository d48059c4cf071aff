"""What `prober compare` prints."""

from collections.abc import Iterator

from rich.console import Console, RenderableType

from prober.report.render.console import STYLES, hanging, print_blocks, tables, text, width_of
from prober.report.render.grid import Cell, Grid, GridRow, absent, difference_cell, figure, rate_cell
from prober.report.sections.verdicts import DECISION_TONES
from prober.scorer.compare import Comparison, TargetComparison
from prober.scorer.metrics.results import Example
from prober.text import printable
from prober.wording import Words

EXAMPLES_SHOWN = 5


def print_comparison(comparison: Comparison) -> None:
    console = Console()
    targets = (_target(target, Words("en", "report"), width_of(console)) for target in comparison.targets.values())
    print_blocks(map(list, (_overlap(comparison), *targets)), console)


def _overlap(comparison: Comparison) -> Iterator[RenderableType]:
    counts = {
        "in both runs": comparison.shared,
        "only in the first": comparison.only_before,
        "only in the second": comparison.only_after,
        "left out because a label changed": comparison.relabelled,
    }
    yield text("Test samples: " + ", ".join(f"{count:,} {what}" for what, count in counts.items() if count))
    if comparison.reworded:
        yield text("Reworded: " + ", ".join(comparison.reworded))
    if sources := ", ".join(comparison.changed_sources):
        yield text(f"The states of {sources} differ between the runs; make sure that an id means the same sample.")


def _target(target: TargetComparison, words: Words, width: int) -> Iterator[RenderableType]:
    sides = (target.before, target.models_before), (target.after, target.models_after)
    yield text(" → ".join(f"{name} ({', '.join(models)})" if models else name for name, models in sides), "bold")
    yield text(f"Fixes {target.fixes:,}, breaks {target.breaks:,}, of {target.samples:,} samples that both finished.")
    yield from tables(_changes(target, words), width)
    for title, examples, total in (("Broken", target.broken, target.breaks), ("Fixed", target.fixed, target.fixes)):
        if shown := examples[:EXAMPLES_SHOWN]:
            yield text(f"{title} ({len(shown)} of {total:,}):")
            yield hanging([(text(example.sample), text(_line(example))) for example in shown])
    decision = words(f"decision.{target.decision}").upper()
    yield text("Verdict: ", "bold") + text(decision, f"bold reverse {STYLES[DECISION_TONES[target.decision]]}")
    yield hanging([(None, text(statement.text)) for statement in (*target.reasons, *target.next_steps)])


def _changes(target: TargetComparison, words: Words) -> Grid:
    rows = []
    for name, change in target.questions.items():
        pair = change.paired
        counts = figure(f"{pair.wins:,} / {pair.losses:,}") if pair else absent(words)
        rates = (rate_cell(rate, words) for rate in (change.before, change.after))
        rows.append(GridRow([Cell(name), *rates, counts, difference_cell(pair, words)]))
    return Grid([Cell(head) for head in ("", "Before", "After", "Fixes / breaks", "Difference")], rows)


def _line(example: Example) -> str:
    changes = "; ".join(
        f"{each.question}: {each.incumbent_answer or 'no answer'} → {each.answer or 'no answer'}"
        for each in example.readings
        if each.answer != each.incumbent_answer
    )
    state = " | ".join(example.state.values())
    return f"{printable(changes, 160)}  {printable(state, 80)}"
