#!/usr/bin/env bash
# The tests on R 4.5 and Python 3.12 from conda-forge, with the newest anndata and pandas.
# conda-forge has no Bioconductor, so those packages are built from Debian trixie's sources.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/.ci/conda_r.sh"

use_conda_r r45 \
  "python=3.12 r-base=4.5 r-quantreg r-statmod r-locfit r-lmertest r-matrixstats r-abind r-crayon r-httr r-jsonlite zlib" \
  "limma edgeR multtest SingleCellExperiment"
python -m pytest -n auto -m "not debian_r" "$@"
