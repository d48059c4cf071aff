import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.records import Sample
from prober.study import packing
from prober.study.copies import copies_in
from prober.study.digests import digests_of, request_digest, states_digest
from prober.study.sampleset import SampleSet
from prober.study.states import state_key

LONG = "word " * 200
TEXTS = ["Hi there", "ＨＩ  there", " " * 500 + "hi there", LONG + "a", LONG.upper() + " A", LONG + "b", 7, "7", None]
VALUES = st.sampled_from(TEXTS) | st.lists(st.sampled_from(TEXTS), max_size=2)


@pytest.mark.parametrize("in_memory_bytes", [packing.IN_MEMORY_BYTES, 5000])
def test_samples_come_back_whole_from_memory_and_from_disk(monkeypatch, in_memory_bytes):
    monkeypatch.setattr(packing, "IN_MEMORY_BYTES", in_memory_bytes)
    given = [
        Sample("s", f'"\t{n}', {"text": f"a\tb\n{n} 条"}, {"q": n}, {"q": ["\t"]}, "x\t", None, ["%b"])
        for n in range(300)
    ]
    samples = SampleSet(given)
    assert list(samples.in_file_order()) == given
    assert list(samples) == [given[row] for row in samples.rows]
    digests = digests_of(samples)
    assert digests.sources["s"].states == states_digest(given)
    assert list(map(digests.request, range(300))) == [request_digest(s.state, s.options) for s in given]


@given(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=30))
def test_copies_are_the_samples_whose_whole_state_says_the_same(states):
    samples = SampleSet(Sample("s", str(n), {"a": a, "b": b}) for n, (a, b) in enumerate(states))
    keys = [state_key(sample.state) for sample in samples]
    expected = [(position, keys.index(key)) for position, key in enumerate(keys) if keys.index(key) != position]
    assert list(copies_in(samples, ["a", "b"])) == expected
