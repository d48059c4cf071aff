"""The commented study file that `prober init --from` writes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomli_w

from prober.baseline.examples import TRAINABLE
from prober.init.infer_state import StateChoice
from prober.init.options import InitOptions
from prober.init.split import EXAMPLES, SAMPLES
from prober.study.questions import Choice, Date, Noul, Number, Question, Questions, Score, Tags
from prober.text import printable
from prober.wording import own_language, say

CURRENT = "split/current.jsonl"
PROMPT = "prompt.json"
_JEV = {
    "kind": "systemone",
    "base_url": "https://api.typesafe.ai",
    "model": "jev-1.13.0",
    "api_key_env": "TYPESAFE_API_KEY",
    "requests_per_minute": 1200,
    "tokens_per_second": 250000,
}
_OPENAI = {"kind": "openai", "base_url": "https://api.openai.com/v1"}


@dataclass(frozen=True)
class Volume:
    calls: int  # a month
    days: float  # that the log covers
    is_set: bool  # False: only suggested


@dataclass(frozen=True)
class Draft:
    options: InitOptions
    state: StateChoice
    questions: Questions
    id_column: str
    private: bool
    targets: list[str]  # lines
    told: list[str]
    runnable: bool  # it has a candidate as it is
    volume: Volume | None = None
    uncompared: Sequence[str] = ()


def can_train(questions: Questions) -> bool:
    return all(isinstance(question, TRAINABLE) for question in questions.values())


def study_text(name: str, draft: Draft) -> str:
    options, state, volume = draft.options, draft.state, draft.volume
    lines = [
        _comment("made_by", file=printable(options.file.name)),
        _pair("name", name),
        _pair("seed", options.seed),
        _optional("monthly_volume", volume.calls if volume else 100_000, bool(volume and volume.is_set)),
        "",
        "[samples]",
        f"{_pair('state', state.columns)}  {_comment('state')}",
        *(_comment("left_out", column=printable(c, 80), why=printable(why)) for c, why in state.left_out.items()),
        # Stated, the column is required of every source, and one that is added later may well lack it.
        _optional("id", "column" if draft.id_column == "id" else draft.id_column, draft.id_column != "id"),
        _optional("stratum", options.stratum or "column", bool(options.stratum)),
        _optional("cluster", options.cluster or "column", bool(options.cluster)),
        "",
        "[sources.samples]",
        _pair("path", SAMPLES),
        _optional("private", draft.private, True),
        "",
        _comment("questions"),
    ]
    for question_name, question in draft.questions.items():
        lines += _question_lines(question_name, question)
    report = [_pair("language", language)] if (language := own_language()) else []
    report += [_optional("uncompared", list(draft.uncompared), True)] if draft.uncompared else []
    lines += ["[report]", *report, ""] if report else []
    return "\n".join([*lines, *draft.targets, _comment("gates"), "# [gates]", "# accuracy_margin = 0.03", ""])


def labelled_targets(trains: bool) -> list[str]:
    llm = _OPENAI | {"model": "the-model-you-use-today", "api_key_env": "INCUMBENT_API_KEY"}
    if not trains:
        return [_comment("own_model"), *_target("llm", llm), _comment("hosted"), *_off("small", _small("llm"))]
    return [
        _comment("two_local"),
        *_target("linear", {"kind": "local", "method": "linear", "examples": EXAMPLES, "replaces": "nearest"}),
        *_target("nearest", {"kind": "local", "method": "nearest", "examples": EXAMPLES}),
        _comment("hosted"),
        *_off("jev", _JEV | {"replaces": "llm"}),
        *_off("llm", llm),
    ]


def log_targets(
    *,
    model: str | None,
    price: dict[str, float] | None,
    trains: bool,
    questions: Questions,
    paths: Mapping[str, str] | None,
    settings: Mapping[str, Any],
    by_tool: bool,
) -> list[str]:
    """`paths` has each answer's place in a reply; it is None where the log has no prompt."""
    current = {"kind": "recorded", "path": CURRENT, "model": model, "price": price, "context": "none"}
    lines = [_comment("current"), *_target("current", current)]
    if trains:
        local = {"kind": "local", "examples": EXAMPLES, "replaces": "current"}
        lines += [_comment("one_local"), *_target("local", local)]
    small = _small("current") | ({} if paths is None else _as_in_production(paths, settings, by_tool))
    if not all(isinstance(question, Choice | Score | Noul) for question in questions.values()):
        return [*lines, _comment("hosted"), *_off("small", small)]
    # A tool call's tokens come with no probabilities.
    small["confidence"] = None if "tools" in (small.get("body") or ()) else "logprobs"
    return [*lines, _comment("hosted"), *_off("small", small), *_off("jev", _JEV | {"replaces": "current"})]


