"""Objects that R itself made."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import round_trip, stock_r

import pyquantbio as pqb
from pyquantbio._record import steps
from pyquantbio.errors import InputError, PyQuantBioWarning

MAKE = r"""
library(limma)
suppressMessages(library(SingleCellExperiment))
keep <- function(...) Map(saveRDS, list(...), file.path(paths$out, paste0(...names(), ".rds")))

targets <- read.delim(file.path(paths$swirl, "SwirlSample.txt"))
RG <- read.maimages(paste0(targets$Names, ".gz"), "spot", paths$swirl, wt.fun = wtarea(100), names = 1:4)
RG$targets <- data.frame(Slide = targets$slide.number, Cy3 = targets[[3]], Cy5 = targets[[4]])
RG$genes <- readGAL(file.path(paths$swirl, "fish.gal.gz"))
RG$printer <- getLayout(RG$genes)
MA <- normalizeWithinArrays(RG, method = "median")
bare <- RG; bare$genes <- bare$targets <- NULL; colnames(bare) <- NULL
short <- MA; short$targets <- short$targets[1:3, ]
keep(RG = RG, MA = MA, bare = bare, short = short, no_A = new("MAList", list(M = MA$M)), fit = lmFit(MA))

x <- matrix(c(1.5, NA, 3, 4, 5, 6), 3, dimnames = list(c("a", "a", NA), c("s", "s")))
genes <- data.frame(
  `mg/l` = c(1L, NA, 3L), when = as.Date("2001-09-20") + 0:2, none = NA_character_, twice = 1, twice = 2,
  latin = iconv("\u00e9", "UTF-8", "latin1"), level = addNA(factor(c("u", NA, "v"))),
  Status = c("gene", "spike", "gene"), check.names = FALSE
)
genes$terms <- list(1, 2:3, NULL)
E <- new("EList", list(E = x, genes = genes, weights = c(1, 2)))
raw <- new("EListRaw", list(E = 100 * unname(x), Eb = unname(x), genes = data.frame(
  ProbeName = c("p", "q", "q"), ControlType = c(0L, 0L, -1L)
)))
counts <- Matrix::sparseMatrix(c(1, 2, 3), c(1, 2, 2), x = c(2, 1, 1), repr = "T")
ranged <- SummarizedExperiment(
  list(counts = counts, vst = unname(x)), rowRanges = GRanges(c("1:5-9", "2:1-3", "X:7-8")),
  colData = DataFrame(batch = Rle(factor(c("one", "two"))))
)
scanpy <- SingleCellExperiment(list(X = unname(x)), metadata = list(log1p = list(base = NULL)))
linear <- Biobase::ExpressionSet(matrix(c(-5, 3, 1023, 7), 2))
keep(E = E, raw = raw, ranged = ranged, scanpy = scanpy, linear = linear)
save(RG, MA, targets, file = file.path(paths$out, "several.RData"))
save(raw, targets, file = file.path(paths$out, "one.RData"))
give(
  R = RG$R, Gb = RG$Gb, M = MA$M, A = MA$A, genes = RG$genes,
  top = topTable(
    eBayes(lmFit(MA, modelMatrix(MA$targets, ref = "wild type"))), number = Inf, sort.by = "none"
  )[c("logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B")]
)
"""


@pytest.fixture(scope="module")
def made(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made_in_r")
    return folder, stock_r(MAKE, paths={"out": [str(folder)], "swirl": [str(data / "swirl")]})


def test_an_rglist_becomes_raw_samples(made):
    folder, r = made
    adata = pqb.io.read_r(folder / "RG.rds")
    np.testing.assert_array_equal(adata.layers["foreground"][1::2].T, r["R"])
    np.testing.assert_array_equal(adata.layers["background"][::2].T, r["Gb"])
    np.testing.assert_array_equal(adata.X[1::2].T, np.log2(r["R"]))
    assert adata.obs_names[:3].tolist() == ["1_Cy3", "1_Cy5", "2_Cy3"]
    assert adata.obs["target"].tolist()[:3] == ["swirl", "wild type", "wild type"]
    assert adata.obs["Slide"].tolist()[:3] == [81, 81, 82]
    assert adata.var_names[:2].tolist() == ["control", "control-1"]
    assert adata.var["control"].tolist() == (r["genes"]["ID"] == "control").tolist()
    assert adata.uns["layout"] == {"ngrid_r": 4, "ngrid_c": 4, "nspot_r": 22, "nspot_c": 24}
    assert steps.find(adata, "read_r").params["normalized"] is False


def test_an_malist_is_normalised_and_its_weights_reach_limma(made):
    folder, r = made
    adata = pqb.io.read_r(folder / "several.RData", name="MA")
    np.testing.assert_allclose((adata.X[1::2] - adata.X[::2]).T, r["M"], atol=1e-13)
    np.testing.assert_allclose((adata.X[1::2] + adata.X[::2]).T / 2, r["A"], atol=1e-13)
    assert steps.find(adata, "read_r").params["normalized"] is True
    with pytest.warns(PyQuantBioWarning, match="13 of 8,448"):
        pqb.tl.limma(adata, "target", group="swirl", reference="wild type")
    np.testing.assert_allclose(adata.varm["limma"][r["top"].columns], r["top"], rtol=1e-9, atol=1e-10)


def test_without_annotation_spots_are_numbered_and_placed_by_the_printer(made):
    folder, r = made
    adata = pqb.io.read_r(folder / "bare.rds")
    assert adata.var_names[:2].tolist() == ["1", "2"]
    np.testing.assert_array_equal(
        adata.var[["block", "row", "column"]], r["genes"][["Block", "Row", "Column"]]
    )


def test_awkward_annotation_is_kept_and_storable(made, tmp_path):
    with pytest.warns(PyQuantBioWarning, match="left out: terms"):
        adata = round_trip(pqb.io.read_r(made[0] / "E.rds"), tmp_path)
    np.testing.assert_array_equal(adata.X, [[1.5, np.nan, 3], [4, 5, 6]])
    np.testing.assert_array_equal(adata.layers["weight"], [[1, 1, 1], [2, 2, 2]])
    assert (adata.obs_names.tolist(), adata.var_names.tolist()) == (["s", "s-1"], ["a", "a-1", "3"])
    var = adata.var
    assert var["id"].tolist() == ["a", "a", ""]
    assert var["mg_l"].tolist() == [1, pd.NA, 3]
    assert var.iloc[0][["when", "twice", "twice-1", "latin"]].tolist() == ["2001-09-20", 1, 2, "é"]
    assert var["none"].isna().all()
    assert var["level"].isna().tolist() == var["control"].tolist() == [False, True, False]


def test_an_elistraw_is_raw_and_the_only_readable_object_needs_no_name(made):
    adata = pqb.io.read_r(made[0] / "one.RData")
    np.testing.assert_array_equal(adata.X[1], np.log2([400, 500, 600]))
    np.testing.assert_array_equal(adata.layers["background"][1], [4, 5, 6])
    assert adata.var["control"].to_dict() == {"p": False, "q": False, "q-1": True}
    assert steps.find(adata, "read_r").params["normalized"] is False


def test_small_counts_are_known_by_their_name_and_another_assay_can_be_chosen(made):
    adata = pqb.io.read_r(made[0] / "ranged.rds")
    assert sparse.issparse(adata.X)
    np.testing.assert_allclose(adata.X.toarray(), np.log2([[3, 1, 1], [1, 2, 2]]))
    assert adata.var["start"].tolist() == [5, 1, 7]
    assert adata.obs["batch"].cat.categories.tolist() == ["one", "two"]
    np.testing.assert_array_equal(pqb.io.read_r(made[0] / "ranged.rds", assay="vst").X[1], [4, 5, 6])


def test_linear_values_are_logged_and_scanpys_base_is_kept(made):
    with pytest.warns(PyQuantBioWarning, match="1 of 4 values .* negative"):
        np.testing.assert_array_equal(pqb.io.read_r(made[0] / "linear.rds").X, [[0, 2], [10, 3]])
    assert pqb.io.read_r(made[0] / "scanpy.rds").uns["log1p"] == {"base": np.e}


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("several.RData", {}, r"RG \(RGList\), MA \(MAList\). Choose one with name="),
        ("several.RData", {"name": "rg"}, r"no object named 'rg'.*targets \(data.frame\)"),
        ("several.RData", {"name": "targets"}, "has class data.frame"),
        ("fit.rds", {}, "no tests yet. Run eBayes"),
        ("short.rds", {}, "targets table has 3 rows, but its values need 4"),
        ("no_A.rds", {}, "no numeric A matrix"),
        ("ranged.rds", {"assay": "tpm"}, "The assays are: counts, vst"),
        ("raw.rds", {"assay": "E"}, "no assays"),
        ("absent.rds", {}, "There is no file"),
    ],
)
def test_what_cannot_be_read_is_named(made, file, options, message):
    with pytest.raises(InputError, match=message):
        pqb.io.read_r(made[0] / file, **options)


@pytest.mark.parametrize("study", ["kidney", "paigen"])
def test_maanova_objects_are_refused_by_class(data, study):
    with pytest.raises(InputError, match=r"\((ma|raw)data\)"):
        pqb.io.read_r(data / f"maanova_{study}" / f"{study}.RData")


@pytest.mark.parametrize("file", ["RG.rds", "several.RData"])
@pytest.mark.parametrize("length", [0, 3, 5000])
def test_a_truncated_file_is_refused(made, file, length, tmp_path):
    (tmp_path / file).write_bytes((made[0] / file).read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        pqb.io.read_r(tmp_path / file)


def test_from_r_refuses_a_python_object():
    with pytest.raises(InputError, match="needs an R object, not a dict"):
        pqb.io.from_r({})


def test_a_users_own_session_shares_objects_and_is_left_alone(made):
    code = """if True:
        import sys, pytest, numpy as np, pyquantbio as pqb
        from rpy2 import robjects as ro
        from rpy2.robjects import numpy2ri, pandas2ri

        ro.r('MA <- "mine"')
        state = lambda: list(ro.r("c(ls(all.names = TRUE), MA, search())"))
        before = state()
        adata = pqb.io.read_r(sys.argv[1] + "/several.RData", name="MA")
        pqb.io.read_r(sys.argv[1] + "/scanpy.rds")
        kinds = ("MAList", "ExpressionSet", "SingleCellExperiment")
        objects = [pqb.io.to_r(adata, kind=kind) for kind in kinds]
        assert state() == before, state()
        for obj in objects:
            with (ro.default_converter + numpy2ri.converter + pandas2ri.converter).context():  # as %R -i does
                ro.globalenv["x"] = obj
            assert list(ro.r["dim"](obj))[0] == 8448
            np.testing.assert_allclose(pqb.io.from_r(ro.r("x[1:5, ]")).X, adata.X[:, :5])
        with pytest.raises(pqb.errors.InputError, match="class data.frame"):
            pqb.io.from_r(ro.r("data.frame(a = 1)"))
    """
    done = subprocess.run([sys.executable, "-c", code, made[0]], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
