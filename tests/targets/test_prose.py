"""Replies in prose: a list is read whole, and an answer that is taken back or run on from is none."""

import pytest

from prober.study.questions import Choice, Date, Noul, Number, Tags, Text
from prober.targets.base import Failure
from prober.targets.replies.text import read_text

INTENT = {"intent": Choice(criteria=dict.fromkeys(("refund", "shipping", "cancel", "other", "退款", "退款进度"), ""))}
TAGS = {"tags": Tags(criteria=dict.fromkeys(("billing", "bug", "login"), ""))}
URGENT = {"urgent": Noul(instructions="Is it an emergency? 是否紧急")}
AMOUNT = {"amount": Number()}
SCORE = {"score": Number(minimum=0, maximum=10)}
DUE = {"due": Date()}
CITY = {"city": Text(instructions="Where?")}


def values(questions, text):
    try:
        return [answer["value"] for answer in read_text(questions, text).values()]
    except Failure:
        return None


@pytest.mark.parametrize(
    "label",
    [
        "",
        "Tags: ",
        "Tags:\n",
        "**Tags:**\n\n",
        "标签：",
        "Here are the tags:\n",
        "The tags are ",
        "It is clear.\nAnswer:\n",
    ],
)
@pytest.mark.parametrize(
    "listed",
    [
        "billing\nbug\nlogin",
        "billing\n\nbug\n\nlogin",
        "billing, bug,\nlogin",
        "billing,\r\n  bug,\r\n  login",
        "1. billing\n2. bug\n3. login",
        "1) **billing**\n\n2) **bug**\n\n3) **login**",
        "- billing\n\n- bug\n\n- login",
        "- billing (charged twice)\n- bug - the app crashes\n- login: locked out",
        "1、billing\n2、bug\n3、login",
        "billing, bug and login",
        "billing, bug, and\nlogin",
        "billing、bug和login",
        '[\n  "billing",\n  "bug",\n  "login"\n]',
    ],
)
def test_a_list_of_tags_is_read_whole(label, listed):
    assert values(TAGS, label + listed) == [["billing", "bug", "login"]]


@pytest.mark.parametrize(
    "answer", ["refund", "Intent: refund", "The answer is refund.", '{"intent": "refund"}', "[[refund]]"]
)
@pytest.mark.parametrize(
    "after",
    [
        "Wait, actually it is cancel.",
        "Correction: cancel",
        "不对，应该是 cancel。",
        "Sorry, I meant cancel.",
        "Hmm, cancel fits better.",
        "On reflection I would go with **cancel** here.",
        "Scratch that. It's cancel after all.",
        "Non, c'est plutôt cancel.",
        "No, this is not a refund.",
        "Reason: money.\nEdit: cancel",
        "However, they want to cancel the order.",
        "Wait, that is wrong.",
        "Text: where is my parcel\nIntent: shipping",
        "Q: where is it?\nA: shipping",
    ],
)
def test_an_answer_that_is_taken_back_or_run_on_from_is_none(answer, after):
    assert values(INTENT, f"{answer}\n\n{after}") is None


@pytest.mark.parametrize(
    ("questions", "text"),
    [
        (INTENT, "legal\n\nText: where is it?\nIntent: shipping"),
        (INTENT, "refund\n\nText: where is it?\nFinal answer: shipping"),
        (INTENT, 'refund\n\nInput: where is it?\nOutput: {"intent": "shipping"}'),
        (INTENT, "refund\n\nWhere is it?\n\nshipping"),
        (INTENT, "If it were damaged, the intent is refund."),
        (INTENT, "我不认为用户的意图是退款。"),
        (INTENT, '{"intent": "refund", "intent": "cancel"}'),
        (INTENT, "{'intent': 'refund', 'intent': 'cancel'}"),
        (INTENT, '{"intent": {"value": "refund", "value": "cancel"}}'),
        (INTENT, '{"intent": "refund" or "cancel"}'),
        (INTENT, '{"intent": "refund" | "cancel"}'),
        (INTENT, '{"intent": "refund", "cancel"}'),
        (INTENT, "{intent: refund/cancel}"),
        (CITY, "Paris\n\nQuestion: And Italy's?\nAnswer: Rome"),
        (CITY, "Answer: Paris\nWait, it is Rome."),
        (TAGS, "Tags: billing\nlegal"),
        (TAGS, "Tags:\n- billing\n\nAlso:\n- bug"),
        (TAGS, "Tags: billing\nI would add bug as well."),
        (TAGS, "Tags:\n- billing: true\n- bug: false"),
        (TAGS, "Tags:\n- billing\n- bug (does not apply)"),
        (TAGS, "I found two.\n\nbilling\n\nbug"),
        (TAGS, "billing\n\nText: it crashes\nTags: bug"),
        (TAGS, "billing or bug"),
        (URGENT, "Yes, I can help with that. The ticket is not urgent."),
        (URGENT, "Yes, of course. This isn't really an emergency."),
        (URGENT, "No, I cannot help with that."),
        (URGENT, "No, this is clearly urgent."),
        (URGENT, "是，收到。这个工单不紧急。"),
        (URGENT, "Urgent: yes\nHmm, make that no."),
        (URGENT, "yes\n\nText: hello\nUrgent: no"),
        (URGENT, '{"urgent": true or false}'),
        (AMOUNT, '{"amount": 20 + 5}'),
        (AMOUNT, '{"amount": 3 * 20, "unit": "USD"}'),
        (AMOUNT, "{amount: 2 million}"),
        (AMOUNT, '{"amount": 5k}'),
        (AMOUNT, '{"amount": 10-20}'),
        (AMOUNT, '{"amount": 1/2}'),
        (AMOUNT, '{"amount": 12, 15}'),
        (AMOUNT, "Amount: 2 (million)"),
        (AMOUNT, '{"amount": "2" million}'),
        (AMOUNT, "The confidence is 0.9."),
        (URGENT, "No, that's an emergency."),
        (AMOUNT, "2 (in thousands)"),
        (AMOUNT, "Amount: 12\nSorry, it should be 15."),
        (AMOUNT, "Amount: 12\nRevised amount: 15"),
        (AMOUNT, "12\n\nText: pay 15\nAmount: 15"),
        (AMOUNT, "The total is not 45."),
        (SCORE, "Score: 4 (out of 5)"),
        (DUE, "Due: 2026-03-14\nSorry, I meant March 15, 2026."),
        (INTENT | URGENT, "Intent: refund\nUrgent: no\nI meant cancel."),
    ],
)
def test_a_doubtful_reply_is_no_answer(questions, text):
    assert values(questions, text) is None


