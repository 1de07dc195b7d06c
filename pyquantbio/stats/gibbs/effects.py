"""Gene and gene-by-treatment effects, as running moments of their conditional distributions."""

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.gibbs.chain import Chain
from pyquantbio.stats.gibbs.model import FullModel, with_gene


class Effects:
    """A row for each gene: its own effect, then its interaction with each modelled level.

    Fixed effects sum to zero over genes and over levels. What that takes out is in `fixed`: a draw of the
    overall mean, followed by the treatment's effects unless those are random.
    """

    def __init__(self, model: FullModel) -> None:
        experiment, frame, n_levels = model.experiment, model.frame, len(model.experiment.modelled)
        self.fixed: list[Floats] = []
        self._total, self._squares = np.zeros((2, model.n_genes, 1 + n_levels))

        # Each effect is a contrast of the gene's coordinates, plus some of its random effects.
        means = np.eye(frame.size, frame.free.start) / np.sqrt(frame.stratum_sizes)
        self._contrasts = np.zeros((frame.size, 1 + n_levels))
        if experiment.random_interaction:
            self._contrasts[:, 0], self._n_fixed = means[:, 0], 1
        else:
            self._contrasts[:, 0], self._n_fixed = means[:, :n_levels].mean(axis=1), 1 + n_levels
            self._contrasts[:, 1:] = means[:, :n_levels] - self._contrasts[:, :1]
        covariances, variances = [], []
        for name, term in model.own.items():
            parts = -term.loadings.T @ self._contrasts
            if name == with_gene(experiment.name):
                parts[:, 1:] = np.eye(n_levels)
            covariances.append(term.loadings[frame.free] @ parts)
            variances.append((parts**2).sum(axis=0))
        self._covariances, self._variances = np.array(covariances), np.array(variances)

    def add(self, chain: Chain) -> None:
        """Count the chain's present state."""
        model, fixed = chain.model, slice(self._n_fixed)
        mean, variance = np.empty((2, *self._total.shape))
        for i, genes in enumerate(model.genes):
            variances = chain.own.variances.values * chain.own.coefficients[i]
            covariance = np.einsum("t,tij->ij", variances, self._covariances)
            regression = chain.own.precisions[i] @ covariance
            weights = self._contrasts + model.free @ regression
            mean[genes.index] = genes.coordinates(chain.filled[i]) @ weights - chain.rows.in_frame @ weights
            variance[genes.index] = variances @ self._variances - (covariance * regression).sum(axis=0)
        mean[:, 0] += model.centres - model.pin_shares @ chain.pins.effects

        average, its_variance = mean[:, fixed].mean(axis=0), variance[:, fixed].mean(axis=0) / model.n_genes
        mean[:, fixed] -= average
        variance[:, fixed] = variance[:, fixed] * (1 - 2 / model.n_genes) + its_variance
        self._total += mean
        self._squares += mean**2 + variance

        draw = average + np.sqrt(its_variance) * chain.rng.standard_normal(len(average))
        if model.fixed.size:
            draw = np.append(draw, model.contrasts @ chain.rows.fixed_effects)
        self.fixed.append(draw[:1] if model.experiment.random_treatment else draw)

    @property
    def mean(self) -> Floats:
        return self._total / len(self.fixed)

    @property
    def sd(self) -> Floats:
        return np.sqrt(self._squares / len(self.fixed) - self.mean**2)
