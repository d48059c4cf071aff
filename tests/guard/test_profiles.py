import json
import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from prober.guard.context import profiles
from prober.guard.context.documents import read_listed
from prober.guard.context.profiles import Launch, load_profile
from prober.study.context import Context


class Machine:
    def __init__(self, root):
        self.root, self.cwd = root, root / "home/repo/app"
        self.cwd.mkdir(parents=True)
        (root / "home/repo/.git").mkdir()
        self.memory = f"home/.claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(root / 'home/repo'))}/memory"

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")

    def load(self, profile, *command, **env):
        documents = load_profile(profile, Launch(self.cwd, {"HOME": str(self.root / "home"), **env}, command))
        return {
            Path(document.path).resolve().relative_to(self.root).as_posix(): document.text for document in documents
        }


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "CLAUDE_MANAGED_FILE", tmp_path / "etc/CLAUDE.md")
    return Machine(tmp_path.resolve())


def test_claude_code_loads_its_instructions_and_memory_index_and_nothing_that_needs_a_tool(machine):
    loaded = ["etc/CLAUDE.md", "home/.claude/CLAUDE.md", "home/.claude/rules/a/b.md", "home/repo/CLAUDE.md"]
    loaded += [f"home/repo/app/{name}" for name in ("CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/c.md")]
    loaded += [f"{machine.memory}/MEMORY.md"]
    others = [f"{machine.memory}/topic.md", "home/repo/app/sub/CLAUDE.md", "home/repo/app/AGENTS.md"]
    machine.write(dict.fromkeys(loaded + others, "text"))
    machine.write({"home/repo/app/.claude/rules/scoped.md": "---\npaths:\n  - src/**\n---\ntext"})
    machine.write({"home/repo/app/CLAUDE.md": "x" * (4 * 2**20 + 1)})

    assert sorted(machine.load("claude-code")) == sorted(loaded)


@pytest.mark.parametrize(("line", "kept"), [("entry\n", 200 * 6 - 1), ("é" * 500 + "\n", 12_812)])
def test_the_memory_index_is_cut_at_200_lines_or_25_kb(machine, line, kept):
    machine.write({f"{machine.memory}/MEMORY.md": line * 300})

    assert list(machine.load("claude-code").values()) == [(line * 300)[:kept]]


def test_imports_are_followed_for_four_hops_but_not_from_code_comments_or_links(machine):
    text = (
        "@1.md `@code.md` [link](link.md) a@mail.md\n```\n@fence.md\n```\n<!-- @comment.md\nhidden -->\n@" + "x" * 999
    )
    files = {f"{n}.md": f"@{n + 1}.md @CLAUDE.md" for n in range(1, 6)} | {"CLAUDE.md": text}
    files |= {f"{name}.md": "text" for name in ("code", "link", "mail", "fence", "comment")}
    machine.write({f"home/repo/app/{name}": text for name, text in files.items()})

    loaded = machine.load("claude-code")

    assert [Path(name).stem for name in loaded] == ["CLAUDE", "1", "2", "3", "4"]
    assert "hidden" not in loaded["home/repo/app/CLAUDE.md"]


def test_a_project_import_from_outside_loads_only_once_approved(machine):
    machine.write({"home/repo/app/CLAUDE.md": "@~/outside.md", "home/outside.md": "text"})
    assert "home/outside.md" not in machine.load("claude-code")

    approval = {"projects": {str(machine.root / "home/repo"): {"hasClaudeMdExternalIncludesApproved": True}}}
    machine.write({"home/.claude.json": json.dumps(approval)})
    assert "home/outside.md" in machine.load("claude-code")


def test_agents_md_stands_in_when_the_project_has_no_claude_md(machine):
    machine.write({"home/repo/AGENTS.md": "text", "home/.claude/CLAUDE.md": "text"})

    assert list(machine.load("claude-code")) == ["home/.claude/CLAUDE.md", "home/repo/AGENTS.md"]


