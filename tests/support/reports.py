"""Run folders of every shape that a report must cope with, and what people would see of each."""

import io
import random

from rich.console import Console

from prober.report.terminal import print_summary
from prober.report.write import write_report
from prober.scorer.score import score_run
from tests.support.folders import PAIR, answer, sample, simulated_folder, trial, unavailable, write_folder

HOSTILE = (
    "<script>window.ran=1</script><img src=x onerror=ran=1> | [link](http://127.0.0.1/a) ![i](http://127.0.0.1/b) "
    "@someone #12 `code` **bold** [red]markup[/red] \x1b[2J :smile: {braces} {{7*7}} 中文\n# heading"
)


def summary(score, width=80, **options):
    console = Console(file=io.StringIO(), width=width, **options)
    print_summary(score, console)
    return console.file.getvalue()


def outputs(folder, language="en"):
    score = score_run(folder.path)
    write_report(folder.path, score, language)
    files = {name: (folder.path / name).read_text("utf-8") for name in ("report.html", "report.md", "thresholds.json")}
    return files | {"terminal": summary(score)}


def pair(path, size=300, *, wrong=0, finished=1.0, confidence=0.9, fields=None, **folder):
    """The candidate is wrong on the first `wrong` samples, ever less confidently; the incumbent never is."""
    samples = [sample(n, topic="a", tags=["slang"] * (n % 2), stratum="xy"[n % 3 > 0]) for n in range(size)]
    new = [
        trial("new", s, fields=fields, topic=answer("b", confidence and 0.4 - n / 1000))
        if n < wrong
        else trial("new", s, fields=fields, topic=answer("a", confidence))
        for n, s in enumerate(samples)
    ]
    trials = new[: int(finished * size)] + [trial("old", s) for s in samples]
    return write_folder(path, samples, trials, **folder)


def priced(path):
    samples = [sample(n, topic="a") for n in range(1000)]
    costs = {"new": 0.0002, "old": 0.002}
    trials = [trial(name, s, fields={"cost": cost}) for name, cost in costs.items() for s in samples]
    return write_folder(path, samples, trials, study={"monthly_volume": 1_000_000})


def many_labels(path):
    """Of each label's 40 samples the candidate misses two, and 30 of label_7. The incumbent misses two of most."""
    names = [f"label_{n}" for n in range(77)]
    samples = [sample(n, topic=names[n % 77]) for n in range(77 * 40)]
    trials = []
    for n, each in enumerate(samples):
        turn, label = divmod(n, 77)
        wrong = {"new": turn < (30 if label == 7 else 2), "old": turn in (38, 39) and label not in (7, 8, 9)}
        for name in PAIR:
            trials.append(trial(name, each, topic=answer(names[label - wrong[name]], 0.6 if turn % 2 else 0.95)))
    questions = {"topic": {"type": "choice", "criteria": dict.fromkeys(names, "")}}
    return write_folder(path, samples, trials, questions=questions)


def from_log(path, **folder):
    """The incumbent gives "c" on 200 of 2,000 unlabelled samples, and the candidate on half of them."""
    samples, old = [sample(n) for n in range(2000)], ["c" if n % 10 == 0 else "b" for n in range(2000)]
    trials = [trial("old", s, topic=topic) for s, topic in zip(samples, old, strict=True)]
    trials += [trial("new", s, topic="b" if n % 20 == 0 else old[n]) for n, s in enumerate(samples)]
    return write_folder(path, samples, trials, **folder)


def blocked(path):
    targets = {"new": {"replaces": "old", "kind": "local", "endpoint": None}, "old": {}}
    targets |= {"hosted": {"replaces": "chat", "blocked": "HOSTED_API_KEY is not set", "passes": []}}
    return pair(path, wrong=5, targets=targets | {"chat": {"blocked": "CHAT_MODEL is not set", "passes": []}})


def no_incumbent(path):
    samples = [sample(n, topic="a") for n in range(120)]
    targets = {"new": {"replaces": "old"}, "old": {"blocked": "OLD_KEY is not set", "passes": []}}
    return write_folder(path, samples, [trial("new", s, topic=answer("a", 0.9)) for s in samples], targets=targets)


