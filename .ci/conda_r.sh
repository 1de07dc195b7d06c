# Functions for a job on conda-forge's R and Python. They need $root, the checkout.
source "$root/scripts/setup.sh"

# Builds these R packages, and first those that they need, from Debian's sources. The caller sets $scratch and $apt.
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
