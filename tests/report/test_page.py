"""The page, in headless Chromium."""

import base64
import shutil
from xml.etree import ElementTree

import anndata as ad
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import round_trip

import pyquantbio as pqb
from pyquantbio.errors import InputError, PyQuantBioError, PyQuantBioWarning

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    """Write a report and open it. It must raise no error, and ask for no other file."""
    page, events, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    page.on(
        "request",
        lambda request: request.url.startswith(("data:", path.as_uri())) or events.append(request.url),
    )
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))

    def write(result, samples=None):
        pqb.report.write(result, path, samples=samples)
        page.goto(path.as_uri())
        page.wait_for_selector("#search")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield write
    page.close()
    assert not events


def column(page, title):
    index = page.locator("th").all_text_contents().index(title)
    return page.locator(f"tbody td:nth-child({index + 1})").all_text_contents()


def figures(page):
    return page.locator("figcaption strong").all_text_contents()


def test_markers_can_be_searched_sorted_filtered_and_paged(study, opened, tmp_path):
    cmp = round_trip(pqb.tl.markers(study, group="cartilage"), tmp_path)
    table, page = pqb.get.markers(cmp), opened(cmp, round_trip(study, tmp_path))
    assert "These data are simulated" in page.inner_text("#summary")
    assert "All 4 quality checks passed" in page.inner_text("#summary")
    assert len(figures(page)) == 9
    assert column(page, "ID") == list(table.index[:15])
    assert column(page, "Score") == [f"{score:.2f}" for score in table["score"][:15]]
    page.click("#next")
    assert column(page, "ID") == list(table.index[15:30])
    squares = page.locator("tbody tr:first-child i").evaluate_all("all => all.map(i => i.title)")
    assert squares == [f"{other}: Z about {table[f'z_{other}'].iloc[15]:.1f}" for other in cmp.obs_names]

    for expected in table["m_min"].nlargest(15), table["m_min"].nsmallest(15), table["m_min"][:15]:
        page.click("th >> text=Least log2 ratio")
        assert column(page, "Least log2 ratio") == [f"{m:.2f}" for m in expected]
    page.fill("#search", " GENE12 ")
    assert column(page, "Gene")[0] == "gene12"
    assert page.inner_text("#count").endswith(f"of {table['name'].str.contains('gene12').sum()}")
    page.fill("#search", "(")
    assert page.inner_text("#count") == "No gene matches"
    page.fill("#search", "")
    page.check("#selected")
    assert page.inner_text("#count").endswith(f"of {(table['marker'] | table['depleted']).sum()}")

    for words in "offset of 50", "Huang et al. 2008", "limma 3.", f"pyquantbio {pqb.__version__}":
        assert words in page.inner_text("#methods")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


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
    assert set(column(page, "Gene")) == {gene}
    assert set(column(page, "<b>note</b>")) == {"a\x01b"}
    source = page.get_attribute("img[alt='A slide as printed']", "src")
    assert slide in ElementTree.fromstring(base64.b64decode(source.partition(",")[2])).itertext()


def test_a_test_with_its_mixed_model_and_clusters(opened, tmp_path):
    golub = pqb.datasets.golub()
    pqb.tl.henderson(golub, "leukemia", random=[])
    pqb.tl.mixed_model(golub, "leukemia", genes=20, rng=0)
    pqb.tl.cluster_samples(golub, genes=50, n_clusters=2, truth="leukemia")
    table, page = pqb.get.results(golub), opened(round_trip(golub, tmp_path))
    assert f"{(table['qvalue'] < 0.05).sum()} of 3,051 genes differ" in page.inner_text(".finding")
    assert "simulated" not in page.inner_text("body")
    assert column(page, "Gene") == list(table["name"][:15])
    np.testing.assert_allclose(np.array(column(page, "Q-value"), float), table["qvalue"][:15], rtol=0.055)
    assert column(page, "Result") == list(
        np.where(table["effect_AML"][:15] > 0, "Higher in AML", "Lower in AML")
    )
    assert {"Clustering", "Sources of variation", "The mixed model's chains"} < set(figures(page))


def test_the_latest_result_is_reported(study, opened):
    pqb.tl.limma(study, "target", group="cartilage", reference="liver", key_added="liver")
    assert column(opened(study), "ID") == list(pqb.get.results(study, "liver").index[:15])
    pqb.tl.rank_markers(study, "target")
    page = opened(study)
    page.check("#selected")
    page.fill("#search", "kidney")
    kidney = pqb.get.markers(study, group="kidney").query("marker")
    assert column(page, "ID") == list(kidney.index[:15])


def test_244_000_spots_stay_usable(opened, tmp_path):
    var = pd.DataFrame(index=[f"A_{spot}" for spot in range(244_000)])
    obs = pd.DataFrame({"group": list("aaabbb")}, index=list("123456"))
    rng = np.random.default_rng(0)
    adata = ad.AnnData(rng.normal(8, 2, len(var)) + rng.normal(0, 0.3, (6, len(var))), obs=obs, var=var)
    pqb.tl.henderson(adata, "group")
    page = opened(adata)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    page.click("th >> text=log2 fold change")
    assert (
        column(page, "Gene")[0] == var.index[(adata.X[3:].mean(axis=0) - adata.X[:3].mean(axis=0)).argmax()]
    )
    page.fill("#search", "A_243999")
    assert column(page, "Gene") == ["A_243999"]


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
