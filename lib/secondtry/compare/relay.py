"""A server on loopback, through which a user's own loop reaches the model."""

import asyncio
import os
import secrets
import socket
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import orjson
from aiohttp import web

from secondtry.base.errors import EpisodeError
from secondtry.models.wire import Body, Entry, Wire, chat, messages, responses
from secondtry.runs.calls import Completed

WIRES: tuple[Wire, ...] = (chat, responses, messages)
_LARGEST_REQUEST = 2**27  # bytes, images included
_BACKLOG = 2048
_PASSED_HEADERS = ("anthropic-version", "anthropic-beta")


@dataclass(frozen=True)
class Server:
    """Where to point your client for one case. `helper` is the same for calls that are no attempt."""

    base_url: str
    api_key: str = field(repr=False)
    model: str
    helper: "Server | None" = None


@dataclass(frozen=True)
class Asked:
    wire: Wire
    body: Body
    messages: list[Entry]
    headers: Mapping[str, str]
    is_helper: bool
    model: str | None  # its name, unless it is `server.model`
    # Cancelled if the client has hung up.
    answer: "asyncio.Future[Completed]" = field(default_factory=asyncio.Future)


@dataclass(frozen=True)
class _Line:
    hear: Callable[[Asked], None]
    names: tuple[str, str]  # of the model and the helper
    responses: dict[str, list[Body]] = field(default_factory=dict)  # by id


class Relay:
    """Each run of the loop gets a line, whose requests go to its `hear`."""

    def __init__(self) -> None:
        self._key = f"sk-{secrets.token_hex(16)}"
        self._lines: dict[str, _Line] = {}
        self._serving: asyncio.Task[None] | None = None
        # Clients send even loopback calls to a proxy. This stays set, since they keep what they have read.
        proxies = urllib.request.getproxies_environment()
        if proxies.keys() & {"http", "all"} and "127.0.0.1" not in (direct := proxies.get("no", "")):
            os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{direct},127.0.0.1".lstrip(",")

    def listen(self) -> None:
        """Serve on the running event loop until it ends. A thread of its own would compete with that one."""
        if self._serving is None or self._serving.done():
            listener = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
            self._port, self._serving = listener.getsockname()[1], asyncio.create_task(self._serve(listener))

    def open(self, hear: Callable[[Asked], None], model: str, helper: str) -> tuple[str, Server]:
        """The line's name ends each model's, so that a library's cache cannot answer in our place."""
        name = secrets.token_hex(6)
        self._lines[name] = line = _Line(hear, (f"{model}-{name}", f"{helper}-{name}h"))
        root = f"http://127.0.0.1:{self._port}/{name}"
        aside = Server(f"{root}/helper/v1", self._key, line.names[1])
        return name, Server(f"{root}/attempt/v1", self._key, line.names[0], aside)

    def close(self, name: str) -> None:
        del self._lines[name]

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.router.add_route("*", "/{line}/{kind:attempt|helper}/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        with listener:
            await runner.setup()
            try:
                await web.SockSite(runner, listener, backlog=_BACKLOG).start()
                await asyncio.Future()
            finally:
                await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.Response:
        keys = (request.headers.get(name, "") for name in ("Authorization", "x-api-key", "api-key"))
        if not any(
            secrets.compare_digest(key.removeprefix("Bearer ").encode(), self._key.encode()) for key in keys
        ):
            return _refusal(401, "The key is not this server's: give your client server.api_key.")
        if not (line := self._lines.get(request.match_info["line"])):
            return _ended()
        is_helper = request.match_info["kind"] == "helper"
        if request.path.endswith("/models"):
            card = {"id": line.names[is_helper], "object": "model", "created": 0, "owned_by": "secondtry"}
            return web.json_response({"object": "list", "data": [card], "has_more": False})
        # Only the end counts, since Anthropic's client and Azure's put more of their own before it.
        wire = next((wire for wire in WIRES if request.path.endswith(f"/{wire.PATH}")), None)
        if wire is None or request.method != "POST":
            return _refusal(404, f"compare_loop relays only {', '.join(wire.PATH for wire in WIRES)}.")
        try:
            body = orjson.loads(await request.read())
            body = responses.stateless(body, line.responses) if wire is responses else body
            if not (entries := wire.conversation(body)):
                raise ValueError("it has no message")
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            return _refusal(400, f"The request is not one for {wire.PATH} ({error!r}).")
        headers = {name: request.headers[name] for name in _PASSED_HEADERS if name in request.headers}
        named = None if body.get("model") in line.names else body.get("model")
        asked = Asked(wire, body, entries, headers, is_helper, named)
        try:
            line.hear(asked)
            reply = await asked.answer
        except EpisodeError:
            return _ended()
        if reply.status != 200:
            return web.Response(
                status=reply.status, text=reply.completion["body"], content_type="application/json"
            )
        if wire is responses:
            line.responses[reply.completion.get("id", "")] = responses.items_after(body, reply.completion)
        if body.get("stream"):
            return _stream(wire, reply.completion, body)
        return web.Response(body=orjson.dumps(reply.completion), content_type="application/json")


def _stream(wire: Wire, whole: Body, body: Body) -> web.Response:
    """A reply is asked for and stored whole, so that a second run can send it again."""
    if wire is chat:
        lines = [*(b"data: " + orjson.dumps(event) for event in wire.events(whole, body)), b"data: [DONE]"]
    else:
        named = ((event["type"].encode(), orjson.dumps(event)) for event in wire.events(whole, body))
        lines = [b"event: %s\ndata: %s" % event for event in named]
    return web.Response(body=b"".join(line + b"\n\n" for line in lines), content_type="text/event-stream")


def _ended() -> web.Response:
    """Not a 5xx, which clients try again by themselves."""
    return _refusal(400, "secondtry has ended this case, and says why when the run ends.")


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)
