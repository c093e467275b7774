"""On made-up ratings with known effects."""

import re
import shutil

import nbformat
import numpy as np
import polars as pl
import pytest

from person import do_topic, practise, sitting, submit
from secondtry import SecondtryError
from secondtry.cli import main
from secondtry.lab.study.design import order
from secondtry.lab.study.sitting import COMMENTS
from secondtry.lab.study.tables import MODE
from secondtry.plots.export import save_table, table_html
from secondtry.study import effects, means, read_records
from secondtry.workbook.notebooks import find_notebooks

(NOTEBOOK,) = find_notebooks(["09"])
TRUTH = [1.0, 1.5, 0.5, 0.4, 0.8]  # in the order of the contrasts


def made_up(people, studies=1, noise=1.0):
    """People differ in level and in their liking for each mode, and do one to three topics."""
    rng, rows = np.random.default_rng(0), []
    for place in range(1, people + 1):
        liking = {mode: noise * rng.normal(size=studies) for mode in order(1, 1)}
        for topic in range(1, 2 + place % 3):
            level = 5 + 2 * rng.normal(size=studies)
            for position, mode in enumerate(order(place, topic), 1):
                effect = {"multi_turn": 0, "in_place": 1, "mixed": 1.5}[mode] + 0.4 * (position - 1)
                values = level + effect + liking[mode] + noise * rng.normal(size=studies)
                rows.append((f"p{place}", topic, position, mode, *values))
    names = [f"y{study}" for study in range(studies)]
    schema = ["participant", "topic", "position", "mode", *names]
    return pl.DataFrame(rows, schema, orient="row").cast({"mode": MODE}), names


def take_part(folder, comment="Made up."):
    study = sitting(folder, topics=1)
    practise(study)
    do_topic(study)
    submit(study, "commented", **dict.fromkeys(COMMENTS, comment))
    return study


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """Runs the notebook as the file at a path, up to where it reads the records."""
    monkeypatch.chdir(tmp_path)

    def run(path, edit=""):
        namespace = {"__session__": str(path)}
        for code in NOTEBOOK.code:
            if "open_browser(" not in code:
                exec(code.replace("\nout = ", f"\n{edit}\nout = "), namespace)
            if "found" in namespace:
                return namespace

    return run


def test_mode_and_order_are_told_apart_in_an_unbalanced_study():
    rounds, names = made_up(7, noise=0)
    found = effects(rounds.slice(2), names)
    assert found["estimate"].to_list() == pytest.approx(TRUTH)
    assert found["low"].is_null().all(), "no interval of zero width"


@pytest.mark.parametrize("people", [6, 15])
def test_intervals_cover_the_truth_though_people_differ_in_their_likings(people):
    rounds, names = made_up(people, studies=300)
    found = effects(rounds, names).with_columns(truth=pl.Series(TRUTH * len(names)))
    covered = found.group_by("factor").agg(pl.col("truth").is_between("low", "high").mean())
    assert all(0.91 < share < 0.99 for share in covered["truth"]), covered


@pytest.mark.parametrize("rows", [0, 1, 3, 12])
def test_few_records_give_no_interval(rows):
    rounds, names = made_up(3)
    found = effects(rounds.head(rows), names)
    assert found["low"].is_null().all() and found["p_holm"].is_null().all()
    assert found["estimate"].is_null().all() == (rows < 12)


def test_means_count_each_participant_once():
    rounds = pl.DataFrame({"participant": ["a", "a", "a", "b"], "mode": "mixed", "fatigue": [2, 2, 2, 8]})
    assert means(rounds, ["fatigue"]).select("estimate", "n").row(0) == (5, 2)


def test_a_ratings_interval_stays_on_its_scale():
    rounds = pl.DataFrame({"participant": list("abc"), "mode": "mixed", "fatigue": [1, 9, 10]})
    found = means(rounds.with_columns(seconds="fatigue"), ["fatigue", "seconds"])
    assert found["low"][1] == 0 < 1 <= found["low"][0] and found["high"][0] <= 10 < found["high"][1]


def test_a_mistyped_folder_is_an_error(cells, tmp_path):
    with pytest.raises(SecondtryError, match="no folder stdy"):
        cells(NOTEBOOK.path, "records = 'stdy'")


