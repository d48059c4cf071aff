import json
import shutil

import pytest

from prober.errors import InputError
from prober.report.comparison import print_comparison
from prober.report.thresholds import thresholds
from prober.scorer.compare import compare_runs
from prober.scorer.score import score_run
from prober.store.chosen import ChosenLabel, write_chosen
from prober.store.folder import RunFolder
from tests.support.commands import prober
from tests.support.folders import sample, trial, write_folder
from tests.support.verdicts import codes, unlabelled, write_pair

SAMPLES = [sample(n, topic="a", text=f"[red]text {n}\x1b[2J") for n in range(300)]


@pytest.fixture
def run(tmp_path):
    def written(name, wrong=(), samples=SAMPLES, target="jev", skip=(), **options):
        missed, skipped = {f"s{n}" for n in wrong}, {f"s{n}" for n in skip}
        trials = [trial(target, s, topic="b" if s.id in missed else "a") for s in samples if s.id not in skipped]
        return write_folder(tmp_path / name, samples, trials, targets={target: {}}, **options).path

    return written


def test_fixes_and_breaks_are_paired_by_id_whatever_the_order_and_options(run):
    reworded = {"topic": {"type": "choice", "criteria": {"b": "B", "d": "D", "a": "Now clearer"}}}

    found = compare_runs(run("a", [0, 1, 2]), run("b", [2, 7], SAMPLES[::-1], questions=reworded))

    jev = found.targets["jev"]
    assert (jev.fixes, jev.breaks, jev.decision, found.reworded) == (2, 1, "adopt", ["topic"])
    assert (jev.questions["topic"].before.hits, jev.questions["topic"].after.hits) == (297, 298)
    assert [(example.sample, example.state["text"]) for example in jev.broken] == [("s7", SAMPLES[7].state["text"])]


def test_a_changed_label_or_a_missing_trial_is_neither_a_fix_nor_a_break(run):
    samples = [sample(0, topic="b"), *SAMPLES[1:290], sample(999, topic="a")]

    found = compare_runs(run("a"), run("b", samples=samples, skip=range(1, 50)))

    assert (found.shared, found.relabelled, found.only_before, found.only_after) == (289, 1, 10, 1)
    jev = found.targets["jev"]
    assert (jev.samples, jev.breaks, [reason.code for reason in jev.reasons]) == (240, 0, ["unfinished"])


def test_a_source_that_is_private_in_either_run_shows_no_sample(run):
    jev = compare_runs(run("a", sources={"main": {"private": True}}), run("b", range(60))).targets["jev"]
    assert (jev.breaks, jev.broken, jev.decision) == (60, [], "reject")


def test_targets_are_paired_by_name_or_as_asked(run):
    before, after = run("a"), run("b", target="next")
    assert list(compare_runs(before, after).targets) == ["jev=next"]
    with pytest.raises(InputError, match="did you mean 'next'"):
        compare_runs(before, after, ["jev=nxt"])


def test_runs_with_nothing_in_common_are_refused(run):
    with pytest.raises(InputError, match="no test sample"):
        compare_runs(run("a", samples=SAMPLES[:5]), run("b", samples=SAMPLES[5:10]))


def test_the_terminal_shows_users_text_as_text(run, capsys):
    print_comparison(compare_runs(run("a", [1, 2]), run("b", [3])))
    shown = capsys.readouterr().out
    assert "given 2027-01-15 08:00 UTC" in shown
    assert "Fixes 2, breaks 1" in shown and "[red]text 3" in shown and "\x1b" not in shown


def test_a_required_verdict_becomes_the_exit_status_of_compare(run):
    done = prober("compare", run("a"), run("b", range(60)), "--json", "--require", "adopt", expect=1)
    assert json.loads(done.stdout)["targets"]["jev"]["breaks"] == 60


def nightly(tmp_path, before, after, incumbent=None, **options):
    """The later run asks only the candidate, about the first samples, as a nightly check does."""
    write_pair(tmp_path / "a", before, incumbent or "R" * len(before), **options)
    asked = {"new": {"passes": [len(after)]}, "old": {"passes": []}}
    a_day_later(write_pair(tmp_path / "b", after.ljust(len(before)), "", records=asked, **options))
    return tmp_path / "a", tmp_path / "b"


def a_day_later(folder):
    trials = folder / "trials.jsonl"
    trials.write_bytes(trials.read_bytes().replace(b"1800000000", b"1800086400"))
    return folder


def drift(*arguments, **options):
    found = compare_runs(*nightly(*arguments, **options))
    assert found.reaches("no_drift") == (found.targets["new"].drift.status == "none")
    return codes(found.targets["new"].drift.reasons)


