"""Noticing a server, such as Ollama, that cuts a long prompt to its context and answers as if nothing had happened.

The only sign is that the input tokens it reports stop growing with the prompt.
"""

import re

from prober.text import estimate_tokens

LEAST_CONTEXT = 500
_CHINESE = re.compile("[\u3040-\u9fff\uac00-\ud7af]")


class CutPrompts:
    def __init__(self) -> None:
        self._most_tokens = LEAST_CONTEXT
        self._least_bytes: float = float("inf")  # of the prompts that were reported at `_most_tokens`
        self._at_context = False

    def may_be_cut(self, tokens: int) -> bool:
        """A server that has read more than this has room for it."""
        return tokens >= self._most_tokens

    def is_cut(self, tokens: int, prompt: str) -> bool:
        """For a count that `may_be_cut`."""
        size = len(encoded := prompt.encode())
        if tokens > self._most_tokens:
            self._most_tokens, self._least_bytes, self._at_context = tokens, size, False
        self._least_bytes = min(self._least_bytes, size)
        if estimate_tokens(encoded) < tokens and not self._at_context:
            return False
        # No tokeniser needs less than a token for a word, or for three Chinese characters.
        too_few = max(len(prompt.split()), len(_CHINESE.findall(prompt)) // 3) > tokens
        stopped_growing = size > 1.5 * self._least_bytes
        # Servers cut to their context, or to one token less.
        usual_context = tokens > 2000 and any(context.bit_count() == 1 for context in (tokens, tokens + 1))
        self._at_context = self._at_context or too_few or usual_context
        return self._at_context or stopped_growing
