import shutil
from collections import Counter

import pytest

from prober.builder import commands
from prober.builder.plan import make_plan
from prober.builder.recipe import load_recipe
from prober.run.options import RunOptions
from prober.study.bundled import corpus_path
from tests.support.commands import read_jsonl

BUNDLED = corpus_path() / "intent"
BUILT = ["simulated.jsonl", "disputed.jsonl", "simulated.card.json", "simulated.card.md"]


def test_the_bundled_plan_has_room_to_spare_and_personas_that_fit():
    items = make_plan(load_recipe(BUNDLED / "build.toml"))

    assert Counter(item.stratum for item in items) == {"choice": 679, "collection": 634, "no_focus": 144}
    assert len({item.persona for item in items}) >= 8
    assert {item.kind for item in items if item.persona == "deny_then_add"} == {"no_event"}
    assert min(item.length[0] for item in items if item.kind.endswith("_event")) >= 12


def test_the_recorded_replies_and_reviews_give_the_bundled_files_again(tmp_path):
    folder = shutil.copytree(BUNDLED, tmp_path / "intent", ignore=lambda *_: BUILT)
    strict = {"accept_disputes": False, "accept_quotas": False, "replace": False}
    list(commands.finish(folder / "build.toml", RunOptions(out=tmp_path / "runs"), **strict))

    for name in BUILT:
        assert (folder / name).read_text(encoding="utf-8") == (BUNDLED / name).read_text(encoding="utf-8"), name


@pytest.mark.parametrize(("layer", "wanted"), [("choice", 400), ("collection", 400), ("no_focus", 100)])
def test_each_stratum_of_the_bundled_corpus_is_full(layer, wanted):
    assert sum(row["layer"] == layer for row in read_jsonl(BUNDLED / "simulated.jsonl")) >= wanted
