"""Background correction and normalisation, by limma."""

from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._data import layout, values
from pyquantbio._data.print_grid import print_grid
from pyquantbio._methods.normalize.slide import Channels, Settings, log_intensities, normalize_slide
from pyquantbio._record import steps
from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.stats.arrays import Floats

BACKGROUND = ("none", "subtract", "half", "minimum", "movingmin", "edwards", "normexp")
WITHIN = ("none", "median", "loess", "printtiploess", "robustspline")
BETWEEN_SLIDES = ("none", "scale", "quantile", "Aquantile", "Gquantile", "Rquantile", "Tquantile")
BETWEEN_SAMPLES = ("none", "scale", "quantile", "cyclicloess")

_SECONDS_PER_SPOT = 1e-6


def normalize(
    adata: AnnData,
    *,
    background: str = "half",
    offset: float = 50,
    within: str = "loess",
    between: str = "none",
    span: float = 0.3,
    min_flag: float = -50,
    iterated_log: bool = False,
    log_base: float | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Correct the background and normalise, with limma's methods under limma's names.

    It starts from the raw layers, or from a kept copy of its first input, so a second call replaces the
    first and never normalises twice.

    Parameters
    ----------
    adata
        Samples: two-colour slides or one-colour arrays, from scanner files or a table.
    background
        ``none``, ``subtract``, ``half``, ``minimum``, ``movingmin``, ``edwards`` or ``normexp``.
        For raw layers only. The paper's choice is ``background="subtract", offset=0``, which loses
        genes that are off in one channel.
    offset
        Added to the corrected intensities. For raw layers only.
    within
        ``loess``, ``printtiploess``, ``median``, ``robustspline`` or ``none``. For two-colour data only.
    between
        ``none``, ``scale`` or ``quantile``; for two colours also ``Aquantile``, ``Gquantile``,
        ``Rquantile`` and ``Tquantile``; for one colour also ``cyclicloess``.
    span
        The share of spots in each loess window.
    min_flag
        Spots flagged below this become missing in both channels before anything is fitted.
    iterated_log
        Normalise log2(log2(intensity)), the paper's variant. M is then no longer a log fold change.
    log_base
        The base of the values in `X`, which the result keeps. By default 2, or scanpy's.
    n_jobs
        Workers for the slides. By default, as many as the job pays for.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    ``None``, or the copy. Writes

    ``X``
        The normalised log values. Spots of weight zero are missing.
    ``layers["unnormalized"]``
        The first input, where there are no raw layers.
    """
    two_colour = layout.has_dyes(adata.obs)
    check_choice("background method", background, BACKGROUND)
    check_choice("within-array method", within, WITHIN)
    kind, choices = ("two", BETWEEN_SLIDES) if two_colour else ("one", BETWEEN_SAMPLES)
    check_choice(f"{kind}-colour between-array method", between, choices)
    if not (0 < span <= 1 and 0 <= offset < np.inf):
        raise InputError(f"span must be in (0, 1] and offset at least 0, but they are {span} and {offset}.")

    if adata.isbacked:
        raise InputError("normalize would overwrite X in the backed file. Call .to_memory() first.")

    raw = "foreground" in adata.layers
    factor = values.log2_factor(adata, log_base)
    source = "foreground" if raw else _first_input(adata)
    needs_grid = (raw and background == "movingmin") or (two_colour and within == "printtiploess")
    uses_grid = needs_grid or (two_colour and within == "robustspline" and "block" in adata.var)
    settings = Settings(
        background=background if raw else None,
        offset=offset,
        within=within if two_colour else "none",
        span=span,
        min_flag=min_flag,
        iterated_log=iterated_log,
        grid=print_grid(adata) if uses_grid else None,
    )
    start = values.dense(values.matrix(adata, source))
    if not raw:
        start *= factor
        values.check_log_scale(np.nanmax(start, initial=0))
    if two_colour:
        result = _two_colour(adata, start, settings, between, n_jobs)
    else:
        result = _one_colour(adata, start, settings, between)
    if (empty := np.isnan(result).all(axis=1)).all():
        raise InputError("No value is left after normalising. Check the flags, min_flag and the methods.")
    if empty.any():
        warn(
            f"{empty.sum()} samples have no usable spot and stay missing: {listing(adata.obs_names[empty])}."
        )

    result /= factor
    writes: dict[steps.Slot, Any] = {steps.X: result}
    if not raw:
        writes["layers", values.UNNORMALIZED] = values.matrix(adata, source).copy()
    adata = steps.to_change(adata, copy)
    params = {
        "background": settings.background,
        "offset": offset if raw else None,
        "within": settings.within,
        "between": between,
        "span": span,
        "min_flag": min_flag,
        "iterated_log": iterated_log,
        "log_base": 2**factor,
    }
    steps.commit(adata, "normalize", params=params, writes=writes, versions=bridge.versions("limma"))
    return adata if copy else None


def _first_input(adata: AnnData) -> str | None:
    return values.UNNORMALIZED if values.UNNORMALIZED in adata.layers else values.before_effects(adata)


def _channels(adata: AnnData, start: Floats, rows: list[int]) -> Channels:
    def layer(name: str) -> list[Any] | None:
        return [np.asarray(adata.layers[name][row]) for row in rows] if name in adata.layers else None

    return Channels([start[row] for row in rows], layer("background"), layer("flag"), layer("weight"))


def _two_colour(
    adata: AnnData, start: Floats, settings: Settings, between: str, n_jobs: int | None
) -> Floats:
    slides = layout.slides(adata.obs)
    tasks = [
        (name, _channels(adata, start, [red, green]), settings)
        for name, red, green in zip(slides.names, slides.red, slides.green, strict=True)
    ]
    seconds = _SECONDS_PER_SPOT * len(tasks) * adata.n_vars
    done = run_tasks(normalize_slide, tasks, n_jobs=n_jobs, description="Normalising", seconds=seconds)
    if between != "none":
        done = _between_slides(adata, slides, done, between)
    for (m, a), red, green in zip(done, slides.red, slides.green, strict=True):
        start[red], start[green] = a + m / 2, a - m / 2
    return start


def _between_slides(
    adata: AnnData, slides: layout.Slides, done: list[tuple[Floats, Floats]], method: str
) -> list[tuple[Floats, Floats]]:
    # One empty slide would make limma's common scale missing for all of them.
    usable = [index for index, (m, _) in enumerate(done) if not np.isnan(m).all()]
    if not usable:
        return done
    targets = None
    if method == "Tquantile":
        targets = layout.labels(adata.obs, "target").codes[np.c_[slides.green, slides.red][usable]]
    m, a = (np.column_stack([done[index][part] for index in usable]) for part in (0, 1))
    both = bridge.call("between_slides", M=m, A=a, method=method, targets=targets)
    for column, index in enumerate(usable):
        done[index] = both["M"][:, column], both["A"][:, column]
    return done


def _one_colour(adata: AnnData, start: Floats, settings: Settings, between: str) -> Floats:
    raw = settings.background is not None
    if not raw and between == "none" and not settings.iterated_log:
        warn('One-colour values are unchanged by between="none". Use between="quantile" to normalise them.')
    for row in range(adata.n_obs):
        channels = _channels(adata, start, [row])
        start[row] = log_intensities(adata.obs_names[row], channels, settings)[0]
        if channels.weight is not None:
            start[row, channels.weight[0] <= 0] = np.nan
    usable = ~np.isnan(start).all(axis=1)
    if between == "none" or not usable.any():
        return start
    # limma scales and quantile-normalises raw one-colour data before it takes logarithms.
    linear = raw and between != "cyclicloess"
    given = np.exp2(start[usable]) if linear else start[usable]
    if between == "scale" and (np.nanmedian(given, axis=1) <= 0).any():
        raise InputError('between="scale" needs a positive median in every sample. Use between="quantile".')
    normalised = bridge.call("between_samples", values=given.T, method=between).T
    start[usable] = np.log2(normalised) if linear else normalised
    return start
