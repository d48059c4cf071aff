"""Spotting personal details in a reply. Only the sort of detail is ever reported."""

import re
from collections.abc import Iterable

import ahocorasick

from prober.builder.duplicates import spaced
from prober.text import normalise

_DIGIT = "[0-9零〇一二两三四五六七八九十廿]"
_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|январ|феврал|март|апрел|ма[яй]|июн|июл|август|сентябр"
    r"|октябр|ноябр|декабр)[a-zа-я]{0,6}"
)
_DAY = (
    rf"(?:{_DIGIT}|[正冬腊]) ?月 ?(?:初{_DIGIT}|{_DIGIT}{{1,3}} ?[日号]|[十廿]{_DIGIT}|[二三]十)"
    rf"|\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|(?<!\d)(?:19|20)\d\d[01]\d[0-3]\d(?!\d)"
    rf"|\b{_MONTH}\.? \d{{1,2}}(?!\d)|(?<!\d)\d{{1,2}}(?:st|nd|rd|th)? (?:of )?{_MONTH}\b"
)
# 一点 alone means "a little", so that hour needs its part of the day.
_HOUR = (
    r"(?:\d|[二两三四五六七八九十]|[晨午夜上十]一) ?点"
    r"|\d:\d\d|\d ?[ap]\.?m\b|\d o'clock|[子丑寅卯辰巳午未申酉戌亥]时(?![间候])"
)
_BIRTH = r"出生|生于|生日|生辰|生在|(?<![发学医先陌卫究考女男])生的|\bborn\b|\bbirth|\bdob\b|родил|рождени"
_NEAR = r"[^。!?;]{0,16}"
_YEAR = rf"(?:\d{{2,4}}|{_DIGIT}{{2,4}}) ?年"

# The year in which a child was born is a life event, and stays. The speaker's own year does not.
_PATTERNS = {
    "email": r"[a-z0-9_.+-] ?@ ?[a-z0-9-]{1,63}\.[a-z]{2}",
    "id_number": r"(?<!\d)(?:\d{17}[\dx]|\d{15,19}|\d{3}-\d\d-\d{4}|[egh]\d{8})(?!\d)",
    "birth_data": (
        rf"(?:{_BIRTH}){_NEAR}(?:{_DAY}|{_HOUR})|(?:{_DAY}|{_HOUR}){_NEAR}(?:{_BIRTH})"
        rf"|(?:{_DAY}|{_HOUR})[半多整]?生(?:人|\b)"
        rf"|(?:我|本人)是? ?{_YEAR} ?(?:{_DIGIT}{{1,2}} ?月份?)?(?:出生|生人|生的?(?:$|[ ,。]))"
        r"|(?:我|本人)是?(?:出生[于在]?|生于) ?\d\d|\bi was born (?:in|on) [a-z ]{0,10}\d\d|\bя родил[а-я]{2,3} в \d\d"
    ),
}
_DETAILS = {name: re.compile(pattern) for name, pattern in _PATTERNS.items()}
_NUMBER = re.compile(r"\d(?:[ ().-]{0,2}\d){6,}")
# Years, dates and round amounts are the long numbers that replies are meant to hold.
_HARMLESS = re.compile(
    r"(?:(?:19|20)\d\d(?:(?:[-.]\d\d?(?!\d)){1,2}|[01]\d[0-3]\d)?[ .-]*)++"
    r"|\d\d?[.-]\d\d?[.-](?:19|20)\d\d|\d{1,3}(?:[ .]?\d{3})?(?:[ .]?000)+|\d{1,7}\.\d\d?"
)


class PersonalDetails:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = ahocorasick.Automaton()
        for name in names:
            self._names.add_word(spaced(name), None)
        self._names.make_automaton()

    def find(self, text: str) -> str | None:
        folded = normalise(text)
        if sort := next((name for name, pattern in _DETAILS.items() if pattern.search(folded)), None):
            return sort
        if any(not _HARMLESS.fullmatch(number) for number in _NUMBER.findall(folded)):
            return "phone_number"
        return "listed_name" if len(self._names) and next(self._names.iter(spaced(text)), None) else None
