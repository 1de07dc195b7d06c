"""GEO's files: made-up ones, and the real ones that come with GEOquery."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from support import round_trip, stock_r

import pyquantbio as pqb
from pyquantbio._data.description import describe
from pyquantbio._data.gene_names import gene_names
from pyquantbio.errors import InputError, PyQuantBioWarning

DATASET = """^DATABASE = Geo
^DATASET = GDS1
!dataset_value_type = {}
^SUBSET = GDS1_1
!subset_description = treated
!subset_sample_id = GSM2
!subset_type = agent
^SUBSET = GDS1_2
!subset_description = control
!subset_sample_id = GSM1
!subset_type = agent
^DATASET = GDS1
#ID_REF = Platform reference identifier
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGI
1\tTP53\t0.5\t1\t77
2\tMYC\tnull\t0.25\t78
!dataset_table_end
"""
SAMPLE = """^SAMPLE = GSM{0}
!Sample_title = sample {0}
!Sample_channel_count = 1
!Sample_characteristics_ch1 = dose: {0} \xb5M
!Sample_platform_id = {1}
#ID_REF =
#VALUE = RMA signal (log2)
!sample_table_begin
ID_REF\tVALUE\tCALL
{2}
!sample_table_end
"""
SERIES = (
    "^SERIES = GSE1\n!Series_sample_id = GSM1\n!Series_sample_id = GSM2\n!Series_sample_id = GSM3\n"
    "^PLATFORM = GPL1\n!platform_table_begin\nID\tGene Symbol\nb\tMYC\na\tTP53\n!platform_table_end\n"
    + SAMPLE.format(1, "GPL1", "a\t5.5\tP\nb\t6.5\tP")
    + SAMPLE.format(2, "GPL1", "c\t9.5\tP\na\t7.5\tA")
    + SAMPLE.format(3, "GPL2", "z\t1.5\tP")
)
TWO_CHANNELS = """!Series_title\t"t"
!Sample_channel_count\t"2"\t"2"
!Sample_label_ch1\t"Cy5"\t"Cy3"
!Sample_data_processing\t"{0}"\t"{0}"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"a"\t{1}\t{2}
!series_matrix_table_end
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "geo.txt").write_bytes(text.encode("latin-1"))
        return pqb.io.read_matrix(tmp_path / "geo.txt", **options)

    return read


def test_a_dataset_has_its_groups_symbols_and_scale(read, tmp_path):
    adata = round_trip(read(DATASET.format("count")), tmp_path)
    np.testing.assert_allclose(adata.X, np.log2([[1.5, np.nan], [2, 1.25]]))
    assert list(adata.obs["agent"]) == list(adata.obs["target"]) == ["control", "treated"]
    assert gene_names(adata.var) == ["TP53", "MYC"]
    ratios = read(DATASET.format("log10 ratio"))
    assert (describe(ratios).kind, ratios.X[1, 0]) == ("log ratios", np.log2(10))
    for unclear in ("transformed count", "log ratio"):
        with pytest.raises(InputError, match="scale="):
            read(DATASET.format(unclear))


def test_a_series_is_joined_by_probe_on_one_platform(read):
    with pytest.raises(InputError, match=r"GPL1, GPL2.*platform="):
        read(SERIES)
    adata = read(SERIES, platform="GPL1")
    np.testing.assert_array_equal(adata.X, [[5.5, 6.5, np.nan], [7.5, np.nan, 9.5]])
    assert gene_names(adata.var) == ["TP53", "MYC", "c"]
    assert list(adata.obs["dose"]) == [r"1 \xb5M", r"2 \xb5M"]


@pytest.mark.parametrize("text", [DATASET.format("count"), SERIES], ids=["dataset", "series"])
def test_a_file_cut_anywhere_is_refused(read, text):
    for length in range(1, len(text) - 1, 3):
        with pytest.raises(InputError):
            read(text[:length], scale="log2", platform="GPL1" if text is SERIES else None)


@pytest.mark.parametrize(
    ("processing", "values", "scale"),
    [("loess", (1, -2), "log2"), ("log10 of Cy5/Cy3", np.log10([2, 0.25]), None), ("", (2, 0.25), "linear")],
)
def test_two_channels_give_log_ratios(read, processing, values, scale):
    adata = read(TWO_CHANNELS.format(processing, *values), scale=scale)
    np.testing.assert_allclose(adata.X, [[1], [-2]])
    assert describe(adata).kind == "log ratios"
    assert list(adata.obs["label"]) == ["Cy5", "Cy3"]


def test_two_channels_that_hold_intensities_do_not(read):
    assert describe(read(TWO_CHANNELS.format("", 9.5, 11.5), scale="log2")).kind == "log levels"


@pytest.mark.debian_r
def test_a_real_dataset_and_platform_are_as_geoquery_reads_them(tmp_path):
    expected = stock_r("""
        folder <- system.file("extdata", package = "GEOquery")
        set <- GEOquery::getGEO(filename = file.path(folder, "GDS507.soft.gz"))
        give(folder = folder, table = GEOquery::Table(set), samples = GEOquery::Columns(set))
    """)
    folder, table = Path(expected["folder"].iloc[0, 0]), expected["table"]
    adata = pqb.io.read_matrix(folder / "GDS507.soft.gz")
    np.testing.assert_allclose(adata.X.T, np.log2(table[list(adata.obs_names)] + 1), rtol=1e-12)
    assert list(adata.obs["disease state"]) == list(expected["samples"]["disease.state"])
    with pytest.warns(PyQuantBioWarning, match="of 22,645 genes"):
        pqb.io.annotate(adata, folder / "GPL97.annot.gz")
    lines = gzip.decompress((folder / "GPL97.annot.gz").read_bytes()).decode("latin-1").splitlines()
    symbols = {row[0]: row[2] for line in lines if len(row := line.split("\t")) > 2 and row[2]}
    assert adata.var["symbol"].filter(symbols).to_dict() == {
        id: symbols[id] for id in symbols.keys() - {"ID"}
    }
