#!/usr/bin/env bash
# Test under Slurm. GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS shape the job.
set -euo pipefail
source "$(dirname "$0")/common.sh"

(($# >= 4)) || usage PARTITION JOB_NAME CONFIG CHECKPOINT [flags]
with_srun "$1" "$2" test "${@:3}"
