"""What a run shows and checks before its first call, so that nothing is dropped or misread in silence."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from secondtry.base.errors import SecondtryError
from secondtry.tasks import layout
from secondtry.tasks.base import Problem, ProblemSet, Task
from secondtry.tasks.own import OwnProblems, options_of

_LONGEST_MESSAGE = 1200  # characters shown
_MOST_MESSAGES = 5
_MOST_CHECKED = 20_000  # references; some seconds' work
_MOST_RUN = 3  # solutions, each of which takes a sandbox for every test
_SENTENCE = 8  # words, from which on two people seldom word an answer alike


def preview(task: Task, problems: ProblemSet, sent: Sequence[tuple[str, str]]) -> str:
    """The first problem's prompt, given as (role, content), with its reference and what was not used."""
    first = problems.problems[0]
    shown = [f"[{role}] {_cut(content, _LONGEST_MESSAGE)}" for role, content in sent]
    if len(shown) > _MOST_MESSAGES:
        shown[1:-2] = [f"[… {len(shown) - 3} more messages …]"]
    lines = [f"The first prompt of {task.label}:", textwrap.indent("\n".join(shown), "    ")]
    own, first = _own(task), getattr(first, "keyed", None) or first
    if reference := _reference(first, is_own=own is not None):
        lines.append(reference)
    if own and not all(one.data.keys() & {"tests", "rubric"} for one in problems.problems):
        lines.append(kind_of_answers(own))
    if own and (unused := layout.unused(own.reading.columns, own.reading.layout)):
        lines.append(f"Columns not used: {_cut(', '.join(unused), 300)}.")
    if problems.left_out:
        reasons = "; ".join(f"{count:,} ({reason})" for reason, count in problems.left_out.items())
        lines.append(f"Rows left out: {reasons}.")
    # A file's control characters would be commands to the terminal.
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", "\n".join(lines))


def kind_of_answers(task: OwnProblems) -> str:
    """What kind of answer the file is taken to hold, and why."""
    from secondtry.grading.freeform import KINDS

    kind, source = (
        task.grader.kind,
        "as you gave it" if task.kind else "from the references; kind= changes it",
    )
    counts = ", ".join(f"{rows:,} {form}" for form, rows in task.grader.forms.most_common())
    shown = f"{kind} ({counts})" if kind == "mixed" and counts else kind
    return f"Kind of answer ({source}): {shown}. Accepted: {KINDS[kind]}."


def _own(task: Task) -> OwnProblems | None:
    # A user's verifier wraps the task whose problems it grades, and so do the cases of a comparison.
    inner = getattr(task, "read_as", None) or getattr(task, "task", task)
    return inner if isinstance(inner, OwnProblems) else None


