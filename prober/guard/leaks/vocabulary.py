"""The closed word classes of English, Russian and Chinese: function words, numerals, the calendar and units."""

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, TypeVar

T = TypeVar("T")


def _list(text: str) -> list[str]:
    return text.split()


YES_NO = frozenset(_list("yes no true false да нет верно неверно 是 否 是的 不是 对 不对 可以 不行 能 不能 有 没有"))
# Articles, pronouns, prepositions, conjunctions and auxiliaries, and then the words that frame any answer.
FUNCTION_WORDS = YES_NO | frozenset(
    _list("""
    a an the this that these those i me my we us our you your he him his she her it its they them their there here
    what which who whom whose when where why how many much all any some each every both either neither other such
    about above after against at before below between by during for from in into of off on onto out over per through
    to under until up upon via with within without and but or nor so if then than as because while also only just very
    not am is are was were be been being do does did have has had can could may might must shall should will would
    s t d ll m re ve don doesn isn
    answer think believe probably likely approximately around roughly exactly correct called named according

    я мы ты вы он она оно они мне нас нам вас вам его ее их ему ей им мой наш наша наше наши нашего нашей нашем наших
    ваш свой это этот эта эти этого этой этом тот та то те там тут здесь кто кого кому кем что чего чему чем где куда
    откуда когда почему зачем как какой какая какое какие какого какую каком каких каким каков какова который сколько
    скольких все весь вся каждый каждые в во на с со к ко по о об от до из у за для при про без над под через после
    перед между и а но или либо ли же бы если чтобы так также тоже только уже еще не ни был была было были быть будет
    есть является можно нужно надо должен
    ответ думаю считаю кажется вероятно скорее всего примерно около ровно правильный называется зовут составляет равно
    """)
)
# Chinese has no spaces, so these are cut out of a run of characters, the longest first.
FUNCTION_CHARACTERS = _list("""
    为什么 什么样 是不是 什么 哪个 哪些 哪里 哪儿 哪家 哪种 多少 多久 怎么 怎样
    如何 是否 我们 你们 他们 这个 那个 这些 那些
    已经 应该 需要 必须 因为 所以 但是 或者 还是 以及 位于 答案 认为 觉得 可能 大约 大概 左右 正确 叫做 根据 请问
    的 了 是 在 和 与 或 把 被 由 从 于 为 吗 呢 吧 啊 我 你 他 她 它 这 那 哪 谁 几 也 都 就 请 叫 个
    """)


def _numbered(text: str, first: int = 0, step: int = 1) -> dict[str, int]:
    """Each group of forms, divided by "/", under the next number."""
    return {form: first + step * n for n, forms in enumerate(text.split()) for form in forms.split("/")}


# A form that ends in "-" is a root, which takes any of these.
_ENDINGS = _list("s es а я у ю е ы и ь й ью ом ем ой ей ов ев ам ям ах ях ами ями ый ий ая ое ые ую ого ому ым ых")

