"""The style that all figures share, and the registry of what to draw for each result."""

from functools import singledispatch
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.figure import Figure
from numpy.typing import NDArray

from driftlab_base import InputError

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
# A curve through more points than this looks no different.
MAX_DRAWN_POINTS = 4000

STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
}


def new_figure(width: float = 5.0, height: float = 3.4) -> Figure:
    """Return an empty figure, sized in inches, that needs no display and no global state."""
    return Figure(figsize=(width, height), layout="constrained")


def literal(text: str) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def thinned(count: int) -> NDArray[np.intp]:
    """Return the indices of the points of a curve that are worth drawing."""
    return np.unique(np.linspace(0, count - 1, min(count, MAX_DRAWN_POINTS)).astype(np.intp))


@singledispatch
def draw(result: object, **options: Any) -> Figure:
    """Return the figure for `result`. Each kind of result registers its own drawing."""
    raise InputError(f"There is no figure for a {type(result).__name__}.")
