import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import stock_r

import pyquantbio as pqb
from pyquantbio.crosscheck import published
from pyquantbio.errors import InputError

OURS = pd.DataFrame(
    {
        "name": ["Alb", "Apoa1", "Apoa1", "Gck"],
        "logFC": [-2.2149, 1.2712, 0.5071, 12.04],
        "t": [-21.06, 14.12, 3.333, 1234.5],
        "P.Value": [1.031e-7, 1.74e-6, 0.02, 1e-20],
    },
    index=["001", "p2", "p3", "p4"],
)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.txt").write_text(text, encoding="utf-8")
        return tmp_path / "table.txt"

    return save


@pytest.fixture(scope="module")
def swirl(data):
    adata = pqb.io.read_arrays(data / "swirl" / "SwirlSample.txt", gal="fish.gal")
    pqb.pp.normalize(adata, background="subtract", offset=0, within="printtiploess", between="scale")
    pqb.tl.limma(adata, "target", group="swirl", reference="wild type")
    pqb.tl.limma(adata, "target", group="wild type", reference="swirl", key_added="flipped")
    return adata


@pytest.fixture(scope="module")
def guide(data):
    return data / "published" / "limma_swirl_toptable.tsv"


def test_all_180_cells_of_the_users_guide_from_the_raw_swirl_files(swirl, guide):
    ours, table = pqb.get.results(swirl, "limma"), pd.read_csv(guide, sep="\t")
    result = published(ours, guide)
    assert (result.n_compared, result.n_equal, result.cause, bool(result)) == (180, 180, None, True)
    assert str(result).startswith("Agrees: 180 of 180 values")
    assert ours.index[:30].tolist() == swirl.var_names[table["row"] - 1].tolist()
    for frame in (table, table.set_index("row"), table.set_index("row").rename_axis(None)):
        assert published(ours.head(30), frame).n_equal == 180


@pytest.mark.parametrize("style", ["{:,}", "{:.1f}"])
def test_spot_numbers_as_a_spreadsheet_formats_them(swirl, guide, style):
    table = pd.read_csv(guide, sep="\t")
    table["row"] = table["row"].map(style.format)
    assert published(pqb.get.results(swirl, "limma"), table).n_equal == 180


def test_swapped_groups_are_diagnosed(swirl, guide):
    result = published(pqb.get.results(swirl, "flipped"), guide)
    assert (result.n_equal, result.agrees) == (120, False)
    assert "sign is flipped in logFC, t" in result.cause
    assert "50 more" in str(result)


def test_spot_numbers_are_never_taken_for_places_in_a_sorted_table(swirl, guide):
    ours = pqb.get.results(swirl, "limma")
    ours.attrs.clear()
    with pytest.raises(InputError, match="No row of the table matches"):
        published(ours, guide)


def test_top_tables_as_r_writes_them(swirl, tmp_path):
    pqb.io.write_r(swirl, tmp_path / "MA.rds", kind="MAList")
    code = """
        library(limma)
        MA <- readRDS(file.path(folder$path, "MA.rds")); to <- function(name) file.path(folder$path, name)
        top <- function(MA) topTable(eBayes(lmFit(MA, c(-1, 1, -1, 1))), number = 40)
        write.table(top(MA), to("named.txt"))
        rownames(MA$M) <- rownames(MA$genes) <- NULL
        write.table(top(MA), to("numbered.txt"), sep = "\\t", quote = FALSE)
        write.csv2(format(top(MA), digits = 3, decimal.mark = ","), to("rounded.txt"))
        write.csv(top(MA)[-(1:2)], to("placed.txt"), row.names = FALSE)
        write.csv(top(MA)[-c(1, 3:5)], to("by_name.txt"), row.names = FALSE)
        ranked <- top(MA)[-(3:5)]; rownames(ranked) <- NULL
        write.csv(ranked, to("ranked.txt"))
    """
    stock_r(code, folder={"path": [str(tmp_path)]})
    results = {file.stem: published(pqb.get.results(swirl, "limma"), file) for file in tmp_path.glob("*.txt")}
    names = ["named", "numbered", "rounded", "placed", "by_name", "ranked"]
    assert {name: result.n_equal for name, result in results.items()} == dict.fromkeys(names, 240)
    assert all(results.values())


