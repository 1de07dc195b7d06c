"""Simulated RNA-seq counts, of bulk samples or single cells."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from pyquantbio._data.build import from_values
from pyquantbio._data.values import BLOCK_VALUES
from pyquantbio._record import steps
from pyquantbio._runtime import limits
from pyquantbio.errors import InputError, check_choice
from pyquantbio.stats.arrays import Floats

CONDITIONS = ("control", "treated")
MOST_VALUES = 400_000_000

# Spreads are standard deviations of log2 values, chosen to look like human tissue.
_ABUNDANCE_SD = 2.6
_CELL_TYPE_SD = 0.25
_CELL_DEPTH_SD = 0.55
_CELL_NUMBER_SD = 0.6
_SAMPLE_SD = 0.18
_SPREAD_OF_GENES_SD = 0.45  # some genes vary more than others
_MARKER_LOG2FC = (3.0, 6.0)
_CELL_DISPERSION = 0.3
_READS_PER_GENE, _MOLECULES_PER_GENE = 400, 1.0


def simulate_counts(
    *,
    n_genes: int = 2000,
    n_donors: int | tuple[int, int] = 4,
    paired: bool = False,
    n_replicates: int = 1,
    n_cells: int | tuple[int, int] | None = None,
    n_cell_types: int = 3,
    n_markers: int = 10,
    responding: Sequence[str] | None = None,
    differential: float = 0.1,
    log2fc: float = 1.5,
    donor_sd: float = 0.3,
    depth: float | None = None,
    depth_sd: float = 0.6,
    rng: int | np.random.Generator | None = None,
) -> AnnData:
    """Simulate the counts of a study that compares ``treated`` with ``control``, with the truth in `var`.

    Genes span several orders of magnitude, so some are barely seen. Donors and samples differ in every gene,
    by more in some genes than in others. Counts are Poisson for a sample, and negative binomial for a cell.

    Parameters
    ----------
    n_genes
        The number of genes.
    n_donors
        The donors in each condition: one number, or one for ``control`` and one for ``treated``.
    paired
        Whether every donor gives both conditions.
    n_replicates
        The samples of a donor in one condition.
    n_cells
        None for bulk samples. For single cells, the typical number in a sample, or one number for each
        condition. Samples differ about that number, and in their shares of the cell types.
    n_cell_types
        The number of cell types, named ``type1``, ``type2`` and so on. The first is the most common.
    n_markers
        The genes that are 8 to 64 times higher in one cell type, for each type.
    responding
        The cell types in which the planted genes change. By default all.
    differential
        The share of genes that are planted, half up and half down. They are drawn from the better expressed
        half of the genes, as far as that suffices.
    log2fc
        The size of their change.
    donor_sd
        The typical standard deviation of a gene between donors, in log2.
    depth
        The typical total count of a row. By default 400 for each gene in a sample, and 1 in a cell.
    depth_sd
        The standard deviation of the samples' log2 depths.
    rng
        A seed or a generator.

    Returns
    -------
    Counts in ``layers["counts"]``, sparse for cells, and their depth-scaled logs in `X`. `obs` has
    `condition` and `donor`; for cells also `sample` and `cell_type`. `var` has `differential` and
    `true_log2fc` (treated minus control); for cells also `marker_of`, which is missing for other genes.
    """
    donors, cells = _per_condition("n_donors", n_donors), None
    _check_whole(n_genes=n_genes, n_replicates=n_replicates, n_cell_types=n_cell_types)
    _check_whole(least=0, n_markers=n_markers)
    _check_amounts(log2fc=log2fc, donor_sd=donor_sd, depth_sd=depth_sd, depth=depth or 0)
    if not 0 <= differential <= 1:
        raise InputError(f"differential is a share of the genes, between 0 and 1, not {differential}.")
    if paired and donors[0] != donors[1]:
        raise InputError("With paired=True both conditions have the same donors. Give n_donors one number.")
    if n_cells is not None:
        cells = _per_condition("n_cells", n_cells)
    n_rows = n_replicates * sum(n * each for n, each in zip(donors, cells or (1, 1), strict=True))
    limits.check(n_rows * n_genes, MOST_VALUES, "values", "That simulation")

    seed, rng = steps.seeded(rng)
    samples = _samples(donors, paired, n_replicates)
    abundance = rng.normal(0, _ABUNDANCE_SD, n_genes)
    # Well-expressed genes come first, in random order, so that what is planted can be seen.
    candidates = np.lexsort((rng.random(n_genes), abundance < np.median(abundance)))
    effect = np.zeros(n_genes)
    planted = candidates[: round(differential * n_genes)]
    effect[planted] = np.resize([log2fc, -log2fc], len(planted))
    var = pd.DataFrame(
        {"differential": effect != 0, "true_log2fc": effect},
        index=[f"gene{number + 1}" for number in range(n_genes)],
    )

    spread = np.exp2(rng.normal(0, _SPREAD_OF_GENES_SD, n_genes))
    donor = samples["donor"].cat.codes.to_numpy()
    variation = rng.normal(0, donor_sd, (donor.max() + 1, n_genes))[donor]
    variation += rng.normal(0, _SAMPLE_SD, variation.shape)
    levels = abundance + spread * variation
    response = np.outer(samples["condition"] == "treated", effect)
    depth = depth or n_genes * (_MOLECULES_PER_GENE if cells else _READS_PER_GENE)
    depths = depth * np.exp2(rng.normal(0, depth_sd, len(samples)))
    if cells is None:
        counts = rng.poisson(_shares(levels + response) * depths[:, None])
        return _recorded(counts.astype(float), samples, var, seed)

    types = [f"type{number + 1}" for number in range(n_cell_types)]
    for name in responding or ():
        check_choice("cell type", name, types)
    responds = np.isin(types, types if responding is None else list(responding))
    profiles, var["marker_of"] = _cell_types(types, n_markers, candidates[len(planted) :], n_genes, rng)
    sample, cell_type = _cells(np.array(cells)[samples["condition"].cat.codes], n_cell_types, rng)
    depths = depths[sample] * np.exp2(rng.normal(0, _CELL_DEPTH_SD, len(sample)))
    blocks = []
    for rows in np.array_split(np.arange(len(sample)), math.ceil(len(sample) * n_genes / BLOCK_VALUES)):
        own, kind = sample[rows], cell_type[rows]
        means = _shares(levels[own] + profiles[kind] + responds[kind, None] * response[own])
        means *= depths[rows, None] * rng.gamma(1 / _CELL_DISPERSION, _CELL_DISPERSION, means.shape)
        blocks.append(sparse.csr_matrix(rng.poisson(means), dtype=np.float32))
    obs = samples.iloc[sample].assign(
        sample=pd.Categorical.from_codes(sample, samples.index),
        cell_type=pd.Categorical.from_codes(cell_type, types),
    )
    obs.index = pd.Index([f"cell{number + 1}" for number in range(len(obs))])
    return _recorded(sparse.vstack(blocks, format="csr"), obs, var, seed)


def _recorded(counts: Any, obs: pd.DataFrame, var: pd.DataFrame, seed: int) -> AnnData:
    """With a step that makes every report say that the data are simulated."""
    adata = from_values(counts, "counts", obs, var, "the simulation")
    steps.commit(adata, "simulate_counts", params={"seed": seed}, writes={})
    return adata


def _samples(donors: tuple[int, int], paired: bool, n_replicates: int) -> pd.DataFrame:
    condition = np.repeat([0, 1], donors).repeat(n_replicates)
    donor = (np.tile(np.arange(donors[0]), 2) if paired else np.arange(sum(donors))).repeat(n_replicates)
    return pd.DataFrame(
        {
            "condition": pd.Categorical.from_codes(condition, CONDITIONS),
            "donor": pd.Categorical.from_codes(donor, [f"donor{n + 1}" for n in range(donor.max() + 1)]),
        },
        index=[f"sample{number + 1}" for number in range(len(donor))],
    )


def _cell_types(
    types: list[str], n_markers: int, candidates: np.ndarray, n_genes: int, rng: np.random.Generator
) -> tuple[Floats, pd.Categorical]:
    """Each type's log2 difference from the sample's level, and the type that each gene marks."""
    marked = np.repeat(np.arange(len(types)), n_markers)
    if len(marked) > len(candidates):
        raise InputError(
            f"{len(marked):,} markers do not fit among the {len(candidates):,} genes that are not planted. "
            "Raise n_genes, or lower n_markers."
        )
    markers = candidates[: len(marked)]
    profiles = rng.normal(0, _CELL_TYPE_SD, (len(types), n_genes))
    contrast = rng.uniform(*_MARKER_LOG2FC, len(markers))
    profiles[:, markers] = -contrast / 2
    profiles[marked, markers] = contrast / 2
    codes = np.full(n_genes, -1)
    codes[markers] = marked
    return profiles, pd.Categorical.from_codes(codes, types)


def _cells(typical: np.ndarray, n_cell_types: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's sample and type."""
    totals = np.ceil(typical * np.exp2(rng.normal(0, _CELL_NUMBER_SD, len(typical)))).astype(int)
    shares = rng.dirichlet(20 / np.sqrt(np.arange(1, n_cell_types + 1)), len(typical))
    numbers = rng.multinomial(totals, shares).ravel()
    return np.divmod(np.repeat(np.arange(len(numbers)), numbers), n_cell_types)


def _shares(log2_levels: Floats) -> Floats:
    levels = np.exp2(log2_levels)
    return levels / levels.sum(axis=1, keepdims=True)


def _per_condition(name: str, numbers: int | tuple[int, int]) -> tuple[int, int]:
    pair = tuple(numbers) if isinstance(numbers, Sequence) else (numbers, numbers)
    if len(pair) != 2:
        raise InputError(f"{name} must be one number, or one for each of the 2 conditions, not {numbers!r}.")
    for number in pair:
        _check_whole(**{name: number})
    return pair[0], pair[1]


def _check_whole(least: int = 1, **numbers: Any) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int | np.integer) or number < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {number!r}.")


def _check_amounts(**amounts: float) -> None:
    for name, amount in amounts.items():
        if not 0 <= amount < math.inf:
            raise InputError(f"{name} must be 0 or more, not {amount}.")
