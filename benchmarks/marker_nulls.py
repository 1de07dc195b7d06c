"""False markers: in cell types that are split at random, and against donors. --quick is a smoke run."""

import sys

import anndata as ad
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import pyquantbio as pqb
from benchmarks.marker_ranking import DATA

N_GENES, N_PLANTED, N_SHARED = 2000, 60, 600
# The selection does not depend on the lines, and two are quicker than nine.
LINES = (0.05, 0.95)
# Donors; cells of each donor in the type of interest and in its relative; whether types share their donors.
DESIGNS = [(3, 50, 50, True), (6, 50, 50, True), (6, 200, 8, True), (6, 8, 200, True), (4, 50, 50, False)]


def split_at_random(study: str, cell_type: str, n_clusters: int, seed: int) -> float:
    """Markers for each cluster, among the study's other cell types."""
    cells = ad.read_h5ad(DATA / study / "counts.h5ad")
    parts = np.random.default_rng(seed).integers(n_clusters, size=cells.n_obs).astype(str)
    types = cells.obs["cell_type"].astype(str)
    cells.obs["cluster"] = types.where(types != cell_type, parts)
    pqb.tl.rank_markers(cells, "cluster", quantiles=LINES)
    return np.mean([pqb.get.markers(cells, group=part)["marker"].sum() for part in np.unique(parts)])


def cells_of_donors(n_donors: int, own: int, relative: int, shared_donors: bool, seed: int) -> AnnData:
    """Type a has some genes fourfold, and shares others with b that c lacks: the hardest null."""
    random = np.random.default_rng(seed)
    rates = np.tile(random.lognormal(-1, 1.2, N_GENES), (3, 1))
    rates[0, :N_PLANTED] *= 4
    rates[2, N_PLANTED : N_PLANTED + N_SHARED] /= 10
    rates[1:, -200:] += (rates[0].sum() - rates[1:].sum(axis=1, keepdims=True)) / 200  # equal totals
    unit = np.repeat(np.arange(3 * n_donors), random.poisson(np.tile([own, relative, 50], n_donors)))
    donor, kind = unit // 3 if shared_donors else unit, unit % 3
    rates = rates[kind] * random.lognormal(0, 0.3, (3 * n_donors, N_GENES))[donor]
    rates *= random.lognormal(0, 0.3, (3 * n_donors, N_GENES))[unit] * random.gamma(2, 0.5, rates.shape)
    obs = pd.DataFrame({"type": np.array(list("abc"))[kind], "donor": donor.astype(str)}).rename(index=str)
    return AnnData(sparse.csr_matrix(random.poisson(rates)), obs=obs)


def against_donors(design: tuple[int, int, int, bool], seed: int) -> list[float]:
    cells = cells_of_donors(*design, seed)
    found = pqb.tl.markers(cells, "type", group="a", random="donor", quantiles=LINES, se="none").var
    called = found["qvalue"].to_numpy() < 0.05
    null = found["pvalue"][N_PLANTED : N_PLANTED + N_SHARED].dropna()
    return [(null < 0.05).mean(), called[N_PLANTED:].sum() / max(called.sum(), 1), called[:N_PLANTED].mean()]


def main(quick: bool) -> None:
    print("| Split at random | Markers for each of 2 clusters | of 5 clusters |\n|---|---|---|")
    for study, cell_type in [("pbmc3k", "B"), ("baron_human", "beta"), ("kang_ifnb", "CD14 Mono")][
        : 1 if quick else 3
    ]:
        means = [split_at_random(study, cell_type, n_clusters, seed=n_clusters) for n_clusters in (2, 5)]
        print(f"| {study}, {cell_type} | {means[0]:.1f} | {means[1]:.1f} |")
    print("\n| Donors | Cells of a donor in the type, and in its relative | Null p < 0.05 | FDR | Power |")
    print("|---" * 5 + "|")
    for design in DESIGNS:
        means = np.mean([against_donors(design, seed) for seed in range(1 if quick else 10)], axis=0)
        donors = f"{design[0]}{'' if design[3] else ' for each type'}"
        print(f"| {donors} | {design[1]}, {design[2]} | {means[0]:.3f} | {means[1]:.3f} | {means[2]:.2f} |")


if __name__ == "__main__":
    main("--quick" in sys.argv)
