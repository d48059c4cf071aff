"""Working out a folder's history from the study's earlier folders."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from prober.errors import InputError
from prober.records import Label
from prober.run.setup.earlier import EarlierRun, as_asked
from prober.store.folder import read_lines
from prober.store.history import History, LabelChange, Look
from prober.store.manifest import Manifest, TargetRecord
from prober.store.privacy import hide_labels, is_hidden
from prober.study.copies import copies_in
from prober.study.digests import digests_of, unordered_digest
from prober.study.questions import Question
from prober.study.study import Study
from prober.study.targets import TRAITS
from prober.targets.identity import comparable, digest, model_of, wording_of


class HistoryBuilder:
    """`study` has its samples in the folder's order, and `parent` is the newest folder that had some of them."""

    def __init__(self, study: Study, manifest: Manifest, parent: EarlierRun | None) -> None:
        self._study, self._manifest, self._parent = study, manifest, parent
        self._digests, self._positions = digests_of(study.samples), study.samples.positions

    def build(self, earlier: Sequence[EarlierRun], resumed: EarlierRun | None) -> History:
        look = self._look(self._manifest, self._study.samples.rows)
        # Resuming never moves a figure, and format 1 counted every copy.
        if resumed and resumed.same_samples:
            copies = resumed.history.copies
        else:
            copies = list(copies_in(self._study.samples, self._study.spec.samples.state))
        history = History(look=look, copies=copies)
        if parent := self._parent:
            answered = _answering_targets(parent)
            history.earlier_looks = self._earlier_looks(parent, answered, look)
            self._follow_labels(parent, history, seen=_planned(parent.manifest) if answered else 0)
        first_copy = dict(history.copies)
        for name, record in self._manifest.targets.items():
            if record.replaces and (seen := {first_copy.get(at, at) for at in self._tuned_on(name, record, earlier)}):
                history.tuned_on[name] = sorted(seen | {at for at, first in history.copies if first in seen})
        return history

    def _look(self, manifest: Manifest, rows: Iterable[int | None]) -> Look:
        """`rows` are the folder's samples, as rows of the study's files."""
        asked, twins = (as_asked(manifest.study), manifest.study.samples.state), Counter[str]()
        candidates = {}
        for name, record in manifest.targets.items():
            if record.replaces and record.identity and not record.blocked:
                key = digest((sorted(comparable(record.identity).items()), asked))
                twins[key] += 1
                candidates[name] = f"{key}-{twins[key]}"
        planned, started = _planned(manifest), manifest.sittings[-1].started if manifest.sittings else ""
        look = Look(candidates=candidates, rows=planned, pilot=planned < manifest.sample_count, date=started)
        # A pilot needs no digest, and that of a few private samples could be guessed.
        if not look.pilot:
            tested = self._test_rows()
            requests = (
                b"gone" if row is None else self._digests.request(row) for row in rows if row is None or tested[row]
            )
            # The order counts too, since a sequential test could be run on one order after another.
            look.rows_digest = digest((unordered_digest(requests), manifest.study.seed))
        return look

    def _test_rows(self) -> bytes:
        sources = self._study.spec.sources
        return bytes(sources[source].role == "test" for source in self._study.samples.sources())

    def _earlier_looks(self, parent: EarlierRun, answered: set[str], now: Look) -> list[Look]:
        looks, last = parent.history.earlier_looks, parent.history.look
        if not last.date:
            last = self._look(parent.manifest, parent.rows.values())
        if answered.isdisjoint(last.candidates):
            return looks
        # A candidate that never answered, such as a mistyped model, was not looked at.
        kept = {
            name: key for name, key in last.candidates.items() if name in answered or key in now.candidates.values()
        }
        last = last.model_copy(update={"candidates": kept})
        if _covers(now, last) and _covers(last, now):
            now.date = last.date
            return looks
        return looks if any(_covers(look, last) for look in looks) else [*looks, last]

    def _follow_labels(self, parent: EarlierRun, history: History, *, seen: int) -> None:
        before, stored = parent.history, [*parent.seen_rows.values()]
        seen = max(seen, before.seen_rows)
        places = [None if row is None else self._positions[row] for row in stored[:seen]]
        history.seen_rows = max((place + 1 for place in places if place is not None), default=0)
        history.late_labels = before.late_labels
        if parent.same_samples and not before.label_changes:
            return
        spec, firsts = self._study.spec, {(c.position, c.question): c.first for c in before.label_changes}
        questions = [n for n, q in parent.manifest.study.questions.items() if _same_answers(q, spec.questions.get(n))]
        changed, unchanged = {at for at, _ in firsts}, parent.unchanged_sources
        for at, (place, row) in enumerate(zip(places, read_lines(parent.folder.labels_path), strict=False)):
            if place is None or (row["source"] in unchanged and at not in changed):
                continue
            sample = self._study.samples[place]
            if sample.labels == row["labels"] and at not in changed:
                continue
            private = spec.sources[sample.source].private
            labels = hide_labels(spec.questions, sample.labels) if private else sample.labels
            for name in questions:
                first: Label | None = firsts.get((at, name), row["labels"].get(name))
                if first is None:
                    history.late_labels += name in labels
                elif not is_hidden(spec.questions[name]) or parent.can_read(row["source"], now_private=private):
                    first = parent.value_now(row["source"], name, first, now_private=private)
                    if first != (now := labels.get(name)):
                        history.label_changes.append(LabelChange(position=place, question=name, first=first, now=now))

    def _tuned_on(self, name: str, record: TargetRecord, earlier: Sequence[EarlierRun]) -> set[int]:
        rows: set[int | None] = set()
        if (parent := self._parent) and parent.same_wording(name):
            stored = [*parent.seen_rows.values()]
            rows.update(stored[at] for at in parent.history.tuned_on.get(parent.names[name], ()) if at < len(stored))
            earlier = () if parent.same_samples else earlier
        for run in earlier:
            wordings = {stored for stored in run.manifest.targets if self._rewords(name, record, run, stored)}
            with suppress(InputError, OSError, KeyError, TypeError):  # a damaged folder tells what it can
                for trial in run.folder.trials() if wordings else ():
                    if trial["target"] in wordings and trial["status"] == "ok" and trial["finished_at"] < record.since:
                        rows.add(run.seen_rows[trial["source"], trial["sample"]])
        return {self._positions[row] for row in rows if row is not None}

    def _rewords(self, name: str, record: TargetRecord, run: EarlierRun, stored: str) -> bool:
        """Whether the target is the stored one in other words. Another model or setting is a new candidate instead."""
        old, traits = run.manifest.targets[stored], TRAITS[record.kind]
        if old.kind != record.kind or not old.passes or traits.replayed or not run.shares_a_question:
            return False
        same_model = traits.api and (model_of(old.identity), old.endpoint) == (
            model_of(record.identity),
            record.endpoint,
        )
        if stored != name and not same_model and run.names.get(name) != stored:
            return False
        if run.reworded and not traits.trained:
            return True
        if traits.api:
            # The prompt also changes with the number of questions, which is no rewording.
            return not run.question_changes and old.identity.get("prompt") != record.identity.get("prompt")
        return wording_of(old.identity) != wording_of(record.identity)


def _planned(manifest: Manifest) -> int:
    return max((record.passes[0] for record in manifest.targets.values() if record.passes), default=0)


def _covers(look: Look, other: Look) -> bool:
    same_rows = (look.rows_digest, look.pilot) == (other.rows_digest, other.pilot)
    return same_rows and set(look.candidates.values()) >= set(other.candidates.values())


def _answering_targets(run: EarlierRun) -> set[str]:
    planned, answered = sum(bool(record.passes) for record in run.manifest.targets.values()), set[str]()
    with suppress(InputError):
        for trial in run.folder.trials():
            if trial.get("status") == "ok":
                answered.add(trial["target"])
                if len(answered) == planned:
                    break
    return answered


def _same_answers(before: Question, now: Question | None) -> bool:
    """Whether a label of one is a label of the other."""

    def options(question: Question) -> object:
        criteria = getattr(question, "criteria", None)
        return len(criteria) if isinstance(criteria, list) else set(criteria or ()) - {"true", "false"}

    return now is not None and before.type == now.type and options(before) == options(now)