@pytest.mark.parametrize(
    ("column", "cell", "equal"),
    [
        ("logFC", "-2.21", True),
        ("logFC", "-2.210", False),
        ("logFC", "-2.22", False),
        ("logFC", "-2", True),
        ("logFC", "-2.0", False),
        ("log2 FC", "\u22122,21*", True),
        ("logFC", "NA", False),
        ("p-value", "1.03E-07", True),
        ("P.Value", "1.04e-07", False),
        ("P.Value", "1.03 \u00d7 10⁻⁷", True),
        ("P.Value", "< 0.001", True),
        ("P.Value", "<2e-16", False),
    ],
)
def test_a_cell_is_as_precise_as_it_is_printed(saved, column, cell, equal):
    result = published(OURS, saved(f"ID\t{column}\n001\t{cell}\n"))
    assert (result.n_compared, result.agrees) == (1, equal)
    assert result.differences["published"].tolist() == ([] if equal else [cell])


@given(st.floats(1e-3, 1e3), st.sampled_from([1, -1]), st.sampled_from([".1f", ".4f", ".2e", ".5e"]))
def test_any_rounding_agrees_and_an_error_in_the_last_digit_does_not(size, sign, style):
    text = format(sign * size, style)
    unit = 10.0 ** (int(text.partition("e")[2] or 0) - int(style[1]))
    table = pd.DataFrame({"ID": ["a"], "t": [text]})
    assert published(pd.DataFrame({"t": [sign * size]}, index=["a"]), table)
    assert not published(pd.DataFrame({"t": [float(text) + 0.6 * unit]}, index=["a"]), table)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_data_frame_is_as_precise_as_pandas_prints_it(dtype):
    table = pd.DataFrame({"logFC": np.array([-2.0, 1.27, 12.0], dtype)}, index=["001", "p2", "p4"])
    assert published(OURS, table).differences.to_numpy().tolist() == [["001", "logFC", "-2.0", -2.2149]]


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (np.log(2), ["natural log"]),
        (np.log10(2), ["log10"]),
        (-np.log(2), ["flipped", "natural log"]),
        (3, []),
    ],
)
def test_another_base_is_diagnosed(factor, words):
    result = published(OURS, OURS.assign(logFC=(factor * OURS["logFC"]).round(3)))
    assert (result.n_equal, result.agrees) == (8, False)
    assert [word for word in ("flipped", "natural log", "log10") if word in str(result.cause)] == words


def test_spots_that_share_a_name_are_each_used_once(saved):
    assert published(OURS, saved("Gene,logFC\nApoa1,0.51\nApoa1,1.27\n"))
    assert published(OURS, saved("Gene,logFC\nApoa1,1.27\nApoa1,1.27\n")).n_equal == 1
    assert published(OURS, saved("Gene,logFC\nApoa1,9.99\nApoa1,1.27\n")).n_equal == 1


def test_unmatched_rows_and_columns_are_reported_and_rows_prevent_agreement(saved):
    result = published(OURS, saved("Gene\tt\tSE\nGck\t1,234.5\t0.1\nTtr\t3.0\t0.2\nAlb\t\t0.3\nNote\t\t\n"))
    assert (result.n_compared, result.n_equal, result.unmatched, result.ignored) == (1, 1, ["Ttr"], ["SE"])
    assert not result
    assert "Ttr" in str(result)


def test_missing_values_alone_are_no_agreement(saved):
    assert not published(OURS.assign(t=np.nan), saved("Gene,t,logFC\nAlb,NA,\n"))
    assert published(OURS.assign(t=np.nan), saved("Gene,t\nAlb,-21\n")).n_compared == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Gene,SE\nAlb,0.1\n", "Nothing to compare"),
        ("Gene,t\n", "Nothing to compare|no rows"),
        ("Gene,t\nTtr,1.5\n", "No row of the table matches"),
        ("t,logFC\n-21.1,-2.21\n", "No row of the table matches"),
        ("Gene\tt\nAlb\t-21.1\nGck\t1,234\n", "has '1,234'"),
        ("Gene,t\nAlb,2.1.1\n", "Row 1 of table.txt has '2.1.1' in column 't'"),
    ],
)
def test_a_table_that_cannot_be_compared_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        published(OURS, saved(text))
