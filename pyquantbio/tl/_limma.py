"""limma's moderated t-test of one contrast."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio import bridge
from pyquantbio._data import layout, values
from pyquantbio._data.raw import is_raw
from pyquantbio._data.sums import group_sums
from pyquantbio._record import steps
from pyquantbio._runtime.progress import track
from pyquantbio.errors import InputError, warn
from pyquantbio.stats.arrays import Floats

_FEWEST_TO_FIT_TOGETHER = 20


def limma(
    adata: AnnData,
    groupby: str,
    *,
    group: str,
    reference: str,
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "limma",
    copy: bool = False,
) -> AnnData | None:
    """Test `group` against `reference` with limma's ``lmFit``, ``eBayes`` and ``topTable``.

    Two-colour data are fitted as M values with the design of ``modelMatrix``, which covers direct,
    dye-swap, loop and common-reference experiments. One-colour data get a mean for each group.
    Every group adds to the variance, and a layer ``weight`` gives spot weights. Arrays count as
    independent; where several come from one patient or animal, use `henderson`.

    Parameters
    ----------
    adata
        Normalised samples.
    groupby
        The `obs` column with the groups. Samples without one are left out, with their slides.
    group
        The group of interest: ``logFC`` is positive where it is higher.
    reference
        The baseline, which need not be the slides' common reference.
    layer
        The values to test. By default `X`, as it was before any ``pp.remove_effects``.
    log_base
        The base of the values, if not 2 or what ``uns["log1p"]`` says. Results are in log2.
    key_added
        The key to store the results under.
    copy
        Return a copy instead of changing `adata`.

    Returns
    -------
    The copy if ``copy=True``, else None. ``get.results(adata, key_added)`` gives the sorted table.

    ``varm[key_added]``
        ``logFC``, ``AveExpr``, ``t``, ``P.Value``, ``adj.P.Val`` and ``B``. The test is NaN where a gene's
        missing values hide the contrast.
    ``uns[key_added]``
        ``groupby``, ``group``, ``reference``, ``design`` (in words), ``n_arrays``, ``df_prior`` and
        ``s2_prior``.
    """
    steps.check_key(key_added)
    groups = layout.labels(adata.obs, groupby)
    group, reference = layout.level(groups, group), layout.level(groups, reference)
    if group == reference:
        raise InputError(f"group and reference are both {group!r}. Name two different groups.")
    if layer is None:
        layer = values.before_effects(adata)
    matrix, factor = values.matrix(adata, layer), values.log2_factor(adata, log_base)
    if is_raw(adata, layer):
        raise InputError("These are raw scanner intensities. Run pp.normalize before tl.limma.")
    group_sums(matrix, groups.codes, len(groups.categories), factor=factor)  # refuses linear values
    channels, design = _design(adata.obs, groups, group, reference)

    weights = adata.layers.get("weight")
    fits, average = _fit(matrix, weights, factor, channels, design)
    untested = np.isnan(fits[:, 0])
    if untested.all() or not fits[:, 3].any():
        raise InputError(
            f"No gene has enough values to test {group!r} against {reference!r}: too many are missing or "
            "have zero weight. Check the flags, the weights and the background correction."
        )
    result = bridge.call("limma_table", fits=fits, average=average)
    if untested.any():
        warn(f"{untested.sum():,} of {adata.n_vars:,} genes could not be tested, for missing values.")

    contrast = {"groupby": groupby, "group": group, "reference": reference}
    facts = contrast | {
        "design": _describe(adata.obs, groups, channels),
        "n_arrays": len(design),
        "df_prior": float(result["df_prior"][0]),
        "s2_prior": float(result["s2_prior"][0]),
    }
    adata = steps.to_change(adata, copy)
    steps.commit(
        adata,
        "limma",
        key=key_added,
        params=contrast | {"layer": layer, "log_base": log_base or 2**factor},
        reads=[steps.matrix_slot(layer)],
        writes={
            ("varm", key_added): pd.DataFrame(result["table"], index=adata.var_names),
            ("uns", key_added): facts,
        },
        versions=bridge.versions("limma"),
    )
    return adata if copy else None


def _design(
    obs: pd.DataFrame, groups: pd.Categorical, group: str, reference: str
) -> tuple[NDArray[np.intp], Floats]:
    """Each array's rows (Cy5 then Cy3, or just one), and a design of full rank that ends with `group`."""
    if layout.has_dyes(obs):
        slides = layout.slides(obs)
        channels = np.array([slides.red, slides.green])
    else:
        channels = np.arange(len(obs))[None]
    channels = channels[:, (groups.codes[channels] >= 0).all(axis=0)]
    order = [name for name in groups.categories if name not in (group, reference)] + [group]
    member = (groups.codes[channels][..., None] == groups.categories.get_indexer(order)).astype(float)
    if len(channels) == 1:
        design = np.column_stack([np.ones(channels.shape[1]), member[0]])
    else:
        columns = member[0] - member[1]
        design = columns[:, :0]
        for column in columns.T:  # groups that no slides link to the reference have one column too many
            wider = np.column_stack([design, column])
            if linked := column.any() and np.linalg.matrix_rank(wider) == wider.shape[1]:
                design = wider
        if not linked:
            raise InputError(
                f"No chain of slides links {group!r} to {reference!r}, so M values cannot compare them. "
                "They must share a slide or a common reference; check each channel's group."
            )
    if len(design) <= design.shape[1]:
        raise InputError(
            f"{len(design)} arrays for {len(groups.categories)} groups leave no replicates to estimate "
            "the variance from. limma needs more arrays; tl.markers works without replicates."
        )
    return channels, design


