"""The manifest of an invocation, before its first request."""

import os
import platform
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, zip_longest

from prober import __version__
from prober.run.options import RunOptions
from prober.run.setup.earlier import EarlierRun
from prober.run.setup.readiness import passes_of
from prober.run.setup.reuse import ReusedTrials
from prober.store.folder import RunFolder
from prober.store.history import iso_time
from prober.store.manifest import FORMAT, InvocationRecord, Manifest, SourceRecord, TargetRecord
from prober.store.privacy import hide_labels
from prober.store.search import list_name
from prober.study.cards import read_card
from prober.study.digests import source_summaries
from prober.study.home import key_id
from prober.study.spec import Settings
from prober.study.study import Correction, Study
from prober.study.targets import TRAITS
from prober.targets.registry import Prepared
from prober.wording import say


class ManifestBuilder:
    def __init__(
        self,
        study: Study,
        options: RunOptions,
        targets: Mapping[str, Prepared],
        trials: ReusedTrials,
        earlier: Sequence[EarlierRun],
    ) -> None:
        self._study, self._options, self._targets, self._trials, self._earlier = (
            study,
            options,
            targets,
            trials,
            earlier,
        )
        self._now = time.time()
        self.notices: list[str] = []

    def build(self, folder: RunFolder, resumed: EarlierRun | None) -> Manifest:
        """`labels_sha256` is left for whoever writes the labels."""
        study, options, spec = self._study, self._options, self._study.spec
        settings = Settings(**{name: getattr(spec, name) for name in Settings.model_fields})
        if resumed:
            manifest = resumed.manifest.model_copy(deep=True, update={"format": FORMAT, "study": settings})
            manifest.targets = {
                resumed.renamed.get(name, name): record
                for name, record in manifest.targets.items()
                if name in self._trials.stored_targets or (resumed.names.get(name) == name and not self._selected(name))
            }
        else:
            manifest = Manifest(study=settings, sources={}, labels_sha256="", frozen=study.frozen, created=self._now)
            manifest.named = options.out is not None
            manifest.fresh = manifest.named or options.fresh
        manifest.sources = {
            name: SourceRecord(**dict(record), card=read_card(spec.sources[name].path) if not options.stage else None)
            for name, record in source_summaries(spec, study.samples).items()
        }
        with suppress(ValueError):  # on another drive
            manifest.study_file = os.path.relpath(study.path.resolve(), folder.path.resolve())
        manifest.listed_in = list_name(study)
        manifest.key_id = key_id() if any(source.private for source in spec.sources.values()) else None
        manifest.corrections = [self._storable(correction) for correction in study.corrections]
        manifest.deviations = list(dict.fromkeys(manifest.deviations + study.deviations))
        versions = {"prober": __version__, "python": platform.python_version()}
        manifest.sittings.append(InvocationRecord(started=iso_time(self._now), **versions))
        if first := resumed or self._first_with_answers():
            self._keep_gates(manifest, first.manifest, resumed=bool(resumed))
        removed = {name: record for name, record in manifest.targets.items() if name not in spec.targets}
        manifest.targets = {name: self._target(name, manifest.targets.get(name)) for name in spec.targets} | removed
        for name, record in manifest.targets.items():
            record.reused = None if TRAITS[record.kind].replayed else self._trials.finished[name].reused(record.passes)
        return manifest

    def _selected(self, name: str) -> bool:
        return not self._options.targets or name in self._options.targets

    def _first_with_answers(self) -> EarlierRun | None:
        """The newest folder from which a candidate's answers come."""
        candidates = [n for n, spec in self._study.spec.targets.items() if spec.replaces and not spec.traits.replayed]
        return next((run for run in self._earlier if any(run in self._trials.origins[n] for n in candidates)), None)

    def _keep_gates(self, manifest: Manifest, stored: Manifest, *, resumed: bool) -> None:
        """Answers are judged by what was declared before they were seen, also when they move to another folder."""
        spec, gates = self._study.spec, stored.study.gates
        if self._study.frozen and not resumed:
            if (late := say("reuse.frozen_late")) in stored.deviations or not stored.frozen:
                manifest.deviations.append(late)
            return
        if gates.pooled_question and gates.pooled_question not in spec.label_columns:
            return
        declared = {"gates": gates, "declared_difference": stored.study.declared_difference}
        manifest.study = manifest.study.model_copy(update=declared)
        if gates != spec.gates:
            self.notices.append(say("reuse.gates_stay"))

    def _storable(self, correction: Correction) -> Correction:
        spec = self._study.spec
        if not spec.sources[correction.source].private:
            return correction
        readings = {"frozen": correction.frozen, "corrected": correction.corrected}
        hidden = hide_labels(dict.fromkeys(readings, spec.questions[correction.question]), readings)
        return correction.model_copy(update=hidden | {"reason": "(private)"})

    def _target(self, name: str, stored: TargetRecord | None) -> TargetRecord:
        """`stored` is its record in this folder, if that still counts."""
        spec, target, origins = self._study.spec.targets[name], self._targets.get(name), self._trials.origins[name]
        record = stored or TargetRecord(kind=spec.kind)
        record.replaces, record.declared_change = spec.replaces, spec.declared_change
        if record.price is None:
            record.price = spec.price
        elif spec.price and not spec.price.listed and record.price != spec.price:
            self.notices.append(say("reuse.price_stays", name=name))
        if target is None:
            return record
        selected = self._selected(name)
        sources = [run.manifest.targets[run.names[name]] for run in origins]
        record.latency_notes = sorted({note for source in sources for note in source.latency_notes})
        if target.blocked and sources:
            # Without its variables, less is known of it than the folder knows.
            record.model, record.endpoint, record.identity = sources[0].model, sources[0].endpoint, sources[0].identity
            self.notices += [say("reuse.not_probed", name=name, why=target.blocked)] * selected
        elif selected or not target.blocked:
            record.model, record.endpoint, record.identity = target.model, target.endpoint, target.identity
            record.blocked = target.blocked
        asked = passes_of(self._study, self._options) if selected and not target.blocked else []
        plans = zip_longest(record.passes, asked, self._trials.finished[name].complete_passes(), fillvalue=0)
        record.passes = list(accumulate(map(max, plans), min))
        record.stop = None if asked else record.stop
        same = (run.manifest.targets[run.names[name]] for run in self._earlier if run.same_wording(name))
        record.since = min((earlier.since for earlier in same), default=self._now)
        return record
