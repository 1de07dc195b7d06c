"""The page of each kind of result, in a browser."""

import base64
from xml.etree import ElementTree

import anndata as ad
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from support import round_trip

import pyquantbio as pqb
from pyquantbio.errors import InputError, PyQuantBioError, PyQuantBioWarning


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.click("[data-gene] >> nth=1")
    return page.evaluate("document.documentElement.scrollWidth") == 390


def test_markers_of_slides(study, opened, tmp_path):
    cmp = round_trip(pqb.tl.markers(study, group="cartilage"), tmp_path)
    table, page = pqb.get.markers(cmp), opened(cmp, round_trip(study, tmp_path))
    assert "These data are simulated" in page.inner_text("#summary")
    assert "Checked: dye labels, flagged spots, saturation and fit of the lines." in page.inner_text(
        ".verdict"
    )
    assert {"Principal components by target", "Distributions", "A slide as printed"} < set(page.figures)
    assert page.genes == list(table["name"][:15])
    assert page.column("Score") == [f"{score:.2f}" for score in table["score"][:15]]
    squares = page.locator("[data-gene]:first-child i").evaluate_all("all => all.map(i => i.title)")
    assert squares == [f"{other}: {table[f'z_{other}'].iloc[0]:.2f}" for other in cmp.obs_names]
    levels = np.log2(pqb.get.gene(cmp, table.index[0])["other_intensity"])
    assert {name: page.points[name] for name in levels.index} == pytest.approx(dict(levels), abs=0.0051)

    reasons = np.select(
        [table["marker"], table["depleted"]], ["marker", "depleted"], table["failed"].astype(str)
    )
    assert [row["Result"].lower() for row in page.download()] == list(reasons)
    page.fill("#search", "MARK")
    assert page.genes == []
    page.fill("#search", "")
    for words in "offset of 50", "10 two-colour slides", "Huang et al. 2008", f"pyquantbio {pqb.__version__}":
        assert words in page.inner_text("#methods")
    assert fits_a_phone(page)


def test_markers_of_cells_show_every_cell_type_without_the_matrix(opened):
    cells = pqb.datasets.simulate_counts(n_genes=500, n_donors=2, n_cells=80, rng=0)
    pqb.tl.rank_markers(cells, "cell_type", n_jobs=1)
    page = opened(ad.AnnData(obs=cells.obs, var=cells.var, uns=cells.uns, varm=dict(cells.varm)))
    assert page.column("Group") == list(cells.var["marker_of"][page.genes])
    assert sorted(page.column("Group")[:3]) == ["type1", "type2", "type3"]
    page.click("#overview >> text=type2")
    table = pqb.get.markers(cells, group="type2")
    assert page.genes == list(table.index[:15])
    assert page.column("Cells inside") == [f"{share:.0%}" for share in table["share_in"][:15]]
    assert (next(iter(page.points)), len(page.points)) == ("type2", 3)
    assert f"{table['share_in'].iloc[0]:.0%}" in page.texts("#gene svg text")
    assert fits_a_phone(page)


def test_cell_types_have_an_overview_a_switch_and_gene_sets(opened, tmp_path):
    cells = pqb.datasets.simulate_counts(n_genes=600, paired=True, n_cells=200, responding=["type2"], rng=0)
    pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
    risen = list(cells.var_names[cells.var["true_log2fc"] > 0])
    pqb.tl.gene_sets(cells, None, {"<i>risen": risen, "other": list(cells.var_names[::9])})
    cells = round_trip(cells, tmp_path)
    cells.X = None  # the sums are kept with the result
    del cells.layers["counts"]
    page, table = opened(cells), pqb.get.results(cells, subset="type2")
    called = table[table["qvalue"] < 0.05]
    down, up = (int((sign * called["log2fc"] > 0).sum()) for sign in (-1, 1))
    assert f"type2 has {up} up and {down} down" in page.inner_text("#summary")
    assert page.texts("#overview tr:nth-child(2) .integer")[-3:] == [str(n) for n in (up + down, down, up)]
    assert f"{cells.n_obs:,} cells, summed into 24 samples" in page.inner_text("#methods")
    assert {"The samples of each cell_type", "Where the variance lies, in type1"} < set(page.figures)

    page.select_option("#subset", "type2")
    assert page.genes == list(table.index[:15])
    assert (len(page.points), page.locator("#gene .pair").count()) == (8, 4)
    estimates = pqb.get.results(cells).loc[table.index[0], "log2fc"].dropna()
    assert [text.partition(":")[0] for text in page.texts("#gene circle:not(.sample)")] == [
        f"{x:.2f}" for x in estimates
    ]
    first = page.locator("#sets tbody tr:visible").first
    assert first.locator("td").all_text_contents()[:2] == ["<i>risen", "Higher in treated"]
    first.locator("button").click()
    assert [row["Gene"] for row in page.download()] == [gene for gene in table.index if gene in risen]
    assert fits_a_phone(page)


