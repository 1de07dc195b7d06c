"""A stored fit again, as the parts of limma's ``MArrayLM``."""

from typing import Any

import numpy as np

from pyquantbio._methods.limma.fit import OF_CONTRASTS, OF_GENES
from pyquantbio._methods.limma.options import Options
from pyquantbio._results.schema import UNEXPRESSED, Part, Result
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats


def fitted_genes(result: Result, part: Part) -> Codes:
    """The places of the genes that limma was given, each under its first spot."""
    if result.gene is not None:
        return np.sort(np.unique(result.gene, return_index=True)[1])
    return np.flatnonzero(part.tests[0].table["status"] != UNEXPRESSED)


def marraylm(result: Result, part: Part) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The fit after ``contrasts.fit`` and ``eBayes`` or ``treat``, under R's names, for the `fitted_genes`.

    With it come the names of the ``contrasts``, and of the design's ``coefficients`` and ``arrays``.
    """
    if "tested" not in part.facts:
        raise InputError(f"The {result.key!r} result holds no fit of limma's. Run pqb.tl.limma.")
    genes, facts, options = fitted_genes(result, part), part.facts, Options.of(result.params)
    first, last = (part.tests[place].table.iloc[genes] for place in (0, -1))
    parts = {name: first[name].to_numpy() for name in OF_GENES}
    stored = [name for name in OF_CONTRASTS if f"tested_{name}" in part.matrices]
    parts |= {name: part.matrices[f"tested_{name}"][genes] for name in stored}
    parts = {name.replace("_", "."): values for name, values in parts.items()}
    # limma's functions take one prior for all genes as a single number.
    parts |= {name: parts[name][:1] for name in ("df.prior", "s2.prior") if len(np.unique(parts[name])) == 1}
    parts |= {
        "Amean": first["mean"].to_numpy(),
        "cov.coefficients": facts["tested_cov_coefficients"],
        "contrasts": facts["tested"],
        "design": facts["design_matrix"],
        "method": "ls",
    }
    if "correlation" in facts:
        parts["correlation"] = facts["correlation"]
    if "block" in facts["arrays"]:
        parts["block"] = facts["arrays"]["block"].to_numpy()
    if options.lfc:
        parts["treat.lfc"] = options.lfc
    else:
        parts |= {"var.prior": facts["var_prior"], "proportion": 0.01}
        parts |= {"F": last["F"].to_numpy(), "F.p.value": last["pvalue"].to_numpy()}
    names = {
        "contrasts": list(facts["contrasts"]) or [_written(vector, facts) for vector in facts["tested"].T],
        "coefficients": list(facts["coefficients"]),
        "arrays": list(facts["arrays"].index),
    }
    return parts, names


def _written(vector: Floats, facts: dict[str, Any]) -> str:
    """A column of an F test, such as ``groupB - groupA``."""
    terms = [
        ("- " if vector[place] < 0 else "+ ")
        + ("" if abs(vector[place]) == 1 else f"{abs(vector[place]):.4g} * ")
        + facts["coefficients"][place]
        for place in np.flatnonzero(vector)[::-1]
    ]
    return " ".join(terms).removeprefix("+ ")
