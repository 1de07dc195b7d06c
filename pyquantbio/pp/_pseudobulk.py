"""Cells summed into samples."""

from anndata import AnnData

from pyquantbio._data import depth, sized_counts, values
from pyquantbio._data.description import describe
from pyquantbio._data.pseudobulk import summed, units
from pyquantbio._design.terms import Names, as_list
from pyquantbio._record import steps
from pyquantbio.errors import InputError, warn


def pseudobulk(cells: AnnData, by: Names, *, layer: str | None = None) -> AnnData:
    """Sum the counts of the cells in each combination of the columns `by`.

    The matrix is read once, a part at a time. It may be dense, sparse, backed, lazy or a Dask array.

    Parameters
    ----------
    cells
        Counts, in `X` or in ``layers["counts"]``. Where there are only scanpy's logs, from
        ``sc.pp.normalize_total`` and ``sc.pp.log1p``, the counts are worked back from them.
    by
        Columns of `obs`, such as ``["donor", "condition", "cell_type"]``. Cells that lack a label are
        left out.
    layer
        The layer to sum.

    Returns
    -------
    A new object, with a row for each combination that occurs.

    ``layers["counts"]``
        The sums.
    ``X``
        log2(1 + sums), with each row scaled to the mean total.
    ``obs``
        ``n_cells``, the columns that are the same for all cells of a row, and the means of other numbers.
    """
    by = as_list(by)
    if not by:
        raise InputError('Name the columns that tell samples apart, such as by=["donor", "cell_type"].')
    if layer is None and values.COUNTS in cells.layers:
        layer = values.COUNTS
    data = describe(cells, layer=layer)
    samples = summed(cells, data, by)
    if left_out := int((units(cells.obs, by) < 0).sum()):
        warn(f"{left_out:,} of {cells.n_obs:,} cells lack a label, and were left out.")
    samples = AnnData(
        depth.scaled_logs(samples.X, depth.own_size_factors(samples.obs)),
        obs=samples.obs,
        var=samples.var,
        layers={values.COUNTS: samples.X},
    )
    steps.commit(samples, "pseudobulk", params={"by": by, "layer": data.layer}, writes={})
    if depth.EFFECTIVE_SIZE in samples.obs:
        sized_counts.remember(samples)
    return samples
