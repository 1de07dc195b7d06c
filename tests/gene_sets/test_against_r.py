"""camera, cameraPR and fry, against what a limma user would write in a separate R."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from support import stock_r

import pyquantbio as pqb

N_GENES = 400
RNG = np.random.default_rng(0)
SETS = {
    f"set {n}": RNG.choice(N_GENES + 40, size, replace=False) for n, size in enumerate([1, 2, 15, 40, 200])
}
SETS["planted"] = np.arange(30)
SAMPLES = pd.DataFrame(
    {"group": list("ABC") * 4, "donor": np.repeat(list("pqrs"), 3), "age": RNG.uniform(20, 70, 12)}
).rename(index=str)
LOGS = RNG.normal(8, 1, N_GENES) + RNG.normal(0, RNG.uniform(0.2, 0.8, N_GENES), (12, N_GENES))
LOGS += RNG.normal(0, 0.3, (4, N_GENES)).repeat(3, axis=0)
LOGS[1::3, :30] += 0.5
GAPS = np.where(RNG.random(LOGS.shape) < 0.02, np.nan, LOGS)
PAIR = {"groupby": "group", "group": "B", "reference": "A", "random": []}

# What is given to tl.limma, the method, and the same in R.
CASES = {
    "camera": (PAIR, "camera", "camera(y, index, X, 2)"),
    "fry": (PAIR, "fry", "fry(y, index, X, 2)"),
    "negative": ({"design": "~ group", "contrasts": "-groupB"}, "camera", "camera(y, index, X, c(0, -1, 0))"),
    "trend": (PAIR | {"trend": True}, "camera", "camera(y, index, X, 2, trend.var = TRUE)"),
    "robust": (
        PAIR | {"trend": True, "robust": True},
        "fry",
        "fry(y, index, X, 2, trend.var = TRUE, robust = TRUE)",
    ),
    "weights": (
        PAIR | {"weights": "arrays"},
        "camera",
        "camera(y, index, X, 2, weights = arrayWeights(y, X))",
    ),
    "fry_weights": (PAIR | {"weights": "arrays"}, "fry", "fry(y, index, X, 2, weights = arrayWeights(y, X))"),
    "slope": ({"groupby": "age", "random": []}, "camera", "camera(y, index, model.matrix(~age, samples))"),
    "rest": ({"groupby": "group", "random": []}, "camera", "camera(y, index, X, c(0, -0.5, -0.5))"),
    "fry_block": (PAIR | {"random": "donor"}, "fry", "fry(y, index, X, 2, block = donor, correlation = rho)"),
    "block": (PAIR | {"random": "donor"}, "camera", "of_t(lmFit(y, X, block = donor, correlation = rho))"),
    "gaps": (PAIR, "camera", "of_t(lmFit(gaps, X))"),
    "fry_gaps": (PAIR, "fry", "fry(na.omit(gaps), ids2indices(sets, rownames(na.omit(gaps))), X, 2)"),
    "curve": (
        {"design": "~ ns(age, 2)", "random": []},
        "camera",
        "cameraPR(eBayes(lmFit(y, model.matrix(~ splines::ns(age, 2), samples))[, 2:3])$F, index, TRUE)",
    ),
}
_SMALL = """
library(limma)
y <- as.matrix(y); gaps <- as.matrix(gaps); donor <- samples$donor
rownames(y) <- rownames(gaps) <- seq_len(nrow(y)) - 1
sets <- split(as.character(sets$gene), sets$set)
index <- ids2indices(sets, rownames(y))
X <- model.matrix(~group, samples)
rho <- duplicateCorrelation(y, X, block = donor)$consensus
of_t <- function(fit) with(eBayes(fit), cameraPR(zscoreT(t[, 2], df.total), index))
named <- function(table) cbind(set = rownames(table), table)
plain <- apply(y, 1, function(gene) summary(lm(gene ~ donor + group, samples))$coefficients["groupB", 3])
give(henderson = named(cameraPR(zscoreT(plain, 6), index)))
"""


def long(sets):
    return pd.DataFrame(
        [(name, gene) for name, genes in sets.items() for gene in genes], columns=["set", "gene"]
    )


def assert_same(ours, theirs):
    theirs = theirs.set_index("set")
    assert sorted(ours.index) == sorted(theirs.index)
    assert ours["PValue"].is_monotonic_increasing
    ours = ours.loc[theirs.index].replace({"Direction": {"More": "Up", "Less": "Down"}})
    assert ours["Direction"].tolist() == theirs.pop("Direction").tolist()
    np.testing.assert_allclose(ours[theirs.columns], theirs, rtol=1e-8)


def assert_replayed(adata):
    found = pqb.crosscheck.replay(adata)
    assert set(found["status"][found["step"].str.contains("gene_sets")]) == {"agrees"}


@pytest.fixture(scope="module")
def in_r():
    calls = "".join(f"give({name} = named({call}))\n" for name, (_, _, call) in CASES.items())
    return stock_r(_SMALL + calls, y=LOGS.T, gaps=GAPS.T, samples=SAMPLES, sets=long(SETS))


def analysed(name):
    options, method, _ = CASES[name]
    adata = ad.AnnData((GAPS if "gaps" in name else LOGS).copy(), obs=SAMPLES.copy())
    pqb.tl.limma(adata, **{"random": []} | options)
    pqb.tl.gene_sets(adata, "limma", SETS, method=method)
    return adata


@pytest.mark.filterwarnings("ignore:fry left out")
@pytest.mark.parametrize("name", CASES)
def test_log_values(in_r, name):
    assert_same(
        pqb.get.gene_sets(analysed(name), contrast="A - rest" if name == "rest" else None), in_r[name]
    )


def test_another_method_gets_camera_on_its_statistics(in_r):
    adata = ad.AnnData(LOGS.copy(), obs=SAMPLES.copy())
    pqb.tl.henderson(adata, "group", group="B", reference="A", random="donor", moderate=False, weights=None)
    pqb.tl.gene_sets(adata, None, SETS)
    assert_same(pqb.get.gene_sets(adata), in_r["henderson"])
    assert set(pqb.get.gene_sets(adata)["test"]) == {"cameraPR"}


def test_the_replay_agrees_on_every_kind_and_notices_a_change():
    adata = ad.AnnData(LOGS.copy(), obs=SAMPLES.copy())
    for name in ("weights", "fry_block", "block", "curve", "rest"):
        pqb.tl.limma(adata, **CASES[name][0], key_added=name)
        pqb.tl.gene_sets(adata, name, SETS, method=CASES[name][1])
    adata.uns["rest_gene_sets"]["table"].loc[0, "PValue"] *= 1.001
    found = pqb.crosscheck.replay(adata).query("step.str.contains('gene_sets')")
    assert len(found) == 7 * 4
    assert found.query("status != 'agrees'")[["step", "quantity"]].to_numpy().tolist() == [
        ["rest_gene_sets (A - rest)", "pvalue"]
    ]


@pytest.mark.parametrize(
    ("name", "options", "formula", "contrast"),
    [
        (
            "airway",
            {"groupby": "dex", "reference": "untrt", "fixed": "cell"},
            '~ cell + I(dex == "trt")',
            "5",
        ),
        (
            "law_mammary",
            {"design": "~ 0 + group + lane", "contrasts": "groupLP - groupML"},
            "~ 0 + group + lane",
            "c(0, 1, -1, 0, 0)",
        ),
    ],
)
def test_real_counts(data, name, options, formula, contrast):
    counts = pd.read_csv(data / name / "counts.tsv.gz", sep="\t", dtype={0: str}).iloc[::6]
    samples = pd.read_csv(data / name / "samples.tsv", sep="\t", index_col=0)
    genes, rng = counts.iloc[:, 0].astype(str).to_numpy(), np.random.default_rng(0)
    sets = {f"set {number}": rng.choice(genes, 60, replace=False) for number in range(20)}
    code = f"""
    library(edgeR)
    design <- model.matrix({formula}, samples)
    x <- DGEList(as.matrix(data.frame(counts[-1], row.names = counts[[1]])))
    v <- voom(calcNormFactors(x[filterByExpr(x, design), , keep.lib.sizes = FALSE]), design)
    index <- ids2indices(split(as.character(sets$gene), sets$set), rownames(v))
    named <- function(table) cbind(set = rownames(table), table)
    give(camera = named(camera(v, index, design, {contrast})), fry = named(fry(v, index, design, {contrast})))
    """
    expected = stock_r(code, counts=counts, samples=samples, sets=long(sets))
    adata = ad.AnnData(counts[samples.index].to_numpy().T, obs=samples, var=pd.DataFrame(index=genes))
    pqb.tl.limma(adata, **options)
    for method in ("camera", "fry"):
        pqb.tl.gene_sets(adata, "limma", sets, method=method)
        assert_same(pqb.get.gene_sets(adata), expected[method])


def test_a_design_of_one_coefficient_keeps_its_direction(swirl):
    slides = pqb.pp.normalize(swirl, copy=True)[:, :1000].copy()
    for group, reference in (("swirl", "wild type"), ("wild type", "swirl")):
        pqb.tl.limma(slides, "target", group=group, reference=reference)
        higher = pqb.get.results(slides).nlargest(20, "t").index
        for method in ("camera", "fry"):
            pqb.tl.gene_sets(slides, None, {"higher": higher}, method=method)
            assert pqb.get.gene_sets(slides).loc["higher", "Direction"] == "Up"


def test_interferon_is_the_top_set_in_each_type_of_blood_cell(data):
    cells = ad.read_h5ad(data / "kang_ifnb" / "counts.h5ad")
    cells = cells[cells.obs["cell_type"].isin(["CD14 Mono", "CD4 Naive T"])].copy()
    pqb.tl.limma(cells, "condition", random="donor", by="cell_type")
    pqb.tl.gene_sets(cells, None, data / "gene_sets" / "h.all.v7.0.symbols.gmt")
    best = pqb.get.gene_sets(cells).groupby("subset").head(2)
    assert len(best) == 4
    assert best.index.str.contains("INTERFERON").all()
    assert (best["Direction"] == "Up").all()
    assert (best["FDR"] < 1e-10).all()
    assert_replayed(cells)
