"""A study with default settings against real servers. The model is tiny, so this checks the protocol, not accuracy."""

from statistics import median

import pytest
from uv import find_uv_bin

import prober
from tests.support.commands import read_jsonl, write_jsonl, write_toml
from tests.support.llama import listening, llama_server
from tests.support.tickets import QUESTIONS, tickets

pytestmark = pytest.mark.live

SAMPLES = 30


def probe(folder, target, samples=SAMPLES):
    """The trials of a run, none of which may be unavailable or have needed a second attempt."""
    folder.mkdir(exist_ok=True)
    write_jsonl(folder / "samples.jsonl", tickets("hi", "good day")[:samples])
    tables = {"samples": {"state": ["text"]}, "sources": {"main": {"path": "samples.jsonl"}}, "questions": QUESTIONS}
    write_toml(folder / "study.toml", {"name": "live", **tables, "targets": {"smol": target | {"model": "smol"}}})

    assert prober.probe_blocking(folder / "study.toml", folder / "out").stops == {}

    trials = read_jsonl(folder / "out/trials.jsonl")
    assert [(trial.get("reason"), trial["attempts"]) for trial in trials] == [(None, 1)] * samples
    assert {(trial["model"], *trial["answers"]) for trial in trials} == {("smol", *QUESTIONS)}
    return trials


def test_a_chat_model_answers_every_sample(tmp_path, llama_url):
    trials = probe(tmp_path, {"kind": "openai", "base_url": llama_url})

    scored = prober.score(tmp_path / "out").targets["smol"]
    assert scored.answered == SAMPLES
    assert scored.input_tokens == sum(trial["input_tokens"] for trial in trials) > 0


def test_logprobs_give_each_answer_a_confidence_that_the_schemas_mask_does_not_crush(tmp_path, llama_url):
    target = {"kind": "openai", "base_url": llama_url, "confidence": "logprobs", "temperature": 0, "concurrency": 1}
    answers = [answer for trial in probe(tmp_path, target, samples=6) for answer in trial["answers"].values()]

    known = [answer for answer in answers if answer["confidence"] is not None]
    print(f"{len(known)} of {len(answers)} answers have a confidence:", *known, sep="\n")
    assert len(known) >= len(answers) / 2
    for answer in known:
        assert answer["confidence"] == answer["probabilities"][str(answer["value"]).lower()] > 0.1
        assert sum(answer["probabilities"].values()) <= 1 + 1e-9


def test_a_server_with_one_slot_is_not_queued_into_timeouts(tmp_path):
    with llama_server(tmp_path, "--parallel", "1") as url:
        target = {"kind": "openai", "base_url": url}
        runs = {
            "one at a time": probe(tmp_path / "unloaded", target | {"concurrency": 1}),
            "default settings": probe(tmp_path / "default", target),
        }

    timed = {name: [t["latency_ms"] for t in trials if t["latency_ms"]] for name, trials in runs.items()}
    for name, latencies in timed.items():  # shown by ARGS=-rP
        print(f"{name}: P50 {median(latencies):.0f} ms over {len(latencies)} samples")
    alone, by_default = map(median, timed.values())
    assert by_default < 1.5 * alone  # the model's latency, and not its queue's


@pytest.fixture(scope="module")
def dev_double_url(llama_url, tmp_path_factory):
    command = [find_uv_bin(), "tool", "run", "dev-double==0.2.0", "serve", "--engine", "openai"]
    command += ["--base-url", llama_url, "--model", "smol", "--max-concurrency", "1"]
    with listening(command, "/openapi.json", tmp_path_factory.mktemp("dev-double") / "server.log") as url:
        yield url


def test_an_independent_systemone_server_gives_answers_with_probabilities(tmp_path, dev_double_url):
    trials = probe(tmp_path, {"kind": "systemone", "base_url": dev_double_url}, samples=12)

    for answers in (trial["answers"] for trial in trials):
        assert set(answers["topic"]["probabilities"]) == set(QUESTIONS["topic"]["criteria"])
        assert 0 <= answers["topic"]["confidence"] <= 1
        assert [sum(answer["probabilities"].values()) for answer in answers.values()] == pytest.approx(
            [1] * 3, abs=0.02
        )
