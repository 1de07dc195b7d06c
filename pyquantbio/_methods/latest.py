"""Which of an object's results is meant."""

from anndata import AnnData

from pyquantbio._methods.markers import ranking
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio.errors import InputError, unknown


def latest_result(adata: AnnData, key: str | None = None) -> steps.Step:
    """The step of the test or the markers under `key`, by default the latest."""
    found = {
        step.key: step for step in steps.history(adata) if step.name in ranking.STEPS or store.is_test(step)
    }
    if not found:
        raise InputError(
            "There is no result in this object. Give what pqb.tl.markers returns, or samples after a test "
            "or pqb.tl.rank_markers."
        )
    if key is not None and key not in found:
        raise unknown("result", key, found)
    return found[list(found)[-1] if key is None else key]
