"""The [targets.NAME] tables of a study file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from pydantic.json_schema import SkipJsonSchema

from prober.files.toml import RelativePath, Table
from prober.records import Usage
from prober.study.context import Context

MAX_CONCURRENCY = 2048
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


@dataclass(frozen=True, slots=True)
class Traits:
    """What a kind of target can do. Other packages ask this, and never test the kind itself."""

    api: bool = False  # prober writes its whole request, so tokens can be estimated and the request shown
    free: bool = False  # asking it spends nothing
    live: bool = True  # its answers can change while the study stays the same
    replayed: bool = False  # its answers come from a file, so there is nothing to pace or to time
    trained: bool = False  # the baseline that learns from examples when the run starts
    sees_only_request: bool = False  # it has no tools and loads no files
    writes_text: bool = True  # it can answer text, number and date questions
    remembers: bool = False  # one process may serve several samples, so its errors may quote an earlier one
    open_files: int = 1  # for each request in flight


_CHAT = Traits(api=True, sees_only_request=True)
_DECISION_API = Traits(api=True, sees_only_request=True, writes_text=False)
# By kind, which is all that a run folder keeps.
TRAITS = {
    "systemone": _DECISION_API,
    "decisions": _DECISION_API,
    "openai": _CHAT,
    "anthropic": _CHAT,
    "local": Traits(free=True, live=False, trained=True, sees_only_request=True, writes_text=False),
    "command": Traits(remembers=True, open_files=6),
    "recorded": Traits(free=True, live=False, replayed=True, open_files=0),
    "function": Traits(),
}


class Price(Table):
    """Per million tokens, in the study's currency."""

    input: float = Field(ge=0)
    output: float | None = Field(None, ge=0, description="Left out: unknown, or 0 for a decision API.")
    cached_input: float | None = Field(None, ge=0, description="Cache reads; by default as input.")
    cache_write: float | None = Field(None, ge=0, description="Cache writes; by default as input.")
    listed: SkipJsonSchema[bool] = False  # taken from a public list, not from the study file

    def of(self, usage: Usage) -> float | None:
        """Linear in the counts, so it serves one call or a column's totals alike. None if it cannot be known."""
        if usage.input_tokens is None and usage.output_tokens is None:
            return None
        if usage.output_tokens and self.output is None:
            return None
        total = (usage.input_tokens or 0) * self.input + (usage.output_tokens or 0) * (self.output or 0)
        for tokens, price in ((usage.cached_tokens, self.cached_input), (usage.cache_write_tokens, self.cache_write)):
            if tokens and price is not None:
                total += tokens * (price - self.input)
        return total / 1e6


class BaseTarget(Table):
    # Keys that can change between two invocations of a run without changing what is measured.
    OPERATIONAL: ClassVar[set[str]] = {
        "replaces",
        "optional",
        "price",
        "requests_per_minute",
        "tokens_per_second",
        "concurrency",
        "account",
        "timeout_s",
        "attempts",
        "patience_s",
        "context",
        "declared_change",
    }

    kind: str
    replaces: str | None = Field(None, description="Makes this a candidate, and names its incumbent.")
    optional: bool = Field(False, description="Without its variables it is shown as blocked, not refused.")
    price: Price | None = None
    requests_per_minute: PositiveFloat | None = Field(None, description="A ceiling; the real limit is found below it.")
    tokens_per_second: PositiveFloat | None = Field(None, description="A ceiling on input tokens.")
    concurrency: int | None = Field(None, ge=1, le=MAX_CONCURRENCY, description="A ceiling on requests in flight.")
    account: str | None = Field(None, description="Targets that name the same account share one limit.")
    timeout_s: PositiveFloat = Field(120, description="The total deadline of one attempt.")
    attempts: int = Field(8, ge=1, le=100, description="Tries for a failure that follows one sample.")
    patience_s: PositiveFloat = Field(600, description="How long to wait without a success before stopping.")
    declared_change: str | None = Field(
        None, min_length=1, description="Why its latest change owed nothing to the errors; the report shows this."
    )

    @property
    def traits(self) -> Traits:
        return TRAITS[self.kind]


class HttpTarget(BaseTarget):
    OPERATIONAL: ClassVar[set[str]] = BaseTarget.OPERATIONAL | {
        "api_key_env",
        "api_key_header",
        "base_url_env",
        "headers_env",
        "model_env",
    }

    base_url: str | None = None
    base_url_env: Variable | None = Field(None, description="A variable that sets base_url.")
    model: str | None = None
    model_env: Variable | None = Field(None, description="A variable that sets model.")
    api_key_env: Variable | None = Field(None, description="The variable that holds the key. Left out: none is sent.")
    api_key_header: HeaderName | None = Field(None, description="Carries the bare key, in place of Authorization.")
    headers: dict[HeaderName, str] = Field({}, description="More request headers; none may hold a secret.")
    headers_env: dict[HeaderName, Variable] = Field({}, description="Headers whose values are in these variables.")


class _DecisionApiTarget(HttpTarget):
    @field_validator("price")
    @classmethod
    def _output_is_free(cls, price: Price | None) -> Price | None:
        return price.model_copy(update={"output": 0.0}) if price and price.output is None else price


class SystemOneTarget(_DecisionApiTarget):
    kind: Literal["systemone"] = "systemone"


class DecisionsTarget(_DecisionApiTarget):
    kind: Literal["decisions"] = "decisions"


