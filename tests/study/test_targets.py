"""Lists of models and prompts, and list prices."""

import json

import jsonschema
import pytest

from prober.study.jsonschema import study_schema
from prober.study.load import load_study

OWN = {"kind": "openai", "base_url": "http://127.0.0.1:1/v1"}
HOSTED = {"kind": "openai", "base_url": "https://api.openai.com/v1", "model": "gpt-4o-mini"}


def test_lists_expand_into_named_candidates(desk):
    models = ["meta/llama-3:8b", {"model": "b", "name": "cold", "temperature": 0, "price": {"input": 1, "output": 2}}]
    small = OWN | {"replaces": "old", "models": models, "prompts": {"short": "S"}, "prompt_files": ["p/long.txt"]}
    path = desk.write(targets={"old": OWN, "small": small})
    targets = load_study(path, {"small": {"attempts": 2}, "small-cold-long": {"attempts": 3}}).spec.targets
    assert list(targets)[1:] == [f"small-{m}-{p}" for m in ("llama-3-8b", "cold") for p in ("short", "long")]
    first, last = targets["small-llama-3-8b-short"], targets["small-cold-long"]
    assert (first.model, first.prompt, first.replaces, first.attempts) == ("meta/llama-3:8b", "S", "old", 2)
    assert (last.prompt_file, last.temperature, last.attempts) == (desk.folder / "p/long.txt", 0, 3)
    study = {"name": "n", "samples": {"state": ["x"]}, "sources": {"s": {"path": "p"}}, "questions": {"q": desk.team}}
    jsonschema.validate(study | {"targets": {"small": small}}, json.loads(study_schema()))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": "a"}, "targets.t.models: should be an array"),
        ({"models": []}, "targets.t.models: "),
        ({"models": ["a", "a"]}, "two targets would be called 't-a'"),
        ({"models": ["a"], "model": "b"}, "takes the place of `model`"),
        ({"models": ["a", "b"], "price": {"input": 1}}, "do not share a price"),
        ({"models": [{"name": "a"}]}, "needs `model`"),
        ({"models": ["a", "b"], "temperatur": 0}, "targets.t.temperatur: unknown key"),
        ({"models": ["a", "b"], "replaces": "nobody"}, "targets.t.replaces: no target"),
        ({"models": list("abcdefghijk"), "prompts": list("0123456789")}, "110 targets"),
    ],
)
def test_a_mistake_in_a_list_is_told_once_where_it_was_written(desk, keys, message):
    [problem] = desk.problems(targets={"t": OWN | keys})
    assert message in problem


def test_a_list_price_stands_in_only_where_it_can_be_true(desk):
    log = {"kind": "recorded", "path": "log.jsonl", "model": "openai/gpt-4o-mini"}
    targets = {
        "hosted": HOSTED,
        "log": log,
        "stated": HOSTED | {"price": {"input": 9, "output": 9}},
        "half": HOSTED | {"price": {"input": 9}},
        "loopback": HOSTED | OWN,
        "own": HOSTED | {"base_url": "https://llm.invalid/v1"},
        "unknown": HOSTED | {"model": "no-such-model", "price": {"input": 9}},
    }
    study = desk.load(targets=targets)
    prices = {name: target.price for name, target in study.spec.targets.items()}
    listed = prices["hosted"]
    assert listed.listed and 0 < listed.cached_input < listed.input < listed.output
    assert prices["log"] == listed
    assert (prices["stated"].listed, prices["half"].input, prices["half"].output) == (False, 9, listed.output)
    assert prices["loopback"] is prices["own"] is prices["unknown"].output is None
    assert study.notices[0].startswith("unknown: its price has no `output`")
    assert desk.load(targets=targets, currency="EUR").spec.targets["hosted"].price is None
