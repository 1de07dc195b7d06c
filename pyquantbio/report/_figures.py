"""The page's figures, with their captions."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from anndata import AnnData
from matplotlib import style

from pyquantbio import pl
from pyquantbio._drawing import canvas
from pyquantbio._methods.markers.ranking import best_first
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.report._check import Check
from pyquantbio.report._checks import LINES
from pyquantbio.report._sample_checks import DYE_LABELS
from pyquantbio.report._subject import Subject

# Text stays text in the SVG, so the browser draws names in any script.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pyquantbio",
    "font.size": 10.5,
    "axes.edgecolor": "#66717d",
}
_DPI = 130
_MOST_BESIDE_A_PLOT = 20
_WIDE_INCHES = 6.7

Plan = tuple[str, str, Callable[[], Any]]


@dataclass(frozen=True)
class Picture:
    """A figure as a data URL."""

    title: str
    caption: str
    source: str
    inches: tuple[float, float]

    @property
    def wide(self) -> bool:
        return self.inches[0] > _WIDE_INCHES


def pictures(subject: Subject, checks: list[Check]) -> tuple[list[Picture], list[Picture]]:
    """The figures of the result, and those of its quality, which show the suspects if there are any."""
    with style.context(["default", _STYLE]), canvas.detached(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return _drawn(_results(subject)), _drawn(_quality(subject, checks))


def _drawn(plans: Iterator[Plan]) -> list[Picture]:
    made = []
    for title, caption, draw in plans:
        try:
            figure = draw().figure
        except InputError:  # how a figure says that these data lack what it shows, such as a print layout
            continue
        # savefig would draw everything twice to lay it out.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(svg := io.BytesIO(), format="svg", dpi=_DPI, metadata={"Date": None})
        source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        made.append(Picture(title, caption, source, tuple(figure.get_size_inches())))
    return made


def _results(subject: Subject) -> Iterator[Plan]:
    data, key = subject.data, subject.step.key
    z_caption = "Red is high for the probe's intensity, and grey is missing. Any depleted probes come last."
    if subject.step.name == "consensus":
        caption = "Each point is a probe. Markers are chosen by how high they lie in all the comparisons."
        yield "Markers in one comparison", caption, lambda: pl.markers(data)
        best = data.var_names[best_first(data.var["marker"].to_numpy(), data.var["score"].to_numpy())[0]]
        if 1 < data.n_obs <= _MOST_BESIDE_A_PLOT:
            caption = "Its level in both groups of each comparison, with the fold change and Z-score."
            yield "The best probe", caption, lambda: pl.gene(data, best)
        if data.n_obs > 1:
            yield "The best probes in every comparison", z_caption, lambda: pl.z_heatmap(data, n_genes=15)
        caption = "Unless this curve is flat, the spread changes with intensity, and so must the cut-off."
        yield "Slopes of the quantile lines", caption, lambda: pl.slopes(data)
    elif subject.step.name == "rank_markers":
        caption = "A group with a close relative among the others has few."
        yield "Markers by group", caption, lambda: pl.marker_counts(data, key=key)
        most = subject.step.params["groups"][data.varm[f"{key}_marker"].sum(axis=0).argmax()]
        yield "The group with most markers", z_caption, lambda: pl.z_heatmap(data, group=most, key=key)
    else:
        caption = (
            "Each point is a gene. Higher means stronger evidence, and further from zero a larger effect."
        )
        yield "Effect and evidence", caption, lambda: pl.volcano(data, key)
        caption = "A sound test gives a flat histogram, with a peak at the left if some genes differ."
        yield "P-values", caption, lambda: pl.pvalues(data, key)
    if clusters := subject.latest("cluster_samples"):
        caption = "Samples that join low in the tree are alike over these genes."
        yield "Clustering", caption, lambda: pl.cluster_heatmap(data, clusters.key)
    if model := subject.latest("mixed_model"):
        caption = (
            "Genes' responses to the treatment are in red. The rest is technical or between individuals."
        )
        yield "Sources of variation", caption, lambda: pl.variance_shares(data, model.key)


def _quality(subject: Subject, checks: list[Check]) -> Iterator[Plan]:
    data, samples = subject.data, subject.samples
    if samples is not None:
        yield from _slides(samples, [check for check in checks if check.title != LINES])
    if subject.step.name == "consensus":
        other = _suspect([check for check in checks if check.title == LINES])
        caption = "The points are percentiles in ten ranges of intensity. They should lie near their lines."
        yield "Do the lines fit?", caption, lambda: pl.goodness_of_fit(data, other)
    if model := subject.latest("mixed_model"):
        caption = "The chains should lie on top of each other, without drifting."
        yield "The mixed model's chains", caption, lambda: pl.traces(data, model.key)


def _slides(samples: AnnData, checks: list[Check]) -> Iterator[Plan]:
    slide = _suspect(checks)
    caption = "A slide with the right labels lies to the right of zero."
    yield "Do the slides agree?", caption, lambda: pl.slide_agreement(samples)
    caption = "Patches or streaks of one colour point to a flaw on the slide. Grey spots are missing."
    yield "A slide as printed", caption, lambda: pl.slide_image(samples, slide)
    swapped = _suspect([check for check in checks if check.title == DYE_LABELS])
    caption = "The cloud should rise along the line. It falls if one slide's dyes are mislabelled."
    yield "A slide and its partner", caption, lambda: pl.dye_swap(samples, swapped)
    if steps.find(samples, "normalize"):
        caption = "After normalisation, the running median should be flat at zero."
        yield "Normalisation", caption, lambda: pl.normalization(samples, slide)
    elif slide is not None:
        yield (
            "The sample in doubt",
            "The cloud should be narrow and flat at zero.",
            lambda: pl.ma(samples, slide),
        )


def _suspect(checks: list[Check]) -> str | None:
    return next((name for check in checks for name in check.suspects), None)
