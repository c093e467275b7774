"""A participant's way through the study. Each action is written down before it takes effect."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from secondtry import __version__
from secondtry.base.errors import SecondtryError
from secondtry.lab.study.design import RATINGS, Design, order
from secondtry.lab.study.erasing import erase
from secondtry.lab.study.progress import Progress
from secondtry.lab.study.records import Journal, find_sittings, read_events
from secondtry.lab.widgets.editing import MODES, Editing, Hook, Host
from secondtry.lab.widgets.page import Page
from secondtry.lab.widgets.screen import Action, View, require_short, typed_fields
from secondtry.lab.widgets.speaker import Speaker, speaker_for
from secondtry.lab.widgets.versions import Event
from secondtry.models import Model, Sampling

MAX_WORDS = 2000
_HOW = {
    "multi_turn": "Tell the model in a message what is wrong, and it writes a new summary.",
    "in_place": "Change the summary itself, choose what to prune, and the model continues from there.",
    "mixed": "At each correction choose: send a message, or change the summary and let the model continue.",
}
COMMENTS = {mode: f"What was good or bad about the {name.lower()} mode?" for mode, name in MODES.items()} | {
    "general": "Is there anything else?"
}


def open_study(
    model: Model | str, folder: str | PathLike[str], design: Design | None = None, *, hook: Hook | None = None
) -> Page:
    """Open the user study in JupyterLab, as a participant sees it.

    Nothing is written, or asked of the model, until they consent.

    Args:
        model: A model or its name.
        folder: Where the records are kept.
        design: The study's settings, if not the default ones.
        hook: As in `open_editor`.
    """
    if (path := Path(folder).expanduser().absolute()).is_file():
        raise SecondtryError(f"{folder} is a file: name a folder for the study's records.")
    return Page("study", Sitting(speaker_for(model), path, design or Design(), hook))


class Sitting(Host):
    """Shows the consent text until someone enrols or resumes."""

    def __init__(self, speaker: Speaker, folder: Path, design: Design, hook: Hook | None = None) -> None:
        super().__init__()
        self._speaker, self._folder, self._design, self._hook = speaker, folder, design, hook
        self._consent = design.consent.replace("{minutes}", str(design.minutes))
        self._consent = self._consent.replace("{model}", speaker.model.name)
        self._open: tuple[Journal, Progress] | None = None
        self._pseudonym = ""  # as typed on the first page

    def close(self) -> None:
        (self.editing or self._speaker).close()

    def act(self, action: Action) -> None:
        with self.screen.lock:
            step = self._open[1].step if self._open else 0
            if action.get("step", step) == step:
                super().act(action)
            else:  # a click on a page that has gone leaves the next one as it is, its notice too
                self.screen.redraw()

    def _act(self, action: Action) -> None:
        name = action["action"]
        if "step" not in action:
            if self.editing:
                self.editing.act(action)
        elif not self._open:
            self._at_the_door(action)
        elif name in ("leave", "withdraw"):
            self._leave_editor()
            journal, self._open, self._pseudonym = self._open[0], None, ""
            if name == "withdraw":
                self.notice = erase(self._folder, journal.pseudonym)
        elif name == "fill":
            self._note({"event": "fill", "fields": typed_fields(action["fields"])})
        elif name in dict(_sitting_page(self._open[1])["buttons"]):
            self._open[0].require_open()
            self._note({"event": name, **self._answers(name, self._open[1])})
            self._open_editor()

    def _at_the_door(self, action: Action) -> None:
        pseudonym = self._pseudonym.strip().lower()
        if action["action"] == "fill":
            self._pseudonym = action["fields"].get("pseudonym", "")
        elif action["action"] == "consent":
            if pseudonym and pseudonym in find_sittings(self._folder):
                raise SecondtryError(
                    f"{pseudonym} has begun already: press Resume. If that is not you, empty the box first."
                )
            self._enrol()
        elif action["action"] == "resume":
            self._resume(pseudonym)

    def _enrol(self) -> None:
        design = self._design
        journal, place = Journal.enrol(self._folder)
        # All that the sitting depends on, so that it resumes and is analysed alike in any later release.
        enrolment = {
            "event": "consented",
            "place": place,
            "orders": [order(place, topic) for topic in range(1, design.topics + 1)],
            "consent": self._consent,
            "model": self._speaker.model.name,
            "ratings": RATINGS,
            "secondtry": __version__,
            **{name: asdict(design)[name] for name in ("practice", "prompt", "minutes", "sampling")},
        }
        self._open = journal, Progress([journal.append(enrolment)])
        self._open_editor()

    def _resume(self, pseudonym: str) -> None:
        if not (paths := find_sittings(self._folder).get(pseudonym)):
            raise SecondtryError("No sitting has this pseudonym: check its spelling.")
        if (began_with := Progress(read_events(paths)).enrolment["model"]) != self._speaker.model.name:
            raise SecondtryError(f"This sitting began with {began_with}: open the study with that model.")
        journal = Journal(paths[-1].parent, pseudonym, len(paths) + 1)
        events = read_events(paths)  # again: the other window could write until the new file was there
        self._open = journal, Progress([*events, journal.append({"event": "resumed", "after": len(events)})])
        self._open_editor()

    def _note(self, event: Event) -> None:
        if self._open:
            journal, progress = self._open
            progress.apply(journal.append(event))

    def _open_editor(self) -> None:
        self.editing = None
        if self._open and (progress := self._open[1]).stage == "correct":
            self.editing = Editing(
                self._speaker,
                progress.round.history,
                progress.round.mode,
                Sampling(**progress.enrolment["sampling"]),
                self._hook,
                fixed=("mode", "prompt", "source"),
                note=self._note,
                screen=self.screen,
            )

    def _answers(self, name: str, progress: Progress) -> dict[str, Any]:
        """What the page's button submits."""
        values = progress.values
        if name in ("corrected", "dropped") and self.editing:
            if self.editing.busy:
                raise SecondtryError("The model is still writing: wait for it, or press Stop.")
            now = progress.round
            may_leave = name == "dropped" or (now.stuck and not now.topic)  # the practice has no other way on
            if not (now.history.versions or may_leave):
                raise SecondtryError("There is no summary yet: press Ask.")
        elif name == "topic":
            return _topic(values.get("source", "").strip(), values.get("words", "").strip())
        elif name == "rated":
            ratings = {rating: values.get(rating) for rating in progress.enrolment["ratings"]}
            if not all(value in range(1, 11) for value in ratings.values()):
                raise SecondtryError("A rating is missing: answer all five questions.")
            return {"topic": progress.round.topic, "mode": progress.round.mode, "ratings": ratings}
        elif name == "commented":
            return {"comments": {about: values.get(about, "").strip() for about in COMMENTS}}
        return {}

    def view(self) -> View:
        shared = {"notice": self.notice, "editor": self.editing.view() if self.editing else None}
        if not self._open:
            return (
                _consent_page(self._consent) | shared | {"step": 0, "values": {"pseudonym": self._pseudonym}}
            )
        journal, progress = self._open
        inside = {"step": progress.step, "values": dict(progress.values), "pseudonym": journal.pseudonym}
        return _sitting_page(progress) | shared | inside


