"""What coding agents load by themselves at start, and nothing that they would need a tool to read."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from prober.guard.context.documents import Document, read_document
from prober.study.context import Profile
from prober.wording import say

CLAUDE_MANAGED_FILE = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    ),
    "CLAUDE.md",
)
CLAUDE_FILE_BYTES = 4 * 2**20
CLAUDE_IMPORT_HOPS = 4
CLAUDE_MEMORY_LINES = 200
CLAUDE_MEMORY_BYTES = 25 * 1024
CODEX_PROJECT_BYTES = 32 * 1024

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FENCE = r"^ {0,3}(?P<fence>`{3,}|~{3,}).*?(?:^ {0,3}(?P=fence)|\Z)"
_FENCE_OR_COMMENT = re.compile(rf"{_FENCE}|^ {{0,3}}<!--.*?(?:-->|(?P<open>\Z))", re.MULTILINE | re.DOTALL)
_CODE = re.compile(rf"{_FENCE}|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")
_FRONT_MATTER = re.compile(r"---\n(.*?\n)---", re.DOTALL)


@dataclass(frozen=True)
class Launch:
    """How an agent is started."""

    cwd: Path
    env: Mapping[str, str]
    command: Sequence[str] = ()

    @property
    def home(self) -> Path:
        return Path(self.env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())

    def folder(self, variable: str, default: str) -> Path:
        return self.cwd / (self.env.get(variable) or self.home / default)

    def switched_on(self, variable: str) -> bool:
        return self.env.get(variable, "").strip().lower() in ("1", "true", "yes", "on")

    def values(self, *flags: str) -> list[str]:
        """What the command line gives to any of these flags."""
        split = [word.partition("=") for word in self.command]
        joined = [value for flag, sign, value in split if sign and flag in flags]
        return joined + [value for flag, value in zip(self.command, self.command[1:], strict=False) if flag in flags]

    def lists(self, flag: str) -> list[str]:
        """The same for a flag that takes several values."""
        rests = (self.command[index + 1 :] for index, word in enumerate(self.command) if word == flag)
        return self.values(flag) + [value for rest in rests for value in takewhile(lambda word: word[:1] != "-", rest)]


def profile_of(command: Sequence[str]) -> Profile | None:
    programs: dict[str, Profile] = {"claude": "claude-code", "codex": "codex"}
    return programs.get(Path(command[0]).stem.lower())


def load_profile(profile: Profile, launch: Launch) -> list[Document]:
    loaders: dict[Profile, Callable[[Launch], Iterator[Document]]] = {"claude-code": _claude_code, "codex": _codex}
    return list(loaders[profile](launch))


def _claude_code(launch: Launch) -> Iterator[Document]:
    if "--safe-mode" in launch.command or launch.switched_on("CLAUDE_CODE_DISABLE_CLAUDE_MDS"):
        return
    cwd, config = launch.cwd.resolve(), launch.folder("CLAUDE_CONFIG_DIR", ".claude").resolve()
    bare = "--bare" in launch.command or launch.switched_on("CLAUDE_CODE_SIMPLE")
    seen: set[str] = set()
    fence = None if _approved_outside_imports(launch, _repository(cwd)) else cwd
    if not bare:
        for path in (CLAUDE_MANAGED_FILE, config / "CLAUDE.md", *_rules(config)):
            yield from _with_imports(path, launch.home, None, seen)
        for path in _project_files(cwd, config):
            yield from _with_imports(path, launch.home, fence, seen)
    if launch.switched_on("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"):
        for folder in ((cwd / name).resolve() for name in launch.lists("--add-dir")):
            for path in (*(folder / name for name in _CLAUDE_FILES), *_rules(folder / ".claude")):
                yield from _with_imports(path, launch.home, fence and folder, seen)
    forced = launch.env.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "").strip() == "0"
    if forced or not (bare or launch.switched_on("CLAUDE_CODE_DISABLE_AUTO_MEMORY")):
        yield from _memory(launch, cwd, config)


def _memory(launch: Launch, cwd: Path, config: Path) -> Iterator[Document]:
    # The name is honoured only beside a configuration folder of its own.
    named = launch.env.get("CLAUDE_CONFIG_DIR") and launch.env.get("CLAUDE_CODE_PROJECT_DIR_NAME")
    index = config / "projects" / (named or re.sub("[^A-Za-z0-9]", "-", str(_repository(cwd)))) / "memory" / "MEMORY.md"
    if not _is_file(index):
        return
    memory = read_document(index)
    lines, room = [], CLAUDE_MEMORY_LINES
    shown = _FENCE_OR_COMMENT.sub(_without_comment, memory.text).split("\n")
    for written, line in zip(memory.text.split("\n"), shown, strict=True):
        room -= bool(line.strip()) or not written.strip()  # a comment's lines do not count
        if room < 0:
            break
        lines.append(line)
    yield _cut(memory, "\n".join(lines), CLAUDE_MEMORY_BYTES)


def _project_files(cwd: Path, config: Path) -> list[Path]:
    folders = [*reversed(cwd.parents), cwd]
    named = (folder / name for folder in folders for name in _CLAUDE_FILES)
    own = [path for path in named if path.parent != config and _is_file(path)]
    rules = [rule for folder in folders for rule in _rules(folder / ".claude")]
    return (own or [folder / "AGENTS.md" for folder in folders]) + rules


def _rules(folder: Path) -> Iterator[Path]:
    """A rule with `paths:` waits until a tool touches a matching file."""
    for path in sorted((folder / "rules").rglob("*.md")) if os.path.isdir(folder / "rules") else ():  # noqa: PTH112
        front = _FRONT_MATTER.match(read_document(path).text)
        if not (front and re.search(r"^paths\s*:", front[1], re.MULTILINE)):
            yield path


def _with_imports(path: Path, home: Path, fence: Path | None, seen: set[str]) -> Iterator[Document]:
    """A file and its @imports, nearest first. Imports from outside `fence` are not loaded."""
    level = [path]
    for hop in range(CLAUDE_IMPORT_HOPS + 1):
        files, level = filter(_is_file, level), []
        for file in files:
            real = file.resolve()
            outside = hop and fence and not real.is_relative_to(fence)
            if outside or str(real) in seen or file.stat().st_size > CLAUDE_FILE_BYTES:
                continue
            seen.add(str(real))
            document = read_document(file)
            text = _FENCE_OR_COMMENT.sub(_without_comment, document.text)
            yield document if document.problem else document.holding(text)
            for name in _IMPORT.findall(_CODE.sub(" ", text)):
                name = name.replace("\\ ", " ")
                level.append(home / name[2:] if name.startswith("~/") else file.parent / name)


def _without_comment(found: re.Match[str]) -> str:
    # Its line ends stay, so that evidence names the file's own lines.
    return found[0] if found["fence"] or found["open"] is not None else "\n" * found[0].count("\n")


def _approved_outside_imports(launch: Launch, project: Path) -> bool:
    with suppress(ValueError, LookupError, TypeError):
        state = json.loads(read_document(launch.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json").text)
        return state["projects"][project.as_posix()]["hasClaudeMdExternalIncludesApproved"] is True
    return False


def _repository(cwd: Path) -> Path:
    """The main checkout, whose memory its subfolders and worktrees share."""
    root = _project_root(cwd)
    linked = re.fullmatch(r"gitdir: (.+)[/\\]\.git[/\\]worktrees[/\\].+\s*", read_document(root / ".git").text)
    return (root / linked[1]).resolve() if linked else root


def _codex(launch: Launch) -> Iterator[Document]:
    cwd = launch.cwd.joinpath(*launch.values("-C", "--cd")[-1:]).resolve()
    home = launch.folder("CODEX_HOME", ".codex")
    names = ["AGENTS.override.md", "AGENTS.md"]
    yield from _first_with_text(home, names)
    try:
        settings = tomllib.loads(read_document(home / "config.toml").text)
        for override in launch.values("-c", "--config"):
            settings |= tomllib.loads(override) if override.startswith("project_doc_") else {}
        room = int(settings.get("project_doc_max_bytes", CODEX_PROJECT_BYTES))
        names += map(str, settings.get("project_doc_fallback_filenames", []))
    except (ValueError, TypeError):
        yield Document.unreadable(home / "config.toml", say("guard.problem.codex_settings"))
        return
    root = _project_root(cwd)
    for folder in (*reversed(cwd.parents), cwd):
        for document in _first_with_text(folder, names) if room > 0 and folder.is_relative_to(root) else ():
            yield _cut(document, document.text, room)
            room -= len(document.text.encode())


def _first_with_text(folder: Path, names: list[str]) -> list[Document]:
    documents = (read_document(folder / name) for name in names if _is_file(folder / name))
    return [document for document in documents if document.content or document.problem][:1]


def _project_root(cwd: Path) -> Path:
    return next((folder for folder in (cwd, *cwd.parents) if os.path.exists(folder / ".git")), cwd)  # noqa: PTH110


def _cut(document: Document, text: str, size: int) -> Document:
    return document if document.problem else document.holding(text.encode()[:size].decode(errors="ignore"))


def _is_file(path: Path) -> bool:
    # Path.is_file raises for a name that is too long, and any word after an @ is tried as a name.
    return os.path.isfile(path)  # noqa: PTH113
