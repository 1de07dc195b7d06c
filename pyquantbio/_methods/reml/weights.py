"""From a study to log values and precision weights."""

from dataclasses import replace

import numpy as np

from pyquantbio import bridge
from pyquantbio._data import values
from pyquantbio._data.counts import ScaledCounts
from pyquantbio._data.description import cells_in_sums
from pyquantbio._design import Design, RandomTerm
from pyquantbio._methods.reml.genes import WeightedGenes
from pyquantbio._methods.study import Study
from pyquantbio._runtime import limits
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.reml.fit import rough_fit
from pyquantbio.stats.reml.layout import Layout, Term
from pyquantbio.stats.summed_cells import centred_sizes, log_levels

MOST_VALUES = 250_000_000
MOST_EQUATIONS = 1_000
# The random term with a level for each sum of cells. The residual is then the noise of sampling alone.
PSEUDOBULK = "pseudobulk"


def weighted_genes(study: Study, auto: bool) -> tuple[WeightedGenes, Design]:
    """The rows in use, and their design. With `auto`, sums of cells are weighted for what they measured."""
    design, counts = study.design, study.counts
    if counts is None:
        return _logs(study), design
    n_cells = cells_in_sums(study.samples.obs)
    if n_cells is None or not auto:
        return _voom(counts, _layout(design)), design
    each_sum = RandomTerm(PSEUDOBULK, np.arange(len(design.matrix)), [PSEUDOBULK, "row"], implied=True)
    design = replace(design, random=[*design.random, each_sum])
    return _sums_of_cells(counts, n_cells[design.rows], _layout(design)), design


def _layout(design: Design) -> Layout:
    ones = np.ones(len(design.matrix))
    terms = [Term(term.codes, ones if term.slope is None else term.slope) for term in design.random]
    layout = Layout(design.matrix, terms)
    if (size := layout.n_border + layout.n_slots) > MOST_EQUATIONS:
        raise InputError(
            f"The model {design.text} ties {size:,} coefficients and crossed levels together, past the limit "
            f"of {MOST_EQUATIONS:,}. Drop a term with many levels, or make it the only such random term."
        )
    return layout


def _logs(study: Study) -> WeightedGenes:
    data, rows = study.data, np.flatnonzero(study.design.rows)
    if data.raw:
        raise InputError("These are raw scanner intensities. Run pp.normalize before tl.reml.")
    limits.check(len(rows) * study.samples.n_vars, MOST_VALUES, "values", "The matrix to test")
    logs = np.multiply(values.dense(data.matrix[rows]).T, data.factor, order="C")
    weights = np.broadcast_to(1.0, logs.shape)
    if data.weights is not None:
        weights = np.nan_to_num(values.dense(data.weights[rows]).T.copy())
    seen = np.isfinite(logs) & (weights > 0)
    level = ratio(logs.sum(axis=1, where=seen), seen.sum(axis=1), np.nan)
    return WeightedGenes(_layout(study.design), logs, weights, level)


def _voom(counts: ScaledCounts, layout: Layout) -> WeightedGenes:
    """Law et al. 2014, with the fit and the residual variance of the mixed model, as in dream."""
    log_millions = np.log2((counts.effective_sizes + 1) / 1e6)
    logs = np.log2(np.add(counts.counts.T, 0.5, order="C")) - log_millions
    genes = WeightedGenes(layout, logs, np.broadcast_to(1.0, logs.shape), logs.mean(axis=1))
    if len(genes) < 2:
        return genes
    fit = genes.each(rough_fit, description="Weighting counts")
    trend = bridge.call("smooth_trend", x=genes.level + log_millions.mean(), y=fit.variance**0.25)
    return replace(genes, weights=np.interp(fit.fitted + log_millions, trend["x"], trend["y"]) ** -4)


def _sums_of_cells(counts: ScaledCounts, n_cells: Floats, layout: Layout) -> WeightedGenes:
    by_gene, sizes = counts.counts.T.copy(), counts.effective_sizes
    if counts.method != "own":
        sizes = centred_sizes(by_gene, sizes, n_cells)
    logs, variance = log_levels(by_gene, sizes, n_cells)
    return WeightedGenes(layout, logs, 1 / variance, logs.mean(axis=1))
