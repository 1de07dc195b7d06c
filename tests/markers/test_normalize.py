import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import maanova, stock_r

import pyquantbio as pqb
from pyquantbio.pp._normalize import BACKGROUND, BETWEEN_SAMPLES, BETWEEN_SLIDES, WITHIN

SWIRL_CASES = (
    [(method, "loess", "none") for method in BACKGROUND]
    + [("half", method, "none") for method in WITHIN if method != "loess"]
    + [("half", "printtiploess", method) for method in BETWEEN_SLIDES[1:]]
)


def m_and_a(adata):
    red, green = (adata.X[(adata.obs["dye"] == dye).to_numpy()].T for dye in ("Cy5", "Cy3"))
    return np.hstack([red - green, (red + green) / 2])


def assert_same(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-10)


@pytest.fixture(scope="module")
def swirl_in_limma(data):
    """Every method, by limma from its own reading of the files."""
    code = """
    library(limma)
    folder <- place[1, 1]
    targets <- readTargets(file.path(folder, "SwirlSample.txt"))
    RG <- read.maimages(paste0(targets$Names, ".gz"), source = "spot", path = folder, verbose = FALSE)
    RG$printer <- getLayout(readGAL(file.path(folder, "fish.gal.gz")))
    for (i in seq_len(nrow(cases))) {
      corrected <- backgroundCorrect(RG, cases[i, 1], offset = 50, verbose = FALSE)
      if (cases[i, 1] == "movingmin") {  # backgroundCorrect() loses the layout
        corrected$R <- backgroundCorrect.matrix(RG$R, RG$Rb, "movingmin", 50, RG$printer)
        corrected$G <- backgroundCorrect.matrix(RG$G, RG$Gb, "movingmin", 50, RG$printer)
      }
      MA <- normalizeWithinArrays(corrected, method = cases[i, 2])
      MA <- normalizeBetweenArrays(MA, cases[i, 3], targets = as.matrix(targets[, 3:4]))
      do.call(give, setNames(list(unname(cbind(MA$M, MA$A))), i))
    }"""
    tables = stock_r(code, cases=SWIRL_CASES, place=[str(data / "swirl")])
    return {case: tables[str(index)] for index, case in enumerate(SWIRL_CASES, start=1)}


@pytest.mark.parametrize("case", SWIRL_CASES, ids="-".join)
def test_swirl_matches_stock_limma(swirl, swirl_in_limma, case):
    pqb.pp.normalize(swirl, **dict(zip(("background", "within", "between"), case, strict=True)))
    assert_same(m_and_a(swirl), swirl_in_limma[case])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("iterated_log", [False, True])
