#!/usr/bin/env bash
# Runs the hardware tests. Arguments go to pytest. It builds nothing, so it also works with a build
# folder (TS_BUILD) that `make gpu-test-programs` filled on another machine.
set -u
cd "$(dirname "$0")/../.." || exit

TS_BUILD=$(realpath "${TS_BUILD:-build}")
export TS_BUILD
python=${TS_PYTHON:-python3}
list=$TS_BUILD/tests/gpu/driver-tests

if ! nvidia-smi --list-gpus 2>/dev/null | grep -q '^GPU'; then
    echo "SKIPPED: the hardware tests need an NVIDIA GPU, and nvidia-smi lists none"
    exit 0
fi
if [ ! -f "$list" ]; then
    echo "$list does not exist: run make gpu-test-programs" >&2
    exit 1
fi

status=0
# The emulated driver's own tests, against the real one. They go first because they read the
# device's free memory, which other processes would disturb.
mapfile -t driver_tests <"$list"
TS_TEST_TIMEOUT=${TS_TEST_TIMEOUT:-60} scripts/run-tests.sh --libraries="$TS_BUILD/tests/gpu/lib" \
    "${driver_tests[@]/#/$TS_BUILD/}" || status=1

if "$python" -c 'import pytest' 2>/dev/null; then
    "$python" -m pytest -p no:cacheprovider --tb=short -v -rs tests/gpu "$@" || status=1
else
    echo "SKIPPED: the tests with real programs need pytest: $python -m pip install pytest"
fi
exit $status
