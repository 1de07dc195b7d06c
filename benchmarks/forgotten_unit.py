"""How often the guard against a forgotten unit stops a test, beside the harm that the test would do.

python -m benchmarks.forgotten_unit [--quick]
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import stats

from pyquantbio._design import Request, build
from pyquantbio._design.units import check_no_forgotten_unit
from pyquantbio.errors import InputError

DATA = Path(os.environ.get("PYQUANTBIO_DATA", "../shared/data"))
N_STUDIES, N_GENES = 5 if "--quick" in sys.argv else 100, 500

Draw = Callable[[np.random.Generator], ad.AnnData]


def simulated(
    donors: str, conditions: str, size: int, donor_sd: float, sample_sd: float, rng: np.random.Generator
) -> ad.AnnData:
    """`size` rows for each sample, with a noise of 1. The donors' column is called x."""
    donor = np.array(list(donors)).astype(int)
    effects = rng.normal(0, donor_sd, (10, N_GENES))[donor] + rng.normal(0, sample_sd, (len(donor), N_GENES))
    obs = pd.DataFrame({"x": donor.repeat(size), "condition": np.repeat(list(conditions), size)})
    values = effects.repeat(size, axis=0) + rng.normal(8, 1, (len(obs), N_GENES))
    return ad.AnnData(values, obs=obs.rename(index=str))


def yeast(logs: np.ndarray, batches: str, rng: np.random.Generator) -> ad.AnnData:
    """Real wild-type cultures, with conditions and batches that mean nothing."""
    obs = pd.DataFrame({"x": list(batches * 2), "condition": np.repeat(["a", "b"], len(batches))})
    return ad.AnnData(logs[rng.choice(len(logs), len(obs), replace=False)], obs=obs.rename(index=str))


def yeast_logs() -> np.ndarray:
    samples = pd.read_csv(DATA / "schurch_yeast" / "samples.tsv", sep="\t", index_col=0)
    clean = samples.index[(samples["condition"] == "WT") & ~samples["bad_replicate"]]
    counts = pd.read_csv(DATA / "schurch_yeast" / "counts.tsv.gz", sep="\t", index_col=0)[clean]
    counts = counts[counts.min(axis=1) >= 10].iloc[::10]
    return np.log2(counts / counts.sum()).to_numpy().T


def row(name: str, draw: Draw) -> str:
    rng, stops, shares = np.random.default_rng(0), 0, []
    for _ in range(N_STUDIES):
        study = draw(rng)
        is_b = (study.obs["condition"] == "b").to_numpy()
        shares.append(np.mean(stats.ttest_ind(study.X[is_b], study.X[~is_b]).pvalue < 0.05))
        try:
            check_no_forgotten_unit(study.obs, build(study.obs, Request("condition")), study.X)
        except InputError:
            stops += 1
    return f"| {name} | {np.mean(shares):.2f} | {stops / N_STUDIES:.0%} |"


def main() -> None:
    logs = yeast_logs()
    studies: dict[str, Draw] = {
        "3 against 3 donors, 30 rows each": partial(simulated, "123456", "aaabbb", 30, 0.5, 0),
        "The same, numbered within each group": partial(simulated, "123123", "aaabbb", 30, 0, 0.5),
        "The same, with one donor in both groups": partial(simulated, "123345", "aaabbb", 30, 0.5, 0),
        "1 against 4 donors, 30 rows each": partial(simulated, "12345", "abbbb", 30, 0.5, 0),
        "3 paired donors who respond differently": partial(simulated, "123123", "aaabbb", 30, 0.5, 0.5),
        "4 against 4 donors, 2 rows each": partial(simulated, "12345678", "aaaabbbb", 2, 1, 0),
        "The same, with donors that differ little": partial(simulated, "12345678", "aaaabbbb", 2, 0.5, 0),
        "3 paired donors who respond alike": partial(simulated, "123123", "aaabbb", 30, 0.5, 0),
        "3 against 3 donors who do not differ": partial(simulated, "123456", "aaabbb", 30, 0, 0),
        "Yeast, 3 against 3, meaningless batches": partial(yeast, logs, "112"),
        "Yeast, 6 against 6, meaningless batches": partial(yeast, logs, "112233"),
    }
    print("| Study | p < 0.05 if the column is ignored | Stopped |\n|---|---|---|")
    for name, draw in studies.items():
        print(row(name, draw), flush=True)


if __name__ == "__main__":
    main()
