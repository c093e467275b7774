import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats as scipy_stats

from outcomes import ERROR, episodes_of, paired
from secondtry import stats
from secondtry.base.errors import SecondtryError
from secondtry.stats.estimates import holm

SUCCESSES = st.lists(st.sampled_from([1, 2, 3, None, ERROR]), min_size=1, max_size=25)


def test_accuracy_and_its_measures_by_hand():
    episodes = episodes_of("teacher", [1, 2, 3, None, ERROR])
    curve = stats.accuracy(episodes)
    assert curve.columns == [*stats.ARM, "attempt", "estimate", "low", "high", "n"]
    assert curve.select("attempt", "estimate", "n").rows() == [(1, 0.25, 4), (2, 0.5, 4), (3, 0.75, 4)]
    measured = dict(stats.metrics(episodes).select("metric", "estimate").rows())
    assert measured == pytest.approx(
        {"acc_at_1": 0.25, "acc_at_k": 0.75, "gain": 0.5, "normalized_gain": 2 / 3, "auc": 0.5}
    )
    assert stats.with_scores(episodes)["auc"].to_list() == pytest.approx([1, 2 / 3, 1 / 3, 0, None])


def test_repeats_are_averaged_first_and_ids_belong_to_their_task():
    table = pl.DataFrame({"task": [*"aaab"], "problem": "p", "solved": [True, True, True, False]})
    assert stats.mean(table, "solved", []).select("estimate", "n").row(0) == (0.5, 2)


def test_an_empty_denominator_is_no_value():
    gain = stats.metrics(episodes_of("teacher", [1, 1])).filter(metric="normalized_gain")
    assert gain.select("estimate", "low", "high", "n").row(0) == (None, None, None, 0)
    assert stats.accuracy(episodes_of("teacher", [ERROR]))["estimate"].to_list() == [None] * 3
    nothing = episodes_of("teacher", [1]).clear()
    assert stats.accuracy(nothing).is_empty() and stats.metrics(nothing).is_empty()
    assert stats.ratio(nothing, "solved", "attempts_used").is_empty()


def test_a_constant_unbounded_value_has_no_interval_rather_than_one_of_zero_width():
    table = pl.DataFrame({"problem": range(7), "tokens": 0.1, "calls": 2})
    assert stats.mean(table, "tokens", []).row(0) == (pytest.approx(0.1), None, None, 7)
    assert stats.ratio(table, "tokens", "calls", [], bounds=None).row(0)[1:] == (None, None, 7)


def test_an_unbounded_mean_is_the_t_interval_stretched_towards_the_tail():
    for values, stretched in ([1.0, 2, 3, 4, 5], False), ([1.0, 1, 2, 2, 3, 20], True):
        low, high = scipy_stats.ttest_1samp(values, 0).confidence_interval()
        row = stats.mean(pl.DataFrame({"problem": range(len(values)), "x": values}), "x", [])
        assert row["low"].item() == pytest.approx(low)
        assert row["high"].item() > high + 1 if stretched else row["high"].item() == pytest.approx(high)


def test_a_ratio_is_pooled_and_clustered_by_problem():
    cells = pl.DataFrame({"problem": [*"aabc"], "right": [1, 2, 1, 0], "of": [2, 6, 2, 0]})
    assert stats.ratio(cells, "right", "of", []).select("estimate", "n").row(0) == (0.4, 2)
    tenfold = cells.with_columns(pl.col("right", "of") * 10)
    assert_frame_equal(stats.ratio(tenfold, "right", "of", []), stats.ratio(cells, "right", "of", []))
    repeated = cells.with_columns(repeat=pl.Series([1, 2, 1, 1]))
    assert stats.ratio(repeated, "right", "of", [])["estimate"].item() == pytest.approx(2.5 / 6)


@settings(max_examples=25)
@given(SUCCESSES, SUCCESSES, st.integers(0, 99))
def test_intervals_hold_their_estimate_have_width_and_ignore_row_order(first, second, seed):
    episodes = pl.concat([episodes_of("teacher", first), episodes_of("teacher", second)])
    measured = stats.metrics(episodes)
    for estimate, low, high in measured.drop_nulls("estimate").select("estimate", "low", "high").rows():
        assert 0 <= low <= estimate <= high <= 1 and low < high
    assert measured.equals(stats.metrics(episodes.sample(fraction=1, shuffle=True, seed=seed)))


@settings(max_examples=25)
@given(SUCCESSES, st.integers(1, 3))
def test_a_cut_run_is_the_start_of_the_longer_one(successes, budget):
    episodes = episodes_of("teacher", successes)
    expected = stats.accuracy(episodes).filter(pl.col("attempt") <= budget)
    assert stats.accuracy(stats.cut(episodes, budget)).equals(expected)


