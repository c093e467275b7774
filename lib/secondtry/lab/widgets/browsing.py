"""The episode browser's behaviour. It filters the outcome table, and reads the text of what is shown only."""

import re
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from html import escape
from typing import Any

import orjson

from secondtry.base.errors import SecondtryError
from secondtry.lab.widgets.editing import Editing, Hook, Host
from secondtry.lab.widgets.edits import as_typed
from secondtry.lab.widgets.finding import NESTED, PAIRED_OUTCOMES, Finder, matching
from secondtry.lab.widgets.markup import render
from secondtry.lab.widgets.names import explained
from secondtry.lab.widgets.screen import Action, View
from secondtry.lab.widgets.speaker import Speaker, speaker_for
from secondtry.lab.widgets.versions import History
from secondtry.models import Message, Sampling
from secondtry.runs.store.run import Run
from secondtry.tasks import Task, open_task

_LABELS = {
    **{name: name.capitalize() for name in NESTED},
    "beside": "Side by side with",
    "beside_teacher": "Its teacher",
    "kind": "First message",
    "outcome": "Outcome",
    "budget": "Attempts allowed",
    "attempts_used": "Ended at attempt",
}
_UNCHOSEN = {"beside": "nothing", "beside_teacher": None, "budget": None}  # in place of "any"
_PAIRS = {
    "only here": "solved, and not by {}",
    "only beside": "unsolved, but solved by {}",
    "both": "solved by both",
    "neither": "solved by neither",
}
_KIND_OF_FATE = {"kept": "kept", "inserted": "edited", "replaced": "pruned", "pruned": "pruned"}


class Browsing(Host):
    def __init__(
        self,
        run: Run,
        speakers: Sequence[Speaker] = (),
        tasks: Sequence[Task | str] = (),
        hook: Hook | None = None,
    ) -> None:
        super().__init__()
        self._run, self._hook = run, hook
        opened = [(open_task(task) if isinstance(task, str) else task, task) for task in tasks]
        self._tasks = {task.label: (task, given == task.name) for task, given in opened}
        self._speakers = {speaker.model.name: speaker for speaker in speakers}
        self._finder = Finder(run)
        self._chosen = dict.fromkeys([*_LABELS, "problem", "message"], "") | self._finder.opening()
        self._filter()
        if self._chosen["outcome"]:  # an episode in which the answer was handed over tells little
            self._place = self._matches["handed_over_attempts"].arg_min() or 0
        else:
            self._place = (self._matches["first_status"] != "correct").arg_max() or 0
        self._rendered = True
        self._columns: list[View] | None = None
        self._editors: dict[tuple[str, int], Editing] = {}  # kept, so that looking elsewhere loses no work
        self._needs_model: Action | None = None
        self._editing_title = ""

    def close(self) -> None:
        for editing in self._editors.values():
            editing.close()

    def _act(self, action: Action) -> None:
        name = action["action"]
        if name == "correct":
            self._correct(action)
        elif name == "close":
            self._leave_editor()
        elif name in ("filter", "go", "step", "rendered"):
            self._look(action)
            self._columns = self._needs_model = None
        elif self.editing:
            self.editing.act(action)

    def _look(self, action: Action) -> None:
        if action["action"] == "rendered":
            self._rendered = action["value"]
        elif action["action"] == "filter":
            self._chosen[action["name"]] = action["value"].strip()
            shown = self._matches["row"][self._place] if len(self._matches) else None
            self._filter()
            if action["name"] in _UNCHOSEN and shown is not None:
                self._place = self._matches["row"].index_of(shown) or 0
        else:
            place = action["to"] - 1 if action["action"] == "go" else self._place + action["by"]
            self._place = max(min(place, len(self._matches) - 1), 0)

    def _filter(self) -> None:
        self._choices = self._finder.choices(self._chosen)
        self._candidates = self._finder.candidates(self._chosen)
        self._matches, self._place = matching(self._candidates, self._chosen), 0

    def _tally(self) -> str:
        """Both ways, since the episodes that one condition alone solves would mislead by themselves."""
        pairs = self._candidates.drop_nulls(["solved", "solved_beside"])
        if not (here := self._chosen["condition"]) or pairs.is_empty():
            return ""
        only_here, only_beside, both, neither = pairs.select(**PAIRED_OUTCOMES).sum().row(0)
        budgets = " or ".join(map(str, pairs["budget"].unique().sort()))
        beside = self._chosen["beside"]
        if beside == here:
            beside += f" with {self._chosen['beside_teacher']}"
        compared = "1 pair" if len(pairs) == 1 else f"{len(pairs):,} pairs"
        return (
            f"Of {compared} of episodes, up to attempt {budgets}, {here} alone solves {only_here:,}, "
            f"{beside} alone {only_beside:,}, both {both:,} and neither {neither:,}."
        )

    def _shown(self) -> list[View]:
        if self._matches.is_empty():
            return []
        pair, beside = self._matches.row(self._place, named=True), self._chosen["beside"]
        columns = [
            _episode_view(self._run, self._finder.episode(row), self._rendered, pair["budget"])
            for row in (pair["row"], pair["row_beside"])
            if row is not None
        ]
        if beside and pair["row_beside"] is None:
            columns.append({"title": beside, "note": "It has no episode of this student on this problem."})
        return columns

    def _correct(self, action: Action) -> None:
        key = (action["episode"], action["attempt"])
        row = self._run.messages(key[0]).filter(attempt=key[1]).row(0, named=True)
        if key not in self._editors:
            student = row["student"]
            if spec := action.get("model", "").strip():
                self._speakers[student] = speaker_for(spec)
            # `load` numbers the students that share a model.
            speaker = self._speakers.get(student) or self._speakers.get(re.sub(r" \(\d+\)$", "", student))
            if speaker is None:
                self._needs_model = {"episode": key[0], "attempt": key[1], "student": student}
                return
            self._editors[key] = self._editor(row, speaker)
        self._leave_editor()
        self.editing, self._needs_model = self._editors[key], None
        self._editing_title = f"Attempt {key[1]} on {row['problem']}, under {row['condition']}"

    def _editor(self, row: dict[str, Any], speaker: Speaker) -> Editing:
        *preamble, asked = (Message(**message) for message in row["messages"])
        history = History(asked.content, preamble=tuple(preamble))
        pieces = [("kept", as_typed(row["response"]))]
        first = {"parent": 0, "how": "prompt", "said": asked.content, "pieces": pieces, "finish": "stop"}
        history.apply({"event": "version", **first, "verdict": row["status"]})
        # The student's own settings, so that a person's correction is tried as the condition's was.
        stored = self._run._only(row["episode"]).provenance["arms"][0]["settings"]
        task, is_bare_name = self._tasks.get(row["task"], (None, False))
        if task and is_bare_name:
            task = _with_settings(task, stored["task"])
        size = self._run.episodes.filter(task=row["task"])["problem"].n_unique()
        return Editing(
            speaker,
            history,
            "mixed",
            _with_settings(Sampling(), stored["student"]["sampling"]),
            self._hook,
            fixed=("prompt", "source"),
            grade=_grader(task, size, row) if task else None,
            screen=self.screen,
        )

    def _options(self, name: str) -> list[tuple[str, str]]:
        words = _PAIRS if name == "outcome" else {}
        options = [
            (value, words[value].format(self._chosen["beside"]) if value in words else value)
            for value in self._choices[name]
        ]
        unchosen = _UNCHOSEN.get(name, "any")
        return [("", unchosen), *options] if unchosen else options

    def view(self) -> View:
        if self._columns is None:
            self._columns = self._shown()
        filters = [
            {"name": name, "label": label, "choices": self._options(name)}
            for name, label in _LABELS.items()
            if len(self._choices[name]) > 1 or name == "condition"
        ]
        return {
            "filters": filters,
            "chosen": dict(self._chosen),
            "place": min(self._place + 1, len(self._matches)),
            "matches": len(self._matches),
            "tally": self._tally(),
            "rendered": self._rendered,
            "columns": self._columns,
            "needs_model": self._needs_model,
            "editor": self.editing.view() if self.editing else None,
            "editing": self._editing_title,
            "notice": self.notice,
        }


