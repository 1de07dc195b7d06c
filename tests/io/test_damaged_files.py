"""Limits and seeded fuzzing: every outcome is a right answer or a one-line InputError."""

import gzip
import os
import random
import tracemalloc

import numpy as np
import openpyxl
import pytest
from scanner_files import assert_same, matrix, spots, write_gpr, write_study

from pyquantbio._runtime import limits
from pyquantbio.errors import InputError
from pyquantbio.io import read_arrays, read_matrix

pytestmark = pytest.mark.filterwarnings("ignore::pyquantbio.errors.PyQuantBioWarning")
ROUNDS = 100
JUNK = [
    b"",
    b"\t",
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b" ",
    b"\0",
    b"\xff",
    b"\x1f",
    b"#",
    b"x",
    b"-",
    b"9" * 30,
]


def outcome(read):
    try:
        return read()
    except InputError as error:
        message = str(error)
    assert len(message.splitlines()) == 1
    return None


def damaged(data, seed):
    rng = random.Random(seed)
    for _ in range(ROUNDS):
        at = rng.randrange(len(data))
        yield data[:at] + rng.choice(JUNK) + data[at + rng.choice([0, 1, 1, 3]) :]


def cells_changed(found, clean):
    return (~np.isclose(found, clean, rtol=0, atol=0, equal_nan=True)).sum()


def test_a_slide_cut_anywhere_is_refused(tmp_path):
    sheet, file = write_study(tmp_path), tmp_path / "s1.gpr"
    whole = file.read_bytes().rstrip()
    for length in [*range(0, len(whole), 7), *range(len(whole) - 12, len(whole))]:
        file.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"s1\.gpr"):
            read_arrays(sheet)


def test_damage_to_a_slide_never_spreads(tmp_path):
    sheet, file = write_study(tmp_path), tmp_path / "s1.gpr"
    clean, refused = read_arrays(sheet), 0
    for data in damaged(file.read_bytes(), 1):
        file.write_bytes(data)
        if (found := outcome(lambda: read_arrays(sheet))) is None:
            refused += 1
        else:
            assert (
                sum(cells_changed(found.layers[k], clean.layers[k]) for k in ("foreground", "background"))
                <= 2
            )
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_damage_to_a_matrix_never_spreads(tmp_path, separator):
    file = tmp_path / "m.txt"
    matrix(12).to_csv(file, sep=separator, index=False)
    clean = read_matrix(file, scale="linear")
    for data in damaged(file.read_bytes(), separator):
        file.write_bytes(data)
        if (found := outcome(lambda: read_matrix(file, scale="linear"))) is not None:
            assert found.shape == clean.shape, data
            assert cells_changed(found.X, clean.X) <= 2, data


@pytest.mark.parametrize("name", ["targets.tsv", "x.gal", "facts.csv"])
def test_damage_to_a_sheet_never_changes_a_value(tmp_path, name):
    sheet = write_study(tmp_path, [("ref", "liver"), ("lung", "ref"), ("ref", "heart")], age=[30, 41.5, 52])
    write_gpr(tmp_path / "x.gal", spots().iloc[:, :5])
    (tmp_path / "facts.csv").write_text("target,sex,weight\nliver,F,1.5\nlung,M,2\nheart,F,3\n")
    clean = read_arrays(sheet)
    for data in damaged((tmp_path / name).read_bytes(), name):
        if b"\n#" in data:  # a comment, which leaves its slide out
            continue
        (tmp_path / name).write_bytes(data)
        if (found := outcome(lambda: read_arrays(sheet, gal="x.gal", samples="facts.csv"))) is not None:
            assert found.shape == clean.shape, data
            np.testing.assert_array_equal(found.X, clean.X)


@pytest.mark.parametrize("name", ["m.xlsx", "m.csv.gz"])
def test_a_damaged_archive_is_whole_or_refused(tmp_path, name):
    file = tmp_path / name
    getattr(matrix(12), "to_excel" if name.endswith("xlsx") else "to_csv")(file, index=False)
    clean = read_matrix(file, scale="linear")
    for data in damaged(file.read_bytes(), name):
        file.write_bytes(data)
        if (found := outcome(lambda: read_matrix(file, scale="linear"))) is not None:
            assert_same(found, clean)


def test_a_file_that_expands_without_end_is_refused_early(tmp_path):
    (tmp_path / "m.gz").write_bytes(gzip.compress(b"g,1\n" * 2_500_000) * 1000)  # 10 GB
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="expands past the limit"):
            read_matrix(tmp_path / "m.gz", scale="log2")
        assert tracemalloc.get_traced_memory()[1] < 100 * limits.MEGABYTE
    finally:
        tracemalloc.stop()


def test_files_past_a_limit_are_refused(tmp_path):
    sheet = write_study(tmp_path)
    os.truncate(tmp_path / "s1.gpr", limits.SCANNER_BYTES + 1)
    with pytest.raises(InputError, match=r"s1\.gpr is past the limit of 1,000,000,000 bytes"):
        read_arrays(sheet)
    (tmp_path / "wide.csv").write_text(("a," * limits.COLUMNS + "a\n") * 2)
    with pytest.raises(InputError, match="100,000 columns"):
        read_matrix(tmp_path / "wide.csv", scale="log2")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stray"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="reaches cell XFD1048576"):
        read_matrix(tmp_path / "far.xlsx", scale="log2")
    with pytest.raises(InputError, match="not a file"):
        read_matrix(tmp_path, scale="log2")
