"""The process behind a `local` target.

Its input is a line with the method, the questions and the number of examples, then a line for each example. It trains,
prints its URL, and serves until the input closes, which happens however the parent ends.
"""

import asyncio
import os
import sys
import threading

import orjson
from pydantic import TypeAdapter

from prober.records import Sample
from prober.study.questions import Question

NICENESS = 5  # on a busy machine the process that times the other targets goes first


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # unbuffered: a thread that holds the buffer's lock aborts a normal exit
    os._exit(0)  # also in the middle of training


def main() -> None:
    if sys.platform != "win32":
        os.nice(NICENESS)
    job = orjson.loads(sys.stdin.buffer.readline())
    examples = [Sample("examples", "", *orjson.loads(sys.stdin.buffer.readline())) for _ in range(job["examples"])]
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    # Slow to import, so only once the parent is being watched.
    from prober.baseline.model import Baseline
    from prober.baseline.server import serve_forever

    baseline = Baseline(job["method"], TypeAdapter(dict[str, Question]).validate_python(job["questions"]), examples)
    del examples
    asyncio.run(serve_forever(baseline, lambda url: print(url, flush=True)))


if __name__ == "__main__":
    main()
