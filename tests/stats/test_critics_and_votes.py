import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as some

from cells import defined_in
from secondtry import SecondtryError, stats
from secondtry.stats.voting import ballot

ARM = {"task": "sums", "student": "small", "repeat": 1, "teacher": None}


def attempts_of(condition, stop, episodes, cost=10):
    """A letter an attempt: `a` is the right answer, `-` none, `t` the right one cut short, others wrong."""
    statuses = {"a": "correct", "-": "no_answer", "t": "truncated", "o": "overflow"}
    rows = [
        ARM
        | {"condition": condition, "stop": stop, "delivery": "fresh", "problem": f"p{n}"}
        | {"episode": f"{condition}{n}", "attempt": k, "answer": answer.replace("t", "a")}
        | {
            "status": statuses.get(answer, "wrong"),
            "correct": answer == "a",
            "cost": cost,
            "seconds": 1.0 * k,
        }
        for n, answers in enumerate(episodes)
        for k, answer in enumerate(answers, 1)
    ]
    return pl.DataFrame(rows).cast({"teacher": pl.String})


def episodes_from(attempts, budget=3):
    return attempts.group_by(*ARM, "condition", "stop", "problem", "episode", maintain_order=True).agg(
        solved=pl.last("correct"),
        attempts_used=pl.len(),
        max_attempts=budget,
        first_status=pl.first("status"),
        status=pl.lit("ok"),
    )


LOOP = attempts_of("critic", "critic", ["a", "ab", "b", "ba", "bba", "bab", "aaa"])


def test_a_critics_errors_are_counted_among_the_answers_it_reviewed():
    rates = defined_in("11").critic_rates(episodes_from(LOOP), LOOP)
    assert {name: (count, of) for name, count, of in rates.select("metric", "count", "of").rows()} == {
        "right_spoiled": (1, 3),
        "wrong_repaired": (2, 4),
        "wrong_approved": (2, 6),
        "right_rejected": (4, 6),
        "unreadable": (0, 12),
    }
    assert rates.filter(metric="right_spoiled")["estimate"].item() == pytest.approx(1 / 3)


def test_only_the_last_answer_is_scored():
    row = stats.summary(episodes_from(LOOP), None).row(0, named=True)
    assert [row["acc_at_1"], row["acc_at_k"], row["difference"]] == pytest.approx([3 / 7, 4 / 7, 1 / 7])
    assert (row["verdict"], row["baseline"], row["auc"]) == ("unreliable", "one_try", None)
    unknown_start = stats.summary(episodes_from(LOOP).drop("first_status"), None).row(0, named=True)
    assert [unknown_start[name] for name in ("acc_at_1", "difference", "verdict")] == [
        None,
        None,
        "unreliable",
    ]
    assert unknown_start["reasons"].startswith("There is no control")


def beside_one_try(loop):
    one_try = loop.filter(attempt=1).with_columns(condition=pl.lit("one_try"))
    return defined_in("11").last_answers(pl.concat([one_try, loop]), pl.col("cost"))


def test_the_price_of_an_extra_problem():
    price = stats.per_extra_solved(beside_one_try(LOOP), "cost").row(0, named=True)
    assert (price["estimate"], price["high"]) == (pytest.approx(80), None)  # 8 retries, and 1 more solved
    worse = beside_one_try(attempts_of("critic", "critic", ["ab", "ab", "b"]))
    assert stats.per_extra_solved(worse, "cost")["estimate"].to_list() == [None]


@pytest.mark.parametrize(
    ("draws", "solved"),
    [("baab", "0010"), ("abb", "110"), ("--a", "001"), ("ttb", "000"), ("bcaa", "0001")],
)
def test_ties_go_to_the_earliest_and_draws_without_an_answer_abstain(draws, solved):
    votes = stats.majority_vote(attempts_of("draws", "never", [draws]), "cost")
    assert "".join(str(int(value)) for value in votes["solved"]) == solved
    assert votes.select("cost", "seconds").row(-1) == (10 * len(draws), len(draws))


def test_an_episode_that_overflowed_keeps_its_last_vote():
    votes = stats.majority_vote(attempts_of("draws", "never", ["ao", "bbb"]), "cost")
    assert votes.filter(votes=3).select("solved", "cost").rows() == [(True, 20), (False, 30)]


def test_draws_that_stopped_at_success_cannot_vote():
    with pytest.raises(SecondtryError, match="independent draws"):
        stats.majority_vote(attempts_of("resample", "success", ["ba"]), "cost")


def test_one_number_is_one_ballot():
    assert len({ballot(text) for text in ("1/2", "$0.50$", r"\frac{1}{2}", ".5", "**0.5**.")}) == 1
    assert (ballot("1,000"), ballot(r"\text{Paris}")) == (ballot("1000.0"), ballot("paris."))
    assert len({ballot(text) for text in ("7", "007", "-7", "1,2", "12", "1/0")}) == 6


@given(some.text("0123456789,./-+\\frac{}$ ", max_size=12))
def test_any_answer_is_a_ballot(text):
    assert ballot(text) == ballot(f" {text} ")


@given(some.lists(some.text("ab-", min_size=4, max_size=4), min_size=1, max_size=5), some.integers(10, 50))
def test_the_vote_costs_what_its_rival_does(draws, price):
    votes = stats.majority_vote(attempts_of("draws", "never", draws), "cost")
    rival = defined_in("11").last_answers(
        attempts_of("critic", "critic", ["a"] * len(draws), price), pl.col("cost")
    )
    vote = stats.vote_at_cost(votes, rival)
    assert vote["cost"].mean() == pytest.approx(min(price, 40))
    assert vote["matched"].all() == (price <= 40)
    assert vote["solved"].is_between(0, 1 + 1e-9).all()


def test_the_number_of_votes_does_not_follow_the_rivals_luck():
    votes = stats.majority_vote(attempts_of("draws", "never", ["baa", "baa"]), "cost")
    rival = defined_in("11").last_answers(attempts_of("critic", "critic", ["a", "bbbb"]), pl.col("cost"))
    assert stats.vote_at_cost(votes, rival).select("votes", "solved").rows() == [(2.5, 0.5)] * 2
