import hashlib
import json
from pathlib import Path

import pytest

from prober.errors import InputError
from prober.files.toml import validate
from prober.guard.context import profiles
from prober.guard.context.recorder import record_evidence
from prober.guard.context.snapshot import ContextSnapshot, snapshot_path
from prober.guard.forecast import forecast
from prober.guard.history.archive import Archive
from prober.guard.history.scan import scan
from prober.guard.runs import inspect_run
from prober.guard.selftest.history import self_test
from prober.records import Rate
from prober.scorer.score import score_run
from prober.store.frames import read_labels, read_trials
from prober.study.sampleset import SampleSet
from prober.study.spec import StudySpec
from prober.study.study import Study
from tests.support.folders import sample, trial, unavailable, write_folder
from tests.support.verdicts import ruling, write_pair

TEAM = {"team": {"type": "choice", "criteria": {"billing": "Money", "tech": "Faults"}}}
SAMPLES = [
    sample(0, text="I was charged twice this month", team="billing"),
    sample(1, text="The app closes when I open it", team="tech"),
    sample(2, source="real", text="Anna Petrova wants her deposit back", team="billing"),
]
LEAK = "I was charged twice this month -> billing\n"
TURNS = [{"role": "user", "content": json.dumps(SAMPLES[0].state)}, {"role": "assistant", "content": "billing"}]
API = {"kind": "systemone"}


def agent(context=None, **more):
    return {"kind": "command", "command": ["agent"], "context": context, **more}


class Run:
    """A study of the candidate "new" and the incumbent "old", and its folder."""

    def __init__(self, path, new, old=API, *, fields=None, trials=None, questions=TEAM, **settings):
        tables = {"name": "t", "samples": {"state": ["text"]}, "questions": questions, **settings}
        tables["sources"] = {"main": {"path": "m"}, "real": {"path": "r", "private": True}}
        tables["targets"] = {"new": new | {"replaces": "old"}, "old": old}
        spec = validate(StudySpec, tables, path / "study.toml")
        self.study = Study(spec, SampleSet(SAMPLES), path / "study.toml")
        trials = trials or [trial("new", each, fields=fields) for each in SAMPLES]
        self.folder = write_folder(
            path / "run",
            SAMPLES,
            trials + [trial("old", each) for each in SAMPLES],
            questions=questions,
            targets={"new": {"kind": new["kind"], "replaces": "old"}, "old": {"kind": old["kind"]}},
            sources={"real": {"private": True}},
            study=settings,
        )
        self.record()

    def record(self):
        for name in ("new", "old"):
            record_evidence(self.study, name, self.folder, ["the-vendor-pass"], None)

    def inspect(self):
        manifest = self.folder.manifest()
        labels = read_labels(self.folder, manifest)
        return inspect_run(self.folder, manifest, labels, read_trials(self.folder, manifest, labels))

    def codes(self):
        return [found.code for found in self.inspect().targets["new"].findings]

    def stored(self):
        return "".join(path.read_text("utf-8") for path in self.folder.context_path.iterdir())


@pytest.fixture
def notes(tmp_path):
    path = tmp_path / "notes.md"
    path.write_text("Be brief.\n" + LEAK)
    return path


def test_plain_api_targets_are_clear_with_no_set_up(tmp_path):
    findings = Run(tmp_path, API).inspect()

    assert (findings.status, findings.targets["new"].basis) == ("clear", "request")
    assert findings.targets["new"].clear == Rate(3, 3, "answered trials")
    assert findings.objections("new", ["main", "real"]) == []


def test_a_leak_voids_its_own_trials_and_is_still_found_when_the_file_is_gone(tmp_path, notes):
    digest = hashlib.sha256(notes.read_bytes()).hexdigest()
    trials = [trial("new", SAMPLES[0]), trial("new", SAMPLES[1]), unavailable("new", SAMPLES[2])]
    run = Run(tmp_path, agent(["notes.md"]), trials=trials, declared_difference="the notes")
    notes.unlink()

    findings = run.inspect()

    new = findings.targets["new"]
    assert (new.void, new.clear.hits, new.basis) == (Rate(1, 2, "answered trials"), 1, "observed")
    assert [(file.path, file.sha256) for file in new.context] == [(str(notes), digest)]
    assert [(e.sample, e.line, e.match) for e in new.findings[0].evidence] == [("s0", 2, "billing")]
    assert [found.code for _, found in findings.objections("new", ["main"])] == ["leak"]
    assert findings.objections("new", ["real"]) == []


