"""Measure prober against a loopback stand-in, and print a Markdown table for each part."""

import argparse
import os
import platform
import signal
import sys
import time
from collections.abc import Iterable
from datetime import date
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"
# Each part is a function in one of these modules. A child's peak memory starts at its parent's, so modules are
# imported late, and the parts that report memory run first.
PARTS = dict.fromkeys(("commands", "wide", "repeats"), "commands")
PARTS |= dict.fromkeys(("pacing", "slow", "speed"), "pacing") | {"worlds": "worlds", "page": "labelling"}
PARTS |= dict.fromkeys(("error_rates", "labels", "traffic"), "verdicts")
USUAL = ("commands", "slow", "speed", "labels", "traffic")


def markdown(rows: Iterable[list[str]]) -> str:
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def filled(page: str, part: str, table: str) -> str:
    opening, closing = f"<!-- {part} -->\n", f"<!-- /{part} -->"
    return f"{page[: page.index(opening)]}{opening}{table}\n{page[page.index(closing) :]}"


def _measured(part: str) -> str:
    started, load = time.monotonic(), os.getloadavg()[0]
    table = markdown(getattr(import_module(f"benchmarks.{PARTS[part]}"), part)())
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {load:.1f} at the start"
    setting = f"on {date.today()}: {machine}, Python {platform.python_version()}"
    return f"{table}\n\n`make bench ARGS={part}` took {time.monotonic() - started:.0f} s {setting}."


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    choices = f"{', '.join(PARTS)}, or all; by default {', '.join(USUAL)}"
    parser.add_argument("parts", nargs="*", default=USUAL, metavar="PART", help=choices)
    parser.add_argument("--write", action="store_true", help="also put each table into docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "all"}:
        parser.error(f"no part {min(unknown)!r}; choose from {choices}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers and scratch folders go too
    for part in (part for part in PARTS if {part, "all"} & set(options.parts)):
        print(f"## {part}\n", flush=True)
        table = _measured(part)
        print(f"{table}\n", flush=True)
        if options.write:
            PAGE.write_text(filled(PAGE.read_text("utf-8"), part, table), "utf-8")


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
