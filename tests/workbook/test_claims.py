import re

import polars as pl
import pytest

from secondtry.base.locations import CHECKOUT
from secondtry.notebook import Claim, check_auditor
from secondtry.workbook.claims import at_a_glance, claims_table
from secondtry.workbook.experiments import plan_notebooks
from secondtry.workbook.notebooks import find_notebooks
from secondtry.workbook.profiles import read_profile

UP, DOWN, UNSURE = (0.2, 0.1, 0.3, 100), (-0.2, -0.3, -0.1, 400), (0.05, -0.05, 0.15, 100)


def estimates(*rows, **columns):
    return pl.DataFrame(rows, ["estimate", "low", "high", "n"], orient="row").with_columns(**columns)


def judged(stand_ins=(), **sources):
    claim = Claim("It helps", "A:table1", "points", (0, 1), stand_ins=stand_ins, **sources)
    return claims_table([claim], "a GPU")


@pytest.mark.parametrize(
    ("sources", "outcome"),
    [
        ({"ours": UP}, "agrees"),
        ({"paper": UNSURE, "others": UP}, "agrees"),
        ({"paper": UP, "second": UNSURE}, "paper only"),
        ({"paper": UNSURE, "second": DOWN}, "differs"),
        ({"paper": UP, "ours": DOWN}, "mixed"),
        ({"ours": UNSURE}, "cannot tell"),
        ({"paper": (0.2, None, None, None)}, "cannot tell"),
        ({}, "untested"),
    ],
)
def test_the_outcome_follows_from_each_source_and_only_an_untested_claim_has_a_price(sources, outcome):
    table = judged(**{source: estimates(row) for source, row in sources.items()})
    assert set(table["outcome"]) == {outcome}
    assert set(table.drop_nulls("finding")["source"]) == set(sources)
    assert set(table["note"]) == {"A test takes a GPU." if outcome == "untested" else None}


def test_a_stand_in_is_shown_and_settles_nothing():
    for row in (DOWN, (0.6, 0.4, 0.8, 12)):
        assert judged(["ours"], ours=estimates(row))["outcome"][0] == "untested"
    row = at_a_glance(judged(["ours"], paper=estimates(UP), ours=estimates(UP))).row(0, named=True)
    assert (row["Our run"], row["outcome"]) == ("20.0 [10.0, 30.0] no test", "paper only")


def test_a_handful_of_problems_or_a_fault_of_the_run_settles_nothing():
    few = at_a_glance(judged(ours=estimates((0.6, 0.4, 0.8, 12)))).row(0, named=True)
    assert (few["Our run"], few["outcome"]) == ("too few problems", "untested")
    fault = {"faults": pl.lit("It overflowed."), "fault_low": -0.2, "fault_high": 0.3}
    assert judged(ours=estimates(UP, p_value=0.001, **fault))["finding"].drop_nulls().item() == "unreliable"


@pytest.mark.parametrize(("tasks", "reach"), [("aaaa", 0.1), ("abcd", 0.05)])
def test_only_other_problems_narrow_an_interval(tasks, reach):
    row = judged(paper=estimates(*[UP] * 4, task=pl.Series(list(tasks)))).row(0, named=True)
    assert (row["low"], row["estimate"], row["high"]) == pytest.approx((0.2 - reach, 0.2, 0.2 + reach))


def test_the_committed_claims_rest_on_no_rule_and_say_what_a_test_takes():
    files = sorted(CHECKOUT.glob("figures/*/claims.csv"))
    claims = pl.concat(pl.read_csv(file, infer_schema=False) for file in files)
    unedited = pl.col("claim").str.contains("^(A chat|History) ")
    # In Table E.3 a model edits.
    by_rule = pl.col("item").str.starts_with("B:") & (pl.col("item") != "B:tableE.3") & ~unedited
    assert set(claims.filter(by_rule, source="ours")["finding"]) == {
        "no test",
        None,
    }
    assert claims.filter(outcome="untested")["note"].str.contains("GPU hours|participants").all()
    on_puzzles = claims.filter(unedited, pl.col("item").str.starts_with("B:"), source="ours")
    assert on_puzzles["finding"].count() == 3
    assert "too few problems" not in claims.join(on_puzzles, "claim", how="anti")["finding"]


@pytest.mark.parametrize(
    ("on_leaks", "on_others", "words"),
    [
        ([True] * 4 + [None], [False] * 5, "so it passes"),
        ([True] * 6, [True] * 6, "0 of 6 under `clean`. **It fails"),
        ([None] * 6, [None] * 6, "It fails"),
        ([True] * 4, [False] * 4, "too few to check"),
    ],
)
def test_an_auditor_must_tell_both_kinds_of_planted_case(on_leaks, on_others, words):
    rows = [
        ("leak", 1, None),
        *(("leak", 2, said) for said in on_leaks),
        *(("clean", 2, said) for said in on_others),
    ]
    attempts = pl.DataFrame(
        rows, {"condition": pl.String, "attempt": pl.Int64, "said": pl.Boolean}, orient="row"
    )
    passes, sentence = check_auditor(attempts, "said", {"leak": True, "clean": False})
    assert words in sentence and passes == ("passes" in words)
    assert not check_auditor(attempts.drop("said"), "said", {"leak": True, "clean": False})[0]


@pytest.mark.integration
@pytest.mark.parametrize("number", ["01", "02", "03", "04", "05", "06", "07", "08"])
def test_the_gpu_hours_follow_from_the_paper_profiles_plan(number):
    (notebook,) = find_notebooks([number])
    bound = plan_notebooks([(notebook, {"profile": "paper"})])[0]["max_output_tokens"].sum()
    said = re.search(r"([\d,]+) GPU hours", read_profile("laptop", notebook.name).values["to_settle"])
    assert int(said[1].replace(",", "")) == pytest.approx(bound / 4 / 2000 / 3600, rel=0.3)


def test_the_headline_on_where_gains_come_from_gives_its_figures_numbers():
    split = pl.read_csv(CHECKOUT / "figures/where_gains_come_from/where_gains_come_from.csv")
    total, another_try = (100 * split.filter(part=part)["estimate"].item() for part in ("total", "resample"))
    (notebook,) = find_notebooks(["10"])
    headline = " ".join("".join(notebook.cells[1]["outputs"][0]["data"]["text/plain"]).split())
    assert f"gains {total:.0f} points. Another try alone brings {another_try:.0f}." in headline