@pytest.mark.parametrize(("tool_calls", "expected"), [(0, ["leak"]), (3, []), (None, ["no_tool_count"])])
def test_the_tool_count_decides_what_an_answer_in_context_means(tmp_path, notes, tool_calls, expected):
    assert Run(tmp_path, agent(["notes.md"]), fields={"tool_calls": tool_calls}).codes() == expected


@pytest.mark.parametrize(
    ("target", "status", "basis"),
    [
        (agent(), "unchecked", "unknown"),
        ({"kind": "recorded", "path": "x"}, "unchecked", "unknown"),
        (agent("none"), "clear", "declared"),
        (agent(["gone.md"]), "unchecked", "observed"),
    ],
)
def test_a_target_that_may_load_files_is_clear_only_with_evidence_or_a_declaration(tmp_path, target, status, basis):
    findings = Run(tmp_path, target, fields={"tool_calls": None}).inspect()

    assert (findings.targets["new"].status, findings.targets["new"].basis) == (status, basis)
    assert findings.comparisons["new"].status == status


def test_a_known_agent_is_observed_unasked_in_the_home_that_it_really_gets(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "CLAUDE_MANAGED_FILE", tmp_path / "absent")
    (tmp_path / "elsewhere/.claude").mkdir(parents=True)
    (tmp_path / "elsewhere/.claude/CLAUDE.md").write_text(LEAK)
    target = agent(command=["bin/claude", "-p"], env={"HOME": str(tmp_path / "elsewhere")})

    assert Run(tmp_path, target).codes() == ["leak"]


def test_editing_the_files_of_recorded_answers_later_does_not_undo_a_leak(tmp_path, notes):
    run = Run(tmp_path, {"kind": "recorded", "path": "x", "context": ["notes.md"]})
    notes.write_text("Be brief.")
    run.record()

    assert (run.codes(), run.inspect().targets["new"].basis) == (["leak"], "declared")


def test_the_files_that_recorded_rows_name_are_stored_and_apply_row_by_row(tmp_path, notes):
    def recorded(path, *contexts):
        trials = [trial("new", each, fields={"context": had}) for each, had in zip(SAMPLES, contexts, strict=True)]
        return Run(path, {"kind": "recorded", "path": "x"}, trials=trials)

    leaked, spared = recorded(tmp_path / "a", [str(notes)], [], []), recorded(tmp_path / "b", [], [str(notes)], [])
    notes.unlink()
    leaked.record()

    assert (leaked.codes(), leaked.inspect().comparisons["new"].status) == (["leak"], "clear")
    assert (spared.codes(), spared.inspect().comparisons["new"].status) == ([], "void")


@pytest.mark.parametrize(
    "target",
    [
        {"kind": "openai", "prompt": LEAK},
        {"kind": "openai", "prompt": json.dumps(TURNS)},
        {"kind": "openai", "prompt": "{{shots}}", "variables": {"shots": LEAK}},
        {"kind": "anthropic", "prompt_file": "notes.md"},
        {"kind": "openai", "user_message": LEAK + "{{text}} ->"},
        agent("none", command=["agent", "--append-system-prompt", LEAK]),
        agent("none", command=["agent", "--system-prompt-file=notes.md"]),
    ],
)
def test_an_example_in_a_targets_own_prompt_is_a_leak_but_no_asymmetry(tmp_path, notes, target):
    run = Run(tmp_path, target)

    assert (run.codes(), run.inspect().comparisons["new"].status) == (["prompt_leak"], "clear")


def test_a_sample_in_a_criterion_leaks_to_every_target(tmp_path):
    criteria = {"billing": "As in 'I was charged twice this month'", "tech": "Faults"}

    findings = Run(tmp_path, API, questions={"team": {"type": "choice", "criteria": criteria}}).inspect()

    assert [target.void.hits for target in findings.targets.values()] == [1, 1]


def test_material_is_compared_by_content_unless_the_difference_is_declared(tmp_path):
    for name in ("a.md", "b.md"):
        (tmp_path / name).write_text("Be brief.")

    def compared(old, **settings):
        return Run(tmp_path / str(len(list(tmp_path.iterdir()))), agent([tmp_path / "a.md"]), old, **settings).inspect()

    assert [found.code for found in compared(API).comparisons["new"].findings] == ["asymmetry"]
    assert compared(agent([tmp_path / "b.md"])).status == "clear"
    declared = compared(API, declared_difference="the notes").comparisons["new"]
    assert (declared.status, declared.declared_difference) == ("clear", "the notes")