def _cut(text: str, length: int) -> str:
    """The end is kept too, since the options and the instructions stand there."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]} [… {len(text) - length:,} more characters …] {text[-length // 2 :]}"


def _reference(problem: Problem, *, is_own: bool) -> str:
    data = problem.data if is_own else {}
    if "tests" in data:
        from secondtry.tasks.own_programs import split_tests

        visible, hidden = split_tests(data)
        return f"Its tests: {len(visible) + len(data.get('examples', ()))} visible, {len(hidden)} hidden."
    if "rubric" in data:
        return f"Its rubric: {_cut(data['rubric'], 300)}"
    others = f" (or: {_cut(' | '.join(data['accepted']), 200)})" if "accepted" in data else ""
    return f"Its reference: {_cut(problem.answer, 300)}{others}" if problem.answer else ""


def check_references(task: Task, problems: ProblemSet) -> str:
    """Give each reference back as an answer. Return a warning, or "" if there is nothing to warn of.

    Raises SecondtryError where the run would be meaningless.
    """
    if isinstance(own := getattr(task, "read_as", None), OwnProblems):
        task, problems = own, ProblemSet([one for one in own.reading.outcomes if isinstance(one, Problem)])
    is_ours = type(task).__module__.startswith("secondtry.")
    if not is_ours or not (isinstance(task, OwnProblems) or hasattr(task, "problem_from")):
        return ""
    chosen = problems.problems[:_MOST_CHECKED]
    answered = [one for one in chosen if one.answer and not one.data.keys() & {"tests", "rubric"}]
    warnings = []
    if rejected := [one for one in answered if not _is_accepted(task, one)]:
        fault = (
            f"{_place(task, rejected[0])}: The reference {rejected[0].answer[:60]!r} is not accepted "
            f"when it is given as the answer ({len(rejected):,} of {len(answered):,} are not)"
        )
        if 2 * len(rejected) >= len(answered):
            raise SecondtryError(f"{fault}: give the final answer alone, or a rubric.")
        warnings.append(f"{fault}: no student can solve those.")
    if isinstance(task, OwnProblems):
        warnings += _doubts_about_answers(task, answered)
        if programs := [one for one in chosen if "tests" in one.data]:
            warnings += _doubts_about_programs(task, programs)
    if len(chosen) < len(problems.problems):
        warnings.append(f"Only the first {len(chosen):,} references were checked.")
    return "\n".join(warnings)


def _is_accepted(task: Task, problem: Problem) -> bool:
    forms = ["Answer: {}"] if isinstance(task, OwnProblems) else ["\\boxed{{{}}}", "Answer: {}", "{}"]
    return any(task.verify(problem, form.format(problem.answer)).correct for form in forms)


def _place(task: Task, problem: Problem) -> str:
    if isinstance(task, OwnProblems):
        for number, outcome in zip(task.reading.numbers, task.reading.outcomes, strict=True):
            if isinstance(outcome, Problem) and outcome.id == problem.id:
                return f"{task.path}, row {number}"
    return f"{task.label}, problem {problem.id}"


def _doubts_about_answers(task: OwnProblems, problems: Sequence[Problem]) -> Iterator[str]:
    """References that accept themselves, and that a student still could not give."""
    reading = task.reading
    unused = layout.unused(reading.columns, reading.layout)
    names_class = bool({"label", "answer_index", "answer_idx"} & set(reading.layout.get("answer", ())))
    unexplained = [one for one in problems if _is_unexplained(one, names_class)]
    if 2 * len(unexplained) > len(problems):
        fault = (
            f"{_place(task, unexplained[0])}: The answer {unexplained[0].answer!r} seems to name an "
            f"option, but the prompt shows none ({len(unexplained):,} of {len(problems):,} are so)"
        )
        if unused and len(unexplained) == len(problems) and not names_class and "options" not in task.columns:
            raise SecondtryError(
                f"{fault}: say which of {', '.join(unused)[:100]} hold them, as in #options=NAME,NAME "
                "after the path, or #options= if there are none."
            )
        yield f"{fault}: add a column `options`, or explain the answers in the questions."
    wordy = [
        one
        for one in problems
        if all(len(text.split()) >= _SENTENCE for text in (one.answer, *one.data.get("accepted", ())))
    ]
    if not task.judge and 10 * len(wordy) > len(problems):
        yield (
            f"{_place(task, wordy[0])}: {len(wordy):,} of {len(problems):,} references are sentences, "
            "which the rule accepts only word for word: give judge=True and a judge model."
        )


def _is_unexplained(problem: Problem, names_class: bool) -> bool:
    key = re.fullmatch(r"\(?([A-J0-4])\)?" if names_class else r"\(?([A-J])\)?", problem.answer)
    if not key or options_of(problem):
        return False
    prompt = " ".join([*(text for _, text in problem.earlier), problem.question])
    return not re.search(rf"\b{key[1]}\b(?<!\bA)|\bA\b(?! [a-z]).*\bB\b", prompt, re.S)


def _doubts_about_programs(task: OwnProblems, problems: Sequence[Problem]) -> Iterator[str]:
    from secondtry.tasks.code.extracting import extract_program
    from secondtry.tasks.own_programs import completed

    solved = (one for one in problems if extract_program(completed(one, one.solution)))
    tried = [one for one, _ in zip(solved, range(_MOST_RUN), strict=False)] if not task.obstacle() else []
    failed = [(one, verdict) for one in tried if not (verdict := task.verify(one, one.solution)).correct]
    if failed:
        problem, verdict = failed[0]
        fault = f"{_place(task, problem)}: The solution fails its tests ({verdict.evidence.splitlines()[0]})"
        if len(failed) == _MOST_RUN:
            raise SecondtryError(f"{fault}, as did each that was tried: mend the tests, or the solutions.")
        yield f"{fault}."
    blind = [
        one
        for one in problems
        if not one.data.get("examples") and not (one.data["tests"] and one.data.get("visible", 1))
    ]
    if blind:
        yield (
            f"{len(blind):,} of {len(problems):,} problems have no visible test, so the loop stops at "
            "their first program: add a column `visible_tests`."
        )
    if not any(one.data.keys() & {"hidden", "visible"} for one in problems):
        yield (
            "Every test is visible, so feedback can give away what the score counts: add a column "
            "`hidden_tests`, or give visible_tests=1."
        )
