"""The only importer of rpy2: start R, call a function of R/, convert."""

from pyquantbio.bridge.calls import Cast, call, versions
from pyquantbio.bridge.install import R_FOLDER, rscript
from pyquantbio.bridge.session import LARGE_HEAP, end_quickly, paused, preload

__all__ = [
    "LARGE_HEAP",
    "R_FOLDER",
    "Cast",
    "call",
    "end_quickly",
    "paused",
    "preload",
    "rscript",
    "versions",
]
