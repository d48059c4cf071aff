"""A sentence as the things that it says: words, names, and figures and dates by their value."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from typing import Literal

import regex

from prober.guard.leaks.vocabulary import CHINESE_UNITS, FUNCTION_WORDS, meaning_of
from prober.words import LETTER, UNSPACED

Kind = Literal["word", "function", "code", "figure", "calendar", "characters", "mark"]
VALUES = ("figure", "calendar", "code")
PAIR_WEIGHT = 1.5  # about a third of the pairs of Chinese characters straddle two words, and match nowhere

_DIGITS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_DIGIT = "".join(_DIGITS)
_NUMERAL = f"[{_DIGIT}十](?:[{_DIGIT}十百万亿]|千(?![米克])){{0,20}}"
_UNIT = f"个?(?P<unit>{'|'.join(CHINESE_UNITS)})"
_LETTER = rf"[{LETTER}--\d]"
_DAY_AND_MONTH = regex.compile(r"([0-3]\d)\.(0\d|1[0-2])")
_PLAIN_WORD = re.compile(r" *([A-Za-zА-я]++)(?![^ .,?])")  # most tokens, at a fraction of the cost of _TOKEN
_TOKEN = "|".join(
    (
        rf"(?P<word>{_LETTER}++(?![\d+#]))",  # the commonest first, for speed
        r"(?P<date>\d{4}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?|\d\d?(?P<mark>[-/])\d\d?(?P=mark)\d{4}"
        r"|\d\d?\.\d\d?\.\d{4}|\d\d?/\d\d?/\d\d|\d\d\.[01]\d\.\d\d)(?!\.?\d)",
        r"(?P<time>(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::00)?(?!\d)|(?= ?(?i:[ap]\.?m\b)))"
        r"(?: ?(?P<half>(?i:[ap]))\.?(?i:m)\b)?)",
        rf"(?:(?P<half>上午|早上|凌晨|下午|晚上) ?)?"
        rf"(?P<time>(?P<hour>\d\d?|{_NUMERAL}) ?点(?:(?P<minute>半|\d\d|{_NUMERAL})分?)?)",
        r"(?P<exponent>\d(?:\.\d{1,20})?[eE][-+]?\d\d?)(?!\w)",
        # A version, an address or a hash has no value but itself.
        r"(?i:v)?(?P<code>\d{1,9}+(?:\.\d{1,2}(?!\d)(?:\.\d++)++|\.\d{3}(?:\.\d{3})*\.\d{1,2}(?!\d)(?:\.\d++)*))",
        rf"(?P<code>{_LETTER}*+\d++{_LETTER}++\d{LETTER}*+)",
        rf"(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])|(?P<month>\d\d?|十?[{_DIGIT}十]) ?月份?",
        rf"(?P<percent>百分之)?(?P<figure>(?:(?<![\w)%] ?)-|(?<=\p{{L}} )-)?"
        rf"(?:[1-9]\d{{0,2}}(?P<group>[ ,'_.])\d{{3}}(?:(?P=group)\d{{3}}){{0,9}}(?!\d)(?:[.,]\d{{1,20}})?"
        rf"|\d{{1,40}}(?:\.\d{{1,20}}|(?<!,\d+),\d{{1,2}}(?![,]?\d))?)|{_NUMERAL})"
        rf"(?:(?i:st|nd|rd|th)\b|-(?:го|й|е|я|м|х|ти)\b|(?P<scale>M\b| ?[百千]?[万亿]))?(?: ?{_UNIT})?",
        rf"(?P<word>{_LETTER}++(?:\+\+|#(?!\w))?|[%\p{{So}}])",
        rf"(?P<characters>[{UNSPACED}](?:(?![{_DIGIT}十周星礼百上早凌下晚])[{UNSPACED}])*)",
        r"[,;:()|/]",
    )
)


@cache
def _token() -> regex.Pattern[str]:
    """Compiled on first use: it takes 40 ms, and most commands never need it."""
    return regex.compile(_TOKEN, regex.V1)


@dataclass(slots=True)
class Term:
    kind: Kind
    key: str  # a word without its case, or a value
    start: int
    end: int
    capital: bool = False
    also: tuple[str, ...] = ()  # its other readings: 1,200 may be 1.2, and 03/04 may be in March or in April
    measure: str | None = None  # a figure with its unit, such as "7200 seconds" for 2 h

    @property
    def weight(self) -> float:
        return PAIR_WEIGHT if self.kind == "characters" else 1


@lru_cache(maxsize=1024)
def terms_of(sentence: str) -> Sequence[Term]:
    """`sentence` has been through `simplified`. A Chinese numeral is a figure, and also stays among its characters."""
    terms: list[Term] = []
    run: Term | None = None
    end = 0
    while True:
        while plain := _PLAIN_WORD.match(sentence, end):
            _add_word(terms, plain[1], plain.start(1), end := plain.end())
        if not (found := _token().search(sentence, end, concurrent=False)):
            return terms
        start, end = found.span()
        if word := found["word"]:
            _add_word(terms, word, start, end)
            continue
        if found[0][0] >= "\u0e00" and not found[0][0].isdecimal():
            if run and run.end == start:
                run.key, run.end = run.key + found[0], end
            else:
                terms.append(run := Term("characters", found[0], start, end))
        if not found["characters"]:
            terms += _values(found)


def _values(found: regex.Match[str]) -> Iterator[Term]:
    start, end = found.span()
    if found["figure"]:
        yield _figure(found)
    elif found["exponent"]:
        yield Term("figure", _key(Decimal(found["exponent"])), start, end)
    elif found["date"]:
        yield from _date([int(part) for part in regex.split("[-/.]", found["date"])], start, end)
    elif found["time"]:
        hour, minute = (
            int(_value(found["hour"])),
            30 if found["minute"] == "半" else int(_value(found["minute"] or "0")),
        )
        if half := found["half"]:
            hour = hour % 12 + 12 * (half in ("p", "P", "下午", "晚上"))
        readings = (f"={hour % 12 or 12}", f"={hour}") if not minute else ()
        yield Term("figure", f"time {hour}:{minute:02}", start, end, also=readings)
    elif found["code"]:
        yield Term("code", found["code"].casefold(), start, end)
    elif found["weekday"]:
        yield Term("calendar", f"weekday {_DIGITS.get(found['weekday'], 7)}", start, end)
    elif found["month"]:
        yield Term("calendar", f"month {_value(found['month'])}", start, end)
    else:
        yield Term("mark", found[0], start, end)


def _figure(found: regex.Match[str]) -> Term:
    text, group = found["figure"], found["group"]
    readings = [(text.replace(group, "") if group else text).replace(",", ".")]
    if group in (",", ".") and sum(map(text.count, ",.")) == 1:
        readings.insert(group == ",", text.replace(",", "."))
    scale = 10**6 if found["scale"] == "M" else _chinese(f"一{found['scale'].strip()}") if found["scale"] else 1
    first, *others = (_key(_value(reading) * scale) for reading in readings)
    if group == " ":  # two cells of a table, perhaps
        others += (_key(_value(part.replace(",", "."))) for part in text.split())
    elif day := _DAY_AND_MONTH.fullmatch(text):
        others += f"={int(day[1])}", f"month {int(day[2])}"
    elif found["scale"] == "M":  # or megabytes
        others.append(_key(_value(readings[0])))
    if text[0] == "-":  # the sign may be a word
        others.append(first.replace("-", ""))
    term = Term("figure", first, *found.span(), also=tuple(others))
    if unit := "%" if found["percent"] else found["unit"]:
        _measure(term, unit)
    return term


def _date(parts: list[int], start: int, end: int) -> Iterator[Term]:
    year, month, day = parts if parts[0] > 31 else reversed(parts)
    if month > 12:
        month, day = day, month
    either = parts[0] <= 12 and parts[1] <= 12
    yield Term("figure", f"={day}", start, end, also=(f"={month}",) * either)
    yield Term("calendar", f"month {month}", start, end, also=(f"month {day}",) * either)
    yield Term("figure", f"={year + 2000 * (year < 100)}", start, end)


def _add_word(terms: list[Term], written: str, start: int, end: int) -> None:
    """A word that goes on with a figure, as in "twenty five thousand tonnes", is taken into it."""
    word = written.casefold()
    meaning = meaning_of(word)
    if meaning is None or (word == "may" and written != "May"):
        terms.append(Term("function" if word in FUNCTION_WORDS else "word", word, start, end, written != word))
        return
    last = terms[-1] if terms else None
    if last and last.key == "and" and len(terms) > 1 and terms[-2].key.endswith("00") and meaning.numeral:
        terms.pop()
        last, start = terms[-1], terms[-1].end
    if last and last.key[0] == "=" and not last.measure and start - last.end <= 1:
        value = Decimal(last.key[1:])
        if meaning.unit:
            _measure(last, word)
        elif meaning.scale:
            small = value % (1000 * meaning.scale if meaning.scale >= 1000 else 1000) if abs(value) < 1e15 else value
            last.key, last.also = _key(value - small + small * meaning.scale), ()
        elif meaning.numeral and last.key.endswith("0" * len(str(meaning.numeral))) and value:
            last.key = _key(value + meaning.numeral)
        else:
            last = None
        if last:
            last.end = end
            return
    if meaning.calendar:
        terms.append(Term("calendar", meaning.calendar, start, end))
    elif meaning.numeral is not None or (meaning.scale and len(word) > 3):
        terms.append(Term("figure", _key(Decimal(meaning.scale or meaning.numeral or 0)), start, end))
    else:
        terms.append(Term("function" if word in FUNCTION_WORDS else "word", word, start, end, written != word))


def _measure(figure: Term, unit: str) -> None:
    meaning = meaning_of(unit)
    assert meaning and meaning.unit
    dimension, size = meaning.unit
    amount = _key(Decimal(figure.key[1:]) * size)
    figure.measure = f"{amount} {dimension}"
    if unit == "%" or dimension == "parts":
        figure.also += (amount,)


def _key(value: Decimal) -> str:
    digits = f"{value:f}"
    return "=" + (digits.rstrip("0").rstrip(".") if "." in digits else digits)


def _value(text: str) -> Decimal:
    if text[0] in _DIGITS or text[0] in _POWERS:
        return Decimal(_chinese(text))
    whole, point, rest = text.partition(".")
    return Decimal(whole + point + rest.replace(".", ""))


@lru_cache(maxsize=4096)
def _chinese(text: str) -> int:
    if not any(character in _POWERS for character in text):  # digit by digit, as in a year
        return int("".join(str(_DIGITS[character]) for character in text))
    total = section = digit = 0
    for character in text:
        if character in _DIGITS:
            digit = _DIGITS[character]
        elif (power := _POWERS[character]) < 10**4:
            section, digit = section + (digit or 1) * power, 0
        else:
            below = total % power
            total, section, digit = total - below + (below + section + digit) * power, 0, 0
    # In 三千五 the last digit counts hundreds.
    return total + section + digit * max(1, _POWERS.get(text[-2:-1], 1) // 10)
