"""`prober audit init`: a copy of the bundled audit, or an audit of the user's own judge."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

import tomli_w

from prober.audit.load import AUDIT_FILE, audit_of
from prober.audit.texts import cell_text, checked_rows
from prober.errors import ProberError
from prober.files.rows import column_key
from prober.files.text import read_text, refusal, replace_file
from prober.study.bundled import corpus_path
from prober.targets.prompts.templates import names_in, syntax_of
from prober.wording import Language, Words, say
from prober.words import is_unspaced, words

OPENAI = {"base_url": "https://api.openai.com/v1", "api_key_env": "OPENAI_API_KEY"}
_VERDICT = re.compile(r"\[\[([^\W\d][\w -]{0,30})\]\]")


def copy_bundled(folder: Path) -> list[str]:
    """Returns what to tell the user, as does `create`."""
    _expect_empty(folder)
    shutil.copytree(corpus_path() / "audit", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return [say("audit.init.copied")]


def create(
    folder: Path,
    table: Path,
    prompt: Path,
    *,
    good: str,
    bad: str,
    marks: tuple[float, float] | None,
    pass_at: float | None,
    verdicts: list[str],
    target: dict[str, str],
) -> list[str]:
    """The prompt's placeholders that are not columns stand for the judged texts: one to grade, or two to compare."""
    _expect_empty(folder)
    text, rows = read_text(prompt), checked_rows(table, good, bad)
    candidates = {*re.findall(r"\w+", text), *rows[0].values}
    try:
        names = list(dict.fromkeys(names_in(text, syntax_of([text], candidates), rows[0].values)))
    except ValueError as error:
        raise refusal(prompt, str(error)) from None
    judged = {column_key(good), column_key(bad)}
    columns = [name for name in names if column_key(name) not in judged and any(row.has(name) for row in rows)]
    shown_as = [name for name in names if name not in columns]
    if len(shown_as) not in (1, 2):
        found = shown_as or say("common.none")
        raise refusal(prompt, say("audit.init.placeholders", found=found, columns=list(rows[0].values)))
    pairwise = len(shown_as) == 2
    if pairwise and marks:
        raise refusal(prompt, say("audit.init.two_texts", found=shown_as, columns=list(rows[0].values)))
    if pairwise and not verdicts:
        marked = list(dict.fromkeys(_VERDICT.findall(text)))
        verdicts = marked if len(marked) > 1 else ["A", "B", "tie"]
    if bool(verdicts) == bool(marks) or (marks is None) != (pass_at is None):
        raise ProberError(say("audit.init.scale_or_verdicts"))

    pairs: dict[str, Any] = {"path": str(table.resolve()), "good": good, "bad": bad}
    if any(row.has("defect") for row in rows):
        pairs["defect"] = "defect"
    if language := _language(" ".join(cell_text(row, name) for row in rows[:200] for name in (good, *columns))):
        pairs["filler"] = list(Words(language, "audit").section("filler").values())
    tables: dict[str, Any] = {"name": "judge", "columns": columns, "shown_as": shown_as, "pairs": pairs}
    if marks:
        better = "higher" if marks[1] > marks[0] else "lower"
        tables["scale"] = {"minimum": min(marks), "maximum": max(marks), "better": better, "pass_at": pass_at}
    else:
        tables["verdicts"] = verdicts
    # With no schema, the judge replies as it does in production.
    judge = {"kind": "openai", "response_format": "none"} | ({} if "base_url" in target else OPENAI) | target
    tables["critics"] = {"judge": judge}
    file = folder.resolve() / AUDIT_FILE
    count = len(audit_of(file, tables).plan.pairs)
    # Relative only now, since a path cannot lead out of a folder that does not exist yet.
    for owner, key, path in ((pairs, "path", table), (judge, "prompt_file", prompt)):
        owner[key] = Path(os.path.relpath(path.resolve(), file.parent)).as_posix()
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(file, [tomli_w.dumps(tables).encode()])
    if pairwise:
        how = say("audit.init.pairwise", first=shown_as[0], second=shown_as[1], one=verdicts[0], other=verdicts[1])
    else:
        how = say("audit.init.grading", field=shown_as[0], passes=verdicts[0] if verdicts else f"{pass_at:g}")
    told: list[str] = [say("audit.init.written", count=count, columns=columns or say("common.none")), how]
    return told if language else [*told, say("audit.init.no_filler")]


def _language(sample: str) -> Language | None:
    """Of the texts, if the catalogue has filler for it. Filler in another language would be a defect, not padding."""
    found = words(sample)
    if 2 * sum(map(is_unspaced, found)) > len(found):
        return "zh" if "的" in found and "の" not in found else None
    return (
        "en"
        if {"the", "is", "and"} & {*found} and 100 * sum(not word.isascii() for word in found) < len(found)
        else None
    )


def _expect_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise refusal(folder, say("audit.init.not_empty"))
