"""The workbook, read back by another library, and the methods paragraph that it shares with the page."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import pyquantbio as pqb
from pyquantbio.errors import InputError, PyQuantBioWarning

NAMES = ["SEPT2", "1-Mar", "007", "2310009E13", "=1+1", "{=A1}", "@x", "http://a.invalid", "<r>x</r>", "肝"]


@pytest.fixture(scope="module")
def tested():
    adata = pqb.datasets.simulate_counts(n_genes=300, rng=0)
    adata.var_names = [*NAMES, *adata.var_names[len(NAMES) :]]
    adata.var["=note"] = "=2"
    adata.layers["counts"][0] = adata.X[0] = 0
    with pytest.warns(PyQuantBioWarning, match="all zero"):
        pqb.tl.limma(adata, "condition")
    pqb.tl.gene_sets(adata, None, {"=set": list(adata.var_names[:40])})
    return adata


def test_names_stay_text_and_numbers_stay_numbers(tested, tmp_path):
    pqb.report.write_workbook(tested, tmp_path / "genes.xlsx")
    assert [file.name for file in tmp_path.iterdir()] == ["genes.xlsx"]
    book, table = openpyxl.load_workbook(tmp_path / "genes.xlsx"), pqb.get.results(tested)
    assert book.sheetnames == ["genes", "gene_sets", "about"]
    assert {field.data_type for sheet in book for row in sheet for field in row} == {"s", "n", "b"}
    assert {(field.data_type, field.number_format, field.hyperlink) for field in book["genes"]["A"][1:]} == {
        ("s", "@", None)
    }
    header, *rows = book["genes"].values
    read = pd.DataFrame(rows, columns=header).set_index("gene")
    assert (list(read.index), list(read)) == (list(table.index), list(table))
    assert table["P.Value"].isna().any()
    np.testing.assert_allclose(read["P.Value"].astype(float), table["P.Value"], rtol=1e-15)
    assert book["gene_sets"]["A2"].value == "=set"


def test_the_methods_state_each_transform_and_the_samples_really_used(tested, tmp_path):
    pqb.report.write_workbook(tested, tmp_path / "genes.xlsx")
    paragraph = openpyxl.load_workbook(tmp_path / "genes.xlsx")["about"]["B2"].value
    kept = pqb.get.results(tested)["P.Value"].count()
    steps = ["The input was counts", "used 7 samples (3 control and 4 treated), and left out 1 other sample"]
    steps += [
        f"Of 300 genes, {kept} were kept by edgeR's filterByExpr",
        "by TMM",
        "by voom",
        "limma's camera",
    ]
    assert sorted(steps, key=paragraph.index) == steps


def test_a_long_table_goes_on_in_further_sheets_and_other_files_are_refused(tested, tmp_path, monkeypatch):
    monkeypatch.setattr("pyquantbio.report._tables._MOST_ROWS", 200)
    pqb.report.write_workbook(tested, tmp_path / "genes.xlsx")
    book = openpyxl.load_workbook(tmp_path / "genes.xlsx")
    genes = [field.value for name in ("genes", "genes 2") for field in book[name]["A"][1:]]
    assert genes == list(pqb.get.results(tested).index)
    with pytest.raises(InputError, match=r"one \.xlsx file"):
        pqb.report.write_workbook(tested, tmp_path / "genes.csv")
