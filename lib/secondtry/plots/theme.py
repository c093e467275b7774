"""One look for every figure: the theme, each condition's colour and marker, and the source line."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image

from secondtry.base.hashing import stable_seed

INK, MUTED = "#222222", "#666666"
# Okabe and Ito's colours, then Paul Tol's. Markers tell the series apart in grey print too.
_CONDITIONS = {
    "resample": ("#666666", "o"),
    "retry": ("#666666", "s"),  # as logs often name it
    "samples": ("#666666", "D"),
    "feedback": ("#0072B2", "o"),
    "self_refinement": ("#E69F00", "s"),
    "self_feedback": ("#009E73", "^"),
    "placebo": ("#CC79A7", "X"),
    "teacher": ("#0072B2", "D"),
    "best_feedback": ("#332288", "*"),
    "multi_turn": ("#56B4E9", "v"),
    "memory": ("#882255", "P"),
    "in_place": ("#D55E00", "h"),
    "total": ("#000000", "o"),  # of a split gain
}
_CONDITIONS |= {name.replace("_", "-"): _CONDITIONS[name] for name in ("multi_turn", "in_place")}  # in words
_OTHERS = (
    ("#4477AA", "o"),
    ("#EE6677", "s"),
    ("#228833", "^"),
    ("#B8A020", "D"),
    ("#AA3377", "v"),
    ("#66CCEE", "P"),
    ("#000000", "X"),
    ("#EE7733", "<"),
    ("#44AA99", ">"),
    ("#994F00", "p"),
    ("#9988DD", "d"),
    ("#AAAAAA", "h"),
    ("#004488", "*"),
)
_PALE = {"#B8A020", "#66CCEE", "#44AA99", "#9988DD", "#AAAAAA", "#000000"}  # or too like a control's grey
_DISTINCT_COLOURS = 0.4  # a distance in RGB
_SOURCE_POINTS = 7
_PNG_DPI = 120


def styles(names: Iterable[object]) -> dict[Any, tuple[str, str]]:
    """The colour and marker of each name.

    A named condition always has its own. Any other name gets one by its hash, so it keeps it from figure
    to figure, unless the same figure already has a colour too like it. Strong colours go first.
    Up to 13 such names stay distinct.
    """
    distinct = sorted(set(names), key=str)
    result: dict[Any, tuple[str, str]] = {n: _CONDITIONS[str(n)] for n in distinct if n in _CONDITIONS}

    def fitness(style: tuple[str, str]) -> tuple[float, bool]:
        gaps = [math.dist(to_rgb(style[0]), to_rgb(colour)) for colour, _ in result.values()]
        return min([_DISTINCT_COLOURS, *gaps]), style[0] not in _PALE

    for name in distinct:
        start = stable_seed(str(name)) % len(_OTHERS)
        result.setdefault(name, max(_OTHERS[start:] + _OTHERS[:start], key=fitness))
    return result


@contextmanager
def rendering() -> Iterator[None]:
    """Apply the theme, whatever the user's own matplotlib settings are, and then put theirs back."""
    with matplotlib.style.context(["default", "secondtry.plots.theme"]), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes; the CSV holds it whole.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@contextmanager
def laid_out(figure: Figure) -> Iterator[None]:
    """Lay the figure out once. Otherwise each `savefig` does so, and draws everything twice for it."""
    engine = figure.get_layout_engine()
    if engine and figure.axes:
        engine.execute(figure)
    figure.set_layout_engine(None)
    try:
        yield
    finally:
        figure.set_layout_engine(engine)


def png_bytes(figure: Figure, dpi: int = _PNG_DPI) -> bytes:
    """The figure in 256 colours, which look the same at a third of the size."""
    full, small = io.BytesIO(), io.BytesIO()
    with rendering():
        figure.savefig(full, format="png", dpi=dpi, pil_kwargs={"compress_level": 0})
    with Image.open(full) as image:
        image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return small.getvalue()


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Jupyter shows a plain Figure only once pyplot has been used."""
        return png_bytes(self)


@contextmanager
def canvas(width: float = 6.4, height: float = 3.8) -> Iterator[Figure]:
    """An empty figure of that many inches, unknown to pyplot. Draw inside the block to get the theme."""
    with rendering():
        figure = _NotebookFigure(figsize=(width, height), layout="constrained")
        FigureCanvasAgg(figure)
        yield figure


def stamp(figure: Figure, source: str) -> None:
    """Write `source` in a strip added below the figure, in place of any earlier one."""
    figure.set_dpi(_PNG_DPI)  # letters snap to pixels, so a line's width depends on the resolution
    width, height = figure.get_size_inches()
    engine = figure.get_layout_engine()
    for earlier in [text for text in figure.texts if text.get_gid() == "source"]:
        earlier.remove()
    if not isinstance(engine, ConstrainedLayoutEngine):
        engine = ConstrainedLayoutEngine()
        figure.set_layout_engine(engine)
    height *= engine.get()["rect"][3]
    text = figure.text(
        0, 0, "", size=_SOURCE_POINTS, color=MUTED, va="bottom", gid="source", parse_math=False
    )
    for columns in range(int(width * 22), 4, -4):
        text.set_text(textwrap.fill(source, columns))
        if text.get_window_extent().width / figure.dpi <= width - 0.16:
            break
    strip = round(text.get_window_extent().height / figure.dpi + 0.12, 2)
    height = round(height + strip, 6)
    figure.set_size_inches(width, height)
    text.set_position((0.08 / width, 0.06 / height))
    engine.set(rect=(0, strip / height, 1, 1 - strip / height))
