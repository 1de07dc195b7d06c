"""The figures that are drawn before the page is opened, with their captions."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from anndata import AnnData
from matplotlib import style

from pyquantbio import pl
from pyquantbio._drawing import canvas, samples
from pyquantbio._methods.markers.ranking import Ranking
from pyquantbio._methods.observed import ObservedSamples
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
    "font.size": 10,
    "axes.edgecolor": canvas.SOFT,
}
_DPI = 130
_SMALL_INCHES, _WIDE_INCHES = 4.5, 6.7
_MOST_SUBSETS = 30
_MOST_DOTS_ACROSS = 56

Plan = tuple[str, str, Callable[[], Any]]


@dataclass(frozen=True)
class Picture:
    """A figure as a data URL."""

    title: str
    caption: str
    source: str
    inches: tuple[float, float]

    @property
    def size(self) -> str:
        return (
            "small"
            if self.inches[0] < _SMALL_INCHES
            else "medium"
            if self.inches[0] < _WIDE_INCHES
            else "wide"
        )


def pictures(subject: Subject, checks: list[Check], opening: int) -> dict[str, list[Picture]]:
    """The figures of each section. They show any suspects, and else the subset `opening`."""
    with style.context(["default", _STYLE]), canvas.detached(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return {
            "samples": _drawn(_samples(subject, checks, opening)),
            "overview": _drawn(_overview(subject)),
            "result": _drawn(_results(subject, opening)),
            "quality": _drawn(_quality(subject, checks)),
        }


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


def _samples(subject: Subject, checks: list[Check], opening: int) -> Iterator[Plan]:
    subsets = subject.observed
    if not subsets or subsets[0].data.cells:
        return
    doubted = next((check.subset for check in checks if not check.ok and check.subset), None)
    shown = next((each for each in subsets if doubted and each.subset == doubted), subsets[opening])
    if len(subsets) > 1:
        some = [each for each in subsets if len(each.obs) > 2][:_MOST_SUBSETS]
        caption = (
            "Where the groups lie apart, their difference outweighs other variation. The figures below are "
            f"of {shown.subset}; those of pqb.pl take any subset=."
        )
        yield (
            f"The samples of each {subject.step.params['by']}",
            caption,
            partial(samples.components_of_each, some, None),
        )
    failed = [check for check in checks if not check.ok and check.subset == shown.subset]
    where = "" if shown.subset is None else f", in {shown.subset}"
    for title, caption, draw in _of_one_subset(shown, failed):
        yield title + where, caption, draw


def _of_one_subset(shown: ObservedSamples, failed: list[Check]) -> Iterator[Plan]:
    named = [name for check in failed for name in check.suspects]
    terms = [*samples.colouring_terms(shown), *(check.column for check in failed if check.column)]
    point = "a sample" if shown.slides is None else "a channel, by its ratio to the other on its slide"
    first = f"Each point is {point}. Those that lie close are alike in the 500 most variable genes."
    term: str | None
    for term in [*terms] if terms else [None]:
        caption = (
            first
            if term in terms[:1] or not terms
            else f"The same points. If they group by colour, {term} matters."
        )
        title = "Principal components" + (f" by {term}" if term else "")
        yield title, caption, partial(samples.components, shown, term, None, named)
    caption = (
        "A box has the middle half of the genes, and its whiskers 90%. Replicates' medians should line up."
    )
    yield "Distributions", caption, partial(samples.distributions, shown, None, named)
    caption = "Where a diamond falls short of its bar's end, a few genes take much of that sample's counts."
    yield "Depth", caption, partial(samples.library_sizes, shown, None, named)
    caption = "Each point is a gene: its spread about the model, against its level."
    caption += " With counts, faint genes vary most." * (shown.data.kind == "counts")
    yield "The mean-variance trend", caption, partial(samples.mean_variance, shown, None)


def _results(subject: Subject, opening: int) -> Iterator[Plan]:
    data = subject.data
    if subject.markers is not None and len(subject.markers.groups) == 1:
        yield from _markers(data, subject.markers)
    if subject.tests and "shares" in subject.tests[0].part.matrices:
        subset = subject.observed[opening].subset
        caption = "A shape shows how a term's share varies over genes, and its bar holds the middle half."
        title = "Where the variance lies" + ("" if subset is None else f", in {subset}")
        yield title, caption, lambda: pl.variance_shares(data, subject.step.key, subset=subset)
    if clusters := subject.latest("cluster_samples"):
        caption = "Samples that join low in the tree are alike over these genes."
        yield "Clustering", caption, lambda: pl.cluster_heatmap(data, clusters.key)
    if model := subject.latest("mixed_model"):
        caption = (
            "Genes' responses to the treatment are in red. The rest is technical or between individuals."
        )
        yield "Sources of variation", caption, lambda: pl.variance_shares(data, model.key)


def _overview(subject: Subject) -> Iterator[Plan]:
    markers = subject.markers
    if markers is not None and 1 < len(markers.groups) <= _MOST_DOTS_ACROSS:
        n_genes = min(_MOST_DOTS_ACROSS // len(markers.groups), 4)
        caption = "The colour is a gene's level, from its lowest group to its highest."
        caption += " A dot's area is the share of cells that express it." * ("share_in" in markers.columns)
        yield (
            "Markers by group",
            caption,
            partial(pl.top_markers, subject.data, n_genes=n_genes, key=markers.step.key),
        )


def _markers(data: AnnData, markers: Ranking) -> Iterator[Plan]:
    caption = "Each point is a gene. Markers are chosen by how high they lie in all the comparisons."
    yield "Markers in one comparison", caption, lambda: pl.markers(data)
    if data.n_obs > 1 and markers.ranked_by == "score":
        caption = "Red is high for the probe's intensity, and grey is missing. Any depleted probes come last."
        yield "The best probes in every comparison", caption, lambda: pl.z_heatmap(data, n_genes=15)


def _quality(subject: Subject, checks: list[Check]) -> Iterator[Plan]:
    data = subject.data
    if (
        subject.samples is not None
        and subject.observed
        and (subject.observed[0].data.two_colour or "foreground" in subject.samples.layers)
    ):
        yield from _slides(subject.samples, [check for check in checks if check.title != LINES])
    if any(check.title == LINES for check in checks):
        other = _suspect([check for check in checks if check.title == LINES])
        caption = "The points are percentiles in ten ranges of intensity. They should lie near their lines."
        yield "Do the lines fit?", caption, lambda: pl.goodness_of_fit(data, other)
        caption = "Unless this curve is flat, the spread changes with intensity, and so must the cut-off."
        yield "Slopes of the quantile lines", caption, lambda: pl.slopes(data, other)
    if model := subject.latest("mixed_model"):
        caption = "The chains should lie on top of each other, without drifting."
        yield "The mixed model's chains", caption, lambda: pl.traces(data, model.key)


def _slides(slides: AnnData, checks: list[Check]) -> Iterator[Plan]:
    slide = _suspect(checks)
    caption = "A slide with the right labels lies to the right of zero."
    yield "Do the slides agree?", caption, lambda: pl.slide_agreement(slides)
    caption = "Patches or streaks of one colour point to a flaw on the slide. Grey spots are missing."
    yield "A slide as printed", caption, lambda: pl.slide_image(slides, slide)
    swapped = _suspect([check for check in checks if check.title == DYE_LABELS])
    caption = "The cloud should rise along the line. It falls if one slide's dyes are mislabelled."
    yield "A slide and its partner", caption, lambda: pl.dye_swap(slides, swapped)
    if steps.find(slides, "normalize"):
        caption = "After normalisation, the running median should be flat at zero."
        yield "Normalisation", caption, lambda: pl.normalization(slides, slide)
    elif slide is not None:
        yield (
            "The slide in doubt",
            "The cloud should be narrow and flat at zero.",
            lambda: pl.ma(slides, slide),
        )


def _suspect(checks: list[Check]) -> str | None:
    return next((name for check in checks for name in check.suspects), None)
