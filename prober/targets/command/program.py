"""A command target's program: finding it, and knowing when it has changed."""

# ruff: noqa: PTH111, PTH113 (an argument can be any text, and Path's own methods raise on some)

import os
import shutil
import subprocess
from collections.abc import Sequence
from hashlib import file_digest
from os.path import expanduser, isfile
from pathlib import Path

from prober.secrets import is_secret, quote, secrets_in
from prober.study.study import Study
from prober.study.targets import CommandTarget
from prober.targets.identity import digest

VERSION_TIMEOUT_S = 30
_SCRIPTS = {".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".sh", ".rb", ".pl", ".php", ".r", ".go", ".jar"}


class ProgramError(Exception):
    pass


class Program:
    def __init__(self, study: Study, spec: CommandTarget) -> None:
        self._spec, self._study_folder = spec, study.path.absolute().parent
        self.folder = spec.cwd or self._study_folder
        # Python would hold an answer back until its buffer is full.
        self.env = {"PYTHONUNBUFFERED": "1", **os.environ, **spec.env}
        self.secrets = secrets_in(self.env)

    def resolve(self, command: Sequence[str]) -> list[str]:
        """With the program and its scripts as absolute paths, so that it starts from any folder."""
        program, *arguments = command
        if any("\0" in word for word in (*command, *self._spec.env.values())):
            raise ProgramError("an argument or a variable holds a NUL character")
        is_path = "/" in program or os.sep in program
        found = shutil.which(self._path(program) if is_path else program, path=self.env.get("PATH"))
        if not found:
            raise ProgramError(self._why_not(program, is_path))
        for argument in arguments[:1]:
            if self._names_script(argument) and not self._is_script(argument) and self._interprets(program):
                raise ProgramError(f"{argument} does not exist in {self.folder}")
        scripts = (str(self._path(word)) if self._is_script(word) else word for word in arguments)
        return [str(Path(found).absolute()), *scripts]

    def digest(self) -> str:
        """Of its arguments, its settings and the text of its scripts, wherever the study's folder now is."""
        command = self._spec.command
        settings = sorted(f"{name}={value}" for name, value in self._spec.env.items() if not is_secret(name, value))
        words = [word.replace(f"{self._study_folder}{os.sep}", "") for word in (*command, *settings)]
        own_program = [command[0]] if isfile(self._path(command[0])) and self._is_ours(command[0]) else []
        for script in (*own_program, *filter(self._is_script, command)):
            with self._path(script).open("rb") as file:
                words.append(file_digest(file, "sha256").hexdigest())
        return digest(words)

    def version(self) -> str:
        argv = self.resolve(self._spec.version_command)
        try:
            done = subprocess.run(
                argv, cwd=self.folder, env=self.env, input=b"", capture_output=True, timeout=VERSION_TIMEOUT_S
            )
        except subprocess.TimeoutExpired:
            raise ProgramError(f"it did not finish in {VERSION_TIMEOUT_S} s") from None
        said = quote((done.stdout.strip() or done.stderr).decode(errors="replace"), self.secrets)
        if done.returncode:
            raise ProgramError(f"it ended with status {done.returncode}: {said}")
        return said

    def _path(self, word: str) -> Path:
        return self.folder / expanduser(word)

    def _is_ours(self, word: str) -> bool:
        return self._path(word).is_relative_to(self._study_folder)

    def _names_script(self, word: str) -> bool:
        return Path(word).suffix.lower() in _SCRIPTS and not word.startswith("-")

    def _is_script(self, word: str) -> bool:
        return self._names_script(word) and isfile(self._path(word))

    def _interprets(self, program: str) -> bool:
        return Path(program).name.startswith(("python", "node", "tsx", "bash", "sh", "ruby", "perl", "php"))

    def _why_not(self, program: str, is_path: bool) -> str:
        if isfile(self._path(program)):
            return f"{program} is not executable" if is_path else f"{program} is not on PATH; write ./{program}"
        if " " in program.strip():
            # Not quoted: a whole command line may hold a key.
            return 'there is no shell, so give each word apart, as in ["python", "classify.py"]'
        return f"{program} does not exist in {self.folder}" if is_path else f"{program} is not on PATH"
