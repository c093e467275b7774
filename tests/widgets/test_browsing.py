import shutil
from html.parser import HTMLParser

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from person import press, seen, write
from scripted import Doubling, Scripted, chat, experiment, guess
from secondtry import (
    Condition,
    EpisodeError,
    Prompt,
    Sampling,
    SecondtryError,
    Student,
    generate,
    load,
    open_browser,
    open_task,
)
from secondtry.base.locations import DATA
from secondtry.lab.widgets.finding import NESTED
from secondtry.lab.widgets.markup import render

SAMPLING = Sampling(temperature=0.3, top_p=0.5, max_tokens=77)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    generate(experiment(Student(Scripted(), SAMPLING), attempts=3), folder)
    return folder


def browse(run, *more, **filters):
    browser = open_browser(run, *more)._controller
    cleared = dict.fromkeys(("beside", "condition", "teacher", "outcome"), "")
    for name, value in [*cleared.items(), *filters.items()]:
        press(browser, "filter", name=name, value=value)
    return browser


def statuses(column):
    return [attempt["status"] for attempt in column["attempts"]]


def test_filters_choose_the_episodes_that_stepping_then_shows(folder):
    browser = browse(folder, condition="resample", outcome="solved after a failure", attempts_used="2")
    view = seen(browser)
    assert 0 < view["matches"] < 12
    problems = set()
    for _ in range(view["matches"]):
        (column,) = view["columns"]
        assert statuses(column) == ["wrong", "correct"] and column["title"].startswith("resample")
        problems.add(column["problem"])
        view = press(browser, "step", by=1)
    assert len(problems) == view["matches"] == view["place"]
    assert press(browser, "go", to=-5)["place"] == 1


def test_outcomes_divide_the_run(folder):
    solved, unsolved = (seen(browse(folder, outcome=name))["matches"] for name in ("solved", "unsolved"))
    assert solved and unsolved and solved + unsolved == 24
    nothing = press(browse(folder, problem="(no such"), "step", by=1)
    assert (nothing["place"], nothing["columns"]) == (0, [])


def test_two_conditions_stand_side_by_side_on_one_problem(folder):
    left, right = seen(browse(folder, condition="self_refinement", outcome="unsolved", beside="resample"))[
        "columns"
    ]
    assert left["problem"] == right["problem"] and right["title"].startswith("resample")
    assert left["attempts"][0] == right["attempts"][0]
    assert left["attempts"][1]["feedback"] and not right["attempts"][1]["feedback"]


def options(view, name):
    return next(dict(each["choices"]) for each in view["filters"] if each["name"] == name)


def test_a_pair_is_compared_at_one_budget_and_counted_as_a_shorter_run_counts_it(folder, tmp_path):
    student = Student(Scripted(), SAMPLING)
    generate(experiment(student, ["resample"], attempts=6), tmp_path)
    generate(experiment(student, ["self_refinement"], attempts=3), tmp_path)
    solved = load(folder).episodes.pivot("condition", index="problem", values="solved")
    assert load(tmp_path).episodes.filter(condition="resample")["solved"].sum() > solved["resample"].sum()

    browser = browse(tmp_path, condition="self_refinement", beside="resample", budget="6")
    for outcome, here, beside in [("only here", 1, 0), ("only beside", 0, 1), ("neither", 0, 0)]:
        view = press(browser, "filter", name="outcome", value=outcome)
        assert view["matches"] == len(solved.filter(self_refinement=bool(here), resample=bool(beside)))
        for _ in range(view["matches"]):
            assert [statuses(column)[-1] == "correct" for column in view["columns"]] == [here, beside]
            assert all(len(column["attempts"]) <= 3 for column in view["columns"])
            view = press(browser, "step", by=1)
    assert options(view, "outcome")["only here"] == "solved, and not by resample"
    assert press(browser, "filter", name="beside", value="")["chosen"]["outcome"] == ""
    assert seen(browse(tmp_path, condition="resample", outcome="solved", budget="3"))["matches"] == sum(
        solved["resample"]
    )


@pytest.mark.parametrize(("words", "matches"), [(" DOUBLE  11.", 2), ("double 1", 8), ("P7", 2), (".*", 0)])
def test_a_search_reads_the_question_and_the_id(folder, words, matches):
    assert seen(browse(folder, problem=words))["matches"] == matches


def test_the_recorded_run_opens_on_a_telling_pair_under_short_names():
    run = load(DATA / "runs" / "laptop")
    browser = open_browser(run)._controller
    view = seen(browser)
    helped, baseline = view["columns"]
    assert statuses(helped)[0] == statuses(baseline)[0] != "correct" == statuses(helped)[-1]
    assert "correct" not in statuses(baseline) and len(statuses(baseline)) == 3
    assert not any(attempt["handed_over"] for attempt in helped["attempts"])
    assert baseline["meaning"] == "The student gets no feedback. The problem is asked afresh."
    lost = run.attempts.filter(pl.col("attempt") <= 3, "correct", task="arithmetic", condition="resample")
    won = run.episodes.filter("solved", **{name: view["chosen"][name] for name in NESTED})
    assert f"resample alone {len(set(lost['problem']) - set(won['problem']))}," in view["tally"]

    assert max(map(len, options(view, "condition").values())) <= 36
    for name, value in [("outcome", ""), ("task", "gsm8k"), ("condition", "in_place")]:
        view = press(browser, "filter", name=name, value=value)
    assert "An editor (SmolLM3-3B int8) corrects" in view["columns"][0]["meaning"]
    assert view["matches"] and "memory" not in options(view, "condition")
    assert "kind" not in [each["name"] for each in view["filters"]], "those are other tasks' messages"