SHIPPED = ("r" * 8 + "sl") * 100


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (SHIPPED[:300], "drift.none"),
        (("r" * 8 + "ls") * 30, "drift.none"),
        ("w" * 20 + SHIPPED[20:300], "drift.worse"),
        ("s" * 40 + SHIPPED[40:300], "drift.confidence"),
        (SHIPPED[:99], "drift.too_few"),
        ("u" * 40 + SHIPPED[40:300], "drift.missing"),
        (" " + SHIPPED[1:300], "drift.missing"),
    ],
    ids=["the same", "noisy", "worse", "less sure", "too few", "down", "unfinished"],
)
def test_the_drift_check_passes_an_unchanged_model_and_nothing_that_it_could_not_see(tmp_path, after, expected):
    assert drift(tmp_path, SHIPPED, after)[0] == expected


def test_without_labels_drift_is_judged_by_the_incumbents_earlier_answers(tmp_path):
    assert drift(tmp_path, SHIPPED, SHIPPED[:300], each=unlabelled) == ["drift.none"]
    assert drift(tmp_path, SHIPPED, "w" * 20 + SHIPPED[20:300], each=unlabelled)[0] == "drift.further"


def test_old_answers_never_pass_the_drift_check(tmp_path):
    assert drift(tmp_path, SHIPPED, SHIPPED[:300]) == ["drift.none"]
    copy, mixed = (shutil.copytree(tmp_path / name, tmp_path / f"{name}-copy") for name in "ab")
    trials = mixed / "trials.jsonl"
    trials.write_bytes(trials.read_bytes().replace(b"1800086400", b"1800000000", 1))
    for before, after in (("a", copy), ("a", mixed), ("b", copy)):
        assert codes(compare_runs(tmp_path / before, after).targets["new"].drift.reasons) == ["drift.reused"]


def lost_label(tmp_path, rare, asked, *, labelled=True):
    """Of 2,000 samples, the `rare` ones are "b". Both models found them all, and tonight the candidate finds none."""
    letters = "".join("W" if n in rare else "R" for n in range(2000))
    each = (lambda n: {"topic": "b" if n in rare else "a"}) if labelled else unlabelled
    return nightly(tmp_path, letters, "R" * asked, letters, each=each, sources={"main": {"private": True}})


@pytest.mark.parametrize("labelled", [True, False], ids=["by labels", "by the incumbent"])
@pytest.mark.parametrize(("asked", "total"), [(300, 3), (2000, 20)])
def test_a_rare_label_that_is_lost_fails_the_drift_check_by_name(tmp_path, capsys, asked, total, labelled):
    found = compare_runs(*lost_label(tmp_path, range(0, 2000, 100), asked, labelled=labelled))
    lost = found.targets["new"].drift.reasons[0]
    assert not found.reaches("no_drift") and lost.code == "drift.label"
    assert [lost.values[name] for name in ("label", "before", "after")] == ["b", total, 0]
    print_comparison(found, "no_drift")
    shown = capsys.readouterr().out
    assert f"{total} ×  topic: b → a" in shown and "not applicable" not in shown


def test_a_lost_label_is_found_although_the_incumbent_gives_it_to_other_samples(tmp_path):
    ours, theirs = ("".join("W" if n % 20 == place else "R" for n in range(2000)) for place in (0, 1))
    lost = compare_runs(*nightly(tmp_path, ours, "R" * 300, theirs, each=unlabelled)).targets["new"].drift.reasons[0]
    assert (lost.code, lost.values["label"], lost.values["before"], lost.values["after"]) == ("drift.label", "b", 15, 0)


@pytest.mark.parametrize(
    ("rare", "caveat"), [([0, 1, *range(500, 510)], "drift.label_suspect"), (range(500, 520), "drift.unwatched")]
)
def test_a_label_with_too_few_samples_to_vouch_for_is_named(tmp_path, rare, caveat):
    found = compare_runs(*lost_label(tmp_path, rare, 300)).targets["new"].drift
    assert (found.status, codes(found.caveats)) == ("none", [caveat])


@pytest.mark.parametrize("run", [0, 1], ids=["earlier", "later"])
def test_the_chosen_labels_of_either_run_show_fixes_and_breaks(tmp_path, run):
    runs = nightly(tmp_path, "RRRW" + "R" * 296, "WWWR" + "R" * 296, each=unlabelled)
    write_chosen(RunFolder(runs[run]), [ChosenLabel(n, "topic", ["a"], complete=True) for n in (0, 1, 3)])
    new = compare_runs(*runs).targets["new"]
    assert (new.breaks, new.fixes, new.chosen, new.changed) == (2, 1, 3, 1)
    assert [[each.sample for each in shown] for shown in (new.broken, new.unsettled)] == [["s0", "s1"], ["s2"]]


def test_labels_on_the_earlier_disputes_do_not_turn_noise_into_drift(tmp_path):
    """The incumbent is wrong on 40 samples. The candidate gets half of them right, and another half each time."""
    same = "R" * 260
    runs = nightly(tmp_path, "RW" * 20 + same, "WR" * 20 + same, "W" * 40 + same, each=unlabelled)
    write_chosen(RunFolder(runs[0]), [ChosenLabel(n, "topic", ["a"], complete=True) for n in range(0, 40, 2)])
    assert compare_runs(*runs).reaches("no_drift")


