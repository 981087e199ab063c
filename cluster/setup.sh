#!/usr/bin/env bash
# setup.sh [NAME=VALUE]...
# Installs kpa-ray on a node, from the copy of the checkout that holds this script, and gives
# the node's shells its environment, with these variables in it.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
venv=$HOME/kpa-ray-venv
for variable in "$@"; do export "${variable?}"; done

[[ -x $venv/bin/pip ]] || python3.11 -m venv "$venv"
rm -rf "$checkout/build"  # setuptools would install what an earlier version left there
"$venv/bin/pip" install --quiet --constraint "$checkout/constraints.txt" "$checkout"

variables=(
  RAY_ADDRESS=auto
  RAY_AUTH_MODE=token
  RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
  RAY_USAGE_STATS_ENABLED=0
  # A head sends one report even so.
  RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
  "$@"
)
{
  printf 'source %q\n' "$venv/bin/activate"
  printf 'export %q\n' "${variables[@]}"
} >~/.kpa-ray-environment
line='source ~/.kpa-ray-environment'
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc

# Without this file, a Ray that starts here asks the cloud metadata addresses where it runs.
[[ -e ~/ray_bootstrap_config.yaml ]] || echo '{}' >~/ray_bootstrap_config.yaml
