"""An `Engine` over HTTP. It cannot count tokens beforehand, and it cannot pause."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from io import BytesIO

import aiohttp
import msgspec
from yarl import URL

from demur.chat import Message, Request
from demur.engine.outside import launcher
from demur.engine.outside.body import request_body
from demur.engine.outside.refusals import RefusedError
from demur.engine.outside.stream import Assembler
from demur.engine.protocol import (
    CallText,
    Description,
    Draft,
    Emitted,
    Placement,
    Prepared,
    Progress,
    Prompt,
)
from demur.errors import ConfigError, ContextOverflowError, EngineError
from demur.forecast.measures import Device, Span
from demur.models.library import Server

_log = logging.getLogger(__name__)
_CHARS_PER_TOKEN = 4
_ASSUMED_WEIGHT_BYTES = 8 * 10**9
_ASSUMED_REPLY_ROOM = 16_384
_START_S = 600.0
_POLL_S = 0.05
_EXIT_S = 1.0
_MAX_LINE_BYTES = 32 * 2**20
_SHORTEST_CONTEXT = 2048


class OutsideEngine:
    def __init__(self, server: Server, on_exit: Callable[[], None]) -> None:
        self.placement: Placement | None = None if server.command else Placement()
        self._server = server
        self._on_exit = on_exit
        self._port = launcher.free_port() if server.command else 0
        self._url = _checked_url(server, self._port)
        self._warned_of_cuts = False
        self._process: asyncio.subprocess.Process | None = None
        self._last: Sequence[Message] = ()
        self._http = aiohttp.ClientSession(
            # llama-server drops kept connections, and a POST cannot be retried blindly.
            connector=aiohttp.TCPConnector(force_close=True),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            headers={"Authorization": f"Bearer {server.api_key}"} if server.api_key else None,
            read_bufsize=_MAX_LINE_BYTES // 2,
        )

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def start(self) -> Description:
        server, host = self._server, self._url.host
        local = host in ("localhost", "127.0.0.1", "::1")
        device = Device("server" if local else f"server {host}", gpu=True, threads=0, local=local)
        place = server.command[0] if server.command else self._url.host_port_subcomponent
        return Description(
            device, _ASSUMED_WEIGHT_BYTES, f"{server.name} on {place}", server.context, pauses=False
        )

    async def prepare(self, request: Request) -> Prepared:
        tools = len(msgspec.json.encode(request.options.tools)) // _CHARS_PER_TOKEN
        length = _guess_tokens(request.messages) + tools
        prompt = Prompt(b"", (), 0, "", messages=request.messages, guessed_length=length)
        context = self._server.context or length + _ASSUMED_REPLY_ROOM
        if length >= context:  # some servers would drop the start of it, and say nothing
            raise ContextOverflowError.of(length, context)
        return Prepared(prompt, self._guess_cached(prompt), context)

    async def cached_tokens(self, draft: Draft) -> int:
        return self._guess_cached(draft.prompt)

    async def load(self, needed_tokens: int, emit: Callable[[Progress], None]) -> None:
        emit(Progress("loading", 0.0))
        if self._process is None:
            self._process = await launcher.launch(self._server.command, self._port)
            self._watching = asyncio.create_task(self._process.wait())
            self._watching.add_done_callback(lambda _: self._on_exit())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_S):
                while self._process.returncode is None:
                    if await self._is_up():
                        self.placement = Placement()
                        return
                    await asyncio.sleep(_POLL_S)
        code = self._process.returncode
        self._on_exit()
        raise EngineError(
            f"`{self._server.command[0]}` "
            + ("did not come up" if code is None else f"ended with code {code} before it served")
            + f" at {self._url.origin()}. What it said is in demur's log. "
            "Check the model's command in the config."
        )

    async def calibrate(self, emit: Callable[[Span], None]) -> None:
        """Nothing: a server may charge for it, and its first real request measures it as well."""

    async def generate(self, draft: Draft, emit: Callable[[Emitted], None]) -> None:
        assembler, started, first_at, shown = Assembler(), time.monotonic(), None, False
        guessed_cached = self._guess_cached(draft.prompt)
        try:
            async with contextlib.aclosing(self._chunks(draft)) as chunks:
                async for data in chunks:
                    for event in assembler.take(data):
                        shown |= not isinstance(event, CallText)
                        emit(event)
                    first_at = first_at or (time.monotonic() if assembler.pieces else None)
                    draft.counted = draft.prompt.length, assembler.pieces
            calls, draft.finish = assembler.end()
            for call in calls:
                emit(call)
        except EngineError:
            if self._process:  # if it has crashed, a prompt retry must find that known
                await asyncio.wait([self._watching], timeout=_EXIT_S)
            raise
        except RefusedError as refused:
            raise refused.explained(self._server.api_key) from None
        except asyncio.CancelledError:
            draft.finish = "length" if shown else None  # with nothing shown, it can start over
            draft.counted = draft.prompt.length, assembler.pieces
            raise
        finally:
            reported = self._count(draft, assembler)
            if first_at:
                cached = min(guessed_cached if reported is None else reported, draft.prompt_tokens)
                emit(Span("read", first_at - started, draft.prompt_tokens - cached, cached))
            if first_at and assembler.pieces > 1:  # one piece says nothing about the pace
                written = max(draft.written_tokens - 1, 0)
                emit(Span("write", time.monotonic() - first_at, written, draft.prompt_tokens))

    async def close(self) -> None:
        await self._http.close()
        if self._process:
            await launcher.end(self._process)
        self.placement = None

    async def _is_up(self) -> bool:
        try:
            async with self._http.get(self._endpoint("models"), allow_redirects=False) as response:
                return response.status < 500  # llama-server says 503 while it loads
        except aiohttp.ClientError:
            return False

    async def _chunks(self, draft: Draft) -> AsyncGenerator[bytes, None]:
        data = msgspec.json.encode(request_body(self._server.name, draft))
        try:
            async with self._http.post(
                self._endpoint("chat/completions"),
                data=BytesIO(data),
                headers={"Content-Type": "application/json"},
                allow_redirects=False,  # a conversation goes only where the config says
            ) as response:
                if response.status != 200 or response.content_type == "text/html":
                    raise RefusedError(response.status, await response.content.read(4096))
                if response.content_type == "application/json":
                    yield await response.read()
                async for line in response.content:
                    # A line without its end is what a server leaves when it dies.
                    whole = line.endswith((b"\n", b"[DONE]"))
                    if whole and line.startswith(b"data:") and (chunk := line[5:].strip()):
                        yield chunk
        except aiohttp.ClientError as error:
            cure = (
                "What it said is in demur's log. If it has ended, the next request starts it again."
                if self._server.command
                else "Check that it is running, and the model's url in the config."
            )
            place, fault = self._url.origin(), type(error).__name__
            raise EngineError(f"The model's server at {place} failed ({fault}). {cure}") from None

    def _endpoint(self, path: str) -> URL:
        return (self._url / path).with_query(self._url.query)

    def _count(self, draft: Draft, assembler: Assembler) -> int | None:
        """Put the server's own counts in the draft. Gives the cached tokens, if it reports them."""
        if draft.counted is None:
            return None  # it never took the request, so nothing was read
        self._last, reported = draft.prompt.messages, None
        if usage := assembler.usage:
            draft.counted = usage.prompt_tokens or draft.prompt.length, usage.completion_tokens
            details = usage.prompt_tokens_details
            reported = details.cached_tokens if details else None
        draft.cached_tokens = min(reported or 0, draft.prompt_tokens)  # a guess is never billed
        guessed = draft.prompt.length
        if guessed > max(2 * draft.prompt_tokens, _SHORTEST_CONTEXT) and not self._warned_of_cuts:
            self._warned_of_cuts = True
            _log.warning(
                "%s counted %s tokens in a prompt of about %s, so its server may be cutting "
                "prompts short. Give the model's context in the config, and clients will compact.",
                *(self._server.name, draft.prompt_tokens, guessed),
            )
        return reported

    def _guess_cached(self, prompt: Prompt) -> int:
        """Servers keep the last conversation, so what it shares with this one is not read again."""
        pairs = zip(self._last, prompt.messages, strict=False)
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        return max(prompt.length - _guess_tokens(prompt.messages[shared:]) - 1, 0) if shared else 0


def _checked_url(server: Server, port: int) -> URL:
    """No message repeats the url or the key, since either may be a secret."""
    try:
        url = URL(server.url.replace("{port}", str(port)))
    except ValueError:
        url = URL()
    if not url.host or not url.port:
        raise ConfigError(f'The url of {server.name} has to look like "http://host:8000/v1".')
    if server.api_key and (url.user or url.password or not server.api_key.isprintable()):
        raise ConfigError(
            f"The api_key of {server.name} has to be one line, with no password in the url."
        )
    return url


def _guess_tokens(messages: Sequence[Message]) -> int:
    def chars(m: Message) -> int:
        return len(m.content) + len(m.reasoning) + sum(len(call.arguments) for call in m.tool_calls)

    return sum(chars(message) // _CHARS_PER_TOKEN + 5 for message in messages)
