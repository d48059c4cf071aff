"""Whatever is in a rules file or a text, the outcome is a result or a message."""

from contextlib import suppress

import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from prober.audit.experiments.naming import Namer
from prober.audit.rules.file import Rules, load_rules
from prober.audit.rules.planting import pad, plant
from prober.audit.rules.prose import Prose
from prober.audit.rules.scan import find_blind_spots, scan
from prober.errors import ProberError

PIECES = [*r"ab ()[]{}|*+?.^$\-,:<>=!#0129—中", r"\b", r"\p{L}", r"\1", r"\g<n>", r"\L<x>", r"\K", r"\N{", "(?", "{2}"]
PIECES += [
    "(?i)",
    "(?r)",
    "(?x)",
    "(?V1)",
    "(?L)",
    "(?a)",
    "(?P<n>",
    "(?<=",
    "(?=",
    "(?R)",
    "(?1)",
    "{e<=1}",
    "(*SKIP)",
]
patterns = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join) | st.sampled_from(["a", "(b)", "—"])
phrases = st.lists(st.text(max_size=6), max_size=3)
texts = st.lists(st.sampled_from(["```", "~~~", "````md", "\n", "\r", "ab. ", "B", " ", "中。", "—", "\0"])).map(
    "".join
)
matchers = {"pattern": patterns, "words": phrases, "ignore_case": st.booleans()}
plants = st.fixed_dictionaries({}, optional={"edits": st.lists(st.tuples(patterns, patterns), max_size=2)})
rules = st.fixed_dictionaries(
    {},
    optional=matchers | {"plant": plants, "names": phrases, "reference": st.fixed_dictionaries({}, optional=matchers)},
)
files = st.fixed_dictionaries(
    {"rules": st.dictionaries(st.text(min_size=1, max_size=3), rules, min_size=1, max_size=2)},
    optional={"scope": patterns | st.just("fenced")},
)
values = st.recursive(
    st.booleans() | st.integers(-5, 5) | st.floats() | st.text(max_size=5) | st.dates(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["rules", "pattern", "words", "plant", "edits", "scope", "r"]), inner, max_size=3
        )
    ),
)


@given(files, texts)
def test_any_rules_on_any_text_give_a_result_or_a_message(tmp_path, tables, text):
    path = tmp_path / "rules.toml"
    path.write_text(tomli_w.dumps(tables), encoding="utf-8")
    with suppress(ProberError):
        loaded = load_rules(path)
        (file,) = scan(loaded, [("text", text)]).files
        assert (file.status == "no_words") == (file.words == 0)
        find_blind_spots(loaded, [("text", text)])
        for name, rule in loaded.rules.items():
            Namer(name, rule).is_named_in(text)
            if file.status == "clean" and (planted := plant(text, name, loaded, [1])):
                assert loaded.count(Prose.of(planted[1])) == {name: 1}
                pad(text, planted[1], loaded)


@given(values.map(lambda value: tomli_w.dumps({"rules": value}).encode()) | st.binary(max_size=60))
def test_any_bytes_or_shape_give_rules_or_a_message(tmp_path, content):
    (tmp_path / "rules.toml").write_bytes(content)
    with suppress(ProberError):
        assert isinstance(load_rules(tmp_path / "rules.toml"), Rules)


@given(texts, st.sampled_from([None, "fenced"]))
def test_the_spans_that_are_read_are_in_order_and_inside_the_text(text, scope):
    prose = Prose.of(text, scope)
    ends = [0, *(end for span in prose.spans for end in span), len(prose.text)]
    assert ends == sorted(ends)
