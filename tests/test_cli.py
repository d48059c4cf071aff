"""What holds for every command: help, completion, colour, JSON, and no traceback for a user's mistake."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from prober import __version__, probe_blocking
from prober.cli import app, main
from tests.support.commands import PROBER, prober, write_jsonl, write_toml
from tests.support.usage import commands, misuse

COMMANDS = list(commands())


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A working folder with a study, its finished run in `out`, a rules file and an empty folder."""
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "rows.jsonl", [{"id": f"s{n}", "text": f"消息 {n}", "urgent": n < 3} for n in range(8)])
    write_jsonl(tmp_path / "said.jsonl", [{"sample": f"s{n}", "answers": {"urgent": n < 2}} for n in range(8)])
    said = {"kind": "recorded", "path": "said.jsonl"}
    study = {
        "name": "客服",
        "samples": {"state": ["text"]},
        "sources": {"main": {"path": "rows.jsonl"}},
        "questions": {"urgent": {"type": "noul", "instructions": "Is it urgent?"}},
        "targets": {"old": said, "new": said | {"replaces": "old"}},
    }
    probe_blocking(write_toml(tmp_path / "study.toml", study), "out")
    write_toml(tmp_path / "rules.toml", {"rules": {"digit": {"pattern": r"\d"}}})
    (tmp_path / "empty").mkdir()


@pytest.fixture
def call(monkeypatch, capfd):
    """Runs a command line in this process, and gives its status, stdout and stderr."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["prober", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    return run


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_every_help_has_examples_that_use_real_options(words):
    shown = CliRunner().invoke(app, [*words, "-h"]).stdout

    examples = re.findall(r"(?m)^ +(?:watch )?(prober .*)", shown.partition("Example")[2])
    assert any(example.startswith(" ".join(["prober", *words])) for example in examples)
    assert [fault for example in examples for fault in misuse(example)] == []
    assert not re.search(r"(?m)\w\.\.\.$", shown.partition("Commands:")[2])


def test_version_and_help_import_nothing_heavy():
    done = prober("--version", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})

    assert done.stdout == f"prober {__version__}\n"
    imported = set(re.findall(r"(?m)\| +(\w+)$", done.stderr))
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "pydantic", "httpx", "aiohttp", "scipy", "jinja2"}


def test_bash_completes_commands_options_and_choices():
    script = """
        eval "$(prober --show-completion)"
        offer() { COMP_WORDS=(prober "$@"); COMP_CWORD=$#; _prober_completion prober; echo "${COMPREPLY[*]}"; }
        offer sc; offer audit bl; offer run --max-s; offer report out --lang z; offer run stu
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)

    # With nothing on offer, bash completes a file's name.
    assert done.stdout.splitlines() == ["score schema", "blind-spots", "--max-seconds", "zh", ""], done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "check study.toml",
        "status out",
        "score out",
        "compare out out",
        "guard out",
        "audit rules rules.toml rows.jsonl",
    ],
)
def test_under_json_stdout_holds_only_json(desk, call, monkeypatch, line):
    monkeypatch.setenv("FORCE_COLOR", "1")

    status, out, _ = call(f"{line} --json")

    assert status == 0
    assert isinstance(json.loads(out), dict)


@pytest.mark.parametrize("line", ["run study.toml", "score out", "compare out out --require reject", "guard out"])
def test_no_color_turns_colour_off(desk, call, monkeypatch, line):
    colour = re.compile(r"\x1b\[(\d+;)*[349]\d")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert colour.search(call(line)[1])

    monkeypatch.setenv("NO_COLOR", "1")
    assert not colour.search(call(line)[1])


@pytest.mark.parametrize("wrong", ["missing", "empty", "rows.jsonl/below"])
@pytest.mark.parametrize(
    "line",
    [
        *(f"{command} @" for command in ("run", "check", "freeze", "serve", "status", "score", "report", "export")),
        *("compare out @", "guard @", "score out --gates @", "init new --from @ --label urgent"),
        *("audit run @", "audit check @", "audit report @", "audit rules @ rows.jsonl", "corpus build @"),
    ],
)
def test_a_wrong_path_is_named_with_status_2(desk, call, line, wrong):
    status, out, err = call(line.replace("@", wrong))

    assert (status, out) == (2, "")
    assert re.match(f"error: .*{wrong}", err)


@pytest.mark.parametrize("line", ["run study.toml --out rows.jsonl", "init rows.jsonl", "audit init rows.jsonl"])
def test_a_file_in_place_of_a_folder_is_refused(desk, call, line):
    status, _, err = call(line)

    assert status == 2
    assert err.startswith("error: rows.jsonl: ")


def test_a_terminal_that_lacks_a_character_gets_an_escape(desk):
    done = prober("check", "study.toml", env=os.environ | {"PYTHONIOENCODING": "cp1252"})

    assert done.stdout.startswith(r"\u5ba2\u670d is valid")


def test_a_run_works_in_an_ascii_locale(desk):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}

    prober("run", "study.toml", "--out", "plain", env=ascii_only)

    assert "客服" in Path("plain/report.md").read_text(encoding="utf-8")


def test_a_name_that_is_not_text_is_refused(desk):
    assert "rename it" in prober("run", "study.toml", "--out", os.fsdecode(b"caf\xe9"), expect=2).stderr


@pytest.mark.parametrize("line", ["score out", "export out --out -", "schema"])
def test_a_closed_pipe_ends_the_command_quietly(desk, line):
    reader, writer = os.pipe()
    os.close(reader)

    done = subprocess.run([*PROBER, *line.split()], stdout=writer, stderr=subprocess.PIPE, text=True)

    os.close(writer)
    assert done.stderr == ""


def test_ctrl_c_outside_a_run_ends_with_130(desk, call, monkeypatch):
    monkeypatch.setattr(Path, "is_dir", lambda path: signal.raise_signal(signal.SIGINT))

    status, out, err = call("check study.toml")

    monkeypatch.undo()
    assert (status, out, err.strip()) == (130, "", "")
