"""Scales, GCT, Illumina, samples in rows, and columns that are not what their names say."""

import numpy as np
import pandas as pd
import pytest

from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.io import read_matrix

pytestmark = pytest.mark.filterwarnings("error")
_RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    _RNG.poisson(_RNG.lognormal(5, 1.5, (40, 1)), (40, 4)) + 1,
    index=pd.Index([f"g{index}" for index in range(40)], name="gene"),
    columns=["S1", "S2", "S3", "S4"],
)
LOGS = np.log2(COUNTS + 0.5).round(3)
GCT = (
    "#1.3\n2\t2\t1\t2\nid\tsymbol\ta\tb\ngroup\tna\tx\tna\ndose\tna\t0\t10\n7\tP53\t1.5\t2.5\n9\tMYC\t\t4.5\n"
)


@pytest.fixture
def read(tmp_path):
    def read(table, scale="log2", **options):
        (tmp_path / "t.txt").write_text(table if isinstance(table, str) else table.to_csv())
        return read_matrix(tmp_path / "t.txt", scale=scale, **options)

    return read


@pytest.mark.parametrize(("scale", "base"), [("ln", np.e), ("log10", 10), ("log2ratio", 2)])
def test_every_log_scale_becomes_log2(read, scale, base):
    np.testing.assert_allclose(read(LOGS / np.log2(base), scale).X, LOGS.T)


def test_counts_are_kept_and_counters_are_no_genes(read):
    counters = pd.DataFrame(9999, ["__no_feature", "N_multimapping", "X__ambiguous"], COUNTS.columns)
    adata = read(pd.concat([COUNTS, counters]), "counts")
    np.testing.assert_array_equal(adata.layers["counts"], COUNTS.T)
    with pytest.raises(InputError, match='scale="counts"'):
        read(COUNTS, None)


def test_gct(read):
    adata = read(GCT)
    np.testing.assert_array_equal(adata.X, [[1.5, np.nan], [2.5, 4.5]])
    assert adata.var.to_dict("list") == {"id": ["7", "9"], "symbol": ["P53", "MYC"]}
    assert list(adata.obs["dose"]) == [0, 10]
    assert list(adata.obs["group"].isna()) == [False, True]
    older = read("#1.2\t\t\n1\t2\t\nNAME\tDescription\tStart\tt\ng\t17\t1.5\t2.5\n")
    assert (list(older.obs_names), older.X.tolist()) == (["Start", "t"], [[1.5], [2.5]])


def test_a_gct_file_that_is_cut_is_refused(read):
    for length in range(5, len(GCT) - 4):
        with pytest.raises(InputError):
            read(GCT[:length])


@pytest.mark.parametrize(
    "header",
    [
        "a,Detection Pval,b,Detection Pval",
        "a,Detection.Pval,b,Detection.Pval.1",
        "a,a.Detection Pval,b,b.Detection Pval",
        "a.AVG_Signal,a.Detection Pval,b.AVG_Signal,b.Detection Pval",
        "AVG_Signal-a,Detection-a,AVG_Signal-b,Detection-b",
    ],
)
def test_illumina(read, header):
    adata = read(f"ID_REF,SYMBOL,{header},b.BEAD_STDERR\nILMN_1,TP53,7.5,0.01,8.5,0.2,33\n")
    assert (list(adata.obs_names), adata.X.tolist()) == (["a", "b"], [[7.5], [8.5]])
    assert adata.layers["detection"].tolist() == [[0.01], [0.2]]
    assert list(adata.var.columns) == ["id", "SYMBOL"]


def test_illumina_detection_goes_by_name(read):
    adata = read("ID,a,b,b.Detection Pval,a.Detection Pval\np,7.5,8.5,0.2,0.01\n")
    assert adata.layers["detection"].tolist() == [[0.01], [0.2]]


def test_samples_in_rows(read):
    table = LOGS.T.rename_axis("sample").assign(group=list("aabb"), batch=[1, 2, 1, 2], rin=9.5)
    with pytest.raises(InputError, match='samples_in="rows"'):
        read(table)
    sheet = pd.DataFrame({"sample": LOGS.columns})
    for options in ({"samples_in": "rows"}, {"samples": sheet}):
        adata = read(table, annotation=["rin"], **options)
        pd.testing.assert_frame_equal(adata.to_df(), LOGS.T, check_names=False)
        assert list(adata.obs.columns) == ["group", "batch", "rin", "target"]
    assert read(LOGS.T.rename_axis("sample"), samples_in="columns").shape == (40, 4)


def test_sep_and_decimal_settle_a_doubt(read):
    text = "gene\ta\tb\ng\t1,234\t5\n"
    with pytest.raises(InputError, match="decimal="):
        read(text)
    assert read(text, decimal=",").X.tolist() == [[1.234], [5]]
    assert read(text, "counts", decimal=".").layers["counts"].tolist() == [[1234], [5]]
    assert read("gene;a;b\n" + "g;487;1.564\n" * 5, "counts", decimal=",").layers["counts"][1, 0] == 1564
    assert read("gene:a:b\ng:1.5:2\n", sep=":").X.tolist() == [[1.5], [2]]
    for options in ({"sep": "ab"}, {"sep": '"'}, {"decimal": ";"}):
        with pytest.raises(InputError, match="must be"):
            read(text, **options)


def test_statistics_are_no_samples_but_letters_are(read):
    noise = _RNG.normal(size=40)
    table = LOGS.assign(t=noise, B=noise, logFC=noise)
    with pytest.raises(InputError, match=r"annotation=\['t', 'B'\]"):
        read(table)
    assert list(read(table, annotation=["t", "B"]).obs_names) == list(LOGS.columns)
    assert list(read(LOGS.assign(stat=noise, lfcSE=noise)).obs_names) == list(LOGS.columns)
    assert read(LOGS.set_axis(list("ABEF"), axis=1)).n_obs == 4


def test_a_sample_named_start_is_no_annotation_but_a_position_is(read):
    with pytest.raises(InputError, match=r"'Start' .* samples="):
        read(COUNTS.rename(columns={"S1": "Start"}), "counts")
    adata = read(COUNTS.assign(Start=_RNG.integers(10**8, size=40)), "counts")
    assert (adata.n_obs, list(adata.var.columns)) == (4, ["id", "Start"])


@pytest.mark.parametrize("date", ["1-Mar", "Sep-02", "2021-03-01", "02.09.2021", "44256"])
def test_names_that_became_dates(read, date):
    genes = LOGS.rename(index={"g0": "Oct4", "g1": "oct-1", "g2": "SEP15"})
    with pytest.warns(PyQuantBioWarning, match=rf"1 gene names .* dates \({date}\)"):
        read(genes.rename(index={"g5": date}))
