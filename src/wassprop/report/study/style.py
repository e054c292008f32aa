"""How a study's figures look and are saved. Nothing here uses pyplot or leaves Matplotlib's settings changed."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from wassprop.spelling import short

# Okabe and Ito's palette, which readers with any common color blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GRAY, RULE = "#1c2430", "#6b7480", "#e3e6ea"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GRAY)
# Shapes keep series apart on a black-and-white printout.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DPI = 200

_THEME: dict[str, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.edgecolor": GRAY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    # A fixed height spares Matplotlib from measuring every tick label to place the title.
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "image.cmap": "cividis",
    **{f"{tick}.color": GRAY for tick in ("xtick", "ytick")},
    **{f"{tick}.labelcolor": INK for tick in ("xtick", "ytick")},
    **{f"{tick}.labelsize": 8.5 for tick in ("xtick", "ytick")},
    **{f"{tick}.major.width": 0.6 for tick in ("xtick", "ytick")},
    "savefig.dpi": DPI,
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}}
# Matplotlib has one set of settings for all threads. Two that overlapped would each restore what the other had set.
_SETTINGS_LOCK = threading.RLock()


@contextmanager
def _theme() -> Iterator[None]:
    with _SETTINGS_LOCK, mpl.style.context(_THEME, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


@contextmanager
def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (7.2, 3.0), **subplots: Any
) -> Iterator[tuple[Figure, Any]]:
    """A figure of `size` inches and its axes, as from `Figure.subplots`. Draw on it inside the `with` block."""
    with _theme():
        figure = Figure(figsize=size, layout="constrained")
        yield figure, figure.subplots(rows, columns, **subplots)


def plain(text: object, width: int = 40) -> str:
    """Users' text as a label: on one line of at most `width` letters, and never read as math."""
    label = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(label) > width:
        label = label[: width - 1] + "…"
    # A legend skips labels that start with an underscore, unless a zero-width space comes first.
    return ("\u200b" if label.startswith("_") else "") + label.replace("$", r"\$")


def short_numbers() -> FuncFormatter:
    """Tick labels such as 0.5, 20, 3k and 1.5M: easier to read than powers of ten, and quicker to draw."""
    return FuncFormatter(lambda value, _: short(value))


def to_bytes(figure: Figure, kind: str) -> bytes:
    """The figure as a png or pdf file, the same on every run."""
    buffer = io.BytesIO()
    with _theme():
        # With a layout engine still attached, savefig would draw the whole figure twice, for every format.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, format=kind, metadata=_UNDATED.get(kind))
    return buffer.getvalue()
