import json
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import pytest

from prober.builder import commands
from prober.builder.plan import make_plan
from prober.builder.recipe import load_recipe
from prober.run.options import RunOptions
from tests.support.commands import read_jsonl, write_jsonl, write_toml

# A scripted writer opens with these words, and a scripted reviewer knows them.
OPENINGS = {"agree": "gladly", "agree_soon": "at once", "refuse": "never"}
READINGS = {
    "gladly": {"stance": "accepts", "pace": "later"},
    "at once": {"stance": "accepts", "pace": "now"},
    "never": {"stance": "declines", "pace": "later"},
}


def reply_for(kind, salt):
    return OPENINGS[kind] + " " + "".join(chr(ord("a") + byte % 26) for byte in sha256(salt.encode()).digest()[:8])


def reading_of(text):
    return next(dict(answers) for opening, answers in READINGS.items() if text.startswith(opening))


@dataclass
class Project:
    """A small study with its pool and build file. Change the tables, and the next step saves them."""

    folder: Path
    study: dict
    build: dict
    pool: list
    said: list = field(default_factory=list)

    def save(self):
        write_toml(self.folder / "study.toml", self.study)
        write_jsonl(self.folder / "pool.jsonl", self.pool)
        return write_toml(self.folder / "build.toml", self.build)

    def options(self, **options):
        return RunOptions(results=self.folder / "results", **options)

    def recipe(self):
        return load_recipe(self.save())

    def plan(self):
        return make_plan(self.recipe())

    def record_replies(self, instead=None):
        """Give None for an item to leave it unwritten."""
        texts = {item.id: self.reply_for(item.kind, item.id) for item in self.plan()} | (instead or {})
        rows = [{"sample": item, "answers": {"reply": text}} for item, text in texts.items() if text is not None]
        write_jsonl(self.folder / "replies.jsonl", rows)

    def record_reviews(self, read=reading_of):
        """Review the export, as a reviewer elsewhere would."""
        (self.folder / "reviews.jsonl").unlink(missing_ok=True)
        requests = read_jsonl(self.export("review", "review.jsonl"))
        rows = [{"sample": request["sample"], "answers": read(request["state"]["reply"])} for request in requests]
        write_jsonl(self.folder / "reviews.jsonl", [row for row in rows if row["answers"]])

    def export(self, step, name):
        self.said = list(getattr(commands, step)(self.save(), self.options(), self.folder / name, 1))
        return self.folder / name

    def finish(self, accept_disputes=False, accept_quotas=False, replace=False, **options):
        self.said = []
        choices = {"accept_disputes": accept_disputes, "accept_quotas": accept_quotas, "replace": replace}
        for line in commands.finish(self.save(), self.options(**options), **choices):
            self.said.append(line)
        return read_jsonl(self.folder / "built.jsonl")

    def card(self):
        return json.loads((self.folder / "built.card.json").read_bytes())

    reply_for = staticmethod(reply_for)
    reading_of = staticmethod(reading_of)


@pytest.fixture
def project(tmp_path):
    study = {
        "name": "offers",
        "samples": {"state": ["offer", "buttons", "reply"], "stratum": "channel", "cluster": "shop", "tags": "tags"},
        "sources": {"built": {"path": "built.jsonl"}},
        "questions": {
            "stance": {"type": "choice", "instructions": "Do they?", "criteria": {"accepts": "yes", "declines": "no"}},
            "pace": {
                "type": "choice",
                "instructions": "When?",
                "criteria": {"now": "today", "later": "not today"},
                "options_from": "paces",
                "only_if": {"stance": "accepts"},
            },
        },
        "targets": {"model": {"kind": "recorded", "path": "answers.jsonl"}},
    }
    pool = [
        {
            "id": f"p{number}",
            "channel": "chat" if number < 6 else "mail",
            "shop": f"shop-{number % 3}",
            "offer": f"Would you like offer {number}?",
            "buttons": ["Sign me up", "No"],
            "paces": ["later"] if number == 0 else ["now", "later"],
            "region": "north",
        }
        for number in range(8)
    ]
    build = {
        "study": "study.toml",
        "pool": "pool.jsonl",
        "output": "built.jsonl",
        "text": "reply",
        "writer": {"instructions": "Answer as a customer.", "target": {"kind": "recorded", "path": "replies.jsonl"}},
        "reviewer": {"target": {"kind": "recorded", "path": "reviews.jsonl"}},
        "strata": {
            "chat": {"count": 24, "planned": 30, "quotas": {"agree": 1, "agree_soon": 1, "refuse": 1}},
            "mail": {"count": 8, "planned": 10, "quotas": {"agree": 1, "refuse": 1}},
        },
        "kinds": {
            "agree": {"labels": {"stance": "accepts", "pace": "later"}, "brief": "Take it, in no hurry."},
            "agree_soon": {"labels": {"stance": "accepts", "pace": "now"}, "min_length": 10},
            "refuse": {"labels": {"stance": "declines"}},
        },
        "personas": {
            "everyday": {"voice": "Plain-spoken."},
            "clipped": {"voice": "Hardly a word.", "max_length": 6, "tags": ["brevity"]},
            "cross": {"voice": "Fed up.", "fits": ["refuse"], "tags": ["temper"]},
        },
    }
    return Project(tmp_path, study, build, pool)
