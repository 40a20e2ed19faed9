#!/usr/bin/env bash
# Install into .venv and run the tests. With --slow, run the full-size checks instead.
set -euo pipefail
source "$(dirname "$0")/common.sh"

make_venv
cd "$ROOT"
if [[ ${1:-} == --slow ]]; then
    set -- -m slow "${@:2}"
else  # shrunk networks gain nothing from threads, so each core takes tests of its own
    export OMP_NUM_THREADS=1 MKL_NUM_THREADS=1
    set -- --numprocesses=auto --maxprocesses=8 --dist=worksteal "$@"
fi
exec "$PYTHON" -m pytest "$@"
