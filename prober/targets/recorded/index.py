"""A file of recorded answers, checked against the study and indexed outside our memory."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from weakref import finalize

import orjson

from prober.errors import InputError, Problem
from prober.files.problems import first_few
from prober.files.tables import MAX_PROBLEMS, Row, read_rows
from prober.study.cells import id_key
from prober.study.states import state_key
from prober.study.study import Study
from prober.study.targets import RecordedTarget
from prober.targets.keys import named_keys
from prober.targets.recorded.parsing import Recorded, RowError, RowReader
from prober.text import suggest
from prober.wording import say

COMPARED_ROWS = 200
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE samples (source, id);
    CREATE TABLE examples (id PRIMARY KEY);
    CREATE TABLE answers (source, id, repeat, number, record);
"""
# pandas saves the id 7 as 7.0, in either file.
_AS_SAMPLES_HAVE_IT = """
    UPDATE answers SET id = CASE WHEN (source, id || '.0') IN samples THEN id || '.0' ELSE id_key(id) END
    WHERE (source, id) NOT IN samples AND id NOT IN examples
"""
# A log of the whole file also has the rows that `init` set aside as examples.
_UNKNOWN = """
    SELECT min(number), source, id, count(*) FROM answers
    WHERE (source, id) NOT IN samples AND id NOT IN examples GROUP BY source
"""
_REPEATED = """
    SELECT max(number), min(number), id FROM answers GROUP BY source, id, repeat HAVING count(*) > 1 ORDER BY 1
"""
_MISSING = """
    SELECT count(*) FROM samples s
    WHERE NOT EXISTS (SELECT 1 FROM answers a WHERE (a.source, a.id, a.repeat) = (s.source, s.id, 1))
"""


