"""What every way to a model has in common: a request goes in and a reply comes out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from secondtry.base.errors import SecondtryError

Finish = Literal["stop", "length", "overflow"]


@dataclass(frozen=True)
class Message:
    """One message of a chat.

    Args:
        role: "system", "user" or "assistant".
        content: Its text.
    """

    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Sampling:
    """How a model draws its reply.

    Every setting is sent, since servers have defaults of their own. `Reply.left_out` names any that was not.

    Args:
        temperature: 0 is greedy, and higher values vary more.
        top_p: Draw from the likeliest tokens that together have this probability.
        max_tokens: The most tokens in one reply, reasoning included.
        repetition_penalty: 1 is none, and higher values discourage tokens that were already used.
    """

    temperature: float = 0.7
    top_p: float = 0.95
    max_tokens: int = 1024
    repetition_penalty: float = 1.0

    def __post_init__(self) -> None:
        if not self.temperature >= 0:
            raise SecondtryError(f"temperature is {self.temperature}: give 0 (greedy) or more.")
        if not 0 < self.top_p <= 1:
            raise SecondtryError(f"top_p is {self.top_p}: give a value above 0 and at most 1.")
        if self.max_tokens < 1:
            raise SecondtryError(f"max_tokens is {self.max_tokens}: give 1 or more.")
        if not self.repetition_penalty > 0:
            raise SecondtryError(f"repetition_penalty is {self.repetition_penalty}: give 1 for none.")
        # 1 and 1.0 are one setting, and must hash alike.
        for name in ("temperature", "top_p", "repetition_penalty"):
            object.__setattr__(self, name, float(getattr(self, name)))


@dataclass(frozen=True)
class Request:
    """What a model is asked. Its stored reply is reused for an equal request to the same model.

    Args:
        messages: The conversation so far, oldest first.
        sampling: Temperature, top-p, the most tokens to write, and the repetition penalty.
        seed: Differs between independent tries. Pass it on if the engine takes one.
        prefix: The start of the reply, which the model is to continue.

    Example:
        Request((Message("user", "What is 2 + 2?"),), Sampling(temperature=0), seed=1)
    """

    messages: tuple[Message, ...]
    sampling: Sampling
    seed: int
    prefix: str = ""


class TypedRequest(Request):
    """A person typed its prefix, so the line breaks at its end are meant, and are sent where they can be."""


@dataclass(frozen=True)
class Reply:
    """What a model answered.

    Args:
        text: The new, visible text: neither the prefix nor the reasoning.
        finish: "stop" if the model ended the reply, "length" if `max_tokens` did, and "overflow" if the
            context window did. The last two count as unsolved, and are reported apart from wrong answers.
        reasoning: Hidden thinking. It is stored, but neither graded nor shown to another model.
        input_tokens: The tokens read, or None where that is not known.
        output_tokens: The tokens written, reasoning included, or None.
        prefix: The prefix as really sent, so that `prefix + text` is the whole response.
        seconds: How long the call took.
        left_out: The settings, such as "temperature" or "seed", that this call did not send.

    Example:
        Reply("The answer is 4.", input_tokens=12, output_tokens=6)
    """

    text: str
    finish: Finish = "stop"
    reasoning: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    prefix: str = ""
    seconds: float = 0.0
    left_out: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "left_out", tuple(self.left_out))  # the store gives back a list


class Model(ABC):
    """The interface to a model. `open_model` makes the built-in ones; subclass this for any other.

    A subclass sets `spec` and `name`, and defines `identity` and `generate`. Making one should cost
    nothing: load or connect in `start`. Raise SecondtryError for what would fail every call (a wrong
    name, a refused key), which ends the run. Raise EpisodeError for one call that failed after its
    retries: that episode is not scored, and is tried again on resume.

    Attributes:
        spec: Tells models apart within a run: two objects with one spec are one model.
        name: What tables show and recordings are found by. It holds no address, port or parent folder.
        capacity: How many requests are worth having in flight.
        device: Models on one device take turns. None needs nothing of this machine.
        gpus: Models that share one of these take turns too.
        on_wait: A caller may set it to a function, which then gets one sentence for each retry, each wait
            for a rate limit and each long silence. It is called on the model's event loop.

    Example:
        class Mine(Model):
            spec = name = "mine"

            def identity(self):
                return {"version": 3}  # change it, and stored replies are no longer reused

            async def require_continuation(self):
                raise SecondtryError("mine cannot continue a prefix: leave out in-place conditions.")

            async def generate(self, request, on_text=None):
                text = await my_service(request.messages, request.sampling.temperature)
                return Reply(text, left_out=("top_p", "max_tokens", "seed"))
    """

    spec: str
    name: str
    capacity: int = 64
    device: str | None = None
    gpus: tuple[int, ...] = ()
    on_wait: Callable[[str], None] | None = None
    # Nothing shows when the weights behind it change, so the retries of all arms are drawn at one time.
    unversioned: bool = False

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides its replies (weights, engine, precision, template), without loading it.

        It is stored with the run, so it holds no key, address or path.
        """

    def known_identity(self) -> dict[str, Any]:
        """The entries of `identity()` that can have changed under the same name and are quick to learn.

        A finished run is redrawn only from episodes that agree with them. It never fails: where the
        folder is gone or the server is down, nothing is known.
        """
        return {}

    def obstacle(self) -> str | None:
        """Why this machine cannot run the model, as far as can be told without a download."""
        return None

    async def start(self) -> None:  # noqa: B027 - optional
        """Load or connect. A model may be started again after `stop`, on another event loop."""

    async def stop(self) -> None:  # noqa: B027 - optional
        """Free all that `start` took, even if it failed half way."""

    async def require_continuation(self) -> None:  # noqa: B027 - optional
        """Raise SecondtryError unless the started model really continues a prefix."""

    @abstractmethod
    async def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        """Answer one request; many run at once. `on_text` gets each new piece of the visible text.

        Cancelling the awaiting task stops the generation.
        """
