"""Builds from a recorded writer and reviewer."""

import json
import re
import shutil
from hashlib import sha256

import pytest

from prober.builder.publish import FailedBuildError
from prober.errors import InputError
from prober.study.freezing import freeze_study
from prober.study.load import load_study
from tests.support.commands import prober, read_jsonl, write_jsonl


def record(project, replies=None, disputed=(), unreviewed=()):
    project.record_replies(replies)
    contested = {project.reply_for(item.kind, item.id) for item in disputed}
    skipped = {project.reply_for(item.kind, item.id) for item in unreviewed}

    def read(text):
        reading = project.reading_of(text)
        if text in contested:
            reading["stance"] = "declines" if reading["stance"] == "accepts" else "accepts"
        return None if text in skipped else reading

    project.record_reviews(read)


def evenly(project, count):
    """Items taken from each quota in turn, so that losing them bends none."""
    groups = {}
    for item in project.plan():
        groups.setdefault((item.stratum, item.kind), []).append(item)
    return [item for turn in zip(*(groups[key] for key in sorted(groups)), strict=False) for item in turn][:count]


def test_the_corpus_is_a_source_of_the_study_and_carries_its_prompts_columns(project):
    project.pool[1]["tags"] = ["seasonal"]
    record(project)
    rows = project.finish()
    samples = {sample.id: sample for sample in load_study(project.folder / "study.toml").samples}

    assert len(samples) == 40
    for item in project.plan():
        sample = samples[item.id]
        assert sample.labels == project.build["kinds"][item.kind]["labels"]
        assert sample.state["reply"] == project.reply_for(item.kind, item.id)
        assert (sample.stratum, sample.cluster) == (item.stratum, item.prompt.columns["shop"])
        assert sample.tags == ["seasonal"] * (item.prompt.id == "p1") + project.build["personas"][item.persona].get(
            "tags", []
        )
    assert {row["region"] for row in rows} == {"north"}
    assert project.card()["sha256"]["built.jsonl"] == sha256((project.folder / "built.jsonl").read_bytes()).hexdigest()


def test_every_planned_item_is_counted_once_under_a_named_denominator(project):
    silent, phone, quoting, disputed, unreviewed = evenly(project, 5)
    replies = {silent.id: None, phone.id: "gladly, ring 13812345678", quoting.id: "sign me up"}
    record(project, replies, [disputed], [unreviewed])
    rows = project.finish()

    assert project.card()["figures"]["counts"] == {
        "unwritten": {"hits": 1, "total": 40, "of": "planned items"},
        "rejected": {"hits": 2, "total": 39, "of": "written replies"},
        "unreviewed": {"hits": 1, "total": 37, "of": "screened replies"},
        "disputed": {"hits": 1, "total": 36, "of": "reviewed replies"},
        "agreed": {"hits": 35, "total": 40, "of": "planned items"},
    }
    assert {item.id for item in project.plan()} - {row["id"] for row in rows} == {
        item.id for item in evenly(project, 5)
    }


def test_a_dispute_keeps_both_readings(project):
    item = next(item for item in project.plan() if item.kind == "agree_soon")
    record(project, disputed=[item])
    project.finish()

    [row] = read_jsonl(project.folder / "disputed.jsonl")
    assert row["id"] == item.id
    assert row["intended"] == {"stance": "accepts", "pace": "now"}
    assert row["reviewed"] == {"stance": "declines", "pace": None}


def test_exactly_fifteen_percent_disputed_passes(project):
    record(project, disputed=evenly(project, 6))

    assert len(project.finish()) == 34
    assert project.card()["deviations"] == []


def test_more_than_fifteen_percent_fails_shows_each_label_and_writes_no_corpus(project):
    record(project, disputed=[item for item in project.plan() if item.kind == "refuse"][:7])

    done = prober("corpus", "build", "build.toml", cwd=project.folder, expect=1)

    assert "17.5%, above the limit of 15%" in done.stderr
    assert "stance = declines: 7 of 15 reviewed replies" in done.stdout
    assert "stance = accepts: 0 of 25 reviewed replies" in done.stdout
    assert not list(project.folder.glob("built.*"))


def test_going_on_with_the_agreed_samples_is_a_deviation_that_reaches_the_study(project):
    record(project, disputed=evenly(project, 7))

    assert len(project.finish(accept_disputes=True)) == 33
    [deviation] = load_study(project.folder / "study.toml").deviations
    assert "7 were disputed" in deviation


