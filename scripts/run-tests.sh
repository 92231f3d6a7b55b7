#!/usr/bin/env bash
# Runs test programs one after another, each under a time limit, and fails if any of them failed.
#
#   run-tests.sh PROGRAM... [--libraries=FOLDER PROGRAM...]
#
# Programs after --libraries load their libraries from FOLDER first. Exit status 77 means skipped.
set -u

limit=${TS_TEST_TIMEOUT:-300}

# Sanitizers before gcc 13.3 crash at start-up on kernels with more than 28 bits of mmap entropy.
launcher=()
if [ -n "${TS_SANITIZE:-}" ] && setarch -R true 2>/dev/null; then
    launcher=(setarch -R)
fi

environment=()
passed=0
skipped=0
failures=()
for program in "$@"; do
    if [[ $program == --libraries=* ]]; then
        environment=("LD_LIBRARY_PATH=${program#*=}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
        continue
    fi
    echo "== $program"
    # --foreground lets Ctrl-C reach the test.
    timeout --foreground --kill-after=10 "$limit" \
        env "${environment[@]}" "${launcher[@]}" "$program" </dev/null
    status=$?
    case $status in
    0) passed=$((passed + 1)) ;;
    77) skipped=$((skipped + 1)) ;;
    124) failures+=("$program: still running after $limit s") ;;
    *) failures+=("$program: exit status $status") ;;
    esac
done

for failure in "${failures[@]}"; do
    echo "FAILED $failure"
done
echo "programs: $passed passed, ${#failures[@]} failed, $skipped skipped"
[ "${#failures[@]}" -eq 0 ] && [ $((passed + skipped)) -gt 0 ]
