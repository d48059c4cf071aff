"""The texts that belong to a target or a study, rather than to its surroundings."""

from collections.abc import Iterator
from typing import Any

from prober.guard.context.documents import Document, read_document
from prober.guard.context.profiles import Launch
from prober.guard.leaks.identity import texts_of
from prober.study.messages import read_messages, texts_in
from prober.study.questions import Questions
from prober.study.targets import CommandTarget, Prompted, TargetSpec

PROMPT_FILE_FLAGS = ("--system-prompt-file", "--append-system-prompt-file")


def wording_of(questions: Questions) -> list[Document]:
    """Each criterion goes under its answer as a heading, so that a sample quoted in it counts as answered."""
    documents = []
    for name, question in questions.items():
        criteria = getattr(question, "criteria", None) or {}
        meanings = criteria.items() if isinstance(criteria, dict) else enumerate(criteria)
        documents.append(Document(f"questions.{name}.instructions", _lines(question.instructions)))
        sections = (f"{answer}:\n{_lines(meaning)}" for answer, meaning in meanings)
        documents.append(Document(f"questions.{name}.criteria", "\n".join(sections)))
    return documents


def prompts_of(name: str, target: TargetSpec, launch: Launch) -> Iterator[Document]:
    if isinstance(target, Prompted):
        if target.prompt_file:
            yield _decoded(read_document(target.prompt_file))
        for key in ("prompt", "user_message", "variables"):
            if value := getattr(target, key):
                yield _decoded(Document(f"targets.{name}.{key}", value if isinstance(value, str) else _lines(value)))
    if isinstance(target, CommandTarget):
        yield Document(f"targets.{name}.command", "\n".join(target.command[1:]))
        yield from (read_document(launch.cwd / path) for path in launch.values(*PROMPT_FILE_FLAGS))


def _decoded(prompt: Document) -> Document:
    """A list of turns as the model reads it, one under another."""
    turns = read_messages(prompt.text)
    return prompt.holding("\n".join(text for turn in turns for text in texts_in(turn))) if turns else prompt


def _lines(content: Any) -> str:
    if isinstance(content, dict):
        return "\n".join(f"{key}:\n{_lines(value)}" for key, value in content.items())
    return "\n".join(map(_lines, content) if isinstance(content, list) else texts_of(content))
