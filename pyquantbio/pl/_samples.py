"""The samples: how they lie, how they were normalised, and how their genes vary."""

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyquantbio._drawing import samples
from pyquantbio._methods.observed import ObservedSamples, observed_in
from pyquantbio._results import store
from pyquantbio.errors import InputError


def pca(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str | None = None,
    subset: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes | Figure:
    """The samples on their first two principal components, over the 500 most variable genes.

    After a test these are the samples that it used, as it normalised them; for cells, their sums.

    Parameters
    ----------
    adata
        Samples, before or after a test.
    color
        The column of `obs` to colour by. By default a panel for each term of the test's model.
    key, subset
        As in `get.results`. Of several subsets, name one.
    layer
        Show all the rows of this layer, such as ``"batch_removed"``, and not those of a test.
    ax
        The axes to draw on, or a subplot for several panels to replace.

    Returns
    -------
    The axes, or the figure if there are several panels.
    """
    observed = _observed(adata, color, key, subset, layer)
    if color is not None or len(observed.terms) < 2:
        return samples.components(observed, color or next(iter(observed.terms), None), ax)
    return samples.components_by_term(observed, ax)


def distributions(
    adata: AnnData,
    groupby: str | None = None,
    *,
    key: str | None = None,
    subset: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A box for each sample, before and after normalisation. The medians should end in a line.

    A box spans the quartiles, and its whiskers the middle 90%. A two-colour slide has one box, of M.

    Parameters
    ----------
    adata, key, subset, layer
        As in `pca`.
    groupby
        The column of `obs` to order and colour by. By default the test's groups.
    ax
        A subplot for the panels to replace.
    """
    return samples.distributions(_observed(adata, groupby, key, subset, layer).by(groupby), ax)


def library_sizes(
    adata: AnnData,
    groupby: str | None = None,
    *,
    key: str | None = None,
    subset: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each sample's total count, and its effective size after normalisation.

    Parameters
    ----------
    adata, key, subset, layer
        As in `pca`. The values must be counts.
    groupby
        The column of `obs` to order and colour by. By default the test's groups.
    ax
        The axes to draw on.
    """
    return samples.library_sizes(_observed(adata, groupby, key, subset, layer).by(groupby), ax)


def mean_variance(
    adata: AnnData,
    groupby: str | None = None,
    *,
    key: str | None = None,
    subset: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's residual spread against its mean level, with the trend, on the axes of limma's voom.

    Parameters
    ----------
    adata, key, subset, layer
        As in `pca`.
    groupby
        The column of `obs` whose groups the spread is within. By default it is about the test's model.
    ax
        The axes to draw on.
    """
    return samples.mean_variance(_observed(adata, groupby, key, subset, layer).by(groupby), ax)


def _observed(
    adata: AnnData, groupby: str | None, key: str | None, subset: str | None, layer: str | None
) -> ObservedSamples:
    if layer is not None and (key is not None or subset is not None):
        raise InputError("layer= shows all the rows, so it cannot go with key= or subset=. Leave one out.")
    if layer is None and (key is not None or subset is not None or store.keys(adata)):
        observed = observed_in(adata, key, subset)
    else:
        observed = ObservedSamples.of_samples(adata, groupby, layer)
    if observed.data.cells:
        raise InputError(
            "The rows are single cells, not samples. Sum them with pp.pseudobulk, or use scanpy."
        )
    return observed
