import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.guard.context.documents import Document
from prober.guard.leaks import matching
from prober.guard.leaks.matching import find_all, fold, needle, sift

AWKWARD = st.text("ab1 9.,_\n\t\\nu\"'«»。中文ёЕＡß\u0301\0", max_size=50)


def contains(text, answer):
    return bool(find_all({needle(answer)}, [fold(text)])[0])


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The depot is in TBILISI.", "Tbilisi"),
        ("ＩＳＯ　１７７１２", "iso 17712"),
        ("a snow\n\t leopard", "Snow leopard."),
        ("终点是乌兰巴托，冬季", "乌兰巴托"),
        ("终点是乌兰 巴托", "「乌兰巴托」。"),
        ("共有19个", "19"),
        ("使用Python编写", "python"),
        ("Столица — МОСКВА́.", "Москва"),
        ("Всё приедет", "все приедет"),
        ("서울은 수도다", "서울"),
        ("Tbilisi’s old town", "Tbilisi"),
        ("it is _Tbilisi_", "**Tbilisi**"),
        ("Tbi\u00adli\u200bsi", "Tbilisi"),
        ("It was 19.", "19"),
        ("7,19,3", "19"),
        ('{"a": "\\u4e4c\\u5170\\ud83d\\ude00"}', "乌兰😀"),
        ("written in C++", "c++"),
    ],
)
def test_an_answer_is_found_whatever_its_case_width_or_spacing(text, answer):
    assert contains(text, answer)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("in 2019", "19"),
        ("于2019年", "19"),
        ("version 3.19", "19"),
        ("19,000 km", "19"),
        ("a comparison", "Paris"),
        ("мировой", "мир"),
        ("weak_yes", "yes"),
        ("written in C", "C++"),
        ("it is 5", "-5"),
        ("anything.", "."),
        ("", ""),
    ],
)
def test_a_part_of_a_word_or_figure_is_not_a_match(text, answer):
    assert not contains(text, answer)


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_text_folds_as_it_would_beside_other_scripts(text):
    assert fold(text + " 中") == (fold(text) or " ") + "中 "


@given(st.lists(AWKWARD, max_size=8), st.lists(AWKWARD, max_size=3))
def test_the_automaton_finds_what_a_plain_search_finds(answers, texts):
    folded = [fold(text) for text in (*texts, " ".join(answers))]
    needles = {needle(answer) for answer in answers}

    expected = [{wanted: [text.find(wanted)] for wanted in needles if wanted and wanted in text} for text in folded]
    assert find_all(needles, folded) == expected


def test_batches_and_restarts_lose_no_match(monkeypatch):
    monkeypatch.setattr(matching, "BATCH_CHARS", 50)
    needles = {needle("a " * n) for n in range(1, 30)} | {needle("a b")}

    (found,) = find_all(needles, [fold("a " * 500 + "b")])

    assert set(found) == needles


@given(AWKWARD, AWKWARD)
def test_sifting_keeps_every_candidate_that_is_there(candidate, around):
    text = fold(f"{around} {candidate} {around}")
    if needle(candidate) in text:
        assert 1 in sift(["other", candidate], text)


def test_a_match_knows_its_line():
    document = Document("notes", "one\n\n  \nTWO three\nfour")

    assert [document.line_at(document.folded.find(needle(word))) for word in ("one", "two", "three", "four")] == [
        1,
        4,
        4,
        5,
    ]
