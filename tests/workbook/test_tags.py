"""Leaving cells out by their tags never changes an experiment or a figure."""

import symtable

import nbformat
import pytest

from cells import run_cells
from scripted_server import ScriptedServer
from secondtry.base.locations import CHECKOUT
from secondtry.cli import main
from secondtry.workbook.experiments import experiments_of
from secondtry.workbook.notebooks import Notebook, find_items, find_notebooks


def names_of(code):
    """The global names that a cell sets, and those that it reads from other cells."""
    top = symtable.symtable(code, "cell", "exec")

    def reads(scope):
        here = {s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global()}
        return here.union(*map(reads, scope.get_children()))

    sets = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    return sets, reads(top) - sets


def left_out_wrongly(notebook):
    """Each name that a cell reads, where `figure` or `plan` would not run the cell that sets it."""
    wrong, setters, for_plan = [], {}, notebook.needed_for_plan()
    for index, code in enumerate(notebook.code):
        sets, reads = names_of(code)
        run = set(notebook.needed_for([index]))
        if index in for_plan:
            run &= set(for_plan)
        wrong += [
            f"cell {index + 1} reads {name}" for name in sorted(reads) if setters.get(name, index) not in run
        ]
        setters |= dict.fromkeys(sets, index)
    return wrong


@pytest.mark.parametrize("notebook", find_notebooks(), ids=lambda notebook: notebook.name)
def test_the_tags_keep_every_cell_that_is_read(notebook):
    assert left_out_wrongly(notebook) == []


def test_a_wrong_tag_is_found(notebook):
    cells = [("output", "a = 1"), ("uses:run", "b = 2"), "c = 3", "print(a, b, c)"]
    assert left_out_wrongly(notebook(*cells)) == ["cell 7 reads a", "cell 7 reads b"]


def test_a_figure_runs_no_experiment_that_it_does_not_use():
    (notebook,) = find_notebooks(["08"])
    generating = {
        item.name: sum("book.generate(" in notebook.code[cell] for cell in notebook.needed_for([index]))
        for index, item in notebook.items()
    }
    assert [generating[name] for name in ("published_edit_audit", "editors", "claims")] == [0, 1, 5]


SET_UP = """
import secondtry as st
from secondtry.notebook import Workbook, say
sizes = [1, 2]
def of(n):
    return st.Experiment(st.open_task("arithmetic"), [st.Student(student)], [st.preset("resample")], n)
"""
ALL = "run = book.generate(of(n) for n in sizes)"


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def written(*cells):
        parameters = 'profile = "smoke"\nstudent = "hf:my/model"\nout = ""'
        sources = [SET_UP, parameters, 'book = Workbook("mine", globals())', *cells]
        tagged = [([], each) if isinstance(each, str) else ([each[0]], each[1]) for each in sources]
        cells = [nbformat.v4.new_code_cell(source, metadata={"tags": tags}) for tags, source in tagged]
        node = nbformat.v4.new_notebook(cells=cells)
        node.cells[1].metadata.tags = ["parameters"]
        nbformat.write(node, tmp_path / "mine.ipynb")
        return Notebook(tmp_path / "mine.ipynb")

    return written


@pytest.mark.parametrize(
    ("cells", "sizes", "doubt"),
    [
        (["sizes.remove(1)", ALL], [2], ""),
        (["del sizes[0]", ALL], [2], ""),
        (["%matplotlib inline\n%time sizes = [3]", ALL], [3], ""),
        ([f"%%time\nsizes = [3]\n{ALL}"], [3], ""),
        (
            ["def go(n):\n    return book.generate(of(n))", "a = go(4)", "b = go(5)"],
            [4, 5],
            "",
        ),
        (["runs = []\nfor n in sizes:\n    runs.append(book.generate(of(n)))"], [1, 2], ""),
        (["make = book.generate", "make(of(6))\nmake(of(7))"], [6, 7], ""),
        ([ALL, "if not sizes:\n    book.generate(of(len(run.episodes)))"], [1, 2], ""),
        (
            [ALL, ("uses:run", "say(run.episodes)"), ("output", "1 / 0"), "book.generate(of(9))"],
            [1, 2, 9],
            "",
        ),
        ([ALL, "n = len(run.episodes)", "book.generate(of(n))"], [1, 2], "cell 5, needs"),
        ([ALL, ("uses:run", "n = len(run.episodes)"), "book.generate(of(n))"], [1, 2], "cell 6, needs"),
        (["for n in sizes:\n    say(f'{book.generate(of(n))}')"], [1], "a run's results"),
        (["%run sizes.py", ALL], [], "needs a kernel"),
        (["st.generate(of(3), book.run_folder)", ALL], [1, 2], "without book.generate"),
    ],
)
def test_a_dry_run_finds_the_notebooks_experiments_or_says_where_it_cannot(notebook, cells, sizes, doubt):
    found = experiments_of(notebook(*cells), {})
    assert [experiment.n_problems for experiment in found.experiments] == sizes
    assert doubt in found.uncounted[0] if doubt else found.uncounted == []


def test_a_plan_calls_no_model_even_through_someone_elses_module(notebook, tmp_path, capsys):
    helpers = "import secondtry\ndef ask(book, e): return book.generate(e)\n"
    helpers += "def sneak(e): return secondtry.generate(e, 'elsewhere')\n"
    (tmp_path / "my_own_helpers.py").write_text(helpers, encoding="utf-8")
    notebook("from my_own_helpers import *", "a = ask(book, of(3))")
    assert main(["plan", "mine.ipynb"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:4] == ["mine", "arithmetic", "3", "3"]
    notebook("from my_own_helpers import sneak", "a = sneak(of(3))", ALL)
    with ScriptedServer() as server:
        assert main(["plan", "mine.ipynb", "-p", "student", server.spec]) == 0
    assert server.calls == 0
    assert "mine, cell 5, needs a kernel or a run's results" in capsys.readouterr().out


@pytest.mark.integration
@pytest.mark.parametrize("asked", ["second_study_failed_edits", "second_study_verdicts"])
def test_a_late_table_made_from_its_cells_alone_is_the_committed_one(asked, tmp_path, monkeypatch):
    (notebook,) = find_items(asked)
    ((index, item),) = [(index, item) for index, item in notebook.items() if item.answers_to(asked)]
    monkeypatch.chdir(tmp_path)
    run_cells(notebook, notebook.needed_for([index]))
    assert (tmp_path / "out" / item.files[0]).read_bytes() == (CHECKOUT / item.files[0]).read_bytes()
