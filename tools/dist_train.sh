#!/usr/bin/env bash
# Train in several processes. For several nodes set NNODES, NODE_RANK, MASTER_ADDR and PORT.
set -euo pipefail
source "$(dirname "$0")/common.sh"

[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || usage CONFIG PROCESSES [flags]
with_torchrun "$2" train "$1" "${@:3}"
