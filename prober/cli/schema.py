import typer


def schema() -> None:
    """Print the study file's JSON Schema, for completion and checking in an editor.

    \b
    Example:
      prober schema > study.schema.json
    Then start study.toml with the line:  #:schema ./study.schema.json
    """
    from prober.study.jsonschema import study_schema

    typer.echo(study_schema())
