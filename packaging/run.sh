#!/usr/bin/env bash
# Sets up what is missing, then starts dvcapp: on the sample video, unless given arguments.
set -euo pipefail
root=$(dirname "$0")/..
bash "$root/packaging/setup.sh"
exec "$root/.venv/bin/dvcapp" "${@:---sample}"
