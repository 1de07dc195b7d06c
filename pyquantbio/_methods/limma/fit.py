"""limma's test of one study."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio import bridge
from pyquantbio._data import layout
from pyquantbio._design import Design
from pyquantbio._methods.against_rest import against_rest
from pyquantbio._methods.limma.arrays import Arrays, arrays_of
from pyquantbio._methods.limma.linear import BY_GENE, hidden_contrasts, linear_fit
from pyquantbio._methods.limma.observed import Observed, observed_in_pieces
from pyquantbio._methods.limma.options import Options
from pyquantbio._methods.study import Study
from pyquantbio._results.schema import OK, Part, Test, contrast_columns
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.fdr import benjamini_hochberg

TOP_TABLE = {
    "log2fc": "logFC",
    "ci_low": "CI.L",
    "ci_high": "CI.R",
    "mean": "AveExpr",
    "t": "t",
    "F": "F",
    "pvalue": "P.Value",
    "qvalue": "adj.P.Val",
    "B": "B",
    "status": "status",
}
# The parts of the fit that have a column for each tested contrast, and those that have one value for a gene.
OF_CONTRASTS = ("coefficients", "stdev_unscaled", "t", "p_value", "lods")
OF_GENES = ("sigma", "df_residual", "df_prior", "s2_prior", "s2_post", "df_total")
FDR = 0.05
_OF_REST = ("coefficients", "t", "p_value")
_HIDDEN = "groups cannot be compared"


def fit(study: Study, options: Options, count_options: list[str]) -> Part:
    """`count_options` names those that the user gave, and that only counts can follow."""
    _check_data(study, options, count_options)
    arrays = arrays_of(study)
    design = arrays.design
    tested = _tested(design, options)
    if options.replicates and arrays.random:
        raise InputError("limma has one correlation, for replicates= or for random=. For both, use tl.reml.")
    _warn_of_cancelled_terms(arrays)
    rest = design.against_rest if design.groups else tested[:, :0]
    known = ~np.isnan(rest).any(axis=0)
    linear, moderated, found = _moderated(study, arrays, options, tested, rest[:, known])

    tests = _tests(design, moderated, linear["average"], options)
    of_genes: dict[str, Any] = {name: (linear | moderated)[name] for name in OF_GENES}
    tests[0] = replace(tests[0], table=tests[0].table.assign(**of_genes))
    matrices = {name: linear[name] for name in ("coefficients", "stdev_unscaled")}
    matrices |= {
        f"tested_{name}": moderated[name][:, : tested.shape[1]]
        for name in OF_CONTRASTS
        if moderated[name] is not None
    }
    if design.groups:
        of_rest = np.full((3, len(linear["average"]), rest.shape[1]), np.nan)
        of_rest[..., known] = [moderated[name][:, tested.shape[1] :] for name in _OF_REST]
        matrices |= against_rest(*of_rest)
    facts = _facts(study, arrays, found, tests) | _fit_facts(linear, moderated, tested)
    if found.gene is not None:
        tests = [replace(test, table=test.table.iloc[found.gene].reset_index(drop=True)) for test in tests]
        matrices = {name: matrix[found.gene] for name, matrix in matrices.items()}
    weights = None
    if found.array_weights is not None:
        weights = np.full(len(design.row_names), np.nan)
        weights[arrays.channels] = found.array_weights
    return Part(tests, facts, matrices, weights)


def _check_data(study: Study, options: Options, count_options: list[str]) -> None:
    if study.data.raw:
        raise InputError("These are raw scanner intensities. Run pp.normalize before tl.limma.")
    if study.counts is None and count_options:
        raise InputError(
            f"{count_options[0]}= is for samples of counts, but this test reads log values. Leave it out, or "
            "name the counts with layer=."
        )
    if study.counts is not None and study.data.weights is not None:
        raise InputError(
            "voom makes its own weights for counts. Delete the layer 'weight', or test log values."
        )
    if study.counts is not None and options.replicates:
        raise InputError("replicates= is for spots on arrays. Sum the counts of a gene's rows instead.")


def _tested(design: Design, options: Options) -> Floats:
    """Coefficients by the contrasts that were asked for, or else by those that make up the F test."""
    if design.contrasts:
        return np.column_stack([contrast.vector for contrast in design.contrasts])
    if options.lfc:
        raise InputError(
            f"lfc= tests one contrast at a time, not {design.hypothesis}. Name them with reference= or "
            "contrasts=."
        )
    assert design.joint is not None
    return design.joint


def _warn_of_cancelled_terms(arrays: Arrays) -> None:
    if len(arrays.channels) == 1:
        return
    coding = arrays.design.coding
    shown = coding.term_of[
        (coding.matrix(arrays.channels[0]) != coding.matrix(arrays.channels[1])).any(axis=0)
    ]
    if cancelled := [repr(name) for place, name in enumerate(coding.term_names) if place not in shown]:
        warn(f"The two channels of every slide share {listing(cancelled)}, so it cancels in the M values.")


def _moderated(
    study: Study, arrays: Arrays, options: Options, tested: Floats, rest: Floats
) -> tuple[dict[str, Floats], dict[str, Any], Observed]:
    """The linear fit; that of the contrasts, after ``eBayes`` or ``treat``; and the last values fitted."""
    contrasts, pieces = np.hstack([tested, rest]), []
    for found in observed_in_pieces(study, arrays, options):
        piece = linear_fit(found)
        hidden = hidden_contrasts(found, piece["coefficients"], contrasts)
        pieces.append(piece | {"average": found.average, "hidden": hidden})
    linear: dict[str, Any] = {
        name: np.concatenate([piece[name] for piece in pieces]) for name in (*BY_GENE, "average", "hidden")
    }
    linear["cov_coefficients"] = pieces[0]["cov_coefficients"]
    if linear["hidden"][:, : tested.shape[1]].all(axis=0).any() or not linear["df_residual"].any():
        raise InputError(
            f"No gene has enough values to test {arrays.design.hypothesis}: too many are missing or have "
            "zero weight. Check the flags, the weights and the background correction."
        )
    moderated = bridge.call(
        "limma_test",
        linear={name: linear[name] for name in (*BY_GENE, "cov_coefficients")},
        average=linear["average"],
        contrasts=contrasts,
        hidden=linear["hidden"],
        n_tested=tested.shape[1],
        trend=options.trend or options.pipeline == "limma-trend",
        robust=options.robust,
        lfc=options.lfc,
    )
    return linear, moderated, found


def _tests(design: Design, moderated: dict[str, Any], average: Floats, options: Options) -> list[Test]:
    def table(pvalue: Floats, **columns: Any) -> pd.DataFrame:
        status = pd.Categorical.from_codes(np.isnan(pvalue).astype(int), [OK, _HIDDEN])
        shared = {"mean": average, "pvalue": pvalue, "qvalue": benjamini_hochberg(pvalue), "status": status}
        return pd.DataFrame(columns | shared)

    tests, df = [], moderated["df_total"]
    for place, contrast in enumerate(design.contrasts):
        log2fc, unscaled, t, pvalue = (moderated[name][:, place] for name in OF_CONTRASTS[:4])
        columns = contrast_columns(log2fc, unscaled * np.sqrt(moderated["s2_post"]), df)
        columns["t"] = t  # treat's is of the change beyond lfc
        columns |= {} if options.lfc else {"B": moderated["lods"][:, place]}
        own = table(pvalue, **columns, F=columns["t"] ** 2, df_num=1.0, df_den=df)
        tests.append(Test(contrast.name, own, contrast.direction))
    if design.joint is not None and not options.lfc:
        columns = {name: moderated[name] for name in ("F", "df_num", "df_den")}
        tests.append(Test(design.hypothesis, table(moderated["F_p_value"], **columns)))
    return tests


def _facts(study: Study, arrays: Arrays, found: Observed, tests: list[Test]) -> dict[str, Any]:
    design, singles = arrays.design, [test for test in tests if not test.joint]
    calls = [np.sign(test.table["log2fc"][test.table["qvalue"] < FDR]) for test in singles]
    random = [arrays.random] if arrays.random else []
    facts = {
        **dict.fromkeys(("model", "terms"), replace(design, random=random).text),
        "groups": design.groups,
        "random": [term.name for term in random],
        "design": _layout_in_words(study, arrays),
        "n_arrays": len(arrays.names) if arrays.slides is None else arrays.slides.shape[1],
        "contrasts": [test.name for test in singles],
        "up": np.array([(call > 0).sum() for call in calls], dtype=int),
        "down": np.array([(call < 0).sum() for call in calls], dtype=int),
        "coefficients": design.coefficients,
        "design_matrix": design.matrix,
        "arrays": pd.DataFrame({} if arrays.block is None else {"block": arrays.block + 1}, arrays.names),
    }
    optional = {"groupby": design.groupby, "correlation": found.correlation}
    optional |= dict(zip(("group", "reference"), design.pair or (), strict=False))
    return facts | {name: fact for name, fact in optional.items() if fact is not None}


def _fit_facts(linear: dict[str, Floats], moderated: dict[str, Any], tested: Floats) -> dict[str, Any]:
    width = tested.shape[1]
    facts = {name: float(np.nanmedian(moderated[name])) for name in ("df_prior", "s2_prior")} | {
        "cov_coefficients": linear["cov_coefficients"],
        "tested": tested,
        "tested_cov_coefficients": moderated["cov_coefficients"][:width, :width],
    }
    return facts if moderated["var_prior"] is None else facts | {"var_prior": moderated["var_prior"][:width]}


def _layout_in_words(study: Study, arrays: Arrays) -> str:
    design = arrays.design
    groups = f"{len(design.levels)} groups on " if design.levels else ""
    if study.counts is not None:
        return f"counts, {groups}{len(arrays.names)} samples"
    if not study.data.two_colour:
        return f"one-colour, {groups}{len(arrays.names)} arrays"
    if arrays.slides is not None:
        return f"two-colour, {groups}{arrays.slides.shape[1]} arrays, separate channels"
    obs = study.samples.obs[design.rows]
    common = (
        layout.common_reference(obs, layout.labels(obs, design.groupby))
        if design.levels and design.groupby
        else None
    )
    kind = f"common reference {common}" if common else "direct comparisons"
    return f"two-colour, {groups}{len(arrays.names)} arrays, {kind}"
