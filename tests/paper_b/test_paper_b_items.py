"""The committed notebooks make every table and figure of paper B."""

import polars as pl
import pytest

from cells import defined_in
from secondtry import published
from secondtry.base.locations import CHECKOUT
from secondtry.cli import main
from secondtry.workbook.notebooks import find_notebooks

TABLES = [f"B:table{part}.{n}" for part, last in (("E", 3), ("G", 18), ("H", 15)) for n in range(1, last + 1)]
WITH_PUBLISHED_VALUES = [*TABLES, *(f"B:fig{n}" for n in ("3", "4", "D.1", "D.2", "G.1", "G.2"))]
WITHOUT = [f"B:fig{n}" for n in ("5", "6", "D.4", "D.5", "D.6", "D.7", "G.3", "G.4")]
EXAMPLES = ["B:fig1", "B:fig2", *(f"B:figI.{n}" for n in range(9, 16))]
USER_STUDY = ["B:fig7", "B:table1"]


@pytest.fixture(scope="module")
def items():
    return [item for notebook in find_notebooks() for _, item in notebook.items()]


def test_the_list_names_each_of_the_papers_items_and_no_other(capsys):
    assert main(["list"]) == 0
    listed = {word for word in capsys.readouterr().out.split() if word.startswith("B:")}
    assert listed == {*WITH_PUBLISHED_VALUES, *WITHOUT, *EXAMPLES, *USER_STUDY, "B:figD.3"}


@pytest.mark.parametrize("name", [*WITH_PUBLISHED_VALUES, *WITHOUT])
def test_each_result_is_made_or_says_what_it_takes(name, items):
    named = [item for item in items if name in item.paper]
    theirs = [item for item in named if item.name.startswith("published_")]
    assert len(named) > len(theirs) == (name in WITH_PUBLISHED_VALUES)
    assert all(item.files for item in theirs) and all(
        item.files or "GPU hours" in item.reason for item in named
    )
    assert all((CHECKOUT / file).is_file() for item in named for file in item.files)


def test_no_small_model_stands_in_for_the_large_students(items):
    about_large = [item for item in items if any("G." in name for name in item.paper)]
    assert {item.name.partition("_")[0] for item in about_large if item.files} == {"published"}


def test_the_35_tables_hold_every_published_value(items):
    values = published.table("in_place_curves")
    tables = [item for item in items if item.name.startswith("published_table_") and "B:" in item.paper[0]]
    assert len(tables) == 35
    for item in tables:
        written = pl.read_csv(CHECKOUT / item.files[0]).unpivot(index=["student", "condition"])
        printed = values.filter(table=item.paper[0].removeprefix("B:table"))
        expected = printed.select("model", "method", pl.col("attempt").cast(pl.String), "value")
        assert sorted(written.rows()) == sorted(expected.rows())


@pytest.mark.parametrize(
    ("prefix", "answer", "label"),
    [
        ("First 2 + 3 = 5.\nDoubled, 5*2 = 10 coins.", "7", "appropriate"),
        ("2 + 3 = 5.\n5 * 2 =", "10", "appropriate"),
        ("2 + 3 = 5.\n5 * 2 =", "0", "lacks the correction"),
        ("2 + 3 = 5.\n5 * 2 = 11.", "7", "lacks the correction"),
        ("5 * 2 = 10.", "7", "in the wrong place"),
        ("2 + 3 = 5.\n5 * 2 = 10.\n7 - 3 = 4.", "7", "keeps later steps"),
        ("2 + 3 = 5.\n5 * 2 = 10.\n10 - 3 =", "7", "adds later steps"),
        ("", "7", "fails to apply"),
    ],
)
def test_an_edit_is_scored_by_the_calculations_that_it_leaves(prefix, answer, label):
    texts = {"by_rule": "2 + 3 = 5.\n5 * 2 = 10.\n", "failed_reply": "2 + 3 = 5.\n5 + 2 = 7.\n7 - 3 = 4."}
    edit = {"prefix": prefix, "reference_answer": answer, "edit_failed": not prefix, **texts}
    assert defined_in("08").label_edit(edit) == label


def test_the_published_cases_where_in_place_loses_are_shown():
    table = pl.read_csv(CHECKOUT / "figures" / "zebra_dynamics" / "published_where_in_place_is_not_ahead.csv")
    behind = table.filter(pl.col("in_place") < pl.max_horizontal("multi_turn", "memory"))
    assert behind["table"].to_list() == ["G.16", "G.18", "H.14"]


@pytest.mark.integration
def test_a_table_is_made_by_the_papers_name_for_it(tmp_path, capsys):
    assert main(["figure", "B:tableG.17", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr()
    assert len(said.out.splitlines()) == 2 and "cell_accuracy goes with them, but is left out" in said.err
    made, committed = (
        root / "figures/zebra_dynamics/published_table_G.17.csv" for root in (tmp_path, CHECKOUT)
    )
    assert made.read_bytes() == committed.read_bytes()
