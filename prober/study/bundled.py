"""The data that ships with prober."""

from pathlib import Path


def corpus_path() -> Path:
    """prober/corpus in a wheel, corpus in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "corpus" if (package / "corpus").is_dir() else package.parent / "corpus"
