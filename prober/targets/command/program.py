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
from prober.targets.keys import named_keys
from prober.wording import say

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
        self.secrets = (*secrets_in(self.env), *named_keys(study))

    def resolve(self, command: Sequence[str]) -> list[str]:
        """With the program and its scripts as absolute paths, so that it starts from any folder."""
        program, *arguments = command
        if any("\0" in word for word in (*command, *self._spec.env.values())):
            raise ProgramError(say("targets.command.nul"))
        is_path = "/" in program or os.sep in program
        found = shutil.which(self._path(program) if is_path else program, path=self.env.get("PATH"))
        if not found:
            raise ProgramError(self._why_not(program, is_path))
        for argument in arguments[:1]:
            if self._names_script(argument) and not self._is_script(argument) and self._interprets(program):
                raise ProgramError(say("targets.command.missing", name=argument, folder=str(self.folder)))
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
            raise ProgramError(say("targets.command.version_slow", seconds=VERSION_TIMEOUT_S)) from None
        said = quote((done.stdout.strip() or done.stderr).decode(errors="replace"), self.secrets)
        if done.returncode:
            raise ProgramError(say("targets.command.version_failed", status=done.returncode, said=said))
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
            return say("targets.command.not_executable" if is_path else "targets.command.beside_study", name=program)
        if " " in program.strip():
            # Not quoted: a whole command line may hold a key.
            return say("targets.command.no_shell")
        return say(
            "targets.command.missing" if is_path else "targets.command.not_on_path",
            name=program,
            folder=str(self.folder),
        )
