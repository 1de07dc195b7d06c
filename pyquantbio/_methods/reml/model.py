"""The fit and the tests of all genes, on arrays. Other methods that need p-values start here."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pyquantbio._methods.moderation import moderated
from pyquantbio._methods.reml.genes import WeightedGenes
from pyquantbio._runtime.parallel import one_blas_thread
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.reml.criterion import Prior
from pyquantbio.stats.reml.fit import GeneTests, OwnFit, own_fit, tested
from pyquantbio.stats.reml.prior import GENES_FOR_A_TREND, with_split_prior

# limma's prior may have infinite degrees of freedom. This many give the same variance to six digits.
_MOST_PRIOR_DF = 1e7


@dataclass(frozen=True)
class Fitted:
    """`obstacle` says why a gene could not be fitted, or is missing. Such a gene's `tests` are NaN."""

    own: OwnFit
    prior: Prior
    tests: GeneTests
    obstacle: pd.Categorical


def fit_genes(
    genes: WeightedGenes,
    vectors: Floats,
    joint: Floats | None,
    *,
    moderate: bool,
    own_part: Floats | None = None,
    term_of: Codes | None = None,
) -> Fitted:
    """Test each column of `vectors`, coefficients by contrasts, and the columns of `joint` together.

    `own_part`, genes by coefficients, is added to each of `vectors`, so that genes can differ in what they
    are asked. `term_of` is as in `own_fit`. By default the variance of the fixed terms is not asked for.
    """
    own_part = np.broadcast_to(0.0, (len(genes), len(vectors))) if own_part is None else own_part
    term_of = np.full(genes.layout.n_fixed, -1) if term_of is None else term_of
    # The prior chooses between a gene's maxima anyway, and looking for a second one triples the time.
    own = genes.each(partial(own_fit, term_of=term_of, thorough=not moderate), description="Fitting genes")
    obstacle = first_that_holds(
        {
            "no values": own.n_values == 0,
            "no error left": own.df == 0,
            "constant": own.constant,
            "no residual variation": own.exact,
        }
    )
    usable = obstacle.isna()
    if not usable.any():
        raise InputError(f"No gene can be tested ({obstacle[0]}). Check the values and the design.")
    prior = _prior(genes, own, usable) if moderate else Prior.flat(*own.splits.shape)
    test = partial(tested, vectors=vectors, joint=joint)
    tests = genes.each(test, own.splits, prior, own_part, description="Testing genes")
    for figures in (tests.estimate, tests.se, tests.df, tests.f, tests.df_num, tests.df_den):
        figures[~usable] = np.nan
    if moderate:  # as in limma, the prior cannot know more than all the genes together
        most = own.df[usable].sum()
        tests = replace(tests, df=np.minimum(tests.df, most), df_den=np.minimum(tests.df_den, most))
    return Fitted(own, prior, tests, obstacle)


def first_that_holds(cases: dict[str, Mask]) -> pd.Categorical:
    """For each gene, the name of the first of the `cases` that it is in."""
    return pd.Categorical.from_codes(np.select(list(cases.values()), range(len(cases)), -1), list(cases))


def trend_of(genes: WeightedGenes, usable: Mask) -> Floats | None:
    """What the prior of the size follows. Nothing without random terms, as in limma's default."""
    return genes.level if genes.layout.terms and usable.sum() >= GENES_FOR_A_TREND else None


def _prior(genes: WeightedGenes, own: OwnFit, usable: Mask) -> Prior:
    size = moderated(np.where(usable, own.size, np.nan), own.size_df, trend_of(genes, usable))
    prior = Prior.flat(*own.splits.shape)
    prior.df[usable], prior.variance[usable] = min(size.df_prior, _MOST_PRIOR_DF), size.var_prior[usable]
    if not genes.layout.terms:
        return prior
    with one_blas_thread():
        return with_split_prior(genes.layout, genes.values, genes.weights, genes.level, own.splits, prior)
