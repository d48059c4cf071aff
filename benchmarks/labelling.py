"""How long the labelling page takes from a key press to the next row, measured at its server."""

import random
import statistics
import subprocess
import time
from collections.abc import Iterator

import httpx

from benchmarks.inputs import made_up, write_rows
from benchmarks.process import BIN, measure, scratch

LABELS = 200


def page() -> Iterator[list[str]]:
    yield ["Rows", "Labels given", "Median", "Slowest"]
    for size in (1000, 10_000, 100_000):
        times = _times(size)
        yield [f"{size:,}", str(len(times)), *(f"{1000 * pick(times):.0f} ms" for pick in (statistics.median, max))]


def _times(size: int) -> list[float]:
    """77 options, and two recorded models that differ on a third of the rows."""
    workload, draw = made_up(size, questions=1, options=77), random.Random(0)
    rows = list(workload.rows)
    truth = [row.pop("q0") for row in rows]
    with scratch() as folder:
        targets = {name: {"kind": "recorded", "path": f"{name}.jsonl", "context": "none"} for name in ("old", "new")}
        targets["new"]["replaces"] = "old"
        for name in targets:
            said = (
                {"value": draw.choice(truth) if draw.random() < 0.2 else t, "confidence": draw.random()} for t in truth
            )
            answers = ({"sample": row["id"], "answers": {"q0": each}} for row, each in zip(rows, said, strict=True))
            write_rows(folder / f"{name}.jsonl", answers)
        type(workload)(workload.settings, rows).write(folder, targets)
        measure(folder, "prober", "run", "study.toml")
        command = [BIN / "prober", "label", "study.toml", "--no-browser"]
        with subprocess.Popen(
            command, cwd=folder, env={"HOME": str(folder)}, stdout=subprocess.PIPE, text=True
        ) as server:
            assert server.stdout
            try:
                return list(_label(server.stdout.readline().strip(), draw))
            finally:
                server.kill()


def _label(address: str, draw: random.Random) -> Iterator[float]:
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        item = client.post("next", json={"tab": "a"}).json()["item"]
        for _ in range(LABELS):
            if not item:
                return
            label = {
                "position": item["position"],
                "question": "q0",
                "values": [draw.choice(item["options"][:2])["value"]],
            }
            started = time.perf_counter()
            item = client.post("label", json={"tab": "a", "outcome": "right", **label}).json()["item"]
            yield time.perf_counter() - started
