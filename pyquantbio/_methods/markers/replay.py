"""What plain R is given to redo the marker method."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._methods.markers import comparisons, replicates
from pyquantbio._methods.markers.columns import REASONS
from pyquantbio._methods.markers.groups import Groups, read_groups
from pyquantbio._methods.markers.pairs import SlideRatios
from pyquantbio._methods.markers.profile import BY_GENE, Profile
from pyquantbio._methods.markers.ranking import of_comparisons, read
from pyquantbio._methods.reml import replay as reml
from pyquantbio._record import steps
from pyquantbio._record.steps import Step
from pyquantbio._results.replay import MOST_VALUES, Job, NotCheckableError, given_layers, reference
from pyquantbio.stats.arrays import Codes, Floats

_SOURCES = [reference("markers"), reference("specificity"), Path(__file__).with_name("replay.R")]
_SAMPLED_VALUES = 1_000_000
_SAMPLED_POINTS = 100_000  # genes times comparisons
_SAMPLED_TESTS = 12
_VALUES_IN_A_READ = 40_000_000  # zeros included
# lmerTest finds its degrees of freedom numerically, and a variance is a difference of squares up to 1e12.
_TOLERANCES = {"log_pvalue": 1e-2, "variance": 1e-3}
_REASONS = {"reasons": list(REASONS[1:])}


def _compare(step: Step, samples: AnnData, result: AnnData, all_genes: bool) -> list[Job]:
    if not step.saw(result, "var") or set(result.obs_names) != set(step.params["others"]):
        raise NotCheckableError("the comparisons were subset later")
    params: dict[str, Any] = step.params | {"others": list(result.obs_names)}
    cmp = result[:, samples.var_names]
    groups, profile = _groups(samples, step), Profile.of(cmp)
    names, stored = [params["group"], *params["others"]], _points(cmp)
    jobs = [Job("compare", _SOURCES, params, _given_pairing(samples, groups), stored)]
    jobs += _group_means(samples, groups, names, profile if profile.expression else None, step, all_genes)
    pvalues = {} if profile.pvalue is None else {params["group"]: profile.pvalue}
    return jobs + _test(samples, groups, step, [params["group"], *step.params["others"]], pvalues, all_genes)


def _markers(step: Step, cmp: AnnData, result: AnnData, all_genes: bool) -> Job:
    """`quantile_regression`, and with it whichever of `zscores` and `consensus` followed."""
    coefficients = np.concatenate(comparisons.lines(cmp).coefficients)
    given = _points(cmp) | {"control": layout.controls(cmp), "proposed": coefficients}
    stored = {"coefficients": coefficients}
    if step.params["se"] == "nid":
        stored["standard_errors"] = np.concatenate(np.asarray(cmp.obsm["standard_errors"]))
        stored |= {name: cmp.obs[name] for name in ("slopes_F", "slopes_pvalue")}
        stored["slopes_df"] = cmp.obs[["slopes_df_num", "slopes_df_den"]]
    if zscores := steps.find(cmp, "zscores"):
        stored |= given_layers(cmp, "z", "z_continuous")
        stored |= {name: cmp.obs[name] for place, name in zscores.writes if place == "obs"}
    params = step.params | {"quantile": 0.5, "max_misses": 0, "min_intensity_quantile": 0}
    if (consensus := steps.find(cmp, "consensus")) and consensus.saw(cmp, "obs"):
        params |= consensus.params
        columns = of_comparisons(cmp, consensus).columns
        stored |= {name: column for name, column in columns.items() if name != "pvalue"}
        profile = Profile.of(cmp)
        given |= _given_profile(profile, np.append(profile.group, profile.others))
    return Job("markers", _SOURCES, params | _REASONS, given, stored)


def _rank_markers(step: Step, adata: AnnData, result: AnnData, all_genes: bool) -> list[Job]:
    ranking, groups, about = read(adata, step.key), _groups(adata, step), adata.uns[step.key]
    names, columns = ranking.groups, ranking.columns | {"m_mean": adata.varm[f"{step.key}_m_mean"]}
    most = len(names) if all_genes else max(_SAMPLED_POINTS // (adata.n_vars * len(names)), 1)
    chosen, pvalue = _sample(len(names), most), columns.pop("pvalue", None)
    stored = {name: matrix[:, chosen] for name, matrix in columns.items()}
    stored["z"] = np.hstack([ranking.z(names[index]) for index in chosen])
    given = _given_pairing(adata, groups) | {"control": layout.controls(adata)}
    profile = Profile(groups.expression, 0, np.arange(0), pvalue=pvalue)
    given |= _given_profile(profile, np.arange(len(names)))
    if "coefficients" in about:
        lines = np.asarray(about["coefficients"])[chosen]
        given["proposed"] = stored["coefficients"] = lines.reshape(-1, lines.shape[-1])
        stored["n_crossing"] = np.asarray(about["n_crossing"])[chosen].T
    note = f"a seeded sample of {len(chosen)} of the {len(names)} groups" * (len(chosen) < len(names))
    params = step.params | _REASONS | {"chosen": [names[index] for index in chosen]}
    pvalues = {} if pvalue is None else dict(zip(names, pvalue.T, strict=True))
    return [
        Job("rank_markers", _SOURCES, params, given, stored, note),
        *_group_means(adata, groups, names, None, step, all_genes),
        *_test(adata, groups, step, names, pvalues, all_genes),
    ]


def _groups(adata: AnnData, step: Step) -> Groups:
    params = step.params
    if params["layer"] is not None and params["layer"] not in adata.layers:
        raise NotCheckableError(f"its layer {params['layer']!r} was deleted")
    labels = layout.labels(adata.obs, params["groupby"])
    return read_groups(adata, labels, params["layer"], params["log_base"], params.get("members", ()))


def _sample(n: int, most: int) -> Codes:
    return np.sort(np.random.default_rng(0).permutation(n)[:most])


def _points(cmp: AnnData) -> dict[str, Any]:
    floor = np.broadcast_to(cmp.layers.get("floor", False), cmp.shape)
    return {"M": np.asarray(cmp.X).T, "A": np.asarray(cmp.layers["A"]).T, "floor": floor.T}


def _given_pairing(adata: AnnData, groups: Groups) -> dict[str, Any]:
    """The channels of slides, or else the groups' means, which `_group_means` checks."""
    source = groups.pairing
    if not isinstance(source, SlideRatios):
        return {"values": source.means.T, "obs": pd.DataFrame({"group": source.names})}
    obs = pd.DataFrame({"group": groups.labels, "array": layout.column(adata.obs, "array").to_numpy()})
    return {"values": source.log2.T, "obs": obs} | (
        {} if source.weights is None else {"weights": source.weights.T}
    )


