"""What is known of each answer, each label's figures, and the rows that an engineer reads."""

import pytest

from prober.scorer.loading import GradedRun
from prober.scorer.metrics import review as reviewing
from prober.scorer.metrics.labels import label_scores
from prober.scorer.metrics.review import Side, review
from prober.scorer.score import score_run
from prober.store.chosen import ChosenLabel, write_chosen
from prober.store.history import History, LabelChange
from prober.study.states import Turn, shortened, state_text
from tests.support.folders import THREE_QUESTIONS, answer, sample, trial, unavailable, write_folder

KINDS = {
    "about": {"type": "tags", "criteria": dict.fromkeys("xyz", "")},
    "amount": {"type": "number"},
    "day": {"type": "date"},
    "city": {"type": "text"},
}


def state_of(marks):
    return "".join(
        "R" if r else "W" if w else "-" if n else "?"
        for r, w, n in zip(
            marks.known_right,
            marks.known_wrong,
            getattr(marks, "not_applicable", [False] * len(marks.known_right)),
            strict=True,
        )
    )


def test_sets_numbers_dates_and_texts_compare_by_value(tmp_path):
    samples = [
        sample(n, about=about, amount=0.3, day="2026-03-14", city=["Rome"])
        for n, about in enumerate([["x", "y"], ["x", "y"], []])
    ]
    trials = [trial("old", s, about=s.labels["about"]) for s in samples] + [
        trial("new", samples[0], about=["x", "y"], amount=0.1 + 0.2, city="ROME."),
        trial("new", samples[1], about=["x", "z"], amount=3, day="2026-03-15", city="Pisa"),
        trial("new", samples[2], about=[]),
    ]
    run = GradedRun.read(write_folder(tmp_path, samples, trials, questions=KINDS).path)
    new, old = run.graded_targets["new"], run.graded_targets["old"]
    for name in KINDS:
        assert (
            new.marks[name].right.tolist() == new.marks[name].same_as(old.marks[name]).tolist() == [True, False, True]
        )
    assert [new.marks[name].value_at(1) for name in KINDS] == [["x", "z"], 3, "2026-03-15", "Pisa"]
    y, x, z = label_scores(new, run.population.test)["about"]
    assert (y.label, y.count, y.recall.hits, y.precision.total) == ("y", 2, 1, 1)
    assert (x.recall.share, z.recall, z.precision.share) == (1, None, 0)
    assert review(run).targets["new"].rows[0][1:4] == ("about", ["x", "y"], Side(["x", "z"], None, False))


def test_chosen_labels_tell_right_from_wrong_and_never_make_an_accuracy(tmp_path):
    samples = [sample(0, topic="a"), *(sample(n) for n in range(1, 8))]
    trials = [*(trial("new", s, topic="a") for s in samples[:7]), unavailable("new", samples[7])]
    folder = write_folder(tmp_path, samples, trials)
    chosen = [
        ChosenLabel(0, "topic", ["b"], complete=True),  # the source's own label stands
        ChosenLabel(1, "topic", ["a", "b"]),
        ChosenLabel(2, "topic", ["b"], complete=True),
        ChosenLabel(3, "topic", wrong=["a", "b"]),
        ChosenLabel(4, "topic", ["b", "c"]),
        ChosenLabel(5, "topic"),
        ChosenLabel(7, "topic", ["a"], complete=True),
    ]
    write_chosen(folder, chosen)
    new = GradedRun.read(tmp_path).graded_targets["new"]
    assert state_of(new.marks["topic"]) == state_of(new) == "RRWW????"
    assert state_of(new.with_chosen([])) == "R???????"
    assert score_run(tmp_path).targets["new"].accuracy["topic"].total == 1


def test_a_question_that_does_not_apply_is_not_an_unlabelled_one(tmp_path):
    samples = [sample(0, topic="b", urgent=True), sample(1, topic="a", urgent=True), sample(2, urgent=True), sample(3)]
    trials = [trial("new", s, topic=s.labels.get("topic", "b")) for s in samples]
    folder = write_folder(tmp_path, samples, trials, questions=THREE_QUESTIONS)
    write_chosen(folder, [ChosenLabel(2, "topic", ["b"], complete=True)])
    new = GradedRun.read(tmp_path).graded_targets["new"]
    assert (state_of(new.marks["reply"]), state_of(new)) == ("-?-?", "R?R?")


