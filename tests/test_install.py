"""Installed as a stranger would install it, away from the checkout. Needs git and a package index."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from uv import find_uv_bin

from prober import __version__
from tests.support.commands import read_jsonl

pytestmark = pytest.mark.install

ROOT = Path(__file__).parent.parent
UV = find_uv_bin()
# Installers need the user's own index settings and caches, which the tests' environment is sealed from.
USER_ENVIRONMENT = dict(os.environ)
TYPED_SCRIPT = """
import prober

async def classify(state: dict[str, str]) -> str:
    return "unclear"

run = prober.probe_blocking(prober.load_study("study.toml", targets={"mine": classify}), limit=5)
reveal_type(run.folder.name)
reveal_type(prober.score(run).targets["mine"].answered)
reveal_type(prober.trials(run).height)
prober.probe_blocking("study.toml", repeats="2")
prober.prove
"""


def run(*command, cwd, env=USER_ENVIRONMENT):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


def listed(repository, *which):
    return set(run("git", "ls-files", "-z", *which, cwd=repository).split("\0")) - {""}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a new repository, with what a working developer leaves lying about."""
    copy = tmp_path_factory.mktemp("repository")
    for name in listed(ROOT, "--cached", "--others", "--exclude-standard") - listed(ROOT, "--deleted"):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    run("git", *identity, "commit", "-qm", "Everything", cwd=copy)
    for stray in (".env", "customers.csv", "corpus/intent/.env", "corpus/intent/results/run/trials.jsonl"):
        (copy / stray).parent.mkdir(parents=True, exist_ok=True)
        (copy / stray).write_text("private")
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    out = tmp_path_factory.mktemp("wheel")
    run(UV, "build", "--wheel", "--out-dir", out, cwd=repository)
    return next(out.glob("*.whl"))


def assert_holds_the_code_and_data_alone(wheel, repository):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == listed(repository, "prober") | {f"prober/{name}" for name in listed(repository, "corpus")}


def test_the_wheel_holds_the_code_and_data_alone(wheel, repository):
    assert_holds_the_code_and_data_alone(wheel, repository)


def test_the_sdist_holds_nothing_stray_and_builds_the_same_wheel(repository, tmp_path):
    run(UV, "build", "--out-dir", tmp_path, cwd=repository)  # the wheel is built from the sdist

    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        packed = {name.partition("/")[2] for name in sdist.getnames()}
    assert packed - listed(repository) == {"PKG-INFO"}
    assert_holds_the_code_and_data_alone(next(tmp_path.glob("*.whl")), repository)


def test_what_is_imported_is_declared_and_the_other_way_round():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = {re.match(r"[\w.-]+", requirement)[0] for requirement in project["dependencies"]}
    code = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "prober").rglob("*.py"))
    modules = set(re.findall(r"(?m)^ *(?:import|from(?= [\w.]+ import )) (\w+)", code)) - {
        "prober",
        *sys.stdlib_module_names,
    }
    providers = packages_distributions()

    imported = {providers[module][0].lower().replace("_", "-") for module in modules}

    assert declared - imported == {"uvloop", "backports.zstd"}  # anyio and aiohttp load these
    assert imported - declared == set()


@pytest.fixture
def venv(tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    yield tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    shutil.rmtree(tmp_path / "venv")  # half a gigabyte


def assert_works(venv, folder):
    def prober(*arguments):
        return run(venv / "prober", *arguments, cwd=folder, env=os.environ)

    assert prober("--version") == f"prober {__version__}\n"
    prober("init", "demo")
    prober("run", "demo/study.toml")
    trials = read_jsonl(folder / "results/latest/trials.jsonl")
    assert {(trial["target"], trial["status"]) for trial in trials} == {("linear", "ok"), ("nearest", "ok")}
    assert len(trials) == 2 * len(read_jsonl(folder / "results/latest/labels.jsonl")) > 2000
    prober("report", "results/latest", "--lang", "zh")
    assert "<svg" in (folder / "results/latest/report.html").read_text(encoding="utf-8")
    prober("audit", "init", "style")
    prober("audit", "run", "style/audit.toml", "--out", "audited")
    assert "<svg" in (folder / "audited/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_bundled_study_and_audit_run_from_an_install(installer, origin, wheel, repository, venv, tmp_path):
    source = wheel if origin == "wheel" else f"git+{repository.as_uri()}"
    pip = [venv / "pip", "install"] if installer == "pip" else [UV, "pip", "install", "--python", venv / "python"]

    run(*pip, source, cwd=tmp_path)

    assert_works(venv, tmp_path)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the oldest releases have wheels for the oldest Python")
def test_the_oldest_declared_dependencies_are_enough(repository, venv, tmp_path):
    oldest = ("--resolution", "lowest-direct", "--requirement", repository / "pyproject.toml")

    run(UV, "pip", "install", "--python", venv / "python", *oldest, repository, cwd=tmp_path)

    assert_works(venv, tmp_path)


def test_a_users_type_checker_sees_the_types(wheel, venv, tmp_path):
    run(UV, "pip", "install", "--python", venv / "python", wheel, cwd=tmp_path)
    (tmp_path / "script.py").write_text(TYPED_SCRIPT)

    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", venv / "python", "script.py"]
    said = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True).stdout.replace("builtins.", "")

    *types, wrong_option, wrong_name, summary = said.splitlines()
    assert [line.split('"')[1] for line in types] == ["str", "int", "int"]
    assert '"repeats"' in wrong_option and '"prove"' in wrong_name
    assert summary.startswith("Found 2 errors")
