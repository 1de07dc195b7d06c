"""Spot identity, sheets and bad input."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from anndata.utils import make_index_unique
from hypothesis import given
from hypothesis import strategies as st
from scanner_files import IDS, assert_same, matrix, spots, write_gpr, write_study
from support import round_trip

from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.io import read_arrays
from pyquantbio.io._spots import unique_names

REFERENCE = [("ref", "liver"), ("lung", "ref"), ("ref", "heart")]


@pytest.fixture
def sheet(tmp_path):
    return write_study(tmp_path)


def test_the_samples_object(sheet):
    adata, second = read_arrays(sheet), spots(1)
    assert list(adata.obs_names) == ["s0_Cy3", "s0_Cy5", "s1_Cy3", "s1_Cy5"]
    assert list(adata.obs["target"]) == ["liver", "lung", "lung", "liver"]
    np.testing.assert_array_equal(adata.X[2:].T, np.log2(second[["F532 Median", "F635 Median"]]))
    np.testing.assert_array_equal(adata.layers["background"][3], second["B635 Median"])
    np.testing.assert_array_equal(adata.layers["flag"][2:], [second["Flags"]] * 2)
    assert list(adata.var["id"]) == IDS
    assert list(adata.var_names[:6]) == ["001", "NA", "1e5", "empty", "dup", "dup-1"]
    assert list(adata.var_names[adata.var["control"]]) == ["empty"]
    assert adata.uns["layout"] == {"ngrid_r": 2, "ngrid_c": 1, "nspot_r": 2, "nspot_c": 2}


@pytest.mark.filterwarnings("ignore:Suffix used")
@given(st.lists(st.sampled_from(["a", "b", "a-1", "a-2", "b-1-1"]), min_size=1))
def test_names_are_made_unique_as_anndata_does(ids):
    assert list(unique_names(np.array(ids, object))) == list(make_index_unique(pd.Index(ids)))


@pytest.mark.parametrize("slide", [0, 1])
def test_reordered_spots_are_aligned(sheet, slide):
    clean = read_arrays(sheet)
    write_gpr(sheet.parent / f"s{slide}.gpr", spots(slide).sample(frac=1, random_state=1))
    assert_same(read_arrays(sheet), clean)


def test_a_slide_saved_again_by_a_spreadsheet(sheet):
    clean = read_arrays(sheet)
    spots(1).to_csv(sheet.parent / "s1.gpr", sep=";", index=False)
    assert_same(read_arrays(sheet), clean)


@pytest.mark.parametrize(("ending", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_files_are_found_and_cut_ones_refused(sheet, ending, module):
    clean, file = read_arrays(sheet), sheet.parent / "s1.gpr"
    packed = module.compress(file.read_bytes())
    file.unlink()
    file.with_name(file.name + ending).write_bytes(packed)
    assert_same(read_arrays(sheet), clean)
    file.with_name(file.name + ending).write_bytes(packed[:-6])
    with pytest.raises(InputError, match=f"s1.gpr{ending} is truncated"):
        read_arrays(sheet)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (spots(1)[:-1], r"s1\.gpr has 7 spots, but s0\.gpr has 8"),
        (spots(1).replace({"ID": {"001": "1"}}), r"Line 6 of s1\.gpr has '1' at block 1.*s0\.gpr has '001'"),
        (spots(1).replace({"Block": {2: 3}}), "at block 3, row 1, column 1, but"),
        (spots(1).assign(Row=1), "Lines 6 and 8 .* both the spot at block 1, row 1, column 1"),
        (spots(1).replace({"Flags": {100: "good"}}), "Line 8 .* 'good.* column 'Flags'"),
        (spots(1).drop(columns="F532 Median"), r"s1\.gpr is a 1-colour genepix file"),
    ],
)
def test_a_slide_that_does_not_belong_is_refused(sheet, table, message):
    write_gpr(sheet.parent / "s1.gpr", table)
    with pytest.raises(InputError, match=message):
        read_arrays(sheet)


def test_gal_is_matched_by_position(sheet):
    gal = spots()[["Block", "Row", "Column", "ID"]].assign(Name=list("abcdefgh"))
    write_gpr(sheet.parent / "x.gal", gal[::-1])
    assert list(read_arrays(sheet, gal="x.gal").var["name"]) == list("abcdefgh")
    write_gpr(sheet.parent / "x.gal", gal.replace({"ID": {"dup": "new"}}))
    with pytest.warns(PyQuantBioWarning, match="2 of 8 IDs"):
        assert read_arrays(sheet, gal="x.gal").var_names[4] == "new"
    write_gpr(sheet.parent / "x.gal", gal[1:])
    with pytest.raises(InputError, match=r"x\.gal has 7 spots"):
        read_arrays(sheet, gal="x.gal")


def test_with_a_common_reference_columns_describe_the_other_channel(tmp_path):
    facts = {"age": [30, 41.5, 52], "code": ["001", "002", ""], "batch": [1, 1, 2], "mg/kg": ["low", "", "x"]}
    obs = round_trip(read_arrays(write_study(tmp_path, REFERENCE, **facts)), tmp_path).obs
    np.testing.assert_array_equal(obs["age"], [np.nan, 30, 41.5, np.nan, np.nan, 52])
    assert list(obs["code"][:5]) == ["ref", "001", "002", "ref", "ref"]
    assert list(obs["batch"]) == ["ref", "1", "1", "ref", "ref", "2"]
    assert list(obs["mg_kg"].isna()) == [False, False, True, False, False, False]


def test_a_reference_named_0_leaves_a_dose_of_0(tmp_path):
    sheet = write_study(tmp_path, [("0", "a"), ("0", "b")], dose=[0, 5])
    np.testing.assert_array_equal(read_arrays(sheet).obs["dose"], [np.nan, 0, np.nan, 5])


def test_in_other_designs_columns_describe_the_slide_and_samples_the_target(tmp_path):
    sheet = write_study(tmp_path, day=["Mon", "Tue"])
    (tmp_path / "facts.csv").write_text("sex,target\nF,lung\nM,liver\n")
    obs = read_arrays(sheet, samples="facts.csv").obs
    assert list(obs["day"]) == ["Mon", "Mon", "Tue", "Tue"]
    assert list(obs["sex"]) == ["M", "F", "F", "M"]
    with pytest.raises(InputError, match=r"No row .* is for 'liver'"):
        read_arrays(sheet, samples=pd.DataFrame({"sex": ["F"]}, index=["lung"]))


def test_the_reference_needs_no_row_in_samples(tmp_path):
    facts = pd.DataFrame({"kind": ["x", "y", "z"]}, index=["heart", "liver", "lung"])
    obs = read_arrays(write_study(tmp_path, REFERENCE), samples=facts).obs
    assert list(obs["kind"]) == ["ref", "y", "z", "ref", "ref", "x"]


def test_one_colour(sheet, monkeypatch):
    monkeypatch.chdir(sheet.parent)
    for seed in (0, 1):
        write_gpr(sheet.parent / f"s{seed}.gpr", spots(seed).drop(columns=["F532 Median", "B532 Median"]))
    adata = read_arrays(pd.DataFrame({"File name": ["s1.gpr", "s0.gpr"], "Target": [1, 2]}))
    assert adata.obs.to_dict("list") == {"array": ["s1", "s0"], "target": ["1", "2"]}
    np.testing.assert_array_equal(adata.layers["foreground"][0], spots(1)["F635 Median"])
    with pytest.raises(InputError, match="has one channel"):
        read_arrays(sheet)


def test_labels_in_another_case_are_one_group_but_genotypes_are_not(tmp_path):
    sheet = write_study(tmp_path, [("ref", "AA"), ("Aa", "REF"), ("ref", "aa")], diet=["x", "y", "z"])
    with pytest.warns(PyQuantBioWarning, match="'REF' as 'ref'"):
        obs = read_arrays(sheet).obs
    assert list(obs["target"]) == ["ref", "AA", "Aa", "ref", "ref", "aa"]
    assert obs["diet"].iloc[3] == "ref"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFileName;Cy3;Cy5\r\ns0.gpr;liver;lung\r\n;;\r\ns1.gpr;lung;liver",
        "My study, 2024\n\n CY5 , file name , cy3 ,\nlung , s0.gpr , liver ,\nliver,s1.gpr,lung\n\n",
        '"FileName" "Cy3" "Cy5"\n"1" "s0.gpr" "liver" "lung"\n"2" "s1.gpr" "lung" "liver"\n',
        "Names\texperiment Cy3\texperiment Cy5\r.\\s0.gpr\tliver\tlung\rs1.gpr\tlung\tliver\r",
    ],
)
def test_sheets_as_people_save_them(sheet, text):
    clean = read_arrays(sheet)
    sheet.write_bytes(text.encode())
    assert_same(read_arrays(sheet), clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"FileName,Cy3,Cy5\ns9.gpr,a,b\n", "no file 's9.gpr' in"),
        (b"FileName,Cy3,Cy5\ns0.gpr,a,b\n./s0.gpr,b,a\n", "listed twice"),
        (b"FileName,Cy3,Cy5\ns0.gpr,a,b\ns1.gpr,b\n", "Row 2 of targets.tsv has no Cy5"),
        (b"FileName,Cy3,Cye5\ns0.gpr,a,b\n", "no Cy5 column"),
        (b"Slide,Cy3,Cy5\n1,a,b\n", "has the columns FileName"),
        (b"s0.gpr,a,b\ns1.gpr,b,a\n", "has the columns FileName"),
        (b'FileName,Cy3,Cy5\ns0.gpr,a,"b\ns1.gpr,b,a\n', "Line 2 .* unclosed quote"),
        ("FileName,Cy3,Cy5\ns0.gpr,Hüfte,b\n".encode("cp1252"), r"not UTF-8 text \(see line 2\)"),
        ("FileName,Cy3,Cy5\ns0.gpr,a,b\n".encode("utf-16"), "not UTF-8"),
        (matrix().to_csv(index=False).encode(), "looks like an expression table.*scale"),
        (spots().to_csv(index=False).encode(), "is a scanner file"),
        (b"FileName,Cy3,Cy5\n", "no rows"),
        (b"\n", "is empty"),
    ],
)
def test_bad_sheets(sheet, text, message):
    sheet.write_bytes(text)
    with pytest.raises(InputError, match=message):
        read_arrays(sheet)


@pytest.mark.parametrize(
    "text",
    [
        "# study 7\nFileName\tCy3\tCy5\n# day 1\ns0.gpr\tliver\tlung\n#s9.gpr\ta\tb\ns1.gpr\tlung\tliver\n",
        "#FileName\tCy3\tCy5\ns0.gpr\tliver\tlung\n#s9.gpr\ta\tb\ns1.gpr\tlung\tliver\n",
        "FileName\tCy3\tCy5\ns0.gpr\tliver\tlung # dim\ns1.gpr\tlung\tliver\t#rescanned\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*taken for a comment")
def test_comments_in_a_sheet(sheet, text):
    clean = read_arrays(sheet)
    sheet.write_text(text)
    assert_same(read_arrays(sheet), clean)


def test_a_number_sign_in_a_label_is_no_comment(tmp_path):
    sheet = write_study(tmp_path, [("ref", "mouse #1"), ("ref", "mouse #2")])
    assert list(read_arrays(sheet).obs["target"]) == ["ref", "mouse #1", "ref", "mouse #2"]


@pytest.mark.parametrize("turned", [[0, 1], [1]])
def test_files_without_ids_in_another_order_than_the_gal(sheet, turned):
    write_gpr(sheet.parent / "x.gal", spots().iloc[:, :5])
    for slide in (0, 1):
        table = spots(slide).drop(columns=["ID", "Name"])
        write_gpr(sheet.parent / f"s{slide}.gpr", table[::-1] if slide in turned else table)
    with pytest.raises(InputError, match=rf's{turned[0]}\.gpr has no IDs.*"position".*"row"'):
        read_arrays(sheet, gal="x.gal")
    red = spots(1)["F635 Median"]
    for join, expected in (("position", red), ("row", red[::-1])):
        adata = read_arrays(sheet, gal="x.gal", gal_join=join)
        assert list(adata.var["id"]) == IDS
        np.testing.assert_array_equal(adata.layers["foreground"][3], expected)


def test_a_gal_with_hundreds_of_blocks_and_buffer_named_only_as_such(sheet):
    names = ["Buffer", "3xSSC", "50% DMSO", "none", "buffering protein", "a", "b", "c"]
    blocks = "".join(f'"Block{block}= 1, 1, 100, 2, 180, 2, 180"\n' for block in range(1, 385))
    table = spots().iloc[:, :5].assign(Name=names).replace({"ID": {"empty": "e"}})
    (sheet.parent / "x.gal").write_text(f"ATF\t1.0\n384\t5\n{blocks}" + table.to_csv(sep="\t", index=False))
    with pytest.warns(PyQuantBioWarning, match="1 of 8 IDs"):
        assert list(read_arrays(sheet, gal="x.gal").var["control"]) == [True] * 3 + [False] * 5


def test_other_columns_and_coordinates_follow_their_spots(sheet):
    for slide in (0, 1):
        table = spots(slide).assign(X=range(8), Y=0.5, **{"SNR 635/532": np.arange(8) + 10 * slide})
        write_gpr(sheet.parent / f"s{slide}.gpr", table[::-1])
    adata = round_trip(read_arrays(sheet, other_columns=["SNR 635/532"]), sheet.parent)
    np.testing.assert_array_equal(adata.layers["SNR 635_532"][1:3], [range(8), range(10, 18)])
    assert list(adata.var["x"]) == list(range(8))
    with pytest.raises(InputError, match="Did you mean 'SNR 635/532'"):
        read_arrays(sheet, other_columns=["SNR 635"])
