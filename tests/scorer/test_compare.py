import json
import shutil

import pytest

from prober.errors import InputError
from prober.report.comparison import print_comparison
from prober.scorer.compare import compare_runs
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


def drift(tmp_path, before, after, incumbent=None, **options):
    """The later run asks only the candidate, about the first samples, as a nightly check does."""
    old, nightly = (
        incumbent or "R" * len(before),
        {"new": {"passes": [len(after)]}, "old": {"passes": []}},
    )
    write_pair(tmp_path / "a", before, old, **options)
    write_pair(tmp_path / "b", after.ljust(len(before)), "", records=nightly, **options)
    trials = tmp_path / "b/trials.jsonl"
    trials.write_bytes(trials.read_bytes().replace(b"1800000000", b"1800086400"))  # a day later
    found = compare_runs(tmp_path / "a", tmp_path / "b")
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