def test_answers_are_graded_again_under_the_labels_that_first_stood(tmp_path):
    samples = [sample(n, topic="a") for n in range(3)]
    folder = write_folder(tmp_path, samples, [trial("new", s) for s in samples])
    changes = [LabelChange(position=1, question="topic", first="b", now="a")]
    folder.history_path.write_text(History(label_changes=changes, copies=[(2, 0)]).model_dump_json())
    run = GradedRun.read(tmp_path)
    assert (state_of(run.graded_targets["new"]), state_of(run.first_seen_targets["new"])) == ("RRR", "RWR")
    assert run.population.copy_of.tolist() == [0, 1, 0]


def test_every_error_and_disagreement_is_listed_and_no_private_one(tmp_path):
    said = [("a", "a", "a"), ("a", "b", "a"), ("a", "a", "c"), ("a", "b", "b"), (None, "a", "b"), (None, "c", "c")]
    samples = [sample(9, source="real", topic="a"), *(sample(n, topic=row[0]) for n, row in enumerate(said))]
    rows = list(zip(samples, [("a", "b", "a"), *said], strict=True))
    trials = [trial("new", s, topic=answer(new, int(s.id[1]) / 10)) for s, (_, new, _) in rows]
    trials += [trial("old", s, topic=old) for s, (_, _, old) in rows]
    found = review(GradedRun.read(write_folder(tmp_path, samples, trials, sources={"real": {"private": True}}).path))
    [listed] = found.targets.values()
    assert (listed.total, listed.private) == (5, 1)
    assert [found.samples[row.position].turns[0].text for row in listed.rows] == [f"message {n}" for n in (4, 3, 2, 1)]
    assert listed.rows[0][2:] == (None, Side("a", 0.4, None), Side("b", None, None))
    assert len(found.samples) == 4


def test_past_the_limit_a_rare_label_keeps_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(reviewing, "MAX_ROWS", 6)
    samples = [sample(n, topic="a" if n < 50 else "b") for n in range(52)]
    trials = [trial("new", s, topic=answer("c", 0.9 if s.labels["topic"] == "a" else 0.1)) for s in samples]
    listed = review(GradedRun.read(write_folder(tmp_path, samples, trials).path)).targets["new"]
    assert (listed.total, "".join(row.label for row in listed.rows)) == (52, "aaaabb")


@pytest.mark.parametrize(("kind", "charged"), [("openai", True), ("systemone", False), ("local", False)])
def test_only_a_target_that_can_answer_null_is_charged_with_breaking_only_if(tmp_path, kind, charged):
    samples = [sample(0, topic="b", urgent=True)]
    trials = [trial("new", samples[0], reply=answer(None, raw_value="no"))]
    write_folder(tmp_path, samples, trials, questions=THREE_QUESTIONS, targets={"new": {"kind": kind}})
    assert (score_run(tmp_path).targets["new"].only_if_broken["reply"] is not None) == charged


@pytest.mark.parametrize(
    ("record", "cost"),
    [({"kind": "local"}, 0), ({"price": {"input": 1}}, None), ({"price": {"input": 1, "output": 0}}, 0.001)],
)
def test_a_local_model_is_free_and_output_with_no_price_is_not(tmp_path, record, cost):
    samples = [sample(0, topic="a")]
    trials = [trial("new", samples[0], fields={"input_tokens": 1000, "output_tokens": 5})]
    write_folder(tmp_path, samples, trials, targets={"new": record})
    assert score_run(tmp_path).targets["new"].cost == pytest.approx(cost)


def test_a_conversation_reads_as_turns_and_a_long_one_keeps_its_ends():
    parts = [{"type": "text", "text": 'Say "hi"\n你好'}]
    state = {
        "chat": [{"role": "user", "content": parts}, {"from": "gpt", "value": "Hi"}],
        "who": {"plan": "pro"},
        "x": None,
    }
    assert state_text(state) == 'user: Say "hi"\n你好\ngpt: Hi\nwho.plan: pro'
    turns = shortened([Turn("chat", "user", f"{n} " + "x" * 500) for n in range(100)], 600)
    assert (turns[0].text[:2], turns[-1].text[:3]) == ("0 ", "99 ")
    assert sum(len(turn.text) for turn in turns) < 620
