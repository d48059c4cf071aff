"""Checking a written command line against the real commands, without running it."""

import re
import shlex

from typer.main import get_command

from prober.cli import app

ROOT = get_command(app)


def commands(group=ROOT, words=()):
    """The words that lead to each command and group."""
    yield words
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*words, name))


def options_of(command):
    return {"-h", "--help", *(name for param in command.params for name in (*param.opts, *param.secondary_opts))}


def command_at(words):
    """The command that the first words name, and the words that are left."""
    command, rest = ROOT, list(words)
    while rest and rest[0] in getattr(command, "commands", {}):
        command = command.commands[rest.pop(0)]
    return command, rest


def misuse(text):
    """Each command or option that a `prober ...` line in this text names, and that does not exist."""
    for line in re.findall(
        r"(?m)(?:^|&& |\| |; |watch )\s*(?:\.venv/bin/)?prober ([^\n|&;>#]*)", text.replace("\\\n", " ")
    ):
        command, rest = command_at(word.strip("[]") for word in shlex.split(line))
        if hasattr(command, "commands") and rest and re.fullmatch("[a-z][a-z-]*", rest[0]):
            yield f"prober {line}: no command {rest[0]}"
        for option in (word.partition("=")[0] for word in rest if re.match("--?[a-z]", word)):
            if option not in options_of(command):
                yield f"prober {line}: no option {option}"
