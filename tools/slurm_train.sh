#!/usr/bin/env bash
# Train under Slurm. GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS shape the job.
set -euo pipefail
source "$(dirname "$0")/common.sh"

(($# >= 4)) || usage PARTITION JOB_NAME CONFIG WORK_DIR [flags]
with_srun "$1" "$2" train "$3" --work-dir "$4" "${@:5}"
