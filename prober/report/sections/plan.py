"""The first screen: one incumbent's plan, for a reader who knows no statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from markupsafe import Markup

from prober.report.render import figures
from prober.report.render.charts import Axis, ChartSeries, Tone, chart, share_axis
from prober.report.render.grid import Cell, Grid, GridRow, absent, brief_rate_cell, figure, heads
from prober.scorer.grading.columns import graded
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import Option, Plan
from prober.study.targets import TRAITS
from prober.wording import Words


@dataclass(frozen=True)
class PlanView:
    score: RunScore
    plan: Plan
    words: Words

    @property
    def tone(self) -> Tone:
        return "muted" if self.plan.action == "keep" else "good"

    @property
    def compared(self) -> bool:
        answered = self.score.targets[self.plan.incumbent].answered
        return bool(answered) and any(ranked.alone for ranked in self.plan.ranking)

    @property
    def instruction(self) -> str:
        return self.words.text(self.plan.instruction.text)

    @property
    def _today(self) -> Cell:
        """An owner knows the model, and perhaps not the study's name for it."""
        name = self.plan.incumbent
        models = [model for model in self.score.targets[name].named_models[:1] if not model.startswith(name)]
        trained = TRAITS[self.score.record.targets[name].kind].trained
        return Cell(self.words("plan.today", name=name), note="" if trained else "".join(models))

    def points(self) -> list[tuple[str, list[str]]]:
        """What it saves, what it risks, how sure we are, and what would change the answer."""
        plan = self.plan
        if plan.instruction.code in ("plan.pilot", "plan.unfinished"):
            return []
        parts = {
            "saves": [plan.saves.text],
            "risks": [risk.text for risk in plan.risks],
            "sure": [plan.assurance.text],
            "would_change": [change.text for change in plan.would_change],
        }
        if self.score.uncompared and plan.action != "keep":
            parts["saves"].append(self.words("plan.uncompared", fields=self.score.uncompared, name=plan.candidate))
        return [(self.words(f"plan.{key}"), list(map(self.words.text, said))) for key, said in parts.items() if said]

    def beside_today(self) -> Grid:
        """The plan's own figures. A plan to keep the incumbent has none but today's."""
        plan, words = self.plan, self.words
        if plan.action == "keep":
            return Grid([], [])
        share = figure(figures.percent(plan.share)), figure(figures.percent(0))
        rows = [GridRow([Cell(words("plan.share", name=plan.candidate)), *share])]
        rows += (GridRow([Cell(title), read(plan), read(plan.today)]) for title, read in self._columns([plan]))
        return Grid([Cell(""), Cell(words("plan.with_plan")), self._today], rows)

    def ranking(self, *, brief: bool = False) -> Grid:
        """Each candidate answering everything, under the incumbent. One that leads the plan alone needs no table.

        A `brief` one keeps to quality and cost, so that it fits a terminal.
        """
        plan, words = self.plan, self.words
        if len(plan.ranking) == 1 and plan.action != "keep":
            return Grid([], [])
        columns = list(self._columns([ranked.alone for ranked in plan.ranking if ranked.alone], monthly=False))
        if brief:
            columns = [columns[0], (words("plan.cost_brief", currency=self.score.currency), columns[1][1])]
        today = [Cell(plan.incumbent) if brief else self._today, *(read(plan.today) for _, read in columns)]
        rows = [GridRow([*today, Cell("")])]
        for ranked in plan.ranking:
            own = (read(ranked.alone) if ranked.alone else figure(figures.UNKNOWN) for _, read in columns)
            saving = ranked.certified.saving if ranked.certified else None
            note = words("plan.saving", share=figures.percent(saving)) if saving and saving > 0 else ""
            good_for = Cell(words.text(ranked.summary.text), note=note)
            cells = [Cell(ranked.candidate), *own, good_for]
            rows.append(GridRow(cells, "chosen" if ranked.chosen else ""))
        last = heads(words, "plan.good_for")
        return Grid([Cell(words("plan.alone")), *(Cell(title) for title, _ in columns), *last], rows)

    def cost_chart(self) -> Markup | None:
        plan, words = self.plan, self.words
        by_accuracy = plan.today.accuracy is not None
        alone = {ranked.candidate: ranked.alone for ranked in plan.ranking}

        def dots(name: str, options: dict[str, Option | None], tone: Tone) -> ChartSeries:
            points, labels, notes = [], [], []
            for label, option in options.items():
                rate = option and (option.accuracy if by_accuracy else option.agreement)
                if option and rate and option.cost_per_1000 is not None:
                    points.append((option.cost_per_1000, rate.share))
                    labels.append(label)
                    notes.append(
                        f"{label}: {figures.rate(rate)}, {figures.money(option.cost_per_1000, self.score.currency)}"
                    )
            return ChartSeries(name if points else "", points, tone, "dots", notes=notes, labels=labels)

        candidates = dots(words("plan.alone"), alone, "first")
        if len(candidates.points) < 2:
            return None
        series = [candidates, dots(self._today.text, {plan.incumbent: plan.today}, "second")]
        if plan.action == "cascade":
            series.append(dots(words("plan.with_plan"), {words("plan.title"): plan}, "good"))
        x = Axis(words("plan.cost", currency=self.score.currency), 0)
        y = share_axis(words("plan.accuracy" if by_accuracy else "plan.agreement"), low=None, high=None)
        return chart(words("plan.chart"), series, x, y, language=words.language)

    def _columns(
        self, options: list[Option], *, monthly: bool = True
    ) -> Iterator[tuple[str, Callable[[Option], Cell]]]:
        """The figures that at least one side has. Cost always shows, since not knowing it matters."""
        words, currency, known = self.words, self.score.currency, [*options, self.plan.today]

        def money(amount: float | None) -> Cell:
            return absent(words, "plan.unknown") if amount is None else figure(figures.money(amount))

        if any(option.accuracy for option in known):
            several = len(graded(self.score.questions)) > 1
            yield (
                words("plan.all_right" if several else "plan.accuracy"),
                lambda option: brief_rate_cell(option.accuracy),
            )
        else:
            yield words("plan.agreement"), lambda option: brief_rate_cell(option.agreement)
        if monthly and any(option.monthly_cost is not None for option in known):
            yield words("plan.monthly_cost", currency=currency), lambda option: money(option.monthly_cost)
        yield words("plan.cost", currency=currency), lambda option: money(option.cost_per_1000)
        if any(option.p95_ms is not None for option in known):
            yield words("plan.p95"), lambda option: figure(figures.duration(option.p95_ms))


def plan_views(score: RunScore, words: Words) -> list[PlanView]:
    """A plan with nothing measured behind it is left to the verdicts, while another has something."""
    views = [PlanView(score, plan, words) for plan in score.plans.values()]
    return [view for view in views if view.compared] or views
