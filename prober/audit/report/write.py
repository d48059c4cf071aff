"""Writes report.html and report.md into an audit's folder."""

from dataclasses import replace
from pathlib import Path

from prober.audit.analysis import AuditResult
from prober.audit.report.sections import cautions, overview, sections, subtitle
from prober.files.text import replace_file
from prober.report.render.grid import Grid
from prober.report.render.page import render_html, render_markdown

PACKAGE = "prober.audit.report"


def write_report(folder: Path, result: AuditResult) -> Path:
    """Returns the HTML file's path."""
    parts = {
        "name": result.name,
        "subtitle": subtitle(result),
        "cautions": list(cautions(result)),
        "overview": overview(result),
        "sections": sections(result),
    }
    replace_file(
        folder / "report.md", [render_markdown("audit.md", package=PACKAGE, with_notes=_with_notes, **parts).encode()]
    )
    replace_file(folder / "report.html", [render_html("audit.html", language="en", package=PACKAGE, **parts).encode()])
    return folder / "report.html"


def _with_notes(grid: Grid) -> Grid:
    """Markdown tables leave a cell's note out, and here the notes are the intervals."""
    rows = [
        replace(row, cells=[replace(cell, basis=" ".join(filter(None, (cell.basis, cell.note)))) for cell in row.cells])
        for row in grid.rows
    ]
    return replace(grid, rows=rows)
