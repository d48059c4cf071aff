"""A small support-desk study with a question of each type, for the local baselines."""

from itertools import product

from tests.support.commands import write_jsonl, write_toml

TOPICS = {"billing": "refund my invoice", "shipping": "包裹还没送到", "login": "password reset fails"}
MOODS = ["this is awful", "just noting", "thanks, lovely"]
QUESTIONS = {
    "topic": {"type": "choice", "instructions": "Which desk?", "criteria": {name: f"On {name}" for name in TOPICS}},
    "mood": {"type": "score", "instructions": "How friendly?", "criteria": ["cold", "neutral", "warm"]},
    "urgent": {"type": "noul", "instructions": "Is it urgent?"},
}


def tickets(*openings):
    """Every mix of topic, mood and urgency, once after each opening."""
    return [
        {
            "text": f"{opening} {TOPICS[topic]}, {MOODS[mood]}, {'hurry now' if urgent else 'whenever'}",
            "topic": topic,
            "mood": mood,
            "urgent": urgent,
        }
        for opening, topic, mood, urgent in product(openings, TOPICS, range(3), (False, True))
    ]


def write_study(folder, questions=QUESTIONS, examples=None):
    write_jsonl(folder / "examples.jsonl", examples or tickets("hi", "hello", "dear team"))
    write_jsonl(folder / "samples.jsonl", tickets("good day"))
    targets = {name: {"kind": "local", "method": name, "examples": "examples.jsonl"} for name in ("linear", "nearest")}
    tables = {"samples": {"state": ["text"]}, "sources": {"main": {"path": "samples.jsonl"}}}
    return write_toml(folder / "study.toml", {"name": "desk", **tables, "questions": questions, "targets": targets})
