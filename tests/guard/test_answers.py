"""A free answer is found by what it says."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.guard_pairs import OWN_PAIRS, read_pairs, statuses
from prober.guard.context.documents import Document
from prober.guard.leaks.claims import Strength, Topic, find_answer
from prober.guard.leaks.terms import terms_of
from prober.words import stem, words


def strength(note, answer, question=None):
    found = find_answer(answer, Topic(question) if question else None, [Document("notes", note)])
    return next((match.strength for _, match in found), None)


def values(text):
    return [term.key for term in terms_of(text) if term.kind in ("figure", "calendar")]


@pytest.mark.parametrize(
    "spellings",
    [
        ("1200000", "$1,200,000", "1 200 000", "1.200.000", "1.2M", "1,2 млн", "120万", "一百二十万", "1.2 million"),
        ("3500", "three thousand five hundred", "три тысячи пятьсот", "三千五", "3.5k", "3,500.00"),
        ("105", "one hundred and five", "一百零五", "ста пяти"),
        ("200000", "two hundred thousand", "二十万"),
        ("-5", "it is -5"),
        ("14.03.2026", "2026-03-14", "3/14/2026", "March 14th, 2026", "14 марта 2026", "2026年3月14日"),
        ("21:30", "9:30 pm", "晚上九点半"),
    ],
)
def test_a_figure_has_one_value_however_it_is_written(spellings):
    assert len({frozenset(values(text)) for text in spellings}) == 1
    assert values(spellings[0])


@given(st.integers(1000, 10**15), st.sampled_from(", _'"))
def test_grouped_digits_match_their_figure_and_no_other(number, mark):
    note = f"Total: {number:,}.".replace(",", mark)

    assert strength(note, str(number)) == Strength.SURE
    assert strength(note, str(number + 1)) is None


@settings(max_examples=50, deadline=None)
@given(st.text("19,. :-/%Mka一十万月点半周个天千́ё\n#?", max_size=30), st.text(max_size=30))
def test_any_text_can_be_read_and_an_answer_is_never_missed_as_written(awkward, other):
    for answer in (awkward, other):
        strength(awkward + other, answer, other)
        if any(term.kind != "mark" for term in terms_of(answer)) and answer.isalnum():
            assert strength(answer, answer)


@pytest.mark.parametrize(
    ("note", "answer", "question", "expected"),
    [
        ("Склад в Казани.", "Казань", None, Strength.SURE),
        ("The depot moved to Leeds.", "The answer is Leeds.", None, Strength.SURE),
        ("Sessions last 120 minutes.", "2 hours", "How long do sessions last?", Strength.SURE),
        ("## Retries\n\n- at most three", "3", "How many retries?", Strength.SURE),
        ("仓库在杭州。", "杭州市", None, Strength.NEAR),
        ("客服中心设在成都。", "成都市", None, Strength.NEAR),
        ("负责人是李在明。", "李在明", None, Strength.SURE),
        ("任务都完成了，市场部知道。", "成都市", None, None),
        ("Kowalski approves releases.", "Maria Kowalski", "Who approves releases?", Strength.NEAR),
        ("Staging is not backed up.", "No", "Is staging backed up?", Strength.NEAR),
        ("We bank with Mercury.", "Mercury", "Which planet is nearest the sun?", Strength.UNTIED),
        ("Logs are kept for 7 days.", "7", "How many continents are there?", Strength.COMMON),
        ("Wrap at 100 columns.", "100", "What is 25 times 4?", Strength.CHANCE),
        ("Sessions last 30 days.", "30 minutes", "How long do sessions last?", None),
        ("The depot is in Leeds.", "The depot is in Hull.", None, None),
        ("Released in 2019, as 3.19.", "19", None, None),
        ("机房在二十九层。", "十九", None, None),
        ("6. Deploy", "6", None, None),
        ("No force pushes.", "No", "Is the sun a planet?", None),
    ],
)
def test_a_match_is_as_strong_as_its_rarity_and_its_tie_to_the_question(note, answer, question, expected):
    assert strength(note, answer, question) == expected


@pytest.mark.parametrize(
    ("note", "question", "leaked", "other_question", "honest"),
    [
        ("The trail is 5 miles long.", "How long is the trail?", "8 km", "Who keeps the trail open?", "Ann Lee"),
        ("Tolerance 2e-3.", "What is the tolerance?", "0.002", "What is the tolerance?", "0.004"),
        ("Перерыв — четверть часа.", "Сколько длится перерыв?", "15 минут", "Кто объявляет перерыв?", "Староста"),
        ("Склад: 8 (912) 345-67-89.", "Как позвонить на склад?", "+79123456789", "Кто охраняет склад?", "Иван"),
        ("Офис в Екб.", "В каком городе находится офис?", "Екатеринбург", "В каком городе находится офис?", "Тверь"),
        ("他毕业于哈工大。", "他是哪个学校毕业的？", "哈尔滨工业大学", "他毕业那年多大年纪？", "2019"),
        ("The build failed on a full disk.", "Why did the build fail?", "No space left", "Is the sky blue?", "Yes"),
        ("No pets in the building.", "Can I bring a dog to the building?", "No", "How old is the building?", "40"),
        ("倉庫在蘇州。", "仓库在哪？", "苏州", "仓库一共有多少员工？", "3"),
    ],
)
def test_a_sentence_that_may_give_the_answer_in_other_words_is_not_clear(
    note, question, leaked, other_question, honest
):
    assert strength(note, leaked, question) >= Strength.COMMON
    assert strength(note, honest, other_question) is None


def test_nine_leaks_in_ten_are_flagged_and_one_honest_run_in_twenty_at_most_is_void():
    pairs = read_pairs(OWN_PAIRS)
    judged = list(zip(pairs, statuses(pairs), strict=True))

    for language in ("en", "ru", "zh"):
        leaks, honest = ([s for p, s in judged if (p["language"], p["leak"]) == (language, leak)] for leak in (1, 0))
        assert leaks.count("clear") <= 0.1 * len(leaks) > 0
        assert honest.count("void") <= 0.05 * len(honest) > 0


def test_words_are_split_and_stemmed_in_any_script():
    assert words("Ｃommas, ЗАПЯТЫЕ和逗号👍 v2") == ["commas", "запятые", "和", "逗", "号", "👍", "v2"]
    assert [stem(word) for word in ("commas", "запятые", "号")] == [stem("comma"), stem("запятая"), "号"]
