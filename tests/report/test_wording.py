import re
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import prober.report
from prober.guard.findings import Basis
from prober.records import Decision
from prober.scorer.metrics.results import AnchorStatus, Progress
from prober.store.manifest import Stop
from prober.study.spec import Role
from prober.study.targets import TargetSpec
from prober.wording import Words, catalogue

EN = catalogue("en", "report")


@pytest.mark.parametrize(
    ("section", "codes"),
    [
        ("decision", get_args(Decision)),
        ("status", get_args(Progress)),
        ("anchor", get_args(AnchorStatus)),
        ("basis", get_args(Basis)),
        ("role", get_args(Role)),
        ("stop", get_args(get_type_hints(Stop)["cause"])),
        ("kind", [target.model_fields["kind"].default for target in get_args(get_args(TargetSpec)[0])]),
    ],
)
def test_every_code_that_a_score_can_hold_has_its_words(section, codes):
    assert codes
    assert [code for code in codes if f"{section}.{code}" not in EN] == []


def test_every_phrase_that_the_code_names_exists():
    package = Path(prober.report.__file__).parent
    sources = (path.read_text("utf-8") for path in package.rglob("*") if path.suffix in (".py", ".html", ".md"))
    named = {key for source in sources for key in re.findall(r"""words\(["']([\w.]+)["'][,)]""", source)}
    assert len(named) > 100
    assert named - EN.keys() == set()


def test_the_chinese_verdicts_are_the_three_fixed_words():
    assert list(Words("zh", "report").section("decision").values()) == ["可接", "不可接", "缺数据"]
