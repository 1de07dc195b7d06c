#!/usr/bin/env bash
# The tests on the R, Bioconductor and Python of Debian forky, with the newest Python packages.
# Those programs need a newer C library, so they get a system in a folder, and the machine's own stays as it was.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/scripts/setup.sh"
need_uv
cd "$root"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/pyquantbio-forky
packages="r-bioc-limma r-bioc-edger r-bioc-multtest r-bioc-singlecellexperiment r-cran-statmod r-cran-quantreg
  r-cran-lmertest python3 chromium libatomic1 git make"

build_system() {
  local mirror origin options
  apt_install mmdebstrap debian-archive-keyring
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
  origin="deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror"
  # sid gives only what forky lacks, such as SingleCellExperiment. This machine's apt says if a mirror may lag.
  options="APT::Default-Release \"forky\"; $(apt-config dump Acquire::Check-Valid-Until)"
  as_root rm -rf --one-file-system "$cache"
  mkdir -p "$cache"
  echo "Installing Debian forky in $cache" >&2
  as_root mmdebstrap --variant=apt --include="$packages" --aptopt="$options" \
    forky "$cache/system" "$origin forky main" "$origin sid main" >"$cache/log" 2>&1 ||
    { tail -n 40 "$cache/log" >&2; exit 1; }
  echo "$packages" >"$cache/complete"
}

# Runs a command with forky's /usr and /etc, and this machine's other files, users and network.
in_forky() {
  local file kept=()
  for file in /etc/{passwd,group,hosts,resolv.conf,ssl/certs/ca-certificates.crt}; do kept+=(--ro-bind "$file" "$file"); done
  bwrap --die-with-parent --dev-bind / / --ro-bind "$cache/system/usr" /usr --ro-bind "$cache/system/etc" /etc "${kept[@]}" \
    --tmpfs /usr/local --ro-bind "$(command -v uv)" /usr/local/bin/uv \
    --setenv PATH "$cache/environment/bin:/usr/local/bin:/usr/bin" --unsetenv R_HOME "$@"
}

command -v bwrap >/dev/null || apt_install bubblewrap
[ "$(cat "$cache/complete" 2>/dev/null)" = "$packages" ] || build_system
in_forky uv venv --quiet --allow-existing --python /usr/bin/python3 "$cache/environment"
in_forky uv pip install --quiet --python "$cache/environment/bin/python" --upgrade --editable . --group dev
in_forky python -m pyquantbio doctor
in_forky python -m pytest -n auto -m "not debian_r" "$@"