def _with_settings(usual: Any, stored: dict[str, Any]) -> Any:
    return replace(usual, **{each.name: stored[each.name] for each in fields(usual) if each.name in stored})


def _grader(task: Task, size: int, row: dict[str, Any]) -> Callable[[str], str]:
    def grade(response: str) -> str:
        # A run holds the head of the task's order, unless it was filled only in part.
        for n in (size, None):
            for problem in task.load(n).problems:
                if (problem.id, problem.question) == (row["problem"], row["question"]):
                    return task.verify(problem, response).status
        raise SecondtryError(f"{task.label} has no such problem: give the task with the run's settings.")

    return grade


def _episode_view(run: Run, episode: dict[str, Any], rendered: bool, budget: int) -> View:
    """A row of `run.episodes` as a run of `budget` attempts would have left it. Its text is escaped here."""
    html = render if rendered else escape
    repeat = f", repeat {episode['repeat']}" if episode["repeat"] > 1 else ""
    view: View = {
        "episode": episode["episode"],
        "title": f"{episode['condition']}: {episode['student']}",
        "meaning": explained(episode),
        "problem": f"Problem {episode['problem']} of {episode['task']}{repeat}",
    }
    if episode["status"] != "ok":
        return view | {"note": "A server, judge or sandbox failed: run.errors() gives the cause."}
    rows = run.messages(episode["episode"]).to_dicts()
    if len(rows) > budget:
        view["rest"] = f"It went on to attempt {len(rows)}, but counts here only up to attempt {budget}."
    if not rows or rows[0]["response"] is None:
        view["note"] = "This run was stored without its text."
    else:
        view |= {"question": html(rows[0]["question"]), "answer": rows[0]["reference_answer"]}
    view["attempts"] = [
        {
            "number": row["attempt"],
            "status": row["status"].replace("_", " "),
            "handed_over": bool(row.get("handed_over")),
            "feedback": html(row["feedback"] or ""),
            "withheld": html(orjson.loads(row["details"] or "{}").get("withheld", "")),
            "edit": _edit(row["details"]),
            "response": html(row["response"] or ""),
            "evidence": row["evidence"] or "",
            "correctable": not row["correct"] and bool(row["messages"]),
        }
        for row in rows[:budget]
    ]
    return view


def _edit(details: str | None) -> list[tuple[str, str]]:
    """What an in-place editor did to the attempt before, marked as a person's edit is."""
    pieces = orjson.loads(details or "{}").get("edit", [])
    return [(_KIND_OF_FATE[piece["fate"]], piece["text"]) for piece in pieces]
