import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.audit.report.listing import scan_lines
from prober.audit.rules import patterns
from prober.audit.rules.file import load_rules
from prober.audit.rules.patterns import words_pattern
from prober.audit.rules.prose import Prose, count_words
from prober.audit.rules.scan import find_blind_spots, scan
from prober.audit.texts import read_texts
from prober.errors import InputError
from prober.study.bundled import corpus_path
from tests.support.commands import prober, write_toml

BUNDLED = corpus_path() / "audit"
COMMA = {"rules": {"comma": {"pattern": ", and"}}}


@pytest.fixture
def rules(tmp_path):
    return lambda tables=COMMA, **more: load_rules(write_toml(tmp_path / "rules.toml", tables | more))


def scanned(rules, text):
    return scan(rules, [("draft.md", text)]).files[0]


def test_a_rule_needs_only_a_pattern_and_json_gives_words_and_hits(tmp_path):
    (tmp_path / "rules.toml").write_text("[rules.comma]\npattern = ', and'\n[rules.never]\npattern = 'zzz'\n")
    (tmp_path / "a.md").write_text("We ran, and ran.\nIt rained, and we ran on.\n")

    (file,) = json.loads(prober("audit", "rules", "rules.toml", "a.md", "--json", cwd=tmp_path).stdout)["files"]

    assert (file["path"], file["words"], file["hits"]) == ("a.md", 10, {"comma": 2, "never": 0})
    assert file["per_1000_words"] == 200
    assert [(hit["line"], hit["column"]) for hit in file["positions"]] == [(1, 7), (2, 10)]


def test_a_text_with_no_words_is_never_clean(tmp_path):
    write_toml(tmp_path / "rules.toml", COMMA)
    (tmp_path / "code.md").write_text("```sh\nls\n```\n\n```sh\npwd\n```\n")

    done = prober("audit", "rules", "rules.toml", "code.md", "--require-clean", cwd=tmp_path, expect=1)

    assert "nothing was checked" in done.stdout
    assert "Clean files: 0 of 1" in done.stdout


@pytest.mark.parametrize("text", ["", " \n", "— … !", "```\n```"])
def test_without_words_the_counts_are_unknown_and_not_zero(rules, text):
    file = scanned(rules(), text)
    assert (file.status, file.hits, file.per_1000_words) == ("no_words", {"comma": None}, None)


@pytest.mark.parametrize(
    ("text", "hits"),
    [
        ("a, and\n```py\nb, and\n```\nc, and", 2),
        ("a, and\n~~~\nb, and\n```\nb, and\n~~~\n", 1),
        ("- a, and\n    ```\n    b, and\n    ```\n", 1),
        ("1. ```sh\n   b, and\n   ```\na, and c, and\n```\nb, and\n```\n", 2),
        ("a, and\n> ```\n> b, and\n> ```\n", 1),
        ("```\na, and b, and\n```", 2),
        ("\n```markdown\r\na, and\r\n```\r\n\r\n", 1),
        ("````md\na, and\n```py\nb, and\n```\nc, and\n````", 2),
        ("```\na, and\n```py\nb, and\n```\nc, and\n```", 2),
        ("```markdown\na, and\n```\nb, and\n```\nc, and\n```", 2),
        ("```py\na, and\n```\nb, and\n```sh\nc, and\n```", 1),
        ("a, and\n```\nnever closed, and so still read", 2),
        ("```inline``` a, and\nb, and\n```inline```", 2),
    ],
)
def test_code_is_skipped_but_a_draft_wrapped_in_a_fence_is_read(rules, text, hits):
    assert scanned(rules(), text).hits == {"comma": hits}


def test_a_text_that_is_mostly_in_fences_is_not_called_clean_without_a_warning(rules):
    found = scan(rules(), [("post.md", "Here it is:\n```\nWe ran, and we ran on.\n```\n")])

    assert (found.files[0].words, found.files[0].fenced_words) == (3, 6)
    assert "post.md: warning: 6 words in fences were skipped" in "\n".join(scan_lines(found, positions=False))


@pytest.mark.parametrize("scope", ["fenced", r"(?s)^## Post\n(.*?)^## "])
def test_a_scope_selects_the_judged_part_and_positions_stay_those_of_the_file(rules, scope):
    text = "Notes, and more.\n## Post\n```\nThe post, and its end.\n```\n## After\nMore, and more.\n"

    file = scanned(rules(scope=scope), text)

    assert (file.words, [(hit.line, hit.column) for hit in file.positions]) == (5, [(4, 9)])
    assert Prose.of(text, scope).judged_text == "The post, and its end."
    assert scanned(rules(scope=scope), "No such part here.").status == "no_words"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("今天天气很好。", 6),
        ("用 Python 写了3行", 6),
        ("don't re-run 1,000.5 — twice", 4),
        ("a—b", 2),
        ("Два слова", 2),
    ],
)
def test_words_are_counted_sensibly_in_any_script(text, words):
    assert count_words(text) == words


