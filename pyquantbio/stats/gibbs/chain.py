"""One Markov chain for model (3):

    y = mu + G + A + D + P + T + GA + GD + GT + e

Its state is the variances, the effects that genes share, and the missing values. A sweep draws, in turn,

1. the variances of A, D and a random T, and then their effects (`shared_terms.RowTerms`);
2. the same for P (`shared_terms.PinTerm`);
3. the missing values (`genes.Genes.fill`);
4. the variances of GT, GA, GD and e (`own_terms`).

Each variance is drawn with the effects that it governs integrated out, so one near zero does not stall.
"""

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.gibbs.model import FullModel
from pyquantbio.stats.gibbs.own_terms import OwnTerms
from pyquantbio.stats.gibbs.shared_terms import PinTerm, RowTerms


class Chain:
    """`filled` has the values of the incomplete genes, for each set of genes in ``model.genes``."""

    def __init__(self, model: FullModel, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.rows, self.pins, self.own = RowTerms(model, rng), PinTerm(model, rng), OwnTerms(model, rng)
        self._variances = self.rows.variances, self.pins.variances, self.own.variances
        self.filled = [genes.start(model.row_means) for genes in model.genes]
        self._summaries = [genes.summary(self.filled[i]) for i, genes in enumerate(model.genes)]
        # Missing values cost the most to draw. Where they are few, they hardly hold the other draws back.
        self._fill_every = 4 if model.most_missing < 0.2 else 2 if model.most_missing < 0.4 else 1
        self._sweeps = 0

    def step(self) -> Floats:
        """One sweep, giving the variances in the order of the model's names."""
        self.rows.draw(self._summaries, self.own)
        self.pins.draw(self._summaries, self.own.residual)
        if self._sweeps % self._fill_every == 0:
            self._draw_missing()
        self.own.draw(self._summaries, self.rows.in_frame, self.rows.by_row, self.pins.effects)
        self._sweeps += 1
        return np.concatenate([block.values for block in self._variances])

    def realised(self) -> Floats:
        """As the last step's variances, but with that of the effects themselves where genes share them.

        Two dyes say little about dyes in general, and much about the two that were used.
        """
        return np.array([*self.rows.realised(), *self.pins.realised(), *self.own.variances.values])

    def tune(self, draws: Floats) -> None:
        """Adapt to earlier `draws`, during warm-up."""
        ends = np.cumsum([len(block.values) for block in self._variances[:-1]])
        for block, part in zip(self._variances, np.split(draws, ends, axis=1), strict=True):
            block.tune(part)

    def _draw_missing(self) -> None:
        free = self.model.free
        for i, (genes, filled) in enumerate(zip(self.model.genes, self.filled, strict=True)):
            if len(filled):
                genes.fill(
                    filled,
                    row_effects=self.rows.by_row,
                    pin_effects=self.pins.effects,
                    precision=free @ self.own.precisions[i] @ free.T,
                    outside=self.own.variances_outside[i],
                    residual=self.own.residual,
                    rng=self.rng,
                )
                self._summaries[i] = genes.summary(filled)
