# Functions that install what is missing, for ./run and .ci/run. They need $root, the checkout.

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
  if ! command -v apt-get >/dev/null; then
    echo "Missing: $*. Without apt-get they must be installed by hand; see docs/install.md." >&2
    exit 1
  fi
  echo "Installing with apt-get, as root: $*" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

need_r_packages() {
  local missing=("$@") packages=() name
  if command -v Rscript >/dev/null; then
    read -ra missing <<<"$(Rscript -e 'cat(Filter(function(p) !nzchar(system.file(package = p)), commandArgs(TRUE)))' "$@")"
  fi
  for name in ${missing[@]+"${missing[@]}"}; do
    case $name in
      limma | edgeR | multtest | Biobase | SingleCellExperiment | DESeq2 | tximport | GEOquery | org.*) packages+=("r-bioc-$(tr A-Z a-z <<<"$name")") ;;
      *) packages+=("r-cran-$(tr A-Z a-z <<<"$name")") ;;
    esac
  done
  command -v make >/dev/null || packages+=(make) # rpy2's build asks R for its flags through make
  [ ${#packages[@]} = 0 ] || apt_install "${packages[@]}"
}

need_chromium() {
  command -v chromium >/dev/null || apt_install chromium
  # playwright's driver links to it, and a minimal Debian lacks it.
  if command -v dpkg >/dev/null && ! dpkg -s libatomic1 >/dev/null 2>&1; then apt_install libatomic1; fi
}

need_uv() {
  PATH="$root/.tools/uv/bin:$PATH"
  # Older ones ignore the ABI setting that builds rpy2 without a compiler, so it is set here as well.
  export RPY2_CFFI_MODE=ABI
  uv --version >/dev/null 2>&1 && return
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv ca-certificates
  echo "Installing uv in .tools/uv" >&2
  python3 -m venv "$root/.tools/uv"
  "$root/.tools/uv/bin/pip" install --quiet uv
}

need_python_environment() {
  need_uv
  [ -d "$root/.venv" ] || echo "Installing the Python packages in .venv" >&2
  UV_PROJECT_ENVIRONMENT="$root/.venv" uv sync --quiet --inexact --project "$root" "$@"
}
