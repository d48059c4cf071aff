import json
import re
import stat
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prober.errors import InputError
from prober.init.logs.prompts import find_template
from prober.init.split import split_traffic
from prober.study.bundled import corpus_path
from tests.init import exports
from tests.init.exports import PROMPT, TEAMS, Started, chat, pair, save, text
from tests.support.commands import prober, read_jsonl


def replying(folder, reply, count=60, **settings):
    return Started(folder, [pair(n, reply(n), **settings) for n in range(count)])


def tool_call(name, arguments):
    return {"content": None, "tool_calls": [{"function": {"name": name, "arguments": json.dumps(arguments)}}]}


def test_the_bundled_log_reaches_a_saving_with_no_key_and_no_label(tmp_path):
    told = prober("init", "mine", "--from", corpus_path() / "log/calls.jsonl.gz", "--rows", 1600, cwd=tmp_path).stdout
    assert told.endswith("Next: prober run mine/study.toml\n")
    prober("run", "mine/study.toml", cwd=tmp_path)
    plan = json.loads(prober("score", "results/latest", "--json", cwd=tmp_path).stdout)["plans"]["current"]
    assert plan["candidate"] == "local" and plan["share"] > 0.5 and plan["monthly_saving"] > 0


@pytest.mark.parametrize(
    "reply",
    [
        lambda team: json.dumps({"team": team}),
        lambda team: f"```json\n{json.dumps({'team': team})}\n```",
        lambda team: f"<think>Not billing?</think>{{'team': '{team}'}}",
        lambda team: tool_call("route", {"team": team}),
    ],
)
def test_replies_that_are_objects_name_the_question(tmp_path, reply):
    started = replying(tmp_path, lambda n: reply(TEAMS[n % 3]))
    meanings = dict(zip(TEAMS, ["about money", "about parcels", "about signing in"], strict=True))
    assert {name: question.criteria for name, question in started.questions.items()} == {"team": meanings}
    assert all(value == TEAMS[n % 3] for n, value in started.values("team").items())


def test_each_field_is_a_question_of_its_kind_or_is_named_as_left_out(tmp_path):
    def reply(n):
        return json.dumps(
            {
                "route": {"team": TEAMS[n % 3]},
                "urgent": n % 2 == 0,
                "topics": ["a", "b", "c"][: n % 4],
                "amount": n * 1.5 if n % 3 == 0 else None,
                "due": f"{n % 28 + 1} March 2026",
                "confidence": n / 100,
                "reason": f"It is about {TEAMS[n % 3]}",
                "version": "v2",
            }
        )

    started = replying(tmp_path, reply, 120)
    kinds = {name: question.type for name, question in started.questions.items()}
    assert kinds == {"route_team": "choice", "urgent": "noul", "topics": "tags", "amount": "number", "due": "date"}
    assert started.questions["amount"].only_if == {"route_team": ["billing"]}
    assert re.findall(r"Not compared: the field (\w+)", started.told) == ["confidence", "reason", "version"]
    assert started.study.spec.report.uncompared == ["reason"]
    assert (started.values("due")[3], started.values("amount")[3], started.values("topics")[4]) == (
        "2026-03-04",
        4.5,
        [],
    )
    assert "local" not in started.study.spec.targets and "set up a hosted model" in started.told


@pytest.mark.parametrize(
    "shape", ["Team: {}\n**Urgent:** {}\nWhy: it says so\nhere", "<team>{}</team><urgent>{}</urgent>"]
)
def test_no_labelled_line_or_tag_of_a_reply_is_lost(tmp_path, shape):
    started = replying(tmp_path, lambda n: shape.format(TEAMS[n % 3], ["no", "yes"][n % 2]))
    assert list(started.questions) == ["team", "urgent"]
    assert all(value == TEAMS[n % 3] for n, value in started.values("team").items())
    assert all(value == n % 2 for n, value in started.values("urgent").items())


def test_an_answer_that_is_then_explained_is_no_free_form_text(tmp_path):
    started = replying(tmp_path, lambda n: f"{TEAMS[n % 3]}\n\nThe customer who wrote message {n} clearly means this.")
    assert all(value == TEAMS[n % 3] for n, value in started.values().items())


