"""Reading an audit file and making every text that the critics will be sent. Nothing is sent here."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson

from prober.audit.plan import Draft, Plan, Planting, Repeated
from prober.audit.rules.file import Rules, listed, load_rules
from prober.audit.rules.planting import pad, plant
from prober.audit.rules.prose import Prose
from prober.audit.rules.scan import NO_WORDS, find_blind_spots, mostly_fenced, reading
from prober.audit.spec import AuditSpec
from prober.audit.texts import read_texts
from prober.errors import InputError, Problem
from prober.files.text import read_text, refusal
from prober.files.toml import read_toml, validate

AUDIT_FILE = "audit.toml"
BASES_FROM_DRAFTS = 5
REPEATED_DOSE = 2


@dataclass(frozen=True)
class Audit:
    path: Path
    spec: AuditSpec
    instructions: str | None
    plan: Plan
    planted: dict[str, str]  # the clean, planted and padded texts, by sample id


def load_audit(path: Path) -> Audit:
    """`path` is an audit file, or the folder of an audit.toml."""
    path = (path / AUDIT_FILE if path.is_dir() else path).absolute()
    spec = validate(AuditSpec, read_toml(path), path)
    rules = load_rules(spec.rules, spec.scope)
    instructions = read_text(spec.instructions_file) if spec.instructions_file else spec.instructions

    notices: list[str] = []
    found = _read_drafts(path, spec.drafts, rules, notices)
    drafts = [draft for draft in found if draft.words]
    notices += [f"{draft.id} is left out: {NO_WORDS}" for draft in found if not draft.words]
    bases = _verified(_read_drafts(path, spec.bases, rules, notices))
    bases = bases or [draft for draft in drafts if not draft.hits][:BASES_FROM_DRAFTS]
    if not drafts and not bases:
        raise refusal(path, "no draft gives any words; look at their fences and the scope", "drafts")

    texts: dict[str, str] = {}
    plantings, unplanted = [], {}
    for name, rule in rules.rules.items():
        tried = {base.id: _plant(base, name, rules, spec.experiments.doses, texts) for base in bases if rule.plant}
        plantings += [planting for planting in tried.values() if planting]
        crowded = [base for base, planting in tried.items() if not planting]
        no_room = f"{max(spec.experiments.doses)} violations could not be planted and verified in {', '.join(crowded)}"
        if not rule.plant:
            unplanted[name] = "The rule has no way to plant a violation: give it plant.edits or plant.sentences."
        elif not bases:
            unplanted[name] = "There is no clean text to plant in: name some under `bases`."
        elif len(crowded) == len(bases):
            unplanted[name] = f"{no_room}: add plant.sentences, or use a longer base."
        elif crowded:
            notices.append(f"{name}: {no_room}")

    descriptions = {name: rule.description for name, rule in rules.rules.items()}
    sent = (drafts, texts, instructions, spec.rewrite_instructions, descriptions, str(spec.scale), spec.scale.levels)
    plan = Plan(
        name=spec.name,
        material_sha256=hashlib.sha256(orjson.dumps(sent, option=orjson.OPT_SORT_KEYS)).hexdigest(),
        rules=rules,
        scale=spec.scale,
        experiments=spec.experiments,
        drafts=drafts,
        plantings=plantings,
        unplanted=unplanted,
        repeated=_repeated(plantings),
        coverage=find_blind_spots(rules, _named_texts(path, spec.published)),
        notices=notices,
        currency=spec.currency,
    )
    return Audit(path, spec, instructions, plan, texts)


def _named_texts(audit: Path, paths: list[Path]) -> Iterator[tuple[str, str]]:
    """Named from the audit file's folder, so that the audit can move and still resume."""
    for name, text in read_texts(paths):
        yield name.removeprefix(f"{audit.parent}{os.sep}").replace(os.sep, "/"), text


def _read_drafts(audit: Path, paths: list[Path], rules: Rules, notices: list[str]) -> list[Draft]:
    drafts = []
    for name, text in _named_texts(audit, paths):
        with reading(name):
            prose = Prose.of(text, rules.scope)
            drafts.append(Draft(name, prose.judged_text, prose.words, rules.count(prose)))
        if warning := mostly_fenced(prose.words, prose.fenced_words):
            notices.append(f"{name}: {warning}")
    problems = [Problem(name, "", "named twice") for name, n in Counter(d.id for d in drafts).items() if n > 1]
    first: dict[str, str] = {}
    for draft in drafts:
        # Copies would pass for independent evidence.
        if draft.words and first.setdefault(draft.text, draft.id) != draft.id:
            problems.append(Problem(draft.id, "", f"the same text as {first[draft.text]}; remove one"))
    if problems:
        raise InputError(*problems)
    return drafts


def _verified(bases: list[Draft]) -> list[Draft]:
    problems = [
        Problem(base.id, "", f"a base must be clean, and this has {listed(base.hits)}" if base.words else NO_WORDS)
        for base in bases
        if base.hits or not base.words
    ]
    if problems:
        raise InputError(*problems)
    return bases


def _plant(base: Draft, rule: str, rules: Rules, doses: list[int], texts: dict[str, str]) -> Planting | None:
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
