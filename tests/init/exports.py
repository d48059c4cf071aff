"""One call as each export writes it, and the files that exports come in."""

import csv
import gzip
import io
import json
import re
from datetime import UTC, datetime

import polars as pl

from prober.init.create import create_from_file
from prober.init.options import InitOptions
from prober.study.load import load_study
from tests.support.commands import read_jsonl, write_jsonl

PROMPT = "Route the message.\n- billing: about money\n- delivery: about parcels\n- 账户: about signing in"
TEAMS = ["billing", "delivery", "账户"]
START = 1_790_000_000


def text(n):
    return f'Message {"abcdefghij"[n % 10]}{n}, with a "quote"\nand é {"xyz"[n % 3] * (n % 7)}'


def chat(n, system=PROMPT, user=None):
    return [{"role": "system", "content": system}, {"role": "user", "content": user or text(n)}]


def completion(n, reply=None, model="big-1"):
    message = reply if isinstance(reply, dict) else {"content": TEAMS[n % 3] if reply is None else reply}
    usage = {"prompt_tokens": 100 + n, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 64}}
    choices = [{"index": 0, "message": {"role": "assistant", **message}}]
    return {"id": f"c{n}", "created": START + 3600 * n, "model": model, "choices": choices, "usage": usage}


def iso(n, later=0.0):
    return datetime.fromtimestamp(START + 3600 * n + later, UTC).replace(tzinfo=None).isoformat()


def pair(n, reply=None, messages=None, model="big-1", **settings):
    return {"request": {"messages": messages or chat(n), **settings}, "response": completion(n, reply, model)}


def anthropic_pair(n):
    request = {"system": [{"type": "text", "text": PROMPT}], "messages": chat(n)[1:]}
    content = [{"type": "thinking", "thinking": "Perhaps billing."}, {"type": "text", "text": TEAMS[n % 3]}]
    usage = {"input_tokens": 36 + n, "cache_read_input_tokens": 64, "output_tokens": 2}
    response = {"id": f"c{n}", "role": "assistant", "model": "big-1", "content": content, "usage": usage}
    return {"request": request, "response": response}


def responses_pair(n):
    content = [{"type": "output_text", "text": TEAMS[n % 3]}]
    output = [{"type": "reasoning"}, {"type": "message", "role": "assistant", "content": content}]
    usage = {"input_tokens": 100 + n, "input_tokens_details": {"cached_tokens": 64}, "output_tokens": 2}
    response = {"id": f"c{n}", "object": "response", "model": "big-1", "output": output, "usage": usage}
    return {"request": {"instructions": PROMPT, "input": text(n)}, "response": response}


def litellm(n):
    return {
        "id": f"c{n}",
        "call_type": "acompletion",
        "status": "success",
        "model": "big-1",
        "cache_hit": False,
        "messages": chat(n),
        "response": completion(n),
        "error_str": None,
        "response_cost": 0.002,
        "prompt_tokens": 100 + n,
        "completion_tokens": 2,
        "response_time": 0.1,
        "startTime": START + 3600.0 * n,
        "endTime": START + 3600 * n + 0.25,
    }


def langfuse_api(n):
    return {
        "id": f"c{n}",
        "traceId": "t",
        "type": "GENERATION",
        "level": "DEFAULT",
        "model": "big-1",
        "input": {"messages": chat(n)},
        "output": {"role": "assistant", "content": TEAMS[n % 3]},
        "usageDetails": {"input": 36 + n, "input_cached_tokens": 64, "output": 2, "total": 102 + n},
        "costDetails": {"total": 0.002},
        "startTime": iso(n) + "Z",
        "latency": 0.25,
    }


def langfuse_blob(n):
    return {
        "id": f"c{n}",
        "trace_id": "t",
        "type": "GENERATION",
        "level": "DEFAULT",
        "provided_model_name": "big-1",
        "input": json.dumps(chat(n)),
        "output": json.dumps(TEAMS[n % 3]),
        "total_cost": 0.002,
        "usage_details": {"input": 36 + n, "input_cached_tokens": 64, "output": 2},
        "start_time": iso(n).replace("T", " "),
        "end_time": iso(n, 0.25).replace("T", " "),
        "latency": 0.25,
    }


