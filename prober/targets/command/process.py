"""A child process that cannot outlive its use, block on a full pipe, or fill our memory."""

import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import anyio
from anyio.abc import Process

from prober.targets.base import MAX_REPLY_BYTES

STDERR_TAIL_BYTES = 2**16
GRACE_S = 1.0
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class Child:
    def __init__(self, process: Process) -> None:
        self._process, self._killed = process, False
        self.stdout, self.stderr = bytearray(), bytearray()

    @classmethod
    async def start(cls, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Self:
        # Shielded, or a deadline that falls here would leave a process that nobody knows of.
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(argv, cwd=cwd, env=env, start_new_session=True)
        return cls(process)

    @property
    def status(self) -> int | None:
        return self._process.returncode

    @property
    def overflowed(self) -> bool:
        return len(self.stdout) > MAX_REPLY_BYTES

    async def run(self, request: bytes) -> None:
        """Send one request and the end of input, and collect the output until the process exits."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._send, request, True)
            tasks.start_soon(self._read_stderr)
            tasks.start_soon(self._read_stdout, lambda: False)
            await self._process.wait()
            self._kill()  # what it left in the background would hold the pipes open
            tasks.cancel_scope.deadline = anyio.current_time() + GRACE_S

    async def converse(self, request: bytes, is_reply: Callable[[bytes], bool]) -> bytes | None:
        """Send one line and return the line that answers it; None if it ends, overflows or answers twice."""
        replies: list[bytes] = []
        seen = 0

        def answered() -> bool:
            nonlocal seen
            end = self.stdout.rfind(b"\n") + 1
            replies.extend(filter(is_reply, bytes(self.stdout[seen:end]).split(b"\n")))
            seen = end
            return bool(replies)

        self.stderr.clear()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._send, request + b"\n", False)
            tasks.start_soon(self._read_stderr)
            await self._read_stdout(answered)
            tasks.cancel_scope.deadline = anyio.current_time() + (0 if replies else GRACE_S)
            if not replies:
                await self._process.wait()
        del self.stdout[:seen]
        return replies[0] if len(replies) == 1 else None

    async def close(self, grace_s: float = 0) -> None:
        """Kill its whole process group, after a chance to end by itself at the end of its input."""
        with anyio.CancelScope(shield=True):
            try:
                if grace_s:
                    with anyio.move_on_after(grace_s):
                        await self._send(b"", True)
                        await self._process.wait()
            finally:
                self._kill()
            with anyio.move_on_after(GRACE_S), suppress(*_CLOSED):
                await self._process.aclose()

    def _kill(self) -> None:
        if self._killed:
            return
        self._killed = True
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    async def _send(self, request: bytes, last: bool) -> None:
        assert self._process.stdin
        # A program need not read its input. uvloop reports the closed pipe as a RuntimeError.
        with suppress(*_CLOSED, RuntimeError):
            await self._process.stdin.send(request)
            if last:
                await self._process.stdin.aclose()

    async def _read_stdout(self, enough: Callable[[], bool]) -> None:
        assert self._process.stdout
        async for chunk in self._process.stdout:
            self.stdout += chunk
            if self.overflowed:
                self._kill()
            if self.overflowed or enough():
                return

    async def _read_stderr(self) -> None:
        assert self._process.stderr
        async for chunk in self._process.stderr:
            self.stderr += chunk
            del self.stderr[:-STDERR_TAIL_BYTES]
