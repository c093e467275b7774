"""A conversation with one service, from connecting to closing."""

import asyncio
import copy
import re
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import TracebackType
from typing import Any

import orjson

from secondtry.base.errors import EpisodeError, SecondtryError
from secondtry.models.base import Model, Reply, Request, TypedRequest
from secondtry.models.completion import Completion, Listener
from secondtry.models.dialect import Dialect, limit_in
from secondtry.models.faults import FILTERED, NO_PREFILL, BadRequest, TooLong, TransientError, Unreachable
from secondtry.models.options import CallOptions
from secondtry.models.room import Room
from secondtry.models.server_report import ServerReport, dead, not_served, read_report, swapped
from secondtry.models.throttle import Throttle
from secondtry.models.transport import CHAT, ChatTransport, Route, Transport, with_retries
from secondtry.models.wire import Body, Wire, chat, text_of

BUSY_GREETING_SECONDS = 60.0
SILENCE_SECONDS = 60.0
_USUAL_LIMIT = 4096  # for the time-out of a request that names none
_NO_SUCH_MODEL = re.compile(
    r"not a valid model|(invalid|unknown|unsupported|no such) model|model.not.(found|exist)", re.IGNORECASE
)
# OpenAI's answer where thinking has used all of a small budget.
_BUDGET_SPENT = re.compile("output limit was reached")
_PADDING = "One two three. "
NOTICE_SECONDS = 20.0  # a person who is waiting is told sooner than the call is given up


class SilenceLimit:
    """Limits the gaps in a reply: it raises TransientError `seconds` after the last `restart`."""

    def __init__(self, seconds: float, tell: Callable[[str], None]) -> None:
        self._seconds, self._tell = seconds, tell
        self._timeout = asyncio.timeout(None)
        self._notice: asyncio.TimerHandle | None = None

    def restart(self) -> None:
        if self._timeout.expired():
            return
        loop = asyncio.get_running_loop()
        self._timeout.reschedule(loop.time() + self._seconds)
        if self._notice:
            self._notice.cancel()
        if self._seconds > NOTICE_SECONDS:
            self._notice = loop.call_later(NOTICE_SECONDS, self._give_notice)

    def _give_notice(self) -> None:
        self._tell(
            f"The server has sent nothing for {NOTICE_SECONDS:g} s. The try ends at {self._seconds:g} s."
        )

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._notice:
            self._notice.cancel()
        try:
            await self._timeout.__aexit__(kind, error, trace)
        except TimeoutError:
            raise TransientError(f"the server was silent for {self._seconds:g} s") from None


