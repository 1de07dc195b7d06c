"""Whether Henderson's exact test serves a study, or the general mixed model is needed."""

from contextlib import suppress

from anndata import AnnData

from pyquantbio._data.description import describe
from pyquantbio._design import Request, build
from pyquantbio._methods.henderson.suitability import why_not_henderson
from pyquantbio._methods.study import Rows, columns_of_subsets, hides_counts
from pyquantbio.errors import InputError


def why_reml(
    adata: AnnData, request: Request, by: str | None, layer: str | None, log_base: float | None
) -> str | None:
    """A clause to follow "because", or None where Henderson's test uses all of the data."""
    data = describe(adata, layer=layer, log_base=log_base)
    request = request.settled(adata.obs)
    columns_of_subsets(adata.obs, request, by)
    if data.kind == "counts":
        return "the values are counts"
    if layer is None and hides_counts(data):
        return "the values are logs of counts"
    if data.cells and data.has_counts and request.formula(adata.obs).grouping:
        return "the values are logs of cells' counts, which are summed for each unit"
    for _, rows in Rows(adata, data).subsets(by):
        with suppress(InputError):  # which the test itself reports, or skips the subset for
            if reason := why_not_henderson(build(adata.obs if by is None else adata.obs[rows], request)):
                return reason
    return None
