#!/usr/bin/env bash
# Test in several processes. For several nodes set NNODES, NODE_RANK, MASTER_ADDR and PORT.
set -euo pipefail
source "$(dirname "$0")/common.sh"

[[ ${3:-} =~ ^[1-9][0-9]*$ ]] || usage CONFIG CHECKPOINT PROCESSES [flags]
with_torchrun "$3" test "$1" "$2" "${@:4}"