def test_cells_on_disk_are_read_only_to_see_that_they_have_not_changed(tmp_path, monkeypatch):
    pqb.datasets.simulate_counts(n_genes=300, n_donors=3, n_cells=60, rng=0).write_h5ad(
        tmp_path / "cells.h5ad"
    )
    cells = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    del cells.layers["counts"]
    pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
    pqb.tl.rank_markers(cells, "cell_type", n_jobs=1)
    reads, read = [], type(cells.X).__getitem__
    monkeypatch.setattr(type(cells.X), "__getitem__", lambda *rows: reads.append(rows) or read(*rows))
    for number, key in enumerate(["reml", "rank_markers"], 1):
        pqb.report.write(cells, tmp_path / "report.html", key=key)
        assert len(reads) == number


def test_contrasts_and_a_slope(opened):
    golub = pqb.datasets.golub()
    groups = sorted(golub.obs["subtype"].unique())
    pqb.tl.limma(
        golub,
        "subtype",
        contrasts={"one": "`{}` - `{}`".format(*groups), "two": "`{0}` - `{2}`".format(*groups)},
    )
    page = opened(golub)
    assert page.texts("#contrast option") == ["one", "two", "Any of the contrasts"]
    page.select_option("#contrast", "two")
    assert page.genes == list(pqb.get.results(golub, contrast="two")["name"][:15])
    assert page.inner_text("#gene h4") == "In every contrast"
    golub.obs["age"] = 40 + 5 * golub.X[:, 7] + np.random.default_rng(0).normal(size=38)
    pqb.tl.limma(golub, "age", fixed="subtype")
    page = opened(golub)
    assert page.inner_text("h1") == "Genes that change with age"
    along = page.locator("#gene .sample").evaluate_all("all => all.map(c => c.cx.baseVal.value)")
    assert np.corrcoef(along, golub.obs["age"])[0, 1] == pytest.approx(1)


def test_names_stay_text_and_a_mislabelled_slide_is_called_out(study, opened):
    group, slide, gene = '</script><b>"a"&\'', "<b>$\\x$ 肝</b>", "<!--<script></script><b>{{ 1 }}"
    study.obs.loc[["liver_b_Cy3", "liver_b_Cy5"], "target"] = ["liver", "cartilage"]
    study.obs = study.obs.astype(str).replace({"cartilage": group, "liver_b": slide})
    study.var["name"], study.var["<b>note</b>"] = gene, "a\x01b"
    with pytest.warns(PyQuantBioWarning, match="肝</b> looks mislabelled") as caught:
        page = opened(pqb.tl.markers(study, group=group), study)
    assert len(caught) == 1
    assert page.locator("b").count() == 0
    assert page.inner_text("h1") == f"Markers of {group}"
    assert f"Slide {slide} looks mislabelled" in page.inner_text("#summary")
    assert {*page.genes, page.inner_text("#gene h3")} == {gene}
    assert {(row["Gene"], row["<b>note</b>"]) for row in page.download()} == {(gene, "a\x01b")}
    source = page.get_attribute("img[alt='A slide as printed']", "src")
    assert slide in ElementTree.fromstring(base64.b64decode(source.partition(",")[2])).itertext()


