"""The endpoints that run, price or list a model."""

from aiohttp import web
from msgspec import structs

from demur.chat import Request
from demur.daemon.capacity import check_size
from demur.daemon.dialects import messages_reply
from demur.daemon.dialects.chat_reply import ChatReply
from demur.daemon.dialects.chat_request import ChatBody
from demur.daemon.dialects.messages_reply import MessagesReply
from demur.daemon.dialects.messages_request import MessagesBody
from demur.daemon.dialects.responses_reply import ResponsesReply
from demur.daemon.dialects.responses_request import ResponsesBody
from demur.daemon.dialects.writer import Writer
from demur.daemon.http.context import CALLER, DAEMON
from demur.daemon.http.relay import relay
from demur.daemon.wire import error_body, json_response, read_json
from demur.errors import ContextOverflowError, DemurError, RunStoppedError, UnknownModelError

routes = web.RouteTableDef()


@routes.post("/v1/chat/completions")
async def chat_completions(request: web.Request) -> web.StreamResponse:
    body = await read_json(request, ChatBody)
    writer = ChatReply(usage_chunk=bool(body.stream_options and body.stream_options.include_usage))
    return await _serve(request, body.request(), writer, stream=bool(body.stream))


@routes.post("/v1/responses")
async def responses(request: web.Request) -> web.StreamResponse:
    body = await read_json(request, ResponsesBody)
    writer = ResponsesReply(body)
    try:
        return await _serve(request, body.request(), writer, stream=bool(body.stream))
    except ContextOverflowError as error:
        if not (body.stream and request[CALLER].client.startswith("codex")):
            raise
        # Codex compacts for this event, and takes a 400 as the end.
        return web.Response(body=writer.stream(error), content_type="text/event-stream")


@routes.post("/v1/messages")
async def messages(request: web.Request) -> web.StreamResponse:
    body = await read_json(request, MessagesBody)
    return await _serve(request, body.request(), MessagesReply(), stream=bool(body.stream))


@routes.post("/v1/messages/count_tokens")
async def count_tokens(request: web.Request) -> web.Response:
    asked = permitted(request, (await read_json(request, MessagesBody)).request())
    tokens = await request.app[DAEMON].pipeline.count_tokens(asked, request[CALLER])
    return json_response({"input_tokens": tokens})


@routes.post("/v1/estimate")
async def estimate(request: web.Request) -> web.Response:
    body, pipeline = await read_json(request, ChatBody), request.app[DAEMON].pipeline
    model, quote, scores = await pipeline.estimate(
        permitted(request, body.request()), request[CALLER]
    )
    return json_response(structs.asdict(quote) | {"model": model, "scores": scores})


@routes.get("/v1/models")
async def models(request: web.Request) -> web.Response:
    names = request.app[DAEMON].settings.library.names()
    return json_response({"object": "list", "data": list(map(_model, names))})


@routes.get("/v1/models/{name:.+}")
async def one_model(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in request.app[DAEMON].settings.library.names():
        raise UnknownModelError(f"There is no model {name[:100]!r}. `GET /v1/models` lists them.")
    return json_response(_model(name))


def error_response(request: web.Request, error: DemurError) -> web.Response:
    """In the shape of the dialect that was spoken."""
    if request.path.startswith("/v1/messages"):
        return json_response(messages_reply.error_body(error), error.status)
    # Each dialect's clients retry the status that the other's take as final.
    final_as_400 = isinstance(error, RunStoppedError) and request.path == "/v1/responses"
    return json_response(error_body(error), 400 if final_as_400 else error.status)


def _model(name: str) -> dict[str, object]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "demur"}


async def _serve(
    request: web.Request, asked: Request, writer: Writer, *, stream: bool
) -> web.StreamResponse:
    feed = request.app[DAEMON].pipeline.submit(permitted(request, asked), request[CALLER])
    return await relay(request, feed, writer, stream=stream)


def permitted(request: web.Request, asked: Request) -> Request:
    check_size(asked)
    caller = request[CALLER]
    if caller.model:
        return structs.replace(asked, model=caller.model)
    if not caller.any_file and request.app[DAEMON].settings.library.is_path(asked.model or ""):
        raise UnknownModelError("The port takes no paths. Give the file a name under [models].")
    return asked
