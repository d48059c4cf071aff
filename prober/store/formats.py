"""Run format 1, read as format 2. Nothing else knows how the two differ.

Format 1 implied some gates, had no history, and stored a private source's text answers as digests without a key.
"""

from contextlib import suppress
from datetime import datetime

from prober.records import Value
from prober.store.manifest import Manifest
from prober.store.privacy import add_key, hide
from prober.study.gates import Gates, format_1_gates
from prober.study.questions import Question, Text


def upgrade_manifest(manifest: Manifest) -> None:
    """`format` still says what the files are, until a run rewrites them."""
    study = manifest.study
    gates = format_1_gates(study.gates.model_dump(exclude_unset=True), list(study.label_columns))
    manifest.study = study.model_copy(update={"gates": Gates(**gates)})
    with suppress(IndexError, ValueError):
        manifest.created = datetime.fromisoformat(manifest.sittings[0].started).timestamp()


def upgrade_private(question: Question, value: Value) -> Value:
    """A private source's answer or label."""
    if not isinstance(question, Text):
        return hide(question, value)
    return list(map(add_key, value)) if isinstance(value, list) else add_key(str(value))
