"""Every figure, on every kind of data: labelled, whole, and with no text on top of other text."""

import inspect
from itertools import combinations, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import pyquantbio as pqb
from pyquantbio import pl
from pyquantbio.errors import InputError

OF_COMPARISONS = [
    pl.binned_percentiles, pl.quantile_fan, pl.goodness_of_fit, pl.least_squares, pl.slopes,
    pl.markers, pl.z_heatmap,
]  # fmt: skip
OF_SLIDES = [pl.ma, pl.normalization, pl.slide_image, pl.dye_swap, pl.slide_agreement]
OF_SAMPLES = [pl.pca, pl.distributions, pl.mean_variance]
OF_MODELS = [pl.volcano, pl.pvalues, pl.variance_shares, pl.traces, pl.cluster_heatmap]


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


def drawn_texts(drawing, monkeypatch):
    """Each text that reaches the canvas, with its box."""
    figure, seen, draw = drawing.figure, {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            seen[text] = Text.get_window_extent(text, renderer)

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        FigureCanvasAgg(figure).draw()
    return [(text.get_text(), box) for text, box in seen.items()]


@pytest.fixture
def tidy(monkeypatch):
    def check(drawing):
        texts, page = drawn_texts(drawing, monkeypatch), drawing.figure.bbox.padded(1)
        assert not [text for text, box in texts if not (page.contains(*box.min) and page.contains(*box.max))]
        touching = combinations([(text, box.padded(-1)) for text, box in texts], 2)
        assert not [(a, b) for (a, one), (b, other) in touching if one.overlaps(other)]
        panels = [drawing] if isinstance(drawing, Axes) else drawing.axes
        assert all(any(map(get, panels)) for get in (Axes.get_xlabel, Axes.get_ylabel))
        assert any(panel.get_title("left") for panel in panels)
        plt.close(drawing.figure)
        return [text for text, _ in texts]

    return check


def test_comparisons_of_the_simulated_study_swirl_and_the_atlas(study, swirl, atlas, tidy):
    pqb.pp.normalize(swirl)
    for samples, group in (study, "cartilage"), (swirl, "swirl"), (atlas, "Liver"):
        cmp = pqb.tl.markers(samples, group=group, se="none" if samples is atlas else "nid", n_jobs=1)
        for figure in OF_COMPARISONS:
            tidy(figure(cmp))
        tidy(pl.gene(cmp, pqb.get.markers(cmp).index[0]))
    for figure in OF_SLIDES:
        tidy(figure(swirl))


def test_models_of_golub(tidy):
    golub = pqb.datasets.golub()
    pqb.tl.henderson(golub, "subtype")
    pqb.tl.mixed_model(golub, "subtype", genes=30, rng=0)
    pqb.tl.cluster_samples(golub, genes=50, n_clusters=3, truth="subtype")
    for figure in [*OF_MODELS, *OF_SAMPLES, pl.ma]:
        tidy(figure(golub))
    pqb.tl.cluster_samples(golub, genes=2000, n_clusters=12)
    tidy(pl.cluster_heatmap(golub))


@pytest.mark.filterwarnings("ignore:.*could not be tested")
@pytest.mark.parametrize("pattern", [r"_$\{}$", "Articular cartilage of the left knee joint, {}"])
def test_odd_and_long_names_stay_text_and_fit(study, tidy, pattern):
    for frame, column in (study.obs, "target"), (study.obs, "array"), (study.var, "name"):
        frame[column] = [pattern.format(name) for name in frame[column]]
    group = pattern.format("cartilage")
    cmp = pqb.tl.markers(study, group=group)
    for figure, data in [*product(OF_COMPARISONS, [cmp]), *product(OF_SLIDES, [study])]:
        tidy(figure(data))
    pqb.tl.rank_markers(study, "target")
    pqb.tl.limma(study, "target", group=group, reference=cmp.obs_names[0])
    for figure in pl.marker_counts, pl.top_markers, pl.volcano:
        tidy(figure(study))
    tidy(pl.z_heatmap(study, group=cmp.obs_names[0]))
    assert tidy(pl.gene(cmp, cmp.var_names[0]))[-2].startswith(pattern[:1])


@pytest.mark.parametrize("pattern", ["{}", r"A long_$name$ for the level, {}"])
def test_samples_and_genes_of_counts(tidy, pattern):
    adata = pqb.datasets.simulate_counts(n_genes=400, paired=True, rng=0)
    adata.obs = adata.obs.map(pattern.format).rename(index=pattern.format)
    pqb.tl.reml(adata, "condition", random="donor")
    for figure in [*OF_SAMPLES, pl.library_sizes, pl.variance_shares]:
        tidy(figure(adata))
    tidy(pl.gene(adata, adata.var_names[0]))


def test_power_curves(tidy):
    cells = product(["loop", "reference"], ["normal", "mixed"], ["_plain", "weights"], [1, 2, 4])
    table = pd.DataFrame(cells, columns=["design", "assumption", "method", "ratio"])
    table = table.assign(power=np.linspace(0, 1, len(table)), fdr=np.linspace(0.1, 0, len(table)))
    figure = pl.power_curves(table)
    power, fdr = figure.axes[1], figure.axes[3]
    assert power.get_title("left") == "reference, normal"
    rows = table.query("design == 'reference' and assumption == 'normal' and method == '_plain'")
    np.testing.assert_allclose(power.lines[0].get_xydata(), rows[["ratio", "power"]])
    np.testing.assert_allclose(fdr.lines[0].get_xydata(), rows[["ratio", "fdr"]])
    assert "_plain" in tidy(figure)
    with pytest.raises(InputError, match="No column is named 'fdr'"):
        pl.power_curves(table.drop(columns="fdr"))


def test_every_figure_takes_axes_and_draws_on_them(study):
    assert all(inspect.signature(getattr(pl, name)).parameters["ax"].default is None for name in pl.__all__)
    figure, (left, right) = plt.subplots(1, 2)
    assert pl.ma(study, ax=left) is left
    assert pl.normalization(study, ax=right) is figure
    assert len(figure.axes) == 3
    assert plt.get_fignums() == [figure.number]
