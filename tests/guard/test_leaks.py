import json
import random

import pytest

from prober.guard.context.documents import Document
from prober.guard.context.prompts import wording_of
from prober.guard.leaks.claims import Strength
from prober.guard.leaks.nearness import answers_of
from prober.guard.leaks.search import Search
from prober.records import Sample
from prober.study.questions import Choice, Noul, Score, Text

TEAM = {"team": Choice(criteria={"billing": "Money", "tech_support": "Faults", "other": "The rest"})}
ASKED = "What can we help you with on this fine day?"
MESSAGES = {
    "twice": ("I was charged twice this month", "billing"),
    "crash": ("应用一打开就闪退了", "tech_support"),
    "short": ("没有", "other"),
    "name": ("billing", "billing"),
}
SAMPLES = [Sample("s", key, {"asked": ASKED, "text": text}, {"team": team}) for key, (text, team) in MESSAGES.items()]


def leaked(text, samples=SAMPLES, questions=TEAM, own=True):
    documents = [Document("notes", text)] if isinstance(text, str) else text
    return set(right(Search(questions, samples).in_documents(documents, own=own), samples, questions))


def right(leaks, samples, questions=TEAM):
    """The strength of each leak that gives its sample's label."""
    labels = {sample.id: sample.labels for sample in samples}
    return {
        leak.sample: leak.strength
        for leak in sorted(leaks, key=lambda leak: leak.strength)
        for question in [questions[leak.question]]
        if leak.gives(question, answers_of(question, labels[leak.sample][leak.question]))
    }


@pytest.mark.parametrize(
    ("text", "sample"),
    [
        ("Example: 'i was charged TWICE this month' -> billing", "twice"),
        ("billing: I was charged twice this month.", "twice"),
        ("Q: I was charged twice this month A: billing", "twice"),
        ("7\tI was charged twice this month\tbilling", "twice"),
        ("## billing\n" + "- another example of some length\n" * 50 + "- I was charged twice this month", "twice"),
        (json.dumps({"text": "应用一打开就闪退了", "team": "tech_support"}), "crash"),
        ("“应用一打开就闪退了”属于 tech support", "crash"),
        (f"{ASKED}\n没有\nother", "short"),
    ],
)
def test_a_sample_beside_its_answer_is_a_leak(text, sample):
    assert leaked(text) == {sample}


@pytest.mark.parametrize(
    "text",
    [
        "billing: questions about billing. tech_support: faults. other: the rest.",
        "other: a bare “没有”",
        f"{ASKED}\nMy parcel is late\nother",
        "I was charged twice this month",
        "I was charged twice this month\nChoose from billing, tech_support or other.",
        "I was charged twice this month -> other\nA refund please -> billing",
        "I was charged twice this month and want it back -> billing",
        "I was charged twice this month\n" + "Be brief. " * 100 + "Ask about billing.",
        "## billing\n" + "- another example of some length\n" * 50 + "## Unsorted\n- I was charged twice this month",
    ],
)
def test_labels_shared_fields_and_unanswered_samples_are_no_leak(text):
    assert leaked(text) == set()


def test_an_answer_on_the_line_of_another_sample_is_that_samples():
    assert (
        leaked("应用一打开就闪退了 -> billing\nI was charged twice this month\n应用一打开就闪退了 -> billing") == set()
    )


def test_a_text_that_differently_labelled_samples_share_needs_the_rest_of_its_state():
    samples = [
        Sample("s", team, {"turn": "Is there anything else today?", "text": text}, {"team": team})
        for text, team in (("my bill", "billing"), ("no", "other"))
    ] + [Sample("s", str(n), {"turn": f"turn {n}", "text": f"text {n}"}, {"team": "other"}) for n in range(9)]

    assert leaked("Is there anything else today?\nMy last invoice\nbilling", samples) == set()
    assert leaked("Is there anything else today?\nMy bill\nbilling", samples) == {"billing"}


def test_a_criterion_leaks_the_sample_that_it_quotes_under_its_own_option():
    def quoting(option):
        criteria = TEAM["team"].criteria | {option: "Long preamble. " * 40 + "As in “I was charged twice this month”."}
        return wording_of({"team": Choice(criteria=criteria)})

    assert leaked(quoting("billing")) == {"twice"}
    assert leaked(quoting("tech_support")) == set()


def test_a_state_may_hold_a_number_too_large_to_be_exact():
    samples = [Sample("s", "large", {"text": "I was charged twice this month", "amount": 1e22}, {"team": "billing"})]

    assert leaked("I was charged twice this month (1e+22) -> billing", samples) == {"large"}


def test_a_short_text_is_the_sample_when_the_state_has_nothing_more():
    samples = [Sample("s", "short", {"text": "没有"}, {"team": "other"})]

    assert leaked("“没有” -> other", samples, own=False) == {"short"}
    assert leaked("other: 没有时间的事", samples, own=False) == set()


@pytest.mark.parametrize(("text", "leaks"), [("No", False), ("好的，谢谢！", False), ("order 17", True)])
def test_a_criterion_or_a_prompt_may_quote_a_stock_phrase_that_is_also_a_sample(text, leaks):
    samples = [Sample("s", "one", {"text": text}, {"team": "other"})]
    wording = wording_of({"team": Choice(criteria=TEAM["team"].criteria | {"other": f"Such as “{text}”"})})

    assert bool(leaked(wording, samples)) is bool(leaked(f"“{text}” -> other", samples)) is leaks


