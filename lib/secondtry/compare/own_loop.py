"""An episode that the user's own loop plays. Each of its calls is a step of ours, and so is stored."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

from secondtry.base.errors import EpisodeError
from secondtry.compare.cases import OwnCases, Posed
from secondtry.compare.control import Conversation, Move
from secondtry.compare.feedback import Rule, is_aside
from secondtry.compare.forwarding import at_temperature, request_of, reseeded, wire_of
from secondtry.compare.own_code import failure, without_fields
from secondtry.compare.relay import Asked, Relay
from secondtry.compare.retry import BLIND, Retry
from secondtry.compare.steadying import steadied
from secondtry.compare.threads import Loop, ThreadTrial, run_loop
from secondtry.loop.condition import Condition, Part
from secondtry.loop.roles import as_model
from secondtry.loop.steps import Answer, Attempt, Call, Prompt, Steps, Wait
from secondtry.loop.turn import Turn
from secondtry.models import Model
from secondtry.models.wire import Entry, chat
from secondtry.runs.calls import Completed, Forwarded
from secondtry.runs.threads import in_thread
from secondtry.tasks.base import Feedback, Verdict

_GAVE_UP = object()
_MOST_CALLS = 1000  # in one episode, steps included
_SHOWN = 200  # characters of a step that are noted, to show what kinds there are


class _Made(NamedTuple):
    """One call. A helper's has no move."""

    move: Move | None
    request: Forwarded
    reply: Completed
    model: str | None  # its name, if the request named another than the usual one
    warmed: bool

    @property
    def response(self) -> str:
        if self.reply.status != 200:
            return f"[HTTP {self.reply.status}] {self.reply.completion['body']}"
        return chat.said_in(wire_of(self.request).as_chat(self.reply.completion)["choices"][0]["message"])


@dataclass(frozen=True)
class Setting:
    """What the arms of one `compare_loop` share, and is no part of their identity."""

    relay: Relay
    rule: Rule
    gives_up: tuple[type[BaseException], ...]
    trial: ThreadTrial | None  # None where loops run one by one, on the caller's thread
    has_control: bool  # a rival needs no message to be told from another


