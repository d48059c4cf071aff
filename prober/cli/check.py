from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from prober.cli.help import described
from prober.cli.run import Fresh, Limit, Out, Repeats, RepeatShare, StudyPath, Targets
from prober.text import printable
from prober.wording import say

if TYPE_CHECKING:
    from prober.run.setup.estimate import RunEstimate
    from prober.study.targets import TargetSpec


@described("running.help.check")
def check(
    study: StudyPath,
    out: Out = None,
    fresh: Fresh = False,
    repeats: Repeats = 1,
    repeat_share: RepeatShare = 1.0,
    target: Targets = None,
    limit: Limit = None,
    as_json: Annotated[bool, typer.Option("--json", help=say("running.help.json"))] = False,
    show_request: Annotated[bool, typer.Option("--show-request", help=say("running.help.show_request"))] = False,
) -> None:
    import orjson

    from prober.guard.forecast import forecast
    from prober.run.options import RunOptions
    from prober.run.setup.estimate import estimate_run
    from prober.run.setup.explaining import explain
    from prober.run.setup.planning import plan_run
    from prober.run.setup.readiness import notices_of
    from prober.scorer.verdict.power import size_notes
    from prober.study.load import load_study

    options = RunOptions(
        out=out, fresh=fresh, targets=tuple(target or ()), repeats=repeats, repeat_share=repeat_share, limit=limit
    )
    plan = plan_run(load_study(study), options)
    loaded, prepared, spec = plan.study, plan.prepared, plan.study.spec
    if show_request:
        from prober.run.setup.preview import first_requests

        typer.echo(orjson.dumps(first_requests(loaded, prepared), option=orjson.OPT_INDENT_2))
        return
    billed = {name: plan.trials.finished[name].tokens for name in prepared}
    estimates = estimate_run(loaded, prepared, options, {name: plan.have(name) for name in prepared}, billed)
    notes = [*explain(plan), *plan.notices, *notices_of(loaded, prepared)]
    notes += [*forecast(loaded, prepared), *size_notes(loaded)]
    if as_json:
        summary = {"study": spec.name, "samples": loaded.samples.counts, "currency": spec.currency}
        typer.echo(orjson.dumps(summary | {"targets": estimates, "notes": notes}, option=orjson.OPT_INDENT_2))
        return

    counts = loaded.samples.counts.items()
    sources = [
        say("running.check.source", count=count, name=name, role=spec.sources[name].role) for name, count in counts
    ]
    lines = [
        say("running.check.frozen" if loaded.frozen else "running.check.valid", name=spec.name, sources=sources),
        "",
    ]
    for name, estimate in estimates.items():
        lines.append(
            say("running.check.target", name=name, parts=list(_parts(estimate, spec.targets[name], spec.currency)))
        )
        if estimate.blocked:
            lines.append(say("running.check.blocked", why=estimate.blocked))
    lines += ["", say("running.check.caveat"), *notes]
    typer.echo("\n".join(printable(line, 1000) for line in lines))


def _parts(estimate: "RunEstimate", target: "TargetSpec", currency: str) -> Iterator[str]:
    from prober.report.render.figures import money
    from prober.run.progress.bars import clock

    yield say("running.check.replayed") if target.traits.replayed else say("running.check.calls", count=estimate.calls)
    if estimate.reused:
        yield say("running.check.reused", count=estimate.reused)
    if not estimate.calls:
        return
    if estimate.input_tokens is not None:
        yield say("running.check.tokens", input=estimate.input_tokens, output=estimate.output_tokens)
        if estimate.cost is None:
            yield say("running.check.no_cost")
        else:
            listed = target.price and target.price.listed
            yield say(
                "running.check.list_cost" if listed else "running.check.cost", cost=money(estimate.cost, currency)
            )
    if estimate.seconds is not None:
        yield say("running.check.time", time=clock(estimate.seconds))
    else:
        yield say("running.check.free" if target.traits.free else "running.check.no_time")