def test_a_worktree_shares_the_memory_of_its_repository(machine):
    machine.write({f"{machine.memory}/MEMORY.md": "text"})
    machine.write({"tree/.git": f"gitdir: {machine.root}/home/repo/.git/worktrees/tree\n"})
    machine.cwd = machine.root / "tree"

    assert list(machine.load("claude-code")) == [f"{machine.memory}/MEMORY.md"]


def test_bare_and_the_disable_variables_switch_sources_off(machine):
    machine.write({"home/repo/CLAUDE.md": "text", f"{machine.memory}/MEMORY.md": "text"})

    assert machine.load("claude-code", "claude", "--bare") == {}
    assert list(machine.load("claude-code", CLAUDE_CODE_DISABLE_AUTO_MEMORY="1")) == ["home/repo/CLAUDE.md"]
    assert list(machine.load("claude-code", CLAUDE_CODE_DISABLE_CLAUDE_MDS="1")) == []
    assert (
        machine.load("claude-code", "claude", "--safe-mode")
        == machine.load("claude-code", CLAUDE_CODE_SIMPLE="1")
        == {}
    )
    forced = machine.load("claude-code", "claude", "--bare", CLAUDE_CODE_DISABLE_AUTO_MEMORY="0")
    assert list(forced) == [f"{machine.memory}/MEMORY.md"]


def test_added_folders_load_their_instructions_only_when_asked_to(machine):
    added = ["a/CLAUDE.md", "b/.claude/rules/r.md"]
    machine.write(dict.fromkeys([*added, "c/CLAUDE.md"], "text"))
    command = "claude", "--add-dir", "../../../a", str(machine.root / "b"), "-p", str(machine.root / "c")

    assert machine.load("claude-code", *command) == {}
    assert list(machine.load("claude-code", *command, CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD="1")) == added


def test_the_memory_folder_can_be_named_and_its_comments_do_not_count_as_lines(machine):
    machine.write({"config/projects/shared/memory/MEMORY.md": "<!--\nhidden\n-->\n" + "entry\n" * 300})
    named = {"CLAUDE_CONFIG_DIR": str(machine.root / "config"), "CLAUDE_CODE_PROJECT_DIR_NAME": "shared"}

    (text,) = machine.load("claude-code", **named).values()

    assert text.split() == ["entry"] * 200


def test_codex_takes_one_file_a_folder_from_the_project_root_down(machine):
    loaded = ["codex/AGENTS.md", "home/repo/AGENTS.override.md", "home/repo/app/TEAM.md"]
    others = ["home/.codex/AGENTS.md", "home/AGENTS.md", "home/repo/AGENTS.md", "home/repo/app/sub/AGENTS.md"]
    machine.write(dict.fromkeys(loaded + others, "text") | {"home/repo/app/AGENTS.md": " \n"})
    machine.write({"codex/config.toml": 'project_doc_fallback_filenames = ["TEAM.md"]'})

    assert list(machine.load("codex", CODEX_HOME=str(machine.root / "codex"))) == loaded


def test_codex_loses_the_deepest_text_at_its_limit(machine):
    machine.write({"home/repo/AGENTS.md": "x" * (32 * 1024 - 4), "home/repo/app/AGENTS.md": "keptlost"})

    assert machine.load("codex")["home/repo/app/AGENTS.md"] == "kept"
    assert machine.load("codex", "codex", "-c", "project_doc_max_bytes=2") == {"home/repo/AGENTS.md": "xx"}


def test_a_pattern_lists_its_files_and_one_that_matches_nothing_is_a_problem(machine):
    machine.write({"notes/a.md": "a", "notes/deep/b.md": "b", "notes/c.txt": "c"})

    assert [document.text for document in read_listed([machine.root / "notes/**/*.md"])] == ["a", "b"]
    assert [document.problem for document in read_listed([machine.root / "*.rst"])] == ["it matches no file"]


def test_an_unknown_profile_is_named_in_either_language():
    with pytest.raises(ValidationError) as error:
        TypeAdapter(Context).validate_python("codx")
    [cause] = error.value.errors()[0]["ctx"]["error"].args
    assert "unknown profile 'codx'" in cause and "未知" in cause.to("zh") and "codex" in cause.to("zh")
