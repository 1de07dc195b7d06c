"""Where each spot was printed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

if TYPE_CHECKING:  # a worker that normalises slides should not spend a second on importing anndata
    from anndata import AnnData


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


def print_grid(adata: "AnnData") -> PrintGrid:
    """The grid from `var`, in which spots may be reordered or left out."""
    var = adata.var
    if "block" not in var or var["block"].isna().any():
        raise InputError(
            "This needs the print layout, but var has no block for every spot. Read the slides with their "
            "GAL file, or use a method that needs no layout."
        )
    block = var["block"].to_numpy(int) - 1
    if "row" in var and "column" in var:
        row, column = var["row"].to_numpy(int) - 1, var["column"].to_numpy(int) - 1
    else:
        row, column = var.groupby("block", observed=True).cumcount().to_numpy(), np.zeros(len(var), int)
    known = adata.uns.get("layout", {})
    across = int(known.get("ngrid_c", 1))
    down = max(int(known.get("ngrid_r", 1)), int(block.max()) // across + 1)
    n_rows = max(int(known.get("nspot_r", 1)), int(row.max()) + 1)
    n_columns = max(int(known.get("nspot_c", 1)), int(column.max()) + 1)
    place = (block * n_rows + row) * n_columns + column
    if min(block.min(), row.min(), column.min()) < 0 or len(np.unique(place)) < len(place):
        raise InputError("var's block, row and column must count from 1 and give each spot its own place.")
    return PrintGrid({"ngrid.r": down, "ngrid.c": across, "nspot.r": n_rows, "nspot.c": n_columns}, place)
