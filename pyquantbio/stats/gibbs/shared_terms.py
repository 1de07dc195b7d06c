"""The terms that all genes share (A, D, T and P): their variances, and then their effects.

They reach the data only through the genes' precision-weighted mean. With m_g and V_g as in `own_terms`,

    N = (sum_g V_g^-1)^-1        mean = N sum_g V_g^-1 m_g  =  X b + Z u + e,    e ~ N(0, N)

where b is fixed and u ~ N(0, D) random. Along the directions O that are orthogonal to X,

    O'mean ~ N(0, S)        S = O'(Z D Z' + N)O

which is the likelihood of the variances in D. The effects then come from draws u0 and e0 of their priors,
each moved by its regression on what the draws miss (Matheron's rule):

    pull = O S^-1 O'(mean - Z u0 - e0)        u = u0 + D Z' pull        e = e0 + N pull
"""

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.gibbs.frame import kernels
from pyquantbio.stats.gibbs.genes import Summary
from pyquantbio.stats.gibbs.model import FullModel
from pyquantbio.stats.gibbs.own_terms import OwnTerms
from pyquantbio.stats.gibbs.variances import Correlated, Independent, Variances


class RowTerms:
    """The shared terms of the rows. After a draw, their sum Xb + Zu is `in_frame`, and in full `by_row`."""

    def __init__(self, model: FullModel, rng: np.random.Generator) -> None:
        self._model, self._rng, terms = model, rng, model.shared.values()
        self.variances = Variances(len(terms), model.scale, rng)
        self._kernels = kernels(model.shared, model.open)
        self._outside = np.array([[term.outside for term in terms]])
        self._z = np.hstack([np.empty((model.frame.size, 0)), *(term.loadings for term in terms)])
        self._term_of_effect = np.repeat(np.arange(len(terms)), [term.loadings.shape[1] for term in terms])
        self._solve_fixed = np.linalg.pinv(model.fixed[model.frame.free])

    def draw(self, summaries: list[Summary], own: OwnTerms) -> None:
        frame = self._model.frame
        directions = self._model.open[frame.free]
        totals = np.array([summary.total for summary in summaries])
        noise = np.linalg.inv(np.einsum("s,sij->ij", own.n_genes, own.precisions))
        mean = noise @ np.einsum("sij,sj->i", own.precisions, totals @ frame.columns[:, frame.free])
        seen, seen_noise = mean @ directions, directions.T @ noise @ directions
        likelihood: list[Correlated | Independent] = [
            Correlated(self._kernels, 1, np.outer(seen, seen), seen_noise)
        ]
        # A term with a level for each row also acts outside the frame, where all of the above is scalar.
        noise_outside = 1 / (own.n_genes @ (1 / own.variances_outside))
        mean_outside = frame.outside(noise_outside / own.variances_outside @ totals)
        if self._outside.any():
            df, squares = np.array([[frame.df_outside], [mean_outside @ mean_outside]])
            likelihood.append(Independent(self._outside, df, squares, noise_outside))
        self.variances.update(likelihood)

        self._draw_in_frame(mean, noise, seen_noise)
        self.by_row = frame.columns @ self.in_frame
        if self._outside.any():
            self.by_row += self._draw_outside(mean_outside, noise_outside)

    def realised(self) -> list[float]:
        """The variance of each term's drawn effects, where the frame holds them all."""
        return [
            self.variances.values[place]
            if term.outside
            else self._u[self._term_of_effect == place].var(ddof=1)
            for place, term in enumerate(self._model.shared.values())
        ]

    def _draw_in_frame(self, mean: Floats, noise: Floats, seen_noise: Floats) -> None:
        model, free = self._model, self._model.frame.free
        directions, z, d = model.open[free], self._z[free], self.variances.values[self._term_of_effect]
        u0 = np.sqrt(d) * self._rng.standard_normal(len(d))
        e0 = np.linalg.cholesky(noise) @ self._rng.standard_normal(len(noise))
        s = seen_noise + np.einsum("t,tij->ij", self.variances.values, self._kernels)
        pull = directions @ np.linalg.solve(s, (mean - z @ u0 - e0) @ directions)
        self._u, e = u0 + d * (pull @ z), e0 + noise @ pull
        self.fixed_effects = self._solve_fixed @ (mean - z @ self._u - e)
        self.in_frame = self._z @ self._u + model.fixed @ self.fixed_effects

    def _draw_outside(self, mean: Floats, noise: float) -> Floats:
        """u ~ N(h mean, h noise), where h is the signal's share of the variance."""
        frame, signal = self._model.frame, self._outside[0] @ self.variances.values
        h = signal / (signal + noise)
        return h * mean + np.sqrt(h * noise) * frame.outside(self._rng.standard_normal(frame.n_rows))


class PinTerm:
    """Pins are seen only in the differences between a gene's spots.

    Along an eigenvector of the pins' normal equations, with eigenvalue k, the total of those differences is
    t ~ N(k p, k var_e) given the effect p. So t^2 / k expects k var_P + var_e, and given the variances,
    p ~ N(c t / var_e, c) with c = 1 / (k / var_e + 1 / var_P).
    """

    def __init__(self, model: FullModel, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        self.variances = Variances(min(len(model.pin_information), 1), model.scale, rng)
        self.effects = np.zeros(model.n_pins)

    def draw(self, summaries: list[Summary], residual: float) -> None:
        model = self._model
        if not len(model.pin_information):
            return
        k, seen = np.zeros(model.n_pins), slice(model.n_pins - len(model.pin_information), None)
        k[seen] = model.pin_information
        t = sum(summary.pin_totals for summary in summaries) @ model.pin_axes
        squares = t[seen] ** 2 / k[seen]
        self.variances.update([Independent(k[seen, None], np.ones(len(squares)), squares, residual)])
        c = 1 / (k / residual + 1 / self.variances.values[0])
        self.effects = model.pin_axes @ (
            c * t / residual + np.sqrt(c) * self._rng.standard_normal(model.n_pins)
        )

    def realised(self) -> list[float]:
        return [self.effects.var(ddof=1) for _ in self.variances.values]
