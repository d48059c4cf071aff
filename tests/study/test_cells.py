import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.study.cells import read_label, read_list, read_number, read_value
from prober.study.questions import Choice, Noul, Score, Text

CHOICE = Choice(criteria=dict.fromkeys(["yes", "None", "Card arrival", "2", "US", "us"], ""))
NOUL = Noul(instructions="?")
WORDS = Score(criteria=["bad", "fine", "good"])
STARS = Score(criteria=["1", "2", "3"])
TEXT = Text(instructions="?")


@pytest.mark.parametrize(
    ("question", "cell", "label"),
    [
        (CHOICE, " YES ", "yes"),
        (CHOICE, "none", "None"),
        (CHOICE, "card\u00a0 arrival", "Card arrival"),
        (CHOICE, 2, "2"),
        (CHOICE, "2.0", "2"),
        (CHOICE, "us", "us"),
        *((NOUL, cell, True) for cell in ("TRUE", 1, "1", " Yes", "是", True)),
        *((NOUL, cell, False) for cell in ("false", 0, "0.0", "NO", "否", False)),
        (WORDS, "Good", 2),
        (WORDS, "1", 1),
        (WORDS, 0, 0),
        (STARS, "3", 2),
        (STARS, 1, 0),
        (TEXT, "Washington, D.C.", ["Washington, D.C."]),
        (TEXT, "Tbilisi | Тбилиси", ["Tbilisi", "Тбилиси"]),
        (TEXT, '["a|b", 19]', ["a|b", "19"]),
        (TEXT, 19, ["19"]),
    ],
)
def test_a_label_is_read_as_people_type_it(question, cell, label):
    assert repr(read_label(question, cell)) == repr(label)


@pytest.mark.parametrize(
    ("question", "cell", "cause"),
    [
        (CHOICE, "yess", "did you mean 'yes'"),
        (CHOICE, "Us", "more than one option"),
        (CHOICE, ["yes", "2"], "not a single value"),
        (NOUL, "maybe", "not a yes or a no"),
        (WORDS, 3, "from 0 to 2"),
        (STARS, 0, "not one of the levels"),
        (TEXT, [], "no accepted answer"),
    ],
)
def test_a_label_that_fits_nothing_or_two_things_is_refused(question, cell, cause):
    with pytest.raises(ValueError, match=cause):
        read_label(question, cell)


def test_a_recorded_level_is_an_index_as_in_a_trial():
    assert read_value(STARS, 1) == 1


@pytest.mark.parametrize("cell", [["b", "a"], '["b","a"]', "['b', 'a']", "b|a", "b; a;", "b, a, b", "b、a", "b\na"])
def test_a_list_keeps_its_order_however_it_is_written(cell):
    assert read_list(cell) == ["b", "a"]


@pytest.mark.parametrize(("cell", "number"), [("0,85", 0.85), ("85 %", 0.85), ("1.234,5", 1234.5), ("1,234.5", 1234.5)])
def test_a_number_is_read_in_either_convention(cell, number):
    assert read_number(cell) == number


@pytest.mark.parametrize("cell", ["1,234", "nan", "1e999", True, "1_0", ""])
def test_what_is_not_clearly_a_number_is_refused(cell):
    with pytest.raises(ValueError, match=r"ambiguous|not a number"):
        read_number(cell)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_number_survives_being_written(number):
    assert read_number(repr(number)) == read_number(number) == number
