"""The figure of what `maximize` found, in one or two dimensions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from driftlab.plots.canvas import COLOURS, draw, literal, new_figure
from driftlab_base import InputError
from robust_mmo import Found
from robust_mmo.auto.part import penalty_level
from robust_mmo.checks import Floats

MAX_DOTS, MAX_WINDOWS = 20_000, 36
EFFECTIVE = r"$f_\mathrm{eff}$"

MARKS: dict[str, Any] = {"ls": "", "mec": "black", "mew": 0.6, "clip_on": False, "zorder": 4}
DESIGN: dict[str, Any] = MARKS | {
    "marker": "D",
    "ms": 5,
    "color": COLOURS[1],
    "label": "design found",
}
LOCAL: dict[str, Any] = MARKS | {"marker": "o", "ms": 4, "color": "white", "label": "local optimum"}


@draw.register
def _found(found: Found) -> Figure:
    """Draw the evaluations, the model of f_eff if any, and the designs with their disturbance."""
    d = len(found.bounds)
    if d > 2:
        raise InputError(f"A result can be drawn in one or two dimensions, not in {d}.")
    maps = 1 + (found.landscape is not None)
    figure = new_figure(5.6, 3.4) if d == 1 else new_figure(0.9 + 3.3 * maps, 3.6)
    if d == 1:
        _line(figure.add_subplot(), found)
    else:
        _plane(list(figure.subplots(1, maps, sharey=True, squeeze=False)[0]), found)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"{literal(found.method)}, {found.nfev:,} evaluations", fontsize="medium")
    return figure


def _line(axes: Axes, found: Found) -> None:
    x, values = _dots(found)
    axes.plot(x, values, ".", color="0.6", markersize=2, rasterized=True, label="$f$, evaluated")
    if found.landscape is not None:
        designs = _grid(found, len(found.landscape))[0]
        axes.plot(designs, found.landscape, color=COLOURS[0], label=f"{EFFECTIVE}, modelled")
    for index, (low, high) in enumerate(_windows(found)):
        label = None if index else _window_label(found)
        axes.axvspan(low[0], high[0], color=COLOURS[1], alpha=0.12, linewidth=0, label=label)
    axes.errorbar(found.x[:, 0], found.f_eff, 2 * found.stderr, fmt="none", ecolor="black")
    axes.plot(found.x, found.f_eff, **DESIGN)
    if len(found.local.x):
        axes.plot(found.local.x, found.local.f_eff, **LOCAL)[0].set_clip_on(True)
    if (floor := _floor(values)) > values.min():
        axes.set_ylim(floor, values.max() + (values.max() - floor) / 20)
    axes.set(xlabel="$x$", xlim=found.bounds[0])


def _plane(panels: list[Axes], found: Found) -> None:
    x, values = _dots(found)
    size = min(12, 20_000 / len(x))
    style: dict[str, Any] = {"linewidths": 0, "rasterized": True}
    images: list[Any] = [
        panels[0].scatter(x[:, 0], x[:, 1], size, values, vmin=_floor(values), **style)
    ]
    if (heights := found.landscape) is not None:
        across, up = _grid(found, len(heights))
        floor = _floor(values) if heights.min() < _floor(values) < heights.max() else None
        images.append(panels[1].pcolormesh(across, up, heights.T, vmin=floor, **style))
    titles = "$f$, evaluated", f"{EFFECTIVE}, modelled"
    for axes, image, title in zip(panels, images, titles, strict=False):
        cut = image.norm.vmin > image.get_array().min()
        axes.figure.colorbar(image, ax=axes, extend="min" if cut else "neither", pad=0.02)
        axes.plot(*found.x.T, **DESIGN)
        if len(found.local.x):
            axes.plot(*found.local.x.T, **LOCAL)
        axes.set(title=title, xlabel="$x_1$", xlim=found.bounds[0], ylim=found.bounds[1])
    for index, (low, high) in enumerate(_windows(found)):
        label = None if index else _window_label(found)
        window = Rectangle(tuple(low), *(high - low), fill=False, color=COLOURS[1], label=label)
        panels[0].add_patch(window)
    panels[0].set_ylabel("$x_2$")


def _grid(found: Found, points: int) -> Floats:
    return np.linspace(found.bounds[:, 0], found.bounds[:, 1], points, axis=1)


def _dots(found: Found) -> tuple[Floats, Floats]:
    """Return the evaluations, or a random choice of them: a regular one would show as stripes."""
    rows = np.random.default_rng(0).permutation(found.nfev)[:MAX_DOTS]
    return found.evaluations.x[rows], found.evaluations.f[rows]


def _windows(found: Found) -> Floats:
    """Return the two corners of what each of the best designs can be disturbed to."""
    tails = np.array([0 if law is None else 0.025 for law in found.disturbance.laws])
    return found.disturbance.apply(found.x[:MAX_WINDOWS, None], np.array([tails, 1 - tails]))


def _window_label(found: Found) -> str:
    return "its disturbance" + ("" if found.disturbance.uniform else " (95%)")


def _floor(values: Floats) -> float:
    """Return the least value to show, so that a penalty does not flatten the peaks."""
    level = penalty_level(values)
    return float((values if level is None else values[values > level]).min())
