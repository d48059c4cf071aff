from typing import Annotated

import typer

from prober.cli.run import Limit, Repeats, RepeatShare, StudyPath, Targets
from prober.text import printable


def check(
    study: StudyPath,
    repeats: Repeats = 1,
    repeat_share: RepeatShare = 1.0,
    target: Targets = None,
    limit: Limit = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the estimates as JSON.")] = False,
    show_request: Annotated[
        bool, typer.Option("--show-request", help="Print each API's first request instead, as JSON.")
    ] = False,
) -> None:
    """Validate a study, and estimate its calls, cost and time. Nothing is sent.

    \b
    Examples:
      prober check study.toml
      prober check study.toml --repeats 2 --json
      prober check study.toml --target llm --show-request
    """
    import orjson

    from prober.guard.forecast import forecast
    from prober.report.render.figures import money
    from prober.run.options import RunOptions
    from prober.run.progress.bars import clock
    from prober.run.setup.estimate import estimate_run
    from prober.run.setup.readiness import notices_of, prepare_targets
    from prober.scorer.verdict.power import size_notes
    from prober.study.load import load_study

    loaded = load_study(study)
    options = RunOptions(targets=tuple(target or ()), repeats=repeats, repeat_share=repeat_share, limit=limit)
    prepared = prepare_targets(loaded, options)
    if show_request:
        from prober.run.setup.preview import first_requests

        typer.echo(orjson.dumps(first_requests(loaded, prepared), option=orjson.OPT_INDENT_2))
        return
    estimates = estimate_run(loaded, prepared, options)
    notes = [*notices_of(loaded, prepared), *forecast(loaded, prepared), *size_notes(loaded)]
    if as_json:
        summary = {"study": loaded.spec.name, "samples": loaded.samples.counts, "currency": loaded.spec.currency}
        typer.echo(orjson.dumps(summary | {"targets": estimates, "notes": notes}, option=orjson.OPT_INDENT_2))
        return

    roles = {name: source.role for name, source in loaded.spec.sources.items()}
    sources = ", ".join(f"{count:,} in {name!r} ({roles[name]})" for name, count in loaded.samples.counts.items())
    lines = [f"{loaded.spec.name} is valid{' and frozen' * loaded.frozen}. Samples: {sources}.", ""]
    for name, estimate in estimates.items():
        parts = [f"{estimate.calls:,} calls" if estimate.calls else "replayed from its file"]
        if estimate.input_tokens is not None:
            parts.append(f"about {estimate.input_tokens:,} input and {estimate.output_tokens:,} output tokens")
            cost = money(estimate.cost, loaded.spec.currency)
            parts.append("cost unknown (no price)" if estimate.cost is None else f"cost about {cost}")
        if estimate.seconds is not None:
            parts.append(f"time {clock(estimate.seconds)} at its limits")
        elif estimate.calls:
            local = loaded.spec.targets[name].kind == "local"
            parts.append("free, on this machine" if local else "time unknown (no limit stated)")
        lines.append(f"{name}: {', '.join(parts)}")
        if estimate.blocked:
            lines.append(f"  blocked: {estimate.blocked}")
    lines += ["", "Estimates are for a fresh run, without retries or a model's reasoning tokens.", *notes]
    typer.echo("\n".join(printable(line, 1000) for line in lines))
