"""Writes report.html, report.md and thresholds.json into a run folder."""

from pathlib import Path

import orjson

from prober.files.text import replace_file
from prober.report.render.page import render_html, render_markdown
from prober.report.sections import confusions, notices
from prober.report.sections.metrics import MetricTables
from prober.report.sections.plan import plan_views
from prober.report.sections.plots import Plots
from prober.report.sections.provenance import RecordTables, as_text
from prober.report.sections.review import ReviewView
from prober.report.sections.verdicts import verdict_views
from prober.report.thresholds import thresholds
from prober.scorer.results import RunScore
from prober.scorer.score import score_run
from prober.wording import Language, Words, chosen_language

# GitHub refuses a comment of more than 65,536 characters. Counting bytes is safe however it counts them.
MAX_MARKDOWN_BYTES = 60_000
MARKDOWN_ROWS = (80, 30, 10, 4)
MAX_HTML_BYTES = 8_000_000
# How many samples a list shows, and how many questions get charts and matrices.
HTML_DETAIL = ((1000, 60), (200, 20), (30, 5), (5, 1))


def write_report(folder: Path, score: RunScore, language: Language | None = None) -> Path:
    """Returns the HTML file's path. The language is by default the study's."""
    # Gates chosen after the fact neither earn a θ nor take one away.
    earned = thresholds(score_run(folder, rows=False) if score.post_hoc else score)
    replace_file(folder / "thresholds.json", [orjson.dumps(earned, option=orjson.OPT_INDENT_2), b"\n"])
    words = Words(chosen_language(language, score.language), "report")
    replace_file(folder / "report.md", [markdown_report(score, words).encode()])
    replace_file(folder / "report.html", [html_report(score, words).encode()])
    return folder / "report.html"


def html_report(score: RunScore, words: Words) -> str:
    parts = _parts(score, words)
    plots = Plots(score, MetricTables(score, words).targets, words)
    for samples, questions in HTML_DETAIL:
        limits = {"max_samples": samples, "max_questions": questions}
        page = render_html(
            "report.html", language=words.language, package="prober.report", plots=plots, **limits, **parts
        )
        if len(page.encode()) <= MAX_HTML_BYTES:
            break
    return page


def markdown_report(score: RunScore, words: Words) -> str:
    """Tables lose rows until the whole fits a pull request's comment."""
    parts = _parts(score, words)
    for rows in MARKDOWN_ROWS:
        text = render_markdown("report.md", package="prober.report", max_rows=rows, **parts)
        if len(text.encode()) <= MAX_MARKDOWN_BYTES:
            return text
    kept = text.encode()[:MAX_MARKDOWN_BYTES].rpartition(b"\n\n")[0].decode()
    return f"{kept}\n\n{words('markdown.cut')}\n"


def _parts(score: RunScore, words: Words) -> dict[str, object]:
    return {
        "score": score,
        "words": words,
        "plans": plan_views(score, words),
        "review": ReviewView(score, score.review, words),
        "verdicts": verdict_views(score, words),
        "metrics": MetricTables(score, words),
        "record": RecordTables(score, words),
        "notices": notices,
        "confusions": confusions,
        "as_text": as_text,
    }
