"""Scoring a run folder. It reads nothing else and writes nothing, so it is safe while the run goes on."""

from pathlib import Path

import numpy as np

from prober.errors import InputError, Problem
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.grading.columns import graded
from prober.scorer.loading import GradedRun
from prober.scorer.metrics.accuracy import accuracy, confidence_rates, metrics
from prober.scorer.metrics.error_examples import ExamplePicker
from prober.scorer.metrics.results import Bar, Metrics, TargetScore, Tick
from prober.scorer.metrics.timeline import read_timelines
from prober.scorer.metrics.usage import TargetUsage, histograms, total
from prober.scorer.population import grouped, rows_of
from prober.scorer.results import Corrected, Record, RunScore
from prober.scorer.stats import Flags
from prober.scorer.verdict.gates import Pairing
from prober.scorer.verdict.judgement import Judgement, judge, verdict
from prober.scorer.verdict.threshold import curve
from prober.study.gates import Gates
from prober.text import suggest


def score_run(path: Path | str, gates: Gates | None = None) -> RunScore:
    """Other `gates` than those stored before the run mark the score as post hoc."""
    run = GradedRun.read(Path(path))
    study = run.manifest.study
    gates = gates or study.gates
    pooled = gates.pooled(study.questions)
    if pooled is not None and pooled not in graded(study.questions):
        cause = f"this run grades no question {pooled!r}; {suggest(pooled, graded(study.questions))}"
        raise InputError(Problem(path, "gates.pooled_question", cause))
    post_hoc = gates != study.gates
    picker = ExamplePicker(run.folder, run.population, study.report.causes)
    bars = histograms({name: _within(usage, run.population.test).latencies() for name, usage in run.usages.items()})
    timelines = read_timelines(run.folder.log_path)
    corrected = _corrected(run, gates) if run.manifest.corrections else None
    return RunScore(
        name=study.name,
        language=study.report.language,
        currency=study.currency,
        questions=study.questions,
        pooled_question=pooled,
        gates=gates,
        post_hoc=post_hoc,
        targets={
            name: _target(run, target_answers, gates, picker, bars.get(name, []), timelines.get(name, []))
            for name, target_answers in run.graded_targets.items()
        },
        verdicts={
            name: verdict(each, run.usages, picker, post_hoc=post_hoc, corrected=corrected)
            for name, each in _judgements(run, run.graded_targets, gates).items()
        },
        guard=run.guard,
        corrected=corrected,
        record=_record(run),
    )


def _judgements(run: GradedRun, graded_targets: dict[str, GradedAnswers], gates: Gates) -> dict[str, Judgement]:
    pooled, gated = gates.pooled(run.manifest.study.questions), run.sources("test", "anchor")
    return {
        name: judge(
            Pairing(target_answers, graded_targets[target_answers.record.replaces], run.population, gates, pooled),
            run.guard,
            gated,
        )
        for name, target_answers in graded_targets.items()
        if target_answers.record.replaces in graded_targets
    }


def _within(usage: TargetUsage, among: Flags) -> TargetUsage:
    return usage if among.all() else TargetUsage(usage.rows.filter(among[usage.rows["position"].to_numpy()]))


def _target(
    run: GradedRun,
    target_answers: GradedAnswers,
    gates: Gates,
    picker: ExamplePicker,
    bars: list[Bar],
    timeline: list[Tick],
) -> TargetScore:
    population, usage = run.population, run.usages[target_answers.name]

    def measure(among: Flags) -> tuple[Metrics, dict[str, Metrics]]:
        own = _within(usage, among)
        codes = population.stratum[own.rows["position"].to_numpy()]
        trials = {population.strata[code]: rows for code, rows in grouped(codes, np.ones(len(codes), bool))}
        parts = {
            stratum: metrics(target_answers, TargetUsage(own.rows[trials.get(stratum, np.empty(0, int))]), rows, gates)
            for stratum, rows in population.by_stratum(among).items()
        }
        del codes, trials  # the whole comes last and alone, because it takes the most memory
        return metrics(target_answers, own, rows_of(among), gates), parts

    sources = {name: measure(population.source == code) for code, name in enumerate(run.manifest.sources)}
    tested = run.sources("test")
    overall, strata = sources[tested[0]] if len(tested) == 1 else measure(population.test)
    return TargetScore(
        **vars(overall),
        status=target_answers.status,
        pilot=target_answers.pilot,
        has_confidence=target_answers.has_confidence,
        strata=strata,
        sources={name: whole for name, (whole, _) in sources.items()},
        source_strata={name: parts for name, (_, parts) in sources.items() if parts},
        total_cost=total(usage.rows["cost"]),
        unplanned=run.trials_on_disk.get(target_answers.name, 0)
        - sum(target_answers.record.passes)
        + target_answers.pending_trials,
        models=usage.models(),
        unavailable_reasons=usage.reasons(),
        curve=curve(target_answers, population.test),
        latency_histogram=bars,
        timeline=timeline,
        consistently_wrong_examples=picker.consistently_wrong(target_answers),
    )


def _corrected(run: GradedRun, gates: Gates) -> Corrected:
    graded_targets, corrections = run.corrected_targets, run.manifest.corrections
    rows = np.flatnonzero(run.population.test)
    judgements = _judgements(run, graded_targets, gates)
    return Corrected(
        total=len(corrections),
        corrections=[each for each in corrections if not run.manifest.sources[each.source].private],
        accuracy={
            name: {question: accuracy(marks, rows) for question, marks in target_answers.marks.items()}
            for name, target_answers in graded_targets.items()
        },
        confident_errors={
            name: confidence_rates(target_answers, rows, gates).confident_errors
            for name, target_answers in graded_targets.items()
        },
        decisions={name: each.ruling.decision for name, each in judgements.items()},
        thresholds={name: each.threshold for name, each in judgements.items()},
    )


def _record(run: GradedRun) -> Record:
    manifest, population = run.manifest, run.population
    return Record(
        sources=manifest.sources,
        strata={
            name: {stratum: len(rows) for stratum, rows in population.by_stratum(population.source == code).items()}
            for code, name in enumerate(manifest.sources)
        },
        targets=manifest.targets,
        labels_sha256=manifest.labels_sha256,
        frozen=manifest.frozen,
        seed=manifest.study.seed,
        sittings=manifest.sittings,
        deviations=manifest.deviations,
        declared_difference=manifest.study.declared_difference,
    )