def _small(incumbent: str) -> dict[str, Any]:
    return _OPENAI | {"model": "gpt-4.1-mini", "api_key_env": "OPENAI_API_KEY", "replaces": incumbent}


def _as_in_production(paths: Mapping[str, str], settings: Mapping[str, Any], by_tool: bool) -> dict[str, Any]:
    keys: dict[str, Any] = {"prompt_file": PROMPT, "template": "literal"}
    with suppress(KeyError, TypeError, ValueError):
        keys["temperature"] = min(2.0, max(0.0, float(settings["temperature"])))
    body = {key: _without_nulls(value) for key, value in settings.items() if key != "temperature"}
    tools = body.get("tools")
    if not (isinstance(tools, list) and all(isinstance(tool, dict) and "function" in tool for tool in tools)):
        body = {key: value for key, value in body.items() if key == "response_format" and isinstance(value, dict)}
    # Without the logged tools, or where the answer is a tool's name, the study's own schema asks for the answers.
    if not by_tool or ("tools" in body and "tool" not in paths.values()):
        fields = {name: path for name, path in paths.items() if path and path != name}
        keys |= {"response_format": "none", "fields": fields or None, "body": body or None}
    return keys


def _without_nulls(value: Any) -> Any:
    """TOML has none, and Parquet adds many."""
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value


def _target(name: str, keys: Mapping[str, Any]) -> list[str]:
    return [f"[targets.{name}]", *(_pair(key, value) for key, value in keys.items() if value is not None), ""]


def _off(name: str, keys: Mapping[str, Any]) -> list[str]:
    return [line and f"# {line}" for line in _target(name, keys)]


def _question_lines(name: str, question: Question) -> list[str]:
    table = f"questions.{_key(name)}"
    keys = ("type", "label", "instructions", "only_if", "order", "decimal_mark")
    lines = [f"[{table}]", *(_pair(key, value) for key in keys if (value := getattr(question, key, None)))]
    if isinstance(question, Date) and not question.order:
        lines.append(_optional("order", "dmy", False))
    if isinstance(question, Number) and not question.decimal_mark:
        lines.append(_optional("decimal_mark", ".", False))
    if isinstance(question, Score):
        lines.append(f"{_pair('criteria', question.criteria)}  {_comment('levels')}")
    if isinstance(question, Choice | Tags | Noul):
        lines += ["", f"[{table}.criteria]", *(_pair(*option) for option in (question.criteria or {}).items())]
    return [*lines, ""]


def _comment(key: str, **values: object) -> str:
    return "\n".join(f"# {line}" for line in say(f"init.comment.{key}", **values).split("\n"))


def _optional(key: str, value: object, is_set: bool) -> str:
    return f"{'' if is_set else '# '}{_pair(key, value)}  {_comment(key)}"


def _pair(key: str, value: object) -> str:
    return f"{_key(key)} = {_inline(value)}"


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")


def _inline(value: object) -> str:
    """On one line, where tomli-w gives each item its own."""
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(*item) for item in value.items())} }}"
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").removesuffix("\n")
