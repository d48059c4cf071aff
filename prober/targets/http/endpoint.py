"""Where an HTTP target lives: its URL, model and key, from the study file and the environment."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx

from prober.errors import InputError, Problem
from prober.secrets import is_secret
from prober.study.study import Study
from prober.study.targets import HttpTarget
from prober.targets.http.transport import environment_mistake, is_loopback
from prober.targets.identity import digest, settings
from prober.targets.keys import named_keys
from prober.targets.prompts import PROMPT_KEYS
from prober.targets.registry import Prepared, spec_of
from prober.wording import say

_MOVING_ALIAS = re.compile(r"(?i)^~|-latest(:\w+)?$|(^|/)jev(-preview)?$|^openrouter/auto$")
_KEY, _HEADER_VALUE = re.compile(r"[!-~]+"), re.compile(r"[ -~]*")
_OWN_HEADERS = ("content-length", "transfer-encoding", "accept-encoding")


@dataclass(frozen=True)
class Api:
    key_variable: str  # the one that the vendor's own SDK reads
    base_url: str
    route: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Endpoint:
    url: str  # empty while `missing` names its variable
    model: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    missing: tuple[str, ...] = ()

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def hosted(self) -> bool:
        return not is_loopback(self.host)


def locate(study: Study, name: str, api: Api, problems: Iterable[Problem] = ()) -> Endpoint:
    """Raises InputError with what is wrong here, together with the caller's own `problems`."""
    spec = spec_of(study, name, HttpTarget)
    base_url, model = _setting(spec.base_url_env, spec.base_url), stated_model(study, name)
    variables = [(spec.base_url_env, base_url), (spec.model_env, model)]
    variables += ((variable, _setting(variable)) for variable in (spec.api_key_env, *spec.headers_env.values()))
    missing = [variable for variable, value in variables if variable and not value]
    causes = dict(_header_mistakes(spec))
    # Only the vendor's own variable implies the vendor's URL: another key must not go there for a forgotten line.
    if not base_url and not spec.base_url_env and spec.api_key_env == api.key_variable:
        base_url, redirect = api.base_url, api.key_variable.replace("API_KEY", "BASE_URL")
        if _setting(redirect, base_url).rstrip("/") != base_url:  # then the key is probably a gateway's
            causes["base_url"] = say("targets.url.redirected", variable=redirect, vendor=base_url)
    if (base_url or not spec.base_url_env) and (cause := _url_mistake(base_url, api)):
        causes["base_url"] = cause
    if (model or not spec.model_env) and (cause := _model_mistake(model)):
        causes["model"] = cause
    if found := [*(Problem(study.path, f"targets.{name}.{key}", cause) for key, cause in causes.items()), *problems]:
        raise InputError(*found)
    return Endpoint(
        base_url and route_url(base_url, api), model, _headers(spec, api), named_keys(study), tuple(missing)
    )


def _headers(spec: HttpTarget, api: Api) -> dict[str, str]:
    headers = {**api.headers}
    if key := _setting(spec.api_key_env):
        name = spec.api_key_header or "Authorization"
        headers[name] = key if spec.api_key_header else f"Bearer {key}"
    return headers | spec.headers | {name: _setting(variable) for name, variable in spec.headers_env.items()}


def _header_mistakes(spec: HttpTarget) -> Iterator[tuple[str, str]]:
    """Never quotes a value."""
    if (key := _setting(spec.api_key_env)) and not _KEY.fullmatch(key):
        yield "api_key_env", say("targets.header.bad_key", variable=spec.api_key_env)
    if spec.api_key_header and not spec.api_key_env:
        yield "api_key_header", say("targets.header.no_key")
    taken = {*_OWN_HEADERS, (spec.api_key_header or "authorization").lower() if spec.api_key_env else ""}
    for table, values in (("headers", spec.headers), ("headers_env", spec.headers_env)):
        for name, stated in values.items():
            value = stated if table == "headers" else _setting(stated)
            if table == "headers" and (is_secret(name, value) or name.lower().endswith(("authorization", "cookie"))):
                yield f"{table}.{name}", say("targets.header.secret", name=name)
            elif name.lower() in taken:
                yield f"{table}.{name}", say("targets.header.taken")
            elif not _HEADER_VALUE.fullmatch(value):
                yield f"{table}.{name}", say("targets.header.bad_value")
            taken.add(name.lower())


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
    stated = settings(study, name, without={"base_url", "model", "body", "headers", *PROMPT_KEYS})
    # A server on this machine often comes back on another port.
    identity |= {
        "model": endpoint.model,
        "endpoint": f"loopback{parts.path}" if not endpoint.hosted else public,
    }
    if headers := spec_of(study, name, HttpTarget).headers:  # one may switch on a beta, or choose the provider
        identity["headers"] = digest(sorted(headers.items()))
    if endpoint.model.endswith(":latest"):  # Ollama's, which moves only when the user pulls it
        notices = [*notices, say("targets.model.latest", target=name, model=endpoint.model)]
    if query := [pair for pair in parse_qsl(parts.query) if not is_secret(*pair)]:
        identity["query"] = digest(query)
    return Prepared(
        model=endpoint.model or None,
        endpoint=public or None,
        identity=stated | identity,
        blocked=_unset(endpoint.missing),
        overhead_tokens=overhead_tokens,
        max_output_tokens=max_output_tokens,
        hosted=endpoint.hosted,
        notices=tuple(notices),
    )


def _unset(variables: tuple[str, ...]) -> str | None:
    if len(variables) > 1:
        return say("targets.unset_several", names=variables[:-1], last=variables[-1])
    return say("targets.unset", name=variables[0]) if variables else None


def _model_mistake(model: str) -> str | None:
    if not model:
        return say("targets.model.required")
    if _MOVING_ALIAS.search(model):
        return say("targets.model.jev_alias" if "jev" in model.lower() else "targets.model.alias", model=model)
    return None


def _url_mistake(base_url: str, api: Api) -> str | None:
    """Never quotes the URL, which may hold a password."""
    if not base_url:
        return say("targets.url.required", vendor=api.base_url)
    try:
        parts = urlsplit(base_url)
        if parts.scheme not in ("http", "https"):
            return say("targets.url.scheme", vendor=api.base_url)
        if parts.username is not None:
            return say("targets.url.password")
        if not parts.hostname or parts.port == 0 or re.search(r"[\s<>{}]", base_url):
            raise ValueError
        httpx.URL(base_url)
    except (ValueError, httpx.InvalidURL):
        return say("targets.url.invalid", vendor=api.base_url)
    vendor, path = urlsplit(api.base_url), parts.path.rstrip("/")
    for surplus in (api.route, "/v1"):
        if path.endswith(surplus) and api.route.startswith(surplus):
            return say("targets.url.surplus", surplus=surplus, route=api.route)
    if parts.hostname == vendor.hostname and (parts.scheme, path) != (vendor.scheme, vendor.path):
        return say("targets.url.vendor", vendor=api.base_url)
    return environment_mistake(base_url)
