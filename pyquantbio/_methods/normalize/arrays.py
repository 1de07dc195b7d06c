"""All slides or arrays normalised: each on its own, and then against each other."""

from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._data import layout, values
from pyquantbio._methods.normalize.slide import Channels, Settings, log_intensities, normalize_slide
from pyquantbio._runtime.parallel import running
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

_SECONDS_PER_SPOT = 1e-6

Normalized = tuple[Floats, Floats, int]  # as from `normalize_slide`


def _channels(adata: AnnData, start: Floats, rows: list[int]) -> Channels:
    def layer(name: str) -> list[Any] | None:
        return [np.asarray(adata.layers[name][row]) for row in rows] if name in adata.layers else None

    return Channels([start[row] for row in rows], layer("background"), layer("flag"), layer(values.WEIGHT))


def two_colour(
    adata: AnnData, start: Floats, settings: Settings, between: str, n_jobs: int | None
) -> tuple[Floats, dict[str, int]]:
    """The log2 values, in place of `start`, and each slide's number of spots lost to the background."""
    slides = layout.slides(adata.obs)
    tasks = [
        (name, _channels(adata, start, [red, green]), settings)
        for name, red, green in zip(slides.names, slides.red, slides.green, strict=True)
    ]
    seconds = _SECONDS_PER_SPOT * len(tasks) * adata.n_vars
    lost = {}
    with running(
        normalize_slide, tasks, n_jobs=n_jobs, description="Normalising", seconds=seconds, where="forks"
    ) as results:
        done = results if between == "none" else _between_slides(adata, slides, list(results), between)
        for (m, a, n_lost), name, red, green in zip(
            done, slides.names, slides.red, slides.green, strict=True
        ):
            start[red], start[green], lost[name] = a + m / 2, a - m / 2, n_lost
    return start, lost


def _between_slides(
    adata: AnnData, slides: layout.Slides, done: list[Normalized], method: str
) -> list[Normalized]:
    # One empty slide would make limma's common scale missing for all of them.
    usable = [index for index, (m, *_) in enumerate(done) if not np.isnan(m).all()]
    if not usable:
        return done
    targets = None
    if method == "Tquantile":
        targets = layout.labels(adata.obs, "target").codes[np.c_[slides.green, slides.red][usable]]
    m, a = (np.column_stack([done[index][part] for index in usable]) for part in (0, 1))
    both = bridge.call("between_slides", M=m, A=a, method=method, targets=targets)
    for column, index in enumerate(usable):
        done[index] = both["M"][:, column], both["A"][:, column], done[index][2]
    return done


def one_colour(
    adata: AnnData, start: Floats, settings: Settings, between: str
) -> tuple[Floats, dict[str, int]]:
    """As `two_colour`."""
    raw, lost = settings.background is not None, {}
    for row, name in enumerate(adata.obs_names):
        channels = _channels(adata, start, [row])
        (start[row],), lost[name] = log_intensities(name, channels, settings)
        if channels.weight is not None:
            start[row, channels.weight[0] <= 0] = np.nan
    usable = ~np.isnan(start).all(axis=1)
    if between == "none" or not usable.any():
        return start, lost
    # limma scales and quantile-normalises raw one-colour data before it takes logarithms.
    linear = raw and between != "cyclicloess"
    given = np.exp2(start[usable]) if linear else start[usable]
    if between == "scale" and (np.nanmedian(given, axis=1) <= 0).any():
        raise InputError('between="scale" needs a positive median in every sample. Use between="quantile".')
    normalised = bridge.call("between_samples", values=given.T, method=between, span=settings.span).T
    start[usable] = np.log2(normalised) if linear else normalised
    return start, lost
