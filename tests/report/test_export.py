import csv
import io

import pytest

from prober.errors import InputError
from prober.report import csv as export
from prober.report.csv import Export
from tests.support import reports
from tests.support.commands import prober
from tests.support.folders import answer, sample, simulated_folder, trial, unavailable, write_folder


def exported(folder, separator=",", **options):
    written = b"".join(Export(folder, **options).chunks(separator))
    assert written.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(written.decode("utf-8-sig"), newline=""), delimiter=separator))


def of_texts(path, texts):
    samples = [sample(n, text=text, tags=[text], free=[text]) for n, text in enumerate(texts)]
    trials = [trial("new", s, fields={"model": s.state["text"]}) for s in samples]
    return write_folder(path, samples, trials, questions={"free": {"type": "text"}})


def test_a_row_has_the_sample_its_label_the_answer_its_mark_and_its_cost(tmp_path):
    first, second = sample(1, topic="a", text="大概大二吧", stratum="x"), sample(2, topic="b")
    trials = [unavailable("new", second), trial("new", first, fields={"input_tokens": 500}, topic=answer("b", 0.7))]
    failed, wrong = exported(write_folder(tmp_path, [first, second], trials, targets={"new": {"price": {"input": 2}}}))

    expected = {"sample": "s1", "stratum": "x", "state:text": "大概大二吧", "label:topic": "a", "value:topic": "b"}
    expected |= {"right": "false", "confidence": "0.7", "cost": "0.001", "finished_utc": "2027-01-15 08:00:00"}
    assert expected.items() <= wrong.items()
    assert {"status": "unavailable", "reason": "timeout", "right": "false", "cost": ""}.items() <= failed.items()


def test_no_cell_is_a_live_formula(tmp_path):
    texts = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1+1"]
    for text, row in zip(texts, exported(of_texts(tmp_path, texts)), strict=True):
        assert {row[column] for column in ("state:text", "tags", "label:free", "value:free", "model")} == {f"'{text}"}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_other_text_comes_back_unchanged(tmp_path, separator):
    texts = ['a, "b"; c\td', "two\nlines", "-5", "1+1=2", "先不弄了🙂"]
    assert [row["state:text"] for row in exported(of_texts(tmp_path, texts), separator)] == texts


def test_a_text_too_long_for_a_cell_is_cut(tmp_path):
    rows = exported(of_texts(tmp_path, ["长" * 40_000, "🙂" * 20_000, "长" * 20_000]))
    assert [len(row["state:text"].encode("utf-16-le")) // 2 for row in rows] == [32_001, 32_001, 20_000]


def test_every_public_trial_is_written_once_beside_its_own_text(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "BATCH_ROWS", 7)
    rows = exported(simulated_folder(tmp_path, 20, anchors=10))
    assert len({(row["target"], row["sample"], row["repeat"]) for row in rows}) == len(rows) == 80
    assert all(row["source"] == "main" and row["state:text"] == f"message {row['sample'][1:]}" for row in rows)


@pytest.mark.parametrize("build", [reports.empty, reports.unlabelled, reports.hostile])
def test_any_run_exports_and_its_text_can_be_left_out(tmp_path, build):
    folder = build(tmp_path)
    rows = exported(folder, text=False)
    assert len(rows) == len(list(folder.trials())) and not any("state:text" in row for row in rows)


def test_damaged_texts_are_named(tmp_path):
    folder = reports.pair(tmp_path, 3)
    folder.states_path.write_text('{"sample": "s1"}\n')
    with pytest.raises(InputError, match=r"states\.jsonl: damaged"):
        Export(folder)


def test_the_command_says_what_it_left_out_and_never_overwrites_the_run(tmp_path):
    folder = simulated_folder(tmp_path, 5, anchors=2)
    assert "8 trials of private sources" in prober("export", tmp_path).stderr
    assert len((tmp_path / "trials.csv").read_bytes().splitlines()) == 21
    assert ".csv" in prober("export", tmp_path, "--out", folder.trials_path, expect=2).stderr
