"""Formulas and contrasts, against R's model.matrix, lme4 and limma's makeContrasts."""

import numpy as np
import pandas as pd
import pytest
from support import stock_r

from pyquantbio._design import Request, build

FORMULAS = [
    "~ a",
    "a + b",
    "~ 0 + a + b",
    "~ a + b - 1",
    "~ -1 + x + b + a",
    "~ a - 0",
    "~ 0 + a + 1",
    "~ a * b",
    "~ b * a * flag",
    "~ 0 + a * b",
    "~ 0 + a:b",
    "~ 0 + x + a:b",
    "~ a:b + b",
    "~ x:a + z",
    "~ x:a + a",
    "~ 0 + x:a + b",
    "~ 0 + a + a:x",
    "~ a / b",
    "~ a / b / flag",
    "~ (a + b) / x",
    "~ a / (x + b)",
    "~ a + b %in% a",
    "~ (a + b + flag)^2",
    "~ (x + a + b + flag)^3 - x:a:b",
    "~ (a + x) * (b + z)",
    "~ a * b - a",
    "~ a * b * flag - a:b:flag - b:flag",
    "~ z + a + b - z + x:z",
    "~ a + a + a:a + x:x",
    "~ x * z",
    "~ factor(batch) + a",
    "~ as.factor(batch) * b",
    "~ 0 + factor(half)",
    "~ as.numeric(batch) + indicator",
    "~ log(z) * a + log2(x) + sqrt(z)",
    "~ log10(z) + log1p(x) + scale(z):b",
    "~ poly(x, 3)",
    "~ poly(x,1) + b * poly(z, degree=2)",
    "~ ns(x, 1) + ns(z, 2)",
    "~ ns(x, df=5) + ns(z, 3)",
    "~ b * ns(x, df = 4)",
    "~ ns(x, 2):poly(z, 2)",
    "~ `cell type` * `dose (mg)`",
    "~ `a` + factor(`cell type`) + `if`",
    "~ 0 + ranked + b",
]
RANDOM = [
    "~ a + (1 | donor)",
    "~ a + (1 | b / donor)",
    "~ (1 | donor:b) + a + (1 | flag)",
    "~ a + x + (x || donor)",
    "~ a + (0 + x | donor)",
    "~ a + (1 + x + z || b / donor)",
]
CONTRASTS = ["ako - aWT", "(ako + aMut)/2 - aWT", "2*aMut - ako - aWT*1", "-(ako - 0.5 * (aMut + aWT)) + by"]
CELL_TYPES = ["T cell", "t_cell", "T-cell", "B", "b10", "b2", "10x", "Tcell", "t.1"]


@pytest.fixture(scope="module")
def obs():
    rng, row = np.random.default_rng(0), np.arange(144)
    columns = {
        "a": np.array(["WT", "ko", "Mut"])[row % 3],
        "b": np.array(["y", "x"])[row // 3 % 2],
        "flag": row // 6 % 2 == 0,
        "x": rng.uniform(1, 9, 144),
        "z": rng.lognormal(size=144),
        "batch": rng.choice([1, 2, 4, 10], 144),
        "half": rng.choice([0.5, 2.0, 10.0], 144),
        "indicator": rng.choice([0, 1], 144),
        "cell type": rng.permutation(np.repeat(CELL_TYPES, 16)),
        "dose (mg)": rng.normal(size=144),
        "if": rng.normal(size=144),
        "ranked": pd.Categorical(rng.choice(["low", "high"], 144), ["low", "unused", "high"]),
        "donor": [f"d{number}" for number in row // 18],
    }
    return pd.DataFrame(columns, index=row.astype(str))


@pytest.fixture(scope="module")
def in_r(obs):
    """R's answers. Its matrices come both from the user's formula and from the one that replays get."""
    designs = [build(obs, Request(design=formula)).in_r for formula in FORMULAS]
    tables = {f"table{i}": design.table for i, design in enumerate(designs)}
    levels = [
        (i, name, level)
        for i, design in enumerate(designs)
        for name, column in design.table.select_dtypes("category").items()
        for level in column.cat.categories
    ]
    code = """
    library(splines)
    invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
    icuSetCollate(locale = "en_US")
    obs$flag <- as.logical(obs$flag)
    obs$ranked <- factor(obs$ranked, c("low", "high"))
    found <- list()
    for (i in seq_len(nrow(asked)) - 1) {
      text <- sub("^~?", "~", asked$formula[i + 1])
      found[[paste0("matrix", i)]] <- model.matrix(as.formula(text), obs)
      table <- read.delim(paste0("table", i, ".in"), colClasses = "character")
      for (name in names(table)) {
        order <- levels$level[levels$i == i & levels$name == name]
        table[[name]] <- if (length(order)) factor(table[[name]], order) else as.numeric(table[[name]])
      }
      found[[paste0("replayed", i)]] <- model.matrix(as.formula(asked$safe[i + 1]), table)
    }
    obs$y <- obs$x
    for (i in seq_len(nrow(random))) {
      z <- lme4::lFormula(as.formula(paste("y", random$formula[i])), obs)$reTrms$Ztlist
      found[[paste0("random", i - 1)]] <- sapply(z, function(term) c(crossprod(as.matrix(term))))
    }
    design <- model.matrix(~ 0 + a + b, obs)
    found$contrasts <- limma::makeContrasts(contrasts = contrasts$text, levels = design)
    do.call(give, found)
    """
    return stock_r(
        code,
        obs=obs,
        asked={"formula": FORMULAS, "safe": [design.fixed for design in designs]},
        levels=pd.DataFrame(levels, columns=["i", "name", "level"]),
        random={"formula": RANDOM},
        contrasts={"text": CONTRASTS},
        **tables,
    )


@pytest.mark.parametrize(("i", "formula"), list(enumerate(FORMULAS)))
def test_the_matrix_and_its_names_are_rs(obs, in_r, i, formula):
    design = build(obs, Request(design=formula))
    assert design.coefficients == list(in_r[f"matrix{i}"])
    np.testing.assert_allclose(design.matrix, in_r[f"matrix{i}"], atol=1e-12)
    np.testing.assert_allclose(design.matrix, in_r[f"replayed{i}"], atol=1e-12)


@pytest.mark.parametrize(("i", "formula"), list(enumerate(RANDOM)))
def test_random_terms_are_lme4s(obs, in_r, i, formula):
    """Each term's ZZ' is one of lme4's."""
    terms, expected = build(obs, Request(design=formula)).random, in_r[f"random{i}"].to_numpy()
    matches = []
    for term in terms:
        z = np.ones(len(obs)) if term.slope is None else term.slope
        product = ((term.codes[:, None] == term.codes) * np.outer(z, z)).reshape(-1, 1)
        matches += np.flatnonzero(np.isclose(product, expected).all(axis=0)).tolist()
    assert sorted(matches) == list(range(expected.shape[1]))
    assert len(terms) == len(matches)


def test_contrasts_are_limmas(obs, in_r):
    design = build(obs, Request(design="~ 0 + a + b", contrasts=CONTRASTS))
    np.testing.assert_allclose(np.transpose([c.vector for c in design.contrasts]), in_r["contrasts"])
    assert [contrast.name for contrast in design.contrasts] == CONTRASTS
    assert design.joint.shape == (4, 3)
