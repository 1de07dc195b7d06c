"""Results do not depend on the workers, and a long step can be stopped or lose a worker safely."""

import gc
import os
import signal
import threading
import time
from contextlib import suppress

import joblib
import pandas as pd
import pytest
import threadpoolctl
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_array_equal

import pyquantbio as pqb
from pyquantbio import bridge
from pyquantbio._runtime.parallel import one_blas_thread, run_tasks


def numbers(raw, **options):
    study = pqb.pp.normalize(raw, copy=True, **options)
    cmp = pqb.tl.markers(study, group="cartilage", **options)
    pqb.tl.rank_markers(study, "target", **options)
    return study.X, cmp.obsm["coefficients"], cmp.obsm["standard_errors"], study.varm["rank_markers_score"]


def assert_identical(first, second):
    for one, other in zip(first, second, strict=True):
        assert_array_equal(one, other)


def test_two_processes_give_the_same_bits(raw_study):
    assert_identical(numbers(raw_study, n_jobs=2), numbers(raw_study, n_jobs=1))


def test_a_dask_cluster_takes_the_slides_and_comparisons(raw_study):
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            on_cluster = numbers(raw_study)
        assert any(client.run(lambda: "rpy2" in __import__("sys").modules).values())
    assert_identical(on_cluster, numbers(raw_study, n_jobs=1))


def test_cell_types_and_blocks_of_genes_run_on_a_cluster_that_loses_a_worker(monkeypatch, tmp_path):
    cells = pqb.datasets.simulate_counts(n_genes=600, n_cells=80, paired=True, rng=0)
    bulk = pqb.datasets.simulate_counts(n_genes=600, n_replicates=2, rng=0)
    monkeypatch.setattr("pyquantbio._methods.reml.genes._BATCH_VALUES", 10_000)

    def tables():
        pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
        pqb.tl.reml(bulk, "condition", random="donor")
        return pqb.get.results(cells), pqb.get.results(bulk)

    class KillTheFirstToWork(WorkerPlugin):
        def transition(self, key, start, finish, **others):
            if finish == "executing":
                with (tmp_path / "started").open("a") as log:
                    print(key, file=log)
                with suppress(FileExistsError):
                    (tmp_path / "killed").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        client.register_plugin(KillTheFirstToWork())
        with joblib.parallel_config(backend="dask"):
            on_cluster = tables()
    assert (tmp_path / "killed").exists()
    assert len((tmp_path / "started").read_text().splitlines()) > 6
    for found, expected in zip(on_cluster, tables(), strict=True):
        pd.testing.assert_frame_equal(found, expected, rtol=1e-8)


def test_the_multiprocessing_backend_works(raw_study):
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert_identical(numbers(raw_study), numbers(raw_study, n_jobs=1))


def test_blas_is_not_limited_while_r_may_be_loading_a_library():
    def limit():
        with one_blas_thread():
            pass

    other = threading.Thread(target=limit)
    with bridge.paused():
        other.start()
        other.join(0.5)
        assert other.is_alive()
    other.join()


def test_ctrl_c_while_libraries_are_listed_is_not_lost(monkeypatch):
    before, controller = threadpoolctl.threadpool_info(), threadpoolctl.ThreadpoolController
    inspect = controller._make_controller_from_path  # called back from C, for each library

    def interrupted(self, path):
        signal.raise_signal(signal.SIGINT)
        inspect(self, path)

    with monkeypatch.context() as patch:
        patch.setattr(controller, "_make_controller_from_path", interrupted)
        with pytest.raises(KeyboardInterrupt), one_blas_thread():
            pass
    assert threadpoolctl.threadpool_info() == before


def test_a_workers_errors_and_warnings_come_back(raw_study):
    with pytest.raises(pqb.InputError, match="too few spots"):
        pqb.pp.normalize(raw_study[:, :20], n_jobs=2)
    with pytest.warns(pqb.RWarning, match="NaNs produced") as caught:
        run_tasks(lambda x: bridge.call("log", x=x), [(-1,)] * 4, n_jobs=2, description="")
    assert len(caught) == 1


def test_a_killed_worker_is_a_clear_error_and_the_next_call_works(raw_study):
    with pytest.raises(pqb.PyQuantBioError, match="worker process died"):
        run_tasks(lambda: os.kill(os.getpid(), signal.SIGKILL), [()] * 4, n_jobs=2, description="")
    assert_identical(numbers(raw_study, n_jobs=2), numbers(raw_study, n_jobs=1))


STEPS = {
    "normalize": lambda study, cmp: pqb.pp.normalize(study, within="robustspline", n_jobs=1),
    "normalize on workers": lambda study, cmp: pqb.pp.normalize(study, within="robustspline", n_jobs=2),
    "quantile_regression": lambda study, cmp: pqb.tl.quantile_regression(cmp, spline_df=8, n_jobs=1),
    "rank_markers": lambda study, cmp: pqb.tl.rank_markers(study, "target", spline_df=8, n_jobs=1),
    "limma": lambda study, cmp: pqb.tl.limma(study, "target", group="liver", reference="cartilage"),
    "replay": lambda study, cmp: pqb.crosscheck.replay(cmp),
}


@pytest.fixture(scope="module")
def large():
    study = pqb.pp.normalize(pqb.datasets.simulate_tissues(n_spots=40_000), n_jobs=1, copy=True)
    return study, pqb.tl.markers(study, group="cartilage", n_jobs=1)


@pytest.mark.parametrize("step", STEPS)
def test_ctrl_c_in_a_long_step_changes_nothing(large, step):
    study, cmp = (adata.copy() for adata in large)
    gc.collect()  # Python drops an interrupt that arrives in a callback of the collector
    threading.Timer(0.03, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        STEPS[step](study, cmp)
        time.sleep(5)  # a step that ignored it fails below, not in the next test
    for adata, before in zip((study, cmp), large, strict=True):
        assert adata.uns["pyquantbio"] == before.uns["pyquantbio"]
        assert_array_equal(adata.X, before.X)
    assert bridge.call("sum", x=[1, 2]) == 3
