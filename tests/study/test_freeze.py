import pytest

from prober.errors import InputError
from prober.study.freezing import freeze_study
from prober.study.load import load_study, read_study
from tests.support.commands import prober, write_jsonl

MAIN = {"main": {"path": "rows.jsonl"}}
PRIVATE = {"main": {"path": "rows.jsonl", "private": True}}
HEADER = "sample,question,frozen,corrected,reason\n"


def freeze(desk, amend=None, **tables):
    return freeze_study(read_study(desk.write(**tables)), amend)


def test_the_command_freezes_and_a_changed_label_is_then_refused_by_row(desk):
    assert not desk.load().frozen
    assert "labels of main (3)" in prober("freeze", desk.write()).stdout
    assert desk.load().frozen
    desk.rows[1]["team"] = "other"
    desk.rows[2]["id"] = "d"
    assert desk.problems()[1:] == [
        'rows.jsonl: row 2: sample \'b\': team was frozen as "shipping" and is now "other"',
        "rows.jsonl: row 3: sample 'd' was added after freezing",
        "rows.jsonl: 1 frozen sample removed: 'c'",
    ]


def test_saving_the_same_data_another_way_is_not_a_change(desk):
    freeze(desk)
    saved = "ID;Text;Team\r\nc;Refund me;BILLING\r\nb;Where is my parcel?;shipping\r\na;Charged twice;billing\r\n"
    (desk.folder / "rows.csv").write_bytes(saved.encode("utf-16"))
    lock = desk.folder / "study.lock"
    lock.write_bytes(lock.read_bytes().replace(b"\n", b"\r\n"))
    study = desk.load(sources={"main": {"path": "rows.csv"}}, gates={"accuracy_margin": 0.03}, seed=5)
    assert (study.frozen, study.deviations) == (True, [])


def test_a_changed_gate_or_role_and_a_dropped_source_are_refused(desk):
    sources = MAIN | {"hard": {"path": "rows.jsonl"}}
    freeze(desk, sources=sources)
    assert "changed from 0.03 to 0.1" in desk.problems(sources=sources, gates={"accuracy_margin": 0.1})[1]
    assert "from test to report" in desk.problems(sources=MAIN | {"hard": {"path": "rows.jsonl", "role": "report"}})[1]
    assert "the source hard was removed" in desk.problems()[1]


def test_the_deciding_questions_are_frozen_in_any_order(desk):
    other = desk.team | {"label": "team"}
    freeze(desk, questions={"team": desk.team, "other": other})
    spec = desk.load(questions={"other": other, "team": desk.team}).spec
    assert sorted(spec.gates.deciding(spec.questions)) == ["other", "team"]
    unscored = {"team": desk.team, "other": other | {"label": False}}
    assert "the deciding questions changed from other, team to team" in desk.problems(questions=unscored)[1]


def test_freezing_again_cannot_launder_a_change(desk):
    freeze(desk)
    before = (desk.folder / "study.lock").read_bytes()
    desk.rows[0]["team"] = "other"
    for no_reason in (None, " "):
        with pytest.raises(InputError, match="row 1"):
            freeze(desk, no_reason)
    assert (desk.folder / "study.lock").read_bytes() == before
    freeze(desk, "Merged two teams")
    freeze(desk)
    [deviation] = desk.load().deviations
    assert "1 sample changed or added" in deviation
    assert "Merged two teams" in deviation


def test_changed_text_runs_but_stays_on_the_record(desk):
    freeze(desk)
    desk.rows[0]["text"] = "Billing, please"
    recorded = ["The text or options sent for main changed after its labels were frozen."]
    assert desk.load().deviations == recorded
    freeze(desk)
    assert desk.load().deviations == recorded


