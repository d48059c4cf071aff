"""Writing a run folder directly, for tests of what reads one.

    samples = [sample(n, topic="a") for n in range(100)]
    trials = [trial("new", s, topic=answer("a", 0.9)) for s in samples] + [trial("old", s) for s in samples]
    folder = write_folder(tmp_path, samples, trials)

`simulated_folder(path)` writes a full-featured study with a seeded, imaginary pair of models.
"""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import orjson

from prober.records import Sample
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest
from prober.study.questions import enforce_only_if
from prober.study.spec import Settings

TOPIC = {"topic": {"type": "choice", "criteria": {"a": "A", "b": "B", "c": "C"}}}
PAIR = {"new": {"replaces": "old"}, "old": {}}
THREE_QUESTIONS = {
    **TOPIC,
    "reply": {
        "type": "choice",
        "criteria": {"yes": "Yes", "no": "No", "unsure": "Unsure"},
        "only_if": {"topic": "a"},
        "confusions": [["no", "unsure"]],
    },
    "urgent": {"type": "noul", "instructions": "Is it urgent?"},
}


def sample(number, *, source="main", stratum=None, cluster=None, tags=(), text=None, **labels):
    state = {"text": f"message {number}" if text is None else text}
    return Sample(source, f"s{number}", state, labels, {}, stratum, cluster, list(tags))


def answer(value, confidence=None, **more):
    return {"value": value, "confidence": confidence, **more}


def trial(target, asked, *, repeat=1, fields=None, **answers):
    """Right on every labelled question that `answers` leaves out. `fields` sets the rest of the line."""
    given = {
        name: label[0] if isinstance(label, list) and label else label for name, label in asked.labels.items()
    } | answers
    return {
        "target": target,
        "source": asked.source,
        "sample": asked.id,
        "repeat": repeat,
        "status": "ok",
        "model": f"{target}-1",
        "answers": {name: each if isinstance(each, dict) else {"value": each} for name, each in given.items()},
        "latency_ms": 100.0,
        "queue_ms": 0.0,
        "backoff_ms": 0.0,
        "server_ms": None,
        "attempts": 1,
        "input_tokens": None,
        "output_tokens": None,
        "tool_calls": 0,
        "request_id": None,
        "finished_at": 1_800_000_000.0,
        **(fields or {}),
    }


def unavailable(target, asked, *, repeat=1, fields=None):
    failed = {"status": "unavailable", "answers": None, "model": None, "latency_ms": None, "reason": "timeout"}
    return trial(target, asked, repeat=repeat, fields=failed | (fields or {}))


def write_lines(path, rows):
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def write_folder(path, samples, trials, *, questions=TOPIC, targets=PAIR, sources=None, study=None, **manifest):
    """`targets`, `sources`, `study` and the rest override fields of the manifest. By default one pass is planned."""
    folder = RunFolder(path)
    path.mkdir(parents=True, exist_ok=True)
    records = {
        name: {"role": "test", "private": False, "count": count, "labels_sha256": "0" * 64, "states_sha256": "0" * 64}
        | (sources or {}).get(name, {})
        for name, count in Counter(s.source for s in samples).items()
    }
    labelled = (
        {"source": s.source, "sample": s.id, "labels": s.labels, "stratum": s.stratum, "cluster": s.cluster}
        | {"tags": s.tags}
        for s in samples
    )
    write_lines(folder.labels_path, labelled)
    public = (s for s in samples if not records[s.source]["private"])
    write_lines(
        folder.states_path, ({"source": s.source, "sample": s.id, "state": s.state, "options": {}} for s in public)
    )
    unasked = {name: {"value": None} for name in questions}
    write_lines(
        folder.trials_path, (t | {"answers": unasked | t["answers"]} if t["status"] == "ok" else t for t in trials)
    )
    plain = {"kind": "systemone", "endpoint": "http://127.0.0.1", "passes": [len(samples)]}
    stored = {
        "study": {"name": "test", "samples": {"state": ["text"]}, "questions": questions, **(study or {})},
        "sources": records,
        "targets": {name: plain | {"model": f"{name}-1"} | record for name, record in targets.items()},
        "labels_sha256": folder.labels_sha256(),
        "sittings": [{"started": "2027-01-01T00:00:00Z", "prober": "0", "python": "3"}],
    }
    folder.save_manifest(Manifest.model_validate(stored | manifest))
    return folder


