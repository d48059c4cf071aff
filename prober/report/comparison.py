"""What `prober compare` prints."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Table

from prober.report.console import hanging, print_blocks, text
from prober.scorer.compare import Change, Comparison, TargetComparison
from prober.scorer.results import Estimate, Example
from prober.text import printable

EXAMPLES_SHOWN = 5
COLOURS = {"adopt": "green", "reject": "red", "insufficient_data": "yellow"}


def print_comparison(comparison: Comparison) -> None:
    print_blocks(map(list, (_overlap(comparison), *map(_target, comparison.targets.values()))), Console())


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


def _target(target: TargetComparison) -> Iterator[RenderableType]:
    sides = (target.before, target.models_before), (target.after, target.models_after)
    yield text(" → ".join(f"{name} ({', '.join(models)})" for name, models in sides), "bold")
    yield text(f"Fixes {target.fixes:,}, breaks {target.breaks:,}, of {target.samples:,} samples that both finished.")
    table = Table("Question", "Before", "After", "Fixes", "Breaks", "Points (90% interval)", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for name, change in target.questions.items():
        table.add_row(text(name), _share(change.before), _share(change.after), *_difference(change))
    yield table
    yield text("Verdict: ") + text(target.decision.replace("_", " "), f"bold {COLOURS[target.decision]}")
    yield hanging([(None, text(statement.text)) for statement in (*target.reasons, *target.next_steps)])
    for title, examples, total in (("Broken", target.broken, target.breaks), ("Fixed", target.fixed, target.fixes)):
        if shown := examples[:EXAMPLES_SHOWN]:
            yield text(f"{title} ({len(shown)} of {total:,}):")
            yield hanging([(text(example.sample), text(_line(example))) for example in shown])


def _share(rate: Estimate | None) -> str:
    return f"{rate.share:.1%} ({rate.hits:,}/{rate.total:,})" if rate else "n/a"


def _difference(change: Change) -> tuple[str, str, str]:
    if not (pair := change.paired):
        return "n/a", "n/a", "n/a"
    points = f"{100 * pair.difference:+.1f} ({100 * pair.low:+.1f} to {100 * pair.high:+.1f})"
    return f"{pair.wins:,}", f"{pair.losses:,}", points


def _line(example: Example) -> str:
    changes = "; ".join(
        f"{each.question}: {each.incumbent_answer or 'no answer'} → {each.answer or 'no answer'}"
        for each in example.readings
        if each.answer != each.incumbent_answer
    )
    state = " | ".join(example.state.values())
    return f"{printable(changes, 160)}  {printable(state, 80)}"
