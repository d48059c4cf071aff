"""What a user would write over the official SDK: workers, its default retries, and nothing stored.

Arguments: the base URL, the model and the number of workers. Prints how many samples were answered.
"""

import asyncio
import json
import sys
from pathlib import Path

from typesafe_sdk import AsyncTypeSafeClient, TypeSafeError


async def main(url: str, model: str, workers: str) -> int:
    questions = json.loads(Path("questions.json").read_bytes())
    states = map(json.loads, Path("states.jsonl").read_bytes().splitlines())

    async def work(client: AsyncTypeSafeClient) -> int:
        answered = 0
        for state in states:
            try:
                await client.system_one(state=state, questions=questions, model=model)
            except TypeSafeError:
                continue
            answered += 1
        return answered

    async with AsyncTypeSafeClient(base_url=url, compression=False) as client:
        return sum(await asyncio.gather(*(work(client) for _ in range(int(workers)))))


if __name__ == "__main__":
    print(asyncio.run(main(*sys.argv[1:])))
