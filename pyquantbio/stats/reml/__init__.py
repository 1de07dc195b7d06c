"""A linear mixed model for each gene, by restricted maximum likelihood (REML), on plain arrays.

A gene's values are y = Xb + Z_1 u_1 + ... + Z_K u_K + e, with precision weights W, and

    Var(y) = s2 V,    V = W^-1 + g_1 Z_1 Z_1' + ... + g_K Z_K Z_K',
    P = V^-1 - V^-1 X (X' V^-1 X)^-1 X' V^-1,

where s2 is the residual's variance and g_k, a *ratio*, is term k's variance over s2. Genes are the first
axis of every array. The files build on each other in this order:

- `layout`: the design, arranged so that most of the equations fall into small blocks.
- `products`: each gene's weighted sums of products, after which the rows are not needed.
- `equations`: the mixed-model equations at given ratios, and the traces that derivatives need.
- `criterion`: the restricted likelihood, with or without a prior, and its derivatives.
- `search`: Newton's method for all genes at once.
- `hypotheses`: contrasts and F tests, with Satterthwaite's degrees of freedom.
- `outliers`: the terms whose variance in a gene is too large for the prior.
- `prior`: what the genes have in common.
- `shares`: how much of the variance each term explains.
- `fit`: all of this for a batch of genes.
"""
