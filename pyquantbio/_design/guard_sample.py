"""The rows and genes from which a forgotten unit is judged: few enough to be quick in any study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from pyquantbio._data import values
from pyquantbio._design.agreement import GuardSample
from pyquantbio._design.design import Design
from pyquantbio._design.variables import Factor, Numbers
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import combine, n_levels, nested, per_level, sum_by

_MOST_ROWS, _MOST_BLOCKS, _GENES_READ, _GENES_USED = 2_000, 100, 3_000, 300


@dataclass(frozen=True)
class ChosenRows:
    """A test against a named unit counts that unit's means, so its rows share a code in `merged`."""

    in_design: Codes
    in_obs: Codes
    merged: Codes
    treatment: Codes  # of the merged rows
    blocks: list[Codes]  # the random terms that are not units
    scale: float  # how many rows each stands for

    @property
    def are_merged(self) -> bool:
        return n_levels(self.merged) < len(self.merged)


def choose_rows(design: Design) -> ChosenRows:
    """A seeded sample. Of a factor with many levels it takes some, so that the model stays small."""
    terms, rng = design.coding.terms, np.random.default_rng(0)
    slopes = [part.measured for place in design.tested for part in terms[place] if isinstance(part, Numbers)]
    treatment = design.treatment
    treatment = combine(treatment, *(pd.factorize(slope)[0] for slope in slopes)) if slopes else treatment
    intercepts = [term.codes for term in design.random if term.slope is None]
    unit = min((codes for codes in intercepts if nested(codes, treatment)), key=n_levels, default=None)
    blocks = [codes for codes in intercepts if not nested(codes, treatment)]

    rows = np.arange(len(treatment))
    others = [part for place, term in enumerate(terms) if place not in design.tested for part in term]
    for codes in blocks + [part.codes for part in others if isinstance(part, Factor)]:
        if len(levels := np.flatnonzero(np.bincount(codes[rows]))) > _MOST_BLOCKS:
            rows = rows[np.isin(codes[rows], rng.choice(levels, _MOST_BLOCKS, replace=False))]
    scale = max(len(rows) / _MOST_ROWS, 1)
    rows = np.sort(rng.choice(rows, min(len(rows), _MOST_ROWS), replace=False))
    merged = np.arange(len(rows)) if unit is None else combine(unit[rows])
    return ChosenRows(
        in_design=rows,
        in_obs=np.flatnonzero(design.rows)[rows],
        merged=merged,
        treatment=per_level(merged, combine(treatment[rows])),
        blocks=[codes[rows] for codes in blocks],
        scale=scale if unit is None else 1,
    )


def read(design: Design, rows: ChosenRows, matrix: Any, counts: bool) -> GuardSample:
    """The values of these rows, with the design's terms and each row's weight in what is tested."""
    y = _log_values(matrix, rows.in_obs, rows.treatment[rows.merged], counts)
    fixed = design.coding.matrix(rows.in_design)
    x = np.hstack([fixed, *(codes[:, None] == np.unique(codes) for codes in rows.blocks)])
    y, x = (sum_by(rows.merged, each) / np.bincount(rows.merged)[:, None] for each in (y, x))
    lengths = np.linalg.norm(x, axis=0)
    used = lengths > 0
    x = x[:, used] / lengths[used]
    to_rows = np.zeros((len(x), len(used)))
    to_rows[:, used] = np.linalg.pinv(x, 1e-7).T / lengths[used]
    asked = design.asked
    bases = [contrast.vector[:, None] for contrast in asked.contrasts] or [np.asarray(asked.joint)]
    tests = [linalg.orth(to_rows[:, : fixed.shape[1]] @ basis) for basis in bases]
    return GuardSample(y, x, rows.treatment, [test for test in tests if test.size], rows.scale)


def _log_values(matrix: Any, rows: Codes, treatment: Codes, counts: bool) -> Floats:
    """The best measured genes, less what each row has in all of them. A gap takes its group's mean."""
    columns = slice(None, None, -(-matrix.shape[1] // _GENES_READ))
    by_column = getattr(matrix, "format", None) == "csc"
    y = values.dense(matrix[:, columns][rows] if by_column else matrix[rows][:, columns])
    is_seen = np.isfinite(y)
    y[~is_seen] = 0
    depth = y.sum(axis=1, keepdims=True) + 1
    order = np.lexsort((np.random.default_rng(0).random(y.shape[1]), -np.count_nonzero(y, axis=0)))
    y, is_seen = y[:, order[:_GENES_USED]], is_seen[:, order[:_GENES_USED]]
    if counts:
        y = np.log1p(y * depth.mean() / depth)
    means = sum_by(treatment, y) / np.maximum(sum_by(treatment, is_seen.astype(float)), 1)
    y = np.where(is_seen, y, means[treatment])
    return y - y.mean(axis=1, keepdims=True)