def test_cutting_forgets_tokens_that_it_cannot_split():
    episodes = episodes_of("teacher", [1, 3], student_tokens=50)
    assert stats.cut(episodes, 2)["student_tokens"].to_list() == [50, None]
    with pytest.raises(SecondtryError, match="from 1 to 3"):
        stats.cut(episodes, 4)


@pytest.mark.parametrize("stop", ["critic", "never"])
@pytest.mark.parametrize("analyse", [stats.accuracy, stats.metrics, stats.with_scores])
def test_other_stopping_rules_are_refused(stop, analyse):
    with pytest.raises(SecondtryError, match="first success"):
        analyse(episodes_of("resample", [1, 2], stop=stop))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: stats.mean(e, "solvd"), "no column solvd"),
        (lambda e: stats.mean(e, "student"), "numbers or booleans"),
        (lambda e: stats.mean(e, "attempts_used", bounds=(0, 1)), "within"),
        (lambda e: stats.mean(e, pl.col("attempts_used") / 0), "infinite"),
        (lambda e: stats.ratio(e, "attempts_used", "solved"), "bounds=None"),
        (lambda e: stats.difference(e, "solved", baseline="retry"), "choose from resample, teacher"),
        (lambda e: stats.accuracy(e.with_columns(attempts_used=9)), "contradicts itself"),
        (lambda e: stats.accuracy(e.with_columns(solved=None)), "incomplete"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(SecondtryError, match=message):
        call(paired(2, 1, 1))


@settings(max_examples=25)
@given(st.integers(0, 15), st.integers(0, 15), st.integers(1, 60))
def test_mcnemar_is_exact_and_never_bolder_than_the_interval(wins, losses, ties):
    row = stats.difference(paired(wins, losses, ties), "solved").row(0, named=True)
    expected = scipy_stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert (row["test"], row["p_value"]) == ("mcnemar", pytest.approx(expected))
    assert row["estimate"] == pytest.approx((wins - losses) / (wins + losses + ties))
    assert row["low"] < row["high"]
    assert row["p_value"] >= 0.05 or row["low"] > 0 or row["high"] < 0


def test_copies_of_an_episode_add_no_evidence():
    once = stats.difference(paired(5, 2, 20), "solved")
    tenfold = stats.difference(pl.concat([paired(5, 2, 20)] * 10), "solved")
    assert tenfold["test"].item() == "paired_t" and tenfold["p_value"].item() > 0.05
    assert tenfold.select("low", "high", "n").equals(once.select("low", "high", "n"))


def test_only_problems_that_are_ok_on_both_sides_are_paired():
    episodes = pl.concat(
        [episodes_of("resample", [ERROR, None, 1]), episodes_of("teacher", [1, 1, ERROR, 1])]
    )
    assert stats.difference(episodes, "solved").select("estimate", "n").row(0) == (1, 1)


def test_a_condition_meets_the_baseline_with_its_own_teacher_or_else_the_only_one():
    episodes = pl.concat(
        [
            episodes_of("resample", [None, None]),
            episodes_of("placebo", [2, None], teacher="a"),
            episodes_of("placebo", [None, None], teacher="b"),
            episodes_of("teacher", [2, 2], teacher="a"),
            episodes_of("teacher", [2, 2], teacher="b"),
        ]
    )
    assert stats.difference(episodes, "solved")["estimate"].to_list() == [0.5, 0, 1, 1]
    taught = episodes.drop_nulls("teacher")
    assert stats.difference(taught, "solved", baseline="placebo")["estimate"].to_list() == [0.5, 1]
    assert stats.difference(taught, "solved", between="teacher", baseline="b")["estimate"].to_list() == [
        0.5,
        0,
    ]
    with pytest.raises(SecondtryError, match="more than one teacher"):
        stats.difference(episodes, "solved", baseline="placebo")


def test_students_are_compared_like_conditions():
    episodes = pl.concat(
        [episodes_of("resample", [1, None], student="base"), episodes_of("resample", [1, 2], student="tuned")]
    )
    result = stats.difference(episodes, "solved", between="student", baseline="base")
    assert result.select("student", "estimate", "n").rows() == [("tuned", 0.5, 2)]


def test_holm_agrees_with_statsmodels_within_each_family():
    from statsmodels.stats.multitest import multipletests

    p_values = [0.04, 0.001, 0.04, 0.5, 0.011]
    table = pl.DataFrame({"task": [*"aaaaaab"], "p_value": [*p_values, None, 0.03]})
    corrected = holm(table, "task")["p_holm"].to_list()
    assert np.allclose(corrected[:5], multipletests(p_values, method="holm")[1])
    assert corrected[5:] == [None, 0.03]
    assert holm(table, [])["p_holm"][1] == pytest.approx(0.006)


def test_no_episodes_give_no_differences():
    """A notebook's optional section runs on an empty table."""
    nothing = episodes_of("resample", [1]).clear()
    assert stats.verdicts(stats.difference(nothing, "solved")).is_empty()
