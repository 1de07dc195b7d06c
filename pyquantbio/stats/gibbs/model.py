"""The data and the identifiable terms of one fit, which all its chains share."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import combine, membership, n_levels
from pyquantbio.stats.gibbs.frame import ZERO, Component, Frame, identifiable
from pyquantbio.stats.gibbs.genes import Genes

RESIDUAL, PIN = "residual", "pin"
# A few clones that were printed twice would pass off their own differences as those of the pins.
_ENOUGH_ACROSS_PINS, _ENOUGH_SHARE_ACROSS_PINS = 20, 0.1


@dataclass(frozen=True)
class Experiment:
    """The rows of an experiment. Each factor is a random term, and so is its interaction with the gene.

    The treatment's levels that are not `modelled`, such as a common reference, are fixed for each gene.
    """

    factors: dict[str, Codes]
    name: str
    treatment: Codes
    modelled: Codes
    random_treatment: bool = False
    random_interaction: bool = True

    @property
    def strata(self) -> Codes:
        """The sets of rows in which each gene has a fixed mean. The modelled levels come first."""
        levels = np.arange(n_levels(self.treatment)) + len(self.modelled)
        levels[self.modelled] = 0 if self.random_interaction else np.arange(len(self.modelled))
        return np.unique(levels, return_inverse=True)[1][self.treatment]

    def within(self, rows: Mask) -> "Experiment":
        """The experiment of some rows, among which is every level of the treatment."""
        factors = {name: combine(codes[rows]) for name, codes in self.factors.items()}
        return replace(self, factors=factors, treatment=self.treatment[rows])


def with_gene(name: str) -> str:
    """The name of a term's interaction with the gene."""
    return f"gene:{name}"


class FullModel:
    """`values` is spots by rows, and each spot has a `gene` and a `pin`.

    Every row needs a value, and every gene one in each of the design's strata. `lost` has the terms that
    cannot be identified, each with the terms that mimic it.
    """

    def __init__(self, values: Floats, gene: Codes, pin: Codes, experiment: Experiment) -> None:
        self.experiment = experiment
        self.frame = frame = Frame(experiment.strata, experiment.treatment, experiment.factors.values())
        self._arrange(values, gene, pin)
        self._find_pin_contrasts(gene, pin)

        treatment = Component(frame.term(experiment.treatment).loadings[:, experiment.modelled], outside=0.0)
        factors = {name: frame.term(codes) for name, codes in experiment.factors.items()}
        self.free = np.eye(frame.size)[:, frame.free]
        residual = {RESIDUAL: Component(np.eye(frame.size), outside=1.0)}
        own = {with_gene(experiment.name): treatment} if experiment.random_interaction else {}
        own |= {with_gene(name): term for name, term in factors.items()}
        replicated = any(genes.n_spots > 1 for genes in self.genes)  # which tells the residual from the rest
        own, lost = identifiable(own if replicated else residual | own, self.free, frame.df_outside)
        self.own = {name: term for name, term in own.items() if name != RESIDUAL} | residual

        self.fixed = np.empty((frame.size, 0))
        if experiment.random_treatment:
            factors = {experiment.name: treatment} | factors
        elif experiment.random_interaction:
            self.contrasts = null_space(np.ones((1, len(experiment.modelled))))
            self.fixed = treatment.loadings @ self.contrasts
        # The directions in which the shared random terms are not hidden by fixed ones.
        self.open = self.free @ null_space(self.fixed.T @ self.free) if self.fixed.size else self.free
        self.shared, self.lost = identifiable(factors, self.open, frame.df_outside)
        self.lost |= lost if len(self.pin_information) else {PIN: []} | lost
        self.names = [*self.shared, *([PIN] if len(self.pin_information) else []), *self.own]

    def _arrange(self, values: Floats, gene: Codes, pin: Codes) -> None:
        """Centre each gene, take the priors' scale from what is left, and sort genes by number of spots."""
        counts = np.bincount(gene, (~np.isnan(values)).sum(axis=1))
        self.centres = np.bincount(gene, np.nansum(values, axis=1)) / counts
        values = values - self.centres[gene, None]
        self.scale = float(np.sqrt(np.nansum(values**2) / max(counts.sum() - len(counts), 1)))
        self.row_means, self.most_missing = np.nanmean(values, axis=0), np.isnan(values).mean(axis=0).max()
        self.n_genes, self.n_pins = len(counts), n_levels(pin)
        n_spots, by_gene = np.bincount(gene), np.argsort(gene, kind="stable")
        self.genes = []
        for size in np.unique(n_spots):
            spots = by_gene[n_spots[gene[by_gene]] == size].reshape(-1, size)
            self.genes.append(Genes(gene[spots[:, 0]], values[spots], pin[spots], self.n_pins, self.frame))
        self.df_between_spots = (len(gene) - self.n_genes) * self.frame.n_rows

    def _find_pin_contrasts(self, gene: Codes, pin: Codes) -> None:
        """Gene effects are fixed, so pins are compared only through the spots of one gene."""
        spots = membership(gene, self.n_genes) @ membership(pin, self.n_pins).T
        self.pin_shares = sparse.diags_array(1 / np.bincount(gene)) @ spots
        self.pin_gram = self.frame.n_rows * (
            np.diag(np.bincount(pin)) - (spots.T @ self.pin_shares).toarray()
        )
        information, self.pin_axes = np.linalg.eigh(self.pin_gram)
        self.n_across_pins = int(((spots > 0).sum(axis=1) > 1).sum())
        enough = self.n_across_pins >= min(_ENOUGH_ACROSS_PINS, _ENOUGH_SHARE_ACROSS_PINS * self.n_genes)
        self.pin_information = information[enough & (information > ZERO * len(gene))]
