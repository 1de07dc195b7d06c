"""Measures of slide quality that the checks and the figures share, from an even sample of the spots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._data import layout, print_grid, values
from pyquantbio._record import steps
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats import slide_agreement
from pyquantbio.stats.arrays import Floats

MOST_SPOTS = 5000


def sampled_spots(adata: AnnData) -> NDArray[np.intp]:
    """Evenly spaced spots, without the controls, which follow the dye or nothing at all."""
    return evenly(np.flatnonzero(~layout.controls(adata)), MOST_SPOTS)


def evenly(places: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """All of them, or so many at even steps."""
    if len(places) <= most:
        return places
    # A stride that is not whole does not keep hitting the same columns of the print grid.
    return places[np.linspace(0, len(places) - 1, most).astype(np.intp)]


def unnormalized(adata: AnnData, spots: Any = slice(None)) -> Floats | None:
    """The log values from before `pp.normalize`, where the object keeps them."""
    if "foreground" in adata.layers:
        with np.errstate(divide="ignore", invalid="ignore"):
            return values.dense(np.log2(values.dense(adata.layers["foreground"][:, spots])))
    if values.UNNORMALIZED in adata.layers:
        return values.dense(adata.layers[values.UNNORMALIZED][:, spots])
    return None


def measured(adata: AnnData, layer: str | None = None) -> Any:
    """A layer, or else the values as they were normalised, before any `pp.remove_effects`."""
    return values.matrix(adata, layer or values.before_effects(adata))


def two_colour_slides(adata: AnnData) -> layout.Slides:
    """The slides, with a refusal that suits one-colour data."""
    if not layout.has_dyes(adata.obs):
        raise InputError("This needs two-colour samples, with the columns array and dye in obs.")
    return layout.slides(adata.obs)


def position(names: list[str], name: object, kind: str = "slide") -> int:
    """The place of a slide or sample that the user named; by default the first."""
    if name is not None and str(name) not in names:
        raise unknown(kind, name, names)
    return 0 if name is None else names.index(str(name))


@dataclass(frozen=True)
class Swaps:
    """The slides, the groups in their channels, and how well they agree."""

    slides: layout.Slides
    groups: pd.Categorical
    agreement: slide_agreement.SlideAgreement


def swaps(adata: AnnData, groupby: str | None = None, layer: str | None = None) -> Swaps:
    """Compare the slides under `groupby`; by default under the finest labels that link any of them."""
    slides, spots = two_colour_slides(adata), sampled_spots(adata)
    log = values.dense(measured(adata, layer)[:, spots])
    printed = print_grid.blocks(adata.var)
    block = 0 * spots if printed is None else printed[spots]
    if len(spots) < 20 * len(np.unique(block)):  # the mean of a few spots is mostly their signal
        block = 0 * spots
    red, green = log[slides.red], log[slides.green]
    ratios = slide_agreement.centred(red - green, red + green, block)
    options = []
    for term in [groupby] if groupby else _labellings(adata):
        groups = layout.labels(adata.obs, term)
        codes = groups.codes.astype(np.intp)
        found = slide_agreement.agreement(ratios, codes[slides.red], codes[slides.green])
        if found.replicate.any():
            return Swaps(slides, groups, found)
        options.append(Swaps(slides, groups, found))
    return max(options, key=lambda option: option.agreement.related.any())


def _labellings(adata: AnnData) -> list[str]:
    known = ["target", *(step.params["groupby"] for step in steps.history(adata) if "groupby" in step.params)]
    return list(dict.fromkeys(known[0 if layout.find_column(adata.obs, "target") else 1 :])) or ["target"]
