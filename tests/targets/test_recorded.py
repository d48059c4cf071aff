from dataclasses import replace

import pytest

from prober.errors import ProberError
from prober.records import Sample, Usage
from prober.run.launch import run_blocking
from prober.run.options import RunOptions
from prober.study.questions import Score
from prober.targets.base import Fault
from prober.targets.registry import prepare
from tests.support.commands import read_jsonl, write_jsonl
from tests.support.targets import (
    CONDITIONAL,
    INTENT,
    ONE,
    QUESTIONS,
    STATE,
    failure_of,
    refusal_of,
    reply_of,
    study_of,
    values,
)

ROW = {"sample": "s1", "answers": {"intent": "stop"}}
TWO_SOURCES = [Sample("main", "s1", STATE), Sample("real", "s1", STATE)]


@pytest.fixture
def recorded(tmp_path):
    """A study that replays these rows, or this text as a CSV."""

    def write(rows, questions=ONE, samples=None, **keys):
        if isinstance(rows, str):
            (path := tmp_path / "answers.csv").write_text(rows, encoding="utf-8")
        else:
            path = write_jsonl(tmp_path / "answers.jsonl", rows)
        return study_of({"kind": "recorded", "path": path.name, **keys}, questions, folder=tmp_path, samples=samples)

    return write


async def test_what_a_row_does_not_say_is_unknown(recorded):
    reply = await reply_of(recorded([ROW]))
    assert reply.answers == {"intent": {"value": "stop"}}
    assert [reply.usage, reply.latency_ms, reply.tool_calls, reply.context, reply.model] == [None] * 5


async def test_a_full_row_is_replayed_with_its_context_beside_the_file(recorded, tmp_path):
    answer = {"value": "stop", "confidence": 0.8, "probabilities": {"stop": 0.9, "answer": 0.1}}
    extras = {"model": "v2", "latency_ms": 12.5, "tool_calls": 0, "input_tokens": 7, "usage": {"output_tokens": 2}}
    rows = [ROW | extras | {"answers": {"intent": answer}, "context": ["NOTES.md"]}, ROW | {"repeat": 2, "context": []}]
    reply = await reply_of(recorded(rows))

    assert (reply.answers, reply.usage, reply.model) == ({"intent": answer}, Usage(7, 2), "v2")
    assert (reply.latency_ms, reply.tool_calls, reply.context) == (12.5, 0, [str(tmp_path / "NOTES.md")])
    assert (await reply_of(recorded(rows), repeat=2)).context == []


@pytest.mark.parametrize(
    ("row", "asked", "reason"),
    [
        (ROW | {"sample": "s2"}, {}, "not_recorded"),
        (ROW, {"repeat": 2}, "not_recorded"),
        (ROW | {"status": "unavailable"}, {}, "recorded_unavailable"),
        (ROW | {"answers": None}, {}, "no_answer"),
        (ROW | {"answers": {"intent": "dance"}}, {}, "outside_options"),
        (ROW, {"questions": {"intent": INTENT.narrowed(["answer"])}}, "outside_options"),
    ],
)
async def test_a_missing_or_unusable_row_is_an_unavailable_trial(recorded, row, asked, reason):
    failure = await failure_of(recorded([row | {"input_tokens": 7}]), **asked)
    assert (failure.fault, failure.reason) == (Fault.SAMPLE, reason)
    assert failure.usage == (None if reason == "not_recorded" else Usage(7))


def test_gaps_are_announced_before_the_run(recorded):
    prepared = prepare(recorded([ROW, {"sample": "s2", "answers": {"intent": "dance"}}]), "t")
    assert prepared.replayed
    assert "no row for 1 of 3 samples" in prepared.notices[0]
    assert "1 of 2 rows (outside_options: 1)" in prepared.notices[1]


async def test_a_runs_own_trials_need_a_selector_and_keep_their_meaning(recorded):
    questions = CONDITIONAL | {"stars": Score(criteria=list("12345"))}
    answers = {"intent": {"value": "stop"}, "dated": {"value": None, "raw_value": True}, "stars": {"value": 3}}
    rows = [ROW | {"target": "a"}, ROW | {"target": "b", "answers": answers}]

    assert 'select = { target = "a" }' in refusal_of(recorded(rows, questions))
    assert "no row has the cells" in refusal_of(recorded(rows, questions, select={"target": "c"}))
    reply = await reply_of(recorded(rows, questions, select={"target": "b"}))
    assert values(reply) == {"intent": "stop", "dated": True, "stars": 3}


def test_every_bad_row_is_named(recorded):
    rows = [
        ROW,
        ROW,
        ROW | {"sample": "s9"},
        {"answers": {}},
        {"sample": "s2"},
        ROW | {"latency_ms": -1},
        ROW | {"repeat": 0},
        ROW | {"source": "mian"},
    ]
    message = refusal_of(recorded(rows))
    for expected in (
        "answers.jsonl: row 2: sample 's1' is already answered in row 1",
        "row 3: source main has no sample 's9'",
        "row 4: no sample id",
        "row 5: no `answers`",
        "row 6: latency_ms: -1 is out of range",
        "row 7: repeats are counted from 1",
        "row 8: the study has no source 'mian'; did you mean 'main'?",
    ):
        assert expected in message


