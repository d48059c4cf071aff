"""What belongs together stays on one side, and the guard finds nothing in a split that `init` made."""

import json
from collections import defaultdict
from random import Random

import pytest

from prober.guard.forecast import forecast
from prober.guard.leaks.identity import Identity
from prober.init.logs.prompts import find_template
from tests.init.exports import PROMPT, TEAMS, Started, chat, pair

CONVERSATIONS = 40
CANNED = "Thank you for getting in touch with us. Is there anything else that we can do for you today?"


def words(seed, count=7):
    random = Random(str(seed))
    return " ".join("".join(random.choices("abcdefghijklmnop", k=5)) for _ in range(count))


def conversations(opening=(), closing=(), reply=None, window=99, transcript=False):
    """The log, and the conversation of each call that has a turn of its own."""
    log, origins = [], {}
    for number in range(CONVERSATIONS):
        own, turns = [words((number, n)) for n in range(3)], []
        for said in (*opening, *own, *closing):
            turns.append({"role": "user", "content": said})
            if any(turn["content"] in own for turn in turns[-window:]):
                origins[f"c{len(log)}"] = number
            lines = "\n".join(f"{turn['role']}: {turn['content']}" for turn in turns[-window:])
            messages = chat(0, user=lines) if transcript else [chat(0)[0], *turns[-window:]]
            log.append(pair(len(log), TEAMS[len(log) % 7 % 3], messages))
            turns.append({"role": "assistant", "content": reply or words(said, 12)})
    return log, origins


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"opening": ["Hello there, I need some help", "yes"]},
        {"closing": ["thanks"]},
        {"reply": CANNED},
        {"window": 3},
        {"window": 3, "reply": CANNED, "opening": ["Hi"], "closing": ["谢谢"]},
        {"transcript": True, "reply": CANNED, "closing": ["thanks"]},
    ],
)
def test_a_conversation_is_one_cluster_on_one_side_and_the_guard_is_clear(tmp_path, shape):
    log, origins = conversations(**shape)
    started = Started(tmp_path, log)
    clusters = defaultdict(set)
    for sample in started.study.samples:
        if sample.id in origins:
            clusters[origins[sample.id]].add(sample.cluster)
    taught = {origins.get(example.id) for example in started.examples} - {None}
    assert taught.isdisjoint(clusters) and min(len(taught), len(clusters)) > CONVERSATIONS / 3
    assert all(len(own) == 1 for own in clusters.values()) and len(set.union(*clusters.values())) == len(clusters)
    assert not list(forecast(started.study, ["local"]))


def test_a_long_greeting_makes_no_near_copies(tmp_path):
    def messages(n):
        greeting = [{"role": "assistant", "content": words(n % 2, 60)}] * (n % 5 > 0)
        return [chat(n)[0], *greeting, {"role": "user", "content": words(n + 2, 3 + n % 9)}]

    started = Started(tmp_path, [pair(n, messages=messages(n)) for n in range(100)])
    assert len(started.samples) + len(started.examples) == 100 and len(started.examples) > 40


def test_calls_that_the_user_clusters_stay_on_one_side(tmp_path):
    rows = [{"text": words(n), "said": TEAMS[n % 3], "chat": f"chat {n // 4}"} for n in range(80)]
    started = Started(tmp_path, rows, answers=["said"], cluster="chat")
    taught = {rows[int(example.id) - 1]["chat"] for example in started.examples}
    assert taught and taught.isdisjoint(sample.cluster for sample in started.study.samples)


def test_near_copies_that_the_guard_would_object_to_are_not_trained_on(tmp_path):
    texts = [f"{words(n // 3, 12)} {words(n, 1)}" if n < 180 else words(n) for n in range(200)]
    started = Started(tmp_path, [pair(n, TEAMS[n % 2], chat(n, user=text)) for n, text in enumerate(texts)])
    assert "nearly the same" in started.told and started.examples
    assert not list(forecast(started.study, ["local"]))


@pytest.mark.parametrize(
    "form",
    [
        'Ticket #{ticket}\nChannel: {channel}\nCustomer message:\n"""\n{text}\n"""\nReturn the JSON.',
        "Ticket #{ticket} | Channel: {channel} | Customer message: {text}",
        "<body>{text}</body>\n<ticket>{ticket}</ticket><channel>{channel}</channel>",
        "Message: {text}\n\nticket={ticket} channel={channel}",
    ],
)
def test_a_ticket_number_in_the_template_hides_no_copy(tmp_path, form):
    def state(n):
        message = words(n // 2) + "\nRegards" * (n // 2 % 3)
        return {"ticket": str(7919 * n + 100_000), "channel": ["app", "web", "email"][n % 3], "text": message}

    log = [pair(n, TEAMS[n // 2 % 3], chat(n, user=form.format(**state(n)))) for n in range(60)]
    started = Started(tmp_path, log)
    assert all(own == state(int(name[1:])) for name, own in started.samples.items())
    assert started.prompt[1]["content"] == form.replace("{", "{{").replace("}", "}}")
    judged = {sample.state["text"]: sample.cluster for sample in started.study.samples}
    assert judged.keys().isdisjoint(example.state["text"] for example in started.examples)
    assert len({sample.cluster for sample in started.study.samples}) == len(judged)
    assert "text" in Identity(started.study.samples).columns


def test_an_id_that_is_longer_than_the_message_is_not_the_text():
    calls = [
        [("user", f"编号：{Random(n).getrandbits(256):x}\n内容：{'退款查询'[n % 4]}{'吗呢吧'[n % 3]}")]
        for n in range(30)
    ]
    assert find_template(calls, []).messages == [{"role": "user", "content": "编号：{{编号}}\n内容：{{text}}"}]


@pytest.mark.parametrize("label", ["领域：{}", "Queue: {}", "**Queue:** {}."])
@pytest.mark.parametrize("labelled", [1, 7])
def test_a_labelled_form_of_an_answer_is_that_answer(tmp_path, label, labelled):
    log = [pair(n, (label if n % 10 < labelled else "{}").format(TEAMS[n % 3])) for n in range(60)]
    started = Started(tmp_path, log)
    assert set(started.questions["answer"].criteria) == set(TEAMS)
    assert all(value == TEAMS[n % 3] for n, value in started.values().items())


def test_options_whose_names_have_a_colon_stay_apart(tmp_path):
    names = ["other", "card: other", "card: lost", "card: late"]
    started = Started(tmp_path, [pair(n, names[n % 4]) for n in range(60)])
    assert set(started.questions["answer"].criteria) == set(names)


@pytest.mark.parametrize(
    ("said", "definition"),
    [
        ("- urgent: true if money is at risk. Else false.\nNot all that says urgent is.", None),
        ('Be brief. Mark urgent if money is at risk. Reply {"urgent": true}', "Mark urgent if money is at risk."),
        ("只输出JSON。资金有风险时urgent为true。不要解释。", "资金有风险时urgent为true。"),
    ],
)
def test_a_question_carries_the_prompts_definition(tmp_path, said, definition):
    log = [pair(n, json.dumps({"urgent": n % 2 == 0}), chat(n, f"{PROMPT}\n{said}")) for n in range(20)]
    instructions = Started(tmp_path, log).questions["urgent"].instructions
    assert instructions.endswith(f"says: {definition or 'urgent: true if money is at risk. Else false.'}")
