"""What the benchmarks of the mixed model share."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import pyquantbio as pqb

DATA = Path(os.environ.get("PYQUANTBIO_DATA", "../shared/data"))


def shock() -> AnnData:
    """Blood of 11 patients at three times, with the counts in X."""
    study = pqb.io.read_matrix(
        DATA / "shock_longitudinal/counts.tsv.gz", scale="counts", samples="samples.tsv"
    )
    return AnnData(study.layers["counts"], obs=study.obs, var=study.var)


def pydeseq2_seconds(samples: AnnData, design: str, contrast: list[str]) -> float:
    """From counts to a table, on every core. A first run on a few genes starts its workers."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    counts = pd.DataFrame(np.asarray(samples.X, int), samples.obs_names, samples.var_names)
    for genes in (counts.iloc[:, :20], counts):
        started = time.perf_counter()
        fit = DeseqDataSet(counts=genes, metadata=samples.obs, design=design, quiet=True)
        fit.deseq2()
        DeseqStats(fit, contrast=contrast, quiet=True).summary()
    return time.perf_counter() - started
