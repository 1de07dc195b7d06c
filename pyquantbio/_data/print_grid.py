"""Where each spot was printed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

if TYPE_CHECKING:  # a worker that normalises slides should not spend a second on importing anndata
    import pandas as pd
    from anndata import AnnData

_MOST_BLOCKS = 1024


@dataclass(frozen=True)
class PrintGrid:
    """limma's printer layout, and each spot's place in limma's order: by block, row and column."""

    printer: dict[str, int]
    place: NDArray[np.intp]

    @property
    def block_size(self) -> int:
        return self.printer["nspot.r"] * self.printer["nspot.c"]

    def spread(self, spots: ArrayLike) -> Floats:
        """The spots' values on the whole grid, with NaN where nothing was printed or kept."""
        whole = np.full(self.printer["ngrid.r"] * self.printer["ngrid.c"] * self.block_size, np.nan)
        whole[self.place] = spots
        return whole


def blocks(var: "pd.DataFrame") -> NDArray[np.intp] | None:
    """Each spot's print block, from 1; None where `var` has no such column, or one of the user's own."""
    name = next((name for name in var if str(name).lower() == "block"), None)
    found = None if name is None else _from_one(var[name])
    return found if found is not None and found.max(initial=0) <= _MOST_BLOCKS else None


def _from_one(column: "pd.Series") -> NDArray[np.intp] | None:
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        return None
    if not ((numbers >= 0) & (numbers % 1 == 0)).all():
        return None
    return numbers.astype(np.intp) + (numbers == 0).any()  # some count from 0, as Python does


def print_grid(adata: "AnnData") -> PrintGrid:
    """The grid from `var`, in which spots may be reordered or left out."""
    var, block = adata.var, blocks(adata.var)
    if block is None:
        raise InputError(
            "This needs the print layout, but var has no block number for every spot. Read the slides with "
            "their GAL file, or use a method that needs no layout."
        )
    row, column = (_from_one(var[name]) if name in var else None for name in ("row", "column"))
    if row is None or column is None:
        if "row" in var and "column" in var:
            raise InputError("var's row and column must count from 1. Correct them, or rename them.")
        row, column = var.groupby(block).cumcount().to_numpy() + 1, np.ones(len(var), int)
    block, row, column = block - 1, row - 1, column - 1
    known = adata.uns.get("layout", {})
    across = int(known.get("ngrid_c", 1))
    down = max(int(known.get("ngrid_r", 1)), int(block.max()) // across + 1)
    n_rows = max(int(known.get("nspot_r", 1)), int(row.max()) + 1)
    n_columns = max(int(known.get("nspot_c", 1)), int(column.max()) + 1)
    place = (block * n_rows + row) * n_columns + column
    if len(np.unique(place)) < len(place):
        raise InputError("var's block, row and column must give each spot its own place.")
    return PrintGrid({"ngrid.r": down, "ngrid.c": across, "nspot.r": n_rows, "nspot.c": n_columns}, place)
