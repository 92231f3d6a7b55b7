/* libFuzzer's entry point. */
#include "tests/support/settings_invariants.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct settings_tally tally = {0};
    const char *broken = settings_broken_invariant(bytes, size, &tally);

    if (broken) {
        fprintf(stderr, "not true of this input: %s\n", broken);
        abort();
    }
    return 0;
}
