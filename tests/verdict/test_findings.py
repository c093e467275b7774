"""Every doubt takes one way: from a check, or from the run, to the summary, the text and the report."""

import re
import subprocess
import sys

import polars as pl
import pytest

import secondtry as st
from outcomes import ERROR, episodes_of, paired
from scripted import Scripted, experiment
from secondtry.base.locations import CHECKOUT
from secondtry.verdict.checks import CHECKS
from secondtry.verdict.control import USUAL_NAMES
from secondtry.verdict.findings import GIVEN, Finding
from secondtry.verdict.page import Section
from secondtry.verdict.wording import FINDINGS

CODES = [*(check.__name__ for check in CHECKS), *GIVEN]
HELPS = paired(30, 5, 65).with_columns(delivery=pl.col("condition").replace("resample", "fresh"))
MESSAGES = [("def helper(): ...", 3), ("FAILED <b>test_x</b>", 120)]


@pytest.fixture
def with_finding(monkeypatch):
    """tests/compare has the runs that give rise to these findings."""

    def compared(episodes, finding):
        monkeypatch.setattr("secondtry.verdict.result.findings_in", lambda run: [finding])
        return st.Comparison(episodes)

    return compared


def test_the_method_page_lists_exactly_the_checks_that_exist():
    page = (CHECKOUT / "docs/method.md").read_text(encoding="utf-8")
    section = page.partition("### When a verdict is unreliable")[2].partition("\n### ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(CODES)
    assert {key.partition(".")[0] for key in FINDINGS} <= set(CODES)


def test_the_guide_lists_the_usual_names_of_a_control():
    page = " ".join((CHECKOUT / "docs/your-logs.md").read_text(encoding="utf-8").split())
    assert tuple(re.findall(r"`(\w+)`", page.partition("a usual name:")[2].partition(".")[0])) == USUAL_NAMES


@pytest.mark.parametrize(
    ("finding", "verdict", "column", "words"),
    [
        (
            Finding(
                "unknown_feedback",
                {"lines": [(*MESSAGES[0], 'feedback=r"FAILED \\w+ ' + "x " * 50 + '"')], "others": 1},
            ),
            "unreliable",
            "reasons",
            "(1 other kind not shown)",
        ),
        (
            Finding("left_out", {"messages": MESSAGES}),
            "helped",
            "remarks",
            "left out 120 messages like “FAILED",
        ),
        (Finding("warmed", {"temperature": 0.7}), "helped", "remarks", "were drawn at 0.7"),
    ],
    ids=lambda value: getattr(value, "code", ""),
)
def test_a_runs_finding_is_treated_as_any_other(with_finding, finding, verdict, column, words):
    result = with_finding(HELPS, finding)
    row = result.focus
    assert (row["verdict"], row["findings"], row["cautions"]) == (verdict, finding.code, None)
    assert words in row[column] and words in " ".join(str(result).split()) and words in result.notes()[0]
    assert (words in result.paragraphs()[0]) == (finding.code != "left_out")
    assert finding.counts.get("line", "") in str(result)


@pytest.mark.parametrize("counts", [(30, 5, 65), (5, 30, 65), (10, 10, 480), (2, 1, 7)])
def test_a_fault_without_bounds_makes_any_verdict_unreliable(with_finding, counts):
    unknown = Finding("unknown_feedback", {"lines": [("FAILED", 2, "feedback=...")], "others": 0})
    assert with_finding(paired(*counts), unknown).verdict == "unreliable"


def test_the_report_has_every_arms_findings_as_text(with_finding):
    arms = [HELPS.filter(condition="teacher").with_columns(condition=pl.lit(f"arm {k}")) for k in range(5)]
    last = arms.pop().with_columns(handed_over_attempts=1)
    episodes = pl.concat([HELPS, *arms, last], how="diagonal")
    result = with_finding(episodes, Finding("left_out", {"messages": MESSAGES}))
    hostile = "<img src=//x onerror=alert(1)>{{ 7 * 7 }}"
    page = result.html([Section(hostile, hostile, [hostile, pl.DataFrame({hostile: [hostile]})]), None])
    assert "<img src=//" not in page and page.count("{{ 7 * 7 }}") == 6
    assert "A deployed system cannot know" in page
    assert "arm 4: In 30 of the 30 episodes" in page
    assert "FAILED &lt;b&gt;test_x" in page and "<b>test_x" not in page


def test_a_result_says_when_its_stored_replies_were_made(tmp_path):
    st.generate(experiment(Scripted(), ["resample"]), tmp_path)
    for path in (tmp_path / "calls").iterdir():
        path.rename(path.with_name(f"20250102{path.name[8:]}"))
    result = st.Comparison(st.generate(experiment(Scripted()), tmp_path))
    words = f"This rests on replies stored from 2025-01-02 to {result.run.reused[1]}."
    assert result.focus["remarks"] == result.paragraphs()[-1] == words and words in result.notes()


def test_a_gain_that_a_bare_request_brings_too_is_a_caution():
    bare = HELPS.filter(condition="teacher").with_columns(condition=pl.lit("bare"), source=pl.lit("generic"))
    summary = st.Comparison(pl.concat([HELPS, bare], how="diagonal")).summary
    assert dict(summary.select("condition", "findings").rows()) == {
        "resample": None,
        "bare": None,
        "teacher": "content",
    }
    assert "not clearly ahead of bare" in summary["cautions"].drop_nulls().item()


@pytest.mark.parametrize("scored", [0, 12])
def test_errors_that_left_too_few_problems_come_first(scored):
    ends = ([1, 2, None] * 4)[:scored] + [ERROR] * 88
    result = st.Comparison(pl.concat([episodes_of("resample", ends), episodes_of("teacher", ends)]))
    assert str(result).startswith("This run cannot tell, because errors kept out 88 of")


def test_a_few_errors_that_leave_it_open_come_first_too():
    ends = [1, 2, None] * 6 + [ERROR] * 2
    result = st.Comparison(pl.concat([episodes_of("resample", ends), episodes_of("teacher", ends)]))
    assert result.verdict == "too_few" and "because errors kept out 2 of 20" in str(result)


def test_a_loss_on_both_sides_does_not_rule_out_a_benefit():
    episodes = paired(22, 12, 566)
    assert st.Comparison(episodes).verdict == "no_better"
    lost = episodes.with_columns(
        truncated_attempts=(pl.col("problem").str.slice(1).cast(int) % 5 < 2).cast(int)
    )
    assert "cut off" in st.Comparison(lost).reasons[0]


def test_a_trial_costs_the_full_run_nothing(tmp_path):
    def summary(folder, *sizes):
        for size in sizes:
            run = st.generate(
                experiment(Scripted(), ["resample", "self_refinement"], n_problems=size), folder
            )
        return st.Comparison(run).summary.select("difference_low", "difference_high", "p_value", "sequential")

    assert summary(tmp_path / "tried", 5, 20, 30, 40).equals(summary(tmp_path / "at once", 40))
    assert summary(tmp_path / "tried", 50)["sequential"].any()


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize("counts", [(7, 2, 31), (2, 2, 36), (6, 4, 30)])
def test_the_problems_needed_settle_it_with_the_interval_that_they_will_get(counts, sequential):
    def at(n):
        scaled = (round(count * n / sum(counts)) for count in counts)
        return st.stats.summary(paired(*scaled), sequential=sequential).row(1, named=True)

    needed = at(40)["problems_needed"]
    assert (at(needed)["verdict"] != "too_few", at(needed // 4)["verdict"]) == (True, "too_few")


def test_after_two_looks_the_plan_is_for_the_wider_interval():
    def needed(**known):
        return st.Comparison(paired(7, 2, 31).with_columns(**known)).focus["problems_needed"]

    assert needed(looks=1) < needed(looks=2) == needed(sequential=True)


@pytest.mark.integration
def test_a_verdict_on_a_run_loads_no_reader_picture_or_report():
    program = "import sys, secondtry.verdict.result; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    late = ("secondtry.verdict.logs", "secondtry.verdict.page", "secondtry.plots", "scipy", "IPython")
    assert "secondtry.verdict.checks" in loaded and [name for name in loaded if name.startswith(late)] == []
