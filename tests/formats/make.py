"""Writes the sample files of the current format. Run it once, when the format version is raised."""

from pathlib import Path

import pyquantbio as pqb
from pyquantbio._record.history import FORMAT_VERSION

samples = pqb.datasets.simulate_tissues(n_spots=150, n_tissues=3, n_markers=3, n_depleted=1)
pqb.pp.normalize(samples)
comparisons = pqb.tl.markers(samples, group="cartilage")
pqb.tl.baselines(comparisons)
pqb.pp.remove_effects(samples)
pqb.tl.rank_markers(samples, "target")
pqb.tl.limma(samples, "target", group="kidney", reference="cartilage")
pqb.tl.henderson(samples, "target", weights="arrays", moderate=False)
pqb.tl.mixed_model(samples, "target", genes=20, chains=2, draws=50, rng=0)
pqb.tl.cluster_samples(samples, genes=20, n_clusters=2, truth="target")

cells = pqb.datasets.simulate_counts(
    n_genes=150, n_donors=3, paired=True, n_cells=30, n_cell_types=2, depth=300, rng=0
)
pqb.tl.rank_markers(cells, "cell_type", random="donor")
pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
pqb.tl.gene_sets(cells, "reml", {"up": cells.var_names[cells.var["true_log2fc"] > 0]})

for kind, adata in {"samples": samples, "comparisons": comparisons, "cells": cells}.items():
    adata.write_h5ad(Path(__file__).with_name(f"{FORMAT_VERSION}_{kind}.h5ad"), compression="gzip")