@dataclass(frozen=True)
class OwnLoop(Part):
    """`way` is own_loop or rival as written, fresh for the control, or policy, which has a `retry`."""

    kind: ClassVar[str] = "own_loop"
    calls_user: ClassVar[bool] = True
    plays: ClassVar[bool] = True

    way: str
    helper: Model
    blind_temperature: float
    loop: Loop = field(compare=False)
    setting: Setting = field(compare=False)
    models: Mapping[str, Model] = field(default_factory=dict, metadata={"added": True})
    retry: Retry = field(default=Retry(), metadata={"added": True})  # its model is a name

    def columns(self) -> dict[str, str]:
        return {"delivery": self.way}

    def __call__(self, turn: Turn, condition: Condition, max_attempts: int) -> Steps[bool]:
        task, problem, setting = turn.task, turn.problem, self.setting
        assert isinstance(task, OwnCases) and isinstance(problem, Posed)
        scheduler, names = asyncio.get_running_loop(), (as_model(turn.student.model).name, self.helper.name)
        events: asyncio.Queue[Asked | Future[Any]] = asyncio.Queue()
        heard: list[Asked] = []

        def hear(event: Asked | Future[Any]) -> None:
            if isinstance(event, Asked):
                heard.append(event)
                events.put_nowait(event)
            elif not scheduler.is_closed():
                scheduler.call_soon_threadsafe(events.put_nowait, event)

        setting.relay.listen()
        line, server = setting.relay.open(hear, *names)
        try:
            play = partial(run_loop, self.loop, problem.case, server, heard)
            in_thread(play if setting.trial else partial(task.caller.run, play)).add_done_callback(hear)
            attempts, ended = yield from self._follow(turn, events, max_attempts)
        finally:
            setting.relay.close(line)
            for asked in heard:
                with suppress(asyncio.InvalidStateError):
                    asked.answer.set_exception(EpisodeError())

        error = ended.exception() if ended else None
        raised = error is not None and not (isinstance(error, setting.gives_up) and attempts)
        if ended and setting.trial and self.way in ("own_loop", "rival") and setting.trial.take_turn():
            yield _in_thread(partial(setting.trial.compare, self.loop, problem.case, names, heard, raised))
        if error is not None and raised:
            raise failure(
                "loop" if heard else "loop, before any call reached our server,", error, problem.case
            )
        if not attempts:
            raise EpisodeError(
                "your loop never called our server: point its client at server.base_url, with server.api_key "
                "and server.model, and turn off any cache"
            )
        yield from self._attempts(
            task, problem, attempts, ended.result() if ended and not error else _GAVE_UP
        )
        return ended is not None

    def _follow(
        self, turn: Turn, events: "asyncio.Queue[Any]", most: int
    ) -> Steps[tuple[list[list[_Made]], "Future[Any] | None"]]:
        """Answer its calls, and give them by attempt, with its end unless it asked for too many attempts."""
        conversation = Conversation(
            self.setting.rule, BLIND if self.way == "fresh" else self.retry, self.setting.has_control
        )
        attempts: list[list[_Made]] = []
        helped: list[_Made] = []  # since the last call that was not a helper's
        n_calls = 0
        while isinstance(asked := (yield Wait(events.get)), Asked):
            if n_calls + len(helped) == _MOST_CALLS:
                raise EpisodeError(f"your loop made {_MOST_CALLS:,} calls for one case: give it a limit")
            if asked.is_helper or is_aside(asked.messages):
                seed = turn.seed_for("helper", 1000 * n_calls + len(helped) + 1)
                helped.append((yield from self._call(turn, asked, None, seed, Retry())))
                continue
            move = conversation.hear(asked.messages)
            if move.is_retry and len(attempts) == most:
                return attempts, None
            if move.is_retry or not attempts:
                attempts.append([])
            made = yield from self._call(
                turn,
                asked,
                move,
                turn.seed_for("student", n_calls),
                self.retry if len(attempts) > 1 else Retry(),
            )
            attempts[-1] += [*helped, made]
            helped, n_calls = [], n_calls + 1
        if attempts:
            attempts[-1] += helped
        return attempts, asked

    def _call(self, turn: Turn, asked: Asked, move: Move | None, seed: int, retry: Retry) -> Steps[_Made]:
        usual = self.helper if asked.is_helper else as_model(turn.student.model)
        named = retry.model if isinstance(retry.model, str) else asked.model
        named = None if named == usual.name and named not in self.models else named
        model = self.models.get(named or "", usual)
        is_blind = move is not None and move.kind == "feedback" and move.is_blind
        is_warmed = is_blind and asked.body.get("temperature") == 0 and retry.temperature is None
        temperature = self.blind_temperature if is_warmed else retry.temperature

        def request_with(messages: Sequence[Entry]) -> Forwarded:
            request = request_of(asked, messages, seed, None if named in self.models else named)
            request = reseeded(request) if is_blind else request
            return request if temperature is None else at_temperature(request, temperature)

        messages = move.sent if move else asked.messages
        request, steady = request_with(messages), _steady(messages)
        role, account = ("student", "student") if move else ("helper", "teacher")
        stored_as = request_with(steady) if steady != list(messages) else None
        answer: Answer = yield Call(role, model, request, turn.problem, False, account, stored_as=stored_as)
        if not isinstance(reply := answer.reply, Completed):  # format 1 may hold an overflow without its body
            reply = Completed(**vars(reply), completion={"body": "The prompt is too long."}, status=400)
        if not move and reply.finish == "overflow":
            raise EpisodeError("a call to server.helper overflowed the context")
        try:
            asked.answer.set_result(reply)
        except asyncio.InvalidStateError:  # its own retry would pass for a second attempt
            raise EpisodeError("your client hung up before the reply came: raise its timeout") from None
        return _Made(move, request, reply, named, is_warmed and self.way == "fresh")

    def _attempts(
        self, task: OwnCases, problem: Posed, attempts: list[list[_Made]], output: Any
    ) -> Steps[None]:
        own = [[call for call in calls if call.move] for calls in attempts]
        # Only where the output is a reply's own text can the replies that were turned down be scored too.
        is_text = isinstance(output, str) and output.strip() == own[-1][-1].reply.text.strip()
        lasts = [calls[-1].reply for calls in own]

        def scored() -> list[Verdict | None]:
            earlier = [
                _scored_if_possible(task, problem, reply.text) if is_text and reply.status == 200 else None
                for reply in lasts[:-1]
            ]
            return [*earlier, None if output is _GAVE_UP else task.scored(problem, output)]

        verdicts: list[Verdict | None] = yield _in_thread(scored)
        for number, (calls, (first, *_), (*_, last), verdict) in enumerate(
            zip(attempts, own, own, verdicts, strict=True), 1
        ):
            is_last = number == len(attempts)
            is_output = is_last and output is not _GAVE_UP
            status = verdict.status if verdict else "wrong" if is_last else "rejected"
            verdict = verdict or Verdict("wrong")
            details = self._details(calls)
            if is_output and not is_text:  # for whoever labels it
                every = [call for calls in attempts for call in calls]
                seen = [
                    text
                    for call in every
                    for text in (call.response, *(m.content for m in call.request.messages))
                ]
                details["output"] = without_fields(str(output), problem.case, "\n".join(seen))
            yield Attempt(
                number,
                Prompt(first.request.messages, details=details),
                last.response,
                status if status == "correct" else _status_of(last, status),
                replace(verdict, notes={**verdict.notes, "passed_visible": is_output}),
                self._feedback(first),
                self._notes(calls),
                calls=len(calls),
                shares_first=False,
            )

    def _feedback(self, call: _Made) -> Feedback | None:
        if call.move is None or not call.move.is_retry or self.way == "fresh":
            return None
        if call.move.kind == "feedback":
            return Feedback(_text(call.move))
        return Feedback("", {"feedback_status": "missing"} if self.setting.has_control else {})

    def _details(self, calls: Sequence[_Made]) -> dict[str, Any]:
        """The text of what the control left out, and the start of each message that it passed on."""
        moves = [call.move for call in calls if call.move and self.setting.has_control]
        details: dict[str, Any] = {}
        if moves and moves[0].kind == "feedback" and self.way == "fresh":
            details["withheld"] = _text(moves[0])
        if self.way == "own_loop" and (
            steps := [text[:_SHOWN] for move in moves if not move.is_retry for text in move.news]
        ):
            details["steps"] = steps
        return details

    def _notes(self, calls: Sequence[_Made]) -> dict[str, Any]:
        tokens = Counter[str]()
        for call in (call for call in calls if call.model):
            for way, count in (("input", call.reply.input_tokens), ("output", call.reply.output_tokens)):
                tokens[f"{'student' if call.move else 'teacher'}_{way}_tokens of {call.model}"] += count or 0
        notes: dict[str, Any] = dict(tokens)
        if any(call.warmed for call in calls):
            notes["warmed_to"] = self.blind_temperature
        if self.setting.has_control and any(call.move and call.move.kind == "unclear" for call in calls):
            notes["unclear"] = True
        if all(call.reply.status != 200 for call in calls if call.move):
            notes["refused"] = True
        return notes


def _steady(messages: Sequence[Entry]) -> list[Entry]:
    """What the loop has said since the first reply, without its timings. The question stays exact."""
    first = next((place for place, each in enumerate(messages) if each.role == "assistant"), len(messages))
    return [
        each.reworded({part: steadied(part) for part in each.parts})
        if place > first and each.role != "assistant"
        else each
        for place, each in enumerate(messages)
    ]


def _text(move: Move) -> str:
    return "\n\n".join(move.news)


def _status_of(last: _Made, status: str) -> str:
    """A failed attempt whose reply was lost is not a wrong one."""
    if last.reply.finish != "stop":
        return "truncated" if last.reply.finish == "length" else "overflow"
    return status if last.response.strip() else "no_answer"


def _in_thread(work: Callable[[], Any]) -> Wait:
    return Wait(lambda: asyncio.wrap_future(in_thread(work)))


def _scored_if_possible(task: OwnCases, problem: Posed, reply: str) -> Verdict | None:
    """A score may fail on a reply that the loop would never have returned."""
    with suppress(EpisodeError):
        return task.scored(problem, reply)
    return None
