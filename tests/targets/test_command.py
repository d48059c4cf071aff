import asyncio
import json
import os
import sys
import textwrap
from pathlib import Path

import anyio
import pytest

from prober.records import Usage
from prober.study.questions import Text
from prober.targets.base import Failure, Fault
from prober.targets.registry import connect, prepare
from tests.support.targets import (
    KEY,
    ONE,
    STATE,
    asking,
    failure_of,
    identity_of,
    refusal_of,
    reply_of,
    study_of,
    values,
)

SAID = {"said": Text(instructions="Say it.")}


@pytest.fixture
def program(tmp_path):
    """A study whose target runs this Python source."""

    def write(source, questions=SAID, **keys):
        (tmp_path / "main.py").write_text("import json, os, sys, time\n" + textwrap.dedent(source))
        target = {"kind": "command", "command": [sys.executable, "-S", "-u", "main.py"], **keys}
        return study_of(target, questions, folder=tmp_path)

    return write


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


async def until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.01)


async def test_it_gets_the_state_and_questions_and_reports_what_it_used(program):
    study = program("""
        print("loading {")
        answers = {"said": {"value": sys.stdin.read()}}
        print(json.dumps({"answers": answers, "tool_calls": 2, "model": "v7", "input_tokens": 5, "cost": 0.5}))
    """)
    reply = await reply_of(study)
    sent = {"id": 1, "state": STATE, "questions": {"said": {"type": "text", "instructions": "Say it."}}}
    assert json.loads(values(reply)["said"]) == sent
    assert (reply.tool_calls, reply.model, reply.usage) == (2, "v7", Usage(5, cost=0.5))


async def test_what_it_does_not_report_is_unknown(program):
    reply = await reply_of(program("print('stop')", ONE), state={"text": "never read " * 100_000})
    assert (reply.answers, reply.tool_calls, reply.usage) == ({"intent": {"value": "stop"}}, None, None)


async def test_arguments_are_not_read_by_a_shell(tmp_path):
    study = study_of({"kind": "command", "command": ["echo", "$HOME; *"]}, SAID, folder=tmp_path)
    assert values(await reply_of(study)) == {"said": "$HOME; *"}


async def test_an_agent_can_be_sent_the_prompt_as_text(program):
    reply = await reply_of(program("print(sys.stdin.read())", input="prompt", user_message="It: {{asked}}"))
    assert values(reply) == {"said": "Say it.\n\nIt: Did you move?"}


async def test_each_process_gets_its_own_empty_folder(program):
    study = program("print(os.listdir(), os.getcwd()); open('NOTES.md', 'w')", empty_folder=True)
    async with connect(study, "t") as target:
        for _ in range(2):
            assert values(await target.answer(asking(study)))["said"].startswith(f"[] {target.cwd.resolve()}")
    assert not target.cwd.exists()


@pytest.mark.parametrize(
    ("source", "fault", "reason"),
    [
        ("print('stop'); sys.exit('x' * 200_000 + ' ' + os.environ['MY_TOKEN'])", Fault.TRANSIENT, "program_failed"),
        ("print(json.dumps({'error': os.environ['MY_TOKEN']}))", Fault.TRANSIENT, "program_failed"),
        ("sys.exit('Error: Credit balance is too low')", Fault.SAMPLE, "no_credit"),
        ("sys.exit(127)", Fault.ACCOUNT, "cannot_start"),
        ("", Fault.TRANSIENT, "broken_reply"),
        ("print(os.environ['MY_TOKEN'])", Fault.INVALID, "outside_options"),
        ("while True: print('x' * 2**16)", Fault.INVALID, "reply_too_large"),
    ],
)
async def test_a_failure_is_classified_and_quoted_without_keys(program, source, fault, reason):
    failure = await failure_of(program(source, ONE, env={"MY_TOKEN": KEY}))
    assert (failure.fault, failure.reason) == (fault, reason)
    assert KEY[-8:] not in failure.detail and len(failure.detail) < 600


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("long_lived", [False, True])
async def test_a_deadline_kills_the_whole_process_group(program, tmp_path, long_lived):
    source = """
        if os.fork() == 0:
            open("draft", "w").write(f"{os.getpid()} {os.getppid()}")
            os.rename("draft", "pids")
        time.sleep(600)
    """
    study = program(source, long_lived=long_lived)
    async with connect(study, "t") as target:
        # A cancel scope, as a deadline is. Task.cancel() would break into the start of the process.
        async with anyio.create_task_group() as attempt:
            attempt.start_soon(target.answer, asking(study))
            await until((tmp_path / "pids").exists)
            pids = (tmp_path / "pids").read_text().split()
            assert all(map(is_running, pids))
            attempt.cancel_scope.cancel()
        await until(lambda: attempt.cancel_scope.cancelled_caught and not any(map(is_running, pids)))


