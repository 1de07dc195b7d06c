"""The leukemia study of Golub et al. 1999."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._record import steps

# multtest has only ALL and AML. These patients' numbers are from Bioconductor's golubEsets.
_T_CELL_PATIENTS = (2, 3, 6, 9, 10, 11, 14, 23)
_FLOOR, _CEILING = np.log2(100), np.log2(16_000)


def golub() -> AnnData:
    """The 38 training samples of Golub et al. (1999), from the R package multtest.

    These are one-colour Affymetrix Hu6800 arrays, filtered to 3,051 probe sets, with intensities limited
    to between 100 and 16,000. multtest scales each array to a variance of 1, which leaves effects without
    a unit. Every array reaches both limits, so the scaling is undone exactly here.

    Returns
    -------
    A samples object with

    ``X``
        log2 intensities, each array shifted to the same mean.
    ``obs["leukemia"]``
        ``ALL`` (27 patients) or ``AML`` (11).
    ``obs["subtype"]``
        ``B-cell ALL`` (19), ``T-cell ALL`` (8) or ``AML``.
    ``var["id"]``, ``var["name"]``
        The probe set and its description.
    """
    loaded = bridge.call("golub_data")
    scaled = np.ascontiguousarray(loaded["values"].T)
    log2 = scaled * (_CEILING - _FLOOR) / np.ptp(scaled, axis=1, keepdims=True)
    log2 += _FLOOR - log2.min(axis=1).mean()

    patients = np.arange(1, len(log2) + 1)
    is_aml = loaded["is_aml"] == 1
    lineage = np.where(np.isin(patients, _T_CELL_PATIENTS), "T-cell ALL", "B-cell ALL")
    obs = pd.DataFrame(
        {"leukemia": np.where(is_aml, "AML", "ALL"), "subtype": np.where(is_aml, "AML", lineage)},
        index=[f"patient_{number}" for number in patients],
        dtype="category",
    )
    var = pd.DataFrame({"id": loaded["id"], "name": loaded["name"]}, index=loaded["id"])
    adata = AnnData(log2, obs=obs, var=var)
    steps.commit(adata, "golub", params={}, writes={}, versions=bridge.versions("multtest"))
    return adata