def test_a_test_with_its_mixed_model_and_clusters(opened, tmp_path):
    golub = pqb.datasets.golub()
    pqb.tl.limma(golub, "subtype", key_added="earlier")
    pqb.tl.henderson(golub, "leukemia", random=[])
    pqb.tl.mixed_model(golub, "leukemia", genes=20, rng=0)
    pqb.tl.cluster_samples(golub, genes=50, n_clusters=2, truth="leukemia")
    table, page = pqb.get.results(golub), opened(round_trip(golub, tmp_path))
    assert f"{(table['qvalue'] < 0.05).sum()} of 3,051 genes differ" in page.inner_text(".finding")
    assert "simulated" not in page.inner_text("body")
    assert "subtype" not in page.inner_text("#methods")
    assert page.genes == list(table["name"][:15])
    assert page.column("Result") == [f"{'Higher' if x > 0 else 'Lower'} in AML" for x in table["log2fc"][:15]]
    assert {"Clustering", "Sources of variation", "The mixed model's chains"} < set(page.figures)
    assert "between AML, B-cell ALL and T-cell ALL" in pqb.report.summary(golub, key="earlier")
    assert fits_a_phone(page)


def noise(n_samples, n_genes, n_groups):
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"group": [f"g{n % n_groups}" for n in range(n_samples)]}, map(str, range(n_samples)))
    var = pd.DataFrame(index=[f"A_{spot}" for spot in range(n_genes)])
    return ad.AnnData(rng.normal(8, 2, n_genes) + rng.normal(0, 1, (n_samples, n_genes)), obs=obs, var=var)


def test_20_000_genes_by_50_samples_are_whole_and_under_8_mb(opened, tmp_path):
    adata = noise(50, 20_000, 10)
    adata.var["symbol"] = [f"{number:x}" for number in np.random.default_rng(0).integers(2**28, size=20_000)]
    pqb.tl.limma(adata, "group", reference="g0", group=[f"g{n}" for n in range(1, 10)])
    page = opened(adata)
    assert (tmp_path / "report.html").stat().st_size < 8_000_000
    assert not page.texts(".left-out")
    page.fill("#search", pqb.get.results(adata, contrast="g1 - g0").index[-1])
    assert len(page.points) == 50


def test_244_000_spots_stay_usable_and_the_page_says_what_it_leaves_out(opened, tmp_path):
    adata = noise(6, 244_000, 2)
    pqb.tl.henderson(adata, "group", moderate=False, weights=None)
    page, table = opened(adata), pqb.get.results(adata)
    assert (tmp_path / "report.html").stat().st_size < 8_000_000
    assert "the values of the best 183,333 genes" in page.inner_text(".left-out")
    page.click("th >> text=log2 fold change")
    assert page.genes[0] == table["log2fc"].idxmax()
    page.fill("#search", table.index[-1])
    assert page.genes[0] == table.index[-1]
    assert "pqb.pl.gene draws any" in page.inner_text("#gene")


def test_a_gene_beyond_the_rows_that_are_kept_is_named(opened, monkeypatch):
    monkeypatch.setattr("pyquantbio.report._packing.MOST_ROWS", 100)
    adata = noise(9, 300, 3)
    pqb.tl.limma(adata, "group", reference="g0", group=["g1", "g2"])
    page, last = opened(adata), pqb.get.results(adata, contrast="g2 - g0").index[-1]
    assert "the best 50 rows" in page.inner_text(".left-out")
    page.select_option("#contrast", "g2 against g0")
    page.fill("#search", f"{last},")
    assert page.inner_text("#missing").endswith(f"keeps of this list: {last} (Q-value above 0.05).")


def test_writing_leaves_matplotlib_and_other_files_alone(study, tmp_path):
    cmp, path = (
        pqb.tl.markers(study, group="cartilage", others="liver", spline_df=3),
        tmp_path / "new" / "r.html",
    )
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        before, open_figures = dict(matplotlib.rcParams.copy()), plt.get_fignums()
        pqb.report.write(cmp, path)
        assert (dict(matplotlib.rcParams.copy()), plt.get_fignums()) == (before, open_figures)
    first = path.read_bytes()
    assert b"by construction" in first
    assert b"samples themselves were not checked" in first
    with pytest.raises(InputError, match="no result"):
        pqb.report.write(study, path)
    with pytest.raises(InputError, match=r"one \.html file"):
        pqb.report.write(cmp, tmp_path / "result.h5ad")
    with pytest.raises(PyQuantBioError, match="Could not write"):
        pqb.report.write(cmp, path / "r.html")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == first
