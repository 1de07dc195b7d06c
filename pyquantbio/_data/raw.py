"""Telling unnormalised scanner data by their values, which outlast any record of steps."""

import numpy as np
from anndata import AnnData

from pyquantbio._data import values
from pyquantbio._record import steps

_SPOTS_TO_JUDGE = 2000


def is_raw(adata: AnnData, layer: str | None = None) -> bool:
    """Whether the values are still log2 of the scanner's foreground, with no `pp.normalize` run."""
    if "foreground" not in adata.layers or steps.find(adata, "normalize"):
        return False
    spots = slice(None, None, max(1, adata.n_vars // _SPOTS_TO_JUDGE))
    foreground, logs = (
        values.dense(each[:, spots]) for each in (adata.layers["foreground"], values.matrix(adata, layer))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return not (np.abs(logs - np.log2(foreground)) > 1e-5).any()
