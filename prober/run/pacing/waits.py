"""Which of a run's first requests waited at the server, judged from when their replies came.

With n slots, work on a request starts when all but n - 1 earlier ones are done, and not before the model has loaded.
Each n, with or without a load, so implies how long the model took over each request. The hypothesis under which those
times are likeliest is believed, if it is far likelier than that nothing waited.
"""

import math
from collections.abc import Iterator
from statistics import fmean, median

from prober.run.pacing.opening import LEAST_QUEUE_S, TOLERANCE_S
from prober.run.pacing.permit import Permit

MOST_SLOTS, FEWEST_REPLIES = 32, 6
EVIDENCE = 7  # the log-likelihood that a queue or a load must add


def waiting_turns(replies: list[Permit]) -> set[int]:
    ends = sorted(permit.ended_at for permit in replies)
    if len(ends) < FEWEST_REPLIES:
        return set()
    # Requests that left together, before the first reply, may have arrived in any order.
    order = sorted(replies, key=lambda p: (0, p.ended_at) if p.sent_at < ends[0] else (1, p.turn))
    _, starts = max(_hypotheses(order, ends))
    waits = ((permit, start - permit.sent_at) for permit, start in zip(order, starts, strict=True))
    return {permit.turn for permit, wait_s in waits if wait_s > max(LEAST_QUEUE_S, permit.latency_s / 10)}


def _hypotheses(order: list[Permit], ends: list[float]) -> Iterator[tuple[float, list[float]]]:
    """Each one's score, and when it says that work on each request started."""
    for slots in (len(order), *range(1, min(MOST_SLOTS + 1, len(order)))):
        starts = [max(p.sent_at, ends[at - slots]) if at >= slots else p.sent_at for at, p in enumerate(order)]
        yield _likelihood(order, starts) - EVIDENCE * (slots < len(order)), starts
        if later := [p.ended_at - start for p, start in zip(order, starts, strict=True) if start >= ends[0]]:
            ready = ends[0] - median(later)
            loaded = [max(start, ready) for start in starts]
            yield _likelihood(order, loaded) - EVIDENCE, loaded


def _likelihood(order: list[Permit], starts: list[float]) -> float:
    """Its logarithm, under the log-normal distribution that fits best."""
    times = [permit.ended_at - start for permit, start in zip(order, starts, strict=True)]
    if min(times) <= 0:
        return -math.inf
    logs = [math.log(seconds) for seconds in times]
    mean = fmean(logs)
    spread = math.sqrt(fmean((log - mean) ** 2 for log in logs))
    return -len(times) * math.log(math.exp(mean) * spread + TOLERANCE_S)
