import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.guard.history import series
from prober.guard.history.archive import Archive
from prober.guard.history.past_runs import COLUMNS
from prober.guard.history.saved_scans import SavedScan
from prober.guard.history.scan import scan
from prober.guard.leaks import sentences
from prober.guard.selftest.history import self_test
from prober.report import scan as display
from prober.study.bundled import corpus_path
from tests.support.commands import prober, write_jsonl

BUNDLED = corpus_path() / "history"
ABSENT = object()


def row(name, context=("notes.md",), answer="Tbilisi", tool_calls=0, **more):
    fields = {"id": name, "series": "geo", "participant": name, "answer": answer, "tool_calls": tool_calls}
    return {key: value for key, value in (fields | {"context": context} | more).items() if value is not ABSENT}


@pytest.fixture
def history(tmp_path):
    files = {"notes.md": "The depot is in Tbilisi.\n", "same.md": "The depot  is in\r\nTbilisi.", "empty.md": "\n"}
    for name, text in (files | {"other.md": "Be brief."}).items():
        (tmp_path / name).write_text(text)
    return lambda *rows: scan(Archive.read([write_jsonl(tmp_path / "runs.jsonl", rows)]))


def saved_scan(path, *histories):
    earlier = SavedScan(path)
    archive = Archive.read(histories, earlier.recall)
    return earlier.save(scan(archive).findings, archive.runs)


def replace_in(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def codes(found):
    return [verdict.code for verdict in found.findings]


def test_the_bundled_history_has_19_void_of_24():
    printed = json.loads(prober("guard", BUNDLED, "--json").stdout)

    assert printed["void"] == {"hits": 19, "total": 24, "of": "scanned runs"}
    assert [(s["void"], s["rows"], s["reasons"]) for s in printed["series"]] == [
        (2, 3, {"leak": 2}),
        (1, 5, {"leak": 1}),
        (12, 12, {"asymmetry": 12}),
        (4, 4, {"leak": 4}),
    ]
    assert {f["participant"][:7] for f in printed["findings"] if f["status"] == "clear"} == {"outside"}
    assert "Void: 19 of 24 scanned runs" in prober("guard", BUNDLED, "--strict", expect=1).stdout


@pytest.mark.parametrize(
    ("run", "status", "code"),
    [
        (row("a"), "void", "leak"),
        (row("a", tool_calls=2), "clear", None),
        (row("a", answer="Batumi"), "clear", None),
        (row("a", answer="It is Tbilisi, I think", accepted=["Tbilisi"]), "void", "leak"),
        (row("a", tool_calls=ABSENT), "unchecked", "no_tool_count"),
        (row("a", tool_calls=None), "unchecked", "no_tool_count"),
        (row("a", ABSENT), "unchecked", "no_context"),
        (row("a", None), "unchecked", "no_context"),
        (row("a", []), "clear", None),
        (row("a", "none"), "clear", None),
        (row("a", ["gone.md"]), "unchecked", "unreadable_context"),
        (row("a", ["."]), "unchecked", "unreadable_context"),
        (row("a", ["gone.md", "notes.md"]), "void", "leak"),
        (row("a", answer=None), "unchecked", "no_answer"),
    ],
)
def test_a_run_is_void_only_on_evidence_and_never_clear_without_it(history, run, status, code):
    (verdict,) = history(run).findings

    assert (verdict.status, verdict.code) == (status, code)


def test_a_finding_names_the_file_and_line_and_quotes_only_the_match(history):
    (verdict,) = history(row("a")).findings

    assert (Path(verdict.evidence[0].where).name, verdict.evidence[0].line) == ("notes.md", 1)
    assert "depot" not in repr(verdict)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row("a", ["other.md"]), row("b", [])], ["asymmetry"] * 2),
        ([row("a"), row("b", []), row("c", ["empty.md"])], ["leak", None, None]),
        ([row("a", tool_calls=1), row("b", ["same.md"], tool_calls=1)], [None, None]),
        ([row("a", ["other.md"]), row("b", [], series="another")], [None, None]),
        ([row("a", ["other.md"]), row("b", [], participant="a")], [None, None]),
        ([row("a", ["other.md"], declared_difference="the style guide"), row("b", [])], [None, None]),
        ([row("a", ["other.md"]), row("b", [], series=" GEO.")], ["asymmetry"] * 2),
        ([row("a", []), row("b", [], series=None)], [None, "symmetry_unknown"]),
        ([row("a", []), row("b", ABSENT)], ["symmetry_unknown", "no_context"]),
        ([row("a", tool_calls=None), row("b", [])], ["no_tool_count", "symmetry_unknown"]),
        ([row("a", ["other.md"]), row("b", []), row("c", ABSENT), row("d")], ["asymmetry"] * 3 + ["leak"]),
    ],
)
def test_the_participants_that_did_not_leak_must_have_had_the_same_material(history, rows, expected):
    assert codes(history(*rows)) == expected


