"""What ``lmFit`` is given: log values, their weights, and the correlation within blocks."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from pyquantbio import bridge
from pyquantbio._data import values
from pyquantbio._design.terms import gene_of_spot
from pyquantbio._methods.limma.arrays import Arrays
from pyquantbio._methods.limma.options import Options
from pyquantbio._methods.study import Study
from pyquantbio._runtime.progress import track, waiting
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import membership, n_levels, ratio

MOST_SPOTS_OF_A_GENE = 24
_PRIOR_COUNT = 3  # the User's Guide's, for limma-trend


@dataclass(frozen=True)
class Observed:
    """`values` are genes by arrays. `weights` has that shape or one row, and includes `array_weights`.

    With replicate spots each array is repeated, and `gene` has each spot's row. `fit` is voomLmFit's own.
    """

    values: Floats
    average: Floats
    design: Floats
    weights: Floats | None = None
    array_weights: Floats | None = None
    block: Codes | None = None
    correlation: float | None = None
    gene: Codes | None = None
    fit: dict[str, Floats] | None = None

    @property
    def seen(self) -> Mask:
        """Where there is a value with some weight."""
        return np.isfinite(self.values) & (True if self.weights is None else self.weights > 0)


def observed(study: Study, arrays: Arrays, options: Options) -> Observed:
    """All the genes that are fitted, with whatever is estimated from all of them."""
    is_slow = arrays.block is not None or options.replicates or options.weights
    with waiting("Estimating limma's weights and correlation") if is_slow else nullcontext():
        if study.counts is None:
            found = _estimated(_read(study.data.matrix, study, arrays, slice(None)), study, arrays, options)
        elif options.pipeline == "limma-trend":
            logs = study.counts.log_cpm(_PRIOR_COUNT).T
            found = _estimated(
                Observed(logs, logs.mean(axis=1), arrays.design.matrix), study, arrays, options
            )
        else:
            found = _voom(study, arrays, options)
    if found.block is not None and not np.isfinite(found.correlation or 0):
        name = arrays.random.name if arrays.random else options.replicates
        raise InputError(
            f"There are too few values to estimate the correlation within {name!r}. It takes three arrays "
            "more than coefficients, and two repeats. Use tl.reml."
        )
    return found


def observed_in_pieces(study: Study, arrays: Arrays, options: Options) -> Iterator[Observed]:
    """The same, some genes at a time where none depends on another, so that a large matrix is never whole."""
    if study.counts is not None or arrays.block is not None or options.replicates or options.weights:
        yield observed(study, arrays, options)
        return
    matrix = study.data.matrix
    matrix = matrix.tocsc() if sparse.issparse(matrix) else matrix
    starts = range(0, matrix.shape[1], max(1, values.BLOCK_VALUES // matrix.shape[0]))
    for start in track(starts, "Fitting genes", len(starts)):
        yield _read(matrix, study, arrays, slice(start, start + starts.step))


def _read(matrix: Any, study: Study, arrays: Arrays, genes: slice) -> Observed:
    rows, data = np.flatnonzero(study.design.rows)[arrays.channels], study.data
    channels = values.dense(matrix[:, genes])[rows] * data.factor
    logs = channels[0] - channels[1] if len(channels) == 2 else channels[0]
    levels = channels.mean(axis=0)
    average = ratio(np.nansum(levels, axis=0), np.isfinite(levels).sum(axis=0), np.nan)
    weights = None
    if data.weights is not None:
        weights = np.fmax(values.dense(data.weights[:, genes])[rows].min(axis=0), 0).T
    return Observed(logs.T, average, arrays.design.matrix, weights)


def _voom(study: Study, arrays: Arrays, options: Options) -> Observed:
    assert study.counts is not None
    if study.counts.counts.shape[1] < 2:
        raise InputError("voom needs at least two genes to see how the variance depends on the counts.")
    found = bridge.call(
        "limma_voom" if options.pipeline == "voom" else "limma_voom_fit",
        counts=study.counts.counts.T,
        sizes=study.counts.effective_sizes,
        design=arrays.design.matrix,
        block=arrays.block,
        weigh_arrays=options.weights is not None,
        span=options.voom_span,
    )
    found["correlation"] = None if arrays.block is None else float(found["correlation"][0])
    return Observed(
        average=found["values"].mean(axis=1), design=arrays.design.matrix, block=arrays.block, **found
    )


def _estimated(found: Observed, study: Study, arrays: Arrays, options: Options) -> Observed:
    """Array weights first, and then the correlation under them."""
    if options.weights:
        each = bridge.call("limma_array_weights", y=found.values, design=found.design, weights=found.weights)
        weights = each[None] if found.weights is None else found.weights * each
        found = replace(found, weights=weights, array_weights=each)
    found = replace(found, block=arrays.block)
    if options.replicates:
        found = _side_by_side(found, gene_of_spot(study.samples, options.replicates), options.replicates)
    if found.block is None:
        return found
    if arrays.slides is not None:
        return replace(found, correlation=_between_channels(found, arrays.slides))
    correlation = bridge.call(
        "limma_correlation", y=found.values, design=found.design, weights=found.weights, block=found.block
    )
    return replace(found, correlation=float(correlation[0]))


def _between_channels(found: Observed, slides: Codes) -> float:
    """``lmFit`` with the slide as its block and this correlation is ``lmscFit``, but it allows gaps."""
    red, green = found.values[found.seen.all(axis=1)][:, slides].transpose(1, 0, 2)
    if not len(red):
        return np.nan
    design = found.design[slides[::-1].T.ravel()]
    return float(bridge.call("limma_spot_correlation", M=red - green, A=(red + green) / 2, design=design)[0])


def _side_by_side(spots: Observed, gene: Codes, column: str) -> Observed:
    """limma's ``ndups``: a row for each gene, and its spots as a block in each array, filled up with gaps."""
    sizes = np.bincount(gene)
    if not 1 < sizes.max() <= MOST_SPOTS_OF_A_GENE:
        raise InputError(
            f"Up to {sizes.max():,} spots share a value of {column!r}, and limma takes 2 to "
            f"{MOST_SPOTS_OF_A_GENE} replicate spots. Name another column, or drop the spots of such values."
        )
    place = np.empty_like(gene)
    place[np.argsort(gene, kind="stable")] = np.arange(len(gene)) - np.repeat(sizes.cumsum() - sizes, sizes)

    def spread(matrix: Floats, gap: float) -> Floats:
        wide = np.full((len(sizes), matrix.shape[1], sizes.max()), gap, dtype=float)
        wide[gene, :, place] = matrix
        return wide.reshape(len(sizes), -1)

    array, weights = np.arange(len(spots.design)).repeat(sizes.max()), spots.weights
    if weights is not None:
        weights = spread(np.broadcast_to(weights, spots.values.shape), 0)
    member = membership(gene, n_levels(gene))
    average = ratio(member @ np.nan_to_num(spots.average), member @ np.isfinite(spots.average), np.nan)
    logs = spread(spots.values, np.nan)
    return Observed(logs, average, spots.design[array], weights, spots.array_weights, array, gene=gene)
