/* For cmocka tests that call the shim's parts directly. A function here that cannot do its job
 * fails the running test. */
#ifndef TS_TESTS_SUPPORT_IN_PROCESS_H
#define TS_TESTS_SUPPORT_IN_PROCESS_H

#include <stddef.h>

/* What goes to stderr between the two calls, from forked children too. The text lasts until the
 * next capture ends. Assert nothing in between: the message would be captured. */
void stderr_capture_begin(void);
const char *stderr_capture_end(void);

/* Calls `run` in a forked child, where it must not use cmocka, and passes its result to _exit.
 * Returns the exit status, or 128 plus the signal. */
int run_forked(int (*run)(void *), void *argument);

size_t count_occurrences(const char *text, const char *part);

void assert_text_has(const char *text, const char *part);

/* Makes the folders on the way. */
void put_file(const char *path, const void *bytes, size_t length);

#endif