def simulated_folder(path, size=900, *, accuracy=(0.96, 0.96), repeats=2, anchors=60, seed=0):
    """Three questions, strata, clusters, tags, a private anchor, outages, prices and a log.

    `accuracy` is per question, for the candidate "new" and for "old", which gives no confidence.
    """
    rng = random.Random(seed)
    questions = Settings(name="test", samples={"state": ["text"]}, questions=THREE_QUESTIONS).questions
    samples = [_simulated_sample(rng, n, "real" if n < anchors else "main") for n in range(size + anchors)]
    rng.shuffle(samples)
    trials = (
        _simulated_trial(rng, questions, target, asked, repeat, chance)
        for repeat in range(1, repeats + 1)
        for asked in samples
        for target, chance in zip(PAIR, accuracy, strict=True)
    )
    passes = [len(samples)] * repeats
    targets = {
        "new": {"replaces": "old", "passes": passes, "price": {"input": 0.042, "output": 0}},
        "old": {"kind": "openai", "passes": passes, "price": {"input": 1.0, "output": 4.0}},
    }
    folder = write_folder(
        path,
        samples,
        trials,
        questions=THREE_QUESTIONS,
        targets=targets,
        sources={"real": {"role": "anchor", "private": True}},
        study={"report": {"causes": {"colloquial": ["slang"], "literal": ["negation"]}}},
    )
    start = datetime(2027, 1, 1, tzinfo=UTC)
    progress = (
        {"event": "progress", "timestamp": (start + timedelta(seconds=2 * n)).isoformat(), "target": target}
        | {"rate": rng.uniform(15, 20), "throttled": n // 8, "limit_rps": 20}
        for n in range(40)
        for target in PAIR
    )
    write_lines(folder.log_path, progress)
    return folder


def _simulated_sample(rng, number, source):
    labels = {"topic": rng.choice("aabc"), "urgent": rng.random() < 0.3}
    if labels["topic"] == "a":
        labels["reply"] = rng.choice(["yes", "no", "unsure"])
    stratum, tags = rng.choice(["short", "long"]), rng.choice([[], ["slang"], ["negation"]])
    return sample(number, source=source, stratum=stratum, cluster=f"c{rng.randrange(40)}", tags=tags, **labels)


def _simulated_trial(rng, questions, target, asked, repeat, chance):
    if rng.random() < 0.002:
        return unavailable(target, asked, repeat=repeat)
    answers = {}
    for name, question in questions.items():
        options = [False, True] if question.type == "noul" else list(question.criteria)
        truth = asked.labels.get(name, options[0])
        right = rng.random() < chance
        value = truth if right else rng.choice([option for option in options if option != truth])
        answers[name] = {"value": value}
        if target == "new":
            confidence = round(rng.betavariate(8, 1) if right else rng.betavariate(2, 3), 3)
            rest = (1 - confidence) / len(options)
            answers[name]["probabilities"] = {
                str(option).lower(): round(rest + confidence * (option == value), 4) for option in options
            }
            if question.type != "noul":
                answers[name]["confidence"] = confidence
    enforce_only_if(questions, answers)
    latency = round(rng.lognormvariate(4.8 if target == "new" else 6.8, 0.4), 1)
    fields = {"latency_ms": latency, "input_tokens": rng.randrange(500, 700), "output_tokens": 30}
    return trial(target, asked, repeat=repeat, fields=fields, **answers)
