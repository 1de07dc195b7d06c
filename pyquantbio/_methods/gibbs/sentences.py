"""The full model and the clustering that follows it, for a methods paragraph."""

from pyquantbio._results.wording import count

SENTENCES = {
    "mixed_model": lambda p: (
        f"The full mixed model of Zou, Yang and Zhu 2006 was fitted to {count(p['n_genes'], 'gene')} by "
        f"Gibbs sampling, with {p['chains']} chains and seed {p['seed']}."
    ),
    "cluster_samples": lambda p: (
        f"Samples were clustered on {count(p['n_genes'], 'gene')} by Pearson distance and average linkage, "
        f"and the tree was cut into {count(p['n_clusters'], 'cluster')}."
    ),
}
