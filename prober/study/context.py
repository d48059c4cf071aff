"""How a target declares what it loads by itself."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from prober.files.toml import RelativePath, Table
from prober.text import suggest
from prober.wording import say

Profile = Literal["claude-code", "codex"]
KEYWORDS = ("none", *get_args(Profile))


class ProfileAndFiles(Table):
    profile: Profile = Field(description="The agent whose loading rules apply.")
    files: list[RelativePath] = Field([], description="What it loads beyond them; * and ** match many files.")


def _known_keyword(value: Any) -> Any:
    if isinstance(value, str) and value not in KEYWORDS:
        raise ValueError(say("guard.unknown_profile", name=repr(value), hint=suggest(value, KEYWORDS)))
    return value


# Left out, the guard reports the target as unchecked, unless its program is an agent with a profile.
Context = Annotated[Literal["none"] | Profile | list[RelativePath] | ProfileAndFiles, BeforeValidator(_known_keyword)]
