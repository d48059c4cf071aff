"""The engineer's part: which labels are worst, and the rows behind them."""

from dataclasses import dataclass

import orjson
from jinja2.filters import do_urlencode
from markupsafe import Markup

from prober.report.render import figures
from prober.report.render.grid import Cell, Grid, GridRow, brief_rate_cell, figure, heads
from prober.scorer.metrics.review import Review
from prober.scorer.results import RunScore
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
        return any(
            each.count for name in self.names() for own in self.score.targets[name].labels.values() for each in own
        )

    def label_tables(self, name: str) -> list[tuple[str, Grid]]:
        """By question, each label's figures for this target and its incumbent, worst first."""
        words, listed = self.words, self.review.targets[name]
        sides = [name, *filter(None, [listed.incumbent])]
        head = heads(words, "label", "record.samples")
        head += [Cell(words(f"review.{key}"), side) for key in ("recall", "precision") for side in sides]
        tables = []
        for question, own in self.score.targets[name].labels.items():
            by_label = [
                {each.label: each for each in self.score.targets[side].labels.get(question, [])} for side in sides
            ]
            rows = []
            for each in (each for each in own if each.count):
                scores = [side.get(each.label) for side in by_label]
                filters = {"target": name, "question": question, "label": each.label, "model": "target"}
                link = "#rows?" + do_urlencode(filters)
                rates = [
                    brief_rate_cell(getattr(score, key, None)) for key in ("recall", "precision") for score in scores
                ]
                rows.append(
                    GridRow(
                        [Cell(each.label, link=link if listed.rows else ""), figure(figures.count(each.count)), *rates]
                    )
                )
            if rows:
                tables.append((question, Grid(head, rows)))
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
