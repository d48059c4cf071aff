"""Numbers and dates as people write them.

Each reader gives every value that a text can have, by the convention that gives it: 1.234 is {".": 1.234, ",": 1234}.
"""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
MAX_CHARACTERS = 400

# Groups are of three digits; in India, of two before the last.
_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{3}})+|[1-9]\d?(?:{0}\d\d)+{0}\d{{3}}"
_NUMBERS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(rf"({_GROUPED.format('[, ]')}|\d*)(?:\.(\d*))?(e[-+]?\d{{1,3}})?", re.IGNORECASE),
    ",": re.compile(rf"({_GROUPED.format('[. ]')}|\d*)(?:,(\d*))?(e[-+]?\d{{1,3}})?", re.IGNORECASE),
}
_SCALES = {"%": -2, "万": 4, "萬": 4, "亿": 8, "億": 8}
# Not any three capitals: 5 MIL is not 5.
_CODES = "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|TWD|KRW|INR|RUB|BRL|MXN|SEK|NOK|DKK|PLN|CZK|TRY|ZAR|AED"
_CURRENCY = rf"(?:[A-Z]{{0,2}}[$£-¥\u20a0-\u20cf]|{_CODES}|人民币|[元円])"
_AMOUNT = re.compile(
    rf"([-+]?) ?({_CURRENCY})? ?([-+]?)([\d.,](?:[-+\d., eE]*[\d.])?) ?([{''.join(_SCALES)}]?) ?{_CURRENCY}?"
)

_TIME = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?) ?[.日号號일]?{_TIME}")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_EPOCH = re.compile(r"-?[1-9]\d{8,18}")
_YEAR_UNCLEAR = re.compile(rf"(\d\d?) ?[-/.] ?(\d\d?) ?[-/.] ?(\d{{4}}|\d\d?){_TIME}")
_CHINESE_DIGITS = str.maketrans("零〇一二三四五六七八九", "00123456789")
_CHINESE_TENS = re.compile(r"(\d?)十(\d?)")


def number_readings(text: str) -> dict[DecimalMark, float]:
    """A currency is dropped, 85% is 0.85, and an accountant's (12.50) is negative."""
    text = unicodedata.normalize("NFKC", text).translate({0x2212: "-", 0x27: " ", 0x2019: " "}).strip()
    if text[:1] + text[-1:] == "()":
        text = "-" + text[1:-1]
    if len(text) > MAX_CHARACTERS or not (found := _AMOUNT.fullmatch(text)) or (found[1] and found[3]):
        return {}
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if (parts := pattern.fullmatch(found[4])) and (parts[1] or parts[2]):
            written = f"{found[1] or found[3]}0{re.sub('[., ]', '', parts[1])}.{parts[2] or 0}{parts[3] or ''}"
            if math.isfinite(number := float(Decimal(written).scaleb(_SCALES.get(found[5], 0)))):
                readings[mark] = number
    # No price has a currency before it and three digits after a decimal comma.
    if found[2] and "," in found[4] and "." in readings:
        return {".": readings["."]}
    return readings


def date_readings(text: str) -> dict[DateOrder, str]:
    """ISO dates. A time of day is dropped, and a date that lacks its day, month or year has no reading."""
    text = unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).strip()
    if "年" in text:
        text = _CHINESE_TENS.sub(lambda tens: (tens[1] or "1") + (tens[2] or "0"), text.translate(_CHINESE_DIGITS))
    if found := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        readings = dict.fromkeys(DATE_ORDERS, _iso(*found.groups()))
    elif _EPOCH.fullmatch(text):
        readings = dict.fromkeys(DATE_ORDERS, _since_1970(int(text)))
    elif found := _YEAR_UNCLEAR.fullmatch(text):
        readings = {order: _iso(*(found[order.index(part) + 1] for part in "ymd")) for order in DATE_ORDERS}
    else:
        readings = dict.fromkeys(DATE_ORDERS, _with_month_name(text))
    return {order: day for order, day in readings.items() if day}


def _iso(year: str, month: str, day: str) -> str | None:
    with suppress(ValueError):
        return date(datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year, int(month), int(day)).isoformat()
    return None


def _since_1970(count: int) -> str | None:
    """As pandas saves a date: milliseconds in the years 2001 to 2039, or whole days in any unit."""
    for per_second in (10**9, 10**6, 10**3, 1):
        days, rest = divmod(count, 86_400 * per_second)
        if (not rest and 100 < abs(days) < 50_000) or (per_second == 10**3 and 10**12 <= count < 22 * 10**11):
            return (date(1970, 1, 1) + timedelta(days)).isoformat()
    return None


def _with_month_name(text: str) -> str | None:
    from dateutil.parser import parse, parserinfo  # only date questions need it

    if not any(map(parserinfo().month, re.findall("[A-Za-z]+", text))):
        return None
    with suppress(ValueError, ArithmeticError):
        # dateutil fills in what is missing from `default`, so a whole date is one that two defaults agree on.
        first, second = (parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (4, 8))
        return first.isoformat() if first == second and first.year >= 1000 else None
    return None
