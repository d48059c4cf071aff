"""Drawing in a terminal, or into a pipe."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from prober.report.render.grid import Cell, Grid
from prober.text import printable

MAX_WIDTH = 110
LABEL_WIDTH = 26
GAP = 2
STYLES = {"good": "green", "bad": "red", "warn": "yellow", "muted": "dim"}


def width_of(console: Console) -> int:
    return min(console.width, MAX_WIDTH)


def print_blocks(blocks: Iterable[list[RenderableType]], console: Console) -> None:
    """With an empty line between them. A character that the output's encoding lacks becomes a question mark."""
    options = console.options.update(width=width_of(console))
    for number, block in enumerate(filter(None, blocks)):
        lines = [Text()] if number else []
        for pieces in (line for part in block for line in console.render_lines(part, options)):
            line = Text.assemble(*((piece.text, piece.style or "") for piece in pieces))
            line.plain = line.plain.rstrip().encode(console.encoding, "replace").decode(console.encoding)
            lines.append(line)
        console.print(Text("\n").join(lines), soft_wrap=True)


def tables(grid: Grid, width: int) -> Iterator[Table]:
    """As many columns side by side as fit, so that no figure is ever cut."""
    figures = [row.cells for row in grid.rows if row.style != "group"]
    widths = {n: max(cell_len(str(cells[n])) for cells in figures) for n in range(1, len(grid.head) if figures else 0)}
    batches: list[list[int]] = []
    labels = min(LABEL_WIDTH, GAP + max((cell_len(row.cells[0].text) for row in grid.rows), default=0))
    room = 0
    for column, widest in widths.items():
        needed = GAP + max(widest, min(cell_len(grid.head[column].text), LABEL_WIDTH))
        if needed > room:
            batches.append([])
            room = width - labels
        batches[-1].append(column)
        room -= needed
    for shown in batches:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column(overflow="fold")
        for column in shown:
            head = text(grid.head[column].text)
            if grid.is_figure(column):
                table.add_column(head, justify="right", overflow="fold", min_width=widths[column])
            else:
                table.add_column(head, overflow="fold")
        for row in grid.rows:
            if row.style == "group":
                table.add_row(text(row.cells[0].text, "bold"))
            else:
                table.add_row(hanging([(None, text(row.cells[0].text))]), *(cell(row.cells[c]) for c in shown))
        yield table


def hanging(lines: Sequence[tuple[Text | None, Text]]) -> Table:
    table = Table.grid(padding=(0, 0, 0, GAP), pad_edge=True)
    for label, line in lines:
        table.add_row(*([] if label is None else [label]), line)
    for column in table.columns:
        column.overflow = "fold"
    return table


def cell(shown: Cell) -> Text:
    return text(shown.text, STYLES.get(shown.tone or "", "")) + text(str(shown).removeprefix(shown.text), "dim")


def text(plain: str, style: str = "") -> Text:
    """Never read as markup, emoji codes or escape sequences."""
    return Text.assemble((printable(plain, 1000), style))
