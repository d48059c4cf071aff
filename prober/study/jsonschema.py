"""The study file's JSON Schema."""

import json
from typing import Any

from prober.study.expansion import Lists
from prober.study.spec import StudySpec

# They exist only in studies that are made in code.
NOT_IN_FILES = ("FunctionTarget",)


def study_schema() -> str:
    schema = StudySpec.model_json_schema()
    definitions = schema["$defs"]
    for table in ("questions", "targets"):
        union = schema["properties"][table]["additionalProperties"]
        tag = union.pop("discriminator")["propertyName"]
        union["oneOf"] = [branch for branch in union["oneOf"] if _name(branch) not in NOT_IN_FILES]
        for definition in (definitions[_name(branch)] for branch in union["oneOf"]):
            # Code may leave the tag to its default; a file may not.
            definition["required"] = [tag, *definition.get("required", [])]
    lists = Lists.model_json_schema()["properties"]  # gone before a target is validated
    for name, definition in definitions.items():
        if name.endswith("Target"):
            keys = definition["properties"]
            keys |= {key: lists[key] for key in lists if key.removesuffix("s") in keys}
    for name in NOT_IN_FILES:
        del definitions[name]
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A prober study"}
    return json.dumps(heading | schema | heading, indent=1, ensure_ascii=False)


def _name(branch: dict[str, Any]) -> str:
    return str(branch["$ref"]).rpartition("/")[2]
