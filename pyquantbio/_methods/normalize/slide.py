"""One slide's part of normalisation, on plain arrays, so that a worker can take it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyquantbio import bridge
from pyquantbio._data.print_grid import PrintGrid, blocks, print_grid
from pyquantbio.errors import InputError, RError, RSetupError
from pyquantbio.stats.arrays import Floats, Mask

if TYPE_CHECKING:
    from anndata import AnnData

# With fewer spots in its window, loess follows the spots themselves and every M becomes zero.
_FEWEST_IN_WINDOW = 10
CYCLIC_SPAN = 0.7  # limma's


@dataclass(frozen=True)
class Grids:
    """The print grid for each method that uses it."""

    background: PrintGrid | None
    within: PrintGrid | None


def grids(adata: "AnnData", background: str | None, within: str) -> Grids:
    """robustspline fits a curve to each block where there are blocks, and else one to the slide."""
    by_block = within == "printtiploess" or (within == "robustspline" and blocks(adata.var) is not None)
    by_neighbours = background == "movingmin"
    grid = print_grid(adata) if by_block or by_neighbours else None
    return Grids(grid if by_neighbours else None, grid if by_block else None)


@dataclass(frozen=True)
class Settings:
    """`background` is None where the values are log2 already."""

    background: str | None
    offset: float
    within: str
    span: float
    min_flag: float
    iterated_log: bool
    grids: Grids


@dataclass(frozen=True)
class Channels:
    """A slide's layers, each with an array for every channel; red comes before green."""

    signal: list[Floats]
    background: list[Floats] | None
    flag: list[NDArray[np.number]] | None
    weight: list[Floats] | None


def log_intensities(name: str, channels: Channels, settings: Settings) -> tuple[list[Floats], int]:
    """Each channel in log2, corrected for background, and missing where any channel is flagged; and how
    many spots were lost in some channel because the correction left nothing above zero."""
    flagged = False if channels.flag is None else np.min(channels.flag, axis=0) < settings.min_flag
    logs, lost = [], np.zeros(len(channels.signal[0]), dtype=bool)
    for index, signal in enumerate(channels.signal):
        signal = np.where(flagged, np.nan, signal)
        if settings.background is not None and not np.isnan(signal).all():
            background = None if channels.background is None else channels.background[index]
            if background is not None:
                background = np.where(np.isinf(background), np.nan, background)
            with _naming(name, settings.background):
                corrected = _corrected(signal, background, settings)
            lost |= corrected <= 0
            signal = _log2(corrected)
        logs.append(_log2(signal) if settings.iterated_log else signal)
    return logs, int(lost.sum())


def normalize_slide(name: str, channels: Channels, settings: Settings) -> tuple[Floats, Floats, int]:
    """M and A of a two-colour slide, and the number of spots lost to the background."""
    (red, green), lost = log_intensities(name, channels, settings)
    m, a = red - green, (red + green) / 2
    weight = None if channels.weight is None else np.min(channels.weight, axis=0)
    usable = ~np.isnan(m) if weight is None else ~np.isnan(m) & (weight > 0)
    if settings.within != "none" and usable.any():
        grid = settings.grids.within
        _check_enough_spots(name, usable, settings, grid)
        with _naming(name, settings.within):
            m = _within({"M": m, "A": a, "weights": weight}, settings, grid)
    m[~usable] = a[~usable] = np.nan
    return m, a, lost


@contextmanager
def _naming(slide: str, method: str) -> Iterator[None]:
    try:
        yield
    except RSetupError:
        raise
    except RError as error:
        raise InputError(
            f"limma's {method} failed on {slide!r} ({error}). Check it for constant or missing values, or "
            "use another method."
        ) from error


def _within(spots: dict[str, Any], settings: Settings, grid: PrintGrid | None) -> Floats:
    given = {name: values for name, values in spots.items() if values is not None}
    options = {"method": settings.within, "span": settings.span}
    if grid:
        given = {name: grid.spread(values) for name, values in given.items()}
        return bridge.call("within_slide", **given, **options, layout=grid.printer)[grid.place, 0]
    # limma and lowess each sort by A, which takes them a third of the time unless it is done already.
    order = np.argsort(np.fmin(spots["A"], np.inf))  # with a NaN among them, sorting is five times as slow
    given, m = {name: values[order] for name, values in given.items()}, np.empty(len(order))
    m[order] = bridge.call("within_slide", **given, **options)[:, 0]
    return m


def _corrected(signal: Floats, background: Floats | None, settings: Settings) -> Floats:
    options = {"method": settings.background, "offset": settings.offset}
    if (grid := settings.grids.background) and background is not None:
        spots = {"foreground": grid.spread(signal), "background": grid.spread(background)}
        return bridge.call("corrected", **spots, **options, layout=grid.printer)[grid.place, 0]
    return bridge.call("corrected", foreground=signal, background=background, **options)[:, 0]


def _log2(intensity: Floats) -> Floats:
    return np.log2(intensity, out=np.full_like(intensity, np.nan), where=intensity > 0)


def _check_enough_spots(name: str, usable: Mask, settings: Settings, grid: PrintGrid | None) -> None:
    fewest = math.ceil(_FEWEST_IN_WINDOW / (1 if settings.within == "median" else settings.span))
    counts = np.bincount(grid.place[usable] // grid.block_size) if grid else np.array([usable.sum()])
    if len(short := np.flatnonzero((counts > 0) & (counts < fewest))):
        where, fix = (f"Block {short[0] + 1} of slide", "loess") if grid else ("Slide", "none")
        raise InputError(
            f"{where} {name!r} has too few spots: {counts[short[0]]} usable, and {settings.within} needs "
            f'{fewest}. Use more spots, or within="{fix}".'
        )
