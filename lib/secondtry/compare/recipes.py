"""A way to retry, in words and as code for the user's own product."""

from textwrap import indent

from secondtry.compare.retry import Retry
from secondtry.verdict.findings import Recipe

_LOOP = """def answer(messages, ask, check{functions}, attempts=ATTEMPTS):
    # ask(messages) gives your model's reply, and check(reply) gives the feedback or None.
    reply = ask(messages)
    for _ in range(attempts - 1):
        if (feedback := check(reply)) is None:
            break
{rewrite}        reply = {start}ask(messages{settings})
    return reply"""
# The user's own loop may have tools, or change its model on a retry, and all of that must stay.
_IN_A_LOOP = """# Keep your loop, with its models and settings, and allow it ATTEMPTS attempts.
# Send each retry these messages{settings}.
def retry(messages, reply, feedback{functions}):  # `messages` are those that led to the rejected reply
{rewrite}    return messages"""
_STARTED = "start = prefix(reply, feedback)  # the prefix function of your policy; ask must continue it\n"
_WITH_REPLY = """messages = [*messages, {"role": "assistant", "content": reply}]
messages += [{"role": "user", "content": feedback}]
"""
_WITHOUT_REPLY = """prompt = messages[-1]["content"] + "\\n\\n" + feedback
messages = [*messages[:-1], {"role": "user", "content": prompt}]
"""
_REWORDED = "if (feedback := reword(feedback)) is not None:  # the message function of your policy\n"


def recipe(retry: Retry, in_loop: bool, is_blind: bool = False) -> Recipe:
    return Recipe(_words(retry), _code(retry, in_loop, is_blind))


def _words(retry: Retry) -> str:
    changes = {
        "A function of yours rewords the feedback, or withholds it.": retry.message,
        "The feedback joins the prompt, without the rejected reply.": not retry.keep_reply,
        "The model continues from a start that your function gives it.": retry.prefix,
        f"The model is {getattr(retry.model, 'name', retry.model)}.": retry.model,
        f"The temperature is {retry.temperature}.": retry.temperature is not None,
    }
    return " ".join(change for change, is_made in changes.items() if is_made)


def _code(retry: Retry, in_loop: bool, is_blind: bool) -> str:
    rewrite = "" if is_blind else _WITH_REPLY if retry.keep_reply else _WITHOUT_REPLY
    if retry.message:
        rewrite = _REWORDED + indent(rewrite, " " * 4)
    given = {"model": getattr(retry.model, "name", retry.model), "temperature": retry.temperature}
    settings = "".join(f", {name}={value!r}" for name, value in given.items() if value is not None)
    functions = ", reword" if retry.message else ""
    if in_loop:
        settings = settings and f", with{settings[1:]}"
        return _IN_A_LOOP.format(functions=functions, rewrite=indent(rewrite, " " * 4), settings=settings)
    if retry.prefix:
        rewrite, settings, functions = _STARTED + rewrite, f"{settings}, start=start", f"{functions}, prefix"
    start = "start + " if retry.prefix else ""
    return _LOOP.format(functions=functions, rewrite=indent(rewrite, " " * 8), start=start, settings=settings)
