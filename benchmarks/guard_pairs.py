"""How many leaks `prober guard` flags, and how many honest runs it voids.

    python -m benchmarks.guard_pairs [PAIRS.jsonl] [--without-questions] [--show]

A pair is {language, context, question, answer, leak}.
Each becomes one past run with no tool call, in its own series.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

OWN_PAIRS = Path(__file__).with_suffix(".jsonl")

Pair = dict[str, Any]


def read_pairs(path: Path) -> list[Pair]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def statuses(pairs: list[Pair], *, questions: bool = True) -> list[str]:
    with TemporaryDirectory() as folder:
        rows = []
        for n, pair in enumerate(pairs):
            Path(folder, f"{n}.md").write_text(pair["context"], "utf-8")
            row = {"id": n, "series": n, "answer": pair["answer"], "tool_calls": 0, "context": [f"{n}.md"]}
            rows.append(json.dumps(row | {"question": pair.get("question") if questions else None}) + "\n")
        history = Path(folder, "history.jsonl")
        history.write_text("".join(rows), "utf-8")
        command = [sys.executable, "-m", "prober", "guard", str(history), "--json"]
        environment = os.environ | {"XDG_STATE_HOME": folder}
        scan = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    return [finding["status"] for finding in scan["findings"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", nargs="?", type=Path, default=OWN_PAIRS)
    parser.add_argument("--without-questions", action="store_true", help="as in a history that has only answers")
    parser.add_argument("--show", action="store_true", help="list the leaks called clear and the honest runs voided")
    options = parser.parse_args()
    pairs = read_pairs(options.pairs)
    counts: dict[str, dict[bool, Counter[str]]] = defaultdict(lambda: {True: Counter(), False: Counter()})
    for pair, status in zip(pairs, statuses(pairs, questions=not options.without_questions), strict=True):
        counts[pair["language"]][bool(pair["leak"])][status] += 1
        if options.show and status == ("clear" if pair["leak"] else "void"):
            print(status, json.dumps(pair, ensure_ascii=False))
    print(
        "| Language | Leaks flagged | of them void | Honest runs voided | Honest runs unchecked |"
        "\n|---|---|---|---|---|"
    )
    for language, by_leak in counts.items():
        leaks, honest = by_leak[True], by_leak[False]
        flagged = _share(leaks["void"] + leaks["unchecked"], leaks.total())
        wrong = (_share(honest[status], honest.total()) for status in ("void", "unchecked"))
        print(f"| {language} | {flagged} | {leaks['void']} | {' | '.join(wrong)} |")


def _share(hits: int, total: int) -> str:
    return f"{hits} of {total} ({hits / total:.0%})" if total else "none tried"


if __name__ == "__main__":
    main()
