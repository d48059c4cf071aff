"""Running the real `prober` command, and writing the files that it reads."""

import json
import subprocess
import sys

import tomli_w

PROBER = [sys.executable, "-m", "prober"]


def prober(*arguments, cwd=None, expect=0, **options):
    done = subprocess.run(
        [*PROBER, *map(str, arguments)], cwd=cwd, capture_output=True, encoding="utf-8", timeout=300, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr[-3000:]
    return done


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]


def write_toml(path, tables):
    path.write_text(tomli_w.dumps(tables), encoding="utf-8")
    return path