async def test_rows_for_other_samples_can_be_passed_over(recorded):
    assert values(await reply_of(recorded([ROW | {"sample": "s9"}, ROW], skip_unknown_samples=True))) == ROW["answers"]


async def test_with_several_sources_each_row_names_its_own(recorded):
    assert "no `source`" in refusal_of(recorded([ROW], samples=TWO_SOURCES))
    rows = [ROW | {"source": "main"}, {"sample": "s1", "source": "real", "answers": {"intent": "answer"}}]
    assert values(await reply_of(recorded(rows, samples=TWO_SOURCES), source="real")) == {"intent": "answer"}


COLUMNS = {
    "answers": {"intent": {"value": "pred", "confidence": "conf"}, "warmth": "level", "dated": "p"},
    "latency_s": "seconds",
    "cost": "paid",
    "status": "ok",
}
FLAT = {"id": "s1", "pred": "stop", "conf": 0.85, "level": 2, "p": 0.25, "seconds": 0.487, "paid": 0, "ok": True}


@pytest.mark.parametrize(
    "table",
    [
        [FLAT | {"context": "not a file", "intent": "answer"}],
        "id,pred,conf,level,p,seconds,paid,ok\ns1,stop,0.85,2,0.25,0.487,0,true\n",
        "\ufeffLast week\n\nID;Pred;Conf;Level;P;Seconds;Paid;OK\r\n;;;;;;;\r\n"
        "s1; Stop ;85%;warm;0,25;0,487;0,0;TRUE\r\n",
    ],
)
async def test_a_flat_table_reads_the_same_however_it_was_saved(recorded, table):
    reply = await reply_of(recorded(table, QUESTIONS, columns=COLUMNS, zero_is_unknown=["cost"]))
    assert reply.answers == {
        "intent": {"value": "stop", "confidence": 0.85},
        "warmth": {"value": 2},
        "dated": {"value": False, "probabilities": {"true": 0.25, "false": 0.75}},
    }
    assert (reply.latency_ms, reply.usage, reply.context) == (487, None, None)


async def test_counts_and_gaps_are_read_as_spreadsheets_write_them(recorded):
    columns = {"answers": {"intent": {"value": "pred", "confidence": "conf"}}, "input_tokens": "n", "cost": "paid"}
    reply = await reply_of(recorded('id,pred,conf,n,paid\ns1,stop,NaN,"15,000",n/a\n', columns=columns))
    assert (reply.answers, reply.usage) == ({"intent": {"value": "stop"}}, Usage(15_000))
    assert "15.000 is ambiguous" in refusal_of(recorded("id,pred,conf,n,paid\ns1,stop,1,15.000,0\n", columns=columns))


async def test_a_zero_is_a_zero_unless_the_study_says_otherwise(recorded):
    assert (await reply_of(recorded([FLAT], QUESTIONS, columns=COLUMNS))).usage == Usage(cost=0)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (COLUMNS | {"cost": "piad"}, "no column 'piad'; did you mean 'paid'?"),
        ({"answers": {"intent": "pred"}}, "no column is named for warmth, dated"),
        ({"answers": {"intnet": "pred"}}, "did you mean 'intent'?"),
        ({}, "name each question's column"),
    ],
)
def test_a_mapping_that_does_not_fit_is_refused(recorded, columns, message):
    assert message in refusal_of(recorded([FLAT], QUESTIONS, columns=columns))


def test_a_file_may_grow_but_answers_already_taken_may_not_change(recorded):
    trial = {"source": "main", "sample": "s1", "repeat": 1, "model": None, "latency_ms": None, "tool_calls": None}
    trial["answers"] = {"intent": {"value": "stop"}, "dated": {"value": None, "raw_value": True}}
    row = {"sample": "s1", "answers": {"intent": "stop", "dated": True}}

    def prepared(*rows):
        return prepare(recorded(rows, CONDITIONAL), "t")

    grown = prepared(ROW | {"sample": "s2"}, row)
    assert grown.identity == prepared().identity
    assert grown.still_holds(trial) and grown.still_holds(trial | {"sample": "s2", "answers": None})
    for changed in (ROW, row | {"tool_calls": 1}, row | {"cost": 1}, row | {"sample": "s2"}):
        assert not prepared(changed).still_holds(trial)


def test_a_run_takes_in_new_rows_and_refuses_changed_ones(recorded, tmp_path):
    full = ROW | {"latency_ms": 12.34567, "cost": 0.000119, "input_tokens": 7, "tool_calls": 0, "context": []}

    def run(*rows):
        run_blocking(recorded(rows), RunOptions(out=tmp_path / "run", retry_unavailable=True))
        return {trial["sample"] for trial in read_jsonl(tmp_path / "run/trials.jsonl") if trial["status"] == "ok"}

    assert run(full, ROW | {"sample": "s2", "status": "unavailable", "input_tokens": 3}) == {"s1"}
    assert run(full, ROW | {"sample": "s2"}) == {"s1", "s2"}
    assert run(full, ROW | {"sample": "s2"}) == {"s1", "s2"}
    with pytest.raises(ProberError, match="recorded answers of target 't' changed"):
        run(full | {"answers": {"intent": "answer"}}, ROW | {"sample": "s2"})


