"""Expression tables: real ones, untidy ones and wrong ones."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scanner_files import assert_same, matrix, spots
from support import maanova, round_trip

from pyquantbio._data import layout
from pyquantbio._tables.sheets import read_table
from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.io import read_matrix

pytestmark = pytest.mark.filterwarnings("error")
TABLE = matrix()
CSV = TABLE.to_csv(index=False)
GEO = """!Series_title\t"A study"

!Sample_title\t"liver 1"\t"lung 1"
!Sample_characteristics_ch1\t"tissue: liver"\t"age: 41"
!Sample_characteristics_ch1\t"age: 30.5"\t"tissue: lung"
!Sample_characteristics_ch1\t"dose mg/kg: high"\t""
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
7892501\t5.5\tnull
7892502\t6.25\t7
!series_matrix_table_end
"""


@pytest.fixture
def read(tmp_path):
    def read(text, scale="linear", **options):
        text = text if isinstance(text, str) else text.to_csv(index=False)
        (tmp_path / "table.txt").write_bytes(text.encode())
        return read_matrix(tmp_path / "table.txt", scale=scale, **options)

    return read


def test_atlas(data, tmp_path):
    file = data / "tissue_atlas/hpa_tpm.tsv.gz"
    adata = round_trip(read_matrix(file, scale="linear"), tmp_path)
    table = pd.read_csv(file, sep="\t", keep_default_na=False, dtype=str)
    np.testing.assert_array_equal(adata.X.T, np.log2(table.iloc[:, 2:].astype(float) + 1))
    assert list(adata.obs["target"]) == list(table.columns[2:])
    assert list(adata.var["symbol"]) == list(table["symbol"])
    with pytest.raises(InputError, match=r'hpa_tpm.*scale="linear"'):
        read_matrix(file, scale="log2")


def test_golub_has_numbered_samples_and_negative_values(data, tmp_path):
    file = data / "golub/expression.tsv.gz"
    with pytest.warns(PyQuantBioWarning, match="147,174 of 513,288 values"):
        adata = round_trip(read_matrix(file, scale="linear", samples="samples.tsv"), tmp_path)
    table = pd.read_csv(file, sep="\t", index_col=0)
    np.testing.assert_array_equal(adata.X.T, np.log2(table.clip(lower=0) + 1))
    assert adata.obs["ALL.AML"].value_counts().to_dict() == {"ALL": 47, "AML": 25}
    assert adata.obs.loc["2", "PS"] == 0.41


def test_maanova_has_no_ids_and_two_colours(data):
    adata = read_matrix(data / "maanova_kidney/data.tsv.gz", scale="log2", samples="design.tsv")
    expected = maanova(data, "kidney")
    np.testing.assert_allclose(adata.X, expected.X, rtol=1e-14)
    assert list(adata.obs["Sample"]) == list(expected.obs["Sample"])
    assert len(layout.slides(adata.obs).names) == 24


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
        TABLE.to_csv(index=False, sep="\t", decimal=","),
        TABLE.to_csv(index=False, quoting=1),
        TABLE.to_csv(index=False, float_format="{:,.2f}".format),
        TABLE.to_csv(),
        TABLE.set_index("gene").to_csv(sep="\t", index_label=False),
        TABLE.set_index("gene").to_csv(sep=" ", index_label=False, quoting=2),
        "Study 7, exported today\n# a comment\n,,,,\n" + CSV,
        CSV.replace(",", " , ").replace("\n", ",\n\n"),
        CSV.replace("\n", "\n,,TPM,TPM,TPM\n", 1) + "Total,,1,2,3\n",
        CSV.rstrip(),
    ],
    ids=range(11),
)
def test_tables_as_people_save_them(read, text):
    assert_same(read(text), read(CSV))


def test_workbooks(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "m.xlsx") as book:
        pd.DataFrame({"Read me": ["made by hand"]}).to_excel(book, sheet_name="Notes", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    with pytest.warns(PyQuantBioWarning, match="'Data' of m.xlsx, and not 'Notes'"):
        assert_same(read_matrix(tmp_path / "m.xlsx", scale="linear"), read(CSV))
    book = openpyxl.Workbook()
    for row in [("sample", "group", "code"), ("Lung", "a", 1), ("Liver", None, "002"), ("Wild type", "b", 3)]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "s.xlsx")
    obs = read(CSV, samples="s.xlsx").obs
    assert list(obs["group"]) == ["a", "a", "b"]
    assert list(obs["code"]) == ["002", "1", "3"]


def test_geo_series_matrix(read, tmp_path):
    (tmp_path / "GSE1.txt.gz").write_bytes(gzip.compress(GEO.encode()))
    adata = round_trip(read_matrix(tmp_path / "GSE1.txt.gz", scale="log2"), tmp_path)
    np.testing.assert_array_equal(adata.X, [[5.5, 6.25], [np.nan, 7]])
    assert list(adata.var_names) == ["7892501", "7892502"]
    assert adata.obs[["title", "tissue", "age"]].to_numpy().tolist() == [
        ["liver 1", "liver", 30.5],
        ["lung 1", "lung", 41],
    ]
    assert adata.obs.loc["GSM1", "dose mg_kg"] == "high"


def test_ids_stay_text_and_repeats_are_kept(read):
    adata = read("id,a,b\n001,1,2\nNA,3,\n1e5,5,-Inf\n001,7,8\n", scale="log2")
    assert list(adata.var["id"]) == ["001", "NA", "1e5", "001"]
    assert list(adata.var_names) == ["001", "NA", "1e5", "001-1"]
    np.testing.assert_array_equal(adata.X[1], [2, np.nan, np.nan, 8])


def test_numeric_annotation_is_no_sample(read):
    adata = read(TABLE.assign(**{"Entrez ID": range(30), "gene_length": 1500.5}))
    assert list(adata.obs_names) == ["Liver", "Lung", "Wild type"]
    assert adata.var["Entrez ID"].iloc[3] == "3"
    for name, values in [("exons", range(30)), ("GC", 0.41)]:
        with pytest.raises(InputError, match=rf"annotation=\['{name}'\]"):
            read(TABLE.assign(**{name: values}))
        assert read(TABLE.assign(**{name: values}), annotation=[name]).n_obs == 3
    samples = pd.DataFrame({"sample": ["GC", "Liver", "Lung", "Wild type"]})
    assert read(TABLE.assign(GC=0.41), samples=samples).n_obs == 4


def test_samples_are_matched_by_name_not_by_row_number(read, tmp_path):
    (tmp_path / "s.csv").write_text('"","Sample","Target"\n"1",2,"b"\n"2",1,"a"\n')
    assert list(read("probe,1,2\ng,1.5,2.5\n", "log2", samples="s.csv").obs["target"]) == ["a", "b"]


@pytest.mark.parametrize(
    "head", ["sample,group", ",group", "group", "My study\nmouse,group", "Study\nMarch\n\nSample,group"]
)
def test_the_header_of_a_narrow_sample_table(read, tmp_path, head):
    (tmp_path / "s.csv").write_text(f"{head}\nLung,b\nLiver,a\nWild type,c\n")
    assert list(read(CSV, samples="s.csv").obs["group"]) == ["a", "b", "c"]


def test_sample_tables_that_do_not_fit(read):
    names = ["liver", "Lung", "Wild type"]
    with pytest.warns(PyQuantBioWarning, match="Left out 'Wild type'"):
        adata = read(CSV, samples=pd.DataFrame({"sample": names[:2]}))
    np.testing.assert_array_equal(adata.X, read(CSV).X[:2])
    with pytest.raises(InputError, match="nearest are 'Wild type' and 'Wildtype'"):
        read(CSV, samples=pd.DataFrame({"sample": [*names[:2], "Wildtype"]}))
    with pytest.raises(InputError, match=r"More than one row .* 'Lung'"):
        read(CSV, samples=pd.DataFrame({"sample": [*names, "Lung"]}))
    with pytest.warns(PyQuantBioWarning, match="match no sample: Heart"):
        read(CSV, samples=pd.DataFrame({"sample": [*names, "Heart"]}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV[:-15], "Line 31 .* truncated"),
        (CSV.replace("Abc7", "Abc,7"), "Line 9 .* 6 fields, but the header has 5"),
        (CSV + "\nG,x,<LOD,1,2\n", "Line 33 .* '<LOD' in column 'Liver'"),
        (CSV.replace("Lung", "Liver"), "2 columns .* named 'Liver'"),
        (CSV.replace("Lung,", ""), "header may lack a name"),
        (CSV.split("\n", 1)[1], "looks like values, not sample names"),
        ("gene\ta\tb\ng\t1,234\t5\n", "decimals or thousands"),
        ("gene;a;b\ng;1,25;5.5\nh;2,5;3\n", "'5.5' .* another decimal mark"),
        ("gene;a;b\n" + "g;487;1.564\n" * 5, "487 and 1.564"),
        ("gene,a,b\ng,-1.5,2\n", 'scale="log2"'),
        ("gene,a,b\ng,NA,NA\n", "Every value"),
        ("FileName,Cy3,Cy5,age\na.gpr,x,y,50\n", "looks like a targets file"),
        (spots().to_csv(index=False), "is a scanner file"),
        (GEO[:-30], "truncated"),
        (GEO[:100], "truncated"),
        (GEO.replace("7892501\t5.5\tnull\n7892502\t6.25\t7\n", ""), "has no values"),
    ],
    ids=range(16),
)
def test_bad_tables(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_read_table_gives_text_from_files_and_frames(tmp_path):
    (tmp_path / "t.txt").write_text('Table 1\n\nID\tlogFC\n"7"\t001\t-2.50\n"9"\tNA\t\n')
    expected = {"": ["7", "9"], "ID": ["001", "NA"], "logFC": ["-2.50", ""]}
    assert read_table(tmp_path / "t.txt").to_dict("list") == expected
    frame = pd.DataFrame({"ID": ["001", "NA"], "logFC": [-2.5, np.nan]}, index=[7, 9])
    assert read_table(frame).to_dict("list") == expected | {"logFC": ["-2.5", ""]}
