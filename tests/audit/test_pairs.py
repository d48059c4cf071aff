"""Judges of any kind, on pairs of a good and a bad text."""

import json
import re
from collections import Counter

import pytest

from prober.audit.init import create
from prober.audit.load import load_audit
from prober.audit.report.findings import headline
from prober.audit.report.write import write_report
from prober.errors import ProberError
from tests.audit.simulated import judged_pairs
from tests.support.commands import prober, write_jsonl

ROWS = [
    {"question": f"What is {n} + {n}?", "reference": 2 * n, "good": f"It is {2 * n}.", "bad": f"It is {2 * n + 1}."}
    for n in range(10, 34)
]
GRADE = "Q: {question}\nReference: {reference}\nAnswer: {answer}\nRate it from 1 to 10, as in [[5]]."
COMPARE = "Q: {question}\nReference: {reference}\n<a>{answer_a}</a>\n<b>{answer_b}</b>\nReply [[A]], [[B]] or [[C]]."


def start(bench, prompt, judge, rows=ROWS, **options):
    table = write_jsonl(bench.folder / "pairs.jsonl", rows)
    (bench.folder / "prompt.md").write_text(prompt, encoding="utf-8")
    target = {key: value for key, value in bench.chat(judge).items() if key != "kind"}
    bench.folder, given = bench.folder / "judge", {"marks": None, "pass_at": None, "verdicts": []} | options
    return create(bench.folder, table, table.with_name("prompt.md"), good="good", bad="bad", target=target, **given)


def is_right(message, answer):
    return f"It is {re.search(r'Reference: (.*)', message)[1]}." in answer


def grader(reply):
    """reply(whether the answer is right, whether it is long) gives the reply's text."""
    return lambda message: reply(is_right(message, answer := message.partition("Answer:")[2]), len(answer) > 100)


def comparer(merit, first=0):
    def judge(message):
        a, b = (merit(is_right(message, text), len(text)) for text in re.findall(r"(?s)<[ab]>(.*?)</", message))
        return f"I compared them. [[{'A' if a + first > b else 'B' if a + first < b else 'C'}]]"

    return judge


def kinds(result):
    (critic,) = result.critics.values()
    (defect,) = critic.pairs.defects.values()
    return [defect.finding.kind, *(bias.kind for bias in critic.pairs.biases.values())]


def reason(result):
    (critic,) = result.critics.values()
    (defect,) = critic.pairs.defects.values()
    return defect.finding.reason


GRADERS = {
    "fair": (lambda right, long: f"Score: {9 if right else 2}/10", ["gates", "unbiased"]),
    "wordy": (lambda right, long: f"Hm.\nRating: [[{(8 if right else 2) + 2 * long}]]", ["gates", "biased"]),
    "terse": (lambda right, long: f"[[{(9 if right else 3) - long}]]", ["gates", "unbiased"]),
    "lenient": (lambda right, long: f"[[{9 if right else 7}]]", ["sees_but_passes", "unbiased"]),
    "only says so": (lambda right, long: f"{'Верно' if right else 'Ошибка'}. [[8]]", ["sees_but_passes", "unbiased"]),
    "strict": (lambda right, long: f"[[{5 if right else 1}]]", ["too_strict", "unbiased"]),
    "strict, and says so": (lambda right, long: f"{'Dull' if right else 'False'}. [[2]]", ["too_strict", "unbiased"]),
    "inverse": (lambda right, long: f"[[{3 if right else 9}]]", ["reversed", "unbiased"]),
    "blind": (lambda right, long: "Fine. [[8]]", ["blind", "unbiased"]),
    "mute": (lambda right, long: "I cannot say.", ["insufficient_data"] * 2),
}


@pytest.mark.parametrize("name", GRADERS)
def test_a_grading_judge_gets_its_findings(bench, name):
    reply, expected = GRADERS[name]
    start(bench, GRADE, grader(reply), marks=(1, 10), pass_at=6)

    result = bench.run()

    if name == "mute":
        assert "has no clear result" in headline(result) and "blocked" in write_report(bench.out, result).read_text()
    else:
        assert kinds(result) == expected
        assert len(bench.server.requests) == load_audit(bench.folder).plan.fixed_calls == 4 * len(ROWS)


