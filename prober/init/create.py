"""Writing a new study's folder: whole, checked, and never over anything."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from prober.errors import InputError, Problem
from prober.files.text import refusal
from prober.init.infer_questions import safe_name
from prober.init.labelled import from_labelled
from prober.init.logs.study import from_traffic
from prober.init.logs.traffic import read_traffic
from prober.init.options import InitOptions
from prober.init.split import SAMPLES
from prober.init.template import study_text
from prober.study.bundled import corpus_path
from prober.study.cards import card_path
from prober.study.load import STUDY_FILE, load_spec
from prober.study.lock import lock_path
from prober.study.targets import LocalTarget
from prober.wording import say


def copy_bundled(folder: Path) -> list[str]:
    """Gives back what to tell the user."""
    study = corpus_path() / "intent" / STUDY_FILE
    spec = load_spec(study)
    sources = [source.path for source in spec.sources.values()]
    examples = [target.examples for target in spec.targets.values() if isinstance(target, LocalTarget)]
    companions = [lock_path(study), study.with_name("criteria.md"), spec.corrections, *map(card_path, sources)]
    with _drafting(folder) as scratch:
        for file in {file for file in (study, *sources, *examples, *companions) if file and file.exists()}:
            shutil.copyfile(file, scratch / file.name)
    return [say("init.copied_bundled", name=spec.name), _next(folder)]


def create_from_file(folder: Path, options: InitOptions) -> list[str]:
    """Gives back what to tell the user."""
    with _drafting(folder) as scratch:
        traffic = read_traffic(options)
        draft = from_traffic(scratch, traffic) if traffic else from_labelled(scratch, options)
        text = study_text(safe_name(folder.resolve().name, "study"), draft)
        (scratch / STUDY_FILE).write_text(text, encoding="utf-8", newline="\n")
        try:
            load_spec(scratch / STUDY_FILE)
        except InputError as error:
            raise InputError(*(Problem(options.file, p.place, p.cause) for p in error.problems)) from None
    copied = say("init.copied_private" if draft.private else "init.copied", folder=(folder / SAMPLES).parent)
    needs = [] if draft.runnable else [say("init.add_a_candidate", study=folder / STUDY_FILE)]
    return [*draft.told, copied, *needs, _next(folder)]


def _next(folder: Path) -> str:
    return say("init.next", study=shlex.quote(str(folder / STUDY_FILE)))


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """A scratch folder whose contents move into `folder` if all goes well."""
    if folder.exists() and not folder.is_dir():
        raise refusal(folder, say("init.folder_is_file"))
    if (folder / STUDY_FILE).exists():
        raise refusal(folder / STUDY_FILE, say("init.exists"))
    with TemporaryDirectory() as scratch:
        yield Path(scratch)
        moves = {entry: folder / entry.name for entry in sorted(Path(scratch).iterdir())}
        # A lock left by another study would claim this one.
        claimed = dict.fromkeys([*moves.values(), lock_path(folder / STUDY_FILE)])
        if taken := [path for path in claimed if path.exists() or path.is_symlink()]:
            raise InputError(*(Problem(path, "", say("init.exists")) for path in taken))
        folder.mkdir(parents=True, exist_ok=True)
        for entry, destination in moves.items():
            shutil.move(entry, destination)
