"""Which of an earlier folder's samples are which of the study's, whatever became of their ids and order."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from prober.files.text import refusal
from prober.store.folder import RunFolder, read_lines
from prober.store.manifest import Manifest
from prober.store.privacy import has_our_key
from prober.study.digests import digests_of, request_digest, source_summaries, states_digest
from prober.study.home import digest_key, keyed
from prober.study.study import Study
from prober.wording import say

Name = tuple[str, str]  # a sample's source and id
# Each stored sample, in the stored order, with its row in the study's files. None: the study no longer has it.
Matches = dict[Name, int | None]


class SampleMatcher:
    def __init__(self, study: Study) -> None:
        self._study, self._digests = study, digests_of(study.samples)
        self.sources = source_summaries(study.spec, study.samples)
        self._known: dict[tuple[str, ...], Matches] = {}

    @cached_property
    def names(self) -> list[Name]:
        return list(zip(self._study.samples.sources(), self._study.samples.ids(), strict=True))

    @cached_property
    def rows(self) -> dict[Name, int]:
        return {name: row for row, name in enumerate(self.names)}

    def same_requests(self, folder: RunFolder, manifest: Manifest) -> Matches:
        """One to one: of several samples with the same state, each keeps an answer of its own."""
        # A nightly run leaves many folders with the same samples.
        stored = (manifest.labels_sha256, manifest.key_id or "", *(s.states_sha256 for s in manifest.sources.values()))
        if stored not in self._known:
            try:
                self._known[stored] = self._match(folder, manifest)
            except (KeyError, TypeError, ValueError):
                raise refusal(folder.path, say("reuse.damaged_samples")) from None
        return self._known[stored]

    def _match(self, folder: RunFolder, manifest: Manifest) -> Matches:
        matches: Matches = dict.fromkeys((row["source"], row["sample"]) for row in read_lines(folder.labels_path))
        unchanged = {name for name in manifest.sources if self._unchanged(name, manifest, matches)}
        matches |= {name: self.rows[name] for name in matches if name[0] in unchanged}
        if unchanged == manifest.sources.keys():
            return matches
        public = (
            ((row["source"], row["sample"]), request_digest(row["state"], row.get("options") or {}))
            for row in read_lines(folder.states_path)
        )
        self._pair(matches, public, None)
        if has_our_key(manifest):
            lines = read_lines(folder.digests_path)
            private = (((row["source"], row["sample"]), bytes.fromhex(row["digest"])) for row in lines)
            self._pair(matches, private, digest_key())
        return matches

    def _unchanged(self, source: str, manifest: Manifest, stored: Matches) -> bool:
        """Whether each of its ids still stands for the same request."""
        before, now = manifest.sources[source], self.sources.get(source)
        if now is None or before.states_sha256 == now.states_sha256:
            return now is not None
        if not before.private or has_our_key(manifest):
            return False
        # Without digests that we can make again, only the whole source's can tell that it merely gained rows.
        kept = (s for s in self._study.samples.in_file_order() if s.source == source and (source, s.id) in stored)
        return states_digest(kept) == before.states_sha256

    def _pair(self, matches: Matches, stored: Iterator[tuple[Name, bytes]], key: bytes | None) -> None:
        def digest(row: int) -> bytes:
            return keyed(self._digests.request(row), key) if key else self._digests.request(row)

        taken, moved = set(matches.values()), []
        for name, request in stored:
            if matches[name] is None:
                row = self.rows.get(name)
                if row is not None and row not in taken and digest(row) == request:
                    matches[name] = row
                    taken.add(row)
                else:
                    moved.append((name, request))
        free = defaultdict(list)
        for row in reversed(range(len(self.names))) if moved else ():
            if row not in taken:
                free[digest(row)].append(row)
        matches |= {name: free[request].pop() for name, request in moved if free.get(request)}
