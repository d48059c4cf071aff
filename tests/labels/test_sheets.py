import csv
import shutil
import stat
from pathlib import Path

import openpyxl
import pytest

from prober import InputError, load_study, probe_blocking
from prober.labels.labelling import Labelling
from prober.labels.sheets import export_sheet, import_sheet
from prober.store.chosen import read_chosen
from prober.store.folder import RunFolder
from prober.wording import Words
from tests.support.commands import prober, read_jsonl, write_jsonl

HINT = "answers in dispute for team"


def exported(pair, count=8, name="sheet.csv"):
    export_sheet(Labelling(load_study(pair.study)), Path(name), count, Words("en", "labels"))
    return read(name)


def read(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def saved(rows, name="back.csv", encoding="utf-8", **dialect):
    with Path(name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([list(rows[0]), *(row.values() for row in rows)])
    return Path(name)


def imported(pair, path):
    return import_sheet(Labelling(load_study(pair.study)), path)


def filled(pair, rows):
    return [row | pair.truth[row["sample"]] for row in rows]


def test_sheets_lead_from_no_label_to_a_verdict_with_no_accuracy_claimed(unlabelled):
    pair = unlabelled(2000)
    assert pair.score().verdicts["younger"].decision == "insufficient_data"
    prober("label", "study.toml", "--export", "sheet.csv", "--count", "200")
    rows = read("sheet.csv")
    assert list(rows[0]) == ["sample", "text", "team", HINT]
    assert {row["team"] for row in rows} == {""}
    told = prober("label", "study.toml", "--import", saved(filled(pair, rows))).stdout
    assert "Replace elder with younger" in told and len(told.splitlines()) <= 12
    score = pair.score()
    assert score.verdicts["younger"].decision == "adopt"
    assert score.targets["younger"].accuracy["team"] is None


def test_a_sheet_does_not_tell_which_model_said_what(unlabelled):
    pair = unlabelled(2000)
    said = {row["sample"]: row["answers"]["team"] for row in read_jsonl(Path("elder.jsonl"))}
    rows = exported(pair, 100)
    assert "elder" not in Path("sheet.csv").read_text("utf-8")
    assert 0.3 < sum(row[HINT].startswith(said[row["sample"]]) for row in rows) / len(rows) < 0.7


def test_a_bad_cell_is_named_and_the_good_ones_are_kept(unlabelled):
    pair = unlabelled()
    rows = filled(pair, exported(pair))
    rows[2]["team"], rows[4]["team"] = "biling", ""
    rows[5] |= {"sample": "nobody", "text": "unheard of"}
    told = prober("label", "study.toml", "--import", saved(rows), expect=2)
    assert "row 4: team: 'biling'" in told.stderr and "billing" in told.stderr and "row 7" in told.stderr
    assert [line["sample"] for line in pair.stored()] == [rows[n]["sample"] for n in (0, 1, 3, 6, 7)]


@pytest.mark.parametrize("form", ["semicolons", "unicode text", "workbook"])
def test_a_sheet_comes_back_as_excel_saved_it(unlabelled, form):
    pair = unlabelled(row=lambda n: {"id": f"{n:05}", "text": f'=SUM({n}) 退款,\n"now"'})
    rows = exported(pair)
    assert all(row["text"].startswith("'=") for row in rows)
    back = [row | {"sample": int(row["sample"]), "team": f" {row['team'].upper()}"} for row in filled(pair, rows)]
    if form == "workbook":
        book, path = openpyxl.Workbook(), Path("back.xlsx")
        for line in (["Labels, March"], [], list(back[0]), *(list(row.values()) for row in back)):
            book.active.append(line)
        book.save(path)
    else:
        path = saved(back, delimiter=";") if form == "semicolons" else saved(back, "back.txt", "utf-16", delimiter="\t")
    assert imported(pair, path).problems == []
    assert {line["sample"]: line["right"] for line in pair.stored()} == {
        row["sample"]: [pair.truth[row["sample"]]["team"]] for row in rows
    }


def test_both_neither_and_cannot_tell_are_kept_and_not_asked_again(unlabelled):
    pair = unlabelled()
    rows = exported(pair, 4)
    for row, cell in zip(rows, ("Both", "都不对", "?", "billing | returns"), strict=True):
        row["team"] = cell
    imported(pair, saved(rows))
    assert [(line["right"], line["wrong"], line["complete"]) for line in pair.stored()] == [
        (rows[0][HINT].split(" | "), [], False),
        ([], rows[1][HINT].split(" | "), False),
        ([], [], False),
        (["billing", "returns"], [], True),
    ]
    assert {row["sample"] for row in rows}.isdisjoint(row["sample"] for row in exported(pair, 50, "next.csv"))


def test_labels_follow_their_texts_into_a_new_run(unlabelled):
    pair = unlabelled()
    rows = filled(pair, exported(pair))
    imported(pair, saved(rows))
    pair = unlabelled(700, seed=5)
    samples = read_jsonl(pair.folder / "labels.jsonl")
    chosen = {samples[label.position]["sample"]: label.right for label in read_chosen(RunFolder(pair.folder))}
    assert chosen == {row["sample"]: [row["team"]] for row in rows}


def test_a_study_that_changed_since_its_run_is_run_first(unlabelled):
    pair = unlabelled()
    write_jsonl(
        Path("samples.jsonl"), [row | {"text": row["text"] + "!?"} for row in read_jsonl(Path("samples.jsonl"))]
    )
    with pytest.raises(InputError, match="prober run"):
        exported(pair)


@pytest.mark.parametrize(
    "later",
    [{"limit": 300, "fresh": True, "targets": ["younger"]}, {"fresh": True, "targets": ["younger"]}, {"limit": 50}],
    ids=["a drift check", "one target in full", "a pilot"],
)
def test_labels_go_to_the_last_full_run_whatever_ran_since(unlabelled, later):
    pair = unlabelled()
    probe_blocking(pair.study, None if "fresh" in later else "pilot", **later)
    assert imported(pair, saved(filled(pair, exported(pair)))).added == 8
    assert len(read_chosen(RunFolder(pair.folder))) == 8
    newer = probe_blocking(pair.study, fresh=True).folder
    assert Labelling(load_study(pair.study)).folder.path.samefile(newer)


def test_with_only_a_pilot_it_asks_for_the_full_run(unlabelled):
    pair = unlabelled()
    shutil.rmtree(pair.folder)
    probe_blocking(pair.study, limit=50)
    with pytest.raises(InputError, match="without --limit"):
        exported(pair)


def test_a_filled_sheet_is_never_overwritten(unlabelled):
    pair = unlabelled()
    exported(pair)
    with pytest.raises(InputError, match="exists"):
        exported(pair)


def test_a_frozen_study_takes_new_labels_and_refuses_changed_ones(unlabelled):
    pair = unlabelled()
    prober("freeze", "study.toml")
    rows = exported(pair.run(), 2)
    assert imported(pair, saved([row | {"team": "billing"} for row in rows])).added == 2
    again = imported(pair, saved([rows[0] | {"team": "billing"}, rows[1] | {"team": "returns"}]))
    assert (again.known, again.changed, len(again.problems)) == (1, 0, 1)


def test_a_private_studys_typed_labels_grade_and_stay_out_of_the_run_folder(unlabelled):
    def answers(n):
        return {"city": f"Town{n}"}, {"city": "Nowhere"}

    pair = unlabelled(
        questions={"city": {"type": "text", "instructions": "Which?"}}, answers=answers, source={"private": True}
    )
    imported(pair, saved(filled(pair, exported(pair))))
    agreement = pair.score().verdicts["younger"].agreement["city"]
    assert agreement.wins + agreement.losses == 8
    assert not any(b"town" in path.read_bytes().lower() for path in pair.folder.rglob("*") if path.is_file())
    assert [stat.S_IMODE(Path(name).stat().st_mode) & 0o077 for name in ("sheet.csv", "study.labels")] == [0, 0]
