"""A variance factor for each sample or unit, on top of each value's own weight."""

from dataclasses import replace

import numpy as np

from pyquantbio._design import Design
from pyquantbio._methods.reml.genes import WeightedGenes
from pyquantbio._methods.reml.weights import PSEUDOBULK
from pyquantbio.stats.array_weights import representative, sample_weights
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import n_levels, nested, per_level
from pyquantbio.stats.reml.fit import rough_fit
from pyquantbio.stats.reml.layout import Layout, Term


def row_weights(genes: WeightedGenes, design: Design) -> Floats | None:
    """The inverse of each row's factor, unless the factors hardly differ."""
    genes = genes[representative(np.nan_to_num(genes.level))]
    precision = genes.weights
    if design.random and design.random[-1].name == PSEUDOBULK:  # that term is part of a row's own variance
        precision = 1 / (1 / precision + genes.each(rough_fit, description="Weighting sums").ratios[:, -1:])
    intercepts = [term.codes for term in design.random if term.slope is None]
    blocks = [codes for codes in intercepts if not _is_unit(codes, design)]
    unit = _unit(design)
    weights = sample_weights(genes.values.T, precision.T, design.matrix, blocks=blocks, unit=unit)
    if weights is None or (unit is not None and n_levels(unit) < len(unit)):
        return weights
    # The difference within a pair cannot say which of the two is noisy, so they share their mean factor.
    for codes in blocks:
        in_a_pair = np.bincount(codes)[codes] == 2
        weights = np.where(in_a_pair, 2 / np.bincount(codes, 1 / weights)[codes], weights)
    return weights / np.exp(np.log(weights).mean())


def with_row_weights(genes: WeightedGenes, design: Design, weights: Floats | None) -> WeightedGenes:
    """A unit's factor scales all of its variance: that of the residual, and of each term within it."""
    if weights is None:
        return genes
    scaled = zip(genes.layout.terms, term_scales(design, weights), strict=True)
    layout = Layout(design.matrix, [Term(term.codes, term.value * scale) for term, scale in scaled])
    return replace(genes, layout=layout, weights=genes.weights * weights)


def term_scales(design: Design, weights: Floats | None) -> Floats:
    """Random terms by rows: what the rows' `weights` multiply the term's effects by."""
    scales, unit = np.ones((len(design.random), len(design.matrix))), _unit(design)
    if weights is not None and unit is not None:
        scales[[nested(term.codes, unit) for term in design.random]] = weights**-0.5
    return scales


def _unit(design: Design) -> Codes | None:
    """The outermost of the terms that received the treatment, such as the donor."""
    units = [term.codes for term in design.random if term.slope is None and _is_unit(term.codes, design)]
    return min(units, key=n_levels, default=None)


def _is_unit(codes: Codes, design: Design) -> bool:
    """Whether all that is tested is constant within the levels."""
    asked = design.contrasts[0].vector[:, None] if design.joint is None else design.joint
    tested = design.matrix[:, (np.abs(asked) > 1e-9).any(axis=1)]
    return bool(np.allclose(tested[per_level(codes, np.arange(len(codes)))[codes]], tested))
