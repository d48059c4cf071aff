"""prober beside two other clients: under four kinds of limit, with slow replies, and flat out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import orjson

from benchmarks.allowance import Allowance
from benchmarks.inputs import Table, made_up, read_rows, target, write_rows
from benchmarks.process import measure, scratch
from benchmarks.server import MODEL, Conditions, Tally, serving

WORKERS = "64"
SERVICE_S = 0.2
PEERS_KEY = "TYPESAFE_API_KEY"

# Each asks about every sample in the folder, and says how many answers it ended up with.
Client = Callable[[Path, str], int]


@dataclass(frozen=True)
class Scenario:
    name: str
    conditions: Conditions
    told: Table = field(default_factory=dict)  # prober's target settings; the others take no limit
    samples: int = 1500
    words: tuple[int, int] = (5, 20)


SCENARIOS = (
    Scenario("stated", Conditions(Allowance({0: 100}, "sliding"), median_s=SERVICE_S), {"requests_per_minute": 6000}),
    Scenario(
        "tokens",
        Conditions(Allowance({0: 100_000}), counts_tokens=True, median_s=SERVICE_S),
        {"tokens_per_second": 100_000},
        words=(5, 500),
    ),
    Scenario(
        "moving",
        Conditions(Allowance({0: 100, 4: 25, 12: 100}), median_s=SERVICE_S, retry_after=False),
        {"requests_per_minute": 6000},
    ),
    Scenario("hidden", Conditions(Allowance({0: 100}, "fixed"), median_s=SERVICE_S)),
)
SLOW = (
    Scenario("none", Conditions(median_s=2, spread=0.7), samples=700),
    Scenario("1%", Conditions(median_s=2, spread=0.7, stray_share=0.01), samples=700),
)
FLAT_OUT = Scenario("flat out", Conditions(), {"requests_per_minute": 6_000_000, "concurrency": int(WORKERS)}, 20_000)


def _prober(folder: Path, url: str) -> int:
    measure(folder, "prober", "run", "study.toml", "--out", "run")
    return sum(trial["status"] == "ok" for trial in read_rows(folder / "run/trials.jsonl"))


def _sdk(folder: Path, url: str) -> int:
    script = str(Path(__file__).with_name("sdk_loop.py"))
    return int(measure(folder, "python", script, url, MODEL, WORKERS, key_in=PEERS_KEY).output.read_text())


def _jevpipe(folder: Path, url: str) -> int:
    measure(folder, "jevpipe", "config", "set", "base-url", url)
    measure(folder, "jevpipe", "config", "set", "provider", "typesafe")
    if url not in measure(folder, "jevpipe", "config", "get", "base-url").output.read_text():
        raise RuntimeError("jevpipe did not keep the loopback address, so it was not run")
    arguments = ("map", "-f", "questions.json", "--model", MODEL, "--concurrency", WORKERS, "states.jsonl")
    ran = measure(folder, "jevpipe", *arguments, statuses=(0, 2), key_in=PEERS_KEY)  # 2: some record failed
    return sum("answers" in row for row in read_rows(ran.output))


CLIENTS: dict[str, Client] = {"prober": _prober, "typesafe-sdk": _sdk, "jevpipe": _jevpipe}


def play(scenario: Scenario, client: Client) -> tuple[Tally, int]:
    """What a fresh server saw, and how many samples the client lost."""
    with scratch() as folder, serving(scenario.conditions) as server:
        workload = made_up(scenario.samples, words=scenario.words)
        workload.write(folder, {"model": target(server.url, **scenario.told)})
        (folder / "questions.json").write_bytes(orjson.dumps(workload.settings["questions"]))
        write_rows(folder / "states.jsonl", ({"text": row["text"]} for row in read_rows(folder / "samples.jsonl")))
        answered = client(folder, server.url)
        return server.tally(), scenario.samples - answered


def pacing() -> Iterator[list[str]]:
    yield ["Limit", "Client", "Share of the limit", "429s per sample", "Samples lost"]
    for scenario in SCENARIOS:
        assert scenario.conditions.limit
        for name, client in CLIENTS.items():
            tally, lost = play(scenario, client)
            share = tally.spent / scenario.conditions.limit.granted_by(tally.span_s)
            yield [scenario.name, name, f"{share:.2f}", f"{tally.throttled / scenario.samples:.3f}", f"{lost:,}"]


def slow() -> Iterator[list[str]]:
    yield ["Stray 429s", "Client", "Seconds", "Over the plain loop's", "Samples lost"]
    for scenario in SLOW:
        played = {name: play(scenario, CLIENTS[name]) for name in ("prober", "typesafe-sdk")}
        for name, (tally, lost) in played.items():
            ratio = tally.span_s / played["typesafe-sdk"][0].span_s
            yield [scenario.name, name, f"{tally.span_s:.1f}", f"{ratio:.2f}", f"{lost:,}"]


def speed() -> Iterator[list[str]]:
    yield ["Client", "Requests a second", "Times the SDK", "Samples lost"]
    played = {name: play(FLAT_OUT, client) for name, client in CLIENTS.items()}
    rates = {name: tally.answered / tally.span_s for name, (tally, _) in played.items()}
    for name, (_, lost) in played.items():
        ratio = rates[name] / rates["typesafe-sdk"]
        yield [f"{name} {version(name)}", f"{rates[name]:,.0f}", f"{ratio:.1f}", f"{lost:,}"]
