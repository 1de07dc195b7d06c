"""What is tested, as vectors over all columns of the model matrix, aliased or not."""

from dataclasses import dataclass

import numpy as np

from pyquantbio._design.matrix import Span
from pyquantbio.stats.arrays import Floats


@dataclass(frozen=True)
class Contrast:
    """A weight for each coefficient. `direction` is set where that is one group minus another."""

    name: str
    vector: Floats
    direction: tuple[str, str] | None = None


@dataclass(frozen=True)
class Hypotheses:
    """`joint` has a column for each degree of freedom of the F test. `means` has a row for each level."""

    contrasts: list[Contrast]
    joint: Floats | None
    means: Floats

    @classmethod
    def of_contrasts(cls, vectors: dict[str, Floats], levels: list[str], means: Floats) -> "Hypotheses":
        contrasts = [Contrast(name, v, _direction(v, levels, means)) for name, v in vectors.items()]
        stacked = np.column_stack(list(vectors.values()))
        return cls(contrasts, stacked[:, Span.of(stacked).kept] if len(vectors) > 1 else None, means)

    @classmethod
    def of_all(cls, name: str, basis: Floats, levels: list[str], means: Floats) -> "Hypotheses":
        """That every column of `basis` is zero: an F test, or with one column a contrast called `name`."""
        if basis.shape[1] == 1:
            return cls.of_contrasts({name: basis[:, 0]}, levels, means)
        return cls([], basis, means)


def minus(group: str, reference: str) -> str:
    """The name of the contrast of two groups."""
    return f"{group} - {reference}"


def _direction(vector: Floats, levels: list[str], means: Floats) -> tuple[str, str] | None:
    """A level's row is 1 in its own column, and the baseline's is all zero."""
    sides = [(means == side).all(axis=1) for side in (np.maximum(vector, 0), np.maximum(-vector, 0))]
    return (levels[sides[0].argmax()], levels[sides[1].argmax()]) if all(map(np.any, sides)) else None
