"""Two wrong responses, from which each helper's worked examples are made.

A small model follows an example, and not an instruction. With a single example it copies the content too.
"""

from collections.abc import Iterable

from secondtry.models import Message
from secondtry.tasks.base import Task

EXAMPLE_QUESTIONS = (
    "A crate holds 12 lemons. A cook takes 5 of them. Then the number of lemons triples. "
    "How many lemons are in the crate now?",
    "A choir has 8 singers. Then 6 singers join. Later 3 singers leave. How many singers has the choir now?",
)
EXAMPLE_RESPONSES = (
    "A cook takes 5 of them: 12 + 5 = 17.\nThe number of lemons triples: 17 * 3 = 51.\nThe answer is 51.",
    "Then 6 singers join: 8 + 6 = 15.\nLater 3 singers leave: 15 - 3 = 12.\nThe answer is 12.",
)
EXAMPLE_ANSWERS = ("21", "11")
EXAMPLE_HINTS = (
    "You added the 5 lemons, but the cook takes them away. Redo that step as a subtraction.",
    "Your first step is miscalculated: 8 + 6 is not 15. Work it out again, and go on from there.",
)
EXAMPLE_FIXES = (
    'The step "A cook takes 5 of them: 12 + 5 = 17." is wrong, as the lemons are taken away. '
    "It should be 12 - 5 = 7.",
    'The step "Then 6 singers join: 8 + 6 = 15." is miscalculated. It should be 8 + 6 = 14.',
)
EXAMPLE_EDITS = ("A cook takes 5 of them: 12 - 5 = 7.", "Then 6 singers join: 8 + 6 = 14.")


def shown(task: Task, exchanges: Iterable[tuple[str, str]]) -> list[Message]:
    """Questions and their replies as the start of a chat. They are word problems, so code gets none."""
    messages = []
    for question, reply in () if task.is_code else exchanges:
        messages += [Message("user", question), Message("assistant", reply)]
    return messages
