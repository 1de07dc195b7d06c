# Functions for a job on conda-forge's R and Python. They need $root, the checkout.
source "$root/scripts/setup.sh"

# Builds Debian trixie's R packages of these names, in this order, into the R on the PATH.
build_from_debian() {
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
  for name in "$@"; do
    echo "Building $name"
    mkdir "$scratch/$name"
    (cd "$scratch/$name" && apt-get "${options[@]}" source "$name" &&
      MAKEFLAGS=-j2 R CMD INSTALL --no-docs --no-byte-compile --no-test-load ./*/) >"$scratch/log" 2>&1 ||
      { cat "$scratch/log" >&2; exit 1; }
  done
  rm -r "$scratch"
}

# Puts an environment with these conda packages, these Debian sources and the checkout first on the PATH.
use_conda_r() {
  local conda prefix=${XDG_CACHE_HOME:-$HOME/.cache}/pyquantbio-$1 wanted="$2 $3"
  need_uv
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "This check needs micromamba, mamba or conda on the PATH." >&2; exit 1; }
  export PATH="$prefix/bin:$PATH"
  unset R_HOME
  if [ "$(cat "$prefix/complete" 2>/dev/null)" != "$wanted" ]; then
    rm -rf "$prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $2
    build_from_debian $3
    echo "$wanted" >"$prefix/complete"
  fi
  # With any Python but conda's own, importing numpy first stops this R from loading.
  cd "$root"
  uv pip install --quiet --python "$prefix/bin/python" --upgrade --editable . --group dev
  python -m pyquantbio doctor
}