@pytest.mark.parametrize(
    ("task", "label"), [("arithmetic", "2. (correct) edit"), (open_task("arithmetic"), "2. edit")]
)
def test_a_named_task_takes_the_runs_seed_and_a_reply_outlives_its_grader(task, label):
    model = Scripted(lambda request: ".", name="SmolLM2-360M-Instruct")
    browser = open_browser(DATA / "runs/laptop", model, task)._controller
    column = seen(browser)["columns"][0]
    press(browser, "correct", episode=column["episode"], attempt=1)
    write(browser, text=f"The answer is {column['answer']}", prune="nothing")
    editor = press(browser, "edit")["editor"]
    assert editor["versions"][1].startswith(label)
    assert ("not graded" in editor["notice"]) == (task != "arithmetic")


def test_a_failed_attempt_is_corrected_with_its_own_request_and_graded(folder):
    model = Scripted(lambda request: ".")
    browser = browse(folder, model, Doubling(), condition="self_refinement", outcome="unsolved")
    (column,) = seen(browser)["columns"]
    attempt = {"episode": column["episode"], "attempt": 2}
    assert press(browser, "correct", **attempt)["editor"]["original"] == column["attempts"][1]["response"]
    assert not model.starts
    write(browser, text=f"Answer: {column['answer']}", prune="nothing")
    assert press(browser, "edit")["editor"]["versions"][1].startswith("2. (correct) edit")
    assert [role for role, _ in chat(model.requests[0])] == ["user", "assistant", "user"]
    assert model.requests[0].sampling == SAMPLING
    assert press(browser, "close")["editor"] is None
    assert len(press(browser, "correct", **attempt)["editor"]["versions"]) == 2


def test_another_students_model_is_never_used_unasked(folder):
    browser = browse(folder, Scripted(name="other"), outcome="unsolved")
    attempt = {"episode": seen(browser)["columns"][0]["episode"], "attempt": 1}
    assert press(browser, "correct", **attempt)["needs_model"]["student"] == "scripted"
    assert "does not name a model" in press(browser, "correct", **attempt, model="nonsense")["notice"]
    assert press(browser, "correct", **attempt, model="hf:some/model")["editor"]["model"] == "model"


def test_a_run_without_text_shows_its_verdicts(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("transcripts", "calls"))
    (column,) = seen(browse(tmp_path / "bare", outcome="unsolved"))["columns"]
    assert "without its text" in column["note"] and statuses(column) == ["wrong"] * 3
    assert not any(attempt["correctable"] for attempt in column["attempts"])


def test_errors_and_in_place_edits_are_shown(tmp_path):
    def fails_on_the_first(request):
        if "Double 1." in request.messages[0].content:
            raise EpisodeError("down")
        return guess(request)

    def edited(turn, feedback):
        pieces = [{"fate": "replaced", "text": "Draw"}, {"fate": "inserted", "text": "So"}]
        return Prompt(turn.opening, "So", details={"edit": pieces})

    run = generate(experiment(Scripted(fails_on_the_first), [Condition("edit", None, edited)]), tmp_path)
    assert "run.errors()" in seen(browse(run, outcome="error"))["columns"][0]["note"]
    attempts = seen(browse(run, outcome="failed at first"))["columns"][0]["attempts"]
    assert [attempt["edit"] for attempt in attempts[:2]] == [[], [["pruned", "Draw"], ["edited", "So"]]]


def test_only_a_run_can_be_browsed(tmp_path):
    assert seen(browse(load()))["columns"] == []
    with pytest.raises(SecondtryError, match="holds no run"):
        open_browser(tmp_path)
    with pytest.raises(SecondtryError, match="give a run"):
        open_browser([])


@pytest.mark.parametrize("text", ["$x^2$", "$$x^2$$", r"\(x^2\)", "\\[\nx^2\n\\]", r"\boxed{x^{2}}"])
def test_mathematics_is_rendered(text):
    assert "<msup><mi>x</mi>" in render(f"So {text}.")


@pytest.mark.parametrize(
    "text", ["It costs $5 and then $10.", "3*4*5 = 60", r"$x^$", "![a](b.png) $ 5 $", r"$\def\a{\a\a}\a$"]
)
def test_other_text_stays_as_it_is(text):
    assert render(text) == text


def test_a_derivation_keeps_its_lines():
    assert render(r"\[\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}\]").count("<mtr>") == 2


def test_code_is_highlighted_even_when_cut_short():
    assert '<span class="k">if</span>' in render("```python\nif a: print('$x$')")
    assert render("```nolanguage\n$x$ < 1\n```\nend") == '<pre class="highlight">$x$ &lt; 1\n</pre>end'


HOSTILE = [
    *("$", "$$", r"\(", r"\)", "`", "```html\n", "\n```\n", "{", "}", "x", "&lt;b&gt;", "&#x3c;b>"),
    *("<img src=x onerror=f()>", r"\text{<script>}", r"\href{javascript:f()}{x}", r"\style{color:red}{x}"),
]


@given(st.lists(st.sampled_from(HOSTILE), max_size=8).map("".join), st.sampled_from(["", "$$"]))
def test_no_text_becomes_markup_of_its_own(text, around):
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag in ("pre", "code", "span") or tag.startswith("m")
            assert not {"href", "style", "src", "onerror"} & dict(attributes).keys()

    Tags().feed(render(around + text + around))
