"""Where an HTTP target lives: its URL, model and key, from the study file and the environment."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx

from prober.errors import InputError, Problem
from prober.secrets import is_secret
from prober.study.study import Study
from prober.study.targets import HttpTarget
from prober.targets.http.transport import environment_mistake, is_loopback
from prober.targets.identity import digest, settings
from prober.targets.keys import keys_in_url
from prober.targets.prompts import PROMPT_KEYS
from prober.targets.registry import Prepared, spec_of

_MOVING_ALIAS = re.compile(r"(?i)^~|-latest(:\w+)?$|(^|/)jev(-preview)?$|^openrouter/auto$")
_HEADER_SAFE = re.compile(r"[!-~]+")


@dataclass(frozen=True)
class Api:
    key_variable: str  # the one that the vendor's own SDK reads
    base_url: str
    route: str


@dataclass(frozen=True)
class Endpoint:
    url: str  # empty while `missing` names its variable
    model: str
    key: str = ""
    missing: tuple[str, ...] = ()

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.key, *keys_in_url(self.url))))


def locate(study: Study, name: str, api: Api, problems: Iterable[Problem] = ()) -> Endpoint:
    """Raises InputError with what is wrong here, together with the caller's own `problems`."""
    spec = spec_of(study, name, HttpTarget)
    base_url, model, key = (
        _setting(spec.base_url_env, spec.base_url),
        stated_model(study, name),
        _setting(spec.api_key_env),
    )
    variables = ((spec.base_url_env, base_url), (spec.model_env, model), (spec.api_key_env, key))
    missing = [variable for variable, value in variables if variable and not value]
    # Only the vendor's own key implies the vendor's URL: another's must not go there because a line was forgotten.
    if not base_url and not spec.base_url_env and spec.api_key_env == api.key_variable:
        base_url = api.base_url

    causes = {
        "base_url": _url_mistake(base_url, api) if base_url or not spec.base_url_env else None,
        "model": _model_mistake(model) if model or not spec.model_env else None,
        "api_key_env": f"{spec.api_key_env} holds a space, a line break or a non-ASCII character; copy the key again"
        if key and not _HEADER_SAFE.fullmatch(key)
        else None,
    }
    found = [Problem(study.path, f"targets.{name}.{field}", cause) for field, cause in causes.items() if cause]
    if found := [*found, *problems]:
        raise InputError(*found)
    return Endpoint(base_url and route_url(base_url, api), model, key, tuple(missing))


def stated_model(study: Study, name: str) -> str:
    spec = spec_of(study, name, HttpTarget)
    return _setting(spec.model_env, spec.model)


def _setting(variable: str | None, stated: str | None = None) -> str:
    return os.environ.get(variable or "", "").strip() or (stated or "").strip()


def route_url(base_url: str, api: Api) -> str:
    parts = urlsplit(base_url)
    return parts._replace(path=parts.path.rstrip("/") + api.route, fragment="").geturl()


def describe(
    study: Study,
    name: str,
    endpoint: Endpoint,
    *,
    overhead_tokens: int = 0,
    max_output_tokens: int = 0,
    notices: Iterable[str] = (),
    **identity: Any,
) -> Prepared:
    parts = urlsplit(endpoint.url)
    public = parts._replace(query="").geturl()
    stated = settings(study, name, without={"base_url", "model", "body", *PROMPT_KEYS})
    # A server on this machine often comes back on another port.
    identity |= {
        "model": endpoint.model,
        "endpoint": f"loopback{parts.path}" if is_loopback(endpoint.host) else public,
    }
    if query := [pair for pair in parse_qsl(parts.query) if not is_secret(*pair)]:
        identity["query"] = digest(query)
    return Prepared(
        model=endpoint.model or None,
        endpoint=public or None,
        identity=stated | identity,
        blocked=_unset(endpoint.missing),
        secrets=endpoint.secrets,
        overhead_tokens=overhead_tokens,
        max_output_tokens=max_output_tokens,
        hosted=not is_loopback(endpoint.host),
        notices=tuple(notices),
    )


def _unset(variables: tuple[str, ...]) -> str | None:
    if len(variables) > 1:
        return f"{', '.join(variables[:-1])} and {variables[-1]} are not set"
    return f"{variables[0]} is not set" if variables else None


def _model_mistake(model: str) -> str | None:
    if not model:
        return "this key is required (or model_env)"
    if _MOVING_ALIAS.search(model):
        example = ", such as jev-1.13.0" if "jev" in model.lower() else ""
        return f"{model!r} is an alias that moves, so the result would describe no one model; name a version{example}"
    return None


def _url_mistake(base_url: str, api: Api) -> str | None:
    """Never quotes the URL, which may hold a password."""
    if not base_url:
        return f"this key is required (or base_url_env); the vendor's own is {api.base_url}"
    try:
        parts = urlsplit(base_url)
        if parts.scheme not in ("http", "https"):
            return f"must begin with https:// or http://, as in {api.base_url}"
        if parts.username is not None:
            return "holds a user name or password; put the key in a variable, and name that in api_key_env"
        if not parts.hostname or parts.port == 0 or re.search(r"[\s<>{}]", base_url):
            raise ValueError
        httpx.URL(base_url)
    except (ValueError, httpx.InvalidURL):
        return f"is not a valid URL; it should look like {api.base_url}"
    vendor, path = urlsplit(api.base_url), parts.path.rstrip("/")
    for surplus in (api.route, "/v1"):
        if path.endswith(surplus) and api.route.startswith(surplus):
            return f"must not end in {surplus}, because {api.route} is added to it"
    if parts.hostname == vendor.hostname and (parts.scheme, path) != (vendor.scheme, vendor.path):
        return f"for this vendor it is {api.base_url}"
    return environment_mistake(base_url)
