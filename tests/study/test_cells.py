from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.study.cells import CellError, id_key, is_blank, read_label, read_list, read_number, read_value
from prober.study.questions import Choice, Date, Noul, Number, Score, Tags, Text

CHOICE = Choice(criteria=dict.fromkeys(["yes", "None", "Card arrival", "2", "US", "us"], ""))
NOUL = Noul(instructions="?")
WORDS = Score(criteria=["bad", "fine", "good"])
STARS = Score(criteria=["1", "2", "3"])
TEXT = Text(instructions="?")
TAGS = Tags(criteria=dict.fromkeys(["billing", "late, lost", "退款", "7"], ""))
AMOUNT, DAY = Number(), Date()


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
        *((CHOICE, cell, "yes") for cell in ('"yes"', "'Yes'", "“yes”", ["yes"], "['yes']", '{"team": "yes"}')),
        (NOUL, "[true]", True),
        (WORDS, ["good"], 2),
        *(
            (TAGS, cell, ["billing", "退款"])
            for cell in ("退款、Billing", '"退款, billing"', ["退款", "billing", "退款"])
        ),
        (TAGS, {"billing": True, "退款": False}, ["billing"]),
        (TAGS, "late, lost", ["late, lost"]),
        (TAGS, "late, lost|billing", ["billing", "late, lost"]),
        (TAGS, 7, ["7"]),
        *((TAGS, cell, []) for cell in ([], "[]", "None", "无")),
        *(
            (AMOUNT, cell, 1212.5)
            for cell in ("1,212.50", "1.212,50 €", "$1,212.5", "CHF 1'212.50", "1 212,5", "１２１２.５元")
        ),
        *((AMOUNT, cell, -12.5) for cell in ("(12.50)", "-$12.50", "$-12.5", "−12,5", -12.5, "-1.25e1")),
        *((AMOUNT, cell, 1234567.0) for cell in ("1,234,567", "1.234.567", "12,34,567", "123.4567万", 1234567)),
        (AMOUNT, "$1,200", 1200.0),
        (AMOUNT, 1.234, 1.234),
        (AMOUNT, "0.125", 0.125),
        (Number(decimal_mark=","), "1.234", 1234.0),
        *(
            (DAY, cell, "2026-03-14")
            for cell in ("14 March 2026", "Sat, Mar 14th, 2026", "14-Mar-26", "2026/3/14", 20260314)
        ),
        *(
            (DAY, cell, "2026-03-14")
            for cell in ("2026年3月14日", "二〇二六年三月十四日", "2026년 3월 14일", "3/14/26", "14.03.2026")
        ),
        (DAY, "2026-03-14T23:30:00-05:00", "2026-03-14"),
        (Date(order="dmy"), "01/02/2024", "2024-02-01"),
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
        (CHOICE, '{"team": "yes", "why": "so"}', "COLUMN.team"),
        (TAGS, "billing, refunds", "not one of the options"),
        *((AMOUNT, cell, "decimal_mark") for cell in ("1.234", "1,234")),
        *(
            (AMOUNT, cell, "not a number")
            for cell in ("1,2,3", "12 or 13", "10-20", "5k", "5 MIL", "1.2.3", True, "--1")
        ),
        (Number(maximum=5), 6, "outside"),
        *((DAY, cell, "ambiguous") for cell in ("01/02/2024", "14/03/26")),
        *((DAY, cell, "not a date") for cell in ("March 2026", "14 March", "2026-02-30", 46095, "Friday", "3月14日")),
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


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_an_amount_with_cents_is_read_in_any_convention(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_label(AMOUNT, written) == cents / 100


@given(st.dates(date(1970, 1, 1), date(2060, 1, 1)), st.sampled_from(["%F", "%d %B %Y", "%b %d, %Y", "%Y年%m月%d日"]))
def test_a_date_is_read_in_any_unambiguous_form(day, form):
    assert read_label(DAY, day.strftime(form)) == day.isoformat()


@given(
    st.sampled_from([CHOICE, TAGS, AMOUNT, DAY, NOUL, WORDS]),
    st.text("0123456789.,/-:年月十eMar$%([{'\"}]) yes", max_size=14),
)
def test_any_cell_gives_a_value_of_the_question_or_a_plain_refusal(question, cell):
    with suppress(CellError):
        assert question.accepts(read_value(question, cell))


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#NAME?", "#Н/Д", "#¡VALOR!", "Err:502", '""', [], [None]])
def test_a_failed_formula_is_no_label_unless_an_option_is_called_so(cell):
    assert is_blank(CHOICE, cell)
    assert not is_blank(Choice(criteria={"#N/A": ""}), "#N/A")
    assert not is_blank(CHOICE, "#sale!")


def test_an_id_saved_as_a_float_matches_the_whole_number():
    assert [id_key(name) for name in ("7.0", "7", "007", "1.10")] == ["7", "7", "007", "1.10"]
