"""The findings do not depend on when the labels came, and private text is never stored for them."""

from dataclasses import replace

import pytest

from prober.files.toml import validate
from prober.guard.context.recorder import carry_evidence, context_differs, record_evidence, refresh_evidence
from prober.guard.forecast import forecast
from prober.guard.runs import inspect_run
from prober.store.chosen import ChosenLabel, write_chosen
from prober.store.frames import read_labels, read_trials
from prober.store.privacy import hide, hide_labels
from prober.study.sampleset import SampleSet
from prober.study.spec import StudySpec
from prober.study.study import Study
from tests.guard.test_runs import agent
from tests.support.folders import sample, trial, write_folder

TEXT = "Anna Petrova asks where her deposit went"
OPTIONS = {"billing": "Money", "tech": "Faults", "legal": "Law"}
# A question, the label, the label as a note has it, and another answer.
KINDS = {
    "choice": ({"criteria": OPTIONS}, "billing", "billing", "tech"),
    "tags": ({"criteria": OPTIONS}, ["billing", "legal"], "legal, billing", ["tech"]),
    "text": ({}, ["Leeds branch"], "Leeds branch", "Hull"),
    "number": ({}, 1234500.0, "$1,234,500", 7.0),
    "date": ({}, "2026-03-14", "14 March 2026", "2020-01-01"),
}


class Folder:
    """A run of the target "new", which gave the same `answer` to every sample."""

    def __init__(self, path, target, kind="choice", *, private=False, answer=None):
        self.path, self._private, self._target = path, private, target
        self._questions = {"q": {"type": kind, "instructions": "?", **KINDS[kind][0]}}
        self._answer = KINDS[kind][3] if answer is None else answer

    def write(self, samples, name="run", target=None):
        tables = {"name": "t", "samples": {"state": ["text"]}, "questions": self._questions}
        tables |= {"sources": {"main": {"path": "m", "private": self._private}}}
        spec = validate(StudySpec, tables | {"targets": {"new": target or self._target}}, self.path / "study.toml")
        self.study = Study(spec, SampleSet(samples), self.path / "study.toml")
        stored = [replace(s, labels=hide_labels(spec.questions, s.labels)) if self._private else s for s in samples]
        self.folder = write_folder(
            self.path / name,
            stored,
            [trial("new", each, q={"value": self.stored(self._answer)}) for each in stored],
            questions=self._questions,
            targets={"new": {"kind": self._target["kind"]}},
            sources={"main": {"private": self._private}},
        )
        return self

    def opened(self, samples, **more):
        self.write(samples, **more)
        refresh_evidence(self.study, self.folder)
        return self

    def stored(self, value):
        return hide(self.study.spec.questions["q"], value) if self._private else value

    def findings(self):
        manifest = self.folder.manifest()
        labels = read_labels(self.folder, manifest)
        return inspect_run(self.folder, manifest, labels, read_trials(self.folder, manifest, labels)).targets["new"]

    def codes(self):
        return [found.code for found in self.findings().findings]


