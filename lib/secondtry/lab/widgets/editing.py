"""The editor's behaviour: what each action of a person does, and what they then see."""

import asyncio
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from secondtry.base.errors import EpisodeError, SecondtryError, unknown
from secondtry.base.hashing import stable_seed
from secondtry.lab.widgets.edits import PRUNINGS, Edit, Piece, as_typed, make_edit, text_of
from secondtry.lab.widgets.screen import Action, Controller, Screen, View, require_short, typed_fields
from secondtry.lab.widgets.speaker import Speaker, background
from secondtry.lab.widgets.versions import Event, History, How, Version
from secondtry.models import Sampling
from secondtry.models.base import TypedRequest

MODES = {"multi_turn": "Multi-turn", "in_place": "In-place", "mixed": "Mixed"}
GREEDY = Sampling(temperature=0, top_p=1, max_tokens=2048)
Hook = Callable[[Edit], str | None]  # gives the reason to refuse an edit, or None

_ALLOWED = {"multi_turn": ("message",), "in_place": ("edit",), "mixed": ("message", "edit")}
_FRAME_SECONDS = 0.05
_QUIET_SECONDS = 10.0  # the page says how long no text has come, in steps of this
_WAITS_SHOWN = 6


@dataclass
class _Pending:
    """A reply on its way."""

    parent: int
    how: How
    said: str = ""
    edit: Edit = field(default_factory=lambda: Edit("", ()))
    streamed: str = ""
    drawing: bool = False
    heard_at: float = field(default_factory=time.monotonic)
    waits: list[str] = field(default_factory=list)  # what the model said of its retries and pauses
    work: Future[None] = field(init=False)

    def version(self, text: str, finish: str) -> Event:
        origin = {"parent": self.parent, "how": self.how, "said": self.said}
        pieces = [list(piece) for piece in self.edit.continued(as_typed(text))]
        return {"event": "version", **origin, "pieces": pieces, "finish": finish}

    def delays(self) -> list[str]:
        """The page asks for the view every few seconds while it waits."""
        if not (quiet := (time.monotonic() - self.heard_at) // _QUIET_SECONDS * _QUIET_SECONDS):
            return self.waits
        cause = "stuck" if self.streamed else "loading, thinking or stuck"
        silence = f"No text has come for {quiet:g} s. The model may be {cause}: wait, or press Stop."
        return [*self.waits, silence]


class Editing(Controller):
    def __init__(
        self,
        speaker: Speaker,
        history: History,
        mode: str = "mixed",
        sampling: Sampling = GREEDY,
        hook: Hook | None = None,
        *,
        fixed: tuple[str, ...] = (),  # what the person may not change: "mode", "prompt", "source"
        grade: Callable[[str], str] | None = None,
        note: Callable[[Event], None] | None = None,  # stores an event, and applies it to `history`
        screen: Screen | None = None,
    ) -> None:
        super().__init__(screen)
        self.history, self.mode = history, _known(mode)
        self._speaker, self._sampling, self._hook = speaker, sampling, hook
        self._fixed, self._grade, self._note = fixed, grade, note or history.apply
        self._name = secrets.token_hex(4)
        self._pending: _Pending | None = None

    @property
    def busy(self) -> bool:
        return self._pending is not None

    def close(self) -> None:
        self.act({"action": "stop"})
        self._speaker.close()

    def _act(self, action: Action) -> None:
        name, current = action["action"], self.history.current
        if name == "draft":
            fields = typed_fields({k: v for k, v in action["fields"].items() if k not in self._fixed})
            self._note(
                {"event": name, "version": action["version"], "fields": fields, "typed": action["typed"]}
            )
        elif name == "stop":
            self._stop()
        elif self.busy:
            raise SecondtryError("The model is still writing: wait for it, or press Stop.")
        elif name == "mode" and "mode" not in self._fixed:
            self.mode = _known(action["mode"])
        elif name == "undo" and current and current.parent:
            self._note({"event": "show", "version": current.parent})
        elif name == "show" and 1 <= action["version"] <= len(self.history.versions):
            self._note({"event": "show", "version": action["version"]})
        elif name == "prompt" and self._can_ask():
            self._begin(self._question())
        elif current and name in _ALLOWED[self.mode]:
            self._begin(self._correction(current, name))

    def _can_ask(self) -> bool:
        """A fixed prompt is asked until the model has once answered to the end."""
        return "prompt" not in self._fixed or all(each.finish == "stopped" for each in self.history.versions)

    def _question(self) -> _Pending:
        if not (said := "\n\n".join(filter(None, map(str.strip, self.history.opening.values())))):
            raise SecondtryError("The prompt is empty: write what the model should do.")
        return _Pending(0, "prompt", said)

    def _correction(self, current: Version, how: str) -> _Pending:
        if how == "edit":
            if not (edit := self._edit(current)).prefix.strip():
                raise SecondtryError("Nothing is left for the model to continue: write a first word.")
            return _Pending(current.number, "edit", edit=edit)
        if "edit" in _ALLOWED[self.mode] and self.history.text != current.text:
            raise SecondtryError("You have changed the reply: continue from it, or discard the changes.")
        if not (said := self.history.draft.get("message", "").strip()):
            raise SecondtryError("The message is empty: write what the model should change.")
        return _Pending(current.number, "message", said)

    def _edit(self, current: Version) -> Edit:
        draft, text = self.history.draft, self.history.text
        require_short(text, "The reply")
        return make_edit(current.text, text, draft.get("prune", "change"), draft.get("cursor", len(text)))

    def _begin(self, pending: _Pending) -> None:
        require_short(pending.said, "The text")
        chat = self.history.chat(pending.parent, pending.how, pending.said)
        seed = stable_seed("editor", len(self.history.versions))
        self._note({"event": "request", "parent": pending.parent, "how": pending.how, "seed": seed})
        self._pending = pending
        self.screen.stream("")
        request = TypedRequest(chat, self._sampling, seed, pending.edit.prefix)
        pending.work = asyncio.run_coroutine_threadsafe(self._answer(pending, request), background())

    async def _answer(self, pending: _Pending, request: TypedRequest) -> None:
        try:
            outcome = await self._outcome(pending, request)
        except Exception as error:  # a user's own hook or model may raise anything, on a thread nobody sees
            kind = "" if isinstance(error, SecondtryError | EpisodeError) else f"{type(error).__name__}: "
            # The last try may fail for another cause than the first.
            reason = "\n".join([*pending.waits, f"{kind}{error}", "What you typed is kept."])
            outcome = {"event": "failed", "reason": reason}
        with self.screen.lock:
            if self._pending is pending:
                self._pending, self.notice = None, outcome.get("reason", "")
                with self.telling_failures():
                    self._note(outcome)

    async def _outcome(self, pending: _Pending, request: TypedRequest) -> Event:
        if pending.how == "edit" and self._hook:
            reason = await asyncio.to_thread(self._hook, pending.edit)
            if not isinstance(reason, str | None):
                raise SecondtryError(f"The hook gave {reason!r}: it must give a reason to refuse, or None.")
            if reason:
                return {"event": "refused", "reason": f"The edit is refused: {reason}"}
        reply = await self._speaker.reply(
            request, lambda piece: self._heard(pending, piece), lambda said: self._waited(pending, said)
        )
        if reply.finish == "overflow" and not reply.text:
            cure = "use a shorter text" if pending.how == "prompt" else "shorten the text, or undo"
            raise SecondtryError(f"This does not fit the model's context: {cure}.")
        event = pending.version(reply.text, reply.finish)
        event |= {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        if self._grade:
            whole = text_of(pending.edit.continued(reply.text))
            try:
                event["verdict"] = await asyncio.to_thread(self._grade, whole)
            except (SecondtryError, EpisodeError) as error:
                event["reason"] = f"The reply is not graded. {error}"
        return event

    def _waited(self, pending: _Pending, sentence: str) -> None:
        with self.screen.lock:
            pending.waits = [*(said for said in pending.waits if said != sentence), sentence][-_WAITS_SHOWN:]
            self.screen.redraw()

    def _heard(self, pending: _Pending, piece: str) -> None:
        pending.streamed += piece
        pending.heard_at = time.monotonic()
        if not pending.drawing:
            pending.drawing = True
            background().call_later(_FRAME_SECONDS, self._draw, pending)

    def _draw(self, pending: _Pending) -> None:
        with self.screen.lock:
            pending.drawing = False
            if self._pending is pending:
                self.screen.stream(pending.edit.new_in(pending.streamed))

    def _stop(self) -> None:
        if pending := self._pending:
            self._pending = None
            pending.work.cancel()
            text = pending.streamed
            self._note(pending.version(text, "stopped") if text else {"event": "cancelled"})

    def view(self) -> View:
        history, current = self.history, self.history.current
        return {
            "id": f"{self._name}/{history.shown}/{self.mode}",
            "model": self._speaker.model.name,
            "waits": self._pending.delays() if self._pending else [],
            "mode": self.mode,
            "modes": {self.mode: MODES[self.mode]} if "mode" in self._fixed else MODES,
            "allowed": _ALLOWED[self.mode] if current else (),
            "prunings": PRUNINGS,
            "prompt_fixed": "prompt" in self._fixed,
            "fields": {"message": "", "prune": "change"} | history.opening | history.draft,
            "version": history.shown,
            "versions": [version.label for version in history.versions],
            "can_ask": self._can_ask(),
            "can_undo": bool(current and current.parent),
            "said": current.messages[-1].content if current and current.how == "message" else "",
            "original": current.text if current else "",
            "pieces": self._pieces(),
            "busy": self.busy,
            "notice": self.notice,
        }

    def _pieces(self) -> tuple[Piece, ...]:
        """The reply as it stands or, once the person has touched it, what would be kept and pruned."""
        if self._pending:
            return self._pending.edit.continued("")
        if not (current := self.history.current):
            return ()
        is_touched = self.history.text != current.text or self.history.draft.get("prune") == "cursor"
        if is_touched and "edit" in _ALLOWED[self.mode]:
            with suppress(SecondtryError):  # too long to compare; said when the person continues
                return self._edit(current).pieces
            return (Piece("edited", self.history.text),)
        return current.pieces


class Host(Controller):
    """A page that at times shows an editor."""

    editing: Editing | None = None

    def _leave_editor(self) -> None:
        if self.editing:
            self.editing.act({"action": "stop"})
        self.editing = None


def _known(mode: str) -> str:
    if mode not in MODES:
        raise unknown("mode", mode, MODES)
    return mode
