"""Terms whose variance in a gene is too large for the prior, as the donor's is in a gene of sex.

The prior would pull such a variance far down, and add degrees of freedom that the gene does not have. Each
term gets a score test for a variance above the prior's, the residual's staying as it is. In the parameters
(log s2, f_1, ..., f_K), let I be the likelihood's expected information and L the prior's. At the posterior
mode, the likelihood's slope then has the covariance (I^-1 + L^-1)^-1 over genes that follow the prior.

As in limma's robust moderation (Phipson et al. 2016), the prior loses its hold as the tail's probability
falls, and only in the upper tail: a variance that is pulled up makes no false finding.
"""

import numpy as np
from scipy import special

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.factors import n_levels
from pyquantbio.stats.reml.criterion import Criterion
from pyquantbio.stats.reml.search import RIDGE
from pyquantbio.stats.reml.small_matrices import diagonal, inverse_root, outer

_ORDINARY_TAIL = 0.1


def prior_hold(mode: Criterion) -> Floats:
    """h: 1 for an ordinary term, and falling with the square of a smaller tail."""
    return np.minimum(upper_tail(mode) / _ORDINARY_TAIL, 1) ** 2


def upper_tail(mode: Criterion) -> Floats:
    """The score test's p-value for each gene and term, given the posterior mode with h = 1.

    It has Bonferroni's factor, so that no more genes lose the prior in a model with more terms. A term with a
    level for each row can hardly be told from the residual, and is not scored.
    """
    traces, prior, ones = mode.equations.traces, mode.prior, np.ones((len(mode.splits), 1))
    stretch = np.hstack([ones, mode.stretch])
    of_size = np.hstack([ones, mode.size_slope]) * stretch
    of_prior = prior.df[:, None, None] / 2 * outer(of_size, of_size)
    diagonal(of_prior)[:, 1:] += prior.precision
    of_scale = np.column_stack([mode.products.df, traces.single])
    of_values = np.block([[of_scale[:, None]], [traces.single[:, :, None], traces.double]])
    of_values *= outer(stretch, stretch) / 2
    root = inverse_root(of_values + of_prior)
    variance = np.einsum("gik,gik->gk", root @ of_values, root @ of_prior)[:, 1:]
    score = (traces.single_y / mode.variance[:, None] - traces.single) * mode.stretch / 2
    tail = special.ndtr(-score / np.sqrt(np.maximum(variance, RIDGE)))
    scored = [n_levels(term.codes) < len(term.codes) for term in mode.equations.layout.terms]
    return np.where(scored, tail * sum(scored), 1)
