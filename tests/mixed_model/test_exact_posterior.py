"""The sampler against the same posterior, computed from the covariance matrix of all values at once."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import pyquantbio as pqb

N_GENES = 7


def study(kind, rng):
    """A small, untidy experiment: unequal replicate spots on several pins, and a fifth missing."""
    if kind == "one colour":
        obs = pd.DataFrame({"target": list("aaaabbbbcc"), "donor": list("1122334456")})
    else:
        targets = "abbccaacba" if kind == "loop" else "rarabrrbcrrc"
        obs = pd.DataFrame({"target": list(targets), "array": np.arange(len(targets)) // 2})
        obs["dye"] = np.resize(["Cy3", "Cy5"], len(obs))
    gene = np.repeat(np.arange(N_GENES), [1, 2, 2, 2, 3, 1, 2])
    var = pd.DataFrame({"id": gene, "block": np.arange(len(gene)) % 4})
    values = 8 + rng.normal(0, 0.5, (len(obs), len(gene))) + rng.normal(0, 0.5, 4)[var["block"]]
    for _, column in obs.items():
        codes = pd.factorize(column)[0]
        values += (rng.normal(0, 0.5, (len(obs), 1)) + rng.normal(0, 0.7, (len(obs), N_GENES)))[codes][
            :, gene
        ]
    values[:, 2:-2][rng.random(values[:, 2:-2].shape) < 0.2] = np.nan
    return ad.AnnData(values, obs=obs.rename(index=str), var=var.rename(index=str))


class DensePosterior:
    def __init__(self, adata, interaction):
        facts = adata.uns["mixed_model"]
        row, spot = np.nonzero(~np.isnan(adata.X))
        long = adata.obs.iloc[row].reset_index(drop=True)
        long = long.assign(gene=adata.var["id"].to_numpy()[spot], pin=adata.var["block"].to_numpy()[spot])
        long["array"] = long.get("array", row)
        self.y, self.scale, self.names = (
            adata.X[row, spot],
            facts["prior_scale"],
            list(facts["variance"].index),
        )

        n_groups, genes = len(facts["groups"]), np.eye(N_GENES)[long["gene"]]
        groups = (long["target"].to_numpy()[:, None] == facts["groups"]).astype(float)
        modelled = groups.sum(axis=1, keepdims=True)
        self.combinations = (genes[:, :, None] * groups[:, None, :]).reshape(len(row), -1)
        by_gene, by_group = (linalg.null_space(np.ones((1, size))) for size in (N_GENES, n_groups))
        # Each block of fixed columns, with the map from its coefficients to the reported effects.
        self.fixed = {"mean": (modelled, np.eye(1)), "gene": (genes * modelled, by_gene)}
        if "target" not in self.names:
            self.fixed["target"] = groups, by_group
        if interaction == "fixed":
            self.fixed["gene:target"] = self.combinations, np.kron(by_gene, by_group)
        reference = [genes * (1 - modelled)] if not modelled.all() else []
        self.x = np.hstack([columns @ coding for columns, coding in self.fixed.values()] + reference)

        def kernel(name):
            if name == "residual":
                return np.eye(len(row))
            same = np.all([long[[part]].to_numpy() == long[part].to_numpy() for part in name.split(":")], 0)
            return same * (modelled * modelled.T if "target" in name else 1.0)

        self.kernels = np.array([kernel(name) for name in self.names])

    def at(self, log_sds):
        """The log density, and the effects' conditional means and variances."""
        variances = np.exp(2 * log_sds)
        root = linalg.cholesky(np.tensordot(variances, self.kernels, 1), lower=True)
        white = linalg.solve_triangular(
            root, np.column_stack([self.y, self.x, self.combinations]), lower=True
        )
        y, x, combinations = np.split(white, [1, 1 + self.x.shape[1]], axis=1)
        covariance = np.linalg.inv(x.T @ x)
        beta = covariance @ x.T @ y[:, 0]
        left = y[:, 0] - x @ beta
        density = -np.log(root.diagonal()).sum() + (np.linalg.slogdet(covariance)[1] - left @ left) / 2
        density += (log_sds - 2.5 * np.log(1 + variances / self.scale**2 / 4)).sum()

        coding = linalg.block_diag(*(coding for _, coding in self.fixed.values()))
        used = slice(coding.shape[1])
        mean, variance = coding @ beta[used], np.diag(coding @ covariance[used, used] @ coding.T)
        if "gene:target" in self.names:
            own = variances[self.names.index("gene:target")]
            known = np.diag(combinations.T @ (combinations - x @ covariance @ (x.T @ combinations)))
            mean, variance = (
                np.append(mean, own * combinations.T @ left),
                np.append(variance, own - own**2 * known),
            )
        return density, mean, variance


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("loop", {}),
        ("loop", {"treatment": "random"}),
        ("loop", {"interaction": "fixed"}),
        ("reference", {}),
        ("one colour", {"random": ["donor"]}),
    ],
)
def test_the_draws_follow_the_exact_posterior(kind, options):
    rng = np.random.default_rng(5)
    adata = study(kind, rng)
    pqb.tl.mixed_model(adata, "target", genes=adata.var_names, replicates="id", draws=700, rng=1, **options)
    facts = adata.uns["mixed_model"]
    assert "pin" in facts["variance"].index
    exact = DensePosterior(adata, options.get("interaction"))

    # Importance sampling: the draws only place the proposal, and the weights would undo any error in them.
    drawn = np.log(np.concatenate(facts["draws"])) / 2
    proposal = stats.multivariate_t(drawn.mean(axis=0), np.cov(drawn.T), df=6, seed=rng)
    points = proposal.rvs(4000)
    density, means, variances = (np.array(part) for part in zip(*map(exact.at, points), strict=True))
    weights = np.exp(density - density.max() - proposal.logpdf(points))
    weights /= weights.sum()
    assert 1 / (weights @ weights) > 500

    for share in (0.1, 0.5, 0.9):
        below = weights @ (points < np.quantile(drawn, share, axis=0))
        error = np.sqrt(share * (1 - share) * (weights @ weights + 1 / facts["variance"]["ess"].to_numpy()))
        assert (np.abs(below - share) < 4 * error).all()

    genes, fixed = adata.varm["mixed_model"].drop_duplicates("gene"), facts["fixed_effects"]

    def ours(of_fixed, of_genes, sd):
        interaction = pqb.get.gene_effects(adata, sd=sd).to_numpy().ravel()
        return np.concatenate([fixed[of_fixed][:1], genes[of_genes], fixed[of_fixed][1:], interaction])

    mean = weights @ means
    sd = np.sqrt(weights @ (means**2 + variances) - mean**2)
    assert (np.abs(ours("mean", "effect", False) - mean) < 0.15 * sd).all()
    np.testing.assert_allclose(ours("sd", "sd", True)[1:], sd[1:], rtol=0.1)
    # The dye gives the overall mean such heavy tails that only its interval is known well.
    ends = fixed.loc["mean", ["lower", "upper"]].to_numpy(float)
    below = weights @ stats.norm.cdf(ends, means[:, :1], np.sqrt(variances[:, :1]))
    np.testing.assert_allclose(below, [0.025, 0.975], atol=0.02)
