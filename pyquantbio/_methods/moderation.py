"""Sharing the error variance across genes, with limma's ``squeezeVar`` (Smyth 2004)."""

from dataclasses import dataclass

import numpy as np

from pyquantbio import bridge
from pyquantbio.stats.arrays import Floats


@dataclass(frozen=True)
class Moderated:
    """Each gene's posterior `variance` with its `df`, and the prior. With a trend, `var_prior` varies."""

    variance: Floats
    df: Floats
    df_prior: float
    var_prior: Floats


def moderated(variances: Floats, df: Floats, level: Floats | None = None) -> Moderated:
    """Shrink the variances that are not NaN towards their prior, which follows `level` if that is given."""
    known = ~np.isnan(variances)
    variance, var_prior = np.full((2, len(known)), np.nan)
    if not known.any():
        return Moderated(variance, variance, np.nan, var_prior)
    covariate = None if level is None else level[known]
    squeezed = bridge.call("moderate_variances", variances=variances[known], df=df[known], level=covariate)
    variance[known], var_prior[known] = squeezed["var.post"], squeezed["var.prior"]
    df_prior = float(squeezed["df.prior"][0])
    # As in limma's eBayes, the prior cannot know more than all the genes together.
    return Moderated(variance, np.minimum(df + df_prior, df[known].sum()), df_prior, var_prior)
