"""Any program as a target: the user's production classifier, or an agent's command line."""

import errno
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import anyio
import orjson

from prober.errors import InputError, Problem
from prober.secrets import inherited_keys, quote
from prober.study.messages import texts_in
from prober.study.questions import Questions
from prober.study.study import Study
from prober.study.targets import CommandTarget
from prober.targets.base import Failure, Fault, Reply, Request
from prober.targets.cache import PerQuestions
from prober.targets.command.claude_stream import Transcript, read_transcript
from prober.targets.command.process import GRACE_S, Child
from prober.targets.command.program import Program, ProgramError
from prober.targets.http.faults import stopped_program
from prober.targets.identity import settings
from prober.targets.prompts import PROMPT_KEYS, Prompter, as_text, wire_questions
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.nearly_json import exact_json, objects_in
from prober.targets.replies.probabilities import broken, too_large
from prober.targets.replies.reader import CERTAINTY, read_reply
from prober.targets.replies.reasoning import without_reasoning
from prober.targets.replies.text import TextReader
from prober.wording import say

_SHORT_OF_RESOURCES = (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
# What shells and `env` exit with when the program that they were to start is not there.
_NOT_STARTED = (126, 127)


class Command:
    def __init__(self, study: Study, name: str, program: Program, cwd: Path) -> None:
        self.cwd = cwd  # with empty_folder, each process gets a new folder inside it
        self._spec, self._program, self._prompter = spec_of(study, name, CommandTarget), program, Prompter(study, name)
        self._argv = program.resolve(self._spec.command)
        self._in_dollars = study.spec.currency.upper() == "USD"
        self._questions = PerQuestions(lambda questions: orjson.dumps(wire_questions(questions)))
        self._readers = PerQuestions(lambda asked: TextReader(asked, self._spec.fields, self._spec.pattern))
        self._bare_keys = {"id", *study.spec.questions}
        self._ids = count(1)
        self._idle: list[Child] = []
        self._folders: dict[Child, Path] = {}

    async def answer(self, request: Request) -> Reply:
        try:
            reply = await (self._converse(request) if self._spec.long_lived else self._run(request))
        except Failure as failure:
            failure.detail = quote(failure.detail, self._program.secrets)
            raise
        reply.model = reply.model or self._spec.model
        return reply

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as tasks:
                for child in self._idle:
                    tasks.start_soon(self._retire, child, GRACE_S)

    async def _run(self, request: Request) -> Reply:
        child = await self._start()
        try:
            await child.run(self._request(request, next(self._ids)) + b"\n")
        finally:
            await self._retire(child)
        if self._spec.output == "claude-stream-json" and not child.overflowed:
            if transcript := read_transcript(bytes(child.stdout)):
                return self._read_transcript(transcript, request.questions)
            if not child.status:
                raise broken(say("targets.command.no_result"))
        if child.status or child.overflowed:
            raise self._ended(child)
        output = bytes(child.stdout)
        if self._spec.input == "json" and len(replies := [*filter(self._is_reply, output.splitlines())]) == 1:
            output = replies[0]  # its own log may be JSON too
        return self._read(output.decode(errors="replace"), request.questions)

    async def _converse(self, request: Request) -> Reply:
        while self._idle and self._idle[-1].status is not None:
            await self._retire(self._idle.pop())
        child = self._idle.pop() if self._idle else await self._start()
        asked = next(self._ids)
        try:
            if (line := await child.converse(self._request(request, asked), self._is_reply)) is None:
                raise self._ended(child)
            # Order alone proves nothing: a second answer to the last request can come at any time.
            given = orjson.loads(line)
            if "id" not in given and given.keys() != {"error"}:
                raise Failure(Fault.ACCOUNT, "no_id", say("targets.command.no_id"))
            if given.get("id", asked) not in (asked, str(asked)):
                raise broken(say("targets.command.wrong_id"))
        except BaseException:  # also when cancelled
            await self._retire(child)
            raise
        self._idle.append(child)
        return self._read(line.decode(errors="replace"), request.questions)

    def _is_reply(self, line: bytes) -> bool:
        """Any other line is the program's own logging."""
        try:
            given = orjson.loads(line)
        except orjson.JSONDecodeError:
            return False
        if not line.startswith(b"{"):  # an indented line is a part of something larger
            return False
        if "answers" in given or given.keys() >= self._bare_keys:
            return True
        return bool(others := given.keys() - {"id"}) and others <= {*self._bare_keys, *CERTAINTY, "error"}

    def _request(self, request: Request, number: int) -> bytes:
        if self._spec.input == "prompt":
            return "\n\n".join(
                text for message in self._prompter.messages(request) for text in texts_in(message) if text
            ).encode()
        return b'{"id":%d,"state":%b,"questions":%b}' % (
            number,
            orjson.dumps(request.state),
            self._questions(request.questions),
        )

    def _read(self, output: str, questions: Questions) -> Reply:
        if not isinstance(given := exact_json(output), dict):  # there may be a log or a fence around it
            objects = (found for _, found in objects_in(without_reasoning(output, questions)))
            given = next(
                (found for found in reversed([*objects]) if "answers" in found or found.keys() == {"error"}), {}
            )
        enveloped = isinstance(given.get("answers"), dict)
        if self._spec.input == "prompt" and not enveloped:
            return Reply(self._prompter.read(output, questions), tool_calls=None)
        if given.get("error") and "error" not in questions:
            raise stopped_program(say("targets.command.reported"), as_text(given["error"]), self._program.secrets)
        if not output.strip():
            raise broken(say("targets.command.silent"))
        if given and not self._spec.pattern:
            return read_reply(questions, given, self._spec.fields)
        if isinstance(bare := exact_json(output), str):
            output = bare
        return Reply(self._readers(questions).read(output), tool_calls=None)

    def _read_transcript(self, transcript: Transcript, questions: Questions) -> Reply:
        usage = transcript.usage(self._in_dollars)
        try:
            if failure := transcript.failure(self._program.secrets):
                raise failure
            answers = self._read(transcript.text, questions).answers
        except Failure as failure:
            failure.usage = usage
            raise
        return Reply(answers, transcript.model, usage, tool_calls=transcript.tool_calls)

    def _ended(self, child: Child) -> Failure:
        if child.overflowed:
            return too_large()
        if child.status is None:
            return broken(say("targets.command.one_line_each"))
        said = (child.stdout[-2000:] + b"\n" + child.stderr).decode(errors="replace")
        failure = stopped_program(say("targets.command.ended", status=child.status), said, self._program.secrets)
        return Failure(Fault.ACCOUNT, "cannot_start", failure.detail) if child.status in _NOT_STARTED else failure

    async def _start(self) -> Child:
        try:
            folder = Path(mkdtemp(dir=self.cwd)) if self._spec.empty_folder else self.cwd
            child = await Child.start(self._argv, folder, self._program.env | {"PWD": str(folder)})
        except OSError as error:
            fault = Fault.OUTAGE if error.errno in _SHORT_OF_RESOURCES else Fault.ACCOUNT
            raise Failure(
                fault,
                "cannot_start",
                say("targets.command.cannot_start", program=self._spec.command[0], cause=error.strerror),
            ) from None
        if self._spec.empty_folder:
            self._folders[child] = folder
        return child

    async def _retire(self, child: Child, grace_s: float = 0) -> None:
        await child.close(grace_s)
        if folder := self._folders.pop(child, None):
            shutil.rmtree(folder, ignore_errors=True)


def prepare(study: Study, name: str) -> Prepared:
    spec, prompter = spec_of(study, name, CommandTarget), Prompter(study, name)
    program = Program(study, spec)
    problems = [
        *prompter.problems(),
        *(Problem(study.path, f"targets.{name}.{k}", why) for k, why in _mistakes(spec, prompter)),
    ]
    identity = settings(study, name, without={"command", "env", "version_command", *PROMPT_KEYS})
    if spec.input == "prompt":
        identity["prompt"] = prompter.digest
    key, blocked = "command", None
    try:
        program.resolve(spec.command)
        identity["command"] = program.digest()
        if spec.version_command and not problems:
            key = "version_command"
            identity["version"] = program.version()
    except (ProgramError, OSError) as error:
        if spec.optional and key == "command":
            blocked = _told(error)
        else:
            problems.append(Problem(study.path, f"targets.{name}.{key}", _told(error)))
    if problems:
        raise InputError(*problems)
    endpoint = Path(spec.command[0].partition(" ")[0] if blocked else spec.command[0]).name
    return Prepared(spec.model, endpoint, identity, blocked, inherited_keys())


def _told(error: Exception) -> str:
    return error.args[0] if isinstance(error, ProgramError) else str(error)


def _mistakes(spec: CommandTarget, prompter: Prompter) -> Iterator[tuple[str, str]]:
    if spec.cwd and spec.empty_folder:
        yield "cwd", say("targets.either", one="cwd", other="empty_folder")
    if spec.cwd and not spec.cwd.is_dir():
        yield "cwd", say("targets.command.not_a_folder", path=str(spec.cwd))
    if spec.long_lived and (spec.input, spec.output) != ("json", "answers"):
        yield "long_lived", say("targets.command.json_lines")
    if spec.input == "json":
        for key in sorted(PROMPT_KEYS | {"confidence"}):
            if getattr(spec, key) not in (None, {}):
                yield key, say("targets.command.prompt_only")
    elif spec.confidence == "logprobs":
        yield "confidence", say("targets.confidence.openai_only")
    elif prompter.has_turns:
        yield "input", say("targets.command.no_turns")


@asynccontextmanager
async def connect(study: Study, name: str) -> AsyncIterator[Command]:
    spec = spec_of(study, name, CommandTarget)
    program = Program(study, spec)
    scratch = TemporaryDirectory(ignore_cleanup_errors=True) if spec.empty_folder else nullcontext(str(program.folder))
    with scratch as cwd:
        try:
            command = Command(study, name, program, Path(cwd))
        except ProgramError as error:
            raise Failure(Fault.ACCOUNT, "cannot_start", str(error)) from None
        try:
            yield command
        finally:
            await command.aclose()
