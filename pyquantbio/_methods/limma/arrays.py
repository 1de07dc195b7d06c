"""limma's arrays, the columns that it fits: each is a row of the study, or a slide's M values."""

from dataclasses import dataclass

import numpy as np

from pyquantbio._data import layout
from pyquantbio._design import Design, RandomTerm
from pyquantbio._design.random_terms import repeats
from pyquantbio._methods.study import Study
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import combine, membership, n_levels, nested

# duplicateCorrelation decomposes a square matrix of this size for every gene.
MOST_IN_BLOCKS = 1000


@dataclass(frozen=True)
class Arrays:
    """`design` and `block` have a row for each array, and arrays of one block are correlated.

    `channels` has each array's place among the rows in use; for M values a second row has the channel that
    is subtracted. Where the two channels are fitted separately, `slides` pairs them: red, then green.
    """

    names: list[str]
    channels: Codes
    design: Design
    random: RandomTerm | None = None
    block: Codes | None = None
    slides: Codes | None = None


def arrays_of(study: Study) -> Arrays:
    """What limma fits to this study."""
    arrays = _arrays(study)
    if arrays.random is not None and arrays.block is not None:
        _check_blocks(arrays.random.name, arrays.block, arrays.design.matrix)
        if arrays.slides is None and (study.design.request.design is None or study.data.cells):
            _check_one_correlation(arrays.random.name, arrays.block, arrays)
    return arrays


def _arrays(study: Study) -> Arrays:
    design, random = study.design, _random_term(study)
    rows = np.arange(len(design.row_names))[None]
    if not study.data.two_colour:
        return Arrays(list(design.row_names), rows, design, random, random.codes if random else None)

    slides = layout.slides(study.samples.obs)
    channels = np.array([slides.red, slides.green])
    whole = design.rows[channels].all(axis=0)
    channels = (np.cumsum(design.rows) - 1)[channels[:, whole]]
    if random and random.name == layout.find_column(study.samples.obs, "array"):
        return Arrays(list(design.row_names), rows, design, random, random.codes, channels)
    block = None
    if random:
        channels = _facing_one_way(channels, random.codes, design.treatment)
        block = _blocks_of_slides(random, channels)
    names = [name for name, kept in zip(slides.names, whole, strict=True) if kept]
    return Arrays(names, channels, design.differences(*channels), random, block)


def _random_term(study: Study) -> RandomTerm | None:
    """The one that the user named. A unit with a single row in each level is no term."""
    design = study.design
    named = [list(bar.columns) for bar in design.request.formula(study.samples.obs).bars]
    terms = [term for term in design.random if term.columns in named]
    if len(terms) > 1 or any(term.slope is not None for term in terms):
        raise InputError(
            f"limma takes one random intercept, not {listing(term.text for term in terms)}. Use tl.reml, or "
            "make all but one of them fixed."
        )
    return terms[0] if terms else None


def _facing_one_way(channels: Codes, unit: Codes, treatment: Codes) -> Codes:
    """Turn dye swaps round, so that repeated slides correlate positively whichever way each was labelled."""
    commonest_first = np.argsort(np.argsort(-np.bincount(treatment), kind="stable"))
    first, second = combine(unit, commonest_first[treatment])[channels]
    return np.where(first < second, channels[::-1], channels)


def _blocks_of_slides(random: RandomTerm, channels: Codes) -> Codes:
    """Slides that hold the same two units. Only a common reference may be in several blocks."""
    units = random.codes[channels]
    block = combine(*units)
    for unit in np.unique(units):
        slides = (units == unit).any(axis=0)
        if not slides.all() and np.ptp(block[slides]):
            raise InputError(
                f"A level of {random.name!r} shares slides with several others, as in a loop, which limma's "
                "blocks cannot describe. Use tl.reml or tl.henderson."
            )
    return block


def _check_blocks(name: str, block: Codes, matrix: Floats) -> None:
    """limma would take a block that the model hides for no block, and so its arrays for independent."""
    if len(block) > MOST_IN_BLOCKS:
        raise InputError(
            f"{len(block):,} rows are past the limit of {MOST_IN_BLOCKS:,} for limma with a random term. Use "
            "tl.reml."
        )
    blocks = membership(block, n_levels(block)).T.toarray()[:, 1:]
    if np.allclose(matrix @ np.linalg.lstsq(matrix, blocks)[0], blocks):
        raise InputError(
            f"The random term {name!r} cannot be told apart from the fixed terms, so its correlation is "
            "unknown. Each group needs several of its levels, and it cannot also be fixed."
        )


def _check_one_correlation(name: str, block: Codes, arrays: Arrays) -> None:
    """A donor's repeats in one group share its own response, which a block of donors leaves out."""
    within_groups = combine(block, *arrays.design.treatment[arrays.channels])
    if repeats(within_groups) and not nested(block, within_groups):
        raise InputError(
            f"A level of {name!r} has several groups, and repeats within a group. limma's one correlation "
            f'cannot describe both. Use tl.reml, or pass fixed="{name}" and random="{name}:'
            f'{arrays.design.groupby or "group"}".'
        )
