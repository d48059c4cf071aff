"""An earlier run folder, seen from the study as it is now: what is the same, and what has changed."""

import math
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import orjson

from prober.records import Trial, Value
from prober.run.setup.matching import Matches, SampleMatcher
from prober.store.folder import RunFolder
from prober.store.formats import upgrade_private
from prober.store.history import History, read_history
from prober.store.manifest import FORMAT, MEASUREMENT_HOURS, Manifest, TargetRecord
from prober.store.privacy import has_our_key, hide, is_hidden, remove_text
from prober.store.search import study_file_of
from prober.study.questions import enforce_only_if
from prober.study.spec import Settings
from prober.study.study import Study
from prober.study.targets import FunctionTarget
from prober.targets.identity import comparable
from prober.targets.registry import Prepared
from prober.wording import say

# A question's keys that say how answers are graded. No target is sent them.
_NOT_SENT = {"label", "confusions", "only_if", "options_from", "decimal_mark", "order"}
# What cannot be known of a target whose variables are not set, or whose program is missing.
_UNKNOWN_IF_BLOCKED = {"endpoint", "query", "command", "version"}


def as_asked(settings: Settings) -> dict[str, str]:
    """As JSON, because the order of options is part of a request."""
    return {name: question.model_dump_json(exclude=_NOT_SENT) for name, question in settings.questions.items()}


def changed_keys(record: TargetRecord, target: Prepared) -> list[str]:
    before, after = comparable(record.identity), orjson.loads(orjson.dumps(target.identity))
    unknown = _UNKNOWN_IF_BLOCKED | ({"model"} if target.model is None else set()) if target.blocked else ()
    return [key for key in before | after if key not in unknown and before.get(key) != after.get(key)]


