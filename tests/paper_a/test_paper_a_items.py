"""The committed notebooks make every table and figure of paper A."""

import re

import polars as pl
import pytest

from secondtry import published
from secondtry.base.locations import CHECKOUT
from secondtry.cli import main
from secondtry.workbook.notebooks import find_notebooks

FIGURES, TABLES = range(1, 21), range(1, 8)
SET_UP = ("A:fig2", "A:table2")  # a diagram and the settings, which are no results
ITEMS = [*(f"A:fig{n}" for n in FIGURES), *(f"A:table{n}" for n in TABLES)]


def items_named(name):
    return [item for notebook in find_notebooks() for _, item in notebook.items() if name in item.paper]


def test_the_list_names_each_of_the_papers_items_and_no_other(capsys):
    assert main(["list"]) == 0
    assert {word for word in capsys.readouterr().out.split() if word.startswith("A:")} == set(ITEMS)


@pytest.mark.parametrize("name", [name for name in ITEMS if name not in SET_UP])
def test_each_result_is_drawn_from_the_paper_and_ours_is_made_or_says_what_it_takes(name):
    items = items_named(name)
    assert {item.name.startswith("published_") for item in items} == {True, False}
    assert all(
        item.files
        or (not item.name.startswith("published_") and re.search("GPU hours|it needs", item.reason))
        for item in items
    )
    assert all((CHECKOUT / file).is_file() for item in items for file in item.files)


def test_net_of_retries_the_roles_agree_with_an_independent_reading():
    table = pl.read_csv(CHECKOUT / "figures/student_or_teacher/student_or_its_retries.csv")
    net = table.filter(measure="gain over self-refinement")
    shares = net.filter(pl.col("role") != "lead").sort("role", maintain_order=True)["estimate"]
    assert shares.to_list() == pytest.approx([0.63, 0.33, 0.36, 0.84, 0.24, 0.37, 0.41, 0.05], abs=0.005)
    assert net.filter(pl.col("low") > 0, role="lead")["task"].to_list() == ["arc_agi_1"]


def test_table_6_holds_the_means_of_the_published_matrices():
    table = pl.read_csv(CHECKOUT / "figures" / "student_or_teacher" / "published_two_students.csv")
    cells = published.table("student_teacher_matrices")
    assert set(table["student"]) == {"GPT-OSS-120B", "Gemma4-31B"}
    printed_gains = [0.281, 0.093, 0.336, 0.129, 0.273, 0.116, 0.200, 0.254]
    assert table["gain"].to_list() == pytest.approx(printed_gains, abs=0.005)
    assert table["task"].value_counts()["count"].to_list() == [2] * 4
    for row in table.to_dicts():
        means = cells.filter(task=row["task"], student=row["student"]).mean().row(0, named=True)
        assert (row["acc_at_1"], row["acc_at_k"], row["normalized_gain"], row["auc"]) == pytest.approx(
            (means["acc_at_1"], means["acc_at_10"], means["normalized_gain_at_10"], means["auc"]), abs=1e-5
        )
