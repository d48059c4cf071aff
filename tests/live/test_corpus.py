"""A small build of the bundled corpus with a real chat model, which is far too small to write Chinese to order."""

import re
import shutil
import tomllib

import pytest

from prober.study.bundled import corpus_path
from tests.support.commands import prober, read_jsonl, write_toml

pytestmark = pytest.mark.live


def test_a_model_that_cannot_do_the_work_gets_no_corpus(tmp_path, llama_url):
    folder = shutil.copytree(corpus_path() / "intent", tmp_path / "intent")
    build = tomllib.loads((folder / "build.toml").read_text(encoding="utf-8"))
    target = {"kind": "openai", "base_url": llama_url, "model": "smol", "concurrency": 1, "attempts": 2}
    build |= {"output": "small.jsonl", "disputed": "small.disputed.jsonl"}
    build["writer"]["target"] = target | {"max_tokens": 40}
    build["reviewer"]["target"] = target
    build["strata"] = {"no_focus": {"count": 6, "planned": 6, "quotas": {"evidence": 1, "stop": 1, "ask": 1}}}

    done = prober("corpus", "build", write_toml(folder / "small.toml", build), "--out", tmp_path / "runs", expect=1)

    [written] = map(read_jsonl, tmp_path.glob("runs/writer-*/trials.jsonl"))
    assert len(written) == 6
    assert all(trial["input_tokens"] for trial in written)
    assert re.search(r"disputed: [1-6] of [1-6] reviewed replies", done.stdout), done.stdout
    assert "above the limit of 15%" in done.stderr
    assert not (folder / "small.jsonl").exists()
