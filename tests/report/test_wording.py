import re
from pathlib import Path
from string import Formatter
from typing import get_args, get_type_hints

import pytest

import prober.report
from prober.guard.findings import Basis, Code
from prober.report.words import Words, catalogue
from prober.scorer import results
from prober.scorer.wording import ENGLISH
from prober.store.manifest import Stop
from prober.study.spec import Role
from prober.study.targets import TargetSpec

EN, ZH = catalogue("en", "prober.report"), catalogue("zh", "prober.report")


def blanks(phrases):
    return {key: {name for _, name, _, _ in Formatter().parse(text) if name} for key, text in phrases.items()}


def test_both_languages_have_the_same_phrases_with_the_same_blanks():
    shared = {key: text for key, text in ZH.items() if not key.startswith(("statements.", "finding."))}
    assert blanks(shared) == blanks(EN)


def test_every_statement_of_the_scorer_has_chinese_that_needs_no_other_values():
    chinese, english = blanks(Words("zh").section("statements")), blanks(ENGLISH)
    assert chinese.keys() == english.keys()
    assert [key for key in chinese if chinese[key] - english[key]] == []


def test_every_finding_of_the_guard_has_chinese():
    assert set(Words("zh").section("finding")) == set(get_args(Code))


@pytest.mark.parametrize(
    ("section", "codes"),
    [
        ("decision", get_args(results.Decision)),
        ("status", get_args(results.Progress)),
        ("no_threshold", get_args(results.NoThreshold)),
        ("gates", get_args(results.GateKind)),
        ("anchor", get_args(results.AnchorStatus)),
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
    assert list(Words("zh").section("decision").values()) == ["可接", "不可接", "缺数据"]
