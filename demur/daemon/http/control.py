"""The endpoints that show and steer the daemon."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Raw, Struct, structs

from demur.daemon.http.context import DAEMON
from demur.daemon.questions import Choice
from demur.daemon.run import HandBack
from demur.daemon.wire import json_response, open_stream, read_json, sse
from demur.display import preview
from demur.errors import BadRequestError
from demur.guards.verdict import Reason, Verdict

routes = web.RouteTableDef()


class _Answer(Struct):
    answer: Choice


class _Pause(Struct):
    seconds: Annotated[float, Meta(ge=0, le=1e10)] | None = None


class _Stop(Struct):
    reason: Reason = "cancelled"
    sentence: str = "A person stopped the run."
    draft: str = ""


@routes.get("/v1/status")
async def status(request: web.Request) -> web.Response:
    return json_response(request.app[DAEMON].status())


@routes.post("/v1/unload")
async def unload(request: web.Request) -> web.Response:
    await request.app[DAEMON].host.unload()
    return json_response(request.app[DAEMON].status())


@routes.post("/v1/pause")
async def pause(request: web.Request) -> web.Response:
    body = await read_json(request, _Pause) if request.body_exists else _Pause()
    await request.app[DAEMON].sharing.pause(body.seconds)
    return json_response(request.app[DAEMON].status())


@routes.post("/v1/resume")
async def resume(request: web.Request) -> web.Response:
    request.app[DAEMON].sharing.resume()
    return json_response(request.app[DAEMON].status())


@routes.get("/v1/pending")
async def pending(request: web.Request) -> web.Response:
    return json_response(request.app[DAEMON].questions.pending(lapsed="all" in request.query))


@routes.post("/v1/pending/{id}")
async def answer(request: web.Request) -> web.Response:
    choice = (await read_json(request, _Answer)).answer
    question = request.app[DAEMON].questions.answer(request.match_info["id"], choice)
    request.app[DAEMON].scheduled.wake()  # a task may have been waiting for this yes
    return json_response(structs.asdict(question) | {"answer": choice})


@routes.get("/v1/runs")
async def runs(request: web.Request) -> web.Response:
    limit = request.query.get("limit", "20")
    if not limit.isdecimal() or len(limit) > 9:
        raise BadRequestError("`limit` takes a whole number of runs.")
    return json_response(request.app[DAEMON].ledger.runs(int(limit), request.query.get("session")))


@routes.post("/v1/runs/{id}/stop")
async def stop(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    run = daemon.runs.get(request.match_info["id"])
    body = await read_json(request, _Stop) if request.body_exists else _Stop()
    cause = HandBack(Verdict("stop", body.reason, preview(body.sentence, 500)))
    stopped = daemon.enforcer.hand_back(run, cause, body.draft)
    return json_response(
        {"run": run.id, "stop_reason": stopped.verdict.reason, "card": stopped.card}
    )


@routes.get("/v1/events")
async def events(request: web.Request) -> web.StreamResponse:
    with request.app[DAEMON].events.listen() as queue:
        response = await open_stream(request, "text/event-stream")
        while True:
            await response.write(sse(Raw(await queue.get())))