def _given_profile(profile: Profile, rows: Codes) -> dict[str, Any]:
    given = {"weakest": profile.weakest, "pvalue": profile.pvalue}
    if profile.expression is not None:
        parts = {part.name: getattr(profile.expression, part.name) for part in fields(profile.expression)}
        given |= {name: part[rows].T for name, part in parts.items() if part is not None}
    return {name: part for name, part in given.items() if part is not None}


def _group_means(
    adata: AnnData, groups: Groups, names: list[str], kept: Profile | None, step: Step, all_genes: bool
) -> list[Job]:
    """The means that the later jobs start from: those `kept` in comparisons, or else made again here."""
    data, source = groups.data, groups.pairing
    if isinstance(source, SlideRatios):
        return []
    genes = _sample(adata.n_vars, adata.n_vars if all_genes else max(_SAMPLED_VALUES // adata.n_obs, 10))
    if adata.n_obs * len(genes) > MOST_VALUES:
        raise NotCheckableError(f"plain R is given at most {MOST_VALUES:,} values")
    rows = source.names.get_indexer(names)
    stored = {"log_mean": source.means[rows][:, genes].T}
    if (profile := kept or Profile(groups.expression, rows[0], rows[1:], groups.weakest)).expression:
        parts = _given_profile(profile, np.append(profile.group, profile.others))
        stored |= {name: parts[name][genes] for name in (*BY_GENE, "weakest") if name in parts}
    original = layout.labels(adata.obs, step.params["groupby"])
    given = {
        "values": _of_genes(data.matrix, genes).T * data.factor,
        "obs": pd.DataFrame({"group": groups.labels, "member": original}),
    }
    if data.weights is not None:
        given["weights"] = np.nan_to_num(_of_genes(data.weights, genes)).T
    if data.kind == "counts":
        given["totals"] = _row_totals(data.matrix)
        given |= {} if data.size_factors is None else {"size_factors": data.size_factors}
    params = {"groups": names, "cells": data.cells, "to_million": groups.to_million}
    note = f"a seeded sample of {len(genes):,} of the {adata.n_vars:,} genes" * (len(genes) < adata.n_vars)
    return [Job("group_means", _SOURCES, params, given, stored, note, _TOLERANCES)]


def _of_genes(matrix: Any, genes: Codes) -> Floats:
    """Block by block, since picking columns from a matrix on disk would load all of it."""
    found = np.empty((matrix.shape[0], len(genes)))
    for rows, columns, block in values.blocks(matrix, _VALUES_IN_A_READ):
        within = (genes >= columns.start) & (genes < columns.stop)
        found[rows, within] = values.dense(block[:, genes[within] - columns.start])
    return found


def _row_totals(matrix: Any) -> Floats:
    totals = np.zeros(matrix.shape[0])
    for rows, _, block in values.blocks(matrix, _VALUES_IN_A_READ):
        totals[rows] += np.ravel(block.sum(axis=1, dtype=float))
    return totals


def _test(
    adata: AnnData, groups: Groups, step: Step, names: list[str], pvalues: dict[str, Floats], all_genes: bool
) -> list[Job]:
    """A job for each group that is checked, since the genes of one group share their contrasts."""
    if not pvalues:
        return []
    asked = replicates.Asked(
        step.params["groupby"], step.params.get("members", []), names, step.params["random"]
    )
    tests = replicates.tests_of(adata, groups, asked)
    assert tests is not None
    names, jobs = tests.design.groups, []
    vectors = replicates.group_vectors(tests.design)
    stored = np.array([pvalues.get(name, np.full(adata.n_vars, np.nan))[tests.rows] for name in names])
    own = (tests.top == np.arange(len(names))[:, None]) & (stored > 0)
    checked = np.flatnonzero(own.any(axis=1))
    for place in checked if all_genes else checked[_sample(len(checked), 1)]:
        chosen = reml.ordinary_genes(tests.fitted, own[place], adata.n_vars if all_genes else _SAMPLED_TESTS)
        params, given = reml.given_genes(
            tests.genes, tests.design, tests.row_weights, tests.fitted, chosen, True
        )
        given["vectors"] = np.delete(vectors[:, [place]] - vectors, place, axis=1)
        note = (
            f"lmerTest on {len(chosen):,} of {len(tests.rows):,} genes, with pyquantbio's weights and prior"
        )
        found = {"log_pvalue": np.log(stored[place, chosen])}
        sources = [*reml.SOURCES, *_SOURCES]
        jobs.append(Job("marker_test", sources, params, given, found, note, _TOLERANCES, names[place]))
    return jobs


JOBS = {"compare": _compare, "quantile_regression": _markers, "rank_markers": _rank_markers}
