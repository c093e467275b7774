"""Tell a model that continues a prefix from one that answers afresh."""

import asyncio

from secondtry.base.errors import SecondtryError
from secondtry.models.base import Message, Model, Request, Sampling

# The question has nothing to do with the prefixes, so a fresh answer goes elsewhere. Each prefix has
# one sequel that the smallest models know, and that opens as no reply does, with a comma or a space.
QUESTION = "Tell me something."
SEQUELS = {
    "I shall count upwards: 11, 12, 13, 14, 15, 16, 17": ", 18",
    "The seven days of the week, in their order, are Monday, Tuesday, Wednesday,": " Thursday",
    "The twelve months of the year, in their order, are January, February, March": ", April",
}
# Too few tokens to copy a prefix, so a copy cannot pass for a server that echoes it.
_BRIEFLY = Sampling(temperature=0, top_p=1, max_tokens=6)


async def probe_continuation(model: Model) -> None:
    """Raise SecondtryError unless the started model carries on most of the test prefixes."""
    question = (Message("user", QUESTION),)
    replies = await asyncio.gather(
        *(model.generate(Request(question, _BRIEFLY, seed=0, prefix=prefix)) for prefix in SEQUELS)
    )
    misses = [
        (prefix, reply)
        for (prefix, sequel), reply in zip(SEQUELS.items(), replies, strict=True)
        if not reply.text.startswith(sequel)
    ]
    if len(misses) <= 1:
        return
    prefix, reply = misses[0]
    if not reply.text and (reply.reasoning or reply.finish == "length"):
        cure = "It only reasons: turn thinking off, or serve it without a reasoning parser."
    else:
        cure = (
            "Few hosted APIs and proxies do: use vLLM or llama.cpp directly, or no in-place edit or prefix."
        )
    raise SecondtryError(
        f"{model.name} does not continue a prefix: after {prefix!r} it wrote {reply.text[:60]!r}. {cure}"
    )
