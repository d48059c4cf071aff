import pytest

from prober.errors import InputError
from prober.study.load import load_study
from tests.support.commands import write_jsonl, write_toml

ROWS = [
    {"id": "a", "text": "Charged twice", "team": "billing"},
    {"id": "b", "text": "Where is my parcel?", "team": "shipping"},
    {"id": "c", "text": "Refund me", "team": "billing"},
]
TEAM = {"type": "choice", "criteria": {"billing": "Money", "shipping": "Parcels", "other": "Else"}}


class Desk:
    """Writes a small valid study, with any table or its rows replaced."""

    def __init__(self, folder):
        self.folder, self.rows, self.team = folder, [dict(row) for row in ROWS], dict(TEAM)

    def write(self, rows=None, **tables):
        write_jsonl(self.folder / "rows.jsonl", self.rows if rows is None else rows)
        study = {
            "name": "tickets",
            "samples": {"state": ["text"]},
            "sources": {"main": {"path": "rows.jsonl"}},
            "questions": {"team": self.team},
            "targets": {"jev": {"kind": "systemone"}},
        }
        return write_toml(self.folder / "study.toml", study | tables)

    def load(self, rows=None, **tables):
        return load_study(self.write(rows, **tables))

    def samples(self, rows=None, **tables):
        return list(self.load(rows, **tables).samples.in_file_order())

    def problems(self, rows=None, **tables):
        with pytest.raises(InputError) as raised:
            self.load(rows, **tables)
        return [str(problem).removeprefix(str(self.folder))[1:] for problem in raised.value.problems]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