class Prompted(Table):
    """The keys of a target that is asked in words."""

    prompt: str | None = Field(None, description="Your production prompt, in place of the derived one.")
    prompt_file: RelativePath | None = Field(None, description="The same, from a file.")
    template: Literal["literal", "format", "dollar", "jinja"] | None = Field(
        None, description="How the prompt is filled in; by default as its placeholders show."
    )
    variables: dict[str, Any] = Field({}, description="Fixed values for the prompt's other placeholders.")
    user_message: str | None = Field(None, description="A template with {{column}}; by default the state as JSON.")
    fields: dict[str, str] = Field({}, description="Where the reply has each question's answer, if not by its name.")
    pattern: str | None = Field(None, description="A regular expression whose group is the answer in a reply.")
    confidence: Literal["logprobs", "stated"] | None = Field(
        None, description="From the tokens' probabilities, or the figure that the model writes. Left out: none."
    )


class ChatTarget(HttpTarget, Prompted):
    max_tokens: PositiveInt | None = Field(None, description="Reasoning included. Left out, it follows the replies.")
    body: dict[str, Any] = Field({}, description="More fields for the request, sent as written.")


class OpenAITarget(ChatTarget):
    kind: Literal["openai"] = "openai"
    response_format: Literal["json_schema", "json_object", "none"] | None = Field(
        None, description="By default a strict schema, or json_object for DeepSeek."
    )
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        None, description="By default max_completion_tokens for OpenAI's models, else max_tokens."
    )
    temperature: float | None = Field(None, ge=0, le=2, description="Left out: the server's default.")


class AnthropicTarget(ChatTarget):
    OPERATIONAL: ClassVar[set[str]] = ChatTarget.OPERATIONAL | {"cache"}

    kind: Literal["anthropic"] = "anthropic"
    response_format: Literal["json_schema", "none"] = "json_schema"
    cache: bool | None = Field(None, description="Cache the system prompt; by default if it is long enough.")


class LocalTarget(BaseTarget):
    kind: Literal["local"] = "local"
    concurrency: int | None = Field(2, ge=1, le=MAX_CONCURRENCY, description="It answers one request at a time.")
    method: Literal["linear", "nearest"] = "linear"
    examples: RelativePath = Field(description="Labelled rows to train on; none may be a sample of the study.")


class CommandTarget(BaseTarget, Prompted):
    kind: Literal["command"] = "command"
    command: list[str] = Field(min_length=1, description="The program and its arguments; no shell.")
    cwd: RelativePath | None = Field(None, description="Where it runs; by default the study file's folder.")
    empty_folder: bool = Field(False, description="Run each process in a new, empty folder.")
    env: dict[Variable, str] = Field({}, description="Variables added to its environment.")
    long_lived: bool = Field(False, description="Keep processes running: a line in, a line out.")
    input: Literal["json", "prompt"] = Field("json", description="prompt sends the text that a chat model would get.")
    output: Literal["answers", "claude-stream-json"] = "answers"
    version_command: list[str] = Field([], description="Prints a version, which a resumed run must match.")
    model: str | None = Field(None, description="The name that the record shows.")
    concurrency: int | None = Field(4, ge=1, le=MAX_CONCURRENCY, description="A ceiling on processes at work.")
    context: Context | None = None


class AnswerColumns(Table):
    value: str | None = Field(None, description="Left out: the likeliest outcome of `probabilities`.")
    confidence: str | None = None
    probabilities: str | None = Field(None, description="An object by outcome, or a noul's probability of yes.")


class RecordedColumns(Table):
    """Which column holds what. With `answers`, the file is a flat table, and only the columns named are read."""

    answers: dict[str, str | AnswerColumns] = Field({}, description="By question.")
    sample: str | None = Field(None, description="By default `sample`, else `id`.")
    source: str | None = None
    repeat: str | None = None
    status: str | None = Field(None, description="Anything but ok, success or true is an unavailable trial.")
    error: str | None = Field(None, description="Anything here is an unavailable trial.")
    model: str | None = None
    latency_ms: str | None = None
    latency_s: str | None = None
    cost: str | None = Field(None, description="In the study's currency.")
    input_tokens: str | None = None
    output_tokens: str | None = None
    cached_tokens: str | None = None
    cache_write_tokens: str | None = None
    reasoning_tokens: str | None = None
    tool_calls: str | None = None
    context: str | None = None


class RecordedTarget(BaseTarget):
    OPERATIONAL: ClassVar[set[str]] = BaseTarget.OPERATIONAL | {"skip_unknown_samples"}

    kind: Literal["recorded"] = "recorded"
    path: RelativePath
    select: dict[str, str | int | bool] = Field({}, description='Only rows with these cells, as in { target = "jev" }.')
    columns: RecordedColumns = Field(default_factory=RecordedColumns)
    zero_is_unknown: list[Literal["cost", "latency", "tokens", "confidence"]] = Field(
        [], description='Where the file has 0 for "not recorded".'
    )
    pattern: str | None = Field(None, description="A regular expression whose group is the answer in a cell.")
    skip_unknown_samples: bool = Field(False, description="Pass over rows for samples that the study does not have.")
    model: str | None = Field(None, description="The name that the record shows where a row has none.")
    context: Context | None = None


class FunctionTarget(BaseTarget):
    """A Python callable, handed over through the Python API."""

    kind: Literal["function"] = "function"
    function: SkipJsonSchema[Callable[..., Any]] = Field(exclude=True)
    model: str | None = Field(None, description="The name that the record shows; change it to start a new run.")
    concurrency: int | None = Field(8, ge=1, le=MAX_CONCURRENCY, description="A ceiling on calls at work.")
    context: Context | None = None


TargetSpec = Annotated[
    SystemOneTarget
    | OpenAITarget
    | AnthropicTarget
    | DecisionsTarget
    | LocalTarget
    | CommandTarget
    | RecordedTarget
    | FunctionTarget,
    Field(discriminator="kind"),
]
