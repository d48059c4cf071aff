"""The keys that a study names. One target can see another's, so all of them are struck from everything."""

import os
from urllib.parse import parse_qsl

from prober.secrets import secrets_in
from prober.study.study import Study
from prober.study.targets import CommandTarget, HttpTarget


def named_keys(study: Study) -> tuple[str, ...]:
    """Of every target, also one that is not selected or cannot be prepared."""
    keys: set[str] = set()
    for spec in study.spec.targets.values():
        if isinstance(spec, HttpTarget):
            for variable in (spec.api_key_env, *spec.headers_env.values()):
                value = os.environ.get(variable or "", "").strip()
                keys |= {value, value.rpartition(" ")[2]}  # a header's value may be "Bearer KEY"
            for url in (spec.base_url, os.environ.get(spec.base_url_env or "")):
                keys.update(keys_in_url(url or ""))
        elif isinstance(spec, CommandTarget):
            keys.update(secrets_in(spec.env))
    return tuple(keys - {""})


def keys_in_url(url: str) -> set[str]:
    """Each as written, and decoded."""
    query = url.strip().partition("#")[0].partition("?")[2]
    as_written = dict(pair.partition("=")[::2] for pair in query.split("&"))
    return {*secrets_in(as_written), *secrets_in(dict(parse_qsl(query)))}
