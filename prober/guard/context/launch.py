"""Where a study's target runs, and what it loads there by itself."""

import os
from pathlib import Path
from tempfile import gettempdir

from prober.guard.context.documents import Document, read_listed
from prober.guard.context.profiles import Launch, load_profile, profile_of
from prober.study.context import Context, ProfileAndFiles
from prober.study.study import Study
from prober.study.targets import CommandTarget, FunctionTarget, RecordedTarget, TargetSpec

SelfLoading = CommandTarget | RecordedTarget | FunctionTarget


def launch_of(study: Study, target: TargetSpec, cwd: Path | None = None) -> Launch:
    """`cwd` is where a command really runs, once it has started."""
    home = study.path.absolute().parent
    if isinstance(target, CommandTarget):
        planned = Path(gettempdir(), "prober-empty") if target.empty_folder else target.cwd
        return Launch(cwd or planned or home, {**os.environ, **target.env}, target.command)
    return Launch(home, os.environ)


def context_of(target: TargetSpec) -> Context | None:
    """None where the study does not say, and the command is no agent that we know."""
    if not isinstance(target, SelfLoading):
        return "none"
    if target.context is None and isinstance(target, CommandTarget):
        return profile_of(target.command)
    return target.context


def load_context(context: Context, launch: Launch) -> list[Document]:
    if isinstance(context, ProfileAndFiles):
        return [*load_profile(context.profile, launch), *read_listed(context.files)]
    if isinstance(context, list):
        return list(read_listed(context))
    return [] if context == "none" else load_profile(context, launch)
