"""The words that a target gets: the prompt derived from the questions, or the user's own."""

from prober.targets.prompts.derived import as_text, wire_questions
from prober.targets.prompts.prompter import PROMPT_KEYS, Prompter

__all__ = ["PROMPT_KEYS", "Prompter", "as_text", "wire_questions"]
