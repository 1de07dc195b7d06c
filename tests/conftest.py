import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import pyquantbio as pqb

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    folder = Path(os.environ.get("PYQUANTBIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"The real data are not in {folder}; set PYQUANTBIO_DATA.")
    return folder.resolve()


@pytest.fixture(scope="session")
def _simulated():
    adata = pqb.datasets.simulate_tissues(n_spots=2000, n_tissues=5, n_markers=12, n_depleted=3, rng=1)
    return adata, pqb.pp.normalize(adata, copy=True)


@pytest.fixture
def raw_study(_simulated):
    """A small simulated tissue study, as scanned."""
    return _simulated[0].copy()


@pytest.fixture
def study(_simulated):
    """The same, normalised."""
    return _simulated[1].copy()


@pytest.fixture
def swirl(data):
    """The raw swirl slides."""
    return pqb.io.read_arrays(data / "swirl" / "SwirlSample.txt", gal=data / "swirl" / "fish.gal.gz")


@pytest.fixture
def atlas(data):
    """35 human tissues."""
    return pqb.io.read_matrix(data / "tissue_atlas" / "hpa_tpm.tsv.gz", scale="linear")


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A shell's background jobs inherit an ignored SIGINT, and pass it on."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
