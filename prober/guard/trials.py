"""One target's answered trials, put through the rules in groups that the rules cannot tell apart."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from prober.guard.context.documents import Document
from prober.guard.context.snapshot import ContextSnapshot
from prober.guard.findings import MAX_EVIDENCE, Basis, Code, ContextFile, Evidence, Finding, TargetFindings, worst
from prober.guard.leaks.search import Leak
from prober.guard.rules import DOUBTFUL, OWN_EXPOSURES, check_leak, exposures, finding, quoted, status_of, unreadable
from prober.records import Rate
from prober.store.manifest import Manifest
from prober.study.targets import TRAITS
from prober.wording import say

ANSWERED = "answered trials"
# `files` is a row's own context, joined; `suspect` is its position, if its sample leaked anywhere.
_GROUP = ("source", "files", "suspect", "tool_calls")
_JOIN = "\0"

Leaks = Mapping[int, Sequence[Leak]]  # by position


@dataclass
class _Tally:
    trials: int = 0
    sources: set[str] = field(default_factory=set)
    evidence: dict[Evidence, None] = field(default_factory=dict)


class TargetTrials:
    def __init__(
        self,
        name: str,
        manifest: Manifest,
        answered: pl.LazyFrame,
        stored_context: ContextSnapshot,
        own: Leaks,
        leaks: Leaks,
        searchable: bool,
    ) -> None:
        self.name, self._manifest, self._stored, self._searchable = name, manifest, stored_context, searchable
        self._traits = TRAITS[manifest.targets[name].kind]
        self._loads = not self._traits.sees_only_request
        self._own, self._leaks = own, leaks
        self._by_chance: dict[int, Leak] = {}
        strongest = (max(leak.strength for leak in found) for found in leaks.values())
        self._exposures = exposures(strongest, manifest.sample_count)
        suspects = pl.Series([*self._own, *self._leaks], dtype=pl.UInt32)
        self._trials = answered.filter(pl.col("target") == name).with_columns(
            files=pl.col("context").list.join(_JOIN) if self._loads else pl.lit(None, pl.String),
            suspect=pl.when(pl.col("position").is_in(suspects.implode())).then("position"),
            tool_calls=pl.col("tool_calls").clip(0, 1) if self._loads else pl.lit(0),
        )
        self._groups = self._trials.group_by(_GROUP).len().sort(_GROUP).collect()
        self.contexts = {files: self._context(files) for files in self._groups["files"].unique()}
        self._tallies: dict[Code | None, _Tally] = defaultdict(_Tally)
        self._outcomes = [self._judge(*group) for group in self._groups.iter_rows()]

    def findings(self, run_wide: Sequence[Finding]) -> TargetFindings:
        total = sum(tally.trials for tally in self._tallies.values())
        drift = [replace(found, trials=Rate(total, total, ANSWERED)) for found in (*run_wide, *self._drift())]
        found = drift + [
            replace(
                finding(code, tally.evidence),
                trials=Rate(tally.trials, total, ANSWERED),
                sources=tuple(sorted(tally.sources)),
            )
            for code, tally in self._tallies.items()
            if code
        ]
        counts: Counter[str] = Counter()
        for code, tally in self._tallies.items():
            counts["void" if drift else status_of(code)] += tally.trials
        return TargetFindings(
            worst(one.status for one in found),
            self._basis(),
            clear=Rate(counts["clear"], total, ANSWERED),
            void=Rate(counts["void"], total, ANSWERED),
            unchecked=Rate(counts["unchecked"], total, ANSWERED),
            findings=tuple(sorted(found, key=lambda one: one.status != "void")),
            context=tuple(dict.fromkeys(ContextFile(d.path, d.sha256) for d in self._stored.documents)),
            set_aside=tuple(sorted(self._by_chance)),
            chance_matches=tuple(self._evidence(leak) for _, leak in sorted(self._by_chance.items())),
        )

    def remaining(self) -> pl.DataFrame:
        """The trials that did not leak: source, position, files (a key of `contexts`), and whether they may have."""
        outcomes = self._groups.with_columns(code=pl.Series(self._outcomes, dtype=pl.String)).lazy()
        return (
            self._trials.join(outcomes, on=_GROUP, nulls_equal=True)
            .filter(pl.col("code").is_in(["leak", "prompt_leak"]).not_().fill_null(True))
            .select("source", "position", "files", doubtful=pl.col("code").is_in(sorted(DOUBTFUL)).fill_null(False))
            .unique()
            .collect()
        )

    def _context(self, files: str | None) -> list[Document] | None:
        if not self._loads:
            return []
        if files is None and not self._stored.snapshots:
            return None
        documents = [document for snapshot in self._stored.snapshots for document in snapshot]
        for path in files.split(_JOIN) if files else ():
            documents += self._stored.listed.get(path, [Document.unreadable(path, say("guard.problem.not_stored"))])
        if not self._searchable:
            documents.append(Document.unreadable("states.jsonl", say("guard.problem.no_samples")))
        return documents

    def _judge(self, source: str, files: str | None, suspect: int | None, calls: int | None, count: int) -> Code | None:
        context = self.contexts[files]
        exposure, leak = (None, None) if suspect is None else self._exposure(suspect, context or ())
        if suspect is not None and leak and not exposure and not calls:
            self._by_chance[suspect] = leak
        code = check_leak(exposure, calls, context)
        tally = self._tallies[code]
        tally.trials += count
        tally.sources.add(source)
        if code and code != "no_context" and len(tally.evidence) < MAX_EVIDENCE:
            if code == "unreadable_context":
                tally.evidence |= dict.fromkeys(unreadable(context or ()))
            elif leak:
                tally.evidence[self._evidence(leak)] = None
        return code

    def _exposure(self, position: int, context: Sequence[Document]) -> tuple[Code | None, Leak | None]:
        """The gravest of a sample's matches, in the context that this trial had or in the target's own prompts."""
        paths = {document.path for document in context}
        found = [
            (self._exposures.get(leak.strength), leak) for leak in self._leaks.get(position, ()) if leak.where in paths
        ]
        found += [(OWN_EXPOSURES.get(leak.strength), leak) for leak in self._own.get(position, ())]
        found.sort(key=lambda each: (status_of(each[0]) != "void", not each[0], -each[1].strength, each[1].line or 0))
        return found[0] if found else (None, None)

    def _evidence(self, leak: Leak) -> Evidence:
        if self._manifest.sources[leak.source].private:
            return Evidence(leak.where, leak.line, leak.source, question=leak.question)
        return Evidence(leak.where, leak.line, leak.source, leak.sample, leak.question, quoted(leak.match or ""))

    def _drift(self) -> Iterator[Finding]:
        models = self._trials.select(pl.col("model").drop_nulls().unique(maintain_order=True)).collect().to_series()
        if len(models) > 1:
            yield finding("model_changed", (Evidence(quoted(model)) for model in models))
        snapshots = self._stored.snapshots
        if len(snapshots) > 1:
            kept = set.intersection(*({document.content for document in snapshot} for snapshot in snapshots))
            changed = (d.path for snapshot in snapshots for d in snapshot if d.content not in kept)
            yield finding("context_changed", map(Evidence, dict.fromkeys(changed)))

    def _basis(self) -> Basis:
        if not self._loads:
            return "request"
        if None in self.contexts.values() or not (self.contexts or self._stored.snapshots):
            return "unknown"
        # For recorded answers, the list of files is the user's word.
        return "declared" if self._stored.declared or self._traits.replayed else "observed"
