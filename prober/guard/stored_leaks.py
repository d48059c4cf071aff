"""The leaks of a run folder, under its labels as they are now."""

import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import polars as pl

from prober.files.text import refusal
from prober.guard.context.documents import Document
from prober.guard.context.snapshot import PHRASE_DIGEST_CHARS, ContextSnapshot
from prober.guard.leaks.claims import Strength
from prober.guard.leaks.nearness import SEEN, answers_of, is_free, text_of
from prober.guard.leaks.quotations import LINES_AFTER
from prober.guard.leaks.search import Leak, Search
from prober.records import Label, Sample, Value
from prober.store.chosen import read_chosen
from prober.store.folder import RunFolder, read_lines
from prober.store.frames import read_labels, stored_value
from prober.store.manifest import Manifest
from prober.wording import say

Right = dict[str, list[Value]]  # by question


class StoredLeaks:
    """Stored context is searched anew each time, so that late labels count and a better guard corrects old runs.

    Nothing is read until there is a text to search or a leak to place.
    """

    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        labels: pl.DataFrame,
        trials: pl.DataFrame,
        only: Sequence[Sample] | None = None,
    ) -> None:
        """`only` are the samples to look for, in place of all that the folder has."""
        self._folder, self._manifest, self._labels, self._trials = folder, manifest, labels, trials
        self._questions = manifest.study.questions
        self._free = [name for name, question in self._questions.items() if is_free(question)]
        # A cycle here would keep the trials in memory until the next collection.
        self._search = Search(self._questions, weakref.proxy(self) if only is None else only)
        self._searched: dict[tuple[bool, tuple[Document, ...]], list[Leak]] = {}
        self._count: int | None = None if only is None else len(only)

    def in_prompts(self, stored: ContextSnapshot) -> dict[int, list[Leak]]:
        """The recorder found every option beside a sample. Only a free answer is still to be looked for."""
        seen = any(leak.value == SEEN for leak in stored.own_leaks)
        leaks = stored.own_leaks + (self._in(stored.prompts, own=True) if seen else [])
        return self._placed(leaks, stored, bare=())

    def in_context(self, stored: ContextSnapshot) -> dict[int, list[Leak]]:
        leaks = stored.hidden_leaks + self._in(stored.documents, own=False)
        return self._placed(leaks, stored, bare=dict.fromkeys(document.path for document in stored.documents))

    def complete(self, stored: ContextSnapshot) -> bool:
        """False when there is context to search, and samples to search it for are gone."""
        if not any(document.content for document in stored.documents):
            return True
        public = sum(source.count for source in self._manifest.sources.values() if not source.private)
        return (sum(1 for _ in self) if self._count is None else self._count) >= public

    def __iter__(self) -> Iterator[Sample]:
        """The samples that are not private, with the free answers to look for as their labels."""
        count = 0
        try:
            for count, row in enumerate(read_lines(self._folder.states_path), 1):  # noqa: B007
                key = row["source"], row["sample"]
                right = self._free_answers.get(self._positions.get(key, -1), {}) if self._free else {}
                labels: dict[str, Label] = {
                    name: [text_of(self._questions[name], value) for value in right[name]] for name in right
                }
                yield Sample(*key, dict(row["state"]), labels)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise refusal(self._folder.states_path, say("guard.damaged_states")) from None
        self._count = count

    def right_answers(self, positions: Sequence[int], names: Iterable[str]) -> dict[int, Right]:
        """A row's label, or else what a person chose. With neither, the targets' own answers are all there is."""
        right: dict[int, Right] = {position: {} for position in positions}
        rows, all_chosen = pl.Series(positions, dtype=pl.UInt32), read_chosen(self._folder)
        for name in names:
            question = self._questions[name]
            for position, cell in zip(positions, self._labels[f"label:{name}"].gather(rows).to_list(), strict=True):
                right[position][name] = answers_of(question, stored_value(question, cell))
            for chosen in all_chosen:
                if chosen.question == name and chosen.position in right and not right[chosen.position][name]:
                    right[chosen.position][name] = [v for label in chosen.right for v in answers_of(question, label)]
            unlabelled = pl.Series([p for p in positions if not right[p][name]], dtype=pl.UInt32).implode()
            # An audit's mark is a judgement, which has no right answer to leak.
            if question.label is not False:
                given = self._trials.filter(pl.col("position").is_in(unlabelled)).select("position", f"value:{name}")
                for position, cell in given.drop_nulls().unique(maintain_order=True).iter_rows():
                    right[position][name] += answers_of(question, stored_value(question, cell))
        return right

    @cached_property
    def _free_answers(self) -> dict[int, Right]:
        return self.right_answers(range(self._labels.height), self._free)

    @cached_property
    def _positions(self) -> dict[tuple[str, str], int]:
        named = self._labels if self._labels["sample"].dtype == pl.String else read_labels(self._folder, self._manifest)
        return {(source, sample): n for n, (source, sample) in enumerate(named.select("source", "sample").iter_rows())}

    def _in(self, documents: Iterable[Document], *, own: bool) -> list[Leak]:
        key = own, tuple(dict.fromkeys(documents))
        if key not in self._searched:
            self._searched[key] = self._search.in_documents(key[1], own=own)
        return self._searched[key]

    def _placed(self, leaks: list[Leak], stored: ContextSnapshot, bare: Iterable[str]) -> dict[int, list[Leak]]:
        """The leaks that give a right answer, by position. `bare` are the files where it needs no sample beside it."""
        known = [(self._positions.get((leak.source, leak.sample)), leak) for leak in leaks]
        placed = [(n, leak) for n, leak in known if n is not None and leak.question in self._questions]
        right = self.right_answers(list({n for n, _ in placed}), {leak.question for _, leak in placed})
        found = defaultdict(list)
        for position, leak in placed:
            if leak.gives(self._questions[leak.question], right[position][leak.question]):
                found[position].append(leak)
        if stored.phrases:
            seen = {(n, leak.question, leak.where): leak for n, leak in placed if leak.value == SEEN}
            for position, leak in self._by_digest(stored, seen, list(bare)):
                if all(other.where != leak.where for other in found.get(position, ())):
                    found[position].append(leak)
        return found

    def _by_digest(
        self, stored: ContextSnapshot, seen: dict[tuple[int, str, str], Leak], bare: list[str]
    ) -> Iterator[tuple[int, Leak]]:
        """A private free answer that was not known when the texts were at hand can be found only as written."""
        private = ((key, n) for key, n in self._positions.items() if self._manifest.sources[key[0]].private)
        for (source, sample), position in private:
            answers = ((name, value) for name, values in self._free_answers[position].items() for value in values)
            for name, value in answers:
                for path, phrases in stored.phrases.items():
                    lines = phrases.get(str(value)[:PHRASE_DIGEST_CHARS], [])
                    quoted = seen.get((position, name, path))
                    if quoted and any(0 <= line - (quoted.line or 0) <= LINES_AFTER for line in lines):
                        yield position, quoted
                    elif lines and path in bare:
                        yield position, Leak(source, sample, name, path, lines[0], None, None, Strength.UNTIED)