@pytest.mark.parametrize("committed", [False, True])
def test_a_tracked_notebook_reads_no_records(cells, tmp_path, monkeypatch, committed):
    take_part(tmp_path / "study")  # as in the manual
    assert len(cells(shutil.copy(NOTEBOOK.path, "mine.ipynb"))["found"].participants) == 1
    if committed:
        monkeypatch.setenv("SECONDTRY_TEXT_PROGRESS", "1")
        monkeypatch.setattr("secondtry.workbook.places.Places.committed", True)
    assert cells(NOTEBOOK.path)["found"].participants.is_empty()


def quote(records, out, notebook):
    """Save the table of comments to a folder and a notebook, as the analysis does."""
    comments = read_records(records, quoted_in=[out, notebook]).comments
    save_table(comments, out / "figures/user_study/comments_by_mode", "Made up")
    shown = {"text/html": table_html(comments, ""), "text/plain": "Table comments_by_mode."}
    outputs = [nbformat.v4.new_output("display_data", data) for data in (shown, {"text/plain": "Mine"})]
    cells = [nbformat.v4.new_code_cell(outputs=[output]) for output in outputs]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), notebook)


def test_withdrawing_reaches_a_renamed_notebook_and_says_what_it_cannot_erase(tmp_path):
    study = take_part(tmp_path / "study")
    quote(tmp_path / "study", tmp_path / "out", tmp_path / "mine.ipynb")
    renamed = (tmp_path / "mine.ipynb").rename(tmp_path / "final.ipynb")
    (cut_short := tmp_path / "cut_short.ipynb").write_bytes(renamed.read_bytes()[:-9])
    notice = submit(study, "withdraw")["notice"]
    assert [path for path in tmp_path.rglob("*.*") if b"Made up." in path.read_bytes()] == [cut_short]
    assert [len(cell.outputs) for cell in nbformat.read(renamed, 4).cells] == [0, 1]
    assert f"erased from {renamed}" in notice and f"still named in {cut_short}." in notice
    assert "cannot reach a copy that was moved" in notice


def test_withdrawing_leaves_another_studys_tables(tmp_path):
    study, _ = take_part(tmp_path / "pilot"), take_part(tmp_path / "main")
    for records in ("pilot", "main"):
        quote(tmp_path / records, tmp_path, tmp_path / "mine.ipynb")
    theirs = {path: path.read_bytes() for path in [tmp_path / "mine.ipynb", *tmp_path.glob("figures/*/*")]}
    assert "table of comments is erased" not in submit(study, "withdraw")["notice"]
    assert {path: path.read_bytes() for path in theirs} == theirs


@pytest.mark.integration
def test_the_notebook_makes_the_papers_items_from_records(tmp_path):
    records, tmp_path = tmp_path / "records", tmp_path / "far" / "away"
    long = "Made up. " + "And so on. " * 200 + "Lastly."
    studies = [take_part(records, long), *(take_part(records) for _ in range(10))]
    assert not main(["run", "user_study", "--out", str(tmp_path), "-p", "records", str(records)])
    made = tmp_path / "figures" / "user_study"
    scores = pl.read_csv(made / "ratings_by_mode.csv").filter(measure="satisfaction")
    assert scores.select("mode", "estimate").rows() == [("multi_turn", 4), ("in_place", 6), ("mixed", 9)]
    assert sorted(pl.read_csv(made / "comments_by_mode.csv")["comment"]) == ["Made up."] * 40 + [long] * 4
    assert (made / "comments_by_mode.tex").read_text("utf-8").count("Lastly.") == 4
    assert not [path for path in made.glob("*.tex") if re.search(r"(in|multi)\\_", path.read_text("utf-8"))]
    assert pl.read_csv(made / "mode_effects.csv")["estimate"][:3].to_list() == pytest.approx([2, 5, 3])
    executed = (tmp_path / "notebooks" / "09_user_study.ipynb").read_bytes()
    assert b"widget-view" not in executed and executed.count(b">Made up.") == 44

    submit(studies[0], "withdraw")
    assert not [path for path in tmp_path.rglob("*.*") if b"Made up." in path.read_bytes()]
    assert (made / "ratings_by_mode.csv").exists()
    assert not list(tmp_path.glob("notebooks/*.ipynb")), "the next analysis would keep it as the user's"
