"""A gene's variance by term, as in variancePartition (Hoffman and Schadt 2016)."""

import numpy as np

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.reml.layout import Layout
from pyquantbio.stats.reml.small_matrices import dot


def variance_by_term(
    layout: Layout, weights: Floats, coefficients: Floats, components: Floats, term_of: Codes
) -> Floats:
    """Genes by the fixed terms in `term_of`, the random terms and the residual.

    The fixed terms divide the variance of their joint fit in proportion to those of their own fits. A random
    slope's variance is multiplied by the mean square of its measurement (Johnson 2014).
    """
    share = ratio(weights, weights.sum(axis=1, keepdims=True))
    coefficients = coefficients @ layout.to_basis

    def variance(columns: Codes) -> Floats:
        fit = coefficients[:, columns] @ layout.fixed[:, columns].T
        fit -= dot(share, fit)[:, None]
        return dot(share * fit, fit)

    alone = np.zeros((len(weights), term_of.max() + 1))
    for term in range(alone.shape[1]):
        alone[:, term] = variance(np.flatnonzero(term_of == term))
    fixed = alone * ratio(variance(np.flatnonzero(term_of >= 0)), alone.sum(axis=1))[:, None]
    sizes = [np.square(term.value).mean() for term in layout.terms]
    return np.hstack([fixed, components * [*sizes, 1]])