def no_candidate(path):
    samples = [sample(n, topic="a") for n in range(3)]
    return write_folder(path, samples, [trial("only", s) for s in samples], targets={"only": {}})


def empty(path):
    return write_folder(path, [sample(n, topic="a") for n in range(5)], [])


def outage(path):
    samples = [sample(n, topic="a") for n in range(5)]
    return write_folder(path, samples, [unavailable(name, s) for name in PAIR for s in samples])


def unlabelled(path):
    samples = [sample(n) for n in range(5)]
    trials = [trial(name, s, mark=answer(3.5)) for name in PAIR for s in samples]
    return write_folder(path, samples, trials, questions={"mark": {"type": "number", "minimum": 0, "maximum": 9}})


def stopped_early(path):
    stop = {"cause": "early_stop", "message": "clearly worse"}
    return pair(path, wrong=40, finished=0.2, targets={"new": {"replaces": "old", "stop": stop}, "old": {}})


def drifted(path):
    samples = [sample(n, topic="a") for n in range(200)]
    new = [trial("new", s, fields={"model": f"v{n // 100}"}, topic=answer("a", 0.9)) for n, s in enumerate(samples)]
    return write_folder(path, samples, new + [trial("old", s) for s in samples])


def corrected(path):
    change = {"source": "main", "question": "topic", "frozen": "a", "corrected": "b", "reason": "misread"}
    return pair(path, wrong=30, corrections=[change | {"sample": f"s{n}"} for n in range(30)], frozen=True)


def wide(path, questions=50, options=77, targets=5, size=40):
    rng, names = random.Random(0), [f"card_payment_wrong_exchange_rate_{n}" for n in range(options)]
    asked = {f"q{n}": {"type": "choice", "criteria": dict.fromkeys(names, "")} for n in range(questions)}
    samples = [sample(n, stratum=f"part{n % 2}", **{q: rng.choice(names) for q in asked}) for n in range(size)]
    trials = [
        trial(
            f"model-{t}",
            s,
            **{q: answer(rng.choice(names) if t and rng.random() < 0.3 else s.labels[q], rng.random()) for q in asked},
        )
        for t in range(targets)
        for s in samples
    ]
    records = {f"model-{t}": {"replaces": "model-0" if t else None} for t in range(targets)}
    return write_folder(path, samples, trials, questions=asked, targets=records)


def hostile(path):
    """Users' text wherever the formats let it in."""
    new, long = "new " + HOSTILE, "x" * 300
    questions = {
        HOSTILE: {"type": "choice", "criteria": {HOSTILE: HOSTILE, long: "", "b": ""}, "confusions": [[HOSTILE, "b"]]},
        "free": {"type": "text"},
        "level": {"type": "score", "criteria": ["low", "high"]},
    }
    labels = {HOSTILE: HOSTILE, "free": [HOSTILE], "level": 1}
    about = {"source": HOSTILE, "stratum": HOSTILE, "tags": [HOSTILE], "text": HOSTILE + long}
    samples = [sample(f"{n}{HOSTILE}", **about, **labels) for n in range(12)]
    wrong = {HOSTILE: answer("b", 0.9), "free": "not " + HOSTILE}
    trials = [trial(new, s, fields={"model": HOSTILE}, **wrong) for s in samples[1:]]
    trials += [unavailable(new, samples[0], fields={"reason": HOSTILE}), *(trial("old", s) for s in samples)]
    targets = {new: {"replaces": "old", "endpoint": HOSTILE}, "old": {}, long: {"blocked": HOSTILE, "passes": []}}
    study = {"report": {"causes": {HOSTILE: [HOSTILE]}}, "declared_difference": HOSTILE, "currency": "<b>|"}
    return write_folder(path, samples, trials, questions=questions, targets=targets, study=study, deviations=[HOSTILE])


SHAPES = {
    "full": lambda path: simulated_folder(path, 200),
    "no_confidence": lambda path: pair(path, confidence=None),
    "unfinished": lambda path: pair(path, finished=0.5),
    "wide": lambda path: wide(path, questions=8, targets=5),
    **{
        build.__name__: build
        for build in (blocked, no_incumbent, no_candidate, empty, outage, unlabelled, stopped_early, drifted)
    },
    "priced": priced,
    "corrected": corrected,
    "hostile": hostile,
}
