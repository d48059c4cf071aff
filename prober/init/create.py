"""Writing a new study's folder: whole, checked, and never over anything."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from prober.errors import InputError, Problem
from prober.files.git import check_kept_from_git
from prober.files.problems import ProblemList, counted, first_few
from prober.files.tables import guessed_encoding
from prober.files.text import refusal
from prober.init.infer_questions import Inferred, infer_questions, lookalikes, rare_labels, safe_name
from prober.init.infer_state import infer_state
from prober.init.options import InitOptions
from prober.init.split import SAMPLES, write_split
from prober.init.survey import Survey, survey_file
from prober.init.template import study_text
from prober.study.bundled import corpus_path
from prober.study.load import STUDY_FILE, card_path, load_spec
from prober.study.lock import lock_path
from prober.study.targets import LocalTarget

EXISTS = "already exists, and init never overwrites; choose another folder"


def copy_bundled(folder: Path) -> list[str]:
    """Gives back what to tell the user."""
    study = corpus_path() / "intent" / STUDY_FILE
    spec = load_spec(study)
    sources = [source.path for source in spec.sources.values()]
    examples = [target.examples for target in spec.targets.values() if isinstance(target, LocalTarget)]
    companions = [lock_path(study), study.with_name("criteria.md"), spec.corrections, *map(card_path, sources)]
    with _drafting(folder) as draft:
        for file in {study, *sources, *examples, *(file for file in companions if file and file.exists())}:
            shutil.copyfile(file, draft / file.name)
    return [f"Copied the bundled study, {spec.name}. Its samples are model-written and model-labelled."]


def create_from_file(folder: Path, request: InitOptions) -> list[str]:
    """Gives back what to tell the user."""
    findings = ProblemList()
    with _drafting(folder) as draft:
        survey = survey_file(request)
        questions, state = infer_questions(request, survey), infer_state(request, survey.sampled)
        text = study_text(safe_name(folder.resolve().name, "study"), request, survey.id_column, state, questions)
        (draft / STUDY_FILE).write_text(text, encoding="utf-8", newline="\n")
        try:
            load_spec(draft / STUDY_FILE)
        except InputError as error:
            raise InputError(*(Problem(request.file, p.place, p.cause) for p in error.problems)) from None
        if request.private:
            check_kept_from_git(request.file, findings)
        samples, examples = write_split(draft, request, survey, state, questions, findings)
    encoding = request.encoding or guessed_encoding(request.file)
    return [
        f"Read {request.file.name}{f' as {encoding}' if encoding else ''}: {counted(samples, 'sample')}, "
        f"and {counted(examples, 'example')} to train the local targets.",
        *findings.notices,
        *(f"Question {name}: {_described(question, survey)}." for name, question in questions.items()),
        f"Targets see: {', '.join(state.columns)}." + (" --state chooses others." if state.left_out else ""),
        *(f"Left out: {column} ({why})." for column, why in state.left_out.items()),
        *(
            []
            if survey.has_ids
            else ["Ids are the rows' positions, from 1. To match a log's ids, name them with --id."]
        ),
        f"Your rows are copied to {(folder / SAMPLES).parent}, which git is told to ignore.",
    ]


def _described(question: Inferred, survey: Survey) -> str:
    if question.type == "noul":
        return "yes or no"
    doubts = [f"; {' and '.join(map(repr, group))} are kept apart" for group in lookalikes(question)]
    if rare := rare_labels(question, survey.labels[str(question.label)]):
        doubts.append(f"; in one row only, so perhaps a slip: {first_few(map(repr, rare))}")
    return counted(len(question.criteria), "option" if question.type == "choice" else "level") + "".join(doubts)


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """A scratch folder whose contents move into `folder` if all goes well."""
    if folder.exists() and not folder.is_dir():
        raise refusal(folder, "this is a file; init needs a folder, and takes your data with --from")
    if (folder / STUDY_FILE).exists():
        raise refusal(folder / STUDY_FILE, EXISTS)
    with TemporaryDirectory() as scratch:
        yield Path(scratch)
        moves = {entry: folder / entry.name for entry in sorted(Path(scratch).iterdir())}
        # A lock left by another study would claim this one.
        claimed = dict.fromkeys([*moves.values(), lock_path(folder / STUDY_FILE)])
        if taken := [path for path in claimed if path.exists() or path.is_symlink()]:
            raise InputError(*(Problem(path, "", EXISTS) for path in taken))
        folder.mkdir(parents=True, exist_ok=True)
        for entry, destination in moves.items():
            shutil.move(entry, destination)
