import runpy
import sqlite3
from functools import partial

import polars as pl
import pytest

import secondtry
from secondtry import shop
from secondtry.base.locations import CHECKOUT, DATA


def test_the_readme_shows_the_script_and_what_it_prints(tmp_path, monkeypatch, capsys):
    script = CHECKOUT / "examples/text_to_sql.py"
    recorded = partial(secondtry.compare, folder=tmp_path, reuse=[DATA / "runs/laptop"], token_cap=1)
    monkeypatch.setattr(secondtry, "compare", recorded)
    runpy.run_path(str(script))
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    printed = capsys.readouterr()
    assert "made no new call" in printed.err
    assert printed.out.partition("\n\n")[0] in readme
    quoted = " ".join(line[2:] for line in readme.splitlines() if line.startswith("> "))
    assert quoted.startswith("Ship") and quoted in " ".join(printed.out.split())
    assert script.read_text(encoding="utf-8").replace("\n\n\n", "\n\n") in readme


def test_every_reference_gives_rows_and_every_question_is_new():
    cases = pl.read_csv(shop.CASES)
    assert all(next(iter(shop.rows(sql)))[0] for sql in cases["sql"])
    assert (cases["question"].n_unique(), cases["group"].n_unique()) == (len(cases), 70)


@pytest.mark.parametrize("reply", ["select 1;", "Here:\n```sql\nselect 1\n```\nDone.", "```select 1```"])
def test_a_query_is_taken_from_its_fence(reply):
    assert shop.rows(reply) == {(1,): 1}


@pytest.mark.parametrize(
    "query",
    [
        "delete from orders",
        "attach 'other.db' as other",
        "vacuum into 'other.db'",
        "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n",
        "select zeroblob(1e9)",
        "select 1; select 2",
        "select 1\0",
    ],
)
def test_a_query_can_only_read_and_must_end(query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sqlite3.Error):
        shop.rows(query)
    assert not list(tmp_path.iterdir())