def test_flags_weights_and_the_iterated_logarithm(raw_study, weighted, iterated_log):
    if weighted:
        weights = np.random.default_rng(0).choice([0, 0.1, 1], (raw_study.n_obs // 2, raw_study.n_vars))
        raw_study.layers["weight"] = weights.repeat(2, axis=0)
    pqb.pp.normalize(raw_study, iterated_log=iterated_log, between="Aquantile")
    layers = {name: layer.T for name, layer in raw_study.layers.items() if name}
    code = f"""
    layers <- lapply(mget(c("foreground", "background", "flag", "weight"), ifnotfound = list(NULL)), \\(x)
      if (!is.null(x)) as.matrix(x))
    options <- list(background = "half", offset = 50, within = "loess", between = "Aquantile", span = 0.3,
      min_flag = -50, iterated_log = {str(iterated_log).upper()})
    give(X = stock_two_colour(layers, seq(2, 20, 2), seq(1, 20, 2), options))"""
    assert_same(raw_study.X.T, stock_r(code, **layers)["X"])
    gone = (raw_study.layers["flag"] < -50) | (raw_study.layers["weight"] == 0 if weighted else False)
    assert_array_equal(np.isnan(raw_study.X), gone)


def test_a_two_colour_table_matches_limma_and_is_never_normalised_twice(data):
    kidney = maanova(data, "kidney")[:8].copy()
    given = kidney.X.copy()
    pqb.pp.normalize(kidney, within="median")
    pqb.pp.normalize(kidney)
    code = """
    R <- as.matrix(given[c(TRUE, FALSE)]); G <- as.matrix(given[c(FALSE, TRUE)])
    MA <- limma::normalizeWithinArrays(new("MAList", list(M = R - G, A = (R + G) / 2)), method = "loess")
    give(M = MA$M)"""
    assert_same((kidney.X[::2] - kidney.X[1::2]).T, stock_r("library(limma)" + code, given=given.T)["M"])
    assert_array_equal(kidney.layers["unnormalized"], given)


@pytest.mark.parametrize("method", BETWEEN_SAMPLES[1:])
def test_one_colour_matches_limma(raw_study, method):
    raw = raw_study[::2].copy()
    del raw.layers["flag"]
    table = ad.AnnData(raw.X.copy())
    code = f"""
    library(limma)
    E <- new("EListRaw", list(E = as.matrix(foreground), Eb = as.matrix(background)))
    adaptive <- "{method}" == "cyclicloess" && "adaptive.span" %in% names(formals(normalizeCyclicLoess))
    fixed <- list(adaptive.span = FALSE)[adaptive]
    between <- function(x) do.call(normalizeBetweenArrays, c(list(x, "{method}"), fixed))
    give(raw = between(backgroundCorrect(E, "half", offset = 50))$E, table = between(log2(E$E)))"""
    theirs = stock_r(code, foreground=raw.layers["foreground"].T, background=raw.layers["background"].T)
    for name, adata in (("raw", raw), ("table", table)):
        pqb.pp.normalize(adata, between=method)
        assert_same(adata.X.T, theirs[name])


def test_natural_logs_keep_their_base(study):
    table = ad.AnnData(study.X.copy(), obs=study.obs)
    natural = ad.AnnData(study.X * np.log(2), obs=study.obs, uns={"log1p": {"base": None}})
    for adata in (table, natural):
        pqb.pp.normalize(adata, iterated_log=True)
    assert_same(natural.X / np.log(2), table.X)


@pytest.mark.parametrize("options", [{"within": "printtiploess"}, {"background": "movingmin"}])
def test_methods_that_use_the_layout_ignore_the_order_of_spots(swirl, options):
    order = np.random.default_rng(0).permutation(swirl.n_vars)
    shuffled = pqb.pp.normalize(swirl[:, order], copy=True, **options)
    assert_same(shuffled.X, pqb.pp.normalize(swirl, copy=True, **options).X[:, order])


def test_an_empty_slide_stays_missing_and_spoils_no_other(raw_study):
    without = pqb.pp.normalize(raw_study[2:], between="scale", copy=True)
    raw_study.layers["flag"][:2] = -100
    with pytest.warns(pqb.PyQuantBioWarning, match="no usable spot.*bladder_a_Cy3"):
        pqb.pp.normalize(raw_study, between="scale")
    assert np.isnan(raw_study.X[:2]).all()
    assert_same(raw_study.X[2:], without.X)


def test_a_view_is_made_actual_and_its_parent_left_alone(raw_study):
    before, view = raw_study.copy(), raw_study[:4]
    pqb.pp.normalize(view)
    assert not view.is_view
    assert_array_equal(raw_study.X, before.X)
    assert raw_study.uns["pyquantbio"] == before.uns["pyquantbio"]


@pytest.mark.parametrize(
    ("cut", "options", "message"),
    [
        (np.s_[:, :20], {}, "Slide 'bladder_a' has too few spots"),
        (np.s_[:, :130], {"within": "printtiploess"}, "Block 2 of slide 'bladder_a' has too few spots"),
        (np.s_[1:, :], {}, "Slide 'bladder_a' has 0 Cy3 rows"),
        (np.s_[:, :], {"within": "lowess"}, "Did you mean 'loess'"),
        (np.s_[:, :], {"between": "cyclicloess"}, "No two-colour between-array method"),
        (np.s_[:, :], {"span": 0}, "span must be"),
        (np.s_[:, :], {"min_flag": 1}, "No value is left"),
    ],
)
def test_bad_input_changes_nothing(raw_study, cut, options, message):
    adata = raw_study[cut].copy()
    with pytest.raises(pqb.InputError, match=message):
        pqb.pp.normalize(adata, **options)
    assert_array_equal(adata.X, raw_study[cut].X)
    assert adata.uns["pyquantbio"] == raw_study.uns["pyquantbio"]


@pytest.mark.parametrize("options", [{"background": "normexp"}, {"within": "robustspline"}])
def test_a_slide_that_limma_cannot_fit_is_named(raw_study, options):
    raw_study.layers["foreground"][2:4], raw_study.layers["background"][2:4] = 100, 50
    with pytest.raises(pqb.InputError, match="failed on 'bladder_b'"):
        pqb.pp.normalize(raw_study, **options)


def test_an_infinite_background_is_a_missing_value(raw_study):
    raw_study.layers["background"][0, :2] = np.inf, -np.inf
    pqb.pp.normalize(raw_study, background="normexp")
    assert np.isnan(raw_study.X[:2, :2]).all()


def test_a_backed_file_is_never_overwritten_or_copied(study, tmp_path):
    study.write_h5ad(tmp_path / "study.h5ad")
    backed = ad.read_h5ad(tmp_path / "study.h5ad", backed="r+")
    with pytest.raises(pqb.InputError, match="to_memory"):
        pqb.pp.normalize(backed, within="median")
    with pytest.raises(pqb.InputError, match="to_memory"):
        pqb.tl.rank_markers(backed, "target", copy=True)
    assert_array_equal(backed.X[:], study.X)


def test_linear_values_are_refused(raw_study):
    with pytest.raises(pqb.InputError, match="linear values"):
        pqb.pp.normalize(ad.AnnData(raw_study.layers["foreground"], obs=raw_study.obs))
