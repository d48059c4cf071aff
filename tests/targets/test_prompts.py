"""A production prompt goes out as production sends it, or is refused before anything is paid for."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.records import Sample
from prober.targets.prompts import Prompter
from prober.targets.registry import prepare
from tests.support.targets import ONE, asking, identity_of, refusal_of, study_of

LLM = {"kind": "openai", "base_url": "http://127.0.0.1:9/v1", "model": "m"}
STATE = {"text": "a {text} $text", "n": 2.5}
TURNS = [
    {"role": "user", "content": "Hi {{x}}"},
    {"role": "assistant", "content": "Yes?"},
    {"role": "user", "content": "Stop"},
]
CODE = ["{row['text']}", '{row["text"]}', "{row[0]}", '{", ".join(labels)}', r'{"\n".join(labels)}', "{text[:500]}"]
CODE += [
    "{text.strip()}",
    "{len(text):,}",
    "{json.dumps(row, indent=2)}",
    "{text or ''}",
    "{n * 100:.0f}",
    "{text[-1]}",
]
SAVED = [
    {"_type": "prompt", "input_variables": ["text"], "template": "Route {text}"},
    {"lc": 1, "type": "constructor", "kwargs": {"input_variables": ["text"], "template": "Route {text}"}},
    {"name": "route", "version": 3, "prompt": "Route {{text}}"},
    "_type: prompt\ninput_variables: [text]\ntemplate: |\n  Route {text}\n",
    "input_variables:\n- text\nname: null\ntemplate: Route {text}\n",
    "# v1\nname: route\ntemplate: Route {{text}}\n",
    "---\nname: route\nmodel: m\n---\nRoute {{text}}",
]


def prompted(prompt, state=STATE, **keys):
    prompt = prompt if isinstance(prompt, str | None) else json.dumps(prompt)
    return study_of(LLM | {"prompt": prompt, **keys}, ONE, samples=[Sample("main", "s1", state)])


def sent(prompt, state=STATE, **keys):
    study = prompted(prompt, state, **keys)
    prepare(study, "t")
    return [
        (message["role"], message["content"]) for message in Prompter(study, "t").messages(asking(study, state=state))
    ]


@pytest.mark.parametrize(
    ("prompt", "keys", "filled"),
    [
        ("Say { text }", {}, "Say @"),
        ('As {"a": {"b": 1}}: {text}', {}, 'As {"a": {"b": 1}}: @'),
        ('As {{"a": {{"b": 1}}}}: {text}', {}, 'As {"a": {"b": 1}}: @'),
        ("{text} costs {n:.2f}", {}, "@ costs 2.50"),
        ("{text} costs ${n}", {}, "@ costs $2.5"),
        ("${text} costs $$3 or $4", {}, "@ costs $3 or $4"),
        ('As {"a": 1}: $text', {}, 'As {"a": 1}: @'),
        ("{% if n > 2 %}Big{% else %}Small{% endif %}{# why #}: {{ text }}", {}, "Big: @"),
        ("{{ n | int }} {{ text }}", {}, "2 @"),
        ("{% for o in options.intent %}[{{ o }}]{% endfor %} {{ text }}", {}, "[stop][answer] @"),
        ("{categories}: {text}", {"variables": {"categories": "a, b"}}, "a, b: @"),
        (
            '{x} {{y}} ${z} {% if %} {{"a"}} {text} {{text}}',
            {"template": "literal"},
            '{x} {{y}} ${z} {% if %} {{"a"}} {text} @',
        ),
        ("As {label (a word)} or {yes|no}: {{text}}", {}, "As {label (a word)} or {yes|no}: @"),
        ('{"task": "route", "text": "{{text}}"}', {}, '{"task": "route", "text": "@"}'),
        ("One of {stop, answer}, or {}: {{text}}", {}, "One of {stop, answer}, or {}: @"),
    ],
)
def test_each_kind_of_template_is_filled_as_its_own_library_fills_it(prompt, keys, filled):
    assert sent(prompt, **keys) == [("user", filled.replace("@", STATE["text"]))]


def test_the_users_message_shows_that_the_system_prompt_is_a_format_string():
    assert sent('As {{"a": 1}}', user_message="{n}") == [("system", 'As {"a": 1}'), ("user", "2.5")]


def test_a_study_may_still_ask_for_its_prompt_as_written():
    prompt = 'Say {label}, as {{"a": 1}}'
    assert sent(prompt, user_message="{{state}}") == [("system", prompt), ("user", '{"text":"a {text} $text","n":2.5}')]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("Teams: {categories}\nRoute: {text}", "{categories} is not in samples.state"),
        ("Teams: { categories }\nRoute: {{text}}", "{categories} is not in samples.state"),
        ("Teams: ${categories}\nRoute: ${text}", "$categories is not in samples.state"),
        ("Route: {ticket.text}", "{ticket.text} is not in samples.state"),
        ('As {{"a": 1}}: {{text}}', "doubled braces"),
        ('As {{"a": 1}}.', "doubled braces"),
        ("Route {{{text}}}", "doubled braces"),
        ("{{#if text}}{{text}}{{/if}}", "is not in samples.state"),
        ("{{ .text }}", "is not in samples.state"),
        ("{% for e in examples %}{{ e }}{% endfor %}{{ text }}", "examples} is not in samples.state"),
        ("{% if text %}{{ text }}", "not a valid jinja template"),
        ("{% if n %}{text}{% endif %}", "mixes two kinds"),
        ("{{ text.body }}", "cannot be filled in from sample s1"),
        ("{% include 'other.txt' %}{{ text }}", "cannot be filled in from sample s1"),
        ('As {"a": 1}: {text!r}', "mixes two kinds"),
        *((f"Route {code}: {{n}}", "is code") for code in CODE),
        *((saved, "saved with its settings") for saved in SAVED),
        ("Route: {{$text}}", "{{$text}} is not in samples.state"),
        ("Route {{ row['text'] }}", "is code"),
        ("Route <%= text %> now", "looks like the place for the sample"),
        ("Route {text=} now", "looks like the place for the sample"),
        ("Route: {$text}", "mixes two kinds"),
        ("Route: $text {{ $n }}", "mixes two kinds"),
        ("Is ${n} a lot?", "may be a currency"),
        ("Route: %s", "looks like the place for the sample"),
        ("Route: {}", "looks like the place for the sample"),
        ("Route {0} now", "looks like the place for the sample"),
        ("Route: <<TEXT>>", "looks like the place for the sample"),
        ('[{"role": "user", "content": "{{text}}"},]', "cannot be read as them"),
        ("[{'role': 'user', 'content': '{{text}}'}]", "cannot be read as them"),
        ("- role: system\n  content: Hi\n- role: user\n  content: '{{text}}'", "cannot be read as them"),
        ('// v2\n```json\n[{"role": "user", "content": "{{text}}"}]\n```', "cannot be read as them"),
        ([{"role": "boss", "content": "{{text}}"}], "cannot be read as them"),
        ({"model": "m", "messages": [{"role": "user", "content": "{{text}}"}]}, "move model to"),
        ([{"role": "user", "content": "An old ticket"}], "would never see the sample"),
        ([{"role": "user", "content": "{{txt}}"}], "did you mean 'text'?"),
        ([{"role": "system", "content": "Hi"}, "{{text}}"], "no list of messages"),
    ],
)
def test_a_prompt_that_would_not_go_out_as_in_production_is_refused(prompt, cause):
    assert cause in refusal_of(prompted(prompt))


FEW_SHOT = [("system", 'As {"a": {"b": 1}}'), ("user", "One"), ("assistant", "stop"), ("user", "{{n}}")]
MESSAGES = [{"role": role, "content": content} for role, content in FEW_SHOT]


@pytest.mark.parametrize(
    "prompt",
    [
        MESSAGES,
        {"messages": MESSAGES},
        {"system": FEW_SHOT[0][1], "messages": MESSAGES[1:]},
        "\r\n".join(map(json.dumps, MESSAGES)),
        [[{"user": "human", "assistant": "ai"}.get(role, role), content] for role, content in FEW_SHOT],
    ],
)
def test_a_list_of_messages_goes_as_turns(prompt):
    assert sent(prompt) == [*FEW_SHOT[:3], ("user", "2.5")]


def test_few_shot_turns_are_followed_by_the_sample():
    assert sent(MESSAGES[:3], user_message="{n}") == [*FEW_SHOT[:3], ("user", "2.5")]
    assert sent(MESSAGES[:3], {"n": 1}) == [*FEW_SHOT[:3], ("user", '{"n":1}')]


def test_the_parts_of_a_message_are_filled_and_its_other_fields_kept():
    parts = [{"type": "text", "text": "{{n}}", "cache_control": {"type": "ephemeral"}}]
    assert sent([{"role": "user", "content": parts}]) == [("user", [parts[0] | {"text": "2.5"}])]


@pytest.mark.parametrize("prompt", [MESSAGES[:1], [MESSAGES[0], "{{chat}}"], [FEW_SHOT[0], ["placeholder", "{chat}"]]])
def test_a_sample_that_is_a_conversation_goes_as_its_turns(prompt):
    assert sent(prompt, {"chat": TURNS}) == [FEW_SHOT[0], *(tuple(turn.values()) for turn in TURNS)]


def test_a_conversation_under_a_plain_prompt_is_data_and_the_user_is_told():
    assert [role for role, _ in sent("Judge it.", {"chat": TURNS})] == ["system", "user"]
    assert "to send its turns" in prepare(prompted("Judge it.", {"chat": TURNS}), "t").notices[0]
    assert len(sent("{{chat}}", {"chat": TURNS})) == len(TURNS)


def test_a_command_cannot_be_sent_turns():
    command = {"kind": "command", "command": ["cat"], "input": "prompt", "prompt": json.dumps(MESSAGES)}
    assert "a command gets one text" in refusal_of(study_of(command, ONE, samples=[Sample("main", "s1", STATE)]))


def test_a_reply_goes_on_from_the_turn_that_opens_it():
    study = prompted([MESSAGES[3], {"role": "assistant", "content": '{"intent": "'}])
    for reply in ('stop"}', '{"intent": "stop"}'):
        assert Prompter(study, "t").read(reply, ONE)["intent"]["value"] == "stop"


@pytest.mark.parametrize(
    ("keys", "stored"),
    [
        ({"prompt": None}, "ea29f79db5ca06d7"),
        ({"prompt": 'As {"a": {"b": 1}}: {text} {{ n }}'}, "b654eb8ae7fbd5ec"),
        ({"prompt": "Say {label}", "user_message": "{{state}}"}, "34da7be27d1b1a6f"),
    ],
)
def test_a_prompt_keeps_the_digest_that_run_format_1_stored(keys, stored):
    assert identity_of(prompted(**keys))["prompt"] == stored


def test_how_a_prompt_is_filled_counts_only_where_it_changes_the_request():
    def identity(prompt, **keys):
        return identity_of(prompted(prompt, **keys))

    assert identity("Say {{text}}") == identity("Say {{text}}", template="literal")
    assert identity("{n} {{text}}") != identity("{n} {{text}}", template="literal")
    assert identity("{a} {text}", variables={"a": 1}) != identity("{a} {text}", variables={"a": 2})


PIECES = ["{", "}", "{{", "}}", "{%", "%}", "$", "text", "n", " ", ":", "!", "|", ".", "[", "]", '"', "if ", "0", "\n"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join), st.sampled_from([None, "format", "dollar", "jinja"]))
def test_any_prompt_is_refused_or_sent_with_the_sample(prompt, template):
    try:
        messages = sent(prompt, {"text": "SAMPLE", "n": "SAMPLE"}, template=template)
    except InputError:
        return
    assert messages[-1][0] == "user"
