#!/usr/bin/env bash
# Shows one program running out of device memory, and then finishing under tiershim.
# `make demo` builds what this needs and runs it as: demo.sh BUILD_FOLDER
set -euo pipefail

build=$(cd "${1:?usage: demo.sh BUILD_FOLDER}" && pwd)
program=$build/tests/programs/too_big
out_of_memory=3

fail() {
    echo "make demo: $*" >&2
    exit 1
}

# In MiB: what the machine has free, or what this cgroup may use if that is less.
host_room() {
    local room limit
    room=$(awk '/^MemAvailable:/ { print int($2 / 1024) }' /proc/meminfo)
    limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
    if [[ $limit =~ ^[0-9]+$ ]] && ((limit >> 20 < room)); then
        room=$((limit >> 20))
    fi
    echo "$room"
}

describe() {
    local facts
    facts=$("$program" --describe 2>/dev/null) || return
    read -r device_mib job_mib device_name <<<"$facts"
}

# Sets $reason if the GPU will not do.
gpu_will_do() {
    if ! describe; then
        reason="no usable NVIDIA GPU was found"
        return 1
    fi
    # Paging needs room for the overflow, and for what is on its way in and out.
    local needed=$(((job_mib - device_mib) * 2 + 2048))
    if (($(host_room) < needed)); then
        reason="outgrowing the $device_name would take $needed MiB of free host memory"
        return 1
    fi
}

# The demo shows the defaults, whatever this user has set.
unset LD_PRELOAD "${!TIERSHIM_@}" "${!TSEMU_@}"
export XDG_CONFIG_HOME=$build/demo TIERSHIM_LOG_DIR=$build/demo/logs
rm -rf "$build/demo"
mkdir -p "$build/demo"

if gpu_will_do; then
    echo "Running on the GPU: $device_name."
else
    export LD_LIBRARY_PATH=$build/emu${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} TSEMU_HBM=256M
    describe || fail "the emulated device does not start"
    echo "Running on the emulated device, because $reason."
fi
echo "The device has $device_mib MiB and the job needs $job_mib MiB."

printf '\n$ too_big\n'
status=0
"$program" 2>&1 || status=$?
((status == out_of_memory)) ||
    fail "without tiershim the job should run out of memory, but its status is $status"

printf '\n$ LD_PRELOAD=libtiershim.so too_big\n'
# LD_PRELOAD cannot hold a path with a space or a colon in it, so name the library from its folder.
(cd "$build" && LD_PRELOAD=./libtiershim.so "$program" 2>&1) ||
    fail "under tiershim the job should finish, but its status is $?"

printf '\nThe same program ran out of memory alone, and finished under tiershim.\n'
