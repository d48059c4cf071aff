import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.scorer.grading.columns import right_column
from prober.study.questions import Noul, Text
from prober.study.values import is_right


@pytest.mark.parametrize(
    ("said", "accepted"),
    [
        (" TBILISI.\n", "Tbilisi"),
        ("**Tbilisi**", "Tbilisi"),
        ("«Тбилиси»", "тбилиси"),
        ("ＧＰＴ－４", "gpt-4"),
        ("2019 年。", "2019年"),
        ("New   York", "new york"),
    ],
)
def test_free_text_is_right_however_it_is_typed(said, accepted):
    assert is_right(Text(), ["something else", accepted], said)


@pytest.mark.parametrize(
    ("said", "accepted"),
    [("2019", "19"), ("not Tbilisi", "Tbilisi"), ("-5", "5"), (".5", "5"), ("C#", "C"), ("1 2", "12"), ("", "...")],
)
def test_free_text_that_only_resembles_an_accepted_answer_is_wrong(said, accepted):
    assert not is_right(Text(), [accepted], said)


def test_no_answer_is_not_a_no():
    question = Noul(instructions="?")
    assert is_right(question, False, False)
    assert not is_right(question, False, None)


TEXTS = st.text("aA .。中'", max_size=3)


@given(st.lists(st.tuples(st.none() | st.lists(TEXTS, min_size=1, max_size=2), st.none() | TEXTS), max_size=8))
def test_a_column_is_graded_as_each_answer_would_be(rows):
    labels = pl.Series([label for label, _ in rows], dtype=pl.List(pl.String))
    values = pl.Series([value for _, value in rows], dtype=pl.String)
    expected = [None if label is None else is_right(Text(), label, value) for label, value in rows]
    assert right_column(Text(), labels, values).to_list() == expected
