"""The data card: how a corpus was made, for people in Markdown and for programs in JSON."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import SupportsFloat

import orjson

from prober.builder.pipeline import Build
from prober.builder.spec import Reviewer
from prober.builder.stages import Stage
from prober.builder.style import Style
from prober.builder.tally import MAX_DISPUTED, MAX_DRIFT, Tally
from prober.records import Rate
from prober.targets.prompts import as_text
from prober.text import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&]|(?<!\w)_|_(?!\w)")


@dataclass(frozen=True)
class Maker:
    description: str | None
    kind: str
    models: list[str]
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    prompt: str


@dataclass(frozen=True)
class Card:
    corpus: str
    notes: list[str]
    deviations: list[str]
    sha256: dict[str, str]
    seed: int
    prompts: int
    figures: Tally
    planned_quartiles: tuple[int, int, int]
    quartiles_from: str
    anchor: Style | None
    currency: str
    writer: Maker
    reviewer: Maker
    same_model: bool | None
    briefs: dict[str, str]
    voices: dict[str, str]

    def to_json(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    def to_markdown(self) -> bytes:
        return ("\n\n".join(_sections(self)) + "\n").encode()


def make_card(build: Build, figures: Tally, deviations: list[str], sha256: dict[str, str]) -> Card:
    recipe, spec = build.recipe, build.recipe.spec
    assert build.writer and build.reviewer
    both_named = build.writer.models and build.reviewer.models
    return Card(
        corpus=spec.output.name,
        notes=spec.notes,
        deviations=deviations,
        sha256=sha256,
        seed=spec.seed,
        prompts=len({candidate.item.prompt for candidate in build.agreed}),
        figures=figures,
        planned_quartiles=recipe.quartiles,
        quartiles_from=recipe.quartiles_from,
        anchor=recipe.anchor,
        currency=recipe.study.currency,
        writer=_maker(spec.writer, build.writer),
        reviewer=_maker(spec.reviewer, build.reviewer),
        same_model=not set(build.writer.models).isdisjoint(build.reviewer.models) if both_named else None,
        briefs={
            name: f"{as_text(recipe.labels[name])} {kind.brief or ''}".rstrip() for name, kind in spec.kinds.items()
        },
        voices={name: persona.voice for name, persona in spec.personas.items()},
    )


def _maker(role: Reviewer, stage: Stage) -> Maker:
    usage = stage.usage
    return Maker(
        role.description,
        role.target.kind,
        stage.models,
        usage.input_tokens,
        usage.output_tokens,
        usage.cost,
        stage.prompt,
    )


def show_rate(rate: Rate) -> str:
    return f"{rate.hits:,} of {rate.total:,} {rate.of}" + (f" ({rate.hits / rate.total:.1%})" if rate.total else "")


def _sections(card: Card) -> Iterator[str]:
    figures = card.figures
    yield f"# {_text(card.corpus)}"
    yield (
        f"{figures.counts['agreed'].hits:,} samples for {card.prompts:,} prompts, made by `prober corpus build` with "
        f"seed {card.seed}. Each label was fixed before its text was written, and confirmed by one blind review. "
        "Replies on which the two differed were left out, so the corpus is less ambiguous than real traffic may be."
    )
    if card.notes:
        yield _bullets(card.notes)
    yield "## Deviations"
    yield _bullets(card.deviations) or "None."

    yield "## Counts"
    rejections = {f"rejected: {reason}": rate for reason, rate in figures.rejections.items()}
    yield _rates("Outcome", "Count", figures.counts | rejections)
    sizes = ((size.stratum, size.wanted, size.planned, size.agreed) for size in figures.sizes)
    yield _table(("Stratum", "Wanted", "Planned", "Agreed"), sizes)

    yield "## Quotas"
    limit = f"{float(MAX_DRIFT):.0%}"
    yield f"Shares are of the stratum's agreed samples. Deviation is relative to the quota; the limit is {limit}."
    yield _table(
        ("Stratum", "Kind", "Planned", "Agreed", "Share", "Quota", "Deviation"),
        (
            (
                q.stratum,
                q.kind,
                q.planned,
                q.agreed.hits,
                _figure(q.agreed.value, ".1%"),
                f"{q.share:.1%}",
                _figure(q.drift, "+.1%"),
            )
            for q in figures.quotas
        ),
    )

    yield "## Length and style"
    quartiles = ", ".join(map(str, card.planned_quartiles))
    yield (
        f"Planned quartiles: {quartiles} characters ({card.quartiles_from}). "
        f"Within their planned length: {show_rate(figures.within_planned_length)}."
    )
    measures = ("Messages", "Length: P25, median, P75", "With punctuation", "With a particle")
    yield _table(("", "Corpus", "Anchor"), zip(measures, _style(figures.style), _style(card.anchor), strict=True))

    yield "## Disputes"
    yield f"By the intended label, whichever question was disputed. The limit is {float(MAX_DISPUTED):.0%} over all."
    yield _rates("Label", "Disputed", figures.disputes_by_label)

    yield "## Personas"
    disputed = {name: show_rate(rate) for name, rate in figures.disputes_by_persona.items()}
    personas = (
        (name, card.voices[name], rate.hits, disputed.get(name, "n/a")) for name, rate in figures.personas.items()
    )
    yield _table(("Persona", "Voice", "Samples", "Disputed"), personas)

    yield from _makers(card)
    yield "## Files"
    yield _table(("File", "sha256"), card.sha256.items())


def _makers(card: Card) -> Iterator[str]:
    yield "## Writer and reviewer"
    yield _table(
        ("Role", "Description", "Target", "Model", "Input tokens", "Output tokens", f"Cost, {card.currency}"),
        (
            (
                role,
                maker.description or "",
                maker.kind,
                ", ".join(maker.models) or "not reported",
                *(_figure(tokens, ",.0f") for tokens in (maker.input_tokens, maker.output_tokens)),
                _figure(maker.cost, ".4f"),
            )
            for role, maker in (("Writer", card.writer), ("Reviewer", card.reviewer))
        ),
    )
    if card.same_model:
        yield "The same model wrote and reviewed, in separate calls, so the review shares the writer's blind spots."
    yield "The writer was given a context, a persona, a length and one of these kinds:"
    yield _table(("Kind", "Labels and brief"), card.briefs.items())
    yield "The writer's prompt:"
    yield _fenced(card.writer.prompt)
    yield "The reviewer was given the context and the text, and this prompt:"
    yield _fenced(card.reviewer.prompt)


def _style(style: Style | None) -> tuple[object, ...]:
    if style is None:
        return ("no anchor",) * 4
    return (
        style.count,
        ", ".join(map(str, style.quartiles)),
        show_rate(style.punctuated),
        show_rate(style.with_particle),
    )


def _figure(value: SupportsFloat | None, form: str) -> str:
    return "unknown" if value is None else format(float(value), form)


def _text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(str(value).split()), 5000))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _rates(name: str, figure: str, rates: dict[str, Rate]) -> str:
    return _table((name, figure), ((key, show_rate(rate)) for key, rate in rates.items()))


def _table(header: tuple[str, ...], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in (header, ["---"] * len(header), *rows))