_NUMERALS = (
    _numbered("""
        zero/ноль/нуль one/first-/once/один/одно/одного/одном/одним/одн-/перв-
        two/second/twice/два/две/двух/двум/двумя/двое/дважды/втор-
        three/third/три/трех/трем/тремя/трое/трижды/трет-/третье/третья/третьего/третьем
        four/fourth/четыре/четырех/четырем/четырьмя/четверо/четверт-
        five/fifth/пят-/пятеро six/sixth/шест- seven/seventh/семь/семи/седьм-
        eight/eighth/восемь/восьм- nine/ninth/девят-
        ten/tenth/десят- eleven/eleventh/одиннадцат- twelve/twelfth/двенадцат- thirteen/thirteenth/тринадцат-
        fourteen/fourteenth/четырнадцат- fifteen/fifteenth/пятнадцат- sixteen/sixteenth/шестнадцат-
        seventeen/seventeenth/семнадцат- eighteen/eighteenth/восемнадцат- nineteen/nineteenth/девятнадцат-
        """)
    | _numbered(
        """twenty/twentieth/двадцат- thirty/thirtieth/тридцат- forty/сорок/сорока fifty/пятьдесят/пятидесят-
        sixty/шестьдесят/шестидесят- seventy/семьдесят/семидесят-
        eighty/восемьдесят/восьмидесят- ninety/девяносто/девяноста
        """,
        20,
        10,
    )
    | _numbered(
        """сто/ста двести/двухсот триста/трехсот четыреста/четырехсот пятьсот/пятисот шестьсот/шестисот
        семьсот/семисот восемьсот/восьмисот девятьсот/девятисот""",
        100,
        100,
    )
)
_FRACTIONS = {
    "half": "0.5",
    "половин-": "0.5",
    "полтора": "1.5",
    "полторы": "1.5",
    "полутора": "1.5",
    "четверть": "0.25",
}
_SCALES = {"dozen": 12, "hundred": 100} | {
    form: 1000**power
    for form, power in _numbered("thousand/k/тыс/тысяч- million/mln/млн/миллион- billion/bn/млрд/миллиард-", 1).items()
}
_MONTHS = _numbered(
    """january/jan/январ-/янв february/feb/феврал-/фев march/mar/март-
    april/apr/апрел-/апр may/май/мая/мае june/jun/июн-
    july/jul/июл- august/aug/август-/авг september/sep/sept/сентябр-/сен october/oct/октябр-/окт november/nov/ноябр-
    december/dec/декабр-/дек""",
    1,
)
_WEEKDAYS = _numbered(
    """monday-/mon/понедельник-/пн tuesday-/tue/вторник-/вт
    wednesday-/wed/среда/среду/средам/ср thursday-/thu/четверг-/чт
    friday-/fri/пятниц-/пт saturday-/суббот-/сб sunday-/воскресень-/вс""",
    1,
)
_UNITS = {
    form: (dimension, Decimal(size))
    for dimension, sizes in {
        "seconds": {
            "0.001": "ms millisecond- мс миллисекунд- 毫秒",
            "1": "s sec- second- сек секунд- 秒",
            "60": "min- minute- мин минут- 分钟",
            "3600": "h hr- hour- ч час- 小时",
            "86400": "d day- день дн- сутки суток 天",
            "604800": "week- недел- 周 星期",
        },
        "months": {"1": "month- мес месяц- 月", "12": "year- год- лет 年"},
        "kilobytes": {
            "1": "kb kib kilobyte- кб килобайт-",
            "1024": "mb mib megabyte- мб мегабайт- 兆",
            "1048576": "gb gib gigabyte- гб гигабайт-",
            "1073741824": "tb tib terabyte- тб терабайт-",
        },
        "metres": {
            "0.001": "mm millimetre- millimeter- мм миллиметр- 毫米",
            "0.01": "cm centimetre- centimeter- см сантиметр- 厘米",
            "1": "metre- meter- м метр- 米",
            "1000": "km kilometre- kilometer- км километр- 公里 千米",
        },
        "grams": {"1": "gram- грамм- 克", "1000": "kg kilogram- кг килограмм- 公斤 千克", "1e6": "tonne- тонн- 吨"},
        "parts": {"0.01": "% percent процент-"},
    }.items()
    for size, forms in sizes.items()
    for form in forms.split()
}
CHINESE_UNITS = sorted((form for form in _UNITS if form >= "\u2e80"), key=len, reverse=True)


class Meaning(NamedTuple):
    numeral: Decimal | None
    scale: int | None
    calendar: str | None  # "month 3" or "weekday 5"
    unit: tuple[str, Decimal] | None  # what it measures, and how many of that one unit is


@lru_cache(maxsize=2**16)
def meaning_of(word: str) -> Meaning | None:
    """None for a word of none of these classes."""
    forms = [word, f"{word}-", *(f"{word[: -len(ending)]}-" for ending in _ENDINGS if word.endswith(ending))]
    if _KNOWN.isdisjoint(forms):
        return None

    def look_up(table: Mapping[str, T]) -> T | None:
        return next((table[form] for form in forms if form in table), None)

    numeral, month, weekday = look_up(_FRACTIONS) or look_up(_NUMERALS), look_up(_MONTHS), look_up(_WEEKDAYS)
    calendar = f"month {month}" if month else f"weekday {weekday}" if weekday else None
    return Meaning(None if numeral is None else Decimal(numeral), look_up(_SCALES), calendar, look_up(_UNITS))


_KNOWN = frozenset().union(_NUMERALS, _FRACTIONS, _SCALES, _MONTHS, _WEEKDAYS, _UNITS)