NUMBERED = [Sample("main", str(number), {"text": f"Message {number}"}) for number in range(1, 6)]
LOGGED = {"columns": {"answers": {"intent": "said"}}, "samples": NUMBERED}


def log_of(first_id, text="Message {}"):
    return "id,text,said\n" + "".join(f"{first_id + at},{text.format(at + 1)},stop\n" for at in range(5))


def test_ids_that_count_from_0_are_refused_where_the_text_shows_it(recorded):
    assert "the ids do not line up" in refusal_of(recorded(log_of(0), skip_unknown_samples=True, **LOGGED))
    for text in ("Message {}", "[redacted]"):
        assert prepare(recorded(log_of(1, text), **LOGGED), "t").notices == ()


def test_a_log_of_the_whole_file_may_hold_the_rows_set_aside_as_examples(recorded):
    study = recorded(log_of(1), **LOGGED | {"samples": NUMBERED[:3]})
    assert "no sample '4' (2 such rows)" in refusal_of(study)
    assert prepare(replace(study, examples={"floor": NUMBERED[3:]}), "t").notices == ()


def test_a_mistake_that_shows_in_every_row_is_said_once(recorded):
    [line] = refusal_of(recorded(log_of(1), samples=NUMBERED)).splitlines()
    assert "row 2 and 4 more: no `answers`" in line and 'columns.answers."intent"' in line


async def test_a_confidence_beside_the_only_answer_is_kept(recorded):
    reply = await reply_of(recorded([ROW | {"confidence": 0.9}]))
    assert reply.answers == {"intent": {"value": "stop", "confidence": 0.9}}


@pytest.mark.parametrize("status", ["succeeded", "Completed", "200 OK", "200.0", "STATUS_CODE_OK", "成功"])
@pytest.mark.parametrize("error", ["null", "None", "NaN", "{}", "false"])
async def test_success_has_many_spellings_and_null_is_no_error(recorded, status, error):
    columns = {"answers": {"intent": "said"}, "status": "state", "error": "error"}
    study = recorded(
        f"id,said,state,error\ns1,stop,{status},{error}\ns2,stop,incomplete,\ns3,stop,ok,boom\n", columns=columns
    )
    assert values(await reply_of(study)) == {"intent": "stop"}
    assert [(await failure_of(study, sample)).reason for sample in ("s2", "s3")] == ["recorded_unavailable"] * 2


@pytest.mark.parametrize(
    "cell",
    [
        {"intent": "stop", "warmth": 2},
        '{"intent": "stop", "warmth": 2}',
        "{'intent': 'Stop', 'warmth': 'warm'}",
        "Intent: answer</think>Intent: stop\nWarmth: 2",
    ],
)
async def test_a_cell_may_hold_the_whole_reply(recorded, cell):
    questions = {name: QUESTIONS[name] for name in ("intent", "warmth")}
    flat = recorded([{"id": "s1", "said": cell}], questions, columns={"answers": dict.fromkeys(questions, "said")})
    assert values(await reply_of(flat)) == {"intent": "stop", "warmth": 2}
    assert values(await reply_of(recorded([ROW | {"answers": cell}], questions))) == {"intent": "stop", "warmth": 2}


async def test_a_pattern_reads_a_cell(recorded):
    study = recorded("id,said\ns1,send to stop now\n", columns={"answers": {"intent": "said"}}, pattern=r"to (\w+)")
    assert values(await reply_of(study)) == {"intent": "stop"}


@pytest.mark.parametrize(("own", "logged"), [("7", "7.0"), ("7.0", "7"), ("7.0", "7.0")])
async def test_the_id_7_point_0_is_7(recorded, own, logged):
    study = recorded(f"id,said\n{logged},stop\n", samples=[Sample("main", own, STATE)], columns=LOGGED["columns"])
    assert values(await reply_of(study, own)) == {"intent": "stop"}


async def test_a_1_among_percentages_is_one_per_cent(recorded):
    columns = {"answers": {"intent": {"value": "said", "confidence": "c"}}}
    study = recorded("id,said,c\ns1,stop,85\ns2,stop,1\ns3,stop,100\n", columns=columns)
    assert [(await reply_of(study, s)).answers["intent"]["confidence"] for s in ("s1", "s2", "s3")] == [0.85, 0.01, 1]


async def test_an_odd_confidence_keeps_its_answer_and_is_announced(recorded):
    study = recorded(
        "id,said,c\ns1,stop,85\ns2,stop,high\ns3,stop,\n",
        columns={"answers": {"intent": {"value": "said", "confidence": "c"}}},
    )
    assert [(await reply_of(study, sample)).answers["intent"].get("confidence") for sample in ("s1", "s2")] == [
        0.85,
        None,
    ]
    assert "has 1 confidence that cannot be read" in prepare(study, "t").notices[0]