class ChatClient:
    """Calls the model `name` on behalf of `owner`. Bound to the event loop that it is made on."""

    def __init__(
        self,
        owner: Model,
        connect: Callable[[], ChatTransport],
        name: str,
        report: ServerReport,
        options: CallOptions,
    ) -> None:
        self.load = 0  # requests in flight or waiting
        self._owner, self._name, self._report, self._options = owner, name, report, options
        # Time in a long queue at the server would count against the time-out.
        concurrency = min(options.concurrency, 2 * report.slots) if report.slots else options.concurrency
        self._slots = asyncio.Semaphore(concurrency)
        self._throttle = Throttle(owner, concurrency, options.max_wait)
        self._transport = connect()
        self._endpoint = self._transport.endpoint
        self._dialect = Dialect(name, report, options, self._endpoint.url)
        self._side_channel = Transport(self._endpoint) if report.tells_weights else None
        self._checking, self._rewording = asyncio.Lock(), asyncio.Lock()
        self._connections_checked = 0
        self._answers_as: dict[bool, str] = {}  # by whether it streamed: gateways name a model in two ways
        self._has_answered = False
        self._is_ollama = report.engine == "ollama"
        self._warned_of = set(options.omit)

    async def close(self) -> None:
        await self._transport.close()
        if self._side_channel:
            await self._side_channel.close()

    async def generate(self, request: Request, on_text: Callable[[str], None] | None) -> Reply:
        if request.prefix:
            if self._report.engine == "openai":
                raise SecondtryError(
                    f"{self._name} does not continue a prefix, as no model hosted by OpenAI does: "
                    "choose a student on hf:, vllm: or llama.cpp, or use no in-place edit or prefix."
                )
            # Templates may trim a last space or newline unseen, and a last space derails small models.
            keeps_breaks = isinstance(request, TypedRequest) and self._report.engine in ("vllm", "llama.cpp")
            request = replace(request, prefix=request.prefix.rstrip(" \t" if keeps_breaks else None))
        self.load += 1
        try:
            # The slot is kept through pauses, so a struggling server gets fewer requests.
            async with self._slots:
                reply, body = await self._fit(request, Listener(on_text) if on_text else None)
                if await self._was_cut(body, reply):
                    reply = Reply("", "overflow", prefix=request.prefix, seconds=reply.seconds)
        except BadRequest as refusal:
            raise self._service_fault(refusal) or self._explain(refusal, request) from None
        finally:
            self.load -= 1
        if not (left_out := self._dialect.left_out(request, body)):
            return reply
        if new := [name for name in left_out if name not in self._warned_of]:
            self._warned_of.update(new)
            _warn(f"{self._owner.name} refuses {', '.join(new)}, so its server's own values are used.")
        return replace(reply, left_out=left_out)

    async def forward(self, body: Body, wire: Wire, headers: Mapping[str, str] | None) -> Body:
        body = self._dialect.as_given(body)
        self.load += 1
        try:
            async with self._slots:
                reply, completion = await self._send(body, route=Route(wire, headers or {}))
                if wire is chat and await self._was_cut(body, reply):
                    message = "The prompt exceeds the context window, and the server would drop part of it"
                    error = {"message": message, "code": "context_length_exceeded"}
                    raise TooLong(400, orjson.dumps({"error": error}).decode(), message)
                return completion
        except BadRequest as refusal:
            if _is_not_found(refusal) and (wire is not chat or body["model"] != self._name):
                raise SecondtryError(
                    f"{self._endpoint.url}/{wire.PATH} answered HTTP {refusal.status} for {body['model']} "
                    f"({refusal.message}): have your loop ask for server.model, or for one that `models` "
                    "names, in a protocol that this server speaks."
                ) from None
            if _is_not_found(refusal) or refusal.status == 429:
                raise self._service_fault(refusal) or refusal from None
            raise
        finally:
            self.load -= 1

    async def _fit(self, request: Request, listener: Listener | None) -> tuple[Reply, dict[str, Any]]:
        """The reply and the body that got it. Where `max_tokens` does not fit, the room that is left is used.

        Some servers do that by themselves and others refuse, and a verdict must not depend on which.
        """
        room = Room(request.sampling.max_tokens, self._report.context_length)
        try:
            return await self._negotiate(request, request.sampling.max_tokens, listener)
        except TooLong as refusal:
            room.refused(request.sampling.max_tokens, refusal.message)
        reply = Reply("", prefix=request.prefix)
        body = self._dialect.body(request, False, request.sampling.max_tokens)
        if self._report.engine == "vllm":  # asked for no limit, it fills the window
            try:
                reply, body = await self._negotiate(request, None, listener)
            except TooLong:
                return replace(reply, finish="overflow"), body
            return replace(reply, finish="stop" if reply.finish == "stop" else "overflow"), body
        has_limit = limit_in(body) is not None
        while has_limit and (limit := room.next_limit()):
            try:
                reply, body = await self._negotiate(request, limit, None)
            except BadRequest as refusal:
                if not isinstance(refusal, TooLong) and limit > 1:  # a limit of 1 may itself be refused
                    raise
                room.refused(limit, refusal.message)
                continue
            if reply.finish != "length":
                break
            room.filled(limit, reply.input_tokens)
        else:
            reply = replace(reply, finish="overflow")
        if listener:
            listener.hear(reply.text)
        return reply, body

    async def _negotiate(
        self, request: Request, limit: int | None, listener: Listener | None
    ) -> tuple[Reply, dict[str, Any]]:
        """Send the request, reworded for as long as refusals show how.

        One call at a time rewords, and the others wait for what it learns: each refusal counts against a
        rate limit.
        """
        stream = listener is not None or self._options.silence is not None
        before: Dialect | None = None  # set while it is this call that rewords
        try:
            while True:
                body = self._dialect.body(request, stream, limit)
                try:
                    return (await self._send(body, request.prefix, listener))[0], body
                except TooLong:
                    raise
                except BadRequest as refusal:
                    if _BUDGET_SPENT.search(refusal.message):
                        self._has_answered = True
                        return Reply("", "length", prefix=request.prefix), body
                    if before is None:
                        await self._rewording.acquire()
                        if self._dialect.body(request, stream, limit) != body:
                            self._rewording.release()
                            continue
                        before = copy.copy(self._dialect)
                    if not self._dialect.learn(refusal, request, body, is_first=not self._has_answered):
                        self._dialect = before  # nothing helped, so the settings were not the cause
                        raise
        finally:
            if before is not None:
                self._rewording.release()

    async def _send(
        self, body: dict[str, Any], prefix: str = "", listener: Listener | None = None, route: Route = CHAT
    ) -> tuple[Reply, dict[str, Any]]:
        """The reply, and the server's JSON if it was not streamed. Rate limits use up no retries."""
        try:
            return await with_retries(
                lambda: self._throttle.send(lambda: self._try(body, prefix, listener, route)),
                self._options.retries,
                self._tell,
            )
        except Unreachable as fault:
            raise dead(self._endpoint, fault) from None
        except TransientError as fault:
            raise EpisodeError(f"{self._endpoint.url} keeps failing: {fault}.") from None

    async def _try(
        self, body: dict[str, Any], prefix: str, listener: Listener | None, route: Route
    ) -> tuple[Reply, dict[str, Any]]:
        limit, streamed = limit_in(body) or body.get("max_output_tokens"), bool(body.get("stream"))
        completion = Completion(self._report, limit, prefix, listener)
        silence = SilenceLimit(self._options.silence or SILENCE_SECONDS, self._tell)

        def on_event(event: dict[str, Any]) -> None:
            # A gateway's keep-alives stand for thinking. Once text has come, they only hide a stall.
            if not event and not completion.has_text:
                silence.restart()
            elif event:
                if streamed:
                    silence.restart()
                completion.add(event, route.wire)

        began = time.perf_counter()
        async with silence:
            if streamed:  # a plain reply is silent until it is whole
                silence.restart()
            seconds = self._options.timeout or 120 + (limit or _USUAL_LIMIT) / 2
            await self._transport.chat(body, seconds, on_event, route)
        reply = completion.reply(time.perf_counter() - began)
        await self._require_same_model(completion.model if body["model"] == self._name else None, streamed)
        self._has_answered = True
        self._is_ollama |= completion.last_event.get("system_fingerprint") == "fp_ollama"  # behind a proxy
        return reply, completion.last_event

    async def _require_same_model(self, answers_as: str | None, streamed: bool) -> None:
        """A restart breaks every connection, so the server is asked again whenever a new one was made."""
        if answers_as:
            if not self._answers_as and answers_as in self._report.other_models:
                _warn(f"{self._name} is answered by the model {answers_as}.")
            if self._answers_as.setdefault(streamed, answers_as) != answers_as:
                raise swapped(self._endpoint, self._name)
        connections = self._transport.connections_made
        if connections <= self._connections_checked or self._side_channel is None:
            return
        async with self._checking:
            if connections <= self._connections_checked:
                return
            connections = self._transport.connections_made
            if await read_report(self._side_channel, self._name, BUSY_GREETING_SECONDS) != self._report:
                raise swapped(self._endpoint, self._name)
            self._connections_checked = connections

    async def _was_cut(self, body: dict[str, Any], reply: Reply) -> bool:
        """Ollama cuts a long prompt to its window without a word, and may stand behind a proxy.

        If the oldest message is read whole, lengthening it raises the count of input tokens.
        """
        if reply.input_tokens is None or not (self._is_ollama or self._report.engine == "unknown"):
            return False
        messages = [dict(message) for message in body["messages"]]
        size = sum(len(text_of(message.get("content")).encode()) for message in messages)
        # A token is at least a byte, and Ollama's least default window is 2,048. Another server is
        # suspected only if it counts far fewer tokens than any ordinary text makes.
        if not (size > 1500 if self._is_ollama else 1000 < reply.input_tokens < size / 6):
            return False
        oldest = next((message for message in messages if message["role"] != "system"), messages[0])
        if isinstance(content := oldest.get("content") or "", list):
            oldest["content"] = [{"type": "text", "text": _PADDING}, *content]
        else:
            oldest["content"] = f"{_PADDING}{content}"
        # Ollama does not read max_completion_tokens.
        briefly = {
            "max_completion_tokens"
            if "max_completion_tokens" in body and not self._is_ollama
            else "max_tokens": 1
        }
        try:
            longer, _ = await self._send(body | briefly | {"messages": messages})
        except BadRequest:
            return False  # a server that refuses does not cut
        return longer.input_tokens is not None and longer.input_tokens <= reply.input_tokens

    def _tell(self, notice: str) -> None:
        if self._owner.on_wait:
            self._owner.on_wait(notice)

    def _said(self, refusal: BadRequest) -> str:
        return f"{self._endpoint.url} answered HTTP {refusal.status} for {self._name} ({refusal.message})"

    def _service_fault(self, refusal: BadRequest) -> Exception | None:
        """The error for a refusal that is no fault of the request's wording."""
        if _is_not_found(refusal):
            if self._report.other_models:
                return not_served(self._endpoint, self._name, self._report.other_models, refusal.message)
            place = "the address" if self._report.engine == "litellm" else "that the address ends in /v1"
            return SecondtryError(f"{self._said(refusal)}: check the model's name, and {place}.")
        if FILTERED.search(refusal.message):
            return EpisodeError(f"{self._said(refusal)}.")
        if refusal.status in (413, 429) and not isinstance(refusal, TooLong):
            return EpisodeError(f"{self._said(refusal)}: lower max_tokens, or raise the service's limit.")
        return None

    def _explain(self, refusal: BadRequest, request: Request) -> Exception:
        said = self._said(refusal)
        if request.prefix and NO_PREFILL.search(refusal.message):
            return SecondtryError(
                f"{said}, so it does not continue a prefix: turn thinking off if it is on, "
                "or use no in-place edit or prefix."
            )
        if self._has_answered:
            return EpisodeError(f"{said}.")
        return SecondtryError(
            f"{said}: change the setting that it refuses, or leave it out, as in #omit=top_p,seed."
        )


def _is_not_found(refusal: BadRequest) -> bool:
    return refusal.status in (404, 405, 501) or _NO_SUCH_MODEL.search(refusal.message) is not None


def _warn(text: str) -> None:
    """Without a path and a line of our code, which would end up in the user's notebook."""
    warnings.warn_explicit(text, UserWarning, "secondtry", 0)
