"""Genes as sufficient statistics, and the draw of their missing values."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.gibbs.frame import Frame

# A gene's missing values are drawn together, in blocks of up to the last size. Similar sizes share a solve.
_BLOCK_SIZES = (4, 12, 32)


@dataclass(frozen=True)
class Summary:
    """What the likelihood needs from some genes. All but the last two are of their means over spots."""

    total: Floats  # by row
    scatter: Floats  # in the frame
    squares: float
    squares_between_spots: float
    pin_totals: Floats  # of the spots' differences from their gene

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(*(mine + vars(other)[name] for name, mine in vars(self).items()))


@dataclass(frozen=True)
class _Blocks:
    """Missing values, at most one block of each gene, whose joint precision is a band matrix."""

    genes: Codes
    gene: Codes  # of each value, within `genes`
    spot: Codes
    row: Codes
    band: Codes  # where each entry of the band is in a table of precisions


class Genes:
    """Genes with the same number of spots: `values` is genes by spots by rows, and `pins` genes by spots."""

    def __init__(self, index: Codes, values: Floats, pins: Codes, n_pins: int, frame: Frame) -> None:
        missing = np.isnan(values)
        order = np.argsort(missing.any(axis=(1, 2)), kind="stable")
        n_complete = int((~missing.any(axis=(1, 2))).sum())
        self.count, self.n_spots = values.shape[:2]
        self.index, self.pins, self._n_pins, self._frame = index[order], pins[order], n_pins, frame
        complete, self._incomplete = values[order[:n_complete]], values[order[n_complete:]]
        self._incomplete_pins = self.pins[n_complete:]
        self._complete_coordinates = _spot_means(complete) @ frame.columns
        self._complete = self._summarise(complete, self.pins[:n_complete])
        self._blocks = _find_blocks(missing[order[n_complete:]], frame.pool)

    def start(self, row_means: Floats) -> Floats:
        """The values of the incomplete genes, for one chain to fill in."""
        return np.where(np.isnan(self._incomplete), row_means, self._incomplete)

    def summary(self, filled: Floats) -> Summary:
        if not len(filled):
            return self._complete
        return self._complete + self._summarise(filled, self._incomplete_pins)

    def coordinates(self, filled: Floats) -> Floats:
        """Each gene's mean over spots, in the frame."""
        return np.vstack([self._complete_coordinates, _spot_means(filled) @ self._frame.columns])

    def fill(
        self,
        filled: Floats,
        *,
        row_effects: Floats,
        pin_effects: Floats,
        precision: Floats,
        outside: float,
        residual: float,
        rng: np.random.Generator,
    ) -> None:
        """Draw the missing values in place, with the genes' own effects integrated out.

        A gene's mean over spots has the `precision` in the frame, and the variance `outside` it.
        """
        frame, n_spots = self._frame, self.n_spots
        to_pools = (precision - np.eye(frame.size) / outside) @ frame.by_pool.T
        other_rows = frame.by_pool @ to_pools / n_spots**2
        same_row = other_rows.diagonal() + 1 / (outside * n_spots**2) - 1 / (residual * n_spots)
        table = np.concatenate([other_rows.ravel(), same_row, same_row + 1 / residual, [0]])
        for blocks in self._blocks:
            gene, row = blocks.gene, blocks.row
            position = blocks.genes[gene], blocks.spot, row
            means = _spot_means(filled[blocks.genes])
            deviations = means - row_effects
            slope = (deviations @ frame.columns @ to_pools)[gene, frame.pool[row]]
            slope += deviations[gene, row] / outside
            if n_spots > 1:
                pins = pin_effects[self._incomplete_pins[blocks.genes]]
                expected = means[gene, row] + pins[gene, blocks.spot] - _spot_means(pins)[gene]
                slope = slope / n_spots + (filled[position] - expected) / residual
            root, failed = lapack.dpbtrf(table.take(blocks.band).T, lower=1, overwrite_ab=1)
            if failed:
                raise np.linalg.LinAlgError("The missing values have a singular precision.")
            whitened = rng.standard_normal(len(row)) - lapack.dtbtrs(root, slope, uplo="L")[0]
            filled[position] += lapack.dtbtrs(root, whitened, uplo="L", trans="T")[0]

    def _summarise(self, values: Floats, pins: Codes) -> Summary:
        means = _spot_means(values)
        coordinates, squares = means @ self._frame.columns, float(np.vdot(means, means))
        between, pin_totals = 0.0, np.zeros(self._n_pins)
        if self.n_spots > 1:
            differences = values - means[:, None]
            between = float(np.vdot(differences, differences))
            pin_totals += np.bincount(pins.ravel(), differences.sum(axis=2).ravel(), self._n_pins)
        return Summary(means.sum(axis=0), coordinates.T @ coordinates, squares, between, pin_totals)


def _spot_means(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values.mean(axis=1)


def _find_blocks(missing: Mask, pool: Codes) -> list[_Blocks]:
    # In the order of pools, so that the channels of a slide, which depend most on each other, stay together.
    rows = np.argsort(pool, kind="stable")
    gene, row, spot = np.nonzero(missing[:, :, rows].transpose(0, 2, 1))
    turn = (np.arange(len(gene)) - np.searchsorted(gene, gene)) // _BLOCK_SIZES[-1]
    size = np.minimum(np.bincount(gene)[gene] - turn * _BLOCK_SIZES[-1], _BLOCK_SIZES[-1])
    batch = turn * len(_BLOCK_SIZES) + np.searchsorted(_BLOCK_SIZES, size)
    return [
        _blocks(gene[chosen], spot[chosen], rows[row[chosen]], pool, size[chosen].max())
        for chosen in (batch == number for number in np.unique(batch))
    ]


def _blocks(gene: Codes, spot: Codes, row: Codes, pool: Codes, width: int) -> _Blocks:
    n_pools = pool.max() + 1
    beyond = np.arange(len(gene))[:, None] + np.arange(width)
    other = np.minimum(beyond, len(gene) - 1)
    own_pool = pool[row][:, None]
    band = np.where(row[other] == row[:, None], n_pools**2 + own_pool, own_pool * n_pools + pool[row[other]])
    band[:, 0] += n_pools
    band[(beyond != other) | (gene[other] != gene[:, None])] = n_pools**2 + 2 * n_pools
    genes, within = np.unique(gene, return_inverse=True)
    return _Blocks(genes, within, spot, row, band)
