"""The manual is true: its commands run, its study files are valid, and its links lead somewhere.

A page runs in an empty folder. A block fenced as `LANGUAGE file=NAME` is written there, `sh` is run, `toml` is
validated as part of a study file, and `sh not-run` is only checked for commands and options that do not exist.
"""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from prober.study.jsonschema import study_schema
from tests.support.usage import command_at, commands, misuse, options_of

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])
OTHER_PROGRAMS_OPTIONS = {"--bare"}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    for block in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield block
        yield from block.children or ()


def fences(page, info):
    return [token for token in tokens(page) if token.type == "fence" and re.fullmatch(info, token.info)]


def anchors(page):
    found = list(tokens(page))
    headings = (found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if fences(page, "sh")], ids=lambda page: page.name)
def test_the_commands_run(page, tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for block in fences(page, r"sh|\w+ file=.+"):
        if name := block.info.partition("file=")[2]:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(block.content, encoding="utf-8")
            continue
        done = subprocess.run(
            ["bash", "-ec", block.content], cwd=tmp_path, env=env, capture_output=True, encoding="utf-8", timeout=600
        )
        assert done.returncode == 0, f"line {block.map[0] + 1}:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        assert "Traceback" not in done.stderr


@every_page
def test_no_block_escapes_its_check_by_another_name(page):
    known = r"sh|sh not-run|\w+ file=\S+|toml|text|jsonl?|csv|python|mermaid"
    assert [block.info for block in fences(page, ".*") if not re.fullmatch(known, block.info)] == []


@every_page
def test_study_fragments_have_real_keys_and_values(page):
    schema = json.loads(study_schema())
    del schema["required"]  # a fragment shows some of the tables
    faults = [
        f"line {block.map[0] + 1}: {error.json_path}: {error.message}"
        for block in fences(page, "toml")
        for error in Draft202012Validator(schema).iter_errors(tomllib.loads(block.content))
    ]
    assert faults == []


@every_page
def test_every_command_option_and_make_target_that_is_named_exists(page):
    code = [token.content for token in tokens(page) if token.type == "code_inline"]
    code += [block.content for block in fences(page, "sh not-run")]
    targets = re.findall(r"(?m)^([a-z-]+):", (ROOT / "Makefile").read_text(encoding="utf-8"))
    options = {option for words in commands() for option in options_of(command_at(words)[0])}

    assert [fault for text in code for fault in misuse(text)] == []
    assert {found[0] for text in code if (found := re.match("--[a-z-]+", text))} - options <= OTHER_PROGRAMS_OPTIONS
    assert {name for text in code for name in re.findall(r"(?m)(?:^|&& )make ([a-z-]+)", text)} <= set(targets)


@every_page
def test_relative_links_lead_to_a_file_and_a_heading(page):
    links = [
        token.attrs.get("href") or token.attrs["src"] for token in tokens(page) if token.type in ("link_open", "image")
    ]
    broken = []
    for link in (link for link in map(urlsplit, links) if not link.scheme):
        file = page.parent / unquote(link.path) if link.path else page
        if not file.exists() or (link.fragment and unquote(link.fragment) not in anchors(file)):
            broken.append(link.geturl())
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {token.attrs["href"] for token in tokens(ROOT / "README.md") if token.type == "link_open"}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= linked


def test_a_command_or_option_that_does_not_exist_is_noticed():
    assert list(misuse("prober audit run a.toml [--out DIR] && prober run s.toml --limit=5 | head -n 3")) == []
    assert len(list(misuse("prober audit walk a.toml && prober score out --csv\n.venv/bin/prober rank"))) == 3
