/* What must hold for settings, whatever bytes they are made of. Both fuzzers run this: the seeded
 * one in tests/unit, and libFuzzer by `make fuzz`. */
#ifndef TS_TESTS_SUPPORT_SETTINGS_INVARIANTS_H
#define TS_TESTS_SUPPORT_SETTINGS_INVARIANTS_H

#include <stddef.h>

struct settings_tally {
    unsigned files_read, files_ignored, rules, variables_set, variables_refused;
};

/* Loads the bytes as the user's policy and as the system's, and each `key = value` line as a
 * variable. No path that they name is opened. Returns the invariant that broke, or NULL. */
const char *settings_broken_invariant(const void *bytes, size_t size, struct settings_tally *tally);

#endif