def test_material_is_compared_task_by_task(history):
    def played(*contexts):
        participants = zip("aabb", "1212", contexts, strict=True)
        return codes(history(*(row(who + task, had, participant=who, task=task) for who, task, had in participants)))

    assert played([], ["other.md"], [], ["other.md"]) == [None] * 4
    assert played([], ["other.md"], ["other.md"], []) == ["asymmetry"] * 4


def test_a_rule_that_could_not_have_fired_is_the_first_thing_printed(history, capsys):
    display.print_scan(history(row("a", tool_calls=ABSENT), row("b", tool_calls=ABSENT)))

    assert "no row has tool_calls, so the leak rule could not have fired" in capsys.readouterr().out.split("\n")[0]
    assert history(row("a"), row("b")).warnings == []


def test_names_from_a_history_cannot_steer_the_terminal(history, capsys):
    display.print_scan(history(row("\x1b[2J[/b]", series="[red]\x1b]0;x")))

    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "[red]" in printed


def test_a_spreadsheet_gives_the_same_verdicts(history, tmp_path):
    text = (
        "Runs\n\nID;Series;Participant;Answer;Tool calls;Context\na;geo;a;Tbilisi;0;other.md|notes.md\nb;Geo;b;19;;\n"
    )
    (tmp_path / "runs.csv").write_text(text, encoding="utf-16")

    assert codes(scan(Archive.read([tmp_path / "runs.csv"]))) == ["leak", "no_context"]

    (tmp_path / "runs.csv").write_text(text + "Total;;;;0;\n")
    with pytest.raises(InputError, match="row 6: not a run"):
        Archive.read([tmp_path / "runs.csv"])


def test_every_bad_row_is_named_with_its_cause(history):
    with pytest.raises(InputError) as refused:
        history(row("a", tool_calls=-1), row("b", [None]), row("c", tool_calls=False), row("d"), row("d"))

    assert [(problem.place, problem.cause.split()[0]) for problem in refused.value.problems] == [
        ("row 1", "tool_calls:"),
        ("row 2", "context:"),
        ("row 3", "tool_calls:"),
        ("row 5", "the"),
    ]


def test_a_file_or_folder_without_runs_is_refused_rather_than_passed(tmp_path):
    samples = write_jsonl(tmp_path / "samples.jsonl", [{"text": "hello"}])

    with pytest.raises(InputError, match="not a history"):
        Archive.read([samples])
    with pytest.raises(InputError, match="no run folder"):
        Archive.read([tmp_path])


def test_a_file_reached_twice_is_scanned_once():
    assert len(Archive.read([BUNDLED, BUNDLED / "runs.jsonl"]).runs) == 24


NAMES = st.sampled_from(["notes.md", "other.md", "..", "~nobody/x", "*.md", "a**b", "none", "[]", "x" * 300, "\0"])
# No separator, so that no drawn path leaves the test's own folder.
LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats() | NAMES | st.text(st.characters(exclude_characters="/\\~"))
)
CELLS = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=2), max_leaves=4
)
PLAUSIBLE = {"tool_calls": st.integers(0, 1), "context": st.lists(NAMES, max_size=2)}
ROWS = st.fixed_dictionaries(
    {}, optional={key: PLAUSIBLE.get(key, NAMES) for key in (*COLUMNS, "task", "accepted", "declared_difference")}
)


