"""A copy of the context as it is now, for a run that is made outside prober."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import cast, get_args

from prober.errors import InputError, Problem
from prober.files.text import refusal, replace_file
from prober.guard.context.documents import RECORDING_SUFFIX, ContextRecording, Document, read_listed, recordings
from prober.guard.context.profiles import Launch, load_profile
from prober.guard.context.redaction import storable
from prober.secrets import secrets_in
from prober.study.context import Profile
from prober.wording import say


def record_context(path: Path, sources: Sequence[Path]) -> list[Document]:
    """`sources` are files, patterns, or the name of an agent that would start in the current folder."""
    if not path.name.endswith(RECORDING_SUFFIX):
        raise refusal(path, say("guard.record.suffix", suffix=RECORDING_SUFFIX))
    if path.exists():
        raise refusal(path, say("guard.record.exists"))
    documents: list[Document] = []
    for source in sources:
        if str(source) in get_args(Profile):
            documents += load_profile(cast(Profile, str(source)), Launch(Path.cwd(), os.environ))
        else:
            documents += read_listed([source])
    if problems := [Problem(document.path, "", document.problem_message) for document in documents if document.problem]:
        raise InputError(*problems)
    keys = secrets_in(os.environ)
    recording = ContextRecording(
        datetime.now(UTC).isoformat(timespec="seconds"), [storable(each, keys) for each in documents]
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, [recordings().dump_json(recording, indent=1, exclude_none=True), b"\n"])
    return documents