def test_moves_by_label_and_by_agreement_are_counted_apart(tmp_path):
    runs = nightly(tmp_path, "R" * 300, "W" * 15 + "R" * 285, each=lambda n: {"topic": None if n < 4 else "a"})
    reasons = compare_runs(*runs).targets["new"].drift.reasons
    assert [(each.code, each.values["breaks"], each.values["samples"]) for each in reasons] == [
        ("drift.worse", 11, 296),
        ("drift.also_further", 4, 4),
    ]


def shipped_and_asked(tmp_path, asked, *, old="R" * 300):
    """The plan is a cascade from "new" to "old". "other" is a candidate that it does not use."""
    options = {"each": unlabelled, "costs": {"other": 0.005}}
    write_pair(tmp_path / "a", SHIPPED, "R" * 1000, others={"other": SHIPPED}, **options)
    plans = thresholds(score_run(tmp_path / "a"))
    assert (plans["plans"]["old"]["action"], plans["plans"]["old"]["candidate"]) == ("cascade", "new")
    (tmp_path / "a/thresholds.json").write_text(json.dumps(plans))
    new, other, old = (
        (letters if name in asked else "").ljust(1000)
        for name, letters in (("new", SHIPPED[:300]), ("other", SHIPPED[:300]), ("old", old))
    )
    records = {name: {"passes": [300] * (name in asked)} for name in ("new", "other", "old")}
    return tmp_path / "a", a_day_later(
        write_pair(tmp_path / "b", new, old, others={"other": other}, records=records, **options)
    )


@pytest.mark.parametrize(("asked", "unasked"), [(["other"], ["new", "old"]), (["new"], ["old"]), (["new", "old"], [])])
def test_the_drift_check_passes_only_if_it_looked_at_every_model_of_the_plan(tmp_path, asked, unasked):
    runs = shipped_and_asked(tmp_path, asked)
    shown = prober("compare", *runs, "--require", "no_drift", expect=int(bool(unasked))).stdout
    assert [name for name in ("new", "old") if f"not checked for {name}" in shown] == unasked
    assert compare_runs(*runs, asked[:1]).reaches("no_drift")


def test_a_fallback_with_no_labels_is_judged_by_the_candidates_earlier_answers(tmp_path):
    found = compare_runs(*shipped_and_asked(tmp_path, ["new", "old"], old="W" * 40 + "R" * 260))
    assert codes(found.targets["old"].drift.reasons) == ["drift.further"]


@pytest.mark.parametrize(("asked", "passes"), [(["new"], True), (["new", "old"], True), (["old"], False)])
def test_a_replayed_fallback_is_named_and_neither_demanded_nor_counted_as_checked(tmp_path, asked, passes):
    runs = shipped_and_asked(tmp_path, asked)
    for folder in map(RunFolder, runs):
        manifest = folder.manifest()
        manifest.targets["old"].kind = "recorded"
        folder.save_manifest(manifest)
    found = compare_runs(*runs)
    assert (found.replayed, found.reaches("no_drift")) == (["old"], passes)


def test_targets_whose_answers_did_not_change_take_one_line_after_the_one_that_did(tmp_path, capsys):
    others = {"other": "R" * 300}
    write_pair(tmp_path / "a", "R" * 300, "R" * 300, others=others | {"edited": "W" * 9 + "R" * 291})
    write_pair(tmp_path / "b", "R" * 300, "R" * 300, others=others | {"edited": "R" * 300})
    print_comparison(compare_runs(tmp_path / "a", tmp_path / "b"))
    shown = capsys.readouterr().out
    assert shown.count("Verdict") == 1 and "Fixes 9" in shown
    assert shown.splitlines()[-1] == "No answer changed: new, old, other"


def test_a_lost_tag_is_found_beside_other_kinds_of_question_and_no_private_text_is_listed(tmp_path):
    questions = {
        "topics": {"type": "tags", "criteria": {"x": "X", "y": "Y"}},
        "urgent": {"type": "noul", "instructions": "Urgent?"},
        "amount": {"type": "number", "instructions": "How much?"},
    }
    samples = [sample(n, topics=["x", "y"] if n < 12 else ["x"], urgent=n % 2 == 0, amount=n) for n in range(200)]
    options = {"questions": questions, "targets": {"jev": {}}, "sources": {"main": {"private": True}}}
    for name, tags, extra in (("a", None, 0), ("b", ["x"], 1)):
        trials = [
            trial("jev", s, topics=tags or s.labels["topics"], amount=s.labels["amount"] + extra * (s.id == "s0"))
            for s in samples
        ]
        write_folder(tmp_path / name, samples, trials, **options)
    jev = compare_runs(tmp_path / "a", a_day_later(tmp_path / "b")).targets["jev"]
    assert [jev.drift.reasons[0].values[name] for name in ("label", "before", "after")] == ["y", 12, 0]
    assert [(move.question, move.samples) for move in jev.moves] == [("topics", 12)]
