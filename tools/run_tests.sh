#!/usr/bin/env bash
# Install into .venv and run the tests. With --slow, run the full-size checks instead.
set -euo pipefail
source "$(dirname "$0")/common.sh"

make_venv
cd "$ROOT"
if [[ ${1:-} == --slow ]]; then
    set -- -m slow "${@:2}"
fi
exec "$PYTHON" -m pytest "$@"
