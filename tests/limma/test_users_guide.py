"""Each call in the manual's table of designs, beside stock R and beside the replay."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from limma_support import R_TABLES, arrays, assert_equals_stock, slides, with_effect_of
from support import stock_r

import pyquantbio as pqb

MANUAL = (Path(__file__).parents[2] / "docs" / "limma.md").read_text()
CALLS = dict(re.findall(r"^\| [\d.]+ \| (.*?) \| `(.*)` \|$", MANUAL, re.M))
N_GENES = 60


def one_colour():
    obs = pd.DataFrame(
        {
            "strain": pd.Categorical(["wt"] * 12 + ["mu"] * 12, ["wt", "mu"]),
            "treatment": ["C", "T"] * 12,
            "sibship": [f"s{number:02}" for number in np.arange(24) // 2],
            "target": list("ABC") * 8,
            "stage": pd.Categorical(["h0", "h6", "h24"] * 8, ["h0", "h6", "h24"]),
            "batch": list("pqrs" * 6),
            "time": np.tile(np.arange(12) ** 1.5, 2),
        }
    ).drop(index=[5])
    adata = with_effect_of(arrays(obs, N_GENES), "sibship", 0.1)
    adata.X[0] += np.random.default_rng(2).normal(0, 0.5, N_GENES)
    return adata


def common_reference():
    return slides([("Ref", name)[:: 1 if n % 4 else -1] for n, name in enumerate("ABCABCABC")], N_GENES)


def direct():
    adata = slides([("wt", "mu"), ("mu", "wt")] * 4, N_GENES)
    adata.obs["mouse"] = adata.obs["target"] + (np.arange(16) // 4).astype(str)
    adata.var["id"] = np.tile(np.arange(N_GENES // 2), 2).astype(str)
    return adata


def unlinked():
    pairs = [(f"{strain}.young", f"{strain}.old") for strain in ("wt", "mu")]
    return with_effect_of(slides([*pairs, *pairs, *(pair[::-1] for pair in pairs)], N_GENES), "array")


def counts(**options):
    return lambda: pqb.datasets.simulate_counts(n_genes=120, rng=0, **options)


MEANS = "design <- model.matrix(~ 0 + f); colnames(design) <- levels(f)"
COMBINED = f'f <- factor(paste(strain, treatment, sep = ".")); {MEANS}'
SWAPS = 'design <- modelMatrix(targets, ref = "wt")'
REFERENCE = 'fit <- lmFit(MA, modelMatrix(targets, ref = "Ref"))'
VOOM = "design <- model.matrix(~condition); y <- filtered(x, design)"
IN_R = {
    "Two groups": (one_colour, "tables(eBayes(lmFit(x, model.matrix(~strain))), 2)"),
    "Several groups, with their F": (
        one_colour,
        f"f <- factor(target); {MEANS}; tables(contrasted(lmFit(x, design), B - A, C - B, C - A))",
    ),
    "Paired samples": (one_colour, "tables(eBayes(lmFit(x, model.matrix(~ treatment + sibship))), 2)"),
    "Blocks": (one_colour, "tables(eBayes(lmFit(x, model.matrix(~ batch + target))), list(5:6))"),
    "A factorial, as one factor": (
        one_colour,
        f"{COMBINED}; tables(contrasted(lmFit(x, design), wt.T - wt.C, mu.T - mu.C - wt.T + wt.C))",
    ),
    "A nested interaction": (
        one_colour,
        "tables(eBayes(contrasts.fit(lmFit(x, model.matrix(~ strain / treatment)), c(0, 0, -1, 1))))",
    ),
    "The classic interaction": (
        one_colour,
        "tables(eBayes(lmFit(x, model.matrix(~ strain * treatment))), 4)",
    ),
    "Replicated time points": (
        one_colour,
        f"""f <- interaction(strain, stage); {MEANS}
        tables(contrasted(lmFit(x, design), wt.h6 - wt.h0, wt.h24 - wt.h6))""",
    ),
    "Many time points": (
        one_colour,
        "X <- ns(time, df = 5); tables(eBayes(lmFit(x, model.matrix(~ strain * X))), list(8:12))",
    ),
    "Within and between subjects": (
        one_colour,
        f"""{COMBINED}; rho <- duplicateCorrelation(x, design, block = sibship)$consensus
        tables(contrasted(lmFit(x, design, block = sibship, correlation = rho), mu.C - wt.C, wt.T - wt.C))""",
    ),
    "Two groups and a common reference": (common_reference, f"{REFERENCE}; tables(contrasted(fit, B - A))"),
    "Several groups and a common reference": (
        common_reference,
        f"{REFERENCE}; tables(contrasted(fit, B - A, C - B, C - A))",
    ),
    "Replicate arrays, with or without dye swaps": (direct, f"{SWAPS}; tables(eBayes(lmFit(MA, design)))"),
    "A dye effect": (direct, f"{SWAPS}; tables(eBayes(lmFit(MA, cbind(1, design))), 2)"),
    "The test of that dye effect": (direct, f"{SWAPS}; tables(eBayes(lmFit(MA, cbind(1, design))), 1)"),
    "Technical replicates": (
        direct,
        f"""{SWAPS}; pair <- rep(1:4, each = 2); rho <- duplicateCorrelation(MA, design, block = pair)$cor
        tables(eBayes(lmFit(MA, design, block = pair, correlation = rho)))""",
    ),
    "Separate channels": (
        unlinked,
        f"""f <- factor(target); {MEANS}; rho <- intraspotCorrelation(MA, design)$consensus
        tables(contrasted(lmscFit(MA, design, rho), mu.young - wt.young))""",
    ),
    "Array quality weights": (
        one_colour,
        "d <- model.matrix(~strain); tables(eBayes(lmFit(x, d, weights = arrayWeights(x, d))), 2)",
    ),
    "limma-trend": (
        counts(),
        f"{VOOM}; tables(eBayes(lmFit(cpm(y, log = TRUE, prior.count = 3), design), trend = TRUE), 2)",
    ),
    "voom": (counts(), f"{VOOM}; tables(eBayes(lmFit(voom(y, design))), 2)"),
    "A least fold change": (counts(), f"{VOOM}; tables(treat(lmFit(voom(y, design)), lfc = 0.263), 2)"),
    "voom with sample quality weights": (
        counts(),
        f"{VOOM}; tables(eBayes(lmFit(voomWithQualityWeights(y, design))), 2)",
    ),
    "Duplicate spots": (
        direct,
        f"""{SWAPS}; half <- nrow(MA) / 2; rho <- duplicateCorrelation(MA, design, 2, half)$consensus
        tables(eBayes(lmFit(MA, design, ndups = 2, spacing = half, correlation = rho)))""",
    ),
    "voom with repeated samples": (
        counts(n_replicates=2),
        f"""{VOOM}; rho <- duplicateCorrelation(voom(y, design), design, block = donor)$consensus
        v <- voom(y, design, block = donor, correlation = rho)
        rho <- duplicateCorrelation(v, design, block = donor)$consensus
        tables(eBayes(lmFit(v, design, block = donor, correlation = rho)), 2)""",
    ),
}
SETUP = """
study <- function(x, obs) {
  study <- c(as.list(obs), list(x = unname(as.matrix(x))))
  if (!is.null(obs$strain)) study$strain <- factor(obs$strain, c("wt", "mu"))
  if (is.null(obs$dye)) return(study)
  red <- obs$dye == "Cy5"; R <- study$x[, red]; G <- study$x[, !red]
  targets <- data.frame(Cy3 = obs$target[!red], Cy5 = obs$target[red])
  c(study, list(MA = new("MAList", list(M = R - G, A = (R + G) / 2)), targets = targets))
}
"""


@pytest.fixture(scope="module")
def stock():
    code, given = R_TABLES + SETUP, {}
    for number, (make, script) in enumerate(IN_R.values()):
        adata = make()
        given |= {f"x{number}": adata.layers.get("counts", adata.X).T, f"obs{number}": adata.obs}
        code += f"give(t{number} = with(study(x{number}, obs{number}), {{{script}}}))\n"
    found = stock_r(code, **given)
    return {name: found[f"t{number}"] for number, name in enumerate(IN_R)}


@pytest.fixture(scope="module")
def fitted():
    studies = {name: make() for name, (make, _) in IN_R.items()}
    for name, adata in studies.items():
        eval(f"pqb.tl.limma(adata, {CALLS[name]})", {"pqb": pqb, "adata": adata})
    return studies


def test_the_manual_has_these_designs_and_no_others():
    assert list(CALLS) == list(IN_R)


@pytest.mark.parametrize("name", IN_R)
def test_the_call_gives_the_guides_numbers(name, fitted, stock):
    assert_equals_stock(fitted[name], stock[name])


@pytest.mark.parametrize("make", [one_colour, common_reference, direct, unlinked, counts(n_replicates=2)])
def test_the_replay_agrees_with_each_call(make):
    adata = make()
    names = [name for name, (other, _) in IN_R.items() if other.__code__ is make.__code__]
    for number, name in enumerate(names):
        unit = ", random=[]" * ("random" not in CALLS[name])
        eval(f"pqb.tl.limma(adata, {CALLS[name]}{unit}, key_added='k{number}')", {"pqb": pqb, "adata": adata})
    replayed = pqb.crosscheck.replay(adata)
    assert replayed["step"].nunique() == len(names)
    assert (replayed["status"] == "agrees").all(), replayed.query("status != 'agrees'").to_string()