def test_an_anchor_can_join_later_and_a_test_source_only_on_the_record(desk):
    freeze(desk)
    anchored = MAIN | {"real": {"path": "rows.jsonl", "role": "anchor"}}
    assert desk.load(sources=anchored).deviations == ["The source real is not frozen."]
    freeze(desk, sources=anchored)
    assert desk.load(sources=anchored).deviations == []
    grown = anchored | {"easy": {"path": "rows.jsonl"}}
    assert "run `prober freeze`" in desk.problems(sources=grown)[0]
    freeze(desk, sources=grown)
    assert "The test source easy was added" in desk.load(sources=grown).deviations[0]


def test_a_private_lock_shows_nothing_and_still_names_the_rows(desk):
    desk.rows = [row | {"id": f"customer-{row['id']}"} for row in desk.rows]
    freeze(desk, sources=PRIVATE)
    lock = (desk.folder / "study.lock").read_text()
    assert not [value for row in desk.rows for value in row.values() if value in lock]
    desk.rows[2]["team"] = "other"
    assert desk.problems(desk.rows[1:], sources=PRIVATE)[1:] == [
        "rows.jsonl: row 2: changed or added after freezing",
        "rows.jsonl: 1 frozen sample removed",
    ]


def test_a_private_lock_holds_for_another_user_who_cannot_test_a_guess_against_it(desk, monkeypatch, tmp_path):
    freeze(desk, sources=PRIVATE)
    ours = (desk.folder / "study.lock").read_text().splitlines()[1:]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    assert desk.load(sources=PRIVATE).frozen
    assert "labels, strata or clusters of main changed" in desk.problems(desk.rows[1:], sources=PRIVATE)[1]
    freeze(desk, sources=PRIVATE)
    assert set(ours).isdisjoint((desk.folder / "study.lock").read_text().splitlines())


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace("0.03", "0.3")])
def test_a_damaged_lock_is_not_taken_for_no_lock(desk, damage):
    freeze(desk)
    lock = desk.folder / "study.lock"
    lock.write_text(damage(lock.read_text()))
    with pytest.raises(InputError, match=r"study\.lock: damaged"):
        load_study(desk.folder)


def test_a_correction_leaves_the_frozen_label_in_place(desk):
    freeze(desk)
    (desk.folder / "fixes.csv").write_text(HEADER + "a,team,Billing,other,Not about money\n")
    study = desk.load(corrections="fixes.csv")
    assert [tuple(dict(fix).values()) for fix in study.corrections] == [
        ("main", "a", "team", "billing", "other", "Not about money")
    ]
    assert next(study.samples.in_file_order()).labels == {"team": "billing"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,team,shipping,other,Why", "frozen is not this sample's label for team, which is billing"),
        ("a,team,billing,other,", "reason is blank"),
        ("z,team,billing,other,Why", "no sample with this id"),
        ("a,tem,billing,other,Why", "did you mean 'team'?"),
        ("a,team,billing,sales,Why", "not one of the options"),
        ("a,team,billing,billing,Why", "are the same"),
        ("a,team,billing,other,Why\na,team,billing,shipping,Why", "corrected twice"),
    ],
)
def test_a_correction_that_does_not_fit_is_refused(desk, rows, message):
    (desk.folder / "fixes.csv").write_text(HEADER + rows)
    [problem] = desk.problems(corrections="fixes.csv")
    assert message in problem


def test_corrected_labels_must_still_meet_only_if(desk):
    desk.rows[0]["urgent"] = True
    urgent = {"type": "noul", "instructions": "Urgent?", "only_if": {"team": "billing"}}
    tables = {"questions": {"team": desk.team, "urgent": urgent}, "corrections": "fixes.jsonl"}
    fix = {"sample": "a", "question": "team", "frozen": "billing", "corrected": "other", "reason": "Why"}
    write_jsonl(desk.folder / "fixes.jsonl", [fix])
    assert "only_if does not hold for urgent" in desk.problems(**tables)[0]
    write_jsonl(desk.folder / "fixes.jsonl", [fix, fix | {"question": "urgent", "frozen": True, "corrected": None}])
    assert [fix.corrected for fix in desk.load(**tables).corrections] == ["other", None]
