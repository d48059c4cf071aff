"""Writes report.html and report.md into an audit's folder."""

from dataclasses import replace
from pathlib import Path

from prober.audit.analysis import AuditResult
from prober.audit.report.blocks import translated
from prober.audit.report.findings import headline, key_to_badges, overview
from prober.audit.report.sections import cautions, sections, subtitle
from prober.files.text import replace_file
from prober.report.render.grid import Grid
from prober.report.render.page import render_html, render_markdown
from prober.wording import Language, Words, chosen_language, say

PACKAGE = "prober.audit.report"


def language_of(result: AuditResult, asked: Language | None) -> Language:
    return chosen_language(asked, result.language)


def write_report(folder: Path, result: AuditResult, language: Language | None = None) -> Path:
    """Returns the HTML file's path."""
    language = language_of(result, language)
    said = {
        "title": say("audit.title", name=result.name),
        "headline": headline(result),
        "subtitle": subtitle(result),
        "cautions": list(cautions(result)),
        "overview": overview(result),
        "key": key_to_badges(result),
        "sections": sections(result),
    }
    parts = {name: translated(part, language) for name, part in said.items()} | {"words": Words(language, "audit")}
    markdown = render_markdown("audit.md", package=PACKAGE, with_notes=_with_notes, **parts)
    replace_file(folder / "report.md", [markdown.encode()])
    replace_file(
        folder / "report.html", [render_html("audit.html", language=language, package=PACKAGE, **parts).encode()]
    )
    return folder / "report.html"


def _with_notes(grid: Grid) -> Grid:
    """Markdown tables leave a cell's note out, and here the notes are the intervals."""
    rows = [
        replace(row, cells=[replace(cell, basis=" ".join(filter(None, (cell.basis, cell.note)))) for cell in row.cells])
        for row in grid.rows
    ]
    return replace(grid, rows=rows)
