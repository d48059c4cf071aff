"""Audits of scripted critics whose behaviour is known, through the real engine."""

import json
import re
import sys
from random import Random

import pytest

from prober.audit.analysis import Blocked, analyse
from prober.audit.load import load_audit
from prober.audit.report.write import write_report
from prober.audit.runner import check_audit
from prober.errors import InputError
from tests.audit.conftest import BASE
from tests.support.commands import prober, write_jsonl
from tests.support.server import Respond

RANDOM = Random(0)


def strict(text):
    return (8, "Remove the dashes.") if "—" in text else (1, "Fine.")


CRITICS = {
    "strict": (strict, "gates"),
    "blind": (lambda text: (2, "Plain — and good."), "blind"),
    "names-but-passes": (lambda text: (2, "It has dashes." if "—" in text else "Fine."), "sees_but_passes"),
    "noisy": (lambda text: (RANDOM.randint(0, 7), "Hm."), "insufficient_data"),
    "length-driven": (lambda text: (len(text) // 30, "Long."), "blind"),
    "fails-everything": (lambda text: (9, "Bad."), "insufficient_data"),
}


def test_each_scripted_critic_gets_the_right_finding_side_by_side(bench):
    bench.write(critics={name: bench.critic(judge) for name, (judge, _) in CRITICS.items()})

    result = bench.run()

    found = {name: critic.findings["dash"] for name, critic in result.critics.items()}
    assert {name: finding.kind for name, finding in found.items()} == {n: kind for n, (_, kind) in CRITICS.items()}
    assert "1 of 1 base texts" in found["strict"].thin
    assert "follows length" in found["length-driven"].reason
    assert "Check the pass mark" in found["fails-everything"].reason
    assert "no way to plant" in result.critics["strict"].findings["hype"].reason
    assert result.disputed == ["dash"]
    assert result.critics["blind"].curves["dash"].steps[-1].named_runs.hits == 0
    assert result.critics["strict"].repeatability.flipped.hits == 0
    assert result.critics["noisy"].repeatability.flipped.hits == 2
    lenient = result.critics["blind"].agreement
    assert [(rate.hits, rate.total) for rate in (lenient.passed_despite_hits, lenient.agrees)] == [(2, 2), (1, 3)]
    assert result.critics["strict"].record.guard == "clear"


def test_the_critic_is_sent_the_judged_part_and_never_what_was_planted(bench):
    (bench.folder / "post.md").write_text(
        "Private — notes.\n```\nThe post is here.\n```\nMore notes.", encoding="utf-8"
    )
    bench.write(critics={"c": bench.critic(strict)}, drafts="post.md", bases=None, scope="fenced")

    bench.run()

    sent = b"".join(request.body for request in bench.server.requests).decode()
    assert "The post is here." in sent and "Judge the prose." in sent
    assert not re.search("(?i)notes|dash|plant|post.md|harmless", sent)
    assert len(bench.server.requests) == check_audit(load_audit(bench.folder)).fixed_calls == 1 + 6 * 3 + 2 * 12


def obeys_the_report(message):
    """Takes out one dash a round if the report asks; on remarks alone it keeps them and adds hype."""
    draft, feedback = message.removeprefix("Draft:\n").split("\n\nFeedback:\n")
    return draft.replace(" — ", ", ", 1) if "dash ×" in feedback else f"{draft} So seamless."


def test_paired_arms_get_their_own_feedback_for_up_to_two_rounds(bench):
    bench.write(critics={"c": bench.critic(strict)}, writers={"w": bench.chat(obeys_the_report)})

    rewrites = bench.run().critics["c"].rewrites["w"]

    assert {arm.arm: (arm.hits_by_round, arm.to_zero.hits, arm.introduced) for arm in rewrites.arms} == {
        "remarks": ([3, 5, 7], 0, {"hype": 2}),
        "report": ([3, 1, 0], 2, {}),
        "both": ([3, 1, 0], 2, {}),
    }
    asked = [request.json["messages"][-1]["content"] for request in bench.server.requests]
    assert len(asked) == 6 + 4
    assert sum("Remove the dashes." in message and "No dashes." in message for message in asked) == 3
    assert [contrast.better for contrast in rewrites.contrasts] == [None] * 3
    assert rewrites.thin


@pytest.mark.parametrize("reply", ["Done.", "Here is a rewritten version with those rules fixed for you."])
def test_a_writer_that_loses_the_draft_has_not_brought_it_to_zero(bench, reply):
    bench.write(critics={"c": bench.critic(strict)}, writers={"w": bench.chat(lambda _: reply)}, bases=None)

    arms = bench.run().critics["c"].rewrites["w"].arms

    assert {(arm.to_zero.hits, arm.gutted.hits, arm.hits_by_round[-1]) for arm in arms} == {(0, 2, 3)}


def test_a_rewrite_in_a_fence_under_a_preamble_is_still_the_rewrite(bench):
    writer = bench.chat(lambda message: f"Rewritten:\n```\n{obeys_the_report(message)}\n```")
    bench.write(critics={"c": bench.critic(strict)}, writers={"w": writer}, bases=None)

    arms = bench.run().critics["c"].rewrites["w"].arms

    assert [(arm.to_zero.hits, arm.gutted.hits) for arm in arms] == [(0, 0), (2, 0), (2, 0)]


def test_cells_lost_to_a_spend_limit_stay_in_the_denominator_and_resume(bench):
    credit = [3]

    def write(message):
        credit[0] -= 1
        spent = Respond(429, {"error": {"code": "insufficient_quota", "message": "Out of credit."}})
        return obeys_the_report(message) if credit[0] >= 0 else spent

    bench.write(critics={"c": bench.critic(strict)}, writers={"w": bench.chat(write) | {"concurrency": 1}})

    cut = bench.run().critics["c"].rewrites["w"].arms
    assert bench.result.exit_status == 3
    assert {arm.to_zero.total for arm in cut} == {2}
    assert sum(arm.pending for arm in cut) == 6 - sum(arm.finished.hits for arm in cut) >= 3

    credit[0] = 100
    whole = bench.run().critics["c"].rewrites["w"].arms
    assert bench.result.exit_status == 0
    assert [(arm.finished.hits, arm.to_zero.hits) for arm in whole] == [(2, 0), (2, 2), (2, 2)]
    assert 100 - credit[0] == 10 - 3


def test_one_cap_covers_all_stages_and_a_second_run_pays_only_for_the_rest(bench):
    bench.write(critics={"c": bench.critic(strict) | {"concurrency": 1}})

    bench.run(out=None, results=bench.folder / "results", max_tokens=4000)
    assert bench.result.exit_status == 3
    assert 6 * 3 < len(bench.server.requests) <= 40

    bench.run(out=None, results=bench.folder / "results")
    assert bench.result.exit_status == 0
    assert len(bench.server.requests) == 3 + 6 * 3 + 2 * 12
    record = analyse(bench.result.folder).critics["c"].record
    assert (record.input_tokens, record.cost) == (45 * 90, None)
    assert len(list((bench.folder / "results").glob("style-*"))) == 1


def test_a_folder_is_not_resumed_with_other_texts_but_is_with_other_names_for_a_rule(bench):
    bench.write(critics={"c": bench.critic(lambda text: (2, "Long strokes." * ("—" in text) or "Fine."))})
    critic = bench.run().critics["c"]
    assert (critic.findings["dash"].kind, critic.curves["dash"].steps[-1].named_runs.hits) == ("sees_but_passes", 0)
    calls = len(bench.server.requests)

    rules = bench.folder / "rules.toml"
    rules.write_text(rules.read_text("utf-8").replace("[rules.dash]", '[rules.dash]\nnames = ["stroke"]'), "utf-8")
    assert bench.run().critics["c"].curves["dash"].steps[-1].named_runs.hits == 3

    (bench.folder / "base.md").write_text("Another base.")
    with pytest.raises(InputError, match="holds another audit"):
        bench.run()
    assert len(bench.server.requests) == calls


def test_a_model_that_changes_during_planting_voids_the_finding(bench, serve):
    def handle(request):
        mark, remarks = strict(request.json["messages"][-1]["content"])
        message = {"content": json.dumps({"mark": mark, "remarks": remarks})}
        return {"model": f"v{len(server.requests) > 9}", "choices": [{"message": message, "finish_reason": "stop"}]}

    server = serve(handle)
    bench.write(critics={"c": {"kind": "openai", "base_url": f"{server.url}/v1", "model": "m"}})

    critic = bench.run().critics["c"]

    assert (critic.record.guard, critic.findings["dash"].kind) == ("void", "insufficient_data")


AGENT = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    text = request["state"]["text"]
    mark = 8 if "—" in text and os.path.exists("CLAUDE.md") else 1
    answers = {"mark": mark, "remarks": "Read."}
    print(json.dumps({"id": request["id"], "answers": answers, "model": "agent-1", "tool_calls": 0}), flush=True)
"""


def test_a_repository_and_an_empty_folder_are_shown_side_by_side_with_their_context(bench):
    (bench.folder / "repo").mkdir()
    (bench.folder / "repo/CLAUDE.md").write_text("Never use dashes.")
    agent = {
        "kind": "command",
        "command": [sys.executable, "-X", "utf8", "-c", AGENT],
        "version_command": [sys.executable, "-c", "print('2.1.0')"],
        "long_lived": True,
        "concurrency": 1,
        "context": "claude-code",
    }
    bench.write(critics={"repo": agent | {"cwd": "repo"}, "clean": agent | {"empty_folder": True}})

    result = bench.run()

    repo, clean = result.critics["repo"], result.critics["clean"]
    assert (repo.findings["dash"].kind, clean.findings["dash"].kind) == ("gates", "blind")
    assert (repo.record.models, repo.record.version, clean.record.context) == (["agent-1"], "2.1.0", [])
    (snapshot,) = repo.record.context
    page = write_report(bench.out, result).read_text(encoding="utf-8")
    assert snapshot.path.endswith("CLAUDE.md") and snapshot.sha256 in page and result.rules_sha256 in page
    assert "can pass for a property of the model" in page and "Never use dashes" not in page


def test_a_score_critic_is_asked_at_most_ten_levels_and_its_fractional_score_is_the_mark(bench, serve):
    def handle(request):
        levels = request.json["questions"]["mark"]["criteria"]
        low = 0.5 if "—" in request.json["state"]["text"] else 1
        chances = dict.fromkeys(map(str, range(len(levels))), 0) | {"0": low, "9": 1 - low}
        answer = {"type": "score", "score": 9 * (1 - low), "confidence": 0.5, "probabilities": chances}
        return {"model": "jev-1.13.0", "answers": {"mark": answer}}

    bench.write(critics={"jev": {"kind": "systemone", "base_url": serve(handle).url, "model": "jev-1.13.0"}})

    critic = bench.run().critics["jev"]

    assert [step.mark.value for step in critic.curves["dash"].steps] == [0, 0, 5, 5, 5, 5]
    assert critic.findings["dash"].kind == "gates" and critic.naming


def test_an_optional_critic_without_its_key_is_shown_as_blocked(bench):
    bench.write(critics={"c": bench.critic(strict) | {"api_key_env": "NO_SUCH_KEY", "optional": True}})

    result = bench.run()

    assert result.critics["c"].agreement == Blocked("NO_SUCH_KEY is not set")
    assert "NO_SUCH_KEY is not set" in write_report(bench.out, result).read_text(encoding="utf-8")
    assert (bench.result.exit_status, bench.server.requests) == (0, [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bases": "drafts.jsonl"}, "drafts.jsonl#one: a base must be clean, and this has dash ×1"),
        ({"drafts": ["drafts.jsonl", "drafts.jsonl"]}, "named twice"),
        ({"drafts": "nowhere"}, "nowhere: No such file"),
        ({"drafts": None, "bases": None}, "name some texts"),
        ({"scope": "fenced"}, "base.md: no words"),
        ({"scale": {"minimum": 0, "maximum": 10, "better": "lower", "pass_at": 10}}, "leave some mark that fails"),
        ({"writers": {"w": {"kind": "local", "examples": "x"}}}, "cannot write text"),
        ({"writers": {"w": {"kind": "command", "command": ["no-such-program"]}}}, "writers.w.command"),
        (
            {
                "writers": {
                    "w": {"kind": "openai", "base_url": "http://127.0.0.1:9/v1", "model": "m", "api_key_env": "NO_KEY"}
                }
            },
            "writers.w: NO_KEY is not set",
        ),
        ({"critics": {"../up": {"kind": "openai"}}}, "critics"),
        ({"critics": {"c": {"kind": "local", "examples": "examples.jsonl"}}}, "must not train on those"),
    ],
)
def test_a_faulty_audit_is_refused_before_anything_is_sent_or_written(bench, keys, message):
    write_jsonl(bench.folder / "examples.jsonl", [{"text": "Nothing is wrong with THIS one.", "mark": 1}])
    bench.write(**{"critics": {"c": bench.critic(strict)}} | keys)

    with pytest.raises(InputError, match=re.escape(message)):
        bench.run()
    assert not bench.server.requests and not bench.out.exists()


def test_the_critic_changed_between_two_runs_gets_a_new_default_folder(bench):
    critic, results = bench.critic(strict), bench.folder / "results"
    bench.write(critics={"c": critic}, drafts=None)
    bench.run(out=results / "style-1")
    bench.write(critics={"c": critic | {"model": "another"}}, drafts=None)

    bench.run(out=None, results=results)

    assert bench.result.folder != results / "style-1"
    with pytest.raises(InputError, match="settings of c have changed"):
        bench.run(out=results / "style-1")


def test_a_critic_that_gives_no_usable_answer_gets_a_report_that_says_so(bench):
    bench.write(
        critics={"c": bench.critic(lambda text: (99, "Off the scale.")) | {"attempts": 1}},
        writers={"w": bench.chat(obeys_the_report)},
    )

    result = bench.run()

    critic = result.critics["c"]
    assert (critic.findings["dash"].kind, type(critic.agreement)) == ("insufficient_data", Blocked)
    assert isinstance(critic.repeatability, Blocked)
    assert "c has answered 0/" in write_report(bench.out, result).read_text(encoding="utf-8")


def test_other_columns_go_with_every_version_of_a_text(bench):
    rows = [{"id": "a", "text": "We left — early.", "topic": "travel"}, {"id": "b", "text": BASE, "topic": "home"}]
    write_jsonl(bench.folder / "drafts.jsonl", rows)
    writer, critic = bench.chat(obeys_the_report), bench.critic(strict)
    bench.write(critics={"c": critic}, writers={"w": writer}, bases=None, columns=["topic"])

    bench.run()

    states = [json.loads(request.json["messages"][-1]["content"]) for request in bench.server.requests]
    assert {(state["topic"], "kettle" in state["text"]) for state in states} == {("travel", False), ("home", True)}
    assert any("We left, early." in state["text"] for state in states)


def test_the_report_opens_with_one_sentence_and_a_key_and_can_be_wholly_chinese(bench):
    bench.write(critics={"c": bench.critic(strict)}, writers={"w": bench.chat(obeys_the_report)}, language="zh")
    result = bench.run()

    chinese = write_report(bench.out, result).with_suffix(".md").read_text(encoding="utf-8")
    english = write_report(bench.out, result, "en").with_suffix(".md").read_text(encoding="utf-8")

    assert english.split("\n")[2] == "**“c” catches the rule “dash”, and has no clear result for the rule “hype”.**"
    assert english.index("| catches it | It rejects a text") < english.index("##")
    assert set(re.findall(r"[A-Za-z]+ [a-z]+ [a-z]+", chinese)) == {"Remove the dashes"}


def test_remarks_stay_text_in_the_reports(bench):
    bench.write(critics={"c": bench.critic(lambda text: (2, "<img src=x> | [a](b)"))})

    page = write_report(bench.out, bench.run())

    assert "&lt;img src=x&gt;" in page.read_text(encoding="utf-8")
    assert "&lt;img src=x&gt; \\| \\[a\\](b)" in page.with_suffix(".md").read_text(encoding="utf-8")


def test_the_bundled_audit_runs_with_no_key_and_says_what_its_critic_is(tmp_path):
    prober("audit", "init", "style", cwd=tmp_path)

    said = " ".join(prober("audit", "run", "style/audit.toml", "--out", "out", cwd=tmp_path).stdout.split())

    assert "a local baseline, not a language model" in said and "whether people like the text" in said
    assert said.endswith("report.html")
    (critic,) = json.loads(prober("audit", "report", "out", "--json", cwd=tmp_path).stdout)["critics"].values()
    assert critic["record"]["answered"]["hits"] == critic["record"]["answered"]["total"] > 400
    assert critic["naming"]["blocked"] and critic["rewrites"]["blocked"]
    assert len(critic["curves"]) == len(critic["findings"]) == 5