class EarlierRun:
    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        study: Study,
        targets: Mapping[str, Prepared],
        matcher: SampleMatcher,
    ) -> None:
        self.folder, self.manifest = folder, manifest
        self._study, self._targets, self._matcher = study, targets, matcher
        self._questions = study.spec.questions
        self._private = {name for name, source in manifest.sources.items() if source.private}
        self.study_file = study_file_of(folder, manifest, study)
        self._size = self._trials_size()

    def has_grown(self) -> bool:
        return self._trials_size() != self._size

    def _trials_size(self) -> int:
        return self.folder.trials_path.stat().st_size if self.folder.trials_path.exists() else 0

    @cached_property
    def rows(self) -> Matches:
        return self._matcher.same_requests(self.folder, self.manifest)

    @cached_property
    def seen_rows(self) -> Matches:
        """The same samples, even where other columns of them were sent."""
        if self.manifest.study.samples.state == self._study.spec.samples.state:
            return self.rows
        return {name: self._matcher.rows.get(name) for name in self.rows}

    @cached_property
    def history(self) -> History:
        return read_history(self.folder)

    @cached_property
    def names(self) -> dict[str, str]:
        """For each of the study's targets that it ran unchanged, its name there."""
        records, found = self.manifest.targets, dict[str, str]()
        # Identities leave out a loopback port, since a server often comes back on another. Between two targets,
        # though, the port is all that tells their servers apart.
        for renamed, any_port in ((False, False), (True, False), (False, True)):
            for name, target in self._targets.items():
                if name in found or (renamed and (target.blocked or self._has_twin(name))):
                    continue
                for stored in records if renamed else records.keys() & {name}:
                    same = not changed_keys(records[stored], target)
                    if (
                        same
                        and stored not in found.values()
                        and (any_port or records[stored].endpoint == target.endpoint)
                    ):
                        found.setdefault(name, stored)
        return found

    @cached_property
    def renamed(self) -> dict[str, str]:
        return {stored: name for name, stored in self.names.items()}

    def can_vouch_for(self, name: str) -> bool:
        """Whether the same identity means the same answers, short of a change in the model itself."""
        traits = self._targets[name].traits
        if traits.sees_only_request or traits.replayed:
            return True
        # A function's globals, arguments and weights cannot be seen. A program in another folder finds other files.
        is_function = isinstance(self._study.spec.targets[name], FunctionTarget)
        return not is_function and self.study_file.parent.resolve() == self._study.path.parent.resolve()

    def old_until(self, stored: str, *, reopened: bool = False) -> float:
        """The time up to which a target's answers here belong to an earlier measurement than the one in hand.

        A measurement goes on through pilots and interruptions, until it has covered every sample or a day has passed.
        """
        manifest, record = self.manifest, self.manifest.targets[stored]
        stops = (manifest.targets[name].stop for name in (stored, record.replaces) if name in manifest.targets)
        ended = all(each.finished for each in manifest.sittings[-1:])
        cut_short = not ended or any(stop and stop.cause != "early_stop" for stop in stops)
        if record.passes[:1] == [manifest.sample_count] and not (cut_short or reopened):
            return math.inf
        return max(time.time() - 3600 * MEASUREMENT_HOURS, record.reused.old_until if record.reused else 0)

    def same_wording(self, name: str) -> bool:
        return name in self.names and self.shares_a_question and not self.reworded

    @cached_property
    def shares_a_question(self) -> bool:
        return not self._questions.keys().isdisjoint(self.manifest.study.questions)

    @cached_property
    def reworded(self) -> bool:
        """Whether a question that both have was asked in other words, or of other columns."""
        before, after = as_asked(self.manifest.study), as_asked(self._study.spec)
        other_columns = self.manifest.study.samples.state != self._study.spec.samples.state
        return other_columns or any(before[name] != after[name] for name in before.keys() & after.keys())

    def _has_twin(self, name: str) -> bool:
        """Two equal targets are there to be measured apart."""
        ours = self._targets[name]
        return sum((t.identity, t.endpoint) == (ours.identity, ours.endpoint) for t in self._targets.values()) > 1

    @cached_property
    def question_changes(self) -> list[str]:
        before, after = as_asked(self.manifest.study), as_asked(self._study.spec)
        if before == after and list(before) != list(after):
            return [say("reuse.why.question_order")]
        changed = (name for name in before | after if before.get(name) != after.get(name))
        return [say(f"reuse.why.question_{_verb(name, before, after)}", name=name) for name in changed]

    def target_change(self, name: str) -> str:
        keys = changed_keys(self.manifest.targets[name], self._targets[name])
        return say("reuse.why.target_changed", name=name, keys=keys or ["endpoint"])

    def conflicts(self) -> Iterator[str]:
        """Apart from targets, what keeps the study from going on in this folder without losing any of it."""
        stored, spec = self.manifest, self._study.spec
        if self.folder.labels_sha256() != stored.labels_sha256:
            yield say("reuse.why.labels_edited")
            return
        yield from self.question_changes
        gone = {source for (source, _), row in self.rows.items() if row is None}
        for name, before in stored.sources.items():
            now = spec.sources.get(name)
            if name in gone:
                yield say("reuse.why.samples_changed" if now else "reuse.why.source_removed", name=name)
            elif now and (before.role, before.private) != (now.role, now.private):
                yield say("reuse.why.role_changed", name=name)
            elif not self.can_read(name, now_private=bool(now and now.private)):
                yield say("reuse.why.other_key")
        if stored.study.seed != spec.seed:
            yield say("reuse.why.seed")
        if stored.study.currency != spec.currency:
            yield say("reuse.why.currency")

    @cached_property
    def same_samples(self) -> bool:
        """Whether its samples, labels and conditions are the study's."""
        same_sources = self.unchanged_sources == self.manifest.sources.keys() == self._matcher.sources.keys()
        return same_sources and not self._conditions_changed

    @cached_property
    def unchanged_sources(self) -> set[str]:
        before, now = self.manifest.sources, self._matcher.sources
        return {name for name in before.keys() & now.keys() if before[name].has(now[name])}

    @cached_property
    def _conditions_changed(self) -> bool:
        stored = self.manifest.study.questions
        return any(name in stored and stored[name].only_if != q.only_if for name, q in self._questions.items())

    def can_read(self, source: str, *, now_private: bool) -> bool:
        """Answers that were stored as digests are of use only beside digests made with the same key."""
        return source not in self._private or not self._hides_answers or (now_private and self._digests_hold)

    @cached_property
    def _hides_answers(self) -> bool:
        return any(map(is_hidden, self._questions.values()))

    @cached_property
    def _digests_hold(self) -> bool:
        tested = (self._questions[name] for question in self._questions.values() for name in question.only_if)
        if self._conditions_changed and any(map(is_hidden, tested)):  # a new condition cannot be tested on a digest
            return False
        return self.manifest.format < FORMAT or has_our_key(self.manifest)

    def value_now(self, source: str, question: str, value: Value, *, now_private: bool = False) -> Value:
        """A stored answer or label, as it would be stored today."""
        if source not in self._private:
            return hide(self._questions[question], value) if now_private else value
        return upgrade_private(self._questions[question], value) if self.manifest.format < FORMAT else value

    def adapt(self, trial: Trial, target: str, row: int) -> None:
        """Make a stored trial one of the study's, in place."""
        was, spec = trial["source"], self._study.spec
        trial["target"], (trial["source"], trial["sample"]) = target, self._matcher.names[row]
        answers = trial["answers"] or {}
        if was in self._private:
            for name, answer in answers.items():
                if answer["value"] is not None:
                    answer["value"] = self.value_now(was, name, answer["value"])
                if "raw_value" in answer:
                    answer["raw_value"] = self.value_now(was, name, answer["raw_value"])
        if answers and self._conditions_changed:
            for answer in answers.values():
                answer["value"] = answer.pop("raw_value", answer["value"])
            enforce_only_if(self._questions, answers)
        if was not in self._private and spec.sources[trial["source"]].private:
            remove_text(trial, self._questions)
        if self.manifest.study.currency != spec.currency:
            trial.pop("cost", None)


def _verb(name: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    return "added" if name not in before else "removed" if name not in after else "changed"
