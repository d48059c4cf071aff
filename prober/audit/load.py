"""Reading an audit file and making every text that the critics will be sent. Nothing is sent here."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from prober.audit.pairing import read_pairs
from prober.audit.plan import AuditDraft, AuditPlan, Planting, Repeated
from prober.audit.rules.file import Rules, listed, load_rules
from prober.audit.rules.planting import pad, plant
from prober.audit.rules.prose import Prose
from prober.audit.rules.scan import find_blind_spots, mostly_fenced, reading
from prober.audit.spec import AuditSpec
from prober.audit.texts import texts_with_columns
from prober.errors import InputError, Problem
from prober.files.text import read_text, refusal
from prober.files.toml import read_toml, validate
from prober.wording import say

AUDIT_FILE = "audit.toml"
BASES_FROM_DRAFTS = 5
REPEATED_DOSE = 2

NamedTexts = Iterator[tuple[str, str, dict[str, Any]]]


@dataclass(frozen=True)
class Audit:
    path: Path
    spec: AuditSpec
    instructions: str | None
    plan: AuditPlan
    planted: dict[str, str]  # the clean, planted and padded texts, by sample id
    columns: dict[str, dict[str, Any]]  # what critics get beside each of those texts and each draft
    paired: dict[str, dict[str, Any]]  # the states that the pairs make


def load_audit(path: Path) -> Audit:
    """`path` is an audit file, or the folder of an audit.toml."""
    path = (path / AUDIT_FILE if path.is_dir() else path).absolute()
    return audit_of(path, read_toml(path))


def audit_of(path: Path, tables: dict[str, Any]) -> Audit:
    spec = validate(AuditSpec, tables, path)
    rules = load_rules(spec.rules, spec.scope) if spec.rules else Rules(rules={})
    pairs, paired = read_pairs(spec, spec.pairs) if spec.pairs else ([], {})
    instructions = read_text(spec.instructions_file) if spec.instructions_file else spec.instructions

    notices: list[str] = []
    columns: dict[str, dict[str, Any]] = {}
    found = _read_drafts(_named_texts(path, spec.drafts, spec.columns), rules, notices, columns)
    drafts = [draft for draft in found if draft.words]
    notices += [say("audit.load.left_out", name=draft.id) for draft in found if not draft.words]
    bases = _verified(_read_drafts(_named_texts(path, spec.bases, spec.columns), rules, notices, columns))
    bases = bases or [draft for draft in drafts if not draft.hits][:BASES_FROM_DRAFTS]
    if spec.rules and not drafts and not bases:
        raise refusal(path, say("audit.load.no_draft"), "drafts")

    texts: dict[str, str] = {}
    plantings, unplanted = [], {}
    for name, rule in rules.rules.items():
        tried = {base.id: _plant(base, name, rules, spec.experiments.doses, texts) for base in bases if rule.plant}
        plantings += [planting for planting in tried.values() if planting]
        crowded = [base for base, planting in tried.items() if not planting]
        no_room = say("audit.load.no_room", dose=max(spec.experiments.doses), bases=crowded)
        if not rule.plant:
            unplanted[name] = say("audit.load.no_recipe")
        elif not bases:
            unplanted[name] = say("audit.load.no_base")
        elif len(crowded) == len(bases):
            unplanted[name] = say("audit.load.no_room_at_all", no_room=no_room)
        elif crowded:
            notices.append(say("audit.about", name=name, said=no_room))

    for one in plantings:
        columns |= dict.fromkeys(filter(None, (one.control, *one.doses.values())), columns[one.base])
    descriptions = {name: rule.description for name, rule in rules.rules.items()}
    sent: list[object] = [drafts, texts, instructions, spec.rewrite_instructions, descriptions]
    sent += [str(spec.scale), spec.scale.levels]
    # Only where they are used, since a stored audit is known by its digest.
    if paired or spec.columns or spec.verdicts or spec.shown_as != ["text"]:
        sent += [paired, columns, spec.verdicts, spec.shown_as]
    plan = AuditPlan(
        name=spec.name,
        material_sha256=hashlib.sha256(orjson.dumps(sent, option=orjson.OPT_SORT_KEYS)).hexdigest(),
        rules=rules,
        scale=spec.scale,
        experiments=spec.experiments,
        drafts=drafts,
        plantings=plantings,
        unplanted=unplanted,
        repeated=_repeated(plantings),
        coverage=find_blind_spots(rules, ((name, text) for name, text, _ in _named_texts(path, spec.published, []))),
        notices=notices,
        currency=spec.currency,
        language=spec.language,
        pairs=pairs,
        pairwise=spec.pairwise,
        verdicts=spec.verdicts,
    )
    return Audit(path, spec, instructions, plan, texts, columns, paired)


def _named_texts(audit: Path, paths: list[Path], columns: list[str]) -> NamedTexts:
    """Named from the audit file's folder, so that the audit can move and still resume."""
    for name, text, cells in texts_with_columns(paths, columns):
        yield name.removeprefix(f"{audit.parent}{os.sep}").replace(os.sep, "/"), text, cells