def test_a_silent_reviewer_does_not_pass_the_gate(project):
    record(project, unreviewed=evenly(project, 7))

    with pytest.raises(FailedBuildError, match="7 had no review"):
        project.finish()


def test_a_quota_missed_by_over_a_fifth_fails_unless_it_is_accepted(project):
    lost = [item for item in project.plan() if item.kind == "agree_soon"][:4]
    record(project, {item.id: None for item in lost})

    with pytest.raises(FailedBuildError, match="In chat, agree_soon is -31% off its quota"):
        project.finish()
    assert len(project.finish(accept_quotas=True)) == 36
    assert "agree_soon" in project.card()["deviations"][0]


def test_half_a_corpus_fails_though_its_shares_are_right(project):
    record(project, {item.id: None for item in evenly(project, 15)})

    with pytest.raises(FailedBuildError, match="mail has 4 of 8 wanted"):
        project.finish()


@pytest.mark.parametrize("name", ["review.md", "review.jsonl"])
def test_the_review_export_is_the_same_whatever_labels_and_personas_were_intended(project, name):
    project.pool = project.pool[1:2]
    project.build["strata"] = {"chat": {"count": 12, "planned": 12, "quotas": {"agree": 1, "refuse": 3}}}
    texts = [f"reply {letter}" for letter in "abcdefghijkl"]
    project.record_replies(dict(zip((item.id for item in project.plan()), texts, strict=True)))
    first = project.export("review", name).read_bytes()

    project.build["strata"]["chat"]["quotas"] = {"agree_soon": 1}
    project.build["personas"] = {"other": {"voice": "Quite unlike.", "tags": ["odd"]}}
    project.record_replies(dict(zip((item.id for item in project.plan()), reversed(texts), strict=True)))

    assert project.export("review", name).read_bytes() == first
    assert all(text.encode() in first for text in texts)


def test_a_review_does_not_carry_over_to_a_rewritten_reply(project):
    record(project)
    item = project.plan()[0]
    rewritten = project.reply_for(item.kind, "second thoughts")
    project.record_replies({item.id: rewritten})

    assert item.id not in {row["id"] for row in project.finish()}
    assert project.card()["figures"]["counts"]["reviews of no current reply"]["hits"] == 1
    assert [row["state"]["reply"] for row in read_jsonl(project.export("review", "rest.jsonl"))] == [rewritten]


def test_a_disputed_reply_is_never_put_to_a_third_vote(project):
    record(project, disputed=evenly(project, 3))

    assert read_jsonl(project.export("review", "rest.jsonl")) == []


def test_replies_written_for_other_prompts_are_not_taken(project):
    record(project)
    for row in project.pool:
        row["offer"] += " It costs double."

    with pytest.raises(InputError, match=r"replies\.jsonl: row 1: .* has no sample"):
        project.finish(accept_disputes=True, accept_quotas=True)
    assert not (project.folder / "built.jsonl").exists()


def test_the_writer_is_handed_back_only_what_lacks_an_accepted_reply(project):
    silent, quoting = evenly(project, 2)
    project.record_replies({silent.id: None, quoting.id: "sign me up"})
    sheet = project.export("write", "again.md").read_text(encoding="utf-8")

    assert set(re.findall(r"^w[0-9a-f]{8}", sheet, re.MULTILINE)) == {silent.id, quoting.id}
    assert "quotes_option it holds 'Sign me up'" in sheet


def test_an_added_kind_counts_towards_the_quota_with_its_labels(project):
    project.build["kinds"]["curt"] = {"labels": {"stance": "declines"}}
    project.build["additions"] = [{"mail": {"curt": 8}}]
    project.reply_for = lambda kind, salt, reply_for=project.reply_for: reply_for(kind.replace("curt", "refuse"), salt)
    record(project)

    with pytest.raises(FailedBuildError, match=r"In mail, refuse is \+44% off"):
        project.finish()


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        ({"post": {"agree": 1}}, "unknown stratum"),
        ({"mail": {"nod": 1}}, "unknown kind"),
        ({"mail": {"agree_soon": 1}}, "no quota"),
    ],
)
def test_an_addition_must_fit_the_plan(project, addition, cause):
    project.build["additions"] = [addition]

    with pytest.raises(InputError, match=cause):
        project.plan()


