#!/usr/bin/env bash
# The tests with the lowest version that pyproject.toml allows of each package that it names.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/scripts/setup.sh"
need_uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$root"

uv venv --quiet --python .venv/bin/python "$scratch/environment"
uv pip compile --quiet --python .venv/bin/python --resolution lowest-direct --all-extras pyproject.toml -o "$scratch/lowest.txt"
uv pip install --quiet --python "$scratch/environment/bin/python" --constraints "$scratch/lowest.txt" --editable . --group dev
"$scratch/environment/bin/python" -m pyquantbio doctor
"$scratch/environment/bin/python" -m pytest -n auto "$@"
