"""The design: what keywords or a formula ask of the sample table."""

from pyquantbio._design.build import build
from pyquantbio._design.design import Design
from pyquantbio._design.hypotheses import Contrast
from pyquantbio._design.random_terms import RandomTerm
from pyquantbio._design.request import Request

__all__ = ["Contrast", "Design", "RandomTerm", "Request", "build"]
