import json
import sys

import pytest

from tests.support.commands import prober, write_jsonl, write_toml

CAPITALS = {"Georgia": "Tbilisi", "Mongolia": "乌兰巴托", "Armenia": "Ереван"}
AGENT = """
import json, pathlib, sys

country = json.load(sys.stdin)["state"]["country"]
notes = pathlib.Path("AGENTS.md")
lines = notes.read_text("utf-8").splitlines() if notes.exists() else []
known = dict(line.split(": ") for line in lines)
print(json.dumps({"answers": {"capital": known.get(country, "unknown")}, "tool_calls": 0}))
"""


@pytest.mark.parametrize(("empty_folder", "right", "status"), [(False, 3, "void"), (True, 0, "clear")])
def test_an_agent_that_copies_from_its_instructions_is_void_and_in_a_clean_folder_is_not(
    tmp_path, empty_folder, right, status
):
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "AGENTS.md").write_text("".join(f"{k}: {v}\n" for k, v in CAPITALS.items()), "utf-8")
    write_jsonl(tmp_path / "facts.jsonl", [{"id": k, "country": k, "capital": v} for k, v in CAPITALS.items()])
    write_jsonl(tmp_path / "old.jsonl", [{"sample": k, "answers": {"capital": v}} for k, v in CAPITALS.items()])
    agent = {"kind": "command", "command": [sys.executable, str(tmp_path / "agent.py")], "context": "codex"}
    study = {
        "name": "capitals",
        "samples": {"state": ["country"]},
        "sources": {"facts": {"path": "facts.jsonl"}},
        "questions": {"capital": {"type": "text", "instructions": "What is its capital?"}},
        "targets": {
            "agent": agent | {"empty_folder": empty_folder, "replaces": "old"},
            "old": {"kind": "recorded", "path": "old.jsonl", "context": "none"},
        },
    }

    prober("run", write_toml(tmp_path / "study.toml", study), "--out", tmp_path / "run", cwd=tmp_path)
    (tmp_path / "AGENTS.md").unlink()
    score = json.loads(prober("score", tmp_path / "run", "--json").stdout)

    assert score["targets"]["agent"]["accuracy"]["capital"]["hits"] == right
    guarded = score["guard"]["targets"]
    assert (guarded["agent"]["status"], guarded["agent"][status]["hits"]) == (status, 3)
    assert (guarded["agent"]["basis"], guarded["old"]["basis"]) == ("observed", "declared")
    if status == "void":
        assert score["verdicts"]["agent"]["decision"] == "insufficient_data"
        assert "automatic context" in json.dumps(score["verdicts"]["agent"])
