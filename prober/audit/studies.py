"""What critics and writers are asked: each stage of an audit as a study for the engine."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from prober.audit.experiments.cells import RewriteCell
from prober.audit.load import Audit
from prober.audit.plan import MARK, REMARKS, REWRITTEN, SOURCE
from prober.audit.texts import text_rows
from prober.errors import InputError, Problem
from prober.records import Sample
from prober.study.cells import read_number
from prober.study.questions import Choice, Content, Number, Question, Score, Text
from prober.study.study import Study
from prober.study.targets import ChatTarget, LocalTarget, TargetSpec
from prober.text import normalise
from prober.wording import say


def gives_remarks(audit: Audit, critic: str) -> bool:
    return audit.spec.critics[critic].traits.writes_text and critic not in audit.spec.without_remarks


def review_state(audit: Audit, text: str, origin: str) -> dict[str, Any]:
    """A text with the columns of the sample or draft `origin`. Nothing says what was planted, or which text is good."""
    return audit.columns[origin] | {audit.spec.shown_as[0]: text}


def review_study(audit: Audit, critic: str, states: Mapping[str, dict[str, Any]]) -> Study:
    target = audit.spec.critics[critic]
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
    spec, scale, remarks = audit.spec, audit.spec.scale, "Your remarks on the text, behind that mark."

    def asked(task: str) -> str:
        return "\n\n".join(filter(None, [(audit.instructions or "").strip(), task]))

    mark: Question
    if spec.verdicts:
        meanings = [f"`{field}` is better" for field in spec.shown_as] if spec.pairwise else ["The text passes"]
        otherwise = "Neither is better" if spec.pairwise else "The text fails"
        criteria: dict[str, Content] = dict(zip_longest(spec.verdicts, meanings, fillvalue=otherwise))
        mark = Choice(instructions=asked("Give your verdict."), criteria=criteria, label=False)
        remarks = "Your reasons for that verdict."
    elif spec.critics[critic].traits.writes_text:
        task = asked(f"Mark the text from {scale}.")
        mark = Number(instructions=task, label=False, minimum=scale.minimum, maximum=scale.maximum)
    else:
        marks = (round(scale.mark_of(level), 2) for level in range(scale.level_count))
        levels = scale.levels or [f"{mark:g} on the scale from {scale}" for mark in marks]
        mark = Score(instructions=asked(f"Mark the text from {scale}."), criteria=[*levels], label=False)
    if not gives_remarks(audit, critic):
        return {MARK: mark}
    return {MARK: mark, REMARKS: Text(instructions=remarks, label=False)}


def _examples(audit: Audit, path: Path) -> list[Sample]:
    """A local critic's training rows: a `text` and its `mark`."""
    scale, examples, problems = audit.spec.scale, [], []
    field = audit.spec.shown_as[0]
    paired = (state[field] for state in audit.paired.values())
    judged = {normalise(text) for text in (*audit.planted.values(), *paired, *(one.text for one in audit.plan.drafts))}
    for row, text in text_rows(path, MARK):
        try:
            if not text or row.get(MARK) is None:
                raise ValueError(say("audit.examples.incomplete"))
            if not scale.minimum <= (mark := read_number(row.get(MARK))) <= scale.maximum:
                raise ValueError(say("audit.examples.off_scale", mark=mark, scale=scale.in_words))
            if normalise(text) in judged:
                raise ValueError(say("audit.examples.judged"))
        except ValueError as error:
            problems.append(Problem(path, row.place, str(error)))
        else:
            examples.append(Sample("examples", str(row.number), {field: text}, {MARK: scale.level_of(mark)}))
    if problems:
        raise InputError(*problems)
    return examples
