# %% [markdown]
# # From RNA-seq counts to a gene list
#
# This is the analysis of Law et al. (2016, F1000Research 5:1408), with the numbers that the paper prints.
# Sheridan et al. (2015) sorted mouse mammary cells into basal cells, luminal progenitors (LP) and mature
# luminal cells (ML), and sequenced three samples of each on three lanes.
#
# The counts are those of GEO series GSE63310, and do not come with pyquantbio. Put them in a folder
# `law_mammary`, inside the one that `PYQUANTBIO_DATA` names: `counts.tsv.gz` with a row for each gene and a
# column for each sample, and `samples.tsv` with the columns `sample`, `group` and `lane`.

# %%
import os
from pathlib import Path

import pandas as pd

import pyquantbio as pqb

folder = Path(os.environ.get("PYQUANTBIO_DATA", ".")) / "law_mammary"
adata = pqb.io.read_matrix(folder / "counts.tsv.gz", scale="counts", samples=folder / "samples.tsv")
adata.obs

# %% [markdown]
# ## The test
#
# `tl.limma` filters the genes, scales the libraries by TMM, and runs voom and limma. The paper keeps the
# genes above one count per million in three samples or more. Without `genes=`, edgeR's `filterByExpr` would
# choose them. The formula and the contrasts are written as in R. The span of 0.5 was voom's default at the
# time, and limma now chooses its own.

# %%
counts = adata.layers["counts"]
expressed = (1e6 * counts / counts.sum(axis=1, keepdims=True) > 1).sum(axis=0) >= 3
contrasts = {
    "BasalvsLP": "groupBasal - groupLP",
    "BasalvsML": "groupBasal - groupML",
    "LPvsML": "groupLP - groupML",
}
paper = {"design": "~ 0 + group + lane", "contrasts": contrasts, "genes": expressed, "voom_span": 0.5}
pqb.tl.limma(adata, **paper)
fit = adata.uns["limma"]
assert fit["n_expressed"] == 14_165
fit["samples"]

# %% [markdown]
# The cell types are so unlike that over half of the genes differ between basal and luminal cells, at a false
# discovery rate of 5%.

# %%
changed = pd.DataFrame({"down": fit["down"], "up": fit["up"]}, index=fit["contrasts"])
assert changed.to_numpy().tolist() == [[4127, 4298], [4338, 4172], [2895, 2445]]
changed

# %% [markdown]
# ## Only the large changes
#
# `lfc=1` asks for evidence of a change beyond twofold, with limma's `treat`. Unlike a cut on the estimated
# fold change, this keeps the false discovery rate.

# %%
pqb.tl.limma(adata, **paper, lfc=1, key_added="twofold")
assert adata.uns["twofold"]["down"].tolist() == [1417, 1512, 203]
assert adata.uns["twofold"]["up"].tolist() == [1718, 1758, 182]
top = pqb.get.results(adata, "twofold", contrast="BasalvsLP").head(6)
assert top.index.tolist() == ["12759", "53624", "242505", "67451", "228543", "70350"]
top

# %%
pqb.pl.volcano(adata, "twofold", contrast="BasalvsLP")

# %% [markdown]
# ## Check it
#
# A separate R process starts again from the counts and the sample table, with stock edgeR and limma.

# %%
agreement = pqb.crosscheck.replay(adata)
assert (agreement["status"] == "agrees").all()
agreement
