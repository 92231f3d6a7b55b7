#!/usr/bin/env bash
# Runs test programs one after another, each under a time limit, and fails if any of them failed.
#
#   run-tests.sh PROGRAM... [--libraries=FOLDER PROGRAM...]
#
# Programs after --libraries load their libraries from FOLDER first. Exit status 77 means skipped.
# The output ends with why each failure failed, which is also added to the file TS_FAILURES, if set.
set -u

limit=${TS_TEST_TIMEOUT:-300}
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
trap 'cat "$work/output"; exit 130' INT TERM

# What cmocka and the sanitizers said, and the case that was cut off, if one was.
reasons() {
    awk '/^\[ RUN +\]/ { open = $4 }
         /^\[ +(OK|SKIPPED) +\]/ { open = "" }
         /^\[ +FAILED +\]/ { if (open) print "in " open; open = "" }
         /^\[ +(ERROR|LINE) +\]|^ERROR: |^SUMMARY: |runtime error: / { print }
         END { if (open) print "cut off in " open }' "$1" | cut -c -200 | head -n 8 | sed 's/^/    /'
}

# Sanitizers before gcc 13.3 crash at start-up on kernels with more than 28 bits of mmap entropy.
launcher=()
if [ -n "${TS_SANITIZE:-}" ] && setarch -R true 2>/dev/null; then
    launcher=(setarch -R)
fi

environment=()
passed=0
skipped=0
failed=0
: >"$work/failures"
for program in "$@"; do
    if [[ $program == --libraries=* ]]; then
        environment=("LD_LIBRARY_PATH=${program#*=}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
        continue
    fi
    echo "== $program"
    # --foreground lets Ctrl-C reach the test. A pipe would stay open for its orphans.
    timeout --foreground --kill-after=10 "$limit" \
        env "${environment[@]}" "${launcher[@]}" "$program" </dev/null >"$work/output" 2>&1
    status=$?
    cat "$work/output"
    case $status in
    0) passed=$((passed + 1)) ;;
    77) skipped=$((skipped + 1)) ;;
    *)
        failed=$((failed + 1))
        ending="exit status $status"
        [ "$status" -eq 124 ] && ending="still running after $limit s"
        { echo "FAILED $program: $ending"; reasons "$work/output"; } >>"$work/failures"
        ;;
    esac
    rm "$work/output"
done

tee -a "${TS_FAILURES:-/dev/null}" <"$work/failures"
echo "programs: $passed passed, $failed failed, $skipped skipped"
[ "$failed" -eq 0 ] && [ $((passed + skipped)) -gt 0 ]
