"""What the worker does for each command."""

import time
from pathlib import Path

import numpy as np

from demur.chat import Request
from demur.engine import wire
from demur.engine.protocol import Description, Draft, Prepared, Progress
from demur.engine.worker import llama
from demur.engine.worker.cache import PromptCache
from demur.engine.worker.context import Context, LoadInterruptedError, Tokens
from demur.engine.worker.memory import Memory
from demur.engine.worker.prompt import Prompter
from demur.engine.worker.reply import Reply
from demur.engine.worker.vocabulary import Vocabulary
from demur.errors import BadRequestError, ContextOverflowError, EngineError
from demur.forecast.measures import Device, Span, Stage
from demur.hardware.nvidia import short_name
from demur.models.fit import MIN_CONTEXT, fit, largest_context, layers_of

_CALIBRATION_S = 0.5
_CALIBRATION_TOKENS = 8
_REPLY_ROOM_TOKENS = 4096
_SPAN_S = 1.0  # how often the pace is reported, so that a quote can follow it within a reply


class Session:
    def __init__(self, command: wire.Open, vocabulary: Vocabulary) -> None:
        file = self._file = command.file
        self._vocabulary = vocabulary
        self._prompter = Prompter(vocabulary)
        self._gpus = [] if file.gpu_layers == 0 else llama.gpus()
        self._threads = file.threads or command.cores
        self._context = file.context or largest_context(vocabulary.header, gpu=bool(self._gpus))
        self._cache = PromptCache(command.cache, f"{file.stamp} {llama.build_stamp()}")
        self._memory: Memory | None = None
        self._expected = np.empty(0, np.int32)  # the prompt last quoted, so likely the next

    def describe(self) -> Description:
        name = " + ".join(short_name(gpu.name) for gpu in self._gpus) or "CPU"
        weight_bytes = sum(self._vocabulary.header.tensor_bytes.values())
        layers = "" if self._file.gpu_layers is None else f", {self._file.gpu_layers} layers"
        profile = (
            f"{Path(self._file.path).name} ({weight_bytes} bytes) "
            f"on {name} ({self._threads} threads{layers})"
        )
        return Description(
            Device(name, bool(self._gpus), self._threads), weight_bytes, profile, self._context
        )

    def prepare(self, request: Request) -> Prepared:
        if any(message.images for message in request.messages):
            raise BadRequestError(
                "This model cannot take an image (`image_url`). Send text only, or serve a model "
                "that can through an outside server: `url` or `command` in the config."
            )
        prompt = self._prompter.build(request, self._context)
        self._expected = np.frombuffer(prompt.tokens, np.int32)
        return Prepared(prompt, self._reusable(self._expected), self._context)

    def cached_tokens(self, draft: Draft) -> int:
        self._expected = _tokens_of(draft)
        return self._reusable(self._expected)

    def load(self, command: wire.Load, call: wire.Call) -> None:
        self._cache.read_ahead(self._expected)
        shown = -1.0

        def go_on(fraction: float) -> bool:
            nonlocal shown
            if fraction >= shown + 0.05:
                call.report(Progress("loading", shown := fraction))
            return not call.interrupted()

        least = self._file.context or max(MIN_CONTEXT, command.needed_tokens + _REPLY_ROOM_TOKENS)
        chosen = fit(
            layers_of(self._vocabulary.header),
            free_vram_bytes=[gpu.free_bytes() for gpu in self._gpus],
            free_ram_bytes=command.free_ram_bytes,
            contexts=range(min(least, self._context), self._context + 1),
            gpu_layers=self._file.gpu_layers,
        )
        try:
            context = Context(self._file.path, chosen, self._gpus, self._threads, go_on)
        except LoadInterruptedError:
            return
        self._cache.memory_bytes = command.free_ram_bytes // 4
        self._context, self._memory = chosen.context, Memory(context, self._cache)
        call.report(context.placement)

    def calibrate(self, call: wire.Call) -> None:
        """Time some reading and writing, for about half a second where the machine allows."""
        memory = self._loaded()
        memory.put_away()
        memory.clear()
        filler = np.arange(self._context, dtype=np.int32) % self._vocabulary.size
        memory.append(filler[:1])  # the first pass also pages the weights in
        depth, batch, started = 1, 32, time.perf_counter()
        while depth + batch + _CALIBRATION_TOKENS < self._context and not call.interrupted():
            clock = _Clock("read", depth)
            memory.append(filler[depth : depth + batch])
            call.report(clock.lap(depth := depth + batch))
            clock = _Clock("write", depth)
            for token in filler[depth : depth + _CALIBRATION_TOKENS]:
                memory.append([token])
            call.report(clock.lap(depth := depth + _CALIBRATION_TOKENS))
            if time.perf_counter() - started > _CALIBRATION_S:
                break
            batch = min(batch * 4, memory.context.batch_tokens)
        memory.clear()

    def generate(self, draft: Draft, call: wire.Call) -> None:
        """Always gets at least one batch or one token further, however soon it is interrupted."""
        memory, tokens = self._loaded(), _tokens_of(draft)
        self._check_room(len(tokens))
        room = self._context - draft.prompt.length
        reply = Reply(
            self._prompter, draft, min(filter(None, (draft.options.max_tokens, draft.limit, room)))
        )
        call.report(wire.Cached(cached := memory.seek(tokens, draft.prompt)))
        memory.parked = True
        clock, depth = _Clock("read", cached), cached
        for depth in memory.read(tokens):
            if depth < len(tokens):
                if clock.due:
                    call.report(clock.lap(depth))
                call.report(Progress("reading", (depth - cached) / (len(tokens) - cached)))
                if call.interrupted():
                    break
        read: wire.Timed | None = clock.lap(depth)
        if depth < len(tokens):
            _report(call, read)
            return
        clock = _Clock("write", depth)
        while True:
            token = reply.choose(memory.context.logits())
            events = reply.accept(token)
            call.report(wire.Step(token, events, reply.finish))
            if reply.finish or call.interrupted():
                break
            if clock.due:  # the last of the reading waits until now, not to delay the first token
                _report(call, read, clock.lap(depth))
                read = None
            memory.append([token])
            depth += 1
        memory.parked = reply.finish is None
        _report(call, read, clock.lap(depth))

    def close(self) -> None:
        if self._memory:
            self._memory.put_away()
        self._cache.flush()

    def _reusable(self, tokens: Tokens) -> int:
        held = self._memory.outline().reusable(tokens) if self._memory else 0
        return max(held, self._cache.best(tokens)[1])

    def _loaded(self) -> Memory:
        if self._memory is None:
            raise EngineError("The model's weights are not loaded. Try again.")
        return self._memory

    def _check_room(self, length: int) -> None:
        if length >= self._context:
            raise ContextOverflowError.of(length, self._context)


def _tokens_of(draft: Draft) -> Tokens:
    prompt = np.frombuffer(draft.prompt.tokens, np.int32)
    return np.concatenate([prompt, np.array(draft.tokens, np.int32)])


def _report(call: wire.Call, *laps: wire.Timed | None) -> None:
    for lap in laps:
        if lap and lap.span.tokens:
            call.report(lap)


class _Clock:
    def __init__(self, stage: Stage, depth: int) -> None:
        self._stage, self._depth, self._started = stage, depth, time.perf_counter()

    @property
    def due(self) -> bool:
        return time.perf_counter() - self._started >= _SPAN_S

    def lap(self, depth: int) -> wire.Timed:
        """The span that ends at `depth`. The next one starts there."""
        now = time.perf_counter()
        span = Span(self._stage, now - self._started, depth - self._depth, self._depth)
        self._depth, self._started = depth, now
        return wire.Timed(span)
