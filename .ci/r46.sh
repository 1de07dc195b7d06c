#!/usr/bin/env bash
# The bridge and the methods on R 4.6 and Python 3.13. conda-forge has no packages for this R, and the sources
# of lmerTest's and SingleCellExperiment's dependencies do not build on it, so their tests are left to the others.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/.ci/conda_r.sh"

use_conda_r r46 "python=3.13 r-base=4.6 zlib" "limma edgeR statmod quantreg multtest"
python -m pytest -n auto -m "not debian_r and not lme4" tests/test_bridge.py tests/markers tests/henderson tests/limma "$@"
