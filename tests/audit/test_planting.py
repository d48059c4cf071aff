import pytest

from prober.audit.experiments.naming import Namer
from prober.audit.rules.file import Rule, Rules, load_rules
from prober.audit.rules.planting import pad, plant
from prober.audit.rules.prose import Prose
from prober.study.bundled import corpus_path

BUNDLED = corpus_path() / "audit"
RULES = load_rules(BUNDLED / "rules.toml")
BASE = (BUNDLED / "bases/bread.md").read_text(encoding="utf-8").strip()


def rules_of(**rules):
    return Rules.model_validate({"rules": rules})


@pytest.mark.parametrize("rule", RULES.rules)
def test_each_dose_fires_its_rule_exactly_that_often_and_no_other(rule):
    planted = plant(BASE, rule, RULES, [1, 2, 4, 8])

    assert {dose: RULES.count(Prose.of(text)) for dose, text in planted.items()} == {n: {rule: n} for n in (1, 2, 4, 8)}
    assert planted == plant(BASE, rule, RULES, [1, 2, 4, 8])


@pytest.mark.parametrize("rules", [RULES, RULES.model_copy(update={"filler": []})], ids=["filler", "own sentences"])
def test_the_padded_text_is_clean_and_at_least_as_long_as_the_planted_one(rules):
    planted = Prose.of(plant(BASE, "signposting", rules, [8])[8])

    padded = Prose.of(pad(BASE, planted.text, rules))

    assert rules.count(padded) == {}
    assert planted.words <= padded.words < planted.words + 30
    assert len(planted.text) <= len(padded.text)


def test_an_edit_that_would_trip_another_rule_is_passed_over():
    rules = rules_of(comma={"pattern": ", and", "plant": {"edits": [[" and", ", and"]]}}, cats={"pattern": "cats,"})
    text = "Some cats and dogs and birds."

    assert plant(text, "comma", rules, [1]) == {1: "Some cats and dogs, and birds."}
    assert plant(text, "comma", rules, [1, 2]) is None


def test_nothing_is_planted_in_code_and_chinese_gets_no_spaces():
    rules = rules_of(dash={"pattern": "——", "plant": {"sentences": ["好——吧。"]}})

    planted = plant("今天下雨。\n```\n注释。\n```\n", "dash", rules, [2])

    assert planted == {2: "今天下雨。好——吧。好——吧。\n```\n注释。\n```\n"}


@pytest.mark.parametrize(
    ("rule", "remarks", "named"),
    [
        ("dash", "Flat — and a little long — but fine.", False),
        ("dash", "The dashboard part is slapdash.", False),
        ("dash", "Too many em-dashes.", True),
        ("dash", "No dashes found.", False),
        ("dash", "No signposting, buzzwords or em dashes.", False),
        ("dash", "I did not find any dashes.", False),
        ("dash", "No filler, dashes or jargon.", False),
        ("dash", "No typos, too many dashes.", True),
        ("dash", "Remove any dashes.", True),
        ("dash", "**Dashes:** none. Tone: flat.", False),
        ("dash", "Dashes: 8 found.", True),
        ("dash", "Breaks the no dashes rule.", True),
        ("dash", "No typos, but dashes abound.", True),
        ("dash", "No typos. Dashes abound.", True),
        ("dash", "There should be no dashes.", True),
        ("dash", "Rewrite it without dashes.", True),
        ("dash", "Hard check 1 (no dashes): FAIL, 8 found", True),
        ("dash", "Hard check 1 (no dashes): pass", False),
        ("dash", "Dashes: none, commas: FAIL", False),
        ("dash", "Do not use dashes.", True),
        ("dash", "It does not use dashes.", False),
        ("dash", "I checked for dashes and found none.", False),
        ("dash", "Follows the no-dash rule.", False),
        ("dash", "The dash rule is not respected.", True),
        ("dash", "Тире нет.", False),
        ("inflated-word", "It inflates every claim.", True),
        ("comma-before-and", "Comma before and / or → 0", False),
        ("comma-before-and", "Comma before and / or → 0 is broken eight times.", True),
        ("dash", "破折号太多。", True),
        ("dash", "没有破折号。", False),
        ("comma-before-and", "Commas before 'and' throughout.", True),
        ("comma-before-and", "Violates comma_before_and.", True),
        ("comma-before-and", "It is plain, and it is fine.", False),
    ],
)
def test_remarks_name_a_rule_only_by_speaking_of_a_violation(rule, remarks, named):
    assert Namer(rule, RULES.rules[rule]).is_named_in(remarks) is named


def test_a_rule_is_known_by_its_own_name_without_any_set_up():
    assert Namer("passive_voice", Rule(pattern="x")).is_named_in("Too much Passive Voice.")
