"""What the one reader takes for an answer, and what it does not."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.study.questions import Choice, Date, Noul, Number, Score, Tags, Text
from prober.targets.base import Failure, Fault
from prober.targets.replies.payload import message_text, payload
from prober.targets.replies.text import TextReader, read_text

OPTIONS = {name: name for name in ("billing", "shipping", "card", "card_lost", "退款")}
TEAM = {"team": Choice(criteria=OPTIONS)}
URGENT = {"urgent": Noul(instructions="Urgent?")}
MARK = {"mark": Number(minimum=0, maximum=10)}
STARS = {"stars": Score(criteria=list("12345"))}
TOPICS = {"topics": Tags(criteria=OPTIONS)}
CITY = {"city": Text(instructions="Where?")}
REVIEW = MARK | {"remarks": Text(instructions="Why?", label=False)}
DRAFT = 'Perhaps {"team": "shipping"}.\nAnswer: shipping\nNo.'


def read(text, questions=TEAM, *, cut=False, **options):
    return [answer["value"] for answer in TextReader(questions, **options).read(text, cut=cut).values()]


@pytest.mark.parametrize("answer", ["billing", '{"team": "billing"}'])
@pytest.mark.parametrize(
    "marked",
    [
        "<think>R</think>A",
        "R\n</think>\n\nA",
        "<THINKING>R</THINKING>\nA",
        "A\n<reasoning>R</reasoning>",
        "<think>R</think><think>R</think>A",
        "[THINK]R[/THINK]A",
        "◁think▷R◁/think▷A",
        "<seed:think>R</seed:think>A",
        "<scratchpad>R</scratchpad><answer>A</answer>",
        "<|begin_of_thought|>R<|end_of_thought|><|begin_of_solution|>A<|end_of_solution|>",
        "<|START_THINKING|>R<|END_THINKING|><|START_RESPONSE|>A<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>R<|end|><|start|>assistant<|channel|>final<|message|>A<|return|>",
        "analysisR assistantfinalA",
        "<|channel>thought\nR<channel|>A",
        "Thinking...\nR\n...done thinking.\n\nA",
        "```thinking\nR\n```\nA",
    ],
)
def test_reasoning_is_never_the_answer(marked, answer):
    before, _, after = marked.rpartition("A") if marked[0] != "A" else ("", "", marked[1:])
    text = (before + answer + after).replace(">R", f">{DRAFT}").replace("R\n", f"{DRAFT}\n")
    assert read(text.replace("]R", f"]{DRAFT}").replace("▷R", f"▷{DRAFT}").replace("R ", f"{DRAFT} ")) == ["billing"]


@pytest.mark.parametrize(
    "text",
    [
        "{'team': 'billing'}",
        '{team: "billing",}',
        "{“team”: “billing”}",
        '{"team"："billing"}',
        '{"team": "billing"}{"team": "billing"}',
        '{"team": "billing" // a charge\n}',
        '{"team": "billing"',
        '{{"team": "billing"}}',
        '"{\\"team\\": \\"billing\\"}"',
        '{\\"team\\": \\"billing\\"}',
        '[{"team": "billing"}]',
        '["billing"]',
        '{"team": ["billing"]}',
        '{"category": "Billing", "reason": "not shipping"}',
        '{"result": {"team": "billing"}}',
        '{"team": {"label": "billing", "confidence": "high"}}',
        '{"team": {"value": "billing", "probabilities": {"billing": 90}}}',
        '{"team": "billing", "note": "it said </think> and { too"}',
        '<tool_call>{"name": "route", "arguments": {"team": "billing"}}</tool_call>',
        'For {"text": "hi"}, in the form {"team": "..."}:\n```json\n{"team": "billing"}\n```\nDone {really}.',
        "```\nbilling\n```",
        "```yaml\nteam: billing\n```",
        "**Billing**.",
        "[billing]",
        "\x1b[32mbilling\x1b[0m",
        "billing<|im_end|>",
        "billing\r\n\r\nThe customer was charged twice.",
        "Billing - the customer was charged twice",
        "billing (confidence: 0.9)",
        "It is no parcel, so shipping is out.\n\nbilling",
        "Not shipping.\r\nANSWER: billing\r\n",
        "It is a charge. Answer: billing",
        "**Answer:** billing",
        "**Team**: `billing`",
        "### Answer\nbilling",
        "Answer:\n\nbilling",
        '## Reasoning\nI thought of {"team": "shipping"}.\n## Answer\nbilling',
        "1. Category: Billing\n2. Reason: a charge",
        "Answer: shipping\nWait.\nFinal answer: billing",
        'Perhaps {"team": "shipping"}? No.\nFinal answer: {"team": "billing"}',
        "The answer is billing.",
        "A charge. Therefore, the correct category is **billing**.",
        "Answer: billing (a double charge)",
        "<team>billing</team>",
        "<answer>\nbilling",
        "So \\boxed{\\text{billing}}",
        "分析：重复扣款。\n答案：billing",
    ],
)
def test_an_unambiguous_answer_is_read(text):
    assert read(text) == ["billing"]


@pytest.mark.parametrize(
    "text",
    [
        "This is not billing.",
        "not billing",
        "I would say that billing matters here, among other things.",
        "I doubt that the answer is billing.",
        "The answer is not billing.",
        "Answer: not billing",
        "Answer: billing or shipping",
        "Answer: billing, shipping",
        "Answer: billing?",
        "Ruled out: billing",
        "I ruled out these:\nbilling",
        "billing\nshipping",
        "billing\n\nActually, shipping.",
        "billing - not applicable",
        "Billing: no",
        "~~billing~~",
        "<think>billing",
        '<think>{"team": "billing"}',
        '<think>{"team": "billing"}</think>',
        "<|channel|>analysis<|message|>Answer: billing",
        '{"team": "billing"}\n{"team": "shipping"}',
        '{"team": "billing"} No: {"team": "legal"}',
        '{"team": "billing"}\nAnswer: shipping',
        'At first {"team": "billing"}, but no.\n\nshipping',
        'It is not {"team": "billing"}.',
        "Answer: billing\n\nTicket: where is it?\nAnswer: shipping",
        '{"team": ["billing", "shipping"]}',
        '{"rejected": "billing"}',
        '{"example": {"team": "billing"}}',
        '{"team": null}',
    ],
)
def test_a_label_that_is_only_mentioned_negated_or_contradicted_is_no_answer(text):
    with pytest.raises(Failure) as caught:
        read(text)
    assert caught.value.fault is Fault.INVALID


@pytest.mark.parametrize(
    ("questions", "text", "values"),
    [
        (URGENT, "Yes, because the card was stolen.", [True]),
        (URGENT, "No. There is no deadline in it.", [False]),
        (URGENT, "0.93", [True]),
        (URGENT, "{'urgent': False}", [False]),
        (MARK, "Score: 2/10", [2]),
        (MARK, "It has 3 faults in 10 lines. Rating: [[8]]", [8]),
        (MARK, "7.5 out of 10", [7.5]),
        (MARK, "**6/10** - a little dull", [6]),
        (MARK, '{"mark": "8/10"}', [8]),
        (MARK, "Clarity score: 3\nOverall score: 9", [9]),
        (MARK, "评分：8分", [8]),
        (STARS, "4/5", [3]),
        (STARS, "Rating: 4 stars", [3]),
        (REVIEW, '{"mark": 3, "remarks": ["Too long.", "Dull."]}', [3, "Too long.\nDull."]),
        (REVIEW, '{"score": 8, "reasoning": "Fine.", "faults": ["Long."]}', [8, "Fine.\nLong."]),
        (REVIEW, 'So:\n{"rating": "8/10", "remarks": "Fine."}', [8, "Fine."]),
        (REVIEW, '{"mark": 2, "remarks": null}', [2, ""]),
        (REVIEW, "Оценка: 2/10", [2, "Оценка: 2/10"]),
        (REVIEW, "Dull.\nScore: 3/10", [3, "Dull.\nScore: 3/10"]),
        (REVIEW, "Mark: 3\nRemarks:\n- Too long.\n- Dull.", [3, "- Too long.\n- Dull."]),
        (TOPICS, '{"topics": ["shipping", "Billing"]}', [["billing", "shipping"]]),
        (TOPICS, '{"topics": []}', [[]]),
        (TOPICS, "[]", [[]]),
        (TOPICS, "shipping, billing", [["billing", "shipping"]]),
        (TOPICS, "Tags:\n- card\n- billing", [["billing", "card"]]),
        (TOPICS, '{"topics": {"card": true, "billing": false}}', [["card"]]),
        ({"sum": Number()}, "Answer: $1,212.50", [1212.5]),
        ({"sum": Number()}, "-.5", [-0.5]),
        ({"day": Date()}, "The answer is March 14, 2026.", ["2026-03-14"]),
        (CITY, "<think>Rome?</think>Paris", ["Paris"]),
        (CITY, '```json\n{"city": "Paris"}\n```', ["Paris"]),
        (CITY, "It is in France.\nAnswer: Paris", ["Paris"]),
        (CITY, "[[Paris]] is a wiki link", ["[[Paris]] is a wiki link"]),
        ({"essay": Text(label=False)}, "Answer: me\nOr not.", ["Answer: me\nOr not."]),
        (TEAM | URGENT, "Team: billing\nUrgent: yes", ["billing", True]),
        (TEAM | URGENT, "team: card_lost, urgent: no", ["card_lost", False]),
        (TEAM | URGENT, "<team>退款</team><urgent>true</urgent>", ["退款", True]),
        ({"reason": TEAM["team"]}, "<reason>billing</reason>", ["billing"]),
        ({"version": Choice(criteria={"1.1": "", "1.10": ""})}, "1.10", ["1.10"]),
    ],
)
def test_each_type_is_read_as_models_write_it(questions, text, values):
    assert read(text, questions) == values


@pytest.mark.parametrize(
    ("questions", "text"),
    [
        (MARK, "Score: 4/5"),
        (MARK, "Score: 11"),
        (MARK, "Score: 6-7"),
        (MARK, "Score: 6 - 7"),
        (MARK, "1. The opening is weak."),
        (MARK, "It has 3 faults."),
        (MARK, "[[3]] or [[8]]"),
        (URGENT, "No idea."),
        (URGENT, "Yes. Wait, no."),
        (TOPICS, "billing, legal"),
        (TOPICS, "billing\nnot shipping"),
        ({"day": Date()}, "01/02/2026"),
        (TEAM | URGENT, "Team: billing"),
        (TEAM | URGENT, "Team: billing\nUrgent: yes\nTeam: card"),
    ],
)
def test_a_doubtful_value_is_no_answer(questions, text):
    with pytest.raises(Failure):
        read(text, questions)


@pytest.mark.parametrize(
    ("questions", "text", "values"),
    [
        (TEAM, "billing", ["billing"]),
        (TEAM, "card_lost", ["card_lost"]),
        (TEAM, "card", None),
        (TEAM, "bill", None),
        (TEAM, "card\n\nThe customer wa", ["card"]),
        (TEAM, "Answer: billing", ["billing"]),
        (TEAM, '```json\n{"team": "card", "why": "because, in the en', ["card"]),
        (TEAM, '{"team": "card', None),
        (TEAM, '{"draft": {"team": "card"}, "team": "bi', None),
        (TEAM, 'Perhaps {"team": "card"}, but on the other', None),
        (TEAM, "Let me see.\nAnswer: billing\nThough", None),
        (MARK, "1", None),
        (MARK, '{"mark": 1', None),
        (MARK, '{"mark": 1}   ', [1]),
        (TOPICS, '{"topics": ["card", "billing"', None),
        (CITY, "Par", None),
    ],
)
def test_a_reply_that_was_cut_off_counts_only_if_its_answer_is_whole(questions, text, values):
    found = None
    with suppress(Failure):
        found = read(text, questions, cut=True)
    assert found == values


@given(st.sampled_from(list(OPTIONS)), st.integers(0, 10), st.integers(0, 90))
def test_no_cut_changes_an_answer(team, mark, length):
    text = json.dumps(
        {"team": team, "topics": [team, "退款"][: 1 + (team != "退款")], "mark": mark}, ensure_ascii=False
    )
    questions = TEAM | TOPICS | MARK
    with suppress(Failure):
        assert read(text[:length], questions, cut=True) == read(text, questions)


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ('{"team": "card", "confidence": 0.85}', 0.85),
        ('{"team": {"value": "card", "confidence": 85}}', 0.85),
        ('{"label": "card", "Confidence": "85%"}', 0.85),
        ("Team: card\nConfidence: 8.5/10", 0.85),
        ("card (confidence: 0.85)", 0.85),
        ('{"team": "card", "confidence": 8}', None),
        ('{"team": "card", "confidence": "high"}', None),
        ('{"team": "card", "confidence": -1}', None),
        ('{"team": "card", "confidence": true}', None),
    ],
)
def test_an_odd_confidence_never_costs_the_answer(text, confidence):
    answer = read_text(TEAM, text)["team"]
    assert (answer["value"], answer.get("confidence")) == ("card", confidence)


def test_a_pattern_covers_the_rest():
    assert read("<think>to card</think>Send it to billing, I say", pattern=r"to (\w+)") == ["billing"]
    assert read("!yes @card", TEAM | URGENT, pattern=r"!(?P<urgent>\w+) @(?P<team>\w+)") == ["card", True]
    with pytest.raises(Failure):
        read("billing", pattern=r"to (\w+)")


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ({"content": "<think>x</think>Answer: **card**"}, "card"),
        ({"content": "On it.", "tool_calls": [{"function": {"name": "f", "arguments": '{"a": 1}'}}]}, {"a": 1}),
        ({"content": None, "tool_calls": [{"function": {"name": "card", "arguments": "{}"}}]}, "card"),
        ({"content": [{"type": "tool_use", "name": "f", "input": {"a": 1}}]}, {"a": 1}),
        ({"content": "", "reasoning_content": '{"a": 1}'}, {"a": 1}),
        ({"content": "", "reasoning": "Hm, a parcel?\nAnswer: card"}, "card"),
        ({"content": "", "reasoning": 'Perhaps {"a": 1}, or not.'}, ""),
        ({"content": "card", "reasoning": "billing"}, "card"),
    ],
)
def test_a_message_gives_its_payload_without_any_question(message, said):
    assert payload(message_text(message)) == said


PIECES = ["{", "}", "[[", "]]", "'", '"', ":", ",", "\n", " ", "<think>", "</think>", "<answer>", "```", "team", "mark"]
PIECES += ["Answer: ", "card", "8", "/", "10", "1e999", "yes", "null", "confidence", "\\", "\\ud800", "- ", "value"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.booleans())
def test_any_text_gives_allowed_values_or_a_failure(text, cut):
    payload(text)
    for questions in (TEAM, URGENT, STARS, TOPICS, CITY, REVIEW, TEAM | MARK):
        with suppress(Failure):
            values = read(text, questions, cut=cut)
            assert all(question.accepts(value) for question, value in zip(questions.values(), values, strict=True))
