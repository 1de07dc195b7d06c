"""Sums of cells can hardly tell their own term from the residual, which makes ridges, saddles and flats."""

import numpy as np
import pytest

import pyquantbio as pqb
from pyquantbio._methods.reml import replay
from pyquantbio.stats.reml import fit, prior
from pyquantbio.stats.reml.criterion import Criterion, Prior


def summed(seed):
    cells = pqb.datasets.simulate_counts(
        n_genes=3000, n_donors=3 + seed % 3, paired=bool(seed % 2), n_cells=150, n_cell_types=1, rng=seed
    )
    return pqb.pp.pseudobulk(cells, ["donor", "condition"])


def fitted(sums):
    return pqb.tl.reml(sums, "condition", random="donor", copy=True)


@pytest.mark.parametrize("seed", [0, 1, 7])
def test_no_search_ends_on_a_slope_or_a_crest(seed, monkeypatch):
    search, gains = fit.best_splits, []

    def probed(layout, products, thorough):
        best = search(layout, products, thorough)
        flat, axes = Prior.flat(*best.splits.shape), 0.01 * np.eye(best.splits.shape[1])
        here, *around = (
            Criterion(layout, products, flat, np.maximum(best.splits + move, 0)).value
            for move in (0, *axes, *-axes)
        )
        gains.extend((here - np.min(around, axis=0))[best.splits.max(axis=1) < 10])
        assert best.converged.all()
        return best

    monkeypatch.setattr(fit, "best_splits", probed)
    fitted(summed(seed))
    assert len(gains) > 1000
    assert max(gains) < 1e-7


@pytest.mark.parametrize("seed", [2, 5])
def test_the_replay_agrees_on_the_flattest_genes_that_it_checks(seed, monkeypatch):
    ordinary = replay.ordinary_genes

    def flattest(fitted, eligible, _):
        genes = ordinary(fitted, eligible, len(eligible))
        return np.sort(genes[np.argsort(-fitted.own.flatness[genes])[:8]])

    monkeypatch.setattr(replay, "ordinary_genes", flattest)
    assert set(pqb.crosscheck.replay(fitted(summed(seed)))["status"]) == {"agrees"}


def test_genes_on_a_ridge_do_not_keep_the_prior_from_settling(monkeypatch):
    cells = pqb.datasets.simulate_counts(n_donors=3, n_cells=300, n_cell_types=5, differential=0, rng=0)
    estimate, precisions = prior._estimate, []

    def noted(*given):
        centres, precision = estimate(*given)
        precisions.append(precision)
        return centres, precision

    monkeypatch.setattr(prior, "_estimate", noted)
    for rounds in (prior._ROUNDS, 20):
        monkeypatch.setattr(prior, "_ROUNDS", rounds)
        pqb.tl.rank_markers(cells, "cell_type", random="donor")
    np.testing.assert_allclose(*precisions, rtol=0.05)
