"""The marker method for every group in turn."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio import bridge
from pyquantbio._data import layout, values
from pyquantbio._methods.markers.comparisons import Lines, Points
from pyquantbio._methods.markers.fitting import (
    SECONDS_PER_POINT_AND_LINE,
    checked_grid,
    fit_comparison,
    score,
)
from pyquantbio._methods.markers.pairs import Pairing, pairing, stacked
from pyquantbio._methods.markers.rule import Rule, checked_misses
from pyquantbio._record import steps
from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.errors import InputError
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.zscores import QUANTILES, z_of_bin

# The stored Z-scores take a byte for each gene and ordered pair of groups.
MOST_PAIRS_TIMES_GENES = 4_000_000_000


def rank_markers(
    adata: AnnData,
    groupby: str,
    *,
    quantiles: Sequence[float] = QUANTILES,
    spline_df: int | None = None,
    quantile: float = 0.95,
    max_misses: int | None = None,
    min_intensity_quantile: float = 0.1,
    min_z_mean: float | None = None,
    max_z_sd: float | None = None,
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "rank_markers",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the markers of every group, as `markers` would, fitting each pair of groups once.

    A common reference is left out, and no standard errors are computed.

    Parameters
    ----------
    adata
        Normalised samples or cells, with a whole array or transcriptome.
    groupby, layer, log_base
        As in `pp.compare`.
    quantiles, spline_df, n_jobs
        As in `quantile_regression`.
    quantile, max_misses, min_intensity_quantile, min_z_mean, max_z_sd
        As in `consensus`.
    key_added
        The name of the result, and the start of its slots' names.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    ``None``, or the copy. Use ``get.markers(adata, group=...)`` or `to_scanpy`. Writes

    ``varm["rank_markers_marker"]``, ``varm["rank_markers_score"]``, ...
        Genes by groups, for each column of `consensus` and for ``m_mean``, the mean M.
    ``varm["rank_markers_z_bin"]``
        Genes by groups by other groups: the index of each Z-score, or -1 where there is none.
    ``uns["rank_markers"]``
        ``groupby``, ``groups``, and ``z_of_bin``, the Z-score of each index.
    """
    key = steps.check_key(key_added)
    grid = checked_grid(quantiles, spline_df)
    labels = layout.labels(adata.obs, groupby)
    if len(labels.categories) ** 2 * adata.n_vars > MOST_PAIRS_TIMES_GENES:
        raise InputError(
            f"{groupby!r} has {len(labels.categories):,} groups, and groups squared times genes is limited "
            f"to {MOST_PAIRS_TIMES_GENES:,}. Use coarser groups, or pqb.tl.markers for one of them."
        )
    factor = values.log2_factor(adata, log_base)
    source = pairing(adata, labels, layer, factor)
    groups = [name for name in labels.categories if name != source.reference]
    misses = checked_misses(max_misses, min_intensity_quantile, len(groups) - 1)
    rule = Rule(quantile, misses, min_intensity_quantile, min_z_mean, max_z_sd)
    rule.check(grid)

    seconds = SECONDS_PER_POINT_AND_LINE * len(groups) ** 2 * adata.n_vars * len(grid)
    fit_tasks = [(source, group, groups[index + 1 :], grid, spline_df) for index, group in enumerate(groups)]
    fitted = run_tasks(_fit_pairs, fit_tasks, n_jobs=n_jobs, description="Fitting pairs", seconds=seconds)
    fits = {pair: fit for part in fitted for pair, fit in part.items()}
    tasks = []
    for group in groups:
        others = [name for name in groups if name != group]
        coefficients, knots = map(np.array, zip(*(fits[group, other] for other in others), strict=True))
        tasks.append((source, group, others, Lines(grid, coefficients, knots), rule, layout.controls(adata)))
    done = run_tasks(_select, tasks, n_jobs=n_jobs, description="Selecting", seconds=seconds)

    writes: dict[steps.Slot, Any] = {
        ("varm", f"{key}_{name}"): np.stack([columns[name] for columns in done], axis=1) for name in done[0]
    }
    writes["uns", key] = {"groupby": groupby, "groups": np.array(groups, object), "z_of_bin": z_of_bin(grid)}
    params = {
        "groupby": groupby,
        "groups": groups,
        "reference": source.reference,
        "quantiles": grid,
        "spline_df": spline_df,
        **asdict(rule),
        "layer": layer,
        "log_base": 2**factor,
    }
    adata = steps.to_change(adata, copy)
    reads, versions = [steps.matrix_slot(layer)], bridge.versions("quantreg")
    steps.commit(adata, "rank_markers", key=key, params=params, reads=reads, writes=writes, versions=versions)
    return adata if copy else None


def _fit_pairs(
    source: Pairing, group: str, others: list[str], grid: Floats, spline_df: int | None
) -> dict[tuple[str, str], tuple[Floats, Floats]]:
    """Coefficients and knots in both directions: the q line of -M is minus the 1 - q line of M."""
    mirrored = np.round(1 - grid, 12)
    both = np.union1d(grid, mirrored)
    fits = {}
    for other in others:
        m, a = Points.of(*stacked(source, group, [other])[:3]).row(0)
        fit, knots = fit_comparison(f"{group!r} against {other!r}", m, a, both, spline_df, errors=False)
        fits[group, other] = fit.coefficients[np.searchsorted(both, grid)], knots
        fits[other, group] = -fit.coefficients[np.searchsorted(both, mirrored)], knots
    return fits


def _select(
    source: Pairing, group: str, others: list[str], lines: Lines, rule: Rule, controls: Mask
) -> dict[str, NDArray[Any]]:
    points = Points.of(*stacked(source, group, others)[:3])
    z, continuous = score(points, lines)
    bins = np.where(points.fitted, np.searchsorted(z_of_bin(lines.quantiles), z), -1).astype(np.int8)
    return rule.apply(points, lines, z, continuous, controls) | {
        "m_mean": rules.mean(points.m),
        "z_bin": bins.T,
    }