@pytest.mark.parametrize(
    ("questions", "text", "value"),
    [
        (INTENT, "Based on the message, the intent is **refund**.", "refund"),
        (INTENT, "The customer's intent is refund.", "refund"),
        (INTENT, "该用户的意图是“退款进度”。", "退款进度"),
        (INTENT, "｛“intent”：“退款”，“why”：“坏了，要退”｝", "退款"),
        (INTENT, "分类结果：refund（置信度：0.9）", "refund"),
        (INTENT, "**Intent:** Refund\n**Reason:** they complain about shipping.", "refund"),
        (
            INTENT,
            "Intent: refund\n\nThe shipping was slow, and they have no other wish. They do not want to cancel.",
            "refund",
        ),
        (INTENT, "It could be cancel. Wait, no.\nIntent: refund", "refund"),
        (INTENT, "Intent: refund\nThey have not received a refund.", "refund"),
        (INTENT, '{"intent": "refund", "intent": "refund", "at": "10:30"}', "refund"),
        (INTENT, "{'intent': 'refund', 'why': 'see: http://a.b, it's late'}", "refund"),
        (INTENT, '{"intent": "refund", "why": "they said "give it back" twice"}', "refund"),
        (TAGS, "Tags: billing\n\nThe customer was charged twice.", ["billing"]),
        (TAGS, "Tags:\n1. billing\n2. bug\n\nReason: login works.", ["billing", "bug"]),
        (URGENT, "是否紧急：否", False),
        (URGENT, "No, it is not urgent.", False),
        (URGENT, "Yes, the customer can't log in.", True),
        (AMOUNT, "The total is $45.00.", 45),
        (AMOUNT, "总金额为45元。", 45),
        (AMOUNT, '{"amount": 1,250.50}', 1250.5),
        (AMOUNT, "Amount: 45 (confidence: 0.9)", 45),
        (AMOUNT, "Amount: 45\nTax: 5", 45),
        (SCORE, "Score: 8 (out of 10)", 8),
        (SCORE, "Score: 8 (good)\nIt has 3 faults.", 8),
        (SCORE, "Overall score: 9\nClarity: 3", 9),
        (DUE, "The due date is March 14, 2026.", "2026-03-14"),
        (DUE, '{"due": 2026-03-14}', "2026-03-14"),
    ],
)
def test_a_clear_reply_is_read(questions, text, value):
    assert values(questions, text) == [value]


@pytest.mark.parametrize(
    "form", ["Intent: refund\nConfidence: {}", "refund (confidence: {})", '{{"intent": "refund", "confidence": "{}"}}']
)
@pytest.mark.parametrize(
    ("said", "confidence"),
    [
        ("1 out of 5", 0.2),
        ("1 / 5", 0.2),
        ("10 out of 10", 1),
        ("15 (out of 20)", 0.75),
        ("High (0.9)", 0.9),
        ("0.9 (high)", 0.9),
        ("90 %", 0.9),
        ("0,9", 0.9),
        ("0.9 - a plain request", 0.9),
        ("1 (low)", None),
        ("1 - very low", None),
        ("1 of 5", None),
        ("0.7-0.8", None),
        ("0.7 - 0.8", None),
        ("70 to 80%", None),
        ("70%~80%", None),
        ("less than 50%", None),
        ("60/5", None),
    ],
)
def test_a_confidence_is_read_whole_or_is_unknown(form, said, confidence):
    answer = read_text(INTENT, form.format(said))["intent"]
    assert (answer["value"], answer.get("confidence")) == ("refund", confidence)


def test_a_confidence_may_come_before_its_word():
    assert read_text(INTENT, "refund (92% confident)")["intent"]["confidence"] == 0.92


@pytest.mark.parametrize(
    ("questions", "text", "key"),
    [
        (AMOUNT, "1,250", "decimal_mark"),
        (AMOUNT, '{"amount": 1,250}', "decimal_mark"),
        (DUE, "Due: 03/04/2026", "order"),
    ],
)
def test_an_ambiguous_figure_names_the_key_that_settles_it(questions, text, key):
    with pytest.raises(Failure) as caught:
        read_text(questions, text)
    assert caught.value.reason == "ambiguous_value"
    assert key in caught.value.detail
