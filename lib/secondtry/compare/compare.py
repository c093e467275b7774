"""Tests a user's own retry loop against just asking again."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl

from secondtry.base.errors import SecondtryError, unknown, whole_number
from secondtry.base.hashing import digest
from secondtry.compare.cases import Case, Cases, OwnCases, read_cases
from secondtry.compare.checked_loop import Blind, Checked, Policy, Verbatim
from secondtry.compare.feedback import Told, rule_of
from secondtry.compare.folders import folder_for
from secondtry.compare.opening import Models
from secondtry.compare.prices import Rates
from secondtry.compare.recipes import recipe
from secondtry.compare.retry import Retry, checked
from secondtry.loop.condition import Condition
from secondtry.loop.roles import Student, as_model
from secondtry.loop.sources.generic import Generic
from secondtry.loop.sources.placebo import Placebo
from secondtry.loop.turn import Turn
from secondtry.models import Model, Sampling
from secondtry.runs.experiment import Experiment
from secondtry.runs.foreground import notify
from secondtry.runs.generate import Folder, generate
from secondtry.runs.store.run import Run, mark_latest
from secondtry.stats.verdict import MARGIN, check_margin
from secondtry.verdict.result import Comparison, Prices, progress

BLIND_TEMPERATURE = 0.7
_CONTROLS = ("try_again", "placebo")


def _check(turn: Turn) -> bool:
    return turn.last.verdict.accepted


def _loop(turn: Turn) -> bool:
    """It only names the stop rule of a loop that stops by itself."""
    return True


def compare(
    cases: Cases,
    model: str | Model | Callable[[list[dict[str, str]]], Any],
    *,
    prompt: Callable[[Case], Any] | None = None,
    check: Callable[[Case, str], Any] | None = None,
    score: Callable[[Case, str], Any] | None = None,
    kind: str | None = None,
    attempts: int = 3,
    policies: Mapping[str, Retry] | None = None,
    folder: Folder | None = None,
    offline: bool = False,
    controls: Collection[str] = (),
    until: Literal["decided"] | None = None,
    token_cap: int | None = None,
    prices: Prices | Sequence[float] | None = None,
    margin: float = MARGIN,
    measures: Collection[str] = (),
    message_kind: Callable[[str], object] | None = None,
    temperature: float | None = None,
    max_tokens: int = 4096,
    n_cases: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    concurrency: int = 16,
    parallel: bool = False,
    version: str = "",
    model_version: str = "",
    reuse: Sequence[Folder] = (),
) -> Comparison:
    """Does sending your check's message back beat just asking again?

    Both start from the same first attempt, and stop when `check` accepts. Any function may be async. An
    exception in one makes that episode an error, which is never scored: `result.run.errors()` has them.

    Args:
        cases: A list of dictionaries, a data frame or a file. Cases with one `group` count as one unit.
        model: A model's name, or a function from a list of `{"role", "content"}` to text (or a `Reply`).
        prompt: Of a case, its text or messages. By default it is the case's `question`.
        check: Of a case and a reply: None to accept it, or the text to send back, word for word. By default
            `score` decides, and the model is told only that it was wrong.
        score: Of a case and any reply, accepted or not: whether it is right, or a number from 0 to 1. The
            model never sees it. By default our grader compares the reply with the case's `answer`.
        kind: For our grader, the kind of the answers, if it is not the one that they show.
        attempts: The most attempts at one case.
        policies: Other ways to retry, each a `Retry` by its name, to try on the same failures.
        folder: Where every call is stored. Running again resumes, and pays for nothing twice. If you name
            none, a served model or a function is asked afresh, since its weights may have changed.
        offline: Only replay what `folder` holds. No server is asked, and a missing call is an error.
        controls: Further arms: "try_again" says just that, and "placebo" sends another case's message.
        until: "decided" adds cases in steps, drops hopeless policies, and stops once it knows what to ship.
        token_cap: Stop once new calls have used this many tokens.
        prices: Of a million tokens in and out, as in `(0.15, 0.6)`.
        margin: A benefit that is surely below this share is `no_better`.
        measures: The checks of the verdict to waive, for what you count as part of the method.
        message_kind: From a message to its kind, if the rows of `by_message` are to be your own.
        temperature: Of a named model, 0.7 by default. At 0, blind retries are still drawn at 0.7, since they
            would only repeat.
        max_tokens: The longest reply of a named model.
        n_cases: Use only so many, in a fixed shuffled order.
        repeats: Runs of each case.
        seed: Another seed gives other draws.
        concurrency: How many calls of a model function run at once, each in a thread.
        parallel: Call `check` and `score` from many threads at once, and not one by one from yours.
        version: Stored replies are checked and scored again on every run. Give a version to vouch that slow
            or unrepeatable functions are unchanged, and change it when they are not.
        model_version: Names the model behind a function: its replies are reused while this stays the same.
            Without it, the retries of all arms are drawn again whenever one arm's must be.
        reuse: Further folders to find stored calls in.

    Example:
        result = compare(cases, "NAME@http://localhost:8000/v1", check=db_error, score=same_rows)
        print(result)
    """
    title, rows = read_cases(cases)
    task = OwnCases(
        title=title,
        cases=rows,
        pose=prompt,
        check=check,
        score=score,
        verifier_version=version,
        kind=kind,
        parallel=parallel,
    )
    models = Models(folder, reuse, offline, model_version, whole_number("concurrency", concurrency))
    own = models.opened(model, temperature)
    retries = checked(policies)
    for name, retry in retries.items():
        asked = models.opened(retry.model or model, retry.temperature)
        retries[name] = replace(retry, model=asked) if retry.model else retry
    student = Student(
        own,
        Sampling(0.7 if temperature is None else temperature, max_tokens=max_tokens),
        retry_temperature=BLIND_TEMPERATURE,
    )
    said = Checked() if check else Generic()
    sources = {"feedback": said, "try_again": Generic("Try again."), "placebo": Placebo(said)}
    controls = [controls] if isinstance(controls, str) else list(controls)
    for name in controls:
        if name not in _CONTROLS:
            raise unknown("control", name, _CONTROLS)
    stop: Any = _check if check else "success"
    conditions = [Condition("resample", None, Blind(), stop)]
    conditions += [Condition(name, sources[name], Verbatim(), stop) for name in ("feedback", *controls)]
    conditions += [Condition(name, said, Policy(retry), stop) for name, retry in retries.items()]
    experiment = Experiment(
        task, [student], conditions, n_cases, whole_number("attempts", attempts, least=2), repeats, seed
    )
    judged = partial(Comparison, baseline="resample", measures=measures, message_kind=message_kind)
    return _run(experiment, judged, retries, models, token_cap, until, prices, margin)


def compare_loop(
    cases: Cases,
    model: str | Model,
    loop: Callable[[Case, Any], Any],
    *,
    score: Callable[[Case, Any], Any] | None = None,
    kind: str | None = None,
    feedback: Told = None,
    models: Mapping[str, str | Model] | None = None,
    policies: Mapping[str, Retry] | None = None,
    rival: Callable[[Case, Any], Any] | None = None,
    folder: Folder | None = None,
    offline: bool = False,
    gives_up: type[BaseException] | tuple[type[BaseException], ...] = (),
    helper: str | Model | None = None,
    blind_temperature: float = BLIND_TEMPERATURE,
    max_calls: int = 20,
    until: Literal["decided"] | None = None,
    token_cap: int | None = None,
    prices: Prices | Sequence[float] | None = None,
    margin: float = MARGIN,
    measures: Collection[str] = (),
    message_kind: Callable[[str], object] | None = None,
    n_cases: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    parallel: bool | None = None,
    reuse: Sequence[Folder] = (),
) -> Comparison:
    """Does the feedback in a loop that you already ship beat just asking again?

    Your loop runs twice on each case: as written, and as its own control. There, whenever it sends feedback,
    the model is sent the messages that produced the rejected reply instead, with the retry's own settings.

    Args:
        cases: As in `compare`, and so are `score`, which gets the loop's output, and those not listed here.
        model: The real model's name.
        loop: Of a case and a server, the final output. Point your client at `server.base_url`, with
            `server.api_key` and `server.model`. Calls that are no attempt, such as a critic's, go to
            `server.helper`. It may be async, and many run at once, each in its own thread.
        feedback: Which of the loop's messages are feedback: a regular expression to search them for, or a
            function from a message's text to true or false. All others are steps. docs/your-loop.md has the
            rule that holds without it.
        models: For a loop that names other models in its requests, as in `{"big": "NAME@URL"}`. Any other
            name goes to the server of `model` as it is. `prices` then needs each by its name.
        rival: A second loop to compare with, in place of the control: for any A against B.
        gives_up: The exceptions by which the loop gives up. They count as wrong, and any other as an error.
        helper: The model behind `server.helper`, if it is not the same.
        blind_temperature: For the control of a loop that retries at temperature 0.
        max_calls: A loop that asks for more attempts than this has given up. Steps do not count.
        parallel: By default loops run in threads, and `score` on yours. False runs both on your thread, one
            case at a time, and True runs both in threads.

    Example:
        def extract(case, server):
            client = instructor.from_openai(OpenAI(base_url=server.base_url, api_key=server.api_key))
            messages = [{"role": "user", "content": case["question"]}]
            return client.create(model=server.model, messages=messages, response_model=Order, max_retries=3)

        print(compare_loop(cases, "NAME@URL", extract, score=is_right, gives_up=InstructorRetryException))
    """
    from secondtry.compare.forwarding import Forwarding
    from secondtry.compare.own_loop import OwnLoop, Setting
    from secondtry.compare.relay import Relay
    from secondtry.compare.threads import ThreadTrial, fewer_collections

    if not isinstance(model, str | Model):
        raise SecondtryError("compare_loop forwards whole requests: give a model's name, such as NAME@URL.")
    if not callable(loop) or not (rival is None or callable(rival)):
        raise SecondtryError("A loop is a function of a case and a server: give one that returns its output.")
    endings = gives_up if isinstance(gives_up, tuple) else (gives_up,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in endings):
        raise SecondtryError(f"gives_up is {gives_up!r:.60}: give a class of exception, or a tuple of them.")
    if not blind_temperature > 0:
        raise SecondtryError("blind_temperature must be above 0, or a retry repeats the first attempt.")
    title, rows = read_cases(cases)
    task = OwnCases(title=title, cases=rows, score=score, parallel=bool(parallel), is_loop=True, kind=kind)
    opener, retries = Models(folder, reuse, offline), checked(policies)
    named: dict[str, Any] = dict(models or {})
    for name, retry in retries.items():
        if retry.prefix:
            raise SecondtryError(f"A loop's request cannot take a prefix: try {name} in compare.")
        if isinstance(retry.model, Model) or re.search(r"@https?://|^(hf|vllm|litellm):", str(retry.model)):
            other = opener.opened(retry.model)
            named[other.name], retries[name] = retry.model, replace(retry, model=other.name)
        elif callable(retry.model):
            raise SecondtryError(
                "compare_loop forwards whole requests: give each policy's model by its name."
            )
    student = Forwarding(opener.opened(model))
    aside = Forwarding(opener.opened(helper)) if helper else student
    others = {name: Forwarding(opener.opened(other)) for name, other in named.items()}
    baseline, rule = "rival" if rival else "resample", rule_of(feedback)
    relay = Relay()
    with fewer_collections():
        trial = None if parallel is False else ThreadTrial(relay, task.caller, endings)
        setting = Setting(relay, rule, endings, trial, has_control=rival is None)
        # A model that only a policy uses is no part of the other arms, which so outlive a change of policies.
        usual = {name: others[name] for name in models or {}}
        own = OwnLoop("own_loop", aside, blind_temperature, loop, setting, usual)
        arms: dict[str, Any] = {
            baseline: replace(own, way="rival", loop=rival) if rival else replace(own, way="fresh"),
            "feedback": own,
            **{
                name: replace(own, way="policy", retry=retry, models=others)
                for name, retry in retries.items()
            },
        }
        conditions = [Condition(name, None, arm, _loop) for name, arm in arms.items()]
        budget = whole_number("max_calls", max_calls, least=2)
        experiment = Experiment(task, [Student(student)], conditions, n_cases, budget, repeats, seed)
        measures = [*measures, "first_attempts", "no_feedback"] if rival else measures
        judged = partial(Comparison, baseline=baseline, measures=measures, message_kind=message_kind)
        return _run(experiment, judged, retries, opener, token_cap, until, prices, margin)


def _run(
    experiment: Experiment,
    judged: Callable[..., Comparison],
    retries: Mapping[str, Retry],
    models: Models,
    token_cap: int | None,
    until: str | None,
    prices: Prices | Sequence[float] | None,
    margin: float,
) -> Comparison:
    """What could be refused after the run is refused before it."""
    task, model = experiment.task, as_model(experiment.students[0].model)
    assert isinstance(task, OwnCases)
    check_margin(margin)
    rates = None if prices is None else Rates(prices, model.name, None if task.is_loop else models.names)
    problems = task.load()
    if repeats := sum(problems.left_out.values()):
        notify(
            f"{repeats:,} cases repeat an earlier one, and are left out. To run each again, give `repeats`."
        )

    def compared(run: Run) -> Comparison:
        warmed = run.attempts.get_column("warmed_to", default=pl.Series(dtype=pl.Float64)).drop_nulls()
        recipes = {name: recipe(retry, task.is_loop) for name, retry in retries.items()}
        recipes["resample"] = recipe(Retry(temperature=next(iter(warmed), None)), task.is_loop, is_blind=True)
        cost = rates and rates.cost(run.attempts.columns)
        return judged(run, condition="feedback", margin=margin, prices=cost, recipes=recipes)

    decided: Any = (lambda run: progress(compared(run))) if until == "decided" else until
    job = digest(model.spec, [problem.id for problem in problems.problems], experiment.seed)
    with folder_for(models.folder, models.are_proven, job) as place:
        run = generate(experiment, place, models.reuse, token_cap, until=decided)
        mark_latest(run, Path(place))
    if run.reused and model.unversioned:
        notify(f"If the model behind {model.name} has changed, give a model_version or another folder.")
    if "refused" in run.attempts.columns and run.attempts["refused"].fill_null(False).all():
        said = run.messages(run.episodes.filter(status="ok").head(1))["response"][0]
        raise SecondtryError(
            f"The server refused every request of your loop ({said:.300}): mend the request."
        )
    return compared(run)
