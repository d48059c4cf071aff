"""The commented study file that `prober init --from` writes."""

from collections.abc import Mapping

import tomli_w

from prober.init.infer_questions import Inferred
from prober.init.infer_state import StateChoice
from prober.init.options import InitOptions
from prober.init.split import EXAMPLES, SAMPLES
from prober.study.questions import Choice, Score
from prober.text import printable

_TARGETS = f"""\
# Two classifiers trained at start on rows that are not among the samples. They need no key and send nothing out.
# They are the floor that a paid model has to beat.
[targets.linear]
kind = "local"
method = "linear"
examples = "{EXAMPLES}"
replaces = "nearest"

[targets.nearest]
kind = "local"
method = "nearest"
examples = "{EXAMPLES}"

# The real comparison. Uncommenting a target sends your samples to its vendor; `prober check` shows the cost first.
# [targets.jev]
# kind = "systemone"
# base_url = "https://api.typesafe.ai"
# model = "jev-1.13.0"
# api_key_env = "TYPESAFE_API_KEY"
# requests_per_minute = 1200
# tokens_per_second = 250000
# price = {{ input = 0.042, output = 0.0 }}  # per million tokens
# replaces = "llm"

# [targets.llm]
# kind = "openai"
# base_url = "https://api.openai.com/v1"  # or any compatible endpoint
# model = "the-model-you-use-today"
# api_key_env = "INCUMBENT_API_KEY"

# What a candidate must meet; these are the defaults. Settle them before the real run, with `prober freeze`.
# [gates]
# accuracy_margin = 0.03
# confident_errors = 0.03
"""


def study_text(name: str, request: InitOptions, id_: str, state: StateChoice, questions: Mapping[str, Inferred]) -> str:
    lines = [
        f"# Made by `prober init` from {printable(request.file.name)}. `prober check` validates your edits.",
        _pair("name", name),
        _pair("seed", request.seed),
        "",
        "[samples]",
        _pair("state", state.columns) + "  # all that a target sees, in this order",
        *(f"# Left out: {printable(column, 80)} ({printable(why)})" for column, why in state.left_out.items()),
        # Stated, the column is required of every source, and one that is added later may well lack it.
        _optional("id", None if id_ == "id" else id_, "by default the column `id`, else the row's position"),
        _optional("stratum", request.stratum, "accuracy is then gated in each of its groups"),
        _optional("cluster", request.cluster, "for samples that share an origin, such as one conversation"),
        "",
        "[sources.samples]",
        _pair("path", SAMPLES),
        f"private = {str(request.private).lower()}  # true keeps the text out of run folders, logs and reports",
        "",
        "# Models read the instructions and criteria literally. Before judging a real one, say what each label means.",
    ]
    for question_name, question in questions.items():
        lines += _question_lines(question_name, question)
    return "\n".join([*lines, _TARGETS])


def _question_lines(name: str, question: Inferred) -> list[str]:
    table = "questions." + _pair(name, 0).removesuffix(" = 0")
    lines = [f"[{table}]", *(_pair(key, getattr(question, key)) for key in ("type", "label", "instructions"))]
    if isinstance(question, Score):
        lines.append(_pair("criteria", question.criteria) + "  # lowest first")
    if isinstance(question, Choice):
        lines += ["", f"[{table}.criteria]", *(_pair(*option) for option in question.criteria.items())]
    return [*lines, ""]


def _optional(key: str, column: str | None, meaning: str) -> str:
    return (_pair(key, column) if column else f'# {key} = "column"') + f"  # {meaning}"


def _pair(key: str, value: object) -> str:
    if isinstance(value, list):  # on one line, where tomli-w gives each item its own
        return f"{key} = [{', '.join(_pair('_', item).removeprefix('_ = ') for item in value)}]"
    return tomli_w.dumps({key: value}).removesuffix("\n")
