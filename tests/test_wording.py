import copy
import pickle
import re
from pathlib import Path
from string import Formatter

import pytest

import prober
from prober.wording import Words, catalogue, say

PACKAGE = Path(prober.__file__).parent
AREAS = sorted({path.stem for path in (PACKAGE / "wording").glob("*/*.toml")})


def blanks(language, area):
    phrases = catalogue(language, area).items()
    return {key: {name for _, name, _, _ in Formatter().parse(text) if name} for key, text in phrases}


@pytest.mark.parametrize("area", AREAS)
def test_both_languages_have_the_same_phrases_with_the_same_blanks(area):
    assert blanks("zh", area) == blanks("en", area)


def test_every_phrase_that_the_code_names_exists():
    sources = (path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    named = {found for source in sources for found in re.findall(r'\bsay\(\s*"(\w+)\.([\w.]+)"', source)}
    assert named
    assert [(area, key) for area, key in named if key not in catalogue("en", area)] == []


def test_a_message_is_text_that_can_be_shown_in_another_language(monkeypatch):
    message = say("common.known", names=["a", say("common.none")])
    assert message == "known: a, none"
    for same in (message, copy.deepcopy(message), pickle.loads(pickle.dumps(message))):
        assert Words("zh", "common").text(same) == "可用的有：a、无"
    monkeypatch.setenv("PROBER_LANG", "zh_CN")
    assert say("common.none") == "无"


def test_a_word_follows_its_number_and_users_braces_stay_text():
    words = Words("en", "common")
    assert [words.format("{n:,} {n:row|rows}", n=n) for n in (0, 1, 2000)] == ["0 rows", "1 row", "2,000 rows"]
    assert words("known", names=["{names}"]) == "known: {names}"


def test_chinese_keeps_a_space_only_beside_a_latin_value(monkeypatch):
    monkeypatch.setitem(catalogue("zh", "common"), "example", "交给 {name} 处理")
    filled = [Words("zh", "common")("example", name=name) for name in ("jev", "现用 模型", "v2模型")]
    assert filled == ["交给 jev 处理", "交给现用 模型处理", "交给 v2模型处理"]
