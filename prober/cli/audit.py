"""prober audit: test a model that is used as a judge."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from prober.cli.stage_options import MaxCost, MaxSeconds, MaxTokens, Retry, run_options
from prober.text import printable

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Audit a model used as a judge: does its mark notice what it is told to notice?",
)

RulesFile = Annotated[Path, typer.Argument(metavar="RULES", help="The rules file.")]
AuditFile = Annotated[Path, typer.Argument(metavar="AUDIT", help="The audit file.")]
TEXTS = "Text files, folders of them, or tables with a column `text`."
Scope = Annotated[
    str | None, typer.Option(help='The part that is judged: "fenced", or a pattern whose first group selects it.')
]
Json = Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")]


def _print_json(value: object) -> None:
    import orjson

    typer.echo(orjson.dumps(value, default=lambda table: table.model_dump(mode="json")))


@app.command()
def rules(
    rules_file: RulesFile,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=TEXTS)],
    scope: Scope = None,
    as_json: Json = False,
    positions: Annotated[bool, typer.Option(help="List each hit as path:line:column.")] = True,
    require_clean: Annotated[
        bool, typer.Option("--require-clean", help="Exit with status 1 unless every text has words and no hit.")
    ] = False,
) -> None:
    """Apply mechanical rules: counts, positions and hits per 1,000 words. Sends nothing.

    \b
    Examples:
      prober audit rules rules.toml drafts/
      prober audit rules rules.toml post.md --scope fenced --require-clean
    """
    from prober.audit.report.listing import scan_lines
    from prober.audit.rules.file import load_rules
    from prober.audit.rules.scan import scan
    from prober.audit.texts import read_texts

    found = scan(load_rules(rules_file, scope), read_texts(files))
    if as_json:
        _print_json(found)
    else:
        typer.echo("\n".join(scan_lines(found, positions=positions)))
    if require_clean and found.clean.hits < found.clean.total:
        raise typer.Exit(1)


@app.command("blind-spots")
def blind_spots(
    rules_file: RulesFile,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help=TEXTS)] = None,
    scope: Scope = None,
    as_json: Json = False,
) -> None:
    """List what each rule misses and its wider `reference` finds. Sends nothing.

    \b
    Examples:
      prober audit blind-spots rules.toml
      prober audit blind-spots rules.toml published/
    """
    from prober.audit.report.listing import coverage_lines
    from prober.audit.rules.file import load_rules
    from prober.audit.rules.scan import find_blind_spots
    from prober.audit.texts import read_texts
    from prober.files.text import refusal

    coverage = find_blind_spots(load_rules(rules_file, scope), read_texts(files or ()))
    if not coverage.rules:
        raise refusal(rules_file, "no rule has a reference to be tested against; add reference.pattern or .words")
    if as_json:
        _print_json(coverage)
    else:
        typer.echo("\n".join(coverage_lines(coverage)))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Copy the bundled audit, as a starting point for your own.

    \b
    Example:
      prober audit init style && prober audit run style/audit.toml
    """
    import shutil

    from prober.files.text import refusal
    from prober.study.bundled import corpus_path

    if folder.exists() and any(folder.iterdir()):
        raise refusal(folder, "this folder is not empty, and init never overwrites; choose another")
    shutil.copytree(corpus_path() / "audit", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    typer.echo("Copied the bundled audit. Its texts are model-written, and its critic is a local baseline.")
    typer.echo(printable(f"Next: prober audit run {shlex.quote(str(folder / 'audit.toml'))}", 1000))


@app.command()
def check(audit_file: AuditFile) -> None:
    """Validate an audit, plant its violations and count its calls. Sends nothing.

    \b
    Example:
      prober audit check style/audit.toml
    """
    from prober.audit.load import load_audit
    from prober.audit.report.listing import plan_lines
    from prober.audit.runner import check_audit

    typer.echo("\n".join(plan_lines(check_audit(load_audit(audit_file)))))


@app.command()
def run(
    audit_file: AuditFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default the newest under results/ that it can resume.")
    ] = None,
    retry_unavailable: Retry = False,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Run or resume the experiments, then print the findings and write the report.

    \b
    Examples:
      prober audit run style/audit.toml
      prober audit run style/audit.toml --out results/style --max-cost 2
    """
    from prober.audit.load import load_audit
    from prober.audit.runner import run_audit

    options = run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds)

    def announce(stage: str) -> None:
        if sys.stderr.isatty():  # on a pipe, every line there is JSON
            typer.echo(stage, err=True)

    result = run_audit(load_audit(audit_file), options, announce)
    report(result.folder)
    for name, stop in result.stops.items():
        typer.echo(printable(f"Stopped early at {name}: {stop.message}. The same command resumes.", 2000), err=True)
    raise typer.Exit(result.exit_status)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An audit's folder, finished or not.")],
    as_json: Json = False,
) -> None:
    """Analyse an audit's folder, offline, and write DIR/report.html and DIR/report.md.

    \b
    Examples:
      prober audit report results/style
      prober audit report results/style --json
    """
    from prober.audit.analysis import analyse
    from prober.audit.report.terminal import print_summary
    from prober.audit.report.write import write_report

    result = analyse(folder)
    page = write_report(folder, result)
    if as_json:
        _print_json(result)
    else:
        print_summary(result)
        typer.echo(printable(f"Report: {page}", 1000))
