"""What `prober compare` prints."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from prober.scorer.compare import Change, Comparison, TargetComparison
from prober.scorer.results import Estimate, Example
from prober.text import printable

EXAMPLES_SHOWN = 5
COLOURS = {"adopt": "green", "reject": "red", "insufficient_data": "yellow"}


def print_comparison(comparison: Comparison) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    notes = {
        "in both runs": comparison.shared,
        "only in the first": comparison.only_before,
        "only in the second": comparison.only_after,
        "left out because a label changed": comparison.relabelled,
    }
    console.print("Test samples: " + ", ".join(f"{count:,} {what}" for what, count in notes.items() if count))
    if comparison.reworded:
        console.print(printable("Reworded: " + ", ".join(comparison.reworded)))
    if comparison.changed_sources:
        sources = printable(", ".join(comparison.changed_sources))
        console.print(f"The states of {sources} differ between the runs; make sure that an id means the same sample.")
    for target in comparison.targets.values():
        _print_target(console, target)


def _print_target(console: Console, target: TargetComparison) -> None:
    sides = (target.before, target.models_before), (target.after, target.models_after)
    console.print()
    console.print(printable(" → ".join(f"{name} ({', '.join(models)})" for name, models in sides)), style="bold")
    console.print(
        f"Fixes {target.fixes:,}, breaks {target.breaks:,}, of {target.samples:,} samples that both finished."
    )
    table = Table("Question", "Before", "After", "Fixes", "Breaks", "Points (90% interval)", box=None, pad_edge=False)
    for name, change in target.questions.items():
        table.add_row(printable(name), _share(change.before), _share(change.after), *_difference(change))
    console.print(table)
    console.print(Text.assemble("Verdict: ", (target.decision.replace("_", " "), f"bold {COLOURS[target.decision]}")))
    for statement in (*target.reasons, *target.next_steps):
        console.print("  " + printable(statement.text, 1000))
    for title, examples, total in (("Broken", target.broken, target.breaks), ("Fixed", target.fixed, target.fixes)):
        if shown := examples[:EXAMPLES_SHOWN]:
            console.print(f"{title} ({len(shown)} of {total:,}):")
        for example in shown:
            console.print("  " + _line(example))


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
    return f"{printable(example.sample, 40)}  {printable(changes, 160)}  {printable(state, 80)}"
