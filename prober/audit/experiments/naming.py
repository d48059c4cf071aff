"""Whether a critic's remarks name a rule. Only words count: a critic that uses a dash has not named the dash rule."""

import regex

from prober.audit.rules.file import Rule
from prober.audit.rules.patterns import words_pattern
from prober.words import LETTER, stem

REACH = 60  # characters on each side of a name in which to look for an all-clear
_WORD = regex.compile(f"{LETTER}+", regex.V1)

# An objection can hold a denial too: "there should be no dashes", "no dashes: violated". So it is looked for first.
_OBJECTION_BEFORE = regex.compile(
    r"""(?ix) (?<!not\ |n.t\ )
    \b(?:should|must|use\ no|rewrite|better|violates|breaks|broke|fails|ignores)\b [^.,;|\n]{0,25}\Z"""
)
_OBJECTION_AFTER = regex.compile(
    r"""(?ix) (?:(?!\b(?:but|not|never)\b)[^.,;|\n]){0,35}?
    \b(?:violated|broken|ignored|fail(?:s|ed)?|allowed|permitted|please)\b"""
)
_DENIED_BEFORE = regex.compile(
    r"""(?ix)
    (?: \b(?: no|zero|0|without|free\ of|avoids|follows|respects|obeys|нет|без
            | (?<=(?:not|n.t)\ \w+\ )any | (?:does|did)(?:\ not|n.t)\ (?:use|contain|have|include) )\ +
        (?:[\w ,-]+\ n?or\ )? (?:[\w-]+[ -]){0,2}  # "no em dashes", "no filler or em dashes"
      | \bno\ [\w ,-]+,\                           # inside a list: "no filler, dashes or jargon"
      | (?:没有|未发现|未使用)\w{0,3}
    )\Z"""
)
_CONTRAST = regex.compile(r"(?i)\b(?:but|except|only|yet|though|however)\b")
_DENIED_AFTER = regex.compile(
    r"""(?ix) [\w /"'“”]{0,25}? [*_]*\s*
    (?: (?:[:=→|(—–-]|\b(?:is|are|was|were|found)\b) [\s*_]*
        (?:none|0(?![./]\d)|ok|pass(?:ed)?|clean|absent|respected|followed|not\ (?:found|present|used)|✓|✅|нет|无)
      | \bнет(?=[.;]|$)
    )(?!\w)"""
)


class Namer:
    def __init__(self, name: str, rule: Rule) -> None:
        own = regex.sub(r"[-_\s]+", " ", name).strip()
        self.names = list(dict.fromkeys(phrase for phrase in (own, *rule.names) if phrase)) or [name]
        # Whichever way the critic joins, quotes or inflects them: "comma-before-and", 'comma before "and"', "dashes".
        spellings = [spelling for phrase in self.names for spelling in (phrase, phrase.replace("-", " "))]
        self._pattern = words_pattern(
            filter(str.strip, spellings), gap=r"(?:e?s)?[-_\s'\"‘’“”`*]+", ending="(?:e?s|ed|ing)?"
        )
        self._by_stem = {stem(word): word for word in _WORD.findall(" ".join(self.names).lower())}

    def is_named_in(self, remarks: str) -> bool:
        remarks = _WORD.sub(lambda found: self._by_stem.get(stem(found[0].lower()), found[0]), remarks)
        return any(not _is_all_clear(remarks, *found.span()) for found in self._pattern.finditer(remarks))


def _is_all_clear(remarks: str, start: int, end: int) -> bool:
    before, after = remarks[max(0, start - REACH) : start], remarks[end : end + REACH]
    if _OBJECTION_BEFORE.search(before) or _OBJECTION_AFTER.match(after):
        return False
    denial = _DENIED_BEFORE.search(before)
    return bool(_DENIED_AFTER.match(after) or (denial and not _CONTRAST.search(denial[0])))
