from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.cli.help import described
from prober.cli.run import StudyPath
from prober.errors import InputError, ProberError
from prober.text import printable
from prober.wording import Words, chosen_language, say

SHEET_ROWS = 50


@described("labels.help.command")
def label(
    study: StudyPath,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help=say("labels.help.export"))] = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help=say("labels.help.count"))] = SHEET_ROWS,
    sheet: Annotated[Path | None, typer.Option("--import", metavar="FILE", help=say("labels.help.import"))] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help=say("labels.help.no_browser"))] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, show_default=False, help=say("labels.help.port"))] = 0,
    lang: Annotated[Literal["en", "zh"] | None, typer.Option(help=say("cli.lang"))] = None,
) -> None:
    from prober.labels.labelling import Labelling
    from prober.labels.sheets import export_sheet, import_sheet
    from prober.study.load import load_study

    if export and sheet:
        raise ProberError(say("labels.export_or_import"))
    labelling = Labelling(load_study(study))
    words = Words(chosen_language(lang, labelling.study.spec.report.language), "labels")
    used = words("run", folder=labelling.folder.path)
    if export:
        written = export_sheet(labelling, export, count, words)
        told = words("sheet.written", count=written, file=export, study=study) if written else words("sheet.nothing")
        _tell(used, words.text(labelling.queue.progress.summary), *told.split("\n"))
        return
    problems = []
    if sheet:
        taken = import_sheet(labelling, sheet)
        problems = taken.problems
        _tell(
            words("sheet.imported", added=taken.added, changed=taken.changed, known=taken.known, bad=len(problems)), ""
        )
    else:
        from prober.labels.page.server import serve_page

        serve_page(labelling, words, port, lambda address: _announce(address, words, browser=not no_browser))
        _tell("")

    from prober.report.write import write_report
    from prober.scorer.score import score_run

    score = score_run(labelling.folder.path)
    report = write_report(labelling.folder.path, score, lang)
    for plan in score.plans.values():
        _tell(*(words.text(each.text) for each in (plan.instruction, plan.saves, *plan.risks)), "")
    _tell(words.text(labelling.queue.progress.summary), words("report", path=report))
    if problems:
        raise InputError(*problems)


def _announce(address: str, words: Words, *, browser: bool) -> None:
    import threading
    import webbrowser

    _tell(address, words("serving"))
    if browser:
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _tell(*lines: str) -> None:
    typer.echo("\n".join(printable(line, 2000) for line in lines))