def langsmith(n):
    return {
        "id": f"c{n}",
        "run_type": "llm",
        "error": None,
        "start_time": iso(n),
        "end_time": iso(n, 0.25),
        "inputs": {"messages": chat(n)},
        "outputs": completion(n),
        "total_cost": "0.002",
        "extra": {"metadata": {"ls_model_name": "big-1"}},
        "prompt_tokens": 100 + n,
        "completion_tokens": 2,
    }


def langchain(n):
    def message(kind, content):
        return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": {"content": content}}

    inputs = {"messages": [[message("SystemMessage", PROMPT), message("HumanMessage", text(n))]]}
    outputs = {"generations": [[{"message": message("AIMessage", TEAMS[n % 3])}]]}
    return langsmith(n) | {"inputs": inputs, "outputs": outputs, "prompt_token_details": {"cache_read": 64}}


def otel(n):
    def parts(content):
        return [{"type": "text", "content": content}]

    texts = {
        "operation.name": "chat",
        "response.model": "big-1",
        "system_instructions": json.dumps(parts(PROMPT)),
        "input.messages": json.dumps([{"role": "user", "parts": parts(text(n))}]),
        "output.messages": json.dumps([{"role": "assistant", "parts": parts(TEAMS[n % 3])}]),
    }
    counts = {"input_tokens": 100 + n, "output_tokens": 2, "cache_read.input_tokens": 64}
    attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in texts.items()]
    attributes += [{"key": f"gen_ai.usage.{key}", "value": {"intValue": str(value)}} for key, value in counts.items()]
    start = (START + 3600 * n) * 10**9
    span = {"spanId": f"c{n}", "startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 250 * 10**6)}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span | {"attributes": attributes}]}]}]}


def batch_request(n):
    return {"custom_id": f"c{n}", "method": "POST", "body": {"model": "big", "messages": chat(n)}}


def batch_result(n):
    return {"id": f"b{n}", "custom_id": f"c{n}", "response": {"status_code": 200, "body": completion(n)}, "error": None}


def save(path, records):
    """In the format that the name says."""
    kind, content = path.name.removesuffix(".gz").rpartition(".")[2], io.BytesIO()
    if kind == "parquet":
        pl.DataFrame(records, infer_schema_length=None).write_parquet(content)
    elif kind == "csv":
        cells = [[json.dumps(c) if isinstance(c, dict | list) else c for c in record.values()] for record in records]
        csv.writer(sheet := io.StringIO()).writerows([records[0], *cells])
        content.write(sheet.getvalue().encode())
    else:
        content.write(
            (json.dumps(records, indent=1) if kind == "json" else "\n".join(map(json.dumps, records))).encode()
        )
    path.write_bytes(gzip.compress(content.getvalue()) if path.suffix == ".gz" else content.getvalue())
    return path


class Started:
    """What `init` made of a log."""

    def __init__(self, folder, log, name="new", **options):
        file = write_jsonl(folder / "log.jsonl", log) if isinstance(log, list) else log
        self.folder = folder / name
        self.told = "\n".join(create_from_file(self.folder, InitOptions(file, **options)))
        self.study = load_study(self.folder)
        self.questions = self.study.spec.questions
        self.samples = {sample.id: sample.state for sample in self.study.samples}
        self.recorded = {row.pop("sample"): row for row in read_jsonl(self.folder / "split/current.jsonl")}
        self.examples = self.study.examples.get("local", [])

    @property
    def unjudged(self):
        """The examples, and the near copies of a sample that were kept from being examples."""
        kept_out = sum(map(int, re.findall(r"Kept (\d+) calls? out of training", self.told)))
        return len(self.examples) + kept_out if self.examples else 0

    @property
    def prompt(self):
        return json.loads((self.folder / "prompt.json").read_bytes())

    def values(self, question="answer"):
        """By the call's number."""
        answers = {int(name[1:]): row.get("answers", {}) for name, row in self.recorded.items()}
        return {n: given.get(question, {}).get("value") for n, given in answers.items()}
