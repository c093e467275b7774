import polars as pl
import pytest

from secondtry.notebook import by_verdict, findings


def differences(*rows):
    schema = {"task": pl.String, **dict.fromkeys(("estimate", "low", "high", "p_value"), pl.Float64)}
    return pl.DataFrame(rows, schema, orient="row").with_columns(n=40)


@pytest.mark.parametrize(
    ("row", "published", "words"),
    [
        ((0.2, 0.1, 0.3, 0.001), 1, "20.0 [10.0, 30.0] points on 40 problems, which points the **same way**"),
        ((0.2, 0.1, 0.3, 0.001), -1, "**other way**"),
        ((-0.2, -0.3, -0.1, 0.001), 1, "**other way**"),
        ((-0.2, -0.3, -0.1, 0.001), 0, "**beyond chance**"),
        ((0.2, -0.1, 0.5, 0.2), 1, "**cannot tell**."),
        ((0.0, -0.02, 0.02, 1.0), 1, "any difference is **under 5 points**."),
        ((-0.02, -0.06, 0.03, 0.6), 1, "lead is **under 5 points**, and we **cannot tell** if it is behind."),
        ((None, None, None, None), 1, "no problem to compare on"),
    ],
)
def test_a_difference_is_put_into_words(row, published, words):
    text = findings(differences(("{sums}", *row)), "On {task}", published)
    assert text.startswith("On {sums}: ")
    assert words in text


def test_a_label_with_a_gap_makes_a_sentence():
    text = findings(differences(("sums", -0.2, -0.3, -0.1, 0.001)), "On {task}, a hint ends {gap} none")
    assert text.startswith(
        "On sums, a hint ends 20.0 points below none (95% interval -30.0 to -10.0, 40 problems)"
    )


def test_under_30_problems_only_an_exact_test_gives_an_estimate():
    few = differences(("sums", 0.2, 0.05, 0.4, 0.01)).with_columns(n=29)
    assert findings(few, "A hint ends {gap} none", 1) == (
        "A hint ends anywhere from 5.0 points above to 40.0 points above none (95% interval, 29 problems), "
        "so there are **too few to compare**."
    )
    assert findings(few, "On {task}").startswith("On sums: anywhere from 5.0 points above to 40.0 points")
    for enough in (few.with_columns(n=30), few.with_columns(test=pl.lit("mcnemar"))):
        assert "20.0 points above" in findings(enough, "A hint ends {gap} none", 1)


def test_brief_findings_keep_the_doubt_and_leave_out_its_reasons():
    faulty = differences(("sums", 0.2, 0.1, 0.3, 0.001)).with_columns(
        faults=pl.lit("It overflowed."), fault_low=-0.1, fault_high=0.3
    )
    assert findings(faulty, "{task}").endswith("**unreliable**. It overflowed.")
    assert findings(faulty, "{task}", brief=True).endswith(
        "**unreliable**. Faults of the run could explain it."
    )


def test_one_lucky_row_among_several_is_no_finding():
    table = differences(("a", 0.2, 0.01, 0.4, 0.04), ("b", 0.0, -0.2, 0.2, 1.0))
    assert "**cannot tell** by the stricter, corrected test" in findings(table, "{task}", 1)
    assert "**same way**" in findings(table.head(1), "{task}", 1)


def test_a_table_with_no_rows_has_its_own_words():
    assert findings(differences(), "{task}") == ""
    assert findings(differences(), "{task}", empty="Nothing was retried.") == "Nothing was retried."


def test_rows_are_named_under_their_verdict_with_any_reason():
    rows = [
        ("a", "hurt", None),
        ("b", "unreliable", "It overflowed."),
        ("c", "hurt", None),
        ("control", None, None),
    ]
    table = pl.DataFrame(rows, ["condition", "verdict", "reasons"], orient="row")
    assert by_verdict(table, "{condition}", "resample").split("\n\n") == [
        "**Worse than resample:** a; c.",
        "**Unreliable, since a fault of the run could explain it:** b. It overflowed.",
    ]
