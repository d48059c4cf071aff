"""Keeping private files out of version control."""

import os
import subprocess
from pathlib import Path

from prober.errors import Problem
from prober.files.problems import ProblemList
from prober.files.text import is_file
from prober.wording import say

# A git hook sets these, and they would point git at another repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def check_kept_from_git(path: Path, problems: ProblemList) -> None:
    if not is_file(path):
        return
    real = path.resolve()
    if not any((folder / ".git").exists() for folder in real.parents):
        return
    command = ["git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-t", "--cached", "--others"]
    try:
        listed = subprocess.run(
            [*command, "--exclude-standard", "--", real.name],
            cwd=real.parent,
            env={name: value for name, value in os.environ.items() if name not in _REDIRECTS},
            capture_output=True,
            check=True,
            timeout=60,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        problems.notices.append(say("files.git.not_asked", file=path.name))
        return
    if listed.startswith(b"?"):
        problems.problems.append(Problem(path, "", say("files.git.would_commit")))
    elif listed:
        problems.problems.append(Problem(path, "", say("files.git.tracked")))
