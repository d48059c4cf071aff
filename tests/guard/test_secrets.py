import pytest

from prober.guard.context.documents import Document
from prober.guard.context.redaction import PRIVATE_REMOVED, without_private_text
from prober.records import Sample
from prober.secrets import is_secret, redact_lookalikes

LONG = "0123456789abcdefghij"


@pytest.mark.parametrize(
    "name", ["PGPASSWORD", "OPENAI_API_KEY_2", "GITHUB_TOKEN_PROD", "SECRET_KEY_BASE", "accessKey", "X_AUTH"]
)
def test_a_key_is_known_by_its_variables_name(name):
    assert is_secret(name, LONG)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KEYBOARD_LAYOUT", LONG),
        ("TOKENIZER_NAME", LONG),
        ("MAX_TOKENS", "10000000"),
        ("API_KEY_FILE", LONG),
        ("SORT_KEY", "category"),
    ],
)
def test_a_setting_is_not_taken_for_a_key(name, value):
    assert not is_secret(name, value)


@pytest.mark.parametrize("line", ["**Password:** hunter2hunter2", "token = 'hunter2hunter2'", "Bearer hunter2hunter2"])
def test_a_key_in_a_file_is_known_by_what_stands_before_it(line):
    assert "hunter2" not in redact_lookalikes(line)


def test_a_private_samples_long_figures_are_removed_like_its_text():
    sample = Sample("real", "1", {"text": "my bill", "phone": 5550123456, "calls": 2})

    (kept,) = without_private_text([Document("notes", "Ring 5550123456.\nRetry 2 times.")], [sample], {})

    assert kept == f"{PRIVATE_REMOVED}\nRetry 2 times."


def test_a_private_figure_too_large_for_a_float_is_removed_too():
    sample = Sample("real", "1", {"text": "my bill", "amount": 1.2345e20})
    assert list(without_private_text([Document("notes", "It was 1.2345e+20.")], [sample], {})) == [PRIVATE_REMOVED]
