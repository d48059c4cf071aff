"""The samples behind the figures. A private one never enters a result."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.metrics.results import OTHER_CAUSE, Cause, ErrorExamples, Example, Reading
from prober.scorer.population import Population
from prober.scorer.stats import Flags, Floats, Ints, count, estimate
from prober.store.folder import RunFolder
from prober.store.frames import tags_of
from prober.store.shown import read_samples
from prober.study.states import state_text

MAX_EXAMPLES = 200
MAX_CONSISTENTLY_WRONG = 20
EXAMPLES_PER_CAUSE = 3
MAX_TAGS = 30
MAX_READINGS = 8
MAX_COLUMNS = 12
MAX_STATE_CHARACTERS = 3000
MAX_ANSWER_CHARACTERS = 300


@dataclass(frozen=True)
class ExamplePicker:
    folder: RunFolder
    population: Population
    causes: dict[str, list[str]]

    def portrait(self, candidate: GradedAnswers, incumbent: GradedAnswers) -> ErrorExamples:
        lost = candidate.wrong & incumbent.right
        rows = _most_confident_first(candidate, lost & ~self.population.private)
        causes = self._causes_of(rows)
        members = {name: causes == name for name in dict.fromkeys([*self.causes, OTHER_CAUSE])}
        picks = {name: rows[flags][:EXAMPLES_PER_CAUSE] for name, flags in members.items()}
        shown = rows[:MAX_EXAMPLES]
        examples = self._examples(np.concatenate([shown, *picks.values()]), candidate, incumbent)
        tags = self._tags(rows).explode().drop_nulls().value_counts()
        return ErrorExamples(
            total=count(lost),
            private=count(lost) - len(rows),
            causes=[
                Cause(
                    name,
                    estimate(count(flags), len(rows), "errors outside private sources"),
                    [examples[row] for row in picks[name]],
                )
                for name, flags in members.items()
            ],
            tags=dict(tags.sort("count", "tags", descending=[True, False]).head(MAX_TAGS).rows()),
            examples=[examples[row] for row in shown],
        )

    def consistently_wrong(self, target_answers: GradedAnswers) -> list[Example]:
        rows = _most_confident_first(
            target_answers, target_answers.agrees & target_answers.wrong & ~self.population.private
        )
        examples = self._examples(rows[:MAX_CONSISTENTLY_WRONG], target_answers, None)
        return [examples[row] for row in rows[:MAX_CONSISTENTLY_WRONG]]

    def changed(self, among: Flags, after: GradedAnswers, before: GradedAnswers, positions: Ints) -> list[Example]:
        """For aligned answers, whose rows are the samples of this run at `positions`. `among` has no private one."""
        rows = _most_confident_first(after, among)[:MAX_EXAMPLES]
        examples = self._examples(rows, after, before, positions)
        return [examples[row] for row in rows]

    def _tags(self, rows: Ints) -> pl.Series:
        return tags_of(self.population.labels["tags"][rows])

    def _causes_of(self, rows: Ints) -> np.ndarray:
        """The first cause that shares a tag with each sample."""
        tags = self._tags(rows).to_frame()
        matches = [
            pl.when(pl.col("tags").list.eval(pl.element().is_in(wanted)).list.any()).then(pl.lit(name))
            for name, wanted in self.causes.items()
            if wanted
        ]
        return tags.with_columns(cause=pl.coalesce(*matches, pl.lit(OTHER_CAUSE)))["cause"].to_numpy()

    def _examples(
        self, rows: Ints, target_answers: GradedAnswers, incumbent: GradedAnswers | None, positions: Ints | None = None
    ) -> dict[int, Example]:
        rows = np.unique(rows)
        places = rows if positions is None else positions[rows]
        samples = read_samples(self.folder, self.population.private, places.tolist())
        found = zip(rows.tolist(), map(samples.__getitem__, places.tolist()), self._causes_of(places), strict=True)
        return {
            row: Example(
                source=stored.source,
                sample=stored.sample,
                stratum=stored.stratum,
                state=_shown(stored.state),
                tags=stored.tags,
                cause=cause,
                confidence=_known(target_answers.confidence, row),
                readings=_readings(row, target_answers, incumbent),
            )
            for row, stored, cause in found
        }


def _most_confident_first(target_answers: GradedAnswers, among: Flags) -> Ints:
    rows = np.flatnonzero(among)
    return rows[np.argsort(-target_answers.confidence[rows], kind="stable")]


def _readings(row: int, target_answers: GradedAnswers, incumbent: GradedAnswers | None) -> list[Reading]:
    wrong = {name: bool(marks.labelled[row] and not marks.right[row]) for name, marks in target_answers.marks.items()}
    readings = []
    for name in sorted(wrong, key=wrong.__getitem__, reverse=True)[:MAX_READINGS]:
        marks = target_answers.marks[name]
        label = marks.labels[row]
        readings.append(
            Reading(
                question=name,
                label=[cut(each) for each in label[:MAX_READINGS]] if isinstance(label, pl.Series) else label,
                answer=_answer(target_answers, name, row),
                confidence=_known(marks.confidence, row),
                wrong=wrong[name],
                incumbent_answer=_answer(incumbent, name, row) if incumbent else None,
            )
        )
    return readings


def _answer(target_answers: GradedAnswers, question: str, row: int) -> str | None:
    value = target_answers.marks[question].values[row]
    return None if value is None else cut(", ".join(value) if isinstance(value, pl.Series) else value)


def _known(figures: Floats, row: int) -> float | None:
    return None if np.isnan(figures[row]) else float(figures[row])


def _shown(state: dict[str, object]) -> dict[str, str]:
    columns = dict(islice(state.items(), MAX_COLUMNS))
    return {
        name: cut(state_text({name: value}), MAX_STATE_CHARACTERS // len(columns))
        for name, value in columns.items()
        if value is not None
    }


def cut(text: str, limit: int = MAX_ANSWER_CHARACTERS) -> str:
    return text if len(text) <= limit else text[:limit] + "…"
