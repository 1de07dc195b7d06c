"""From an AnnData to the sampler's model, for the chosen genes or for a fair sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._data.sums import group_sums
from pyquantbio._design.terms import Names, Terms, codes_of, columns_of, resolve
from pyquantbio._record import steps
from pyquantbio._results.chosen_genes import TEST
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Codes, Mask
from pyquantbio.stats.factors import combine, n_levels, sum_by
from pyquantbio.stats.gibbs.model import PIN, RESIDUAL, Design, Model, with_gene

MOST_VALUES = 100_000_000
MOST_LEVELS = 500
# The shares use as many genes as fit these budgets. Each missing value is drawn anew in every sweep.
_SHARES_VALUES, _SHARES_MISSING, _SHARES_FEWEST_GENES = 10_000_000, 5_000, 300


def terms_of(
    adata: AnnData, groupby: str, random: Names | None, groups: Names | None, replicates: str | None
) -> tuple[Terms, str | None]:
    """The terms and the replicates' column, with the test's own where the user gives none."""
    test, (name,) = steps.find(adata, TEST), columns_of(adata.obs, [groupby])
    if test and test.saw(adata, "obs") and test.params["groupby"] == name:
        model, columns = test.params, test.params["columns"]
        groups = model["groups"] if groups is None else groups
        replicates = replicates or model["replicates"]
        if random is None:
            batches = [term for term in model["fixed"] if not set(columns[term]) <= set(columns[name])]
            random = model["random"] + batches
            if model["covariates"]:
                warn(f"The full model takes no covariates, so it ignores {listing(model['covariates'])}.")
    terms = resolve(adata.obs, groupby, random=random, groups=groups)
    # The test takes a term with one row in each level as the residual. Replicate spots can tell them apart.
    named = columns_of(adata.obs, () if random is None else random)
    rest = {t: codes_of(adata.obs[terms.rows], parts) for t, parts in named.items() if t not in terms.random}
    return replace(terms, random=terms.random | rest), replicates


def design_of(terms: Terms, *, random_treatment: bool, random_interaction: bool) -> Design:
    """In one-colour data each row is an array."""
    factors = dict(terms.random)
    if not terms.technical and all(n_levels(codes) < len(codes) for codes in factors.values()):
        taken = {terms.groupby, *factors}
        factors = {"array (row)" if "array" in taken else "array": np.arange(terms.rows.sum())} | factors
    if taken := {RESIDUAL, PIN}.intersection([terms.groupby, *factors]):
        raise InputError(f"The model has a term of its own called {taken.pop()!r}. Rename that column.")
    sizes = {name: n_levels(codes) for name, codes in factors.items() if n_levels(codes) < len(codes)}
    if sum((sizes := sizes | {terms.groupby: len(terms.levels)}).values()) > MOST_LEVELS:
        raise InputError(
            f"The full model takes up to {MOST_LEVELS} levels over all its terms, and there are "
            f"{listing(f'{size:,} in {name!r}' for name, size in sizes.items())}. Fit a part of the rows."
        )
    modelled = np.array([terms.levels.index(group) for group in terms.tested])
    return Design(factors, terms.groupby, terms.treatment, modelled, random_treatment, random_interaction)


class Data:
    """A matrix with its design. Genes are numbered as in `gene`, which has an entry for each spot."""

    def __init__(
        self, adata: AnnData, matrix: Any, factor: float, terms: Terms, design: Design, gene: Codes
    ) -> None:
        self._matrix, self._factor, self._design, self.gene = matrix, factor, design, gene
        self._rows, self._groups = terms.rows, terms.levels
        strata = np.full(adata.n_obs, -1)
        strata[terms.rows] = design.strata
        counts = group_sums(matrix, strata, n_levels(strata), factor=factor).count.T
        self._seen = counts.sum(axis=1)
        self._usable = (sum_by(gene, counts) > 0).all(axis=1)
        self._candidates = self._usable & (np.bincount(gene, layout.controls(adata)) == 0)
        block = layout.find_column(adata.var, "block")
        self._pin = pd.factorize(adata.var[block], use_na_sentinel=False)[0] if block else np.zeros_like(gene)

    def genes_of(self, spots: Mask) -> Mask:
        """The genes of these spots that can be fitted."""
        named = np.bincount(self.gene, spots) > 0
        genes = named & self._usable
        why = "no values at all, or none in a group that is fixed for each gene"
        if genes.sum() < 2:
            left_out = f" The others have {why}." if named.sum() > genes.sum() else ""
            raise InputError(
                f"The full model needs two genes or more, and genes= gives {genes.sum()}.{left_out}"
            )
        if (size := genes[self.gene].sum() * self._rows.sum()) > MOST_VALUES:
            raise InputError(
                f"The full model takes up to {MOST_VALUES:,} values, and these genes have {size:,}. Choose "
                "fewer, such as genes=500 for the best 500."
            )
        if lost := named.sum() - genes.sum():
            warn(f"{lost:,} of {named.sum():,} chosen genes were left out: they have {why}.")
        return genes

    def fair_sample(self, chosen: Mask, rng: np.random.Generator) -> Mask:
        """All genes but controls, or as many random ones as are quick to fit."""
        if self._candidates.sum() < 2 or (chosen == self._candidates).all():
            return chosen
        order = rng.permutation(np.flatnonzero(self._candidates))
        size = np.bincount(self.gene, self._seen > 0)[order].cumsum() * self._rows.sum()
        missing = size - np.bincount(self.gene, self._seen)[order].cumsum()
        count = max(((size <= _SHARES_VALUES) & (missing <= _SHARES_MISSING)).sum(), _SHARES_FEWEST_GENES)
        return np.isin(np.arange(len(chosen)), order[:count])

    def model(self, genes: Mask) -> Model:
        """The model of `genes`, refused unless it can tell their interaction with the treatment."""
        spots = np.flatnonzero(genes[self.gene] & (self._seen > 0))
        log2 = values.dense(self._matrix[:, spots])[self._rows].T * self._factor
        rows, treatment = np.isfinite(log2).sum(axis=0) > 0, self._design.treatment
        if len(empty := np.setdiff1d(treatment, treatment[rows])):
            raise InputError(
                f"The group {self._groups[empty[0]]!r} has no values in these genes. Drop its rows, or "
                "choose other genes."
            )
        gene, pin = combine(self.gene[spots]), combine(self._pin[spots])
        model = Model(log2 if rows.all() else log2[:, rows], gene, pin, self._design.within(rows))
        if with_gene(self._design.name) in model.lost or RESIDUAL in model.lost:
            raise InputError(
                f"No group of {self._design.name!r} has replicates, so its effects on genes cannot be told "
                "from noise. Add samples, or name replicate spots with replicates=."
            )
        return model