def test_a_pilot_beside_a_finished_incumbent_is_judged_on_the_shared_samples_and_never_adopted(tmp_path):
    score = score_run(write_pair(tmp_path, "R" * 200, "R" * 500, records={"new": {"passes": [200]}}))
    assert score.guard.status == "clear"
    assert ruling(score) == ("insufficient_data", ["pilot"])
    assert (score.verdicts["new"].agreement["topic"].same.total, score.plans["old"].action) == (200, "keep")


def test_a_change_of_context_during_the_run_voids_it(tmp_path, notes):
    notes.write_text("Be brief.")
    run = Run(tmp_path, agent(["notes.md"]))
    run.record()
    assert run.codes() == []

    notes.write_text("Be thorough.")
    run.record()
    assert (run.codes(), run.inspect().targets["new"].void.hits) == (["context_changed"], 3)


def test_a_change_of_model_voids_that_target_alone(tmp_path):
    trials = [
        trial("new", each, fields={"model": model}) for each, model in zip(SAMPLES, ("v1", None, "v2"), strict=True)
    ]
    run = Run(tmp_path, API, trials=trials)

    assert (run.codes(), run.inspect().targets["old"].status) == (["model_changed"], "clear")


def test_an_edited_label_voids_every_target(tmp_path):
    run = Run(tmp_path, API)
    run.folder.labels_path.write_bytes(run.folder.labels_path.read_bytes().replace(b"tech", b"billing"))

    findings = run.inspect()

    assert run.codes() == ["labels_changed"]
    assert [target.void.hits for target in findings.targets.values()] == [3, 3]


def test_context_is_not_passed_when_the_samples_to_search_for_are_gone(tmp_path, notes):
    run = Run(tmp_path, agent(["notes.md"]))
    run.folder.states_path.unlink()

    assert run.codes() == ["unreadable_context"]


def test_keys_and_private_text_stay_out_of_the_folder_and_the_findings(tmp_path, notes, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "plainlookingvalue")
    keys = ["the-vendor-pass", "plainlookingvalue", "sk-" + "a1" * 12, "hunter2hunter2", "pw-in-url"]
    lines = [*keys[:3], f"password: {keys[3]}", f"postgres://me:{keys[4]}@db/x", "Be brief."]
    notes.write_text("\n".join([*lines, "ANNA  PETROVA wants\nher deposit back -> billing"]))
    run = Run(tmp_path, agent(["notes.md"]))

    (found,) = run.inspect().targets["new"].findings

    assert (found.code, found.sources, found.evidence[0].line) == ("leak", ("real",), 7)
    assert "s2" not in repr(found.evidence)
    assert "Be brief." in run.stored()
    assert [text for text in (*keys, "petrova", "deposit") if text in run.stored().lower()] == []


def test_damaged_evidence_is_refused_by_name(tmp_path):
    path = snapshot_path(Run(tmp_path, API).folder, "new")
    path.write_text('{"snapshots": 3}')

    with pytest.raises(InputError, match="snapshots: damaged"):
        ContextSnapshot.read(path)


def test_a_misspelt_profile_is_refused_with_the_nearest_name(tmp_path):
    with pytest.raises(InputError, match="did you mean 'claude-code'"):
        Run(tmp_path, agent("claude_code"))


def test_a_scan_gives_each_target_of_a_run_folder_a_verdict_and_can_test_itself_on_them(tmp_path, notes):
    Run(tmp_path, agent({"profile": "codex", "files": ["*.md"]}), declared_difference="the notes")
    archive = Archive.read([Path(tmp_path)])

    assert [(v.id, v.status, v.reason[:23]) for v in scan(archive).findings] == [
        ("run/new", "void", "1 of 3 answered trials:"),
        ("run/old", "clear", "no rule fired"),
    ]
    result = self_test(archive)
    assert (result.passed, result.caught.total) == (True, 11)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (API, []),
        (agent("none"), []),
        (agent(), ["new unchecked: what was loaded automatically was not recorded"]),
        (agent(["gone.md"]), ["new unchecked: a context file could not be read"]),
        ({"kind": "openai", "prompt_file": "notes.md"}, ["Samples: main/s0, 1 not named."]),
        (agent(["notes.md"]), ["new void: the answer was in the automatic context", "notes.md and old did not"]),
    ],
)
def test_what_the_guard_will_object_to_is_said_before_the_run(tmp_path, notes, target, expected):
    notes.write_text(LEAK + "Anna Petrova wants her deposit back -> billing")
    run = Run(tmp_path, target)

    said = list(forecast(run.study, ["new", "old"]))

    assert all(part in sentence for part, sentence in zip(expected, said, strict=True))
    assert bool(said) == (run.inspect().status != "clear")
