"""Seeded inputs: the bundled ones at any multiple of their size, and made-up ones of any width."""

import gzip
import random
import shutil
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import tomli_w

from benchmarks.process import KEY_VARIABLE
from benchmarks.server import MODEL
from prober.study.bundled import corpus_path

Table = dict[str, Any]
WORDS = ("card", "refund", "late", "transfer", "why", "my", "account", "please", "again", "fee", "搬家", "没有", "去年")


@dataclass(frozen=True)
class Workload:
    """A study without its targets. Its rows can be read once."""

    settings: Table
    rows: Iterable[Table]

    def write(self, folder: Path, targets: dict[str, Table]) -> None:
        write_rows(folder / "samples.jsonl", self.rows)
        study = self.settings | {"sources": {"main": {"path": "samples.jsonl"}}, "targets": targets}
        _write_toml(folder / "study.toml", study)


def target(url: str, **settings: Any) -> Table:
    price = {"input": 0.042, "output": 0.0}
    return {
        "kind": "systemone",
        "base_url": url,
        "model": MODEL,
        "api_key_env": KEY_VARIABLE,
        "price": price,
    } | settings


def unlimited(url: str, **settings: Any) -> Table:
    return target(url, requests_per_minute=6_000_000, concurrency=64, **settings)


def intent(times: int) -> Workload:
    """The bundled study's test source, then copies of it with their own ids, cases and messages."""
    originals = list(read_rows(corpus_path() / "intent/simulated.jsonl"))
    copies = (
        row | {column: f"{row[column]} {copy}" for column in ("id", "case", "user_message") if copy}
        for copy in range(times)
        for row in originals
    )
    return Workload(_read_toml(corpus_path() / "intent/study.toml"), copies)


def made_up(samples: int, *, questions: int = 3, options: int = 5, words: tuple[int, int] = (5, 20)) -> Workload:
    draw = random.Random(0)
    criteria = {f"topic_{number}": f"It is about topic {number}." for number in range(options)}
    question = {"type": "choice", "instructions": "What is the message about?", "criteria": criteria}
    asked, names = {f"q{number}": question for number in range(questions)}, list(criteria)
    rows = (
        {"id": f"s{number}", "text": f"{' '.join(draw.choices(WORDS, k=draw.randint(*words)))} {number}"}
        | {name: draw.choice(names) for name in asked}
        for number in range(samples)
    )
    return Workload({"name": "made-up", "samples": {"state": ["text"]}, "questions": asked}, rows)


def write_build(folder: Path, times: int, url: str) -> None:
    """build/build.toml: the bundled plan, with the stand-in as its writer and reviewer."""
    shutil.copytree(
        corpus_path() / "intent", folder / "build", ignore=shutil.ignore_patterns("simulated.*", "disputed.*", "*.lock")
    )
    build = _read_toml(folder / "build/build.toml")
    del build["additions"]
    for stratum in build["strata"].values():
        stratum.update(count=stratum["count"] * times, planned=stratum["planned"] * times)
    build["writer"]["target"] = unlimited(f"{url}/v1", kind="openai")
    build["reviewer"]["target"] = unlimited(url)
    _write_toml(folder / "build/build.toml", build)


def write_audit(folder: Path, times: int) -> None:
    """audit/audit.toml: the bundled audit, with numbered copies of its drafts."""
    shutil.copytree(corpus_path() / "audit", folder / "audit")
    for draft in sorted((folder / "audit/drafts").iterdir()):
        for copy in range(1, times):
            draft.with_stem(f"{draft.stem}-{copy}").write_bytes(draft.read_bytes() + b"\nDraft %d.\n" % copy)


def write_history(folder: Path, times: int) -> None:
    """history/runs.jsonl: the bundled history, with each copy of a series as a series of its own."""
    shutil.copytree(corpus_path() / "history", folder / "history")
    path = folder / "history/runs.jsonl"
    runs = list(read_rows(path))
    copies = (r | {key: f"{r[key]}-{n}" for key in ("id", "series") if key in r} for n in range(times) for r in runs)
    write_rows(path, copies)


def write_log(folder: Path, times: int) -> None:
    """calls.jsonl: the bundled log, then copies of it with their own ids and messages."""
    lines = gzip.decompress((corpus_path() / "log/calls.jsonl.gz").read_bytes()).splitlines()

    def copied(line: bytes, copy: int) -> Table:
        call: Table = orjson.loads(line)
        if copy:
            call["id"] += f"-{copy}"
            call["messages"][-1]["content"] += f" ({copy})"
        return call

    write_rows(folder / "calls.jsonl", (copied(line, copy) for copy in range(times) for line in lines))


def set_candidate(study: Path, name: str, table: Table) -> None:
    settings = _read_toml(study)
    _write_toml(study, settings | {"targets": {"current": settings["targets"]["current"], name: table}})


def read_rows(path: Path) -> Iterator[Table]:
    with path.open("rb") as file:
        yield from map(orjson.loads, file)


def write_rows(path: Path, rows: Iterable[Table]) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _read_toml(path: Path) -> Table:
    return tomllib.loads(path.read_text("utf-8"))


def _write_toml(path: Path, table: Table) -> None:
    path.write_text(tomli_w.dumps(table), "utf-8")