@pytest.mark.parametrize("left", ["card", "folder"])
def test_a_build_from_before_short_repeats_were_allowed_gives_the_same_rows(project, left):
    first, *others = (item for item in project.plan() if item.kind == "refuse")
    second = next(item for item in others if item.prompt is not first.prompt)
    record(project, {first.id: "never", second.id: "never"})
    assert len(project.finish()) == 40

    card = {key: value for key, value in project.card().items() if key != "repeatable_words"}
    for path in [*project.folder.glob("built.*"), *project.folder.glob("results/*/screening.json")]:
        path.unlink()
    if left == "card":
        shutil.rmtree(project.folder / "results")
        (project.folder / "built.card.json").write_text(json.dumps(card), encoding="utf-8")
    assert len(project.finish()) == len(project.finish()) == 39

    project.build["repeatable_words"] = 4
    assert len(project.finish()) == 40


def test_a_chinese_build_keeps_its_figures_and_deviations_in_both_languages(project, monkeypatch):
    record(project, disputed=evenly(project, 7))
    project.finish(accept_disputes=True)
    english = project.card()
    monkeypatch.setenv("PROBER_LANG", "zh")
    project.finish(accept_disputes=True)
    [deviation] = load_study(project.folder / "study.toml").deviations

    assert project.card() == english
    assert "有争议：40 条已复核回复中的 7 条（17.5%）" in project.said
    assert "有 7 条有争议" in (project.folder / "built.card.md").read_text(encoding="utf-8")
    assert "有 7 条有争议" in deviation.to("zh")
    assert "7 were disputed" in deviation.to("en")


def test_neither_personal_details_nor_the_anchors_text_are_written_or_shown(project):
    (project.folder / "names.txt").write_text("Zhou Lan, Initech\r\n\r\n", encoding="utf-16")
    project.build["names"] = "names.txt"
    write_jsonl(project.folder / "real.jsonl", [{"reply": "confidential吧"}, {"reply": "confidential, too"}])
    project.study["sources"]["real"] = {"path": "real.jsonl", "role": "anchor", "private": True}
    phone, employer = evenly(project, 2)
    record(project, {phone.id: "gladly, ring 13812345678", employer.id: "never at Initech"})
    project.finish()

    written = [*project.folder.glob("built.*"), *project.folder.glob("disputed.*"), project.folder / "review.jsonl"]
    written += project.folder.glob("results/*/*.jsonl")
    everything = "".join(path.read_text(encoding="utf-8") for path in written) + "".join(project.said)
    assert not re.search("13812345678|Initech|confidential", everything)
    assert project.card()["figures"]["rejections"].keys() == {"phone_number", "listed_name"}
    assert project.card()["anchor"]["with_particle"] == {"hits": 1, "total": 2, "of": "messages"}
    assert any("replies.jsonl holds personal details" in line and phone.id in line for line in project.said)


def test_notes_and_voices_stay_text_on_the_card(project):
    project.build["notes"] = ["<script>alert(1)</script>"]
    project.build["personas"]["everyday"]["voice"] = "a | b\n# c"
    record(project)
    project.finish()

    card = (project.folder / "built.card.md").read_text(encoding="utf-8")
    assert r"- \<script\>" in card
    assert r"| everyday | a \| b # c |" in card


def test_a_frozen_corpus_may_be_built_again_but_not_changed(project):
    record(project)
    frozen = project.finish()
    freeze_study(load_study(project.folder / "study.toml"))
    assert project.finish() == frozen

    record(project, disputed=evenly(project, 1))
    with pytest.raises(InputError, match=r"built\.jsonl: frozen"):
        project.finish()
    assert read_jsonl(project.folder / "built.jsonl") == frozen
    assert len(project.finish(replace=True)) == 39


def test_a_build_replaces_its_own_output_but_not_an_edited_one(project):
    record(project)
    project.finish()
    record(project, disputed=evenly(project, 1))
    rows = project.finish()
    write_jsonl(project.folder / "built.jsonl", rows[:-1])

    with pytest.raises(InputError, match="edited since it was built"):
        project.finish()


def test_a_study_of_one_text_column_needs_no_pool(project):
    project.study["samples"] = {"state": ["reply"]}
    del project.study["questions"]["pace"]["options_from"], project.build["pool"], project.build["strata"]["mail"]
    record(project)
    project.finish()

    assert len(load_study(project.folder / "study.toml").samples) == 30


def test_quotes_around_a_whole_reply_are_dropped_and_others_stay(project):
    wrapped, quoting = [item for item in project.plan() if item.kind == "refuse"][:2]
    record(project, {wrapped.id: " “never ever”\n", quoting.id: 'never "that"'})
    texts = {row["id"]: row["reply"] for row in project.finish()}

    assert (texts[wrapped.id], texts[quoting.id]) == ("never ever", 'never "that"')
