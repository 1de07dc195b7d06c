"""From a study to the log values and precision weights that the test fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyquantbio import bridge
from pyquantbio._data.counts import ScaledCounts
from pyquantbio._data.description import cells_in_sums
from pyquantbio._design import Design
from pyquantbio._methods.study import Study
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import n_levels
from pyquantbio.stats.summed_cells import BETWEEN_SAMPLES, centred_sizes, log_levels


@dataclass(frozen=True)
class LogValues:
    """A `matrix` of any storage, and what is known of its values and columns."""

    matrix: Any
    rows: Mask  # those that the design uses
    precision: Any  # a weight for each value, or None
    factor: float = 1.0  # takes the values to log2
    gene: Codes | None = None  # equal for replicate spots
    independent_spots: bool = False  # such spots count as more rows, and are not averaged


def log_values(study: Study, weights: str | None, gene: Codes | None, independent_spots: bool) -> LogValues:
    """Of counts, only the rows in use and the expressed genes."""
    data, counts, design = study.data, study.counts, study.design
    if counts is None:
        return LogValues(data.matrix, design.rows, data.weights, data.factor, gene, independent_spots)
    data.refuse_weights("tl.henderson, which weights counts itself,")
    if gene is not None:
        raise InputError("replicates= is for spots on slides. Add up the counts of each gene instead.")
    n_cells = cells_to_weight_by(study, weights)
    logs, precision = _voom(counts, design) if n_cells is None else _of_summed_cells(counts, n_cells)
    return LogValues(logs.T, design.rows[design.rows], precision.T)


def cells_to_weight_by(study: Study, weights: str | None) -> Floats | None:
    """voom's logs are biased in a sum of few cells, so ``weights="auto"`` takes such sums another way."""
    n_cells = cells_in_sums(study.samples.obs) if weights == "auto" and study.counts is not None else None
    return None if n_cells is None else n_cells[study.design.rows]


def _voom(counts: ScaledCounts, design: Design) -> tuple[Floats, Floats]:
    """The trend is that of the residuals after every term but the units."""
    if counts.expressed.sum() < 2:
        raise InputError("Only one gene has enough counts, and weighting counts needs two. Give more genes.")
    random, units = design.terms.random, design.terms.units
    blocks = [np.eye(n_levels(codes))[codes] for name, codes in random.items() if name not in units]
    matrix = np.hstack([design.matrix, *blocks])
    voomed = bridge.call(
        "henderson_voom", counts=counts.counts.T, design=matrix, sizes=counts.effective_sizes
    )
    return voomed["values"], voomed["weights"]


def _of_summed_cells(counts: ScaledCounts, n_cells: Floats) -> tuple[Floats, Floats]:
    by_gene, sizes = counts.counts.T, counts.effective_sizes
    sizes = sizes if counts.method == "own" else centred_sizes(by_gene, sizes, n_cells)
    logs, variance = log_levels(by_gene, sizes, n_cells)
    return logs, 1 / (variance + BETWEEN_SAMPLES)