def _topic(source: str, words: str) -> dict[str, Any]:
    if not source:
        raise SecondtryError("The passage is empty: paste the text to summarise.")
    require_short(source, "The passage")
    if not (words.isdecimal() and len(words) < 9 and 1 <= int(words) <= MAX_WORDS):
        raise SecondtryError(f"The summary's length is not a number from 1 to {MAX_WORDS}: give one.")
    return {"source": source, "words": int(words)}


def _consent_page(text: str) -> View:
    returning = _field(
        "pseudonym", "If you have begun already, give your pseudonym and press Resume.", "line"
    )
    buttons = {"consent": "I have read this and agree to take part", "resume": "Resume"}
    return _page("Before you begin", text, buttons, [returning])


def _sitting_page(progress: Progress) -> View:
    now = progress.round
    title = f"Topic {now.topic}, part {now.position} of 3: {MODES[now.mode]}"
    if progress.stage == "correct" and not now.topic:
        text = f"Press Ask, then try both ways. {_HOW['multi_turn']} {_HOW['in_place']} This is not analysed."
        return _page("Practice", text, {"corrected": "End the practice"})
    if progress.stage == "correct":
        text = f"Press Ask, then correct the summary until you are content. {_HOW[now.mode]}"
        buttons = {"corrected": "I have finished this summary"}
        if now.stuck:
            buttons["dropped"] = "Shorten or change the passage" if now.position == 1 else "Leave this topic"
        return _page(title, text, buttons)
    if progress.stage == "rate":
        scales = [
            _field(name, question, "scale") | {"ends": ends}
            for name, (question, *ends) in progress.enrolment["ratings"].items()
        ]
        return _page(title, "Rate the part that you have just done.", {"rated": "Save my ratings"}, scales)
    if progress.stage == "topic":
        text = (
            "Paste a passage from a paper that you know well. You will correct its summary in three ways. "
            f"You have used {progress.seconds / 60:.0f} of {progress.enrolment['minutes']} minutes."
        )
        fields = [_field("source", "Passage", "text"), _field("words", "Words in the summary", "line")]
        buttons = {"topic": "Begin this topic"} | ({"enough": "No more topics"} if progress.topics else {})
        return _page(f"Topic {progress.topics + 1}", text, buttons, fields)
    if progress.stage == "comments":
        fields = [_field(name, question, "text") for name, question in COMMENTS.items()]
        return _page("Your comments", "Each is optional.", {"commented": "Finish"}, fields)
    return _page(
        "Thank you",
        "All is saved. Close your sitting, so that nobody else sees your pseudonym.",
        {"leave": "Close my sitting"},
    )


def _field(name: str, label: str, kind: str) -> View:
    return {"name": name, "label": label, "kind": kind}


def _page(title: str, text: str, buttons: dict[str, str], fields: list[View] | None = None) -> View:
    return {"title": title, "text": text, "buttons": list(buttons.items()), "fields": fields or []}
