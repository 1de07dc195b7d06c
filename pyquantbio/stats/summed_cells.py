"""Log levels of sums of cells, and how precisely each is measured.

A sum of a few cells has few counts. The log of a small count is biased, and so is TMM, which drops zeros:
both make genes differ between groups whose numbers of cells differ. Everything here depends on the count that
is expected if a gene has one level in all sums, so no weight follows the noise of its own value.
"""

from functools import cache

import numpy as np
from scipy import special

from pyquantbio.stats.arrays import Floats

# Variances in log2 units, as in droplet data. They only set the weights of a gene's sums against each other.
_BETWEEN_CELLS, BETWEEN_SAMPLES = 1.0, 0.1
_HUBER = 1.5
_STEADY_SHARE = 0.75  # of the genes; the rest may really differ
_ROUNDS = 3
_ENOUGH_GENES = 2000
_LOG_MEANS = np.linspace(-8, 7, 151)


def log_levels(counts: Floats, sizes: Floats, n_cells: Floats) -> tuple[Floats, Floats]:
    """Unbiased log2 counts per million, and the variance that is due to sampling molecules and cells.

    `counts` is genes by sums, and `sizes` are the sums' effective library sizes.
    """
    log_expected = np.log2(np.maximum(counts.sum(axis=1), 0.5) / sizes.sum())[:, None] + np.log2(sizes)
    bias, variance = (np.interp(log_expected, _LOG_MEANS, x) for x in _poisson_moments())
    variance /= np.exp2(np.maximum(log_expected - _LOG_MEANS[-1], 0))
    return np.log2(counts + 0.5) - bias - np.log2(sizes / 1e6), variance + _BETWEEN_CELLS / n_cells


def centred_sizes(counts: Floats, sizes: Floats, n_cells: Floats) -> Floats:
    """`sizes`, moved until each sum's typical gene has that gene's mean level (Huber's M-estimate)."""
    counts = counts[np.argsort(-counts.sum(axis=1), kind="stable")[:_ENOUGH_GENES]]
    for _ in range(_ROUNDS):
        levels, variance = log_levels(counts, sizes, n_cells)
        weights = 1 / (variance + BETWEEN_SAMPLES)
        residuals = levels - np.average(levels, axis=1, weights=weights, keepdims=True)
        misfit = (weights * residuals**2).sum(axis=1, keepdims=True)
        weights *= misfit <= np.quantile(misfit, _STEADY_SHARE)
        weights *= _HUBER / np.maximum(np.abs(residuals) * np.sqrt(weights), _HUBER)
        sizes = sizes * np.exp2(np.average(residuals, axis=0, weights=weights))
    return sizes


@cache
def _poisson_moments() -> tuple[Floats, Floats]:
    """The bias and the variance of log2(count + 0.5) at each of `_LOG_MEANS`.

    Below a mean of 1 the variance falls, but only because the count says less; so it is held at its peak.
    """
    means, counts = np.exp2(_LOG_MEANS)[:, None], np.arange(300)
    chance = np.exp(counts * np.log(means) - means - special.gammaln(counts + 1))
    mean = chance @ np.log2(counts + 0.5)
    variance = chance @ np.log2(counts + 0.5) ** 2 - mean**2
    return mean - _LOG_MEANS, np.maximum.accumulate(variance[::-1])[::-1]
