"""From an AnnData to the sampler's model, for the chosen genes or for a fair sample."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._data.description import Data, describe, describe_logs
from pyquantbio._data.print_grid import blocks
from pyquantbio._data.sums import group_sums
from pyquantbio._design import Request, build
from pyquantbio._design.formula import Term
from pyquantbio._design.terms import Terms, as_list, codes_of
from pyquantbio._design.units import check_no_forgotten_unit
from pyquantbio._methods.study import request_of
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Codes, Mask
from pyquantbio.stats.factors import combine, n_levels, sum_by
from pyquantbio.stats.gibbs.model import PIN, RESIDUAL, Experiment, FullModel, with_gene

MOST_VALUES = 100_000_000
MOST_LEVELS = 500
# The shares use as many genes as fit these budgets. Each missing value is drawn anew in every sweep.
_SHARES_VALUES, _SHARES_MISSING, _SHARES_FEWEST_GENES = 10_000_000, 5_000, 300


def log_values(adata: AnnData, layer: str | None, log_base: float | None, method: str) -> Data:
    """The values from before ``pp.remove_effects``, with counts scaled for depth and logged."""
    layer = values.before_effects(adata) if layer is None else layer
    data = describe(adata, layer=layer, log_base=log_base)
    data.refuse_weights(method)
    return describe_logs(adata, layer=layer, log_base=log_base) if data.kind == "counts" else data


def terms_of(
    adata: AnnData, data: Data, request: Request, replicates: str | None
) -> tuple[Terms, str | None]:
    """The terms and the replicates' column, with the latest test's own where the user gives none."""
    obs = adata.obs
    tests = [step for step in steps.history(adata) if store.is_test(step) and step.saw(adata, "obs")]
    groupby = request.formula(obs).terms[-1]
    if tests and (asked := request_of(tests[-1])).groupby and tests[-1].params["groupby"] == _name(groupby):
        replicates = replicates or tests[-1].params.get("replicates")
        if request.groups is None:
            request = replace(request, groups=asked.groups, group=asked.group, reference=asked.reference)
        if request.random is None:
            request = replace(request, random=_random_terms_of(asked, obs))
        request = replace(request, levels={**(request.settled(obs).levels or {}), **(asked.levels or {})})
    design = build(obs, request)
    terms = design.terms
    check_no_forgotten_unit(obs, design, data.matrix, cells=data.cells)
    # The test takes a term with one row in each level as the residual. Replicate spots can tell them apart.
    named = {":".join(bar.columns): list(bar.columns) for bar in request.formula(obs).bars}
    rest = {name: parts for name, parts in named.items() if name not in terms.random}
    random = terms.random | {name: codes_of(obs[terms.rows], parts) for name, parts in rest.items()}
    return replace(terms, random=random, columns=terms.columns | rest), replicates


def _random_terms_of(test: Request, obs: pd.DataFrame) -> list[str]:
    """A test's random terms and its fixed batches, which are those that are no part of its treatment."""
    *fixed, groupby = test.formula(obs).terms
    labels, own = set(test.labels(obs)), {variable.column for variable in groupby}
    columns = {_name(term): {variable.column for variable in term} for term in fixed}
    if covariates := [name for name, parts in columns.items() if not parts <= labels]:
        warn(f"The full model takes no covariates, so it ignores {listing(covariates)}.")
    batches = [name for name, parts in columns.items() if parts <= labels and not parts <= own]
    return [*as_list(test.random or ()), *batches]


def _name(term: Term) -> str:
    return ":".join(variable.column for variable in term)


def experiment_of(terms: Terms, *, random_treatment: bool, random_interaction: bool) -> Experiment:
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
    return Experiment(factors, terms.groupby, terms.treatment, modelled, random_treatment, random_interaction)


class GeneValues:
    """Log values with their experiment. Genes are numbered as in `gene`, which has an entry for each spot."""

    def __init__(self, adata: AnnData, data: Data, terms: Terms, experiment: Experiment, gene: Codes) -> None:
        self._matrix, self._factor, self._experiment, self.gene = data.matrix, data.factor, experiment, gene
        self._rows, self._groups = terms.rows, terms.levels
        strata = np.full(adata.n_obs, -1)
        strata[terms.rows] = experiment.strata
        counts = group_sums(data.matrix, strata, n_levels(strata), factor=data.factor).count.T
        self._seen = counts.sum(axis=1)
        self._usable = (sum_by(gene, counts) > 0).all(axis=1)
        self._candidates = self._usable & (np.bincount(gene, layout.controls(adata)) == 0)
        pins = blocks(adata.var)
        self._pin = np.zeros_like(gene) if pins is None else pd.factorize(pins)[0]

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

    def model(self, genes: Mask) -> FullModel:
        """The model of `genes`, refused unless it can tell their interaction with the treatment."""
        spots = np.flatnonzero(genes[self.gene] & (self._seen > 0))
        log2 = values.dense(self._matrix[:, spots])[self._rows].T * self._factor
        rows, treatment = np.isfinite(log2).sum(axis=0) > 0, self._experiment.treatment
        if len(empty := np.setdiff1d(treatment, treatment[rows])):
            raise InputError(
                f"The group {self._groups[empty[0]]!r} has no values in these genes. Drop its rows, or "
                "choose other genes."
            )
        gene, pin = combine(self.gene[spots]), combine(self._pin[spots])
        model = FullModel(log2 if rows.all() else log2[:, rows], gene, pin, self._experiment.within(rows))
        if with_gene(self._experiment.name) in model.lost or RESIDUAL in model.lost:
            raise InputError(
                f"No group of {self._experiment.name!r} has replicates, so its effects on genes cannot be "
                "told from noise. Add samples, or name replicate spots with replicates=."
            )
        return model