def _read_drafts(texts: NamedTexts, rules: Rules, notices: list[str], columns: dict[str, Any]) -> list[AuditDraft]:
    """Adds to `notices` and `columns`."""
    drafts = []
    for name, text, cells in texts:
        columns[name] = cells
        with reading(name):
            prose = Prose.of(text, rules.scope)
            drafts.append(AuditDraft(name, prose.judged_text, prose.words, rules.count(prose)))
        if warning := mostly_fenced(prose.words, prose.fenced_words):
            notices.append(say("audit.about", name=name, said=warning))
    problems = [
        Problem(name, "", say("audit.load.named_twice")) for name, n in Counter(d.id for d in drafts).items() if n > 1
    ]
    first: dict[str, str] = {}
    for draft in drafts:
        # Copies would pass for independent evidence.
        if draft.words and first.setdefault(draft.text, draft.id) != draft.id:
            problems.append(Problem(draft.id, "", say("audit.load.same_text", other=first[draft.text])))
    if problems:
        raise InputError(*problems)
    return drafts


def _verified(bases: list[AuditDraft]) -> list[AuditDraft]:
    problems = [
        Problem(
            base.id, "", say("audit.load.not_clean" if base.words else "audit.scan.no_words", hits=listed(base.hits))
        )
        for base in bases
        if base.hits or not base.words
    ]
    if problems:
        raise InputError(*problems)
    return bases


def _plant(base: AuditDraft, rule: str, rules: Rules, doses: list[int], texts: dict[str, str]) -> Planting | None:
    """Adds its texts to `texts`."""
    with reading(base.id):
        planted = plant(base.text, rule, rules, doses)
        padded = pad(base.text, planted[doses[-1]], rules) if planted else None
    if not planted or padded is None:
        return None
    # Rules that add about as much length share one control.
    control = f"{base.id} + {len(padded) - len(base.text)} harmless characters" if padded != base.text else None
    ids = {dose: f"{base.id} + {rule} ×{dose}" for dose in doses}
    texts |= {base.id: base.text, control or base.id: padded} | {ids[dose]: planted[dose] for dose in doses}
    return Planting(rule, base.id, ids, control)


def _repeated(plantings: list[Planting]) -> list[Repeated]:
    """Each rule's first base, clean and lightly planted: near the pass mark is where a verdict can flip."""
    chosen: dict[str, Repeated] = {}
    first_of_each_rule = {planting.rule: planting for planting in reversed(plantings)}
    for planting in reversed(first_of_each_rule.values()):
        dose = min(planting.doses, key=lambda dose: abs(dose - REPEATED_DOSE))
        chosen.setdefault(planting.base, Repeated(planting.base, planting.base, None, 0))
        chosen[planting.doses[dose]] = Repeated(planting.doses[dose], planting.base, planting.rule, dose)
    return list(chosen.values())
