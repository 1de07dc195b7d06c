"""Results that each format version stored, from a small simulated study, still open whole."""

from pathlib import Path

import anndata as ad
import pytest
from pandas.testing import assert_frame_equal

import pyquantbio as pqb
from pyquantbio._record.history import FORMAT_VERSION


@pytest.mark.filterwarnings("ignore::pyquantbio.PyQuantBioWarning")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_results_open_and_still_agree_with_r(version, tmp_path):
    cmp, samples = (
        ad.read_h5ad(Path(__file__).parent / f"{version}_{kind}.h5ad") for kind in ("comparisons", "samples")
    )
    tables = [
        pqb.get.markers(cmp),
        pqb.get.markers(samples, group="kidney"),
        pqb.get.results(samples, "henderson"),
        pqb.get.results(samples, "limma"),
    ]
    assert [len(table) for table in tables] == [150] * 4
    assert pqb.get.gene_effects(samples).shape == (20, 3)
    assert pqb.get.quantile_lines(cmp)["se"].notna().any()
    for result in (cmp, samples):
        replayed = pqb.crosscheck.replay(result)
        assert {"markers", "henderson"} & set(replayed.query("status == 'agrees'")["step"])
        for differing in replayed.query("status == 'differs'").itertuples():
            # Only moderation may differ, and only under another limma.
            assert differing.quantity in ("t", "CI.L", "CI.R", "P.Value", "adj.P.Val", "B")
            assert "made with limma" in differing.note
        pqb.report.write(result, tmp_path / "report.html")


def test_format_1_gives_its_stored_numbers_and_can_be_built_on():
    samples = ad.read_h5ad(Path(__file__).parent / "1_samples.h5ad")
    stored = {key: samples.varm[key].copy() for key in ("henderson", "limma")}
    pqb.tl.to_scanpy(samples, "henderson")
    pqb.tl.henderson(samples, "target", key_added="again")
    assert samples.uns["pyquantbio"]["format_version"] == FORMAT_VERSION
    for key, table in stored.items():
        assert_frame_equal(
            pqb.get.results(samples, key).loc[table.index, table.columns], table, check_exact=True
        )
    pqb.tl.henderson(samples, "target")
    assert "mixed_model" not in samples.varm


def test_a_stored_test_of_cell_types_opens():
    cells = ad.read_h5ad(Path(__file__).parent / "2_cells.h5ad")
    assert pqb.get.results(cells, "reml")["subset"].value_counts().to_dict() == {"type1": 150, "type2": 150}
    assert pqb.get.gene_sets(cells)["Direction"].tolist() == ["Up", "Up"]
    assert pqb.get.markers(cells, group="type1")["marker_of"].iloc[0] == "type1"
