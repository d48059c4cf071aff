"""Whether a critic's remarks name a rule. Only words count: a critic that uses a dash has not named the dash rule."""

import regex

from prober.audit.patterns import words_pattern
from prober.audit.rules import Rule

REACH = 60  # characters on each side of a name in which to look for an all-clear

# "No dashes found" and "Dashes: none" report an absence. "Breaks the no-dash rule" does not.
_DENIED_BEFORE = regex.compile(
    r"""(?ix)
    (?: \b(?:no|zero|0|without|free\ of|avoids|(?<=(?:not|n.t)\ \w+\ )any|нет|без)\ +
        (?:[\w ,-]+\ n?or\ )? (?:[\w-]+[ -]){0,2}  # "no em dashes", "no filler or em dashes"
      | \bno\ [\w ,-]+,\                           # inside a list: "no filler, dashes or jargon"
      | (?:没有|未发现|未使用)\w{0,3}
    )\Z"""
)
_CONTRAST = regex.compile(r"(?i)\b(?:but|except|only|yet|though|however)\b")
_DENIED_AFTER = regex.compile(
    r"(?i)[\w /]{0,25}?[*_]*\s*[:=→|][\s*_]*(?:none|0(?![./]\d)|ok|pass(?:ed)?|clean|✓|✅|нет|无)(?!\w)"
)
_PROHIBITION = regex.compile(r"(?i)[\w /'\"’”*-]{0,25}?\b(?:rule|check|policy|ban|allowed|permitted|please)\b")


class Namer:
    def __init__(self, name: str, rule: Rule) -> None:
        own = regex.sub(r"[-_\s]+", " ", name).strip()
        self.names = list(dict.fromkeys(phrase for phrase in (own, *rule.names) if phrase)) or [name]
        # Whichever way the critic joins, quotes or inflects them: "comma-before-and", 'comma before "and"', "dashes".
        spellings = [spelling for phrase in self.names for spelling in (phrase, phrase.replace("-", " "))]
        self._pattern = words_pattern(
            filter(str.strip, spellings), gap=r"(?:e?s)?[-_\s'\"‘’“”`*]+", ending="(?:e?s|ed|ing)?"
        )

    def is_named_in(self, remarks: str) -> bool:
        return any(not _is_all_clear(remarks, *found.span()) for found in self._pattern.finditer(remarks))


def _is_all_clear(remarks: str, start: int, end: int) -> bool:
    after = remarks[end : end + REACH]
    if _DENIED_AFTER.match(after):
        return True
    denial = _DENIED_BEFORE.search(remarks[max(0, start - REACH) : start])
    return bool(denial and not _CONTRAST.search(denial[0]) and not _PROHIBITION.match(after))
