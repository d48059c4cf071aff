"""All five experiments against a real chat model. It is tiny, so this checks the protocol and not its judgement."""

import json

import pytest

from tests.support.commands import prober, write_jsonl, write_toml

pytestmark = pytest.mark.live


def test_all_five_experiments_run_against_a_real_model(tmp_path, llama_url):
    number = {"words": ["two"], "plant": {"sentences": ["I had two."]}, "reference": {"words": ["two", "sixteen"]}}
    write_toml(tmp_path / "rules.toml", {"filler": ["It was fine."], "rules": {"spelled-number": number}})
    drafts = ["We waited two hours for the bus.", "The kettle broke on Monday."]
    write_jsonl(tmp_path / "drafts.jsonl", [{"text": text} for text in drafts])
    (tmp_path / "published.md").write_text("The hedge is sixteen metres long.")
    model = {"kind": "openai", "base_url": llama_url, "model": "smol", "concurrency": 1, "temperature": 0.3}
    # Left to itself the model runs on, and answers off the scale.
    properties = {"mark": {"enum": [1, 2, 3, 4, 5]}, "remarks": {"type": "string", "maxLength": 60}}
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    audit = {
        "name": "live",
        "rules": "rules.toml",
        "drafts": "drafts.jsonl",
        "published": "published.md",
        "instructions": "Numbers must be written in digits.",
        "scale": {"minimum": 1, "maximum": 5, "better": "lower", "pass_at": 2},
        "experiments": {"doses": [1, 2], "repeats": 2, "same_text_repeats": 2, "rounds": 1},
        "critics": {"smol": model | {"response_format": "none", "body": {"json_schema": schema}}},
        "writers": {"smol": model | {"body": {"grammar": 'root ::= [A-Z] [^\\n.]{20,80} "."'}}},
    }

    prober("audit", "run", write_toml(tmp_path / "audit.toml", audit), "--out", tmp_path / "out")

    result = json.loads(prober("audit", "report", tmp_path / "out", "--json").stdout)
    critic = result["critics"]["smol"]
    assert critic["record"]["models"] == ["smol"]
    assert critic["agreement"]["answered"]["hits"] == 2
    assert [step["answered"]["hits"] for step in critic["curves"]["spelled-number"]["steps"]] == [2] * 4
    assert [len(text["marks"]) for text in critic["repeatability"]["texts"]] == [2, 2]
    assert [arm["finished"]["hits"] for arm in critic["rewrites"]["smol"]["arms"]] == [1] * 3
    assert [miss["match"] for miss in result["blind_spots"]["rules"][0]["misses"]] == ["sixteen"]