def _fit(
    matrix: Any, weights: Any, factor: float, channels: NDArray[np.intp], design: Floats
) -> tuple[Floats, Floats]:
    """Each gene's coefficient, unscaled error, sigma and degrees of freedom; and its average."""
    n_rows, n_genes = matrix.shape
    matrix = matrix.tocsc() if sparse.issparse(matrix) else matrix
    fits, average = np.empty((n_genes, 4)), np.full(n_genes, np.nan)
    starts = range(0, n_genes, max(1, values.BLOCK_VALUES // n_rows))
    for start in track(starts, "Fitting genes", len(starts)):
        cut = slice(start, start + starts.step)
        block = values.dense(matrix[:, cut])[channels] * factor
        y = (block[0] - block[1] if len(channels) == 2 else block[0]).T
        a = block.mean(axis=0)
        seen = np.isfinite(a).sum(axis=0)
        np.divide(np.nansum(a, axis=0), seen, out=average[cut], where=seen > 0)
        w = None if weights is None else values.dense(weights[:, cut])[channels].min(axis=0).T
        fits[cut] = _fit_block(y, w, design)
    return fits, average


def _fit_block(y: Floats, w: Floats | None, design: Floats) -> Floats:
    """One gap or weight makes lmFit loop over all its genes, so genes with the same gaps go apart."""
    seen = np.isfinite(y) if w is None else np.isfinite(y) & (w > 0)
    plain = np.arange(len(y)) if w is None else np.flatnonzero(((w == 1) | ~seen).all(axis=1))
    fits, left = np.empty((len(y), 4)), np.ones(len(y), bool)
    packed = np.ascontiguousarray(np.packbits(seen[plain], axis=1))
    _, pattern, counts = np.unique(
        packed.view(f"V{packed.shape[1]}"), return_inverse=True, return_counts=True
    )
    for common in np.flatnonzero(counts >= _FEWEST_TO_FIT_TOGETHER):
        genes = plain[pattern.ravel() == common]
        arrays = seen[genes[0]]
        if arrays.sum() > design.shape[1] == np.linalg.matrix_rank(design[arrays]):
            fits[genes] = bridge.call("limma_fit", y=y[genes][:, arrays], design=design[arrays], weights=None)
            left[genes] = False
    if left.any():
        fits[left] = bridge.call(
            "limma_fit", y=y[left], design=design, weights=None if w is None else w[left]
        )
    return fits


def _describe(obs: pd.DataFrame, groups: pd.Categorical, channels: NDArray[np.intp]) -> str:
    size = f"{len(groups.categories)} groups on {channels.shape[1]} arrays"
    if len(channels) == 1:
        return f"one-colour, {size}"
    common = layout.common_reference(obs, groups)
    return f"two-colour, {size}, " + (f"common reference {common}" if common else "direct comparisons")
