"""The real process: signals, a full disk, a second prober, and what it prints."""

import asyncio
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

import prober as api
from prober.errors import InputError
from prober.run.progress.status import follow_log, read_status
from prober.run.signals import ECHO_S
from prober.store.folder import RunFolder
from tests.support.commands import prober
from tests.support.runs import wait_until
from tests.support.server import Respond


def hang_after(desk, answers):
    """Answer only this many samples. Returns a test of whether the run has come that far."""
    quick = set(desk.order()[:answers])
    desk.script = lambda n, _: None if n in quick else asyncio.sleep(600)
    return lambda: (desk.out / "trials.jsonl").exists() and len(desk.trials()) == answers and len(desk.sent) > answers


def assert_resumes(desk, kept):
    desk.script = lambda *_: None
    assert desk.run().exit_status == 0 and len(desk.sent) == len(desk.rows) - kept
    assert sorted(trial["sample"] for trial in desk.trials()) == sorted(row["id"] for row in desk.rows)


def limited(limit, soft, hard):
    """The start of a command line that runs prober under a resource limit."""
    code = f"import resource; resource.setrlimit({limit}, {soft, hard}); import prober.cli; prober.cli.main()"
    return [sys.executable, "-Bc", code]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_signal_loses_nothing_that_finished_and_waits_for_no_stuck_request(desk, number, status):
    stuck = hang_after(desk, 5)
    with desk.started("--out", desk.out) as process:
        wait_until(stuck)
        process.send_signal(number)
        if number == signal.SIGINT:
            wait_until(lambda: desk.events("run.interrupted"))
            time.sleep(ECHO_S)
            process.send_signal(number)
        printed, logged = process.communicate(timeout=60)

    assert process.returncode == status and all(json.loads(line)["event"] for line in logged.splitlines())
    assert status < 0 or "the same command resumes" in printed
    assert read_status(RunFolder(desk.out)).state == "stopped"
    assert_resumes(desk, kept=5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_before_the_first_request_ends_quietly(desk, number):
    started = desk.home / "started"
    slow = [sys.executable, "-Sc", f"import time; open({str(started)!r}, 'w'); time.sleep(2)"]
    desk.tables["targets"]["a"] = {"kind": "command", "command": [sys.executable], "version_command": slow}
    with desk.started() as process:
        wait_until(started.exists)
        process.send_signal(number)
        assert process.communicate(timeout=15) == ("", "") and process.returncode == 130


def test_one_ctrl_c_waits_for_the_answers_in_flight_and_says_so(desk):
    async def script(*_):
        while not desk.events("run.interrupted"):
            await asyncio.sleep(0.05)
        await asyncio.sleep(2)

    desk.script = script
    with desk.started("--out", desk.out) as process:
        wait_until(lambda: len(desk.sent) == 4)
        process.send_signal(signal.SIGINT)
        _, logged = process.communicate(timeout=60)
    assert process.returncode == 130 and "Waiting for 4 answers" in logged and len(desk.trials()) == len(desk.sent) == 4


def test_a_pause_is_neither_latency_nor_a_timeout(desk):
    desk.target |= {"timeout_s": 1, "concurrency": 4}
    desk.script = lambda *_: asyncio.sleep(0.4) if len(desk.sent) <= 4 else None
    with desk.started("--out", desk.out) as process:
        wait_until(lambda: len(desk.sent) >= 4)
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        process.send_signal(signal.SIGCONT)
        process.communicate(timeout=60)
    latencies = [trial["latency_ms"] for trial in desk.trials()]
    assert len(desk.sent) == 12 and None in latencies and max(filter(None, latencies)) < 1500


def test_a_deleted_folder_stops_the_sending_and_does_not_come_back(desk):
    desk.resize(200)
    desk.target["concurrency"] = 2
    desk.script = lambda *_: shutil.rmtree(desk.out) if len(desk.sent) == 5 else asyncio.sleep(0.05)
    stop = desk.run().stops["a"]
    assert (stop.cause, "deleted" in stop.message, desk.out.exists()) == ("disk", True, False) and len(desk.sent) < 30


@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--max-seconds", "0"), 3)])
def test_a_closed_pipe_does_not_change_the_exit_status(desk, flags, status):
    with desk.started(*flags) as process:
        process.stdout.close()
        process.stderr.close()
        assert process.wait(60) == status


def test_following_the_log_moves_on_to_a_new_run(desk):
    desk.run(out=None)
    events = map(json.loads, follow_log(RunFolder(desk.home / "results/latest")))
    assert any(event["event"] == "run.finished" for event in events)
    newer = desk.run(out=None, fresh=True).folder
    assert next(events)["folder"] == str(newer)


async def test_a_cancelled_probe_keeps_what_finished_and_frees_the_folder(desk):
    stuck = hang_after(desk, 5)
    probing = asyncio.create_task(api.probe(desk.write(), desk.out))
    await asyncio.to_thread(wait_until, stuck)

    probing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await probing

    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert desk.events("run.finished")[0]["exit_status"] == 130
    assert_resumes(desk, kept=5)


def test_while_it_runs_a_second_prober_is_refused_and_status_shows_its_progress(desk):
    stuck = hang_after(desk, 5)
    desk.out = desk.home / "results/latest"
    with desk.started():
        wait_until(lambda: stuck() and any(event["done"] == 5 for event in desk.events("progress")))
        for out in (desk.out, None):
            with pytest.raises(InputError, match="another prober is running"):
                desk.run(out=out)
        shown = prober("status", cwd=desk.home).stdout
        assert desk.score().targets["a"].pending == 7

    assert "desk: running" in shown and "a: 5 of 12 trials" in shown and "0 × 429" in shown
    assert len(list((desk.home / "results").glob("desk-*"))) == 1


def test_a_full_disk_stops_the_run_with_whole_lines_and_it_resumes(desk):
    desk.resize(200)
    command = [*limited(resource.RLIMIT_FSIZE, 40_000, 40_000), "run", desk.write(), "--out", desk.out]
    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 3 and "a stopped: cannot write to the run folder" in done.stdout
    kept = len(desk.trials())
    assert 50 < kept < 200 and (desk.out / "trials.jsonl").read_bytes().endswith(b"\n")
    assert_resumes(desk, kept)


def test_a_disk_that_is_full_from_the_start_sends_nothing(desk):
    command = [*limited(resource.RLIMIT_FSIZE, 500, 500), "run", desk.write(), "--out", desk.out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3 and "cannot write to the run folder" in done.stderr and not desk.sent
    assert_resumes(desk, kept=0)


@pytest.mark.parametrize(("hard", "peak"), [(1000, range(25, 41)), (74, range(1, 11))])
def test_the_open_file_limit_is_raised_for_the_concurrency_or_else_the_concurrency_gives_way(desk, hard, peak):
    load = [0]

    async def script(*_):
        load.append(load[-1] + 1)
        await asyncio.sleep(0.5)
        load.append(load[-1] - 1)

    desk.resize(48 if hard == 1000 else 16)
    desk.script = script
    desk.target |= {"concurrency": 40, "requests_per_minute": 10**6}
    code = f"import prober, resource; resource.setrlimit(resource.RLIMIT_NOFILE, (24, {hard})); "
    code += f"print(prober.probe_blocking({str(desk.write())!r}, 'out').notices)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)

    assert max(load) in peak and not desk.events("attempt.failed")
    assert ("concurrency is held" in done.stdout) == (hard == 74)


def test_a_pipe_gets_the_log_and_nothing_else_and_the_cause_of_a_stop_comes_last(desk):
    desk.add("b", price={"input": 1})
    desk.script = lambda n, model: Respond(401) if model == "m-1" else Respond(422) if n == 3 else None

    done = prober("run", desk.write(), cwd=desk.home, expect=3)

    latest = desk.home / "results/latest"
    assert done.stderr == (latest / "log.jsonl").read_text()
    events = [json.loads(line) for line in done.stderr.splitlines()]
    progress = [event for event in events if event["event"] == "progress" and event["target"] == "b"][-1]
    spend = round(0.0004 * sum(model == "b-1" and n != 3 for model, n in desk.sent), 6)  # with any control
    expected = {"done": 12, "planned": 12, "throttled": 0, "unavailable": 1, "spend": spend, "eta_s": 0}
    assert {name: progress[name] for name in expected} == expected
    assert (events[0]["event"], events[-1]["event"], events[-1]["exit_status"]) == ("run.started", "run.finished", 3)
    assert done.stdout.splitlines()[-2].startswith("a stopped: bad_key: HTTP 401 (possibly the key was refused")
    assert (latest / "report.html").exists()


def test_a_terminal_gets_bars_and_no_json(desk):
    ours, theirs = os.openpty()
    with desk.started(
        "--max-tokens", "2000", stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        shown = b""
        while b"0 unavailable" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"/12" in shown and b'"event"' not in shown


def test_check_and_run_warn_of_a_study_that_the_guard_would_void(desk):
    desk.rows[0]["text"] = "my parcel from Tuesday never turned up at all"
    desk.tables["questions"]["topic"]["instructions"] = f"For example, '{desk.rows[0]['text']}' is refund."
    shown = prober("check", desk.write()).stdout
    assert "12 in 'main' (test)" in shown and "s0" in shown
    desk.add("b", replaces="a")
    assert any("s0" in notice for notice in desk.run().notices)


def test_check_estimates_calls_cost_and_time_and_sends_nothing(desk):
    desk.target |= {"price": {"input": 2}, "requests_per_minute": 12}
    estimate = json.loads(prober("check", desk.write(), "--repeats", 2, "--json").stdout)["targets"]["a"]
    assert (estimate["calls"], estimate["seconds"], desk.sent) == (24, 120, [])
    assert estimate["cost"] == pytest.approx(estimate["input_tokens"] * 2e-6)


def test_after_a_pilot_check_goes_by_the_tokens_that_were_billed(desk):
    desk.run(out=None, limit=5)
    estimate = json.loads(prober("check", desk.path, "--json").stdout)["targets"]["a"]
    assert (estimate["calls"], estimate["input_tokens"], estimate["output_tokens"]) == (7, 7 * 400, 7 * 10)


def test_check_shows_the_very_request_that_a_run_sends_but_none_of_a_private_source(desk):
    shown = json.loads(prober("check", desk.write(), "--show-request").stdout)
    assert not desk.server.requests
    desk.run(limit=1)
    assert shown == {"a": desk.server.requests[0].json}

    desk.tables["sources"]["main"]["private"] = True
    assert json.loads(prober("check", desk.write(), "--show-request").stdout) == {}
