#!/usr/bin/env bash
# The tests on R 4.5 and Python 3.12 from conda-forge, with the newest anndata and pandas.
# conda-forge has no Bioconductor, so those packages are built from Debian trixie's sources.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/scripts/setup.sh"
need_uv
conda=$(command -v micromamba || command -v mamba || command -v conda) ||
  { echo "This check needs micromamba, mamba or conda on the PATH." >&2; exit 1; }
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/pyquantbio-r45

# In the order of their dependencies.
bioconductor=(
  limma edger biocgenerics biobase multtest s4vectors iranges zlibbioc xvector matrixgenerics s4arrays sparsearray
  delayedarray ucsc.utils genomeinfodbdata genomeinfodb genomicranges summarizedexperiment singlecellexperiment
)

build_bioconductor() {
  local scratch mirror options name
  scratch=$(mktemp -d)
  mkdir "$scratch/parts" "$scratch/lists"
  apt_install dpkg-dev debian-archive-keyring
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$scratch/trixie.list"
  # Lists of its own leave the machine's apt as it was.
  options=(-qq -o "Dir::Etc::SourceList=$scratch/trixie.list" -o "Dir::Etc::SourceParts=$scratch/parts"
    -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update
  for name in "${bioconductor[@]}"; do
    echo "Building $name"
    (cd "$scratch" && apt-get "${options[@]}" source "r-bioc-$name" &&
      MAKEFLAGS=-j2 R CMD INSTALL --no-docs --no-byte-compile --no-test-load r-bioc-"$name"-*/) >"$scratch/log" 2>&1 ||
      { cat "$scratch/log" >&2; exit 1; }
  done
  rm -r "$scratch"
}

export PATH="$prefix/bin:$PATH"
unset R_HOME
if [ ! -e "$prefix/complete" ]; then
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.12 r-base=4.5 r-quantreg r-statmod r-locfit r-lmertest r-matrixstats r-abind r-crayon r-httr \
    r-jsonlite zlib
  build_bioconductor
  touch "$prefix/complete"
fi

# With any Python but conda's own, importing numpy first stops this R from loading.
cd "$root"
uv pip install --quiet --python "$prefix/bin/python" --upgrade --editable . --group dev
python -m pyquantbio doctor
python -m pytest -n auto -m "not debian_r" "$@"
