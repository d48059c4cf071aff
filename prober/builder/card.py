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
from prober.study.sentences import chinese_of, english, restored
from prober.targets.prompts import as_text
from prober.text import printable
from prober.wording import say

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
    deviations: list[str]  # in English
    chinese: dict[str, str]  # the same, for a Chinese report
    sha256: dict[str, str]
    seed: int
    repeatable_words: int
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
        deviations=list(map(english, deviations)),
        chinese=chinese_of(deviations),
        sha256=sha256,
        seed=spec.seed,
        repeatable_words=spec.repeatable_words,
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
    key, share = ("corpus.rate.share", rate.hits / rate.total) if rate.total else ("corpus.rate.plain", None)
    return say(key, hits=rate.hits, total=rate.total, of=say(f"corpus.of.{rate.of}"), share=share)


def outcomes(counts: dict[str, Rate]) -> dict[str, Rate]:
    return {say(f"corpus.outcome.{name}"): rate for name, rate in counts.items()}


def _sections(card: Card) -> Iterator[str]:
    figures = card.figures
    yield f"# {_text(card.corpus)}"
    yield say("corpus.card.opening", samples=figures.counts["agreed"].hits, prompts=card.prompts, seed=card.seed)
    if card.notes:
        yield _bullets(card.notes)
    yield say("corpus.heading.deviations")
    yield _bullets(restored(line, card.chinese) for line in card.deviations) or say("corpus.card.none")

    yield say("corpus.heading.counts")
    rejections = {say("corpus.card.rejected", reason=reason): rate for reason, rate in figures.rejections.items()}
    yield _rates("outcomes", outcomes(figures.counts) | rejections)
    sizes = ((size.stratum, size.wanted, size.planned, size.agreed) for size in figures.sizes)
    yield _table("sizes", sizes)

    yield say("corpus.heading.quotas")
    yield say("corpus.card.quotas", limit=float(MAX_DRIFT))
    yield _table(
        "quotas",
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

    yield say("corpus.heading.style")
    yield say(
        "corpus.card.lengths",
        quartiles=card.planned_quartiles,
        origin=say(f"corpus.origin.{card.quartiles_from}"),
        within=show_rate(figures.within_planned_length),
    )
    if card.repeatable_words:
        yield say("corpus.card.repeats", words=card.repeatable_words)
    measures = [say(f"corpus.measure.{name}") for name in ("count", "length", "punctuated", "with_particle")]
    yield _table("style", zip(measures, _style(figures.style), _style(card.anchor), strict=True))

    yield say("corpus.heading.disputes")
    yield say("corpus.card.disputes", limit=float(MAX_DISPUTED))
    yield _rates("labels", figures.disputes_by_label)

    yield say("corpus.heading.personas")
    disputed = {name: show_rate(rate) for name, rate in figures.disputes_by_persona.items()}
    personas = (
        (name, card.voices[name], rate.hits, disputed.get(name, say("corpus.card.not_applicable")))
        for name, rate in figures.personas.items()
    )
    yield _table("personas", personas)

    yield from _makers(card)
    yield say("corpus.heading.files")
    yield _table("files", card.sha256.items())


def _makers(card: Card) -> Iterator[str]:
    yield say("corpus.heading.makers")
    yield _table(
        "makers",
        (
            (
                role,
                maker.description or "",
                maker.kind,
                ", ".join(maker.models) or say("corpus.card.not_reported"),
                *(_figure(tokens, ",.0f") for tokens in (maker.input_tokens, maker.output_tokens)),
                _figure(maker.cost, ".4f"),
            )
            for role, maker in ((say("corpus.card.writer"), card.writer), (say("corpus.card.reviewer"), card.reviewer))
        ),
        currency=card.currency,
    )
    if card.same_model:
        yield say("corpus.card.same_model")
    yield say("corpus.card.kinds")
    disputed = {name: show_rate(rate) for name, rate in card.figures.disputes_by_kind.items()}
    yield _table(
        "kinds", ((*kind, disputed.get(kind[0], say("corpus.card.not_applicable"))) for kind in card.briefs.items())
    )
    yield say("corpus.card.writer_prompt")
    yield _fenced(card.writer.prompt)
    yield say("corpus.card.reviewer_prompt")
    yield _fenced(card.reviewer.prompt)


def _style(style: Style | None) -> tuple[object, ...]:
    if style is None:
        return (say("corpus.card.no_anchor"),) * 4
    return (
        style.count,
        ", ".join(map(str, style.quartiles)),
        show_rate(style.punctuated),
        show_rate(style.with_particle),
    )


def _figure(value: SupportsFloat | None, form: str) -> str:
    return say("corpus.card.unknown") if value is None else format(float(value), form)


def _text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(str(value).split()), 5000))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _rates(name: str, rates: dict[str, Rate]) -> str:
    return _table(name, ((key, show_rate(rate)) for key, rate in rates.items()))


def _table(name: str, rows: Iterable[Iterable[object]], **values: object) -> str:
    header = say(f"corpus.columns.{name}", **values).split("|")
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in (header, ["---"] * len(header), *rows))