async def test_a_child_left_in_the_background_does_not_hold_up_the_answer(program):
    with anyio.fail_after(30):
        assert values(await reply_of(program("print('stop') if os.fork() else time.sleep(600)", ONE))) == {
            "intent": "stop"
        }


LINES = """
    for line in sys.stdin:
        request = json.loads(line)
        text = request["state"]["text"]
        if text == "crash":
            sys.exit("boom")
        print("thinking", file=sys.stderr)
        print('{"level": "info"}')
        reply = json.dumps({"id": request["id"], "answers": {"said": f"{os.getpid()} {text}"}}) + "\\n"
        sys.stdout.write(reply * (2 if text == "twice" else 1))
"""


async def test_a_long_lived_process_is_reused_and_replaced_when_it_goes_wrong(program):
    study = program(LINES, long_lived=True)
    async with connect(study, "t") as target:

        async def say(text):
            return values(await target.answer(asking(study, state={"text": text})))["said"].split(" ")

        (first, one), (second, two) = await say("a\u2028b"), await say("c\nd")
        assert (first, one, two) == (second, "a\u2028b", "c\nd")
        for text, detail in (("crash", "boom"), ("twice", "exactly one line")):
            with pytest.raises(Failure) as caught:
                await say(text)
            assert detail in caught.value.detail
        said = await asyncio.gather(*map(say, "xyz"))
        assert [text for _, text in said] == list("xyz") and first not in {pid for pid, _ in said}
    with pytest.raises(ProcessLookupError):
        os.kill(int(said[0][0]), 0)


def tool(name, identifier, parent=None):
    content = [{"type": "tool_use", "id": identifier, "name": name, "input": {}}]
    message = {"id": "m7", "model": "small" if parent else "large", "content": content}
    return {"type": "assistant", "parent_tool_use_id": parent, "message": message}


RESULT = {
    "type": "result",
    "subtype": "success",
    "result": "stop",
    "num_turns": 9,
    "total_cost_usd": 0.25,
    "usage": {"input_tokens": 1, "output_tokens": 1},
    "modelUsage": {
        "large": {"inputTokens": 10, "outputTokens": 5, "cacheReadInputTokens": 100, "cacheCreationInputTokens": 0},
        "small": {"inputTokens": 3, "outputTokens": 2, "cacheReadInputTokens": 0, "cacheCreationInputTokens": 7},
    },
}


@pytest.fixture
def agent(program):
    def scripted(*events):
        stream = "\n".join(map(json.dumps, events))
        status = int(events[-1].get("is_error", False))
        return program(f"print({stream!r}); sys.exit({status})", ONE, input="prompt", output="claude-stream-json")

    return scripted


async def test_claudes_stream_gives_distinct_tool_calls_and_every_models_usage(agent):
    reply = await reply_of(
        agent(tool("Read", "a"), tool("Read", "a"), tool("Task", "b"), tool("Grep", "c", "b"), RESULT)
    )
    assert (values(reply), reply.tool_calls, reply.model) == ({"intent": "stop"}, 3, "large")
    assert reply.usage == Usage(120, 7, cached_tokens=100, cache_write_tokens=7, cost=0.25)


async def test_handing_over_the_answer_is_no_tool_call_and_a_bare_result_has_no_count(agent):
    reply = await reply_of(agent(tool("StructuredOutput", "a"), RESULT | {"structured_output": {"intent": "answer"}}))
    assert (values(reply), reply.tool_calls) == ({"intent": "answer"}, 0)
    assert (await reply_of(agent(RESULT))).tool_calls is None