def rows(label=None):
    return [sample(0, text=TEXT, **({} if label is None else {"q": label})), sample(1, text="Something else")]


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("place", ["prompt", "context"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_run_labelled_afterwards_has_the_findings_of_one_labelled_before(tmp_path, kind, place, private):
    _, label, written, _ = KINDS[kind]
    (tmp_path / "notes.md").write_text(f"Be brief.\n{TEXT} -> {written}\n")
    target = {"kind": "openai", "prompt_file": "notes.md"} if place == "prompt" else agent(["notes.md"])
    before, in_source, chosen = (Folder(tmp_path, target, kind, private=private) for _ in range(3))
    before.opened(rows(label), name="before")
    assert in_source.opened(rows(), name="source").codes() == chosen.opened(rows(), name="chosen").codes() == []

    if place == "context":
        (tmp_path / "notes.md").write_text("Be brief.")
    in_source.opened(rows(label), name="source")
    right = chosen.stored(label[0] if kind == "text" else label)
    write_chosen(chosen.folder, [ChosenLabel(0, "q", [right])])

    assert before.codes() == ["prompt_leak" if place == "prompt" else "leak"]
    assert before.findings() == in_source.findings() == chosen.findings()
    stored = "".join(path.read_text("utf-8") for path in tmp_path.glob("*/context/*"))
    assert "Be brief." in stored
    assert ("Petrova" in stored) is not private


def test_a_changed_label_voids_nothing_and_an_unlabelled_row_is_judged_by_its_answer(tmp_path):
    run = Folder(tmp_path, {"kind": "openai", "prompt": f"{TEXT} -> billing"}, answer="billing")

    assert [run.opened(rows(label)).codes() for label in (None, "billing", "tech")] == [["prompt_leak"]] * 2 + [[]]


def test_evidence_goes_with_reused_answers_under_their_new_names(tmp_path):
    (tmp_path / "notes.md").write_text(f"{TEXT} -> billing")
    run = Folder(tmp_path, agent(["notes.md"]), private=True).opened(rows("billing"))
    earlier = run.folder
    assert not context_differs(run.study, "new", earlier)
    (tmp_path / "notes.md").write_text("Be brief.")

    run.write([replace(rows("billing")[0], id="moved")], name="next")
    carry_evidence("new", earlier, run.folder, {("main", "s0"): ("main", "moved")})
    refresh_evidence(run.study, run.folder)

    assert run.codes() == ["leak"]
    assert context_differs(run.study, "new", earlier)


def test_a_context_can_be_declared_or_added_to_afterwards_but_not_taken_back(tmp_path):
    (tmp_path / "notes.md").write_text(f"{TEXT} -> billing")
    run = Folder(tmp_path, agent())

    contexts = (None, ["misspelt.md"], "none", ["notes.md"], "none")
    codes = [run.opened(rows("billing"), target=agent(context)).codes() for context in contexts]

    assert codes == [["no_context"], ["unreadable_context"], [], ["leak"], ["leak"]]
    assert run.findings().basis == "declared"


def test_an_edit_after_the_last_request_changes_nothing(tmp_path):
    (tmp_path / "notes.md").write_text("Be brief.")
    run = Folder(tmp_path, agent(["notes.md"])).write(rows("billing"))
    record_evidence(run.study, "new", run.folder)
    (tmp_path / "notes.md").write_text(f"{TEXT} -> billing")

    assert (run.opened(rows("billing")).codes(), run.findings().basis) == ([], "observed")


@pytest.mark.parametrize(("copied", "codes", "set_aside"), [(0, [], (0,)), (30, ["leak"], (0,))])
def test_one_coincidence_is_set_aside_and_a_list_of_answers_is_not(tmp_path, copied, codes, set_aside):
    sums = [sample(n, text=f"What is {n} times 1000, plus 100?", q=[str(n * 1000 + 100)]) for n in range(60)]
    answers = "".join(f"- {each.labels['q'][0]}\n" for each in sums[1 : copied + 1])
    (tmp_path / "notes.md").write_text("Wrap lines at 100 columns.\n" + answers)
    run = Folder(tmp_path, agent(["notes.md"]), "text").opened(sums)

    found = run.findings()

    assert (run.codes(), found.set_aside, found.void.hits) == (codes, set_aside, copied)
    assert [(evidence.sample, evidence.line) for evidence in found.chance_matches] == [("s0", 1)]
    assert any("chance explains 1 match" in line and "main/s0" in line for line in forecast(run.study, ["new"]))


def test_a_reworded_private_sample_is_found_and_not_stored_and_the_finding_has_its_chinese(tmp_path):
    target = {"kind": "openai", "prompt": "Anna Petrova asks where her money went -> billing"}
    run = Folder(tmp_path, target, private=True).opened(rows("billing"))

    (found,) = run.findings().findings

    assert (found.code, found.status) == ("near_copy", "unchecked")
    assert "近似副本" in found.reason.to("zh")
    assert not any("Petrova" in path.read_text("utf-8") for path in run.folder.context_path.iterdir())