class Recording:
    def __init__(self, study: Study, name: str, spec: RecordedTarget) -> None:
        """Raises InputError with every bad row."""
        self._spec, self._name, self._sources = spec, name, list(study.spec.sources)
        self._reader = RowReader(spec, study.questions, len(self._sources) > 1, named_keys(study))
        self._problems: list[Problem] = []
        self._unusable: Counter[str] = Counter()
        self._rows = 0
        self._first_rows: dict[tuple[str, str], Row] = {}
        # With no name, SQLite keeps a few pages in memory and the rest in a file that dies with the process.
        self._db = sqlite3.connect("", check_same_thread=False)
        finalize(self, self._db.close)
        self._db.executescript(_TABLES)
        self._db.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", self._read())
        self._db.executemany(
            "INSERT INTO samples VALUES (?, ?)", ((s.source, s.id) for s in study.samples.in_file_order())
        )
        examples = {example.id for rows in study.examples.values() for example in rows}
        self._db.executemany("INSERT INTO examples VALUES (?)", zip(examples))
        self._db.create_function("id_key", 1, id_key, deterministic=True)
        self._db.execute(_AS_SAMPLES_HAVE_IT)
        self._db.execute("CREATE INDEX by_trial ON answers (source, id, repeat, number)")
        self._db.execute("CREATE INDEX by_sample ON samples (source, id)")
        if problems := [*self._misnumbered(study)] or [
            *_alike_once(self._problems),
            *islice(self._misfits(), MAX_PROBLEMS),
        ]:
            raise InputError(*problems)
        self.notices = tuple(self._notices(len(study.samples)))

    def find(self, source: str, sample: str, repeat: int) -> Recorded | None:
        query = "SELECT record FROM answers WHERE source = ? AND id = ? AND repeat = ?"
        found = self._db.execute(query, (source, sample, repeat)).fetchone()
        return orjson.loads(found[0]) if found else None

    def _read(self) -> Iterator[tuple[str, str, int, int, bytes]]:
        for row in self._selected():
            try:
                record = self._reader.read(row)
                source = self._source(record.pop("source", None))
            except RowError as error:
                self._problems.append(Problem(self._spec.path, row.place, error.args[0]))
                if len(self._problems) >= MAX_PROBLEMS:
                    return
                continue
            self._rows += 1
            if self._rows <= COMPARED_ROWS:
                self._first_rows[source, id_key(record["sample"])] = row
            if "reason" in record:
                self._unusable[record["reason"]] += 1
            yield source, record.pop("sample"), record.pop("repeat", 1), row.number, orjson.dumps(record)

    def _selected(self) -> Iterator[Row]:
        path, reader = self._spec.path, self._reader
        unseen, first, selected = reader.named_columns, None, 0
        targets: set[str] = set()
        try:
            for row in read_rows(path, unseen or ("sample", "answers")):
                first = first or row
                if unseen:
                    unseen = [column for column in unseen if not row.has(column)]
                if not self._spec.select or reader.selects(row):
                    selected += 1
                    if "answers" in row.values and isinstance(target := row.values.get("target"), str):
                        targets.add(target)
                    yield row
        except InputError as error:
            self._problems += error.problems
        # Each of these would make every row look wrong, so it is said alone.
        if first and unseen:
            causes = [
                say("targets.recorded.no_column", column=column, hint=suggest(column, first.values))
                for column in dict.fromkeys(unseen)
            ]
            raise InputError(*(Problem(path, "", cause) for cause in causes))
        if first and not selected:
            raise InputError(Problem(path, "", say("targets.recorded.none_selected", target=self._name)))
        if len(targets) > 1:
            names = sorted(targets)
            cause = say("targets.recorded.several_targets", names=first_few(names), first=names[0])
            raise InputError(Problem(path, "", cause))

    def _source(self, stated: str | None) -> str:
        if stated is None:
            if len(self._sources) > 1:
                raise RowError(say("targets.recorded.no_source"))
            return self._sources[0]
        if stated not in self._sources and not self._spec.skip_unknown_samples:
            raise RowError(say("targets.recorded.unknown_source", source=stated, hint=suggest(stated, self._sources)))
        return stated

    def _misfits(self) -> Iterator[Problem]:
        path = self._spec.path
        for number, earlier, sample in self._db.execute(_REPEATED):
            cause = say("targets.recorded.repeated", sample=sample, row=earlier)
            yield Problem(path, say("common.row", number=number), cause)
        if not self._spec.skip_unknown_samples:
            for number, source, sample, rows in self._db.execute(_UNKNOWN):
                cause = say("targets.recorded.unknown_sample", source=source, sample=sample, count=rows)
                yield Problem(path, say("common.row", number=number), cause)

    def _misnumbered(self, study: Study) -> Iterator[Problem]:
        """Ids that count from 0, or follow another order, all exist. Only the text in the rows shows the mistake."""
        rows = self._first_rows
        columns = [column for column in study.spec.samples.state if any(row.get(column) for row in rows.values())]
        if not columns:
            return
        texts = {trial: state_key({column: row.get(column) for column in columns}) for trial, row in rows.items()}
        wanted, own, elsewhere = set(texts.values()), {}, set()
        for sample in study.samples.in_file_order():
            text = state_key({column: sample.state.get(column) for column in columns})
            if (trial := (sample.source, id_key(sample.id))) in texts:
                own[trial] = text
                if len(own) == len(texts) and own == texts:
                    return
            if text in wanted:
                elsewhere.add(text)
        misplaced = [trial for trial, text in texts.items() if own.get(trial, text) != text and text in elsewhere]
        if len(misplaced) > sum(own[trial] == texts[trial] for trial in own):
            cause = say("targets.recorded.misnumbered", column=columns[0], sample=misplaced[0][1])
            yield Problem(self._spec.path, rows[misplaced[0]].place, cause)

    def _notices(self, samples: int) -> Iterator[str]:
        about = {"target": self._name, "file": self._spec.path.name}
        if missing := self._db.execute(_MISSING).fetchone()[0]:
            yield say("targets.recorded.missing", **about, count=missing, total=samples)
        if self._unusable:
            reasons = [f"{reason}: {rows:,}" for reason, rows in self._unusable.most_common()]
            yield say(
                "targets.recorded.unusable", **about, count=self._unusable.total(), total=self._rows, reasons=reasons
            )
        if self._reader.odd_confidences:
            yield say("targets.recorded.odd_confidences", **about, count=self._reader.odd_confidences)


def _alike_once(problems: list[Problem]) -> Iterator[Problem]:
    """A mistake in the study file shows in every row."""
    by_cause = defaultdict(list)
    for problem in problems:
        by_cause[problem.cause].append(problem)
    for first, *rest in by_cause.values():
        yield (
            Problem(first.file, say("targets.recorded.and_more", place=first.place, count=len(rest)), first.cause)
            if rest
            else first
        )
