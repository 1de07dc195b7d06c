"""The variances of each gene's own terms (GT, GA, GD and the residual), with their effects integrated out.

Given the effects r that all genes share, the mean m_g over a gene's s spots has, in the frame's free
directions,

    m_g ~ N(r, V_s)        V_s = sum_t var_t K_t + var_e I / s

where K_t is term t's kernel. Outside the frame, its coordinates are independent with one variance, v_s.
So the genes with s spots enter the likelihood only through sum_g (m_g - r)(m_g - r)', and the differences
between a gene's spots only through their sum of squares, which tells var_e.
"""

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.gibbs.frame import kernels
from pyquantbio.stats.gibbs.genes import Summary
from pyquantbio.stats.gibbs.model import FullModel
from pyquantbio.stats.gibbs.variances import Correlated, Independent, Variances

_NO_RESIDUAL = 1e-9


class OwnTerms:
    """The residual is the last term. Arrays have an entry for each set of genes in ``model.genes``."""

    def __init__(self, model: FullModel, rng: np.random.Generator) -> None:
        self._model = model
        self.variances = Variances(len(model.own), model.scale, rng)
        self.n_genes = np.array([genes.count for genes in model.genes], dtype=float)
        self.coefficients = np.ones((len(model.genes), len(model.own)))  # of each variance in V_s
        self.coefficients[:, -1] = [1 / genes.n_spots for genes in model.genes]
        self._kernels = self.coefficients[:, :, None, None] * kernels(model.own, model.free)
        self._coefficients_outside = self.coefficients * [term.outside for term in model.own.values()]
        self._follow_variances()

    @property
    def residual(self) -> float:
        return self.variances.values[-1]

    def draw(self, summaries: list[Summary], in_frame: Floats, by_row: Floats, by_pin: Floats) -> None:
        """Given r `in_frame` and `by_row`, and the pins' effects."""
        model, frame = self._model, self._model.frame
        likelihood: list[Correlated | Independent] = []
        outside, between_spots = [], by_pin @ model.pin_gram @ by_pin
        for n_genes, own_kernels, summary in zip(self.n_genes, self._kernels, summaries, strict=True):
            # sum (m - r)(m - r)' = sum mm' - C - C', with C = (sum m - n r / 2) r'
            c = np.outer(summary.total @ frame.columns - n_genes / 2 * in_frame, in_frame)
            scatter = summary.scatter - c - c.T
            likelihood.append(Correlated(own_kernels, n_genes, scatter[frame.free, frame.free]))
            all_squares = summary.squares + (n_genes * by_row - 2 * summary.total) @ by_row
            outside.append(all_squares - scatter.trace())
            between_spots += summary.squares_between_spots - 2 * by_pin @ summary.pin_totals
        only_residual = np.eye(len(model.own))[-1]
        likelihood.append(
            Independent(
                loadings=np.vstack([self._coefficients_outside, only_residual]),
                df=np.array([*self.n_genes * frame.df_outside, model.df_between_spots]),
                squares=np.maximum([*outside, between_spots], 0),
            )
        )
        self.variances.update(likelihood)
        if self.residual < _NO_RESIDUAL * model.scale**2:
            raise np.linalg.LinAlgError("The residual variance has vanished.")
        self._follow_variances()

    def _follow_variances(self) -> None:
        self.precisions = np.linalg.inv(
            np.einsum("t,stij->sij", self.variances.values, self._kernels)
        )  # V_s^-1
        self.variances_outside = self._coefficients_outside @ self.variances.values  # v_s
