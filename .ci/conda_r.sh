# Functions for a job on conda-forge's R and Python. They need $root, the checkout.
source "$root/scripts/setup.sh"

# Builds these R packages, and first those that they need, from Debian's sources. It needs $scratch and $apt.
build() {
  local name lower needed
  for name in "$@"; do
    [ ! -d "$(R RHOME)/library/$name" ] || continue
    lower=$(tr A-Z a-z <<<"$name")
    mkdir "$scratch/$name"
    (cd "$scratch/$name" && { "${apt[@]}" source "r-bioc-$lower" || "${apt[@]}" source "r-cran-$lower"; }) >"$scratch/log" 2>&1 ||
      { cat "$scratch/log" >&2; exit 1; }
    needed=$(Rscript -e 'fields <- read.dcf(commandArgs(TRUE), c("Depends", "Imports", "LinkingTo"))
      cat(setdiff(trimws(sub("[(].*", "", unlist(strsplit(fields, ",")))), c("R", "", NA)))' "$scratch/$name"/*/DESCRIPTION)
    build $needed
    echo "Building $name"
    MAKEFLAGS=-j2 R_MAKEVARS_USER=$scratch/Makevars R CMD INSTALL --no-docs --no-byte-compile --no-test-load \
      "$scratch/$name"/*/ >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2; exit 1; }
  done
}

build_from_debian() {
  local scratch mirror apt
  scratch=$(mktemp -d)
  mkdir "$scratch/parts" "$scratch/lists"
  apt_install dpkg-dev debian-archive-keyring
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$scratch/trixie.list"
  printf '%sFLAGS += -O1 -g0\n' C CXX CXX17 CXX20 >"$scratch/Makevars" # quicker to compile
  echo 'CPPFLAGS += -DENABLE_LEGACY_NONAPI' >>"$scratch/Makevars" # these sources are older than R 4.6
  # Lists of its own leave the machine's apt as it was.
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/trixie.list" -o "Dir::Etc::SourceParts=$scratch/parts"
    -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  build "$@"
  rm -r "$scratch"
}

# Puts first on the PATH an environment NAME with these conda packages, these R packages and the checkout.
use_conda_r() {
  local conda prefix=${XDG_CACHE_HOME:-$HOME/.cache}/pyquantbio-$1 from_conda=$2 from_debian=$3
  need_uv
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "This check needs micromamba, mamba or conda on the PATH." >&2; exit 1; }
  export PATH="$prefix/bin:$PATH"
  unset R_HOME
  if [ "$(cat "$prefix/complete" 2>/dev/null)" != "$from_conda $from_debian" ]; then
    rm -rf "$prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $from_conda
    build_from_debian $from_debian
    echo "$from_conda $from_debian" >"$prefix/complete"
  fi
  # With any Python but conda's own, importing numpy first stops this R from loading.
  cd "$root"
  uv pip install --quiet --python "$prefix/bin/python" --upgrade --editable . --group dev
  python -m pyquantbio doctor
}
