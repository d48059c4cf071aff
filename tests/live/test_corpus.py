"""A small build with a real chat model, which is far too small to write Chinese to order."""

import re

import pytest

from tests.support.commands import prober, read_jsonl, write_toml

pytestmark = pytest.mark.live

TOPICS = {"refund": "要求退款", "delivery": "催促发货", "praise": "夸奖商品", "invoice": "索要发票"}


def test_a_model_that_cannot_do_the_work_fails_the_dispute_gate(tmp_path, llama_url):
    model = {"kind": "openai", "base_url": llama_url, "model": "smol", "concurrency": 1, "attempts": 2}
    study = {
        "name": "shop",
        "samples": {"state": ["message"]},
        "sources": {"built": {"path": "built.jsonl"}},
        "questions": {"topic": {"type": "choice", "instructions": "顾客想做什么？", "criteria": TOPICS}},
        "targets": {"smol": model},
    }
    build = {
        "study": "study.toml",
        "output": "built.jsonl",
        "text": "message",
        "writer": {
            "instructions": "Write as a customer, in Chinese.",
            "target": model | {"max_tokens": 60, "body": {"stop": ["\n", "。", ".", ","], "temperature": 1}},
        },
        "reviewer": {"target": model},
        "strata": {"all": {"count": 12, "planned": 12, "quotas": dict.fromkeys(TOPICS, 1)}},
        "kinds": {topic: {"labels": {"topic": topic}} for topic in TOPICS},
        "personas": {"plain": {"voice": "Plain."}},
    }
    write_toml(tmp_path / "study.toml", study)

    done = prober("corpus", "build", write_toml(tmp_path / "build.toml", build), "--out", tmp_path / "runs", expect=1)

    [written] = map(read_jsonl, tmp_path.glob("runs/writer-*/trials.jsonl"))
    assert len(written) == 12
    assert re.search(r"disputed: [1-9]\d* of \d+ reviewed replies", done.stdout), done.stdout
    assert "above the limit of 15%" in done.stderr
    assert not (tmp_path / "built.jsonl").exists()
