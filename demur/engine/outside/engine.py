"""An `Engine` over HTTP. It cannot count tokens beforehand, and it cannot pause."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from io import BytesIO

import aiohttp
import msgspec
from yarl import URL

from demur.chat import Message, ReplyEvent, Request
from demur.engine.outside import launcher
from demur.engine.outside.body import request_body
from demur.engine.outside.stream import Assembler, refusal
from demur.engine.protocol import Description, Draft, Placement, Prepared, Progress, Prompt
from demur.errors import EngineError
from demur.forecast.measures import Device, Span
from demur.models.library import Server

_CHARS_PER_TOKEN = 4
_ASSUMED_WEIGHT_BYTES = 8 * 10**9
_ASSUMED_REPLY_ROOM = 16_384
_START_S = 600.0
_POLL_S = 0.05
_MAX_LINE_BYTES = 32 * 2**20


class OutsideEngine:
    def __init__(self, server: Server, on_exit: Callable[[], None]) -> None:
        self.placement: Placement | None = None if server.command else Placement()
        self._server = server
        self._on_exit = on_exit
        self._port = launcher.free_port() if server.command else 0
        self._url = server.url.replace("{port}", str(self._port))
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
        server, host = self._server, URL(self._url).host
        local = host in ("localhost", "127.0.0.1", "::1")
        device = Device("server" if local else f"server {host}", gpu=True, threads=0, local=local)
        place = server.command[0] if server.command else URL(self._url).host_port_subcomponent
        return Description(
            device, _ASSUMED_WEIGHT_BYTES, f"{server.name} on {place}", server.context, pauses=False
        )

    async def prepare(self, request: Request) -> Prepared:
        tools = len(msgspec.json.encode(request.options.tools)) // _CHARS_PER_TOKEN
        length = _guess_tokens(request.messages) + tools
        prompt = Prompt(b"", (), 0, "", messages=request.messages, guessed_length=length)
        context = max(self._server.context or length + _ASSUMED_REPLY_ROOM, length + 1)
        return Prepared(prompt, self._guess_cached(prompt), context)

    async def cached_tokens(self, draft: Draft) -> int:
        return self._guess_cached(draft.prompt)

    async def load(self, needed_tokens: int, emit: Callable[[Progress], None]) -> None:
        emit(Progress("loading", 0.0))
        if self._process is None:
            self._process = await launcher.launch(self._server.command, self._port)
            self._watching = asyncio.create_task(self._process.wait())
            self._watching.add_done_callback(lambda _: self._on_exit())
        deadline = time.monotonic() + _START_S
        while self._process.returncode is None and time.monotonic() < deadline:
            with contextlib.suppress(aiohttp.ClientError):
                async with self._http.get(f"{self._url}/models") as response:
                    if response.status < 500:  # llama-server says 503 while it loads
                        self.placement = Placement()
                        return
            await asyncio.sleep(_POLL_S)
        code = self._process.returncode
        self._on_exit()
        raise EngineError(
            f"`{self._server.command[0]}` "
            + (f"did not come up at {self._url}" if code is None else f"ended with code {code}")
            + ". What it said is in demur's log. Check the model's command in the config."
        )

    async def calibrate(self, emit: Callable[[Span], None]) -> None:
        """Nothing: a server may charge for it, and its first real request measures it as well."""

    async def generate(
        self, draft: Draft, emit: Callable[[ReplyEvent | Progress | Span], None]
    ) -> None:
        assembler, started, first_at, shown = Assembler(), time.monotonic(), None, False
        draft.cached_tokens, self._last = self._guess_cached(draft.prompt), draft.prompt.messages
        guessed_cached = draft.cached_tokens
        try:
            async with contextlib.aclosing(self._chunks(draft)) as chunks:
                async for data in chunks:
                    for event in assembler.take(data):
                        shown = True
                        emit(event)
                    first_at = first_at or (time.monotonic() if assembler.pieces else None)
                    draft.counted = draft.prompt.length, assembler.pieces
            calls, draft.finish = assembler.end()
            for call in calls:
                emit(call)
        except asyncio.CancelledError:
            draft.finish = "length" if shown else None  # with nothing shown, it can start over
            raise
        finally:
            details = assembler.usage and assembler.usage.prompt_tokens_details
            reported = details.cached_tokens if details else None
            if usage := assembler.usage:
                draft.counted = usage.prompt_tokens, usage.completion_tokens
            draft.cached_tokens = min(reported or 0, draft.prompt_tokens)  # a guess is never billed
            if first_at:
                cached = min(guessed_cached if reported is None else reported, draft.prompt_tokens)
                emit(Span("read", first_at - started, draft.prompt_tokens - cached, cached))
                written = max(draft.written_tokens - 1, 0) if assembler.pieces > 1 else 0
                emit(Span("write", time.monotonic() - first_at, written, draft.prompt_tokens))

    async def close(self) -> None:
        await self._http.close()
        if self._process:
            await launcher.end(self._process)
        self.placement = None

    async def _chunks(self, draft: Draft) -> AsyncGenerator[bytes, None]:
        data = msgspec.json.encode(request_body(self._server.name, draft))
        url, headers = f"{self._url}/chat/completions", {"Content-Type": "application/json"}
        try:
            async with self._http.post(url, data=BytesIO(data), headers=headers) as response:
                if response.status != 200:
                    raise refusal(response.status, await response.content.read(4096))
                if response.content_type == "application/json":
                    yield await response.read()
                async for line in response.content:
                    if line.startswith(b"data:") and b"[DONE]" not in line[:12]:
                        yield line[5:]
        except aiohttp.ClientError as error:
            raise EngineError(
                f"The model's server at {URL(url).origin()} failed ({type(error).__name__}). "
                "Check that it is running, and the model's url in the config."
            ) from None

    def _guess_cached(self, prompt: Prompt) -> int:
        """Servers keep the last conversation, so what it shares with this one is not read again."""
        pairs = zip(self._last, prompt.messages, strict=False)
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        return max(prompt.length - _guess_tokens(prompt.messages[shared:]) - 1, 0) if shared else 0


def _guess_tokens(messages: Sequence[Message]) -> int:
    def chars(m: Message) -> int:
        return len(m.content) + len(m.reasoning) + sum(len(call.arguments) for call in m.tool_calls)

    return sum(chars(message) // _CHARS_PER_TOKEN + 5 for message in messages)
