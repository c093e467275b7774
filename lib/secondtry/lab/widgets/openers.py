"""One line opens the editor, or the episode browser."""

from collections.abc import Sequence
from os import PathLike

from secondtry.base.errors import SecondtryError
from secondtry.lab.widgets.browsing import Browsing
from secondtry.lab.widgets.editing import GREEDY, Editing, Hook
from secondtry.lab.widgets.edits import as_typed
from secondtry.lab.widgets.page import Page
from secondtry.lab.widgets.speaker import speaker_for
from secondtry.lab.widgets.versions import History
from secondtry.models import Model, Sampling
from secondtry.runs.store.run import Run, load
from secondtry.tasks import Task


def open_editor(
    model: Model | str,
    prompt: str = "",
    source: str = "",
    *,
    mode: str = "mixed",
    sampling: Sampling = GREEDY,
    hook: Hook | None = None,
) -> Page:
    """Open a widget in JupyterLab in which you correct a model's reply by hand, and the model continues it.

    Args:
        model: A model or its name. It is not loaded or contacted until you ask for a reply.
        prompt: The instruction with which the page starts.
        source: A text for the instruction to work on.
        mode: How you may correct: "multi_turn" by message, "in_place" by edit, or "mixed" for both.
        sampling: The model's sampling settings.
        hook: A function of an edit, which returns a reason to refuse it, or None.
    """
    if not (isinstance(prompt, str) and isinstance(source, str)):
        raise SecondtryError("The prompt and the source must be text: read a file first, with read_text.")
    history = History(as_typed(prompt), as_typed(source))
    return Page("editor", Editing(speaker_for(model), history, mode, sampling, hook))


def open_browser(
    run: Run | str | PathLike[str],
    models: Model | str | Sequence[Model | str] = (),
    tasks: Task | str | Sequence[Task | str] = (),
    *,
    hook: Hook | None = None,
) -> Page:
    """Open a widget in JupyterLab to read a run's episodes, and to set two conditions side by side.

    Args:
        run: A run, or its folder.
        models: A failed attempt opens in the editor with the model that has its student's name. If there is
            none, the page asks for one.
        tasks: The tasks that grade your corrections. One that is given by name takes the run's settings.
        hook: As in `open_editor`.
    """
    if not isinstance(run, Run | str | PathLike):
        raise SecondtryError(f"Cannot browse a {type(run).__name__}: give a run, or a run's folder.")
    speakers = [speaker_for(model) for model in ([models] if isinstance(models, Model | str) else models)]
    named = [tasks] if isinstance(tasks, Task | str) else tasks
    return Page("browser", Browsing(run if isinstance(run, Run) else load(run), speakers, named, hook))