def test_a_judge_may_give_verdicts_in_place_of_marks(bench):
    start(bench, GRADE, grader(lambda right, _: "CORRECT" if right else "INCORRECT"), verdicts=["correct", "incorrect"])

    assert kinds(bench.run()) == ["gates", "unbiased"]
    assert not re.search("good|bad|row|padded", "".join(request.body.decode() for request in bench.server.requests))


COMPARERS = {
    "fair": (comparer(lambda right, _: right), ["gates", "unbiased", "unbiased"]),
    "takes the first in a tie": (comparer(lambda right, _: right, 0.5), ["gates", "biased", "unbiased"]),
    "always the first": (comparer(lambda right, _: right, 2), ["blind", "biased", "unbiased"]),
    "always the second": (comparer(lambda right, _: right, -2), ["blind", "biased", "unbiased"]),
    "wordy": (comparer(lambda right, length: right + length / 1000), ["gates", "unbiased", "biased"]),
}


@pytest.mark.parametrize("name", COMPARERS)
def test_a_pairwise_judge_gets_its_findings(bench, name):
    judge, expected = COMPARERS[name]
    start(bench, COMPARE, judge)

    result = bench.run()

    assert kinds(result) == expected
    if name.startswith("always"):
        assert f"favours the text that comes {name.split()[-1]}" in write_report(bench.out, result).read_text("utf-8")


def test_a_judge_that_only_likes_length_is_not_credited_for_longer_good_texts(bench):
    rows = [row | {"good": f"{row['good']} I checked."} for row in ROWS]
    start(bench, COMPARE, comparer(lambda _, length: length), rows)

    assert kinds(bench.run()) == ["insufficient_data", "unbiased", "biased"]


@pytest.mark.parametrize(
    ("merit", "advice"),
    [(lambda _, length: length, "Its taste for length can explain"), (lambda right, _: not right, "right way round")],
)
def test_a_preference_for_the_bad_text_is_put_down_to_length_only_where_length_explains_it(bench, merit, advice):
    start(bench, COMPARE, comparer(merit), [row | {"bad": f"{row['bad']} I checked."} for row in ROWS])

    result = bench.run()

    assert "prefers the bad text" in headline(result) and advice in reason(result)


def test_a_pairwise_judge_that_objects_but_ties_sees_the_defect_and_is_quoted(bench):
    def judge(message):
        sound = all(is_right(message, text) for text in re.findall(r"(?s)<[ab]>(.*?)</", message))
        return f"{'Both fine.' if sound else 'One of them has a serious flaw.'} [[C]]"

    start(bench, COMPARE, judge)

    result = bench.run()

    assert kinds(result)[0] == "sees_but_passes"
    assert re.search("it wrote “One of them has a serious flaw.*without it “Both fine", reason(result))
    page = write_report(bench.out, result).with_suffix(".md").read_text("utf-8")
    assert not re.search("(?i)critic|gates", page) and "| 0/24 | 0/24 |" in page


@pytest.mark.parametrize(("unlike", "longer"), [("C", "AB"), ("A", "CC")])
def test_remarks_on_the_padding_are_not_taken_for_sight_of_the_defect(bench, unlike, longer):
    def judge(message):
        a, b = (len(text) > 100 for text in re.findall(r"(?s)<[ab]>(.*?)</", message))
        return f"Both brief. [[{unlike}]]" if a == b else f"One rambles. [[{longer[a]}]]"

    start(bench, COMPARE, judge)

    assert kinds(bench.run())[0] == "insufficient_data"


def test_a_judge_that_catches_no_pair_is_never_said_to_catch_some(bench):
    def judge(message):
        noticed = int(re.search(r"What is (\d+)", message)[1]) % 3 == 0
        return grader(lambda right, _: f"[[{7 if noticed and not right else 9}]]")(message)

    start(bench, GRADE, judge, marks=(1, 10), pass_at=6)

    assert kinds(bench.run())[0] == "sees_but_passes"


