"""Reading gene sets, matching them to genes, and keeping their results."""

import gzip

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from support import round_trip

import pyquantbio as pqb
from pyquantbio._record import steps
from pyquantbio.errors import InputError

SYMBOLS = [f"GENE{number}" for number in range(200)]
SETS = {"up/α": [*SYMBOLS[:20], "ABSENT"], "other": SYMBOLS[100:140], "none": ["ABSENT"]}  # noqa: RUF001
GMT = "first set\thttp://x\tA\tB\tA\nsecond, too\t\tC\t001\nempty\tnothing\n"


@pytest.fixture
def adata():
    values = np.random.default_rng(0).normal(8, 0.5, (6, 200))
    values[3:, :20] += 1
    var = pd.DataFrame({"symbol": SYMBOLS, "entrez": [*range(1, 200), None]})
    var.index = [f"ENSG{number:011}.{number % 7}" for number in range(200)]
    adata = ad.AnnData(values, obs=pd.DataFrame({"group": list("aaabbb")}).rename(index=str), var=var)
    pqb.tl.limma(adata, "group")
    return adata


@pytest.mark.parametrize(
    "content",
    [
        GMT.encode(),
        gzip.compress(GMT.encode(), mtime=0),
        b"\xef\xbb\xbf" + GMT.replace("\n", "\t\t\r\n\r\n").replace("second, too", '"second, too"').encode(),
        ("# a comment\n" + GMT + GMT).replace("\t", " \t").encode(),
    ],
)
def test_a_gmt_file_as_people_save_it(tmp_path, content):
    (tmp_path / "sets.gmt").write_bytes(content)
    assert pqb.io.read_gmt(tmp_path / "sets.gmt") == {
        "first set": ["A", "B"],
        "second, too": ["C", "001"],
        "empty": [],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GMT.replace("\t", ","), "Line 1 of sets.gmt is no gene set"),
        (GMT + "first set\t\tZ\n", "Line 4 of sets.gmt has a second set named 'first set'"),
        ("set\tA\nset2\tB\n", "has no genes"),
        pytest.param(
            "".join(f"{n}\t\tA\n" for n in range(100_001)), "limit of 100,000 gene sets", id="limit"
        ),
    ],
)
def test_a_bad_gmt_file_is_refused(tmp_path, content, message):
    (tmp_path / "sets.gmt").write_text(content)
    with pytest.raises(InputError, match=message):
        pqb.io.read_gmt(tmp_path / "sets.gmt")


def test_symbols_ids_and_a_named_column_match_alike(adata, capsys):
    pqb.tl.gene_sets(adata, "limma", SETS)
    assert (
        "60 of the 61 identifiers in the gene sets match a gene by the column 'symbol'"
        in capsys.readouterr().err
    )
    expected = pqb.get.gene_sets(adata)
    assert expected[["NGenes", "Direction", "contrast"]].iloc[0].tolist() == [20, "Up", "b - a"]
    assert expected.index.tolist() == list(SETS)[:2]
    for identifier, match in (("ENSG{:011}".format, None), (lambda number: number + 1, "entrez")):
        sets = {name: [identifier(int(g[4:])) for g in genes if g in SYMBOLS] for name, genes in SETS.items()}
        pqb.tl.gene_sets(adata, "limma", sets, match=match)
        pd.testing.assert_frame_equal(pqb.get.gene_sets(adata), expected)


def test_sizes_count_the_tested_genes(adata):
    for options, kept in (({"min_size": 21}, "other"), ({"max_size": 20}, next(iter(SETS)))):
        pqb.tl.gene_sets(adata, None, SETS | {"all": SYMBOLS}, **options)
        found = pqb.get.gene_sets(adata)
        assert found.index.tolist() == [kept]
        assert found["FDR"].tolist() == found["PValue"].tolist()


@pytest.mark.parametrize(
    ("sets", "options", "message"),
    [
        ({"mouse": [name.title() for name in SYMBOLS]}, {}, "Only 0 of the 200 .* differ in letter case"),
        ({"entrez": ["GENE1", *range(100)]}, {}, "Only 1 of the 101 .*match="),
        ({"text": "GENE1"}, {}, "'text' must be a list"),
        ([["GENE1"]], {}, "a GMT file, or a dict"),
        ({"empty": []}, {}, "Every gene set is empty"),
        ("absent.gmt", {}, "There is no file"),
        (dict.fromkeys(range(100_001), ()), {}, "limit of 100,000 gene sets"),
        ({"huge": range(10**9)}, {}, "limit of 20,000,000 genes"),
        (SETS, {"min_size": 500}, "No set has 500 or more"),
        (SETS, {"min_size": 0}, "whole numbers from 1"),
        (SETS, {"method": "gsea"}, "No method is named 'gsea'"),
        (SETS, {"match": "symbl"}, "Did you mean 'symbol'"),
        (SETS, {"key_added": "limma"}, "is the name of a test"),
    ],
)
def test_refusals_change_nothing(adata, sets, options, message):
    before = steps.history(adata), list(adata.uns), list(adata.varm)
    with pytest.raises(InputError, match=message):
        pqb.tl.gene_sets(adata, "limma", sets, **options)
    assert (steps.history(adata), list(adata.uns), list(adata.varm)) == before


def test_fry_needs_a_limma_fit_and_every_test_needs_all_its_genes(adata):
    with pytest.raises(InputError, match="had 200 genes, and now there are 50"):
        pqb.tl.gene_sets(adata[:, :50].copy(), None, SETS)
    pqb.tl.henderson(adata, "group")
    with pytest.raises(InputError, match="fry needs limma's fit"):
        pqb.tl.gene_sets(adata, None, SETS, method="fry")


def test_a_result_lasts_as_long_as_its_test(adata, tmp_path):
    pqb.tl.gene_sets(adata, "limma", SETS)
    pqb.tl.gene_sets(adata, "limma", SETS, method="fry", key_added="fry")
    camera, stored = pqb.get.gene_sets(adata, "limma_gene_sets"), round_trip(adata, tmp_path)
    pd.testing.assert_frame_equal(pqb.get.gene_sets(stored[:, :50], "limma_gene_sets"), camera)
    assert set(pqb.get.gene_sets(stored, "limma")["test"]) == {"fry"}
    pqb.tl.gene_sets(stored, "limma", SETS)
    pd.testing.assert_frame_equal(pqb.get.gene_sets(stored), camera)
    adata.obs["group"] = list("ababab")
    with pytest.raises(InputError, match="stale"):
        pqb.get.gene_sets(adata)
    pqb.tl.limma(adata, "group")
    with pytest.raises(InputError, match="no test of gene sets"):
        pqb.get.gene_sets(adata)
    assert "fry" not in adata.uns


def test_the_report_says_how_the_sets_were_tested(adata, tmp_path):
    pqb.tl.gene_sets(adata, "limma", SETS)
    pqb.report.write(adata, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Of 3 gene sets, 2 were tested by" in page
    assert "Camera: a competitive gene set test" in page
