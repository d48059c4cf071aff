"""The Python interface, as a script or a notebook uses it."""

import asyncio
import functools
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import prober
from tests.support.commands import read_jsonl, write_jsonl, write_toml

QUESTION = {"type": "choice", "criteria": {"refund": "Wants money back", "other": "Anything else"}}


@pytest.fixture(autouse=True)
def study_file(tmp_path, monkeypatch):
    """Twelve samples, a third of them refunds, and no target."""
    monkeypatch.chdir(tmp_path)
    rows = [
        {"text": f"{'hello' if n % 3 else 'pay me'} {n}", "intent": "other" if n % 3 else "refund"} for n in range(12)
    ]
    write_jsonl(tmp_path / "samples.jsonl", rows)
    tables = {"samples": {"state": ["text"]}, "sources": {"main": {"path": "samples.jsonl"}}}
    return write_toml(tmp_path / "study.toml", {"name": "desk", **tables, "questions": {"intent": QUESTION}})


def study(**targets):
    return prober.load_study("study.toml", targets=targets)


def right(state):
    return "refund" if "pay" in state["text"] else "other"


async def right_later(state):
    await asyncio.sleep(0)
    return right(state)


class Model:
    async def __call__(self, state):
        return right(state)


def always(state, answer):
    return answer


def hits(run, target="mine"):
    return prober.score(run).targets[target].accuracy["intent"].hits


@pytest.mark.parametrize("function", [right, right_later, lambda state: right(state), Model()])
def test_any_callable_can_be_the_only_target(function, capfd):
    run = prober.probe_blocking(study(mine=function))

    assert (run.exit_status, hits(run)) == (0, 12)
    assert capfd.readouterr() == ("", "")


async def test_both_forms_work_inside_a_running_loop_and_the_async_one_stays_in_it():
    loops = set()

    async def mine(state):
        loops.add(asyncio.get_running_loop())
        return right(state)

    assert hits(await prober.probe(study(mine=mine))) == 12
    assert loops == {asyncio.get_running_loop()}
    assert hits(prober.probe_blocking(study(mine=mine))) == 12


def test_a_run_gives_a_short_score_a_frame_and_a_report():
    run = prober.probe_blocking(study(old=right, new={"function": lambda state: "other", "replaces": "old"}), repeats=2)

    shown = repr(prober.score(run)).split("\n")
    assert shown[2] == "  new: complete, 24 of 24 trials answered, intent 8/12 right"
    assert shown[3].startswith(f"  new in place of old: {prober.score(run).verdicts['new'].decision} (")
    wrong = prober.trials(str(run.folder)).filter(right=False, repeat=1)
    assert set(wrong.select("target", "label:intent", "value:intent").rows()) == {("new", "refund", "other")}
    assert "state:text" not in prober.trials(run, text=False).columns
    assert 'lang="zh' in prober.write_report(run, "zh").read_text(encoding="utf-8")


def test_a_function_whose_data_changed_is_never_scored_on_its_old_answers():
    runs = [prober.probe_blocking(study(mine=functools.partial(always, answer=a))) for a in ("refund", "other")]

    assert [hits(run) for run in runs] == [4, 8]
    assert Path("results/latest").resolve() == runs[1].folder.resolve()


def test_a_named_folder_is_resumed_but_not_by_other_code():
    asked = []

    def mine(state):
        asked.append(state["text"])
        return right(state)

    prober.probe_blocking(study(mine=mine), "out", limit=5)
    run = prober.probe_blocking(study(mine=mine), "out")

    assert len(asked) == len(set(asked)) == hits(run) == 12
    with pytest.raises(prober.InputError, match="since this run began"):
        prober.probe_blocking(study(mine=right), "out")


def test_a_study_without_functions_resumes_by_itself():
    write_jsonl(Path("old.jsonl"), [{"sample": str(n), "answers": {"intent": "other"}} for n in range(1, 13)])
    recorded = study(mine={"kind": "recorded", "path": "old.jsonl"})

    assert prober.probe_blocking(recorded, limit=3).folder == prober.probe_blocking(recorded).folder


async def test_a_cancelled_run_keeps_what_finished():
    asked, stuck = [], asyncio.Event()

    async def mine(state):
        asked.append(state["text"])
        if len(asked) == 5:
            stuck.set()
            await asyncio.Event().wait()
        return right(state)

    one_by_one = study(mine={"function": mine, "concurrency": 1})
    running = asyncio.create_task(prober.probe(one_by_one, "out"))
    await stuck.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running

    assert len(read_jsonl(Path("out/trials.jsonl"))) == 4
    assert hits(await prober.probe(one_by_one, "out")) == 12
    assert len(asked) == 13


def test_ctrl_c_raises_and_names_the_folder_to_resume():
    async def mine(state):
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(0.3)
        return right(state)

    with pytest.raises(KeyboardInterrupt, match="resume with out='results/desk-"):
        prober.probe_blocking(study(mine={"function": mine, "concurrency": 1}))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: prober.probe_blocking("study.toml"), prober.InputError, "targets"),
        (lambda: prober.load_study("study.toml", targets=right), TypeError, "by name"),
        (lambda: study(mine="right"), TypeError, "a function or a dict"),
        (lambda: study(mine={"function": right, "replace": "x"}), prober.InputError, "replaces"),
        (lambda: prober.probe_blocking(study(mine=always)), prober.InputError, "one argument"),
        (lambda: prober.probe_blocking(study(mine=right), repeat=2), TypeError, "did you mean 'repeats'"),
        (lambda: prober.probe_blocking(study(mine=right), targets="mien"), prober.InputError, "did you mean 'mine'"),
        (lambda: prober.score("nowhere"), prober.InputError, "not a run folder"),
        (lambda: prober.write_report("nowhere", "fr"), ValueError, '"en" or "zh"'),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not Path("results").exists()


def test_every_public_name_exists():
    assert [getattr(prober, name).__name__ for name in prober.__all__] == prober.__all__


def test_importing_and_running_change_no_global_setting():
    script = """
        import asyncio, gc, logging, os, signal, sys, threading, structlog

        def settings():
            return {
                "logging": (logging.root.level, logging.root.handlers[:], logging.root.manager.disable),
                "structlog": (structlog.is_configured(), structlog.get_config()["processors"][:]),
                "signals": [signal.getsignal(number) for number in signal.Signals],
                "loop": type(loop := asyncio.new_event_loop()), "closed": loop.close(),
                "hooks": (sys.excepthook, threading.excepthook, sys.stdout, sys.stdout.errors, sys.stderr),
                "process": (os.getcwd(), gc.isenabled(), gc.get_threshold(), sys.getrecursionlimit()),
            }

        before = settings()
        import prober
        study = prober.load_study("study.toml", targets={"mine": lambda state: "other"})
        asyncio.run(prober.probe(study))
        run = prober.probe_blocking(study, progress=True)
        prober.trials(run), prober.write_report(run)
        assert settings() == before, (before, settings())
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert '"run.finished"' in done.stderr
