"""A sheet is joined on a column that is certain, and decides which columns are samples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import stock_r

import pyquantbio as pqb
from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.io import read_matrix
from pyquantbio.io._sample_names import NameMatcher

pytestmark = pytest.mark.filterwarnings("error::pyquantbio.errors.PyQuantBioWarning")


@pytest.fixture
def read(tmp_path):
    """Reads a table whose samples have the given names and the values 1.5, 2.5 and so on."""

    def read(names, sheet, **options):
        values = ",".join(str(place + 1.5) for place in range(len(names)))
        (tmp_path / "t.csv").write_text(f"gene,{','.join(names)}\ng,{values}\n")
        return read_matrix(tmp_path / "t.csv", scale="log2", samples=pd.DataFrame(sheet), **options)

    return read


@pytest.mark.parametrize(
    "mice",
    [["3", "4", "1", "2"], ["M3", "M4", "M1", "M2"], ["3", "4", "1", "22"]],
    ids=["same", "text", "typo"],
)
def test_a_running_number_is_not_taken_for_the_samples(read, mice):
    sheet = {"No": list("1234"), "Mouse": mice, "group": list("BBAA")}
    with pytest.raises(InputError, match=r"'No' or of 'Mouse'.*sample_column="):
        read(list("1234"), sheet)
    assert list(read(list("1234"), sheet, sample_column="No").obs["group"]) == list("BBAA")


def test_the_column_that_says_sample_wins_and_the_user_over_that(read):
    sheet = {"No": list("1234"), "sample": ["03", "04", "01", "02"], "group": list("BBAA")}
    with pytest.warns(PyQuantBioWarning, match="matched '1' to '01'"):
        assert list(read(list("1234"), sheet).obs["group"]) == list("AABB")
    assert list(read(list("1234"), sheet, sample_column="No").obs["group"]) == list("BBAA")
    with pytest.raises(InputError, match="Did you mean 'sample'"):
        read(list("1234"), sheet, sample_column="smaple")


def test_a_column_of_partners_is_not_the_key(read):
    sheet = {"control": ["b", "a"], "mouse": ["a", "b"], "group": ["x", "y"]}
    with pytest.raises(InputError, match="sample_column="):
        read(["a", "b"], sheet)
    assert list(read(["a", "b"], sheet, sample_column="mouse").obs["control"]) == ["b", "a"]


@pytest.mark.parametrize(
    "form",
    [
        "aln/{}.sorted.bam",
        "C:\\runs\\{}.CEL.gz",
        "star/{}_Aligned.sortedByCoord.out.bam",
        "star/{}/Aligned.sortedByCoord.out.bam",
        "{}/quant.sf",
        "{}.hisat2.bam",
        "{}.genes.results",
    ],
)
def test_paths_and_endings_are_overlooked_and_said(read, form):
    names = ["c.1", "c.10", "c.2"]
    with pytest.warns(PyQuantBioWarning, match="matched .* to 'c.1'"):
        adata = read([form.format(name) for name in names], {"sample": names[::-1], "group": list("zyx")})
    assert adata.obs["group"].to_dict() == dict(zip(names, "xyz", strict=True))


def test_names_as_r_rewrites_them():
    names = ["24h-1", "ctl 1", "_a", ".5x", "CD4+", "a_b.c", "1"]
    rewritten = stock_r("give(x = make.names(keys$name))", keys={"name": names})["x"].iloc[:, 0]
    assert NameMatcher(rewritten).pairs(names) == dict(zip(rewritten, names, strict=True))


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["CD4+"], ["CD4-"]),
        (["a.1"], ["a-1", "a 1"]),
        (["x/a.bam", "y/a.bam"], ["a"]),
        (["a.1", "a.2"], ["a"]),
    ],
)
def test_a_loose_match_must_be_one_to_one(names, keys):
    assert NameMatcher(names).pairs(keys) == {}


@given(*[st.sets(st.text("aA1-./0", min_size=1, max_size=3).map(lambda text: text + ".bam"), max_size=8)] * 2)
def test_equal_names_always_pair_and_no_key_serves_twice(names, keys):
    pairs = NameMatcher(names).pairs(keys)
    assert len(set(pairs.values())) == len(pairs)
    assert all(pairs[name] == name for name in names & keys)


def test_the_sheet_decides_which_columns_are_samples(read):
    with pytest.warns(PyQuantBioWarning, match="Left out 't', 'S3'"):
        adata = read(["Start", "t", "End", "logFC", "S3"], {"sample": ["End", "Start"]})
    assert list(adata.obs_names) == ["Start", "End"]
    np.testing.assert_array_equal(adata.X, [[1.5], [3.5]])
    assert list(adata.var.columns) == ["id", "logFC"]


def test_doses_as_r_writes_them_are_numbers_and_wells_are_not(tmp_path):
    (tmp_path / "t.csv").write_text("gene,a,b,c\ng,1.5,2.5,3.5\n")
    (tmp_path / "s.csv").write_text("sample,dose,place\na,0,1E1\nb,1e-04,1E2\nc,1e+05,2E1\n")
    obs = pqb.io.read_matrix(tmp_path / "t.csv", scale="log2", samples=tmp_path / "s.csv").obs
    assert obs["dose"].tolist() == [0, 1e-4, 1e5]
    assert obs["place"].tolist() == ["1E1", "1E2", "2E1"]
