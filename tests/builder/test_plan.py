import csv
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.builder.plan import apportion
from prober.builder.preview import preview
from prober.errors import InputError
from tests.support.commands import read_jsonl, write_jsonl


def ids(project):
    return [item.id for item in project.plan()]


def add_anchor(project, texts):
    write_jsonl(project.folder / "real.jsonl", [{"reply": text} for text in texts])
    project.study["sources"]["real"] = {"path": "real.jsonl", "role": "anchor", "private": True}


@given(st.integers(0, 5000), st.lists(st.floats(0.01, 100), min_size=1, max_size=12))
def test_apportioned_counts_sum_to_the_total_and_stay_within_one_of_their_shares(total, shares):
    counts = apportion(total, shares)

    assert sum(counts) == total
    assert all(abs(count - total * share / sum(shares)) < 1.000001 for count, share in zip(counts, shares, strict=True))


def test_the_plan_meets_each_quota(project):
    assert Counter((item.stratum, item.kind) for item in project.plan()) == {
        ("chat", "agree"): 10,
        ("chat", "agree_soon"): 10,
        ("chat", "refuse"): 10,
        ("mail", "agree"): 5,
        ("mail", "refuse"): 5,
    }


def test_a_plan_depends_on_the_seed_and_not_on_the_order_of_the_pool(project):
    first = ids(project)
    project.pool.reverse()
    assert ids(project) == first
    project.build["seed"] = 1
    assert ids(project) != first


def test_personas_lengths_and_prompts_fit_their_labels(project):
    project.build["strata"]["chat"]["planned"] = 600
    items = project.plan()

    assert {item.kind for item in items if item.persona == "cross"} == {"refuse"}
    assert {item.length for item in items if item.persona == "clipped"} == {(1, 6)}
    assert min(item.length[0] for item in items if item.kind == "agree_soon") == 10
    assert {item.kind for item in items if item.prompt.id == "p0"} == {"agree", "refuse"}
    assert len({item.id for item in items}) == 610


def test_each_band_of_length_gets_its_share_though_one_kind_cannot_be_short(project):
    project.build["strata"] = {"chat": project.build["strata"]["chat"] | {"planned": 600}}
    bands = Counter(item.length[1] for item in project.plan())

    assert sorted(bands) == [6, 15, 40, 80]
    assert all(abs(count - 150) <= 2 for count in bands.values())


@pytest.mark.parametrize(("messages", "quartiles"), [(29, (6, 15, 40)), (30, (8, 15, 23))])
def test_lengths_come_from_an_anchor_of_thirty(project, messages, quartiles):
    add_anchor(project, ["字" * length for length in range(1, messages + 1)])

    assert project.recipe().quartiles == quartiles


def test_a_pool_saved_as_a_spreadsheet_gives_the_same_plan(project):
    clean = ids(project)
    with (project.folder / "pool.csv").open("w", encoding="utf-16", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Our offers"], [], [f" {column.upper()}" for column in project.pool[0]]])
        for row in project.pool:
            cells = row | {"channel": row["channel"].title(), "buttons": json.dumps(row["buttons"])}
            writer.writerow((cells | {"paces": "|".join(row["paces"])}).values())
    project.build["pool"] = "pool.csv"

    assert ids(project) == clean


def test_parts_of_an_export_hold_every_item_once_and_stand_alone(project):
    list(preview(project.save(), project.folder / "plan.md", 3))
    sheets = [(project.folder / f"plan-{part}.md").read_text(encoding="utf-8") for part in (1, 2, 3)]

    assert all("Answer as a customer." in sheet and "Fed up." in sheet for sheet in sheets)
    assert all("".join(sheets).count(item) == 1 for item in ids(project))


def test_a_jsonl_export_is_a_whole_request_a_line(project):
    list(preview(project.save(), project.folder / "plan.jsonl", 1))
    requests = read_jsonl(project.folder / "plan.jsonl")

    assert sorted(request["sample"] for request in requests) == ids(project)
    assert requests[0]["state"].keys() >= {"context", "labels", "persona", "length"}
    assert requests[0]["questions"]["reply"]["type"] == "text"


def test_an_export_never_lands_on_a_file_of_the_build(project):
    with pytest.raises(InputError, match="the build uses this file"):
        list(preview(project.save(), project.folder / "replies.jsonl", 1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.build.update(text="replay"), "text: .* did you mean 'reply'"),
        (lambda p: p.build.pop("pool"), "pool: this key is required"),
        (lambda p: p.build.update(output="pool.jsonl"), "would write over pool.jsonl"),
        (lambda p: p.build.update(unquoted=["buttons.text"]), "no row has text under 'buttons.text'"),
        (lambda p: p.build.update(lengths={"quartiles": [9, 5, 20]}), "must not decrease"),
        (lambda p: p.build["strata"]["mail"]["quotas"].update(refuze=1), "did you mean 'refuse'"),
        (lambda p: p.build["strata"]["mail"].update(planned=10**7), "more than the limit"),
        (lambda p: p.build["strata"].update(post=p.build["strata"]["mail"]), "no prompt is in the stratum 'post'"),
        (lambda p: p.build["kinds"]["agree"]["labels"].pop("pace"), "kinds.agree.labels: pace needs a label"),
        (lambda p: p.build["kinds"]["refuse"]["labels"].update(pace="now"), "only_if does not hold"),
        (lambda p: p.build["kinds"]["refuse"]["labels"].update(stance="decline"), "did you mean 'declines'"),
        (lambda p: p.build["kinds"]["agree"].update(min_length=500), "kinds.agree: no persona fits"),
        (lambda p: [row.update(paces=["later"]) for row in p.pool], "quotas.agree_soon: no prompt"),
        (lambda p: [row.pop("shop") for row in p.pool], "no row has the column 'shop'"),
        (lambda p: p.pool[2].update(paces=["soon"]), "pool.jsonl: row 3: 'soon' is not one of the options"),
        (lambda p: p.pool[2].update(channel=""), "row 3: channel is blank"),
    ],
)
def test_a_faulty_build_is_refused_with_its_place_and_cause(project, spoil, message):
    spoil(project)

    with pytest.raises(InputError, match=message):
        project.plan()


def test_a_study_of_one_text_and_one_question_needs_only_a_count(project):
    project.study["samples"] = {"state": ["reply"]}
    del project.study["questions"]["pace"]
    for key in ("pool", "text", "kinds", "personas"):
        del project.build[key]
    project.build["strata"] = {"all": {"count": 10, "planned": 10}}

    assert Counter((item.kind, item.persona) for item in project.plan()) == {
        ("accepts", "plain"): 5,
        ("declines", "plain"): 5,
    }


@pytest.mark.parametrize("key", ["text", "kinds"])
def test_what_the_study_does_not_settle_is_asked_for(project, key):
    del project.build[key]
    with pytest.raises(InputError, match=f"{key}: this key is required"):
        project.plan()


def test_a_study_given_for_a_build_file_is_named_as_such(project):
    project.build = project.study
    with pytest.raises(InputError, match="this is a study"):
        project.plan()
