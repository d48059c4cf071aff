"""Writes calls.jsonl.gz from phrases.toml. Everything in it is invented; see README.md."""

import gzip
import json
import random
import re
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
CALLS, DAYS, START = 3200, 2, 1_793_577_600
MODEL = "invented-large-1"
INPUT_PRICE, OUTPUT_PRICE = 2.5e-6, 1e-5
SHARES = {"delivery": 28, "billing": 18, "returns": 18, "product": 14, "account": 11, "faulty": 11}

phrases = tomllib.loads((HERE / "phrases.toml").read_text(encoding="utf-8"))
chance = random.Random(0)


def filled(text: str) -> str:
    text = re.sub(r"\{(.*?)\}", lambda found: chance.choice(found[1].split("|")), text)
    return re.sub(r"<(\w+)>", lambda found: filled(chance.choice(phrases["parts"][found[1]])), text)


def message() -> tuple[str, str]:
    """A customer's text, and the team that the invented model names."""
    [team] = chance.choices(list(SHARES), list(SHARES.values()))
    lines = phrases["messages"][team]
    if chance.random() < 0.08:
        teams, lines = chance.choice(list(phrases["unclear"].items()))
        team = chance.choice(teams.split())
    parts = {"<hello>": 0.5, chance.choice(lines): 1, f"Order {chance.randrange(10**5, 10**6)}.": 0.3, "<bye>": 0.45}
    text = filled(" ".join(part for part, share in parts.items() if chance.random() < share))
    if chance.random() < 0.15:
        text = text.lower().replace("'", "").rstrip(".")
    if chance.random() < 0.2:
        at = chance.randrange(len(text))
        text = text[:at] + text[at + 1 :]
    return text, team


def call(number: int, start: float) -> dict[str, object]:
    text, team = message()
    reply = chance.choices([team, team.title(), f"{team}."], [97, 2, 1])[0]
    [outcome] = chance.choices(["answered", "failed", "cached"], [98, 1, 1])
    inward, outward = (0, 0) if outcome == "failed" else (12 + len(phrases["prompt"] + text) // 4, 2)
    choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
    return {
        "id": f"invented-{number:04}",
        "call_type": "acompletion",
        "status": "failure" if outcome == "failed" else "success",
        "model": MODEL,
        "messages": [{"role": "system", "content": phrases["prompt"]}, {"role": "user", "content": text}],
        "response": {} if outcome == "failed" else {"model": MODEL, "choices": [choice]},
        "prompt_tokens": inward,
        "completion_tokens": outward,
        "response_cost": 0 if outcome == "cached" else round(inward * INPUT_PRICE + outward * OUTPUT_PRICE, 8),
        "startTime": round(start, 3),
        "endTime": round(start + (0.004 if outcome == "cached" else chance.lognormvariate(-0.6, 0.35)), 3),
        "cache_hit": outcome == "cached",
        "model_parameters": {"temperature": 0},
        "error_str": "RateLimitError: too many requests" if outcome == "failed" else None,
    }


starts = sorted(START + chance.random() * DAYS * 86_400 for _ in range(CALLS))
log = "".join(json.dumps(call(number, start), ensure_ascii=False) + "\n" for number, start in enumerate(starts, 1))
(HERE / "calls.jsonl.gz").write_bytes(gzip.compress(log.encode(), mtime=0))
