"""The engineer's part: which labels are worst, and the rows behind them."""

from dataclasses import dataclass

import orjson
from jinja2.filters import do_urlencode
from markupsafe import Markup

from prober.report.render import figures
from prober.report.render.grid import Cell, Grid, GridRow, brief_rate_cell, figure, heads
from prober.scorer.metrics.review import Review
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import LabelAgreement
from prober.wording import Words


@dataclass(frozen=True)
class ReviewView:
    score: RunScore
    review: Review
    words: Words

    def names(self) -> list[str]:
        """In the order of the plans' rankings."""
        ranked = (each.candidate for plan in self.score.plans.values() for each in plan.ranking)
        return [name for name in dict.fromkeys([*ranked, *self.review.targets]) if name in self.review.targets]

    def has_labels(self) -> bool:
        return any(self.label_tables(name) for name in self.names())

    def private_note(self) -> str:
        """Says how to see the rows, when there are some and none can be listed."""
        targets = self.review.targets.values()
        hidden = any(each.private for each in targets) and not any(each.rows for each in targets)
        return self.words("review.all_private") if hidden else ""

    def label_tables(self, name: str) -> list[tuple[str, Grid]]:
        """By question, each label's figures for this target and its incumbent, worst first."""
        return list((self._recall_tables(name) | self._agreement_tables(name)).items())

    def label_intros(self) -> list[str]:
        kinds = {"labels.intro": self._recall_tables, "labels.agreement_intro": self._agreement_tables}
        intros = [self.words(key) for key, tables in kinds.items() if any(map(tables, self.names()))]
        return intros + [self.words("labels.linked")] * any(each.rows for each in self.review.targets.values())

    def _label_cell(self, name: str, question: str, label: str, model: str) -> Cell:
        link = "#rows?" + do_urlencode({"target": name, "question": question, "label": label, "model": model})
        return Cell(label, link=link if self.review.targets[name].rows else "")

    def _agreement_tables(self, name: str) -> dict[str, Grid]:
        """For the questions that the sources label too little to give a recall."""
        if (verdict := self.score.verdicts.get(name)) is None:
            return {}
        words, counts = self.words, ("losses", "wins", "unknown")
        names = {"candidate": name, "incumbent": verdict.incumbent}
        head = [Cell(words("label")), Cell(words("labels.same", **names))]
        head += [Cell(words(f"agreement.{key}", **names)) for key in counts]

        def row(question: str, each: LabelAgreement) -> GridRow:
            tally = (figure(figures.count(getattr(each, key))) for key in counts)
            return GridRow([self._label_cell(name, question, each.label, "differ"), brief_rate_cell(each.same), *tally])

        return {q: Grid(head, [row(q, each) for each in own]) for q, own in verdict.label_agreement.items() if own}

    def _recall_tables(self, name: str) -> dict[str, Grid]:
        words, listed = self.words, self.review.targets[name]
        sides = [name, *filter(None, [listed.incumbent])]
        head = heads(words, "label", "record.samples")
        head += [Cell(words(f"review.{key}"), side) for key in ("recall", "precision") for side in sides]
        tables = {}
        for question, own in self.score.targets[name].labels.items():
            by_label = [
                {each.label: each for each in self.score.targets[side].labels.get(question, [])} for side in sides
            ]
            rows = []
            for each in (each for each in own if each.count):
                scores = [side.get(each.label) for side in by_label]
                rates = [
                    brief_rate_cell(getattr(score, key, None)) for key in ("recall", "precision") for score in scores
                ]
                label = self._label_cell(name, question, each.label, "target")
                rows.append(GridRow([label, figure(figures.count(each.count)), *rates]))
            if rows:
                tables[question] = Grid(head, rows)
        return tables

    def data(self, limit: int) -> Markup:
        """The rows as JSON for the page's script, safe inside a script element."""
        words, targets = self.words, {}
        for name in self.names():
            listed = self.review.targets[name]
            rows = listed.rows[:limit]
            notes = [
                words("review.private", count=listed.private) if listed.private else "",
                words("review.cut", count=len(rows), total=listed.total - listed.private)
                if len(rows) < listed.total - listed.private
                else "",
            ]
            sides = {"target": name, "incumbent": listed.incumbent}
            models = {key: words("review.wrong", name=side) for key, side in sides.items() if side}
            if listed.incumbent:
                models |= {
                    "lost": words("review.only_wrong", name=name),
                    "won": words("review.only_wrong", name=listed.incumbent),
                    "differ": words("review.differ"),
                }
            targets[name] = {
                "name": name,
                "incumbent": listed.incumbent,
                "rows": rows,
                "note": words.sentences(*notes),
                "models": models,
            }
        shown = {row.position for name in targets for row in self.review.targets[name].rows[:limit]}
        samples = {position: sample for position, sample in self.review.samples.items() if position in shown}
        data = {"targets": list(targets.values()), "samples": samples, "words": words.section("rows")}
        written = orjson.dumps(data, default=list, option=orjson.OPT_NON_STR_KEYS).decode()
        return Markup(written.replace("<", "\\u003c"))