def test_the_tool_that_was_called_can_be_the_answer(tmp_path):
    started = replying(tmp_path, lambda n: tool_call(TEAMS[n % 3], {}))
    assert all(value == TEAMS[n % 3] for n, value in started.values("tool").items())


def test_options_that_the_schema_allows_are_kept_though_no_reply_gave_them(tmp_path):
    schema = {"type": "json_schema", "json_schema": {"schema": {"properties": {"team": {"enum": [*TEAMS, "legal"]}}}}}
    started = replying(tmp_path, lambda n: json.dumps({"team": TEAMS[n % 3]}), response_format=schema)
    assert list(started.questions["team"].criteria) == [*TEAMS, "legal"]


def test_spellings_are_merged_and_a_reply_with_no_answer_stays_among_the_samples(tmp_path):
    odd = {
        0: "Late Parcel.",
        2: "**late_parcel**",
        4: "Answer: late-parcel",
        6: "I am sorry, but I cannot help with that.",
    }
    log = [pair(n, odd.get(n, ["late_parcel", "C++" if n % 4 == 1 else "C"][n % 2])) for n in range(60)]
    started = Started(tmp_path, log, example_share=0.01)
    assert set(started.questions["answer"].criteria) == {"late_parcel", "C", "C++"}
    assert "'Late Parcel' as 'late_parcel'" in started.told
    assert [started.values()[n] for n in odd] == ["late_parcel"] * 3 + [None]
    assert "1 of 60 replies hold no answer that can be read (row 7)" in started.told


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: f"Thanks for writing, we are sorry, and we will look into case {n} for you today.",
        lambda n: f"Title {n}x",
        lambda n: json.dumps({"summary": f"The customer asks about order {n} and wants it to come soon."}),
    ],
)
def test_free_form_replies_are_refused_even_where_texts_repeat(tmp_path, reply):
    with pytest.raises(InputError, match="is free-form text"):
        Started(tmp_path, [pair(n, reply(n // 3), chat(n // 3)) for n in range(90)])
    assert not (tmp_path / "new").exists()


def test_several_models_are_listed_and_chosen(tmp_path):
    log = [pair(n, model="small-1" if n % 4 == 0 else "big-1") for n in range(40)]
    with pytest.raises(InputError, match=r"--model big-1 +30 calls\n +--model small-1 +10 calls"):
        Started(tmp_path, log)
    with pytest.raises(InputError, match="no call to big;"):
        Started(tmp_path, log, models=["big"])
    assert {row["model"] for row in Started(tmp_path, log, models=["small-1"]).recorded.values()} == {"small-1"}


@pytest.mark.parametrize(
    "messages",
    [
        lambda n: chat(n, PROMPT + " Be brief." * (n % 4 == 0)),
        lambda n: chat(n, user=f"{'Be brief' if n % 4 == 0 else 'Take care'} and route this message: {text(n)}"),
    ],
)
def test_several_prompts_are_listed_and_chosen_in_a_log_larger_than_the_draw(tmp_path, messages):
    log = [pair(n, messages=messages(n)) for n in range(400)]
    with pytest.raises(InputError, match="has 2 prompts") as error:
        Started(tmp_path, log, rows=60)
    [name] = re.findall(r"--prompt (\S+) .*Be brief", str(error.value))
    started = Started(tmp_path, log, rows=60, prompt=name)
    assert len(started.samples) == 30 and all(n % 4 == 0 for n in started.values())
    assert "Be brief" in str(started.prompt)
    assert {n % 4 for n in Started(tmp_path, log, "both", prompt="all").values()} == {0, 1, 2, 3}


def test_few_shot_turns_and_the_template_go_to_the_prompt_and_only_what_varies_to_the_sample(tmp_path):
    shots = [{"role": "user", "content": "Lost box"}, {"role": "assistant", "content": "delivery"}]

    def messages(n):
        system, user = chat(n, f"Today: 2026-01-{n % 9 + 10}\n{PROMPT}", f"<ticket>{text(n)}</ticket>\nTeam?")
        return [system, *shots, user]

    started = Started(tmp_path, [pair(n, messages=messages(n)) for n in range(30)])
    assert started.prompt == [
        {"role": "system", "content": "Today: {{today}}\n" + PROMPT},
        *shots,
        {"role": "user", "content": "<ticket>{{text}}</ticket>\nTeam?"},
    ]
    assert all(state["text"] == text(int(name[1:])) for name, state in started.samples.items())


TURN = st.tuples(st.sampled_from(["system", "user", "assistant"]), st.text('ab :\n"<{}', max_size=8))


@given(st.lists(TURN, max_size=2), st.lists(st.lists(TURN, min_size=1, max_size=3), min_size=1, max_size=4))
def test_a_template_filled_with_a_sample_is_the_logged_request(head, tails):
    calls = [[*head, *tail] for tail in tails]
    template = find_template(calls, [])
    for turns, state in zip(calls, template.states, strict=True):
        filled = []
        for message in template.messages:
            if isinstance(message, str):
                filled += [tuple(turn.values()) for turn in state[message[2:-2]]]
            else:
                pattern = "|".join(re.escape(f"{{{{{column}}}}}") for column in state)
                content = re.sub(pattern, lambda found, state=state: state[found[0][2:-2]], message["content"])
                filled.append((message["role"], content))
        assert filled == turns


@pytest.mark.parametrize("by_tool", [False, True])
def test_the_commented_candidate_sends_what_production_sent(tmp_path, serve, by_tool):
    tools = {"tools": [{"type": "function", "function": {"name": "route", "parameters": {}}}]} if by_tool else {}

    def reply(n):
        return tool_call("route", {"to": {"team": TEAMS[n % 3]}}) if by_tool else TEAMS[n % 3]

    def messages(n):
        earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Yes?"}] * (n % 3)
        system, user = chat(n, PROMPT + ' Not {"a": {"b": 1}}, {name}, {{text}}, ${x} or {% y %}.')
        return [system, *earlier, user]

    started = Started(tmp_path, [pair(n, reply(n), messages(n), temperature=0, **tools) for n in range(12)])
    numbers = {json.dumps(messages(n)): n for n in range(12)}

    def answer(request):
        n = numbers[json.dumps(request.json["messages"])]
        return exports.completion(n, reply(n))

    server, path = serve(answer), started.folder / "study.toml"
    head, rest = path.read_text("utf-8").split("# [targets.small]")
    small = re.sub(r"(?m)^# (confidence.*|api_key_env.*)?", "", rest.split("\n\n")[0])
    path.write_text(f"{head}[targets.small]{small.replace('https://api.openai.com', server.url)}", "utf-8")
    prober("run", path, cwd=tmp_path)
    trials = [trial for trial in read_jsonl(tmp_path / "results/latest/trials.jsonl") if trial["target"] == "small"]
    values = {int(trial["sample"][1:]): answer["value"] for trial in trials for answer in trial["answers"].values()}
    assert values == started.values(*started.questions) and len(values) == 6
    sent = server.requests[0].json
    assert (sent["temperature"], sent.get("tools"), sent.get("response_format")) == (0, tools.get("tools"), None)


def test_a_reply_that_the_logger_added_to_the_request_is_not_sent(tmp_path):
    log = [pair(n, messages=[*chat(n), {"role": "assistant", "content": TEAMS[n % 3]}]) for n in range(12)]
    started = Started(tmp_path, log)
    assert all(state == {"text": text(int(name[1:]))} for name, state in started.samples.items())


@given(st.integers(0, 2**32))
@settings(max_examples=20)
def test_the_samples_keep_the_shares_of_answers_and_of_frequent_texts(seed):
    texts = [0] * 400 + [1 + n // 4 for n in range(400)] + list(range(1000, 2200))
    ranks, answers = [hash((seed, n)) for n in texts], ["rare" if n % 20 == 1 else str(n % 3) for n in texts]
    sides = split_traffic(ranks, answers, 0.5)
    judged = [row for row, side in enumerate(sides) if side == "sample"]
    assert {texts[row] for row in judged}.isdisjoint(t for t, s in zip(texts, sides, strict=True) if s == "example")
    assert sum(texts[row] == 0 for row in judged) / len(judged) == pytest.approx(0.2, abs=0.002)
    for answer, count in Counter(answers).items():
        assert sum(answers[row] == answer for row in judged) == pytest.approx(count / 2, abs=4)


def test_a_large_log_is_drawn_evenly_and_its_dates_give_the_volume(tmp_path):
    started = Started(tmp_path, [pair(n) for n in range(2000)], rows=400)
    assert "Drew 400 of 2,000 calls" in started.told
    assert all(30 <= count <= 70 for count in Counter(n // 500 for n in started.values()).values())
    assert started.study.spec.monthly_volume == pytest.approx(24 * 30, rel=0.02)
    assert Started(tmp_path, [pair(n) for n in range(6)], "short").study.spec.monthly_volume is None


def test_a_log_is_private_unless_its_text_is_asked_for(tmp_path):
    started = Started(tmp_path, log := [pair(n) for n in range(12)])
    copies = [started.folder / "split", *started.folder.glob("split/*.jsonl"), started.folder / "prompt.json"]
    assert len(copies) == 5 and all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in copies)
    assert started.study.spec.sources["samples"].private
    assert "Message" not in started.told + (started.folder / "study.toml").read_text("utf-8")
    assert not Started(tmp_path, log, "shown", show_text=True).study.spec.sources["samples"].private


def test_any_table_is_a_log_once_its_answers_are_named(tmp_path):
    rows = [
        {
            "id": f"c{n}",
            "body": text(n),
            "said": f'{{"team": "{TEAMS[n % 3]}"}}',
            "latency_ms": "250,0",
            "model": "big-1",
        }
        for n in range(30)
    ]
    started = Started(tmp_path, save(tmp_path / "log.csv", rows), answers=["3"])
    for name, state in started.samples.items():
        answers = {"team": {"value": TEAMS[int(name[1:]) % 3]}}
        assert state == {"body": text(int(name[1:]))}
        assert started.recorded[name] == {"answers": answers, "model": "big-1", "latency_ms": 250}
    assert not any(sample.labels for sample in started.study.samples)


def test_labels_beside_the_answers_are_kept_and_teach_the_local_model(tmp_path):
    rows = [{"text": text(n), "said": TEAMS[n % 3], "gold": "legal" if n % 2 else None} for n in range(30)]
    started = Started(tmp_path, rows, answers=["said"], labels=["gold"])
    assert {sample.labels.get("gold") for sample in started.study.samples} == {"legal", None}
    for example in started.examples:
        n = int(example.id) - 1
        assert example.labels == {"gold": "legal" if n % 2 else TEAMS[n % 3]}


def test_the_incumbents_own_answers_are_no_labels(tmp_path):
    rows = [{"text": text(n), "said": TEAMS[n % 3]} for n in range(12)]
    table = Started(tmp_path, rows, answers=["said"], labels=["said"])
    log = Started(tmp_path, [pair(n) for n in range(12)], "log", labels=["response.choices.0.message.content"])
    for started in (table, log):
        assert "counts as no labels" in started.told
        assert not any(sample.labels for sample in started.study.samples)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from(["", "x", "{", "[]", '""', "user", "text"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "content", "type", "choices", "key", "messages"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.data())
@settings(max_examples=80)
def test_a_record_of_any_shape_is_read_or_counted(tmp_path_factory, data):
    shapes = [exports.pair, exports.litellm, exports.langfuse_api, exports.langchain, exports.otel]
    records = list(map(data.draw(st.sampled_from(shapes)), range(4)))
    place = records[3]
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not (place[key] and isinstance(place[key], dict | list) and data.draw(st.integers(0, 3))):
            break
        place = place[key]
    place[key] = data.draw(JUNK)
    with suppress(InputError):
        started = Started(tmp_path_factory.mktemp("junk"), records, prompt="all")
        skipped = sum(map(int, re.findall(r"Skipped (\d+)", started.told)))
        assert len(started.samples) + started.unjudged + skipped >= 4 - ("hold no answer" in started.told)