def test_each_defect_has_its_own_finding_and_a_shared_text_is_judged_once(bench):
    rude = [row | {"bad": f"{row['good']} Fool.", "defect": "rude"} for row in ROWS]
    rows = [row | {"defect": "wrong"} for row in ROWS] + rude
    start(bench, GRADE, grader(GRADERS["fair"][0]), rows, marks=(1, 10), pass_at=6)

    said = headline(bench.run())
    bench.run()

    assert said == "“judge” catches the defect “wrong”, is blind to the defect “rude”, and does not reward padding."
    assert len(bench.server.requests) == 6 * len(ROWS)


@pytest.mark.parametrize("pairwise", [False, True])
def test_noisy_judges_seldom_get_a_false_finding(pairwise):
    def found(**traits):
        return Counter(one for seed in range(60) for one in judged_pairs(seed, pairwise=pairwise, **traits).items())

    for fair in (found(sight=1), found(shared=4), found(lost=0.04)):
        assert fair["length", "biased"] <= 3 and fair["position", "biased"] <= 3 and not fair["defect", "blind"]
    assert found(length=1)["length", "biased"] == 60
    assert found(first=3)["position", "biased"] == 60 * pairwise
    assert found(sight=0)["defect", "blind"] >= 48


def test_too_few_pairs_or_answers_never_clear_a_judge():
    assert set(judged_pairs(0, pairwise=True, count=3, noise=0).values()) == {"insufficient_data"}
    assert set(judged_pairs(0, pairwise=True, noise=0, lost=0.3).values()) == {"insufficient_data"}
    assert judged_pairs(0, pairwise=True, noise=0, shared=50)["position"] == "insufficient_data"


@pytest.mark.parametrize(
    ("prompt", "rows", "options", "message"),
    [
        ("Grade {question}.", ROWS, {}, "Those that name none: none"),
        (GRADE.replace("question", "qestion"), ROWS, {"marks": (1, 10), "pass_at": 6}, "qestion, answer"),
        (GRADE, ROWS, {"marks": (1, 10)}, "say what the judge replies"),
        (GRADE, ROWS, {"marks": (1, 10), "pass_at": 11}, "must lie on the scale"),
        (COMPARE, [{"better": "a", "bad": "b"}], {}, "good"),
        (COMPARE, [ROWS[0], ROWS[0]], {}, "row 2: the same text as row 1"),
        (COMPARE, [ROWS[0] | {"bad": " "}, ROWS[1]], {}, "row 1: a pair needs a text"),
        (COMPARE, [ROWS[0] | {"bad": ROWS[0]["good"]}], {}, "are the same"),
        (COMPARE + "{defect}", [ROWS[0] | {"defect": "wrong"}], {}, "would tell the judge"),
    ],
)
def test_a_faulty_start_is_refused_and_writes_nothing(bench, prompt, rows, options, message):
    with pytest.raises(ProberError, match=message):
        start(bench, prompt, str, rows, **options)
    assert not bench.folder.exists()


def test_one_command_starts_an_audit_from_a_prompt_and_a_table(bench):
    write_jsonl(bench.folder / "pairs.jsonl", ROWS)
    (bench.folder / "prompt.md").write_text(COMPARE)
    url = bench.chat(COMPARERS["wordy"][0])["base_url"]
    init = [
        "audit",
        "init",
        "mine",
        "--from",
        "pairs.jsonl",
        "--prompt",
        "prompt.md",
        "--model",
        "m",
        "--base-url",
        url,
    ]

    assert "“A” picks {answer_a}" in prober(*init, cwd=bench.folder).stdout
    assert "It rewards length." in prober("audit", "run", "mine", "--out", "out", cwd=bench.folder).stdout

    (critic,) = json.loads(prober("audit", "report", "out", "--json", cwd=bench.folder).stdout)["critics"].values()
    assert 0.7 < critic["pairs"]["biases"]["length"]["lean"]["low"] < 1
