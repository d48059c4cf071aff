"""The time and memory of every command and API call, on inputs of several sizes and widths."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from benchmarks.inputs import (
    Table,
    Workload,
    intent,
    made_up,
    read_rows,
    set_candidate,
    unlimited,
    write_audit,
    write_build,
    write_history,
    write_log,
)
from benchmarks.process import Measured, measure, scratch
from benchmarks.server import Conditions, serving

Cells = Iterator[tuple[str, str]]  # a row's name, and its figure for one input
WIDE_SAMPLES = 5000


def commands() -> Iterator[list[str]]:
    def cells(times: int) -> dict[str, str]:
        return dict(chain(_study(intent(times)), _from_log(times), _other_jobs(times), _corpus(times)))

    return _side_by_side({"Bundled": dict(_as_shipped()) | cells(1), "10 times": cells(10)})


def wide() -> Iterator[list[str]]:
    workloads = {
        "77 options": made_up(WIDE_SAMPLES, questions=1, options=77),
        "50 questions": made_up(WIDE_SAMPLES, questions=50),
        "Long texts": made_up(WIDE_SAMPLES, words=(2000, 5000)),
    }
    return _side_by_side({name: dict(_study(workload)) for name, workload in workloads.items()})


def repeats() -> Iterator[list[str]]:
    return _side_by_side({"70 times, 2 targets, 5 repeats": dict(_study(intent(70), repeats=5))})


def _side_by_side(columns: dict[str, dict[str, str]]) -> Iterator[list[str]]:
    yield ["Wall time (CPU time), peak memory", *columns]
    for name in dict.fromkeys(name for cells in columns.values() for name in cells):
        yield [name, *(cells.get(name, "") for cells in columns.values())]


def _as_shipped() -> Cells:
    with scratch() as folder:
        yield "`--help`", _prober(folder, "--help")
        yield "`init`", _prober(folder, "init demo")
        yield "`run`, training the two local targets", _prober(folder, "run demo")


def _study(workload: Workload, *, repeats: int = 1) -> Cells:
    """A study's whole life."""
    with scratch() as folder, serving(Conditions()) as server:
        candidate = {"new": unlimited(server.url, replaces="old")}
        workload.write(folder, {"old": unlimited(server.url)} | candidate)
        label, state = next(iter(workload.settings["questions"])), workload.settings["samples"]["state"]
        columns = f"--label {label} --state {' --state '.join(state)}"
        yield "`init --from`", _prober(folder, f"init mine --from samples.jsonl {columns}")
        yield "`check`", _prober(folder, "check study.toml")
        yield "`freeze`", _prober(folder, "freeze study.toml")

        run = f"run study.toml --out run --repeats {repeats}"
        ran, tally = measure(folder, "prober", *run.split()), server.tally()
        assert tally.first_request
        yield "`run`, to its first request", f"{tally.first_request - ran.started:.2f} s"
        yield "`run`, with its score and report", _cell(ran)
        yield "Trials in that run", f"{tally.answered:,}"
        yield "`run` again, with nothing to send", _prober(folder, run)
        if server.tally().first_request:
            raise RuntimeError("a finished run sent requests when it was resumed")

        for command in ("status run", "score run", "report run", "export run", "compare run run", "guard run"):
            yield f"`{command.split()[0]}`", _prober(folder, command)
        yield "Size of report.html", f"{(folder / 'run/report.html').stat().st_size / 1e6:.2f} MB"
        for function, argument in (("load_study", "study.toml"), ("trials", "run")):
            call = f"import prober; prober.{function}({argument!r})"
            yield f"`prober.{function}()`", _cell(measure(folder, "python", "-c", call))
        if (parsed := folder / "run/parsed.zip").exists():
            parsed.unlink()
            yield "`score`, without parsed.zip", _prober(folder, "score run")


def _from_log(times: int) -> Cells:
    """A study with no labels: made from a log, run, labelled on a sheet, and run again under another name."""
    with scratch() as folder, serving(Conditions()) as server:
        write_log(folder, times)
        yield "`init --from` a log", _prober(folder, "init mine --from calls.jsonl")
        set_candidate(folder / "mine/study.toml", "new", unlimited(server.url, replaces="current"))
        yield "`run`, with no labels", _prober(folder, "run mine")
        yield "`label --export`, 50 rows", _prober(folder, "label mine --export sheet.csv --count 50")
        _fill_in(folder / "sheet.csv", read_rows(folder / "results/latest/trials.jsonl"))
        yield "`label --import`", _prober(folder, "label mine --import sheet.csv")
        server.tally()
        set_candidate(folder / "mine/study.toml", "renamed", unlimited(server.url, replaces="current"))
        yield "`run` of a changed study, reusing every answer", _prober(folder, "run mine")
        if server.tally().first_request:
            raise RuntimeError("a run that could reuse every answer sent requests")


def _fill_in(sheet: Path, trials: Iterable[Table]) -> None:
    """With the logged model's answers."""
    logged = {trial["sample"]: trial["answers"] or {} for trial in trials if trial["target"] == "current"}
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {name: said["value"] for name, said in logged[row["sample"]].items()} for row in rows)


def _other_jobs(times: int) -> Cells:
    with scratch() as folder:
        write_history(folder, times)
        write_audit(folder, times)
        yield "`guard`, on a history", _prober(folder, "guard history")
        yield "`audit rules`", _prober(folder, "audit rules audit/rules.toml audit/drafts")
        yield "`audit run`", _prober(folder, "audit run audit/audit.toml")


def _corpus(times: int) -> Cells:
    with scratch() as folder, serving(Conditions()) as server:
        write_build(folder, times, server.url)
        yield "`corpus build`", _prober(folder, "corpus build build/build.toml --accept-disputes")


def _prober(folder: Path, arguments: str) -> str:
    return _cell(measure(folder, "prober", *arguments.split()))


def _cell(measured: Measured) -> str:
    digits = 2 if measured.wall_s < 10 else 0
    return f"{measured.wall_s:.{digits}f} s ({measured.cpu_s:.{digits}f}), {measured.peak_mb:,.0f} MB"
