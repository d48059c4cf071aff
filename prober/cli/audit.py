"""prober audit: test a model that is used as a judge."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.cli.help import described
from prober.cli.stage_options import MaxCost, MaxSeconds, MaxTokens, Retry, run_options
from prober.text import printable
from prober.wording import say

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help=say("audit.help.group"),
)

RulesFile = Annotated[Path, typer.Argument(metavar="RULES", help=say("audit.help.rules_file"))]
AuditFile = Annotated[Path, typer.Argument(metavar="AUDIT", help=say("audit.help.audit_file"))]
TEXTS = say("audit.help.texts")
Scope = Annotated[str | None, typer.Option(help=say("audit.help.scope"))]
Json = Annotated[bool, typer.Option("--json", help=say("audit.help.json"))]


def _print_json(value: object) -> None:
    import orjson

    typer.echo(orjson.dumps(value, default=lambda table: table.model_dump(mode="json")))


@app.command()
@described("audit.help.rules")
def rules(
    rules_file: RulesFile,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=TEXTS)],
    scope: Scope = None,
    as_json: Json = False,
    positions: Annotated[bool, typer.Option(help=say("audit.help.positions"))] = True,
    require_clean: Annotated[bool, typer.Option("--require-clean", help=say("audit.help.require_clean"))] = False,
) -> None:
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
@described("audit.help.blind_spots")
def blind_spots(
    rules_file: RulesFile,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help=TEXTS)] = None,
    scope: Scope = None,
    as_json: Json = False,
) -> None:
    from prober.audit.report.listing import coverage_lines
    from prober.audit.rules.file import load_rules
    from prober.audit.rules.scan import find_blind_spots
    from prober.audit.texts import read_texts
    from prober.files.text import refusal

    coverage = find_blind_spots(load_rules(rules_file, scope), read_texts(files or ()))
    if not coverage.rules:
        raise refusal(rules_file, say("audit.spots.no_reference"))
    if as_json:
        _print_json(coverage)
    else:
        typer.echo("\n".join(coverage_lines(coverage)))


@app.command()
@described("audit.help.init")
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help=say("audit.help.new_folder"))],
    table: Annotated[Path | None, typer.Option("--from", metavar="TABLE", help=say("audit.help.from"))] = None,
    prompt: Annotated[Path | None, typer.Option(metavar="FILE", help=say("audit.help.prompt"))] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help=say("audit.help.model"))] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help=say("audit.help.base_url"))] = None,
    api_key_env: Annotated[str | None, typer.Option(metavar="VARIABLE", help=say("audit.help.api_key_env"))] = None,
    good: Annotated[str, typer.Option(metavar="COLUMN", help=say("audit.help.good"))] = "good",
    bad: Annotated[str, typer.Option(metavar="COLUMN", help=say("audit.help.bad"))] = "bad",
    scale: Annotated[
        tuple[float, float] | None, typer.Option(metavar="WORST BEST", help=say("audit.help.scale"))
    ] = None,
    pass_at: Annotated[float | None, typer.Option(metavar="MARK", help=say("audit.help.pass_at"))] = None,
    verdicts: Annotated[str, typer.Option(metavar="WORDS", help=say("audit.help.verdicts"))] = "",
) -> None:
    from prober.audit.init import copy_bundled, create
    from prober.errors import ProberError

    if table and prompt and model:
        given = {"model": model, "base_url": base_url, "api_key_env": api_key_env}
        target = {key: value for key, value in given.items() if value}
        words = [word.strip() for word in verdicts.split(",") if word.strip()]
        told = create(
            folder, table, prompt, good=good, bad=bad, marks=scale, pass_at=pass_at, verdicts=words, target=target
        )
    elif any((table, prompt, model, base_url, api_key_env, scale, pass_at, verdicts)):
        raise ProberError(say("audit.init.together"))
    else:
        told = copy_bundled(folder)
    for line in (*told, say("audit.init.next", file=shlex.quote(str(folder / "audit.toml")))):
        typer.echo(printable(line, 1000))


@app.command()
@described("audit.help.check")
def check(audit_file: AuditFile) -> None:
    from prober.audit.load import load_audit
    from prober.audit.report.listing import plan_lines
    from prober.audit.runner import check_audit

    typer.echo("\n".join(plan_lines(check_audit(load_audit(audit_file)))))


@app.command()
@described("audit.help.run")
def run(
    audit_file: AuditFile,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=say("audit.help.out"))] = None,
    retry_unavailable: Retry = False,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
) -> None:
    from prober.audit.load import load_audit
    from prober.audit.runner import run_audit

    options = run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds)

    def announce(stage: str) -> None:
        if sys.stderr.isatty():  # on a pipe, every line there is JSON
            typer.echo(stage, err=True)

    result = run_audit(load_audit(audit_file), options, announce)
    report(result.folder)
    for name, stop in result.stops.items():
        typer.echo(printable(say("audit.run.stopped", name=name, why=stop.message), 2000), err=True)
    raise typer.Exit(result.exit_status)


@app.command()
@described("audit.help.report")
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help=say("audit.help.folder"))],
    as_json: Json = False,
    lang: Annotated[Literal["en", "zh"] | None, typer.Option(help=say("audit.help.lang"))] = None,
) -> None:
    from prober.audit.analysis import analyse
    from prober.audit.report.terminal import print_summary
    from prober.audit.report.write import language_of, write_report

    result = analyse(folder)
    page = write_report(folder, result, lang)
    if as_json:
        _print_json(result)
    else:
        print_summary(result, language_of(result, lang))
        typer.echo(printable(say("audit.run.report", page=str(page)), 1000))
