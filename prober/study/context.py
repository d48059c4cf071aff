"""How a target declares what it loads by itself."""

from typing import Literal

from prober.study.schema import RelativePath

# "none", an agent's profile, or the files themselves. Left out, the guard reports the target as unchecked.
Context = Literal["none", "claude-code", "codex"] | list[RelativePath]