@pytest.mark.parametrize(
    ("result", "fault"),
    [
        ({"result": "You've hit your weekly limit", "api_error_status": 429}, Fault.SAMPLE),
        ({"result": "Not logged in · Please run /login"}, Fault.SAMPLE),
        ({"result": "API Error", "api_error_status": 429}, Fault.THROTTLED),
        ({"result": "API Error", "api_error_status": 529}, Fault.OUTAGE),
        ({"subtype": "error_max_turns"}, Fault.SAMPLE),
        ({"subtype": "error_during_execution"}, Fault.TRANSIENT),
    ],
)
async def test_claudes_errors_are_never_taken_for_answers(agent, result, fault):
    failure = await failure_of(agent(RESULT | {"is_error": True} | result))
    assert (failure.fault, failure.usage.cost) == (fault, 0.25)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": ["no-such-program-here"]}, "command: no-such-program-here is not on PATH"),
        ({"command": ["python main.py"]}, "there is no shell"),
        ({"command": ["./main.py"]}, "is not executable"),
        ({"command": [sys.executable, "mian.py"]}, "mian.py does not exist"),
        ({"cwd": "gone"}, "is not a folder"),
        ({"long_lived": True, "input": "prompt"}, "only with JSON lines"),
        ({"prompt": "Mine."}, 'only with input = "prompt"'),
        ({"version_command": ["false"]}, "version_command: it ended with status 1"),
    ],
)
def test_a_command_that_cannot_work_is_refused(program, keys, message):
    assert message in refusal_of(program("", **keys))


def test_an_optional_command_that_is_not_installed_is_blocked(program):
    assert "not on PATH" in prepare(program("", command=["no-such-program-here"], optional=True), "t").blocked


def test_the_identity_follows_the_script_its_settings_and_version_but_not_keys(program):
    first = identity_of(program("1", env={"MODE": "careful", "API_KEY": KEY}))
    assert first == identity_of(program("1", env={"MODE": "careful", "API_KEY": KEY + "2"}, concurrency=1))
    assert first != identity_of(program("2", env={"MODE": "careful"}))
    assert first != identity_of(program("1", env={"MODE": "quick"}))
    assert "careful" not in str(first) and KEY not in str(first)
    assert identity_of(program("", version_command=["echo", "2.1.0"]))["version"] == "2.1.0"


def test_moving_the_study_keeps_the_identity(tmp_path):
    def identity(folder):
        (folder / "work").mkdir(parents=True)
        (folder / "main.py").touch()
        target = {"kind": "command", "command": [sys.executable, str(folder / "main.py")], "cwd": "work"}
        return identity_of(study_of(target | {"context": ["NOTES.md"]}, folder=folder))

    assert identity(tmp_path / "a") == identity(tmp_path / "b")


def test_an_ordinary_word_in_the_environment_is_not_struck_out_of_answers(program, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    monkeypatch.setenv("OTHER_API_KEY", KEY)
    secrets = prepare(program("", env={"SORT_KEY": "category"}), "t").secrets
    assert KEY in secrets and not {"postgres", "category"} & set(secrets)
    assert identity_of(program("", env={"SORT_KEY": "category"})) != identity_of(
        program("", env={"SORT_KEY": "priority"})
    )


async def test_a_late_second_answer_is_never_taken_for_the_next_samples(program):
    source = """
        last = None
        for line in sys.stdin:
            if last:
                print(last)
                time.sleep(600)
            request = json.loads(line)
            print(last := json.dumps({"id": request["id"], "answers": {"said": request["state"]["text"]}}))
    """
    study = program(source, long_lived=True)
    async with connect(study, "t") as target:
        await target.answer(asking(study, state={"text": "first"}))
        with pytest.raises(Failure) as caught:
            await target.answer(second := asking(study, state={"text": "second"}))
        assert caught.value.fault is Fault.TRANSIENT
        assert values(await target.answer(second)) == {"said": "second"}


async def test_a_long_lived_command_that_repeats_no_id_stops_at_once(program):
    failure = await failure_of(program("""for _ in sys.stdin: print('{"intent": "stop"}')""", ONE, long_lived=True))
    assert failure.fault is Fault.ACCOUNT and "repeat the `id`" in failure.detail


async def test_a_long_lived_python_need_not_flush_or_wrap_its_answers(program, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    source = "for line in sys.stdin: print(json.dumps({'id': json.loads(line)['id'], 'intent': 'stop', 'why': '-'}))"
    with anyio.fail_after(30):
        reply = await reply_of(program(source, ONE, long_lived=True, command=[sys.executable, "-S", "main.py"]))
    assert values(reply) == {"intent": "stop"}


@pytest.mark.parametrize("printed", [{"intent": "stop"}, {"answers": {"intent": "stop"}}])
async def test_a_confidence_beside_the_only_answer_is_kept(program, printed):
    reply = await reply_of(program(f"print(json.dumps({printed | {'confidence': 0.9}}))", ONE))
    assert reply.answers == {"intent": {"value": "stop", "confidence": 0.9}}


async def test_json_log_lines_around_the_answer_are_passed_over(program):
    lines = [{"level": "info"}, {"answers": {"intent": "stop"}}, {"level": "info"}]
    assert values(await reply_of(program(f"for line in {lines}: print(json.dumps(line))", ONE))) == {"intent": "stop"}
