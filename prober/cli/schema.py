import typer

from prober.cli.help import described


@described("study.help.schema")
def schema() -> None:
    from prober.study.jsonschema import study_schema

    typer.echo(study_schema())
