"""The test of every set, for one contrast."""

import numpy as np
import pandas as pd
from scipy import sparse

from pyquantbio import bridge
from pyquantbio._methods.gene_sets.evidence import Evidence
from pyquantbio.stats.arrays import Codes

_IN_R = {
    "camera": "sets_camera",
    "fry": "sets_fry",
    "cameraPR": "sets_camera_of_t",
    "cameraPR on ranks": "sets_camera_of_ranks",
}


def sets_to_test(
    members: sparse.csc_matrix, evidence: Evidence, min_size: int, max_size: int | None
) -> tuple[Codes, sparse.csc_matrix]:
    """The places of the sets of a fitting size among the genes that were tested, and those genes by them."""
    among = members.tocsr()[evidence.genes].tocsc()
    # A competitive test needs genes outside the set.
    largest = len(evidence.genes) - (evidence.test != "fry")
    sizes = np.diff(among.indptr)
    kept = np.flatnonzero(
        (sizes >= min_size) & (sizes <= min(largest, max_size or largest)) & (len(evidence.genes) >= 3)
    )
    return kept, among[:, kept]


def table_of(evidence: Evidence, among: sparse.csc_matrix) -> pd.DataFrame:
    """limma's table, with a row for each column of `among`."""
    index = {"genes": among.indices + 1, "sizes": np.diff(among.indptr)}
    found = bridge.call(_IN_R[evidence.test], index=index, **evidence.arguments)
    table = pd.DataFrame(found).astype({"NGenes": int})
    if evidence.test == "cameraPR on ranks":
        table["Direction"] = table["Direction"].map({"Up": "More", "Down": "Less"})
    return table
