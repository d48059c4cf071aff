"""Scoring a run folder. It reads nothing else and changes no record, so it is safe while the run goes on."""

import ctypes
import sys
from pathlib import Path

import numpy as np

from prober.errors import InputError, Problem
from prober.guard.context.snapshot import ContextSnapshot, snapshot_path
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.loading import GradedRun
from prober.scorer.metrics.accuracy import accuracy, confidence_rates, metrics
from prober.scorer.metrics.error_examples import ExamplePicker
from prober.scorer.metrics.labels import label_scores
from prober.scorer.metrics.results import Bar, Metrics, TargetScore, Tick
from prober.scorer.metrics.review import Review, review
from prober.scorer.metrics.timeline import read_timelines
from prober.scorer.metrics.usage import TargetUsage, histograms, total
from prober.scorer.population import grouped, rows_of
from prober.scorer.results import Corrected, Record, RunScore
from prober.scorer.stats import Flags
from prober.scorer.verdict.forecast import Forecaster
from prober.scorer.verdict.judgement import judgements_of
from prober.scorer.verdict.label_changes import label_changes, label_effect
from prober.scorer.verdict.options import PlanOptions
from prober.scorer.verdict.plan import Contender, plans_of
from prober.scorer.verdict.results import Verdict
from prober.scorer.verdict.statements import statement
from prober.scorer.verdict.threshold import curve
from prober.scorer.verdict.verdict import verdict_of
from prober.store.history import answer_dates
from prober.study.gates import Gates


def score_run(path: Path | str, gates: Gates | None = None, *, keep: bool = False, rows: bool = True) -> RunScore:
    """Other `gates` than those stored before the run mark the score as post hoc.

    Commands that write to the folder anyway pass `keep`, which stores a large run's parsed trials for later ones.
    Without `rows` the review is empty; only the HTML report shows it.
    """
    run = GradedRun.read(Path(path), keep=keep)
    _release_freed_memory()
    study = run.manifest.study
    gates = gates or study.gates
    if problems := [Problem(path, key, cause) for key, cause in gates.faults(study.questions)]:
        raise InputError(*problems)
    post_hoc = gates != study.gates
    picker = ExamplePicker(run.folder, run.population, study.report.causes)
    bars = histograms({name: _within(usage, run.population.test).latencies() for name, usage in run.usages.items()})
    timelines = read_timelines(run.folder.log_path)
    targets = {
        name: _target(run, answers, gates, picker, bars.get(name, []), timelines.get(name, []))
        for name, answers in run.graded_targets.items()
    }
    judgements = judgements_of(run, run.graded_targets, gates)
    first_seen = judgements_of(run, run.first_seen_targets, gates, intervals=False)
    corrected = _corrected(run, gates) if run.manifest.corrections else None
    contenders = {
        name: Contender(each, PlanOptions(each.pairing, {**targets}, run.usages, study.monthly_volume))
        for name, each in judgements.items()
    }
    plans = plans_of(contenders.values(), Forecaster.of(run, judgements), study.currency)

    def verdict(name: str, contender: Contender) -> Verdict:
        judgement, pairing = contender.judgement, contender.judgement.pairing
        notes = [statement("post_hoc")] * post_hoc
        if corrected and (other := corrected.decisions[name]) != judgement.ruling.decision:
            notes.append(statement("corrections_change_verdict", decision=other))
        effect = label_effect(judgement, first_seen[name]) if first_seen else None
        portrait = picker.portrait(pairing.candidate, pairing.incumbent)
        return verdict_of(contender, plans[pairing.incumbent.name], notes, effect, portrait)

    return RunScore(
        name=study.name,
        language=study.report.language,
        currency=study.currency,
        uncompared=study.report.uncompared,
        questions=study.questions,
        pooled_question=gates.pooled(study.questions),
        gates=gates,
        post_hoc=post_hoc,
        targets=targets,
        verdicts={name: verdict(name, each) for name, each in contenders.items()},
        plans=plans,
        label_changes=label_changes(len(run.history.label_changes), judgements, first_seen),
        guard=run.guard,
        corrected=corrected,
        record=_record(run),
        review=review(run) if rows else Review({}, {}),
    )


def _within(usage: TargetUsage, among: Flags) -> TargetUsage:
    return usage if among.all() else TargetUsage(usage.rows.filter(among[usage.rows["position"].to_numpy()]))


def _release_freed_memory() -> None:
    """glibc keeps what reading has freed, and polars, with its own allocator, cannot use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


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
        list_priced=usage.list_priced,
        total_cost=total(usage.rows["cost"]),
        unplanned=run.trials_on_disk.get(target_answers.name, 0)
        - sum(target_answers.record.passes)
        + target_answers.pending_trials,
        models=usage.models(),
        fingerprints=usage.reported("fingerprint"),
        providers=usage.reported("provider"),
        unavailable_reasons=usage.reasons(),
        labels=label_scores(target_answers, population.test),
        curve=curve(target_answers, population.test),
        latency_histogram=bars,
        timeline=timeline,
        consistently_wrong_examples=picker.consistently_wrong(target_answers),
    )


def _corrected(run: GradedRun, gates: Gates) -> Corrected:
    graded_targets, corrections = run.corrected_targets, run.manifest.corrections
    rows = np.flatnonzero(run.population.test)
    judgements = judgements_of(run, graded_targets, gates, intervals=False)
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
        state=manifest.study.samples.state,
        prompts={name: _prompts(run, name) for name, each in manifest.targets.items() if each.replaces},
        answered=answer_dates(run.folder, manifest),
        late_labels=run.history.late_labels,
        deviations=manifest.deviations,
        declared_difference=manifest.study.declared_difference,
    )


def _prompts(run: GradedRun, target: str) -> dict[str, str]:
    """As the guard stored them, so without keys and private samples. A file goes by its name alone."""
    stored = ContextSnapshot.read(snapshot_path(run.folder, target))
    return {Path(document.path).name: document.text for document in stored.prompts}