def test_a_word_list_respects_boundaries_only_where_the_script_has_them(rules):
    listed = rules({"rules": {"w": {"words": ["six", "it's here", "总之", "C++"], "pattern": "Six"}}})

    file = scanned(listed, "Six, not sixteen or Essix. It’s\nhere. 我总之不去six个。C++.")

    assert [hit.match for hit in file.positions] == ["Six", "It’s\nhere", "总之", "six", "C++"]


@given(st.lists(st.text("ab c", min_size=1, max_size=6).filter(str.strip), min_size=1), st.text("abcAB .", max_size=40))
def test_a_word_list_matches_like_a_plain_alternation_with_the_longest_first(words, text):
    phrases = sorted({" ".join(word.split()) for word in words}, key=len, reverse=True)
    plain = re.compile(r"(?i)\b(?:{})\b".format("|".join(phrases).replace(" ", r"\s+")))

    assert words_pattern(words).findall(text) == plain.findall(text)


def test_a_runaway_pattern_times_out_with_its_name_and_the_files(rules, monkeypatch):
    monkeypatch.setattr(patterns, "TIMEOUT_S", 0.05)
    with pytest.raises(InputError, match=r"draft\.md: rules\.greedy: the pattern timed out"):
        scanned(rules({"rules": {"greedy": {"pattern": "(a|aa)+$"}}}), "a" * 80 + "!")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "needs a pattern or a list of words"),
        ({"patern": "a"}, "did you mean 'pattern'"),
        ({"pattern": "("}, "rules.r.pattern: not a valid regular expression"),
        ({"pattern": "(" * 5000 + ")" * 5000}, "nests too deeply"),
        ({"pattern": "((a{999}){999}){999}"}, "limit of 200,000"),
        ({"words": ["a" * n for n in range(1, 200)]}, "begin with one another"),
        ({"pattern": "a*"}, "would fire on every text"),
        ({"pattern": "\band\b"}, "use single quotes"),
        ({"words": ["a", "\x1f"]}, "rules.r.words.1: it is blank"),
        ({"pattern": "a", "must_fire": ["b"]}, "must_fire: the rule does not fire on 'b'"),
        ({"pattern": "a", "must_not_fire": ["a"]}, "must_not_fire: the rule fires on 'a'"),
        ({"pattern": "a", "plant": {"sentences": ["a a"]}}, "must fire this rule once and no other: r ×2"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_place_and_cause(rules, rule, message):
    with pytest.raises(InputError, match=re.escape(message)):
        rules({"rules": {"r": rule}})


def test_the_rules_hash_follows_what_the_file_says_and_not_how_it_is_saved(tmp_path, rules):
    saved = tmp_path / "saved.toml"
    saved.write_bytes("# mine\r\n[rules.comma]\r\npattern = ', and'\r\n".encode("utf-16"))

    assert load_rules(saved).sha256 == rules().sha256 != rules({"rules": {"comma": {"pattern": ", or"}}}).sha256


def test_texts_come_from_files_folders_and_tables(tmp_path):
    (tmp_path / "in/.hidden").mkdir(parents=True)
    for name in ("in/a.md", "in/.hidden/b.md", "in/c.png"):
        (tmp_path / name).write_text("file")
    (tmp_path / "rows.csv").write_text("ID;Text\nx;first\ny;second\n")

    found = list(read_texts([tmp_path / "in", tmp_path / "rows.csv"]))

    assert [(name[-5:], text) for name, text in found[1:]] == [("csv#x", "first"), ("csv#y", "second")]
    assert found[0] == (str(tmp_path / "in/a.md"), "file")


def test_a_short_list_of_numbers_is_shown_to_miss_the_teens():
    texts = [("post.md", "Sixteen of them, then sixteen more, then two."), ("other.md", "Three."), ("empty.md", "")]

    coverage = find_blind_spots(load_rules(BUNDLED / "rules.toml"), texts)

    spots = next(spots for spots in coverage.rules if spots.rule == "spelled-number")
    assert [(rate.hits, rate.total) for rate in (spots.listed, spots.occurrences, spots.texts)] == [
        (15, 26),
        (2, 4),
        (1, 2),
    ]
    assert (spots.misses[0].match, spots.misses[0].count, spots.misses[0].first) == ("sixteen", 2, "post.md:1:1")
    assert {"thirteen", "nineteen", "sixty"} < {miss.match for miss in spots.misses}
    assert coverage.unread == ["empty.md"]
