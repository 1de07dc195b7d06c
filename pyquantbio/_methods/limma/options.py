"""The options that are limma's own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from pandas.api.types import is_number

from pyquantbio.errors import InputError, check_choice

PIPELINES = ("voom", "voomLmFit", "limma-trend")


@dataclass(frozen=True)
class Options:
    """As in ``tl.limma``."""

    pipeline: str = "voom"
    trend: bool = False
    robust: bool = False
    lfc: float = 0
    weights: str | None = None
    replicates: str | None = None
    voom_span: float | None = None

    def __post_init__(self) -> None:
        check_choice("pipeline", self.pipeline, PIPELINES)
        if self.weights is not None and not (isinstance(self.weights, str) and self.weights == "arrays"):
            raise InputError(
                'limma takes weights="arrays", which estimates a weight for each sample, or None. Put '
                "weights of your own in the layer 'weight'."
            )
        if not (is_number(self.lfc) and 0 <= self.lfc < math.inf):
            raise InputError(f"lfc={self.lfc!r} is no size of a log2 fold change. Give 0 or more.")
        if self.voom_span is not None:
            if not (is_number(self.voom_span) and 0 < self.voom_span <= 1):
                raise InputError(
                    f"voom_span={self.voom_span!r} is no share of the genes. Give one such as 0.5."
                )
            if self.pipeline == "limma-trend":
                raise InputError('pipeline="limma-trend" does not run voom. Leave out voom_span=.')

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> "Options":
        """Those of a recorded step."""
        return cls(**{field.name: params[field.name] for field in fields(cls) if field.name in params})