@given(st.lists(ROWS, max_size=4), st.dictionaries(st.sampled_from(COLUMNS), CELLS, max_size=2), st.binary(max_size=9))
def test_any_history_is_judged_or_refused_and_none_is_clear_without_context(tmp_path, history, rows, odd, tail):
    rows = [*rows, row("last") | odd]
    path = tmp_path / "fuzzed.jsonl"
    for ending in (b"", tail):
        path.write_bytes("".join(json.dumps(each) + "\n" for each in rows).encode() + ending)
        try:
            found = scan(Archive.read([path]))
        except InputError as error:
            assert all(problem.file == path for problem in error.problems)
            continue
        assert sum(totals.rows for totals in found.series) == len(found.findings) >= len(rows)
        for each, verdict in zip(rows, found.findings, strict=False):
            assert verdict.status != "clear" or each.get("context") is not None


def test_a_rescan_lists_exactly_the_verdicts_that_changed_and_supersedes_the_old_set(tmp_path):
    folder = shutil.copytree(BUNDLED, tmp_path / "first/history")

    def rescan(folder):
        return saved_scan(folder.parent / "verdicts.json", folder)

    assert rescan(folder).supersedes is None
    folder = folder.parent.rename(tmp_path / "moved") / "history"
    assert rescan(folder).changes == []

    replace_in(folder / "runs.jsonl", "seal-notes.md", "gone.md")
    changes = rescan(folder).changes
    assert [(c.id, c.before, c.after) for c in changes[:2]] == [
        ("niche-1", "void", "unchecked"),
        ("niche-2", "clear", "unchecked"),
    ]
    assert len(changes) == 5
    assert rescan(folder).changes == []


def test_saving_never_overwrites_another_kind_of_file(tmp_path):
    precious = write_jsonl(tmp_path / "runs.jsonl", [row("a")])

    with pytest.raises(InputError, match="left as it is"):
        saved_scan(precious, BUNDLED)
    assert json.loads(precious.read_text())["id"] == "a"


def test_the_self_test_passes_on_the_bundled_history():
    result = self_test(Archive.read([BUNDLED]))

    assert result.passed
    assert result.caught.total > 8 * 24
    assert result.wrongly_flagged.total > 3 * 24


@pytest.mark.parametrize(("fault", "failing"), [(None, "caught"), ("leak", "wrongly_flagged")])
def test_the_self_test_fails_for_a_blind_or_an_eager_guard(monkeypatch, fault, failing):
    monkeypatch.setattr(series, "check_leak", lambda *_: fault)

    result = self_test(Archive.read([BUNDLED]))

    assert not result.passed
    assert 0 < getattr(result, failing).hits <= getattr(result, failing).total - (failing == "caught")


def test_a_verdict_that_stays_void_for_another_reason_shows_both_and_who_lacked_what(tmp_path, capsys):
    folder = shutil.copytree(BUNDLED, tmp_path / "history")
    saved_scan(tmp_path / "verdicts.json", folder)
    (folder / "context/new-seal-notes.md").write_text("Nothing of use.")
    replace_in(folder / "runs.jsonl", "seal-notes.md", "new-seal-notes.md")

    display.print_saved(saved_scan(tmp_path / "verdicts.json", folder))

    (line,) = (line for line in capsys.readouterr().out.splitlines() if "niche-1" in line)
    assert "void (leak) -> void: asymmetric conditions" in line
    assert "seal-notes.md and outside-a did not" in line


def test_the_self_test_fails_for_a_guard_that_knows_no_word_forms(tmp_path, monkeypatch):
    archive = Archive.read([write_jsonl(tmp_path / "runs.jsonl", [row("a", [], answer="Тверь")])])
    assert self_test(archive).passed

    monkeypatch.setattr(sentences, "_inflected", str.__eq__)
    monkeypatch.setattr(sentences, "_resembles", lambda *_: False)

    assert [case.case for case in self_test(archive).cases if case.kind == "planted" and not case.flagged] == [
        "leak, inflected"
    ]
