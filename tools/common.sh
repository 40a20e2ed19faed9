# Sourced by the other scripts.
TOOLS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
ROOT=$(dirname "$TOOLS")

# Make .venv and install into it, again whenever the requirements have changed.
make_venv() {
    PYTHON=$ROOT/.venv/bin/python
    cmp -s "$ROOT/pyproject.toml" "$ROOT/.venv/installed.toml" && return
    python3 -m venv "$ROOT/.venv"
    "$PYTHON" -m pip install torch==2.14.1 torchvision==0.29.1 --editable "$ROOT[all,dev]"
    # The stack asks for both builds of OpenCV, which share one folder. The one with windows
    # needs libGL, which servers lack, so only the headless one stays.
    local opencv
    opencv=$("$PYTHON" -m pip freeze | grep '^opencv-python-headless==')
    "$PYTHON" -m pip uninstall --yes opencv-python
    "$PYTHON" -m pip install --force-reinstall --no-deps "$opencv"
    cp "$ROOT/pyproject.toml" "$ROOT/.venv/installed.toml"
}

# $PYTHON if it is set; else the active environment's, if that has mmdet; else that of .venv.
choose_python() {
    local has_stack='import importlib.util as u, sys; sys.exit(not u.find_spec("mmdet"))'
    if [[ -z ${PYTHON:-} ]]; then
        PYTHON=python3
        if [[ -x $ROOT/.venv/bin/python ]] && ! python3 -c "$has_stack"; then
            PYTHON=$ROOT/.venv/bin/python
        fi
    fi
    export PYTHONPATH=$ROOT${PYTHONPATH:+:$PYTHONPATH}
}

# with_torchrun PROCESSES COMMAND [ARGUMENTS]
with_torchrun() {
    local processes=$1 share
    choose_python
    # torchrun would give each process one thread, however many cores there are.
    share=$(($(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) / processes))
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$((share > 1 ? share : 1))}
    export MKL_NUM_THREADS=${MKL_NUM_THREADS:-$OMP_NUM_THREADS}
    exec "$PYTHON" -m mmwsod.cli.launch \
        --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
        --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-${MASTER_PORT:-29500}}" \
        --nproc_per_node="$processes" "$TOOLS/$2.py" --launcher pytorch "${@:3}"
}

# with_srun PARTITION JOB_NAME COMMAND [ARGUMENTS]
with_srun() {
    choose_python
    local per_node=${GPUS_PER_NODE:-8}
    # shellcheck disable=SC2086  # SRUN_ARGS holds several words
    exec srun --partition="$1" --job-name="$2" --gres="gpu:$per_node" --ntasks="${GPUS:-8}" \
        --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 \
        ${SRUN_ARGS:-} "$PYTHON" -u "$TOOLS/$3.py" --launcher slurm "${@:4}"
}

usage() {
    echo "usage: $0 $*" >&2
    exit 2
}
