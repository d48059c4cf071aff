"""Holding a reviewed build to its limits, and writing the corpus, its disputes and its card."""

from hashlib import sha256
from pathlib import Path

from prober.builder.card import make_card
from prober.builder.pipeline import Build
from prober.builder.recipe import Recipe
from prober.builder.rows import corpus_lines, dispute_lines
from prober.builder.tally import Tally
from prober.errors import ProberError
from prober.files.text import read_text, refusal, replace_file
from prober.study.lock import read_lock
from prober.wording import say


class FailedBuildError(ProberError):
    exit_status = 1


def publish(build: Build, figures: Tally, *, accept_disputes: bool, accept_quotas: bool, replace: bool) -> list[Path]:
    recipe = build.recipe
    deviations = _hold_to_limits(build, figures, accept_disputes, accept_quotas)
    files = {recipe.spec.output: corpus_lines(build), recipe.disputed_path: dispute_lines(build)}
    changed = [path for path, content in files.items() if path.exists() and read_text(path, 2**32) != content.decode()]
    if not replace:
        for path in changed:
            _refuse_to_lose(recipe, path)
    card = make_card(build, figures, deviations, {path.name: sha256(data).hexdigest() for path, data in files.items()})
    # The card goes first, so that a corpus is never found without its deviations.
    files = {recipe.card_path("json"): card.to_json(), recipe.card_path("md"): card.to_markdown()} | files
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, [content])
    return list(reversed(files))


def _hold_to_limits(build: Build, figures: Tally, accept_disputes: bool, accept_quotas: bool) -> list[str]:
    """The deviations that the corpus will carry."""
    deviations: list[str] = []
    if not build.candidates:
        raise FailedBuildError(say("corpus.limit.none_screened"))
    if failure := figures.dispute_failure:
        if not accept_disputes:
            raise FailedBuildError(say("corpus.limit.mend", failure=failure))
        deviations.append(say("corpus.limit.kept", failure=failure))
    if not build.agreed:
        raise FailedBuildError(say("corpus.limit.none_agreed"))
    # Losing that many to disputes bends the quotas, so the one choice covers both.
    if figures.quota_failures and not (accept_quotas or deviations):
        advice = say("corpus.limit.top_up")
        raise FailedBuildError("\n".join([*figures.quota_failures, advice]))
    name = build.recipe.spec.output.name
    return [
        say("corpus.limit.deviation", name=name, text=deviation) for deviation in (*deviations, *figures.quota_failures)
    ]


def _refuse_to_lose(recipe: Recipe, path: Path) -> None:
    """A file may be written over only if an earlier build made it, and it has been neither edited nor frozen."""
    lock = read_lock(recipe.study_path, recipe.study)
    frozen = [source.path for name, source in recipe.study.sources.items() if lock and name in lock.sources]
    if any(source.resolve() == path.resolve() for source in frozen):
        cause = say("corpus.file.frozen")
        raise refusal(path, cause)
    card = recipe.card_path("json")
    if not card.exists() or sha256(read_text(path, 2**32).encode()).hexdigest() not in read_text(card):
        raise refusal(path, say("corpus.file.edited"))
