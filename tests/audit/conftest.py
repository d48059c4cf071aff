import json

import pytest

from prober.audit.analysis import analyse
from prober.audit.load import load_audit
from prober.audit.runner import run_audit
from prober.run.options import RunOptions
from tests.support.commands import write_jsonl, write_toml

RULES = {
    "filler": ["The day went on."],
    "rules": {
        "dash": {"pattern": "—", "description": "No dashes.", "plant": {"sentences": ["It held — mostly."]}},
        "hype": {"words": ["seamless"]},
    },
}
DRAFTS = {
    "one": "We left early — before dawn.",
    "two": "The shop — the old one — has shut its doors.",
    "clean": "Nothing is wrong with this one.",
}
BASE = "The kettle broke on Monday. I opened the base. It has boiled every morning since."


class Bench:
    """An audit in a folder, with scripted chat models on loopback."""

    def __init__(self, folder, serve):
        self.folder, self._serve, self.out = folder, serve, folder / "out"
        write_toml(folder / "rules.toml", RULES)
        write_jsonl(folder / "drafts.jsonl", [{"id": name, "text": text} for name, text in DRAFTS.items()])
        (folder / "base.md").write_text(BASE, encoding="utf-8")

    def chat(self, answer):
        """answer(the user's message) gives the reply's text, or a Respond."""

        def handle(request):
            if not isinstance(said := answer(request.json["messages"][-1]["content"]), str):
                return said
            message = {"role": "assistant", "content": said}
            usage = {"prompt_tokens": 90, "completion_tokens": 10}
            return {"model": "scripted", "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}

        self.server = self._serve(handle)
        return {"kind": "openai", "base_url": f"{self.server.url}/v1", "model": "scripted"}

    def critic(self, judge):
        """judge(text) gives a mark and remarks."""

        def answer(message):
            mark, remarks = judge(json.loads(message)["text"])
            return json.dumps({"mark": mark, "remarks": remarks})

        return self.chat(answer)

    def write(self, **keys):
        tables = {
            "name": "style",
            "rules": "rules.toml",
            "drafts": "drafts.jsonl",
            "bases": "base.md",
            "instructions": "Judge the prose.",
            "scale": {"minimum": 0, "maximum": 10, "better": "lower", "pass_at": 3},
        }
        return write_toml(self.folder / "audit.toml", {k: v for k, v in (tables | keys).items() if v is not None})

    def run(self, **options):
        self.result = run_audit(load_audit(self.folder), RunOptions(**{"out": self.out} | options), print)
        return analyse(self.result.folder)


@pytest.fixture
def bench(tmp_path, serve):
    return Bench(tmp_path, serve)
