import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

import prober
from tests.support.commands import write_jsonl, write_toml

TEAMS = ["billing", "shipping", "account", "returns"]
TEAM = {"type": "choice", "instructions": "Which team?", "criteria": {team: f"About {team}" for team in TEAMS}}


@dataclass
class Unlabelled:
    """Two recorded models and no label. `truth` has each sample's right answers, by id."""

    study: Path
    truth: dict

    def run(self):
        self.folder = prober.probe_blocking(self.study).folder
        return self

    def score(self):
        return prober.score(self.folder)

    def stored(self):
        path = self.study.with_suffix(".labels") / "labels.jsonl"
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


@pytest.fixture
def unlabelled(tmp_path, monkeypatch):
    """By default the models differ on a tenth of the rows, and each is right on half of those."""
    monkeypatch.chdir(tmp_path)

    def make(size=600, questions=None, answers=None, row=None, differing=0.1, source=None, **top):
        answers = answers or (lambda n: ({"team": TEAMS[n % 4]}, {"team": TEAMS[(n + 1) % 4]}))
        rows = [{"id": f"s{n}", "text": f"ticket {n}"} | (row(n) if row else {}) for n in range(size)]
        disputed = random.Random(0).sample(range(size), int(size * differing))
        for name, wrong in (("elder", set(disputed[::2])), ("younger", set(disputed[1::2]))):
            told = [{"sample": each["id"], "answers": answers(n)[n in wrong]} for n, each in enumerate(rows)]
            write_jsonl(tmp_path / f"{name}.jsonl", told)
        write_jsonl(tmp_path / "samples.jsonl", rows)
        targets = {
            name: {"kind": "recorded", "path": f"{name}.jsonl", "context": "none"} for name in ("elder", "younger")
        }
        targets["younger"]["replaces"] = "elder"
        study = {
            "name": "tickets",
            "samples": {"state": ["text"]},
            "sources": {"main": {"path": "samples.jsonl", **(source or {})}},
            "questions": questions or {"team": TEAM},
            "targets": targets,
        }
        truth = {each["id"]: answers(n)[0] for n, each in enumerate(rows)}
        return Unlabelled(write_toml(tmp_path / "study.toml", top | study), truth).run()

    return make
