"""What critics and writers are asked: each stage of an audit as a study for the engine."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from prober.audit.experiments.cells import RewriteCell
from prober.audit.load import Audit
from prober.audit.plan import MARK, REMARKS, REWRITTEN, SOURCE
from prober.audit.texts import text_rows
from prober.errors import InputError, Problem
from prober.records import Sample
from prober.study.cells import read_number
from prober.study.questions import Number, Question, Score, Text
from prober.study.study import Study
from prober.study.targets import ChatTarget, LocalTarget, TargetSpec
from prober.text import normalise

SCORING_KINDS = ("systemone", "decisions", "local")  # they take a Score question, and write nothing


def gives_remarks(audit: Audit, critic: str) -> bool:
    return audit.spec.critics[critic].kind not in SCORING_KINDS and critic not in audit.spec.without_remarks


def review_study(audit: Audit, critic: str, texts: Mapping[str, str]) -> Study:
    """The critic gets a text and nothing else: not its name, nor what was planted."""
    target = audit.spec.critics[critic]
    states = {name: {"text": text} for name, text in texts.items()}
    study = _study(audit, critic, target, _review_questions(audit, critic), states)
    if isinstance(target, LocalTarget):
        return replace(study, examples={critic: _examples(audit, target.examples)})
    return study


def rewrite_study(audit: Audit, writer: str, states: Mapping[str, dict[str, Any]]) -> Study:
    question, target = Text(instructions=audit.spec.rewrite_instructions, label=False), audit.spec.writers[writer]
    if isinstance(target, ChatTarget) and not (target.user_message or target.prompt or target.prompt_file):
        # A model that is shown JSON tends to answer in it.
        target = target.model_copy(update={"user_message": "Draft:\n{{draft}}\n\nFeedback:\n{{feedback}}"})
    return _study(audit, writer, target, {REWRITTEN: question}, states)


def rewrite_state(audit: Audit, cell: RewriteCell) -> dict[str, Any]:
    """The latest version with its arm's feedback. The report gives rules and counts, not places."""
    latest, feedback = cell.versions[-1], []
    if cell.arm != "report" and latest.review:
        feedback.append(f"A critic's remarks:\n{latest.review.remarks or '(none)'}")
    if cell.arm != "remarks":
        rules = audit.plan.rules.rules
        lines = [f"- {rule} ×{count}. {rules[rule].description or ''}".rstrip() for rule, count in latest.hits.items()]
        feedback.append("\n".join(["Rules that the draft breaks, and how often:", *(lines or ["(none)"])]))
    return {"draft": latest.text, "feedback": "\n\n".join(feedback)}


def _study(
    audit: Audit, name: str, target: TargetSpec, questions: dict[str, Question], states: Mapping[str, dict[str, Any]]
) -> Study:
    samples = (Sample(SOURCE, sample, state) for sample, state in states.items())
    return Study.assemble(audit.spec.name, audit.path, questions, {name: target}, samples, currency=audit.spec.currency)


def _review_questions(audit: Audit, critic: str) -> dict[str, Question]:
    scale = audit.spec.scale
    asked = "\n\n".join(filter(None, [(audit.instructions or "").strip(), f"Mark the text from {scale}."]))
    if audit.spec.critics[critic].kind in SCORING_KINDS:
        marks = (round(scale.mark_of(level), 2) for level in range(scale.level_count))
        levels = scale.levels or [f"{mark:g} on the scale from {scale}" for mark in marks]
        return {MARK: Score(instructions=asked, criteria=[*levels], label=False)}
    mark = Number(instructions=asked, label=False, minimum=scale.minimum, maximum=scale.maximum)
    if not gives_remarks(audit, critic):
        return {MARK: mark}
    return {MARK: mark, REMARKS: Text(instructions="Your remarks on the text, behind that mark.", label=False)}


def _examples(audit: Audit, path: Path) -> list[Sample]:
    """A local critic's training rows: a `text` and its `mark`."""
    scale, examples, problems = audit.spec.scale, [], []
    judged = {normalise(text) for text in (*audit.planted.values(), *(draft.text for draft in audit.plan.drafts))}
    for row, text in text_rows(path, MARK):
        try:
            if not text or row.get(MARK) is None:
                raise ValueError("an example needs a text and a mark")
            if not scale.minimum <= (mark := read_number(row.get(MARK))) <= scale.maximum:
                raise ValueError(f"the mark {mark:g} is not on the scale from {scale}")
            if normalise(text) in judged:
                raise ValueError("this example is one of the audit's texts; a critic must not train on those")
        except ValueError as error:
            problems.append(Problem(path, row.place, str(error)))
        else:
            examples.append(Sample("examples", str(row.number), {"text": text}, {MARK: scale.level_of(mark)}))
    if problems:
        raise InputError(*problems)
    return examples