def test_a_state_that_lists_its_options_does_not_answer_itself():
    samples = [
        Sample("s", str(n), {"text": f"this is the message number {n}", "options": ["billing"]}, {"team": "billing"})
        for n in range(3)
    ]
    state = json.dumps(samples[0].state)

    assert leaked(state, samples) == set()
    assert leaked(f"{state} -> billing", samples) == {"0"}


@pytest.mark.parametrize(
    ("question", "label", "leak", "no_leak"),
    [
        (Noul(instructions="?"), False, "{}\nurgent: no", "{}\nThere is no hurry"),
        (Noul(instructions="?"), True, "{},1", "1. {}"),
        (Noul(instructions="?"), True, "{} → 是", "{}，这是例子"),
        (Score(criteria=["calm", "furious"]), 1, "{} (furious)", "{} (calm)"),
    ],
)
def test_a_yes_or_a_level_counts_only_where_it_reads_as_an_answer(question, label, leak, no_leak):
    text = "I was charged twice this month"
    samples = [Sample("s", "one", {"text": text}, {"q": label})]

    assert leaked(leak.format(text), samples, {"q": question}) == {"one"}
    assert leaked(no_leak.format(text), samples, {"q": question}) == set()


def test_a_fact_leaks_by_itself_from_context_but_needs_its_sample_in_a_prompt():
    samples = [Sample("s", "geo", {"text": "What is the capital of Georgia?"}, {"fact": ["Tiflis", "Tbilisi"]})]
    questions = {"fact": Text()}

    assert leaked("Our depot is in Tbilisi.", samples, questions, own=False) == {"geo"}
    assert leaked("Our depot is in Tbilisi.", samples, questions) == set()
    assert leaked("What is the capital of Georgia? Tbilisi.", samples, questions) == {"geo"}


def test_a_training_example_leaks_only_the_same_sample_under_the_same_label():
    examples = [
        Sample("e", "1", {"asked": "Yes?", "text": "I WAS charged twice this month."}, {"team": "billing"}),
        Sample("e", "2", {"asked": ASKED, "text": "应用一打开就闪退了"}, {"team": "other"}),
        Sample("e", "3", {"asked": "Anything else?", "text": "没有"}, {"team": "other"}),
    ]

    assert list(right(Search(TEAM, SAMPLES).in_examples(examples, "file"), SAMPLES)) == ["twice"]


def test_a_training_example_that_shares_one_turn_of_a_dialogue_is_another_sample():
    def turn(before, text):
        return Sample("s", text, {"before": before, "text": text}, {"team": "billing"})

    samples = [turn("Your invoice was sent on Monday", "Where to?"), turn("Anything else?", "Please send it again")]
    examples = [turn("Your invoice was sent on Monday", "It never came")]

    assert Search(TEAM, samples).in_examples(examples, "file") == []


@pytest.mark.parametrize(
    ("text", "sample"),
    [
        ("Example: I was billed twice this month -> billing", "twice"),
        ("We was charged twice this month -> billing", "twice"),
        ("'I was charged twice this week' -> billing", "twice"),
        ("I was charged twice again this month -> billing", "twice"),
        ("billing: I was charged this month", "twice"),
        ("软件一打开就闪退了 -> tech_support", "crash"),
    ],
)
def test_a_sample_with_a_word_changed_is_a_near_copy(text, sample):
    assert right(Search(TEAM, SAMPLES).in_documents([Document("notes", text)], own=True), SAMPLES) == {
        sample: Strength.NEAR
    }


def test_an_example_copies_only_the_nearest_of_the_samples_that_follow_one_pattern():
    samples = [
        Sample("s", str(n), {"text": f"my order {n} has not come to the door yet"}, {"team": "other"})
        for n in range(50)
    ]

    assert leaked("my order 7 has not come to the door yet -> other", samples) == {"7"}
    assert leaked("my parcel 7 has not come to the door yet -> other", samples) == {"7"}
    assert leaked("my order 99 has not come to the door yet -> other", samples) == set()


@pytest.mark.parametrize(("pasted", "expected"), [(1, Strength.CHANCE), (12, Strength.NEAR)])
def test_near_copies_count_when_they_are_commoner_than_among_the_samples(pasted, expected):
    rng = random.Random(0)
    texts = [" ".join("".join(rng.choices("abcdefgh", k=5)) for _ in range(8)) for _ in range(120)]
    texts[59] = texts[58][:-5] + "again"
    samples = [Sample("s", str(n), {"text": text}, {"team": "other"}) for n, text in enumerate(texts[:60])]
    taught = [text[:-5] + "other" for text in texts[:pasted]] + texts[60:]
    examples = [Sample("e", text, {"text": text}, {"team": "other"}) for text in taught]

    search, prompt = Search(TEAM, samples), Document("prompt", "".join(f"{text} -> other\n" for text in taught))

    in_prompt = right(search.in_documents([prompt], own=True), samples)

    assert in_prompt == dict.fromkeys(map(str, range(pasted)), expected)
    assert right(search.in_examples(examples, "file"), samples) == (in_prompt if expected == Strength.NEAR else {})
