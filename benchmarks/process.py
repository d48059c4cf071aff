"""Running one command in a scratch folder, and measuring it from outside."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

BIN = Path(sys.executable).parent
# No vendor's variable: that would unblock the bundled study's hosted target.
KEY_VARIABLE = "BENCHMARK_KEY"
TIMEOUT_S = 900
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measured:
    started: float  # by time.time()
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: Path  # until the next command in this folder


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="prober-bench-") as folder:
        yield Path(folder)


def measure(
    folder: Path, program: str, *arguments: str, statuses: Sequence[int] = (0,), key_in: str = KEY_VARIABLE
) -> Measured:
    """The program sees `folder` as its home, a made-up key, and none of the caller's keys, proxies or settings."""
    environment = {"HOME": str(folder), "PATH": os.defpath, "LANG": "C.UTF-8", key_in: "made-up-benchmark-key"}
    output, errors = folder / "stdout", folder / "stderr"
    with output.open("wb") as out, errors.open("wb") as err:
        started, clock = time.time(), time.perf_counter()
        process = subprocess.Popen(
            [BIN / program, *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            process_group=0,
        )
    deadline = Timer(TIMEOUT_S, process.kill)
    deadline.start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - clock
        process.returncode = os.waitstatus_to_exitcode(status)
    finally:
        deadline.cancel()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if process.returncode not in statuses:
        said = (output.read_bytes()[-500:] + errors.read_bytes()[-1500:]).decode(errors="replace")
        raise RuntimeError(f"`{program} {' '.join(arguments)}` ended with status {process.returncode}:\n{said}")
    return Measured(started, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT_BYTES / 1e6, output)
