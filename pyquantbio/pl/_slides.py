"""Single slides: the MA plot, before and after normalisation, and the image of the print grid."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from pyquantbio._data import layout, quality, values
from pyquantbio._data.description import describe_logs
from pyquantbio._data.print_grid import PrintGrid, print_grid
from pyquantbio._data.sums import group_sums
from pyquantbio._drawing import canvas
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.pl._comparison import A_LABEL
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.sample_fit import running_median

_TREND_BINS = 30
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def ma(adata: AnnData, slide: str | None = None, *, before: bool = False, ax: Axes | None = None) -> Axes:
    """One slide's log ratios against intensity, with their running median, which should be flat at zero.

    A one-colour sample is compared with the mean of all the samples.

    Parameters
    ----------
    adata
        Samples.
    slide
        A slide, or a one-colour sample. By default the first.
    before
        Show the values from before `pp.normalize`.
    ax
        The axes to draw on.
    """
    name, m, a = ratios(adata, slide, before)
    m, a = m[np.isfinite(m)], a[np.isfinite(m)]
    ax = canvas.axes(ax)
    canvas.cloud(ax, a, m)
    ax.axhline(0, color=canvas.INK, lw=0.7)
    trend = ax.plot(*running_median(a, m, _TREND_BINS), color=canvas.RED, lw=2)
    state = ", before normalising" if before else ", normalised" if steps.find(adata, "normalize") else ""
    canvas.describe(ax, canvas.literal(name, 22) + state, A_LABEL, _m_label(adata))
    canvas.legend_below(ax, trend, ["running median"])
    return ax


def normalization(adata: AnnData, slide: str | None = None, *, ax: Axes | None = None) -> Figure:
    """`ma` before and after normalisation, on one scale (Figure 1 of Huang et al. 2008).

    Parameters
    ----------
    adata
        Samples, after `pp.normalize`.
    slide
        A slide, or a one-colour sample. By default the first.
    ax
        A subplot for the two panels to replace.
    """
    steps.require(adata, "normalize", run="pqb.pp.normalize")
    ratios(adata, slide, before=True)  # any refusal comes before a figure is opened
    figure, ((left, right),) = canvas.panels(ax, 1, 2, (10, 4))
    right.sharey(left)
    ma(adata, slide, before=True, ax=left)
    ma(adata, slide, ax=right)
    return figure


def slide_image(
    adata: AnnData, slide: str | None = None, *, before: bool = False, ax: Axes | None = None
) -> Axes:
    """One slide's log ratios where they were printed, which shows scratches, bubbles and bad tips.

    Spots stand at the scanner's X and Y where `var` has ``x`` and ``y``, and else on the print grid. Grey is
    a missing spot.

    Parameters
    ----------
    adata
        Samples, with the spots' positions or the print layout.
    slide
        A slide, or a one-colour sample. By default the first.
    before
        Show the values from before `pp.normalize`.
    ax
        The axes to draw on.
    """
    places = _places(adata)
    grid = print_grid(adata) if places is None else None
    name, m, _ = ratios(adata, slide, before)
    ax, title = canvas.axes(ax), canvas.literal(name, 22) + ", before normalising" * before
    if grid is None:
        _as_scanned(ax, np.asarray(places), m, _m_label(adata))
        canvas.describe(ax, title, "X", "Y")
    else:
        _on_the_grid(ax, grid, m, _m_label(adata))
        canvas.describe(ax, title, "Block column", "Block row")
    return ax


def _places(adata: AnnData) -> Floats | None:
    """Spots by X and Y, if the columns of those names spread the spots over a plane."""
    columns = adata.var.filter(["x", "y"]).select_dtypes("number")
    if columns.shape[1] < 2 or columns.isna().any(axis=None) or columns.duplicated().mean() > 0.5:
        return None
    return columns.to_numpy(float) if columns.nunique().min() > 1 else None


def _as_scanned(ax: Axes, places: Floats, m: Floats, label: str) -> None:
    """A square for each spot, as wide as the usual distance to its second nearest neighbour."""
    some = places[quality.evenly(np.arange(len(places)), 1000)]
    pitch = np.median(KDTree(places).query(some, [min(3, len(places))])[0])
    squares = PolyCollection(
        places[:, None] + pitch * _CORNERS, array=m, linewidths=0, antialiaseds=False, rasterized=True
    )
    ax.add_collection(squares)
    canvas.colour_scale(ax, squares, canvas.robust_limit(m), label)
    low, high = places.min(axis=0) - pitch, places.max(axis=0) + pitch
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.locator_params(nbins=4)


def _on_the_grid(ax: Axes, grid: PrintGrid, m: Floats, label: str) -> None:
    down, across, rows, columns = (
        grid.printer[side] for side in ("ngrid.r", "ngrid.c", "nspot.r", "nspot.c")
    )
    image = grid.spread(m).reshape(down, across, rows, columns).swapaxes(1, 2).reshape(down * rows, -1)
    square = 0.5 <= image.shape[0] / image.shape[1] <= 2
    canvas.heat(ax, image, canvas.robust_limit(m), label, square)
    for axis, line, blocks, size in (
        (ax.xaxis, ax.axvline, across, columns),
        (ax.yaxis, ax.axhline, down, rows),
    ):
        shown = np.arange(0, blocks, -(-blocks // 12))
        axis.set_ticks((shown + 0.5) * size - 0.5, map(str, shown + 1))
        for edge in range(1, blocks):
            line(edge * size - 0.5, color="white", lw=1)


def ratios(adata: AnnData, slide: str | None, before: bool = False) -> tuple[str, Floats, Floats]:
    """A slide's name, M and A, in log2."""
    data = describe_logs(adata, layer=values.before_effects(adata))
    stored, factor = quality.unnormalized(adata) if before else data.matrix, data.factor
    if stored is None:
        raise InputError("This object keeps no values from before pqb.pp.normalize. Leave out before=True.")
    if layout.has_dyes(adata.obs):
        slides = layout.slides(adata.obs)
        index = quality.position(slides.names, slide)
        name = slides.names[index]
        first, second = (factor * _row(stored, rows[index]) for rows in (slides.red, slides.green))
    else:
        index = quality.position(list(adata.obs_names), slide, "sample")
        name, first = adata.obs_names[index], factor * _row(stored, index)
        second = group_sums(stored, np.zeros(adata.n_obs, int), 1, factor=factor).mean[0]
    return name, first - second, (first + second) / 2


def _row(stored: Any, row: int) -> Floats:
    return values.dense(stored[row : row + 1])[0]


def _m_label(adata: AnnData) -> str:
    return "M, log2 (Cy5 / Cy3)" if layout.has_dyes(adata.obs) else "M, log2 (sample / mean)"
