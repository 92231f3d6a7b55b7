/* What the kernel says of this process's threads. */
#ifndef TS_TESTS_PROGRAMS_COMMON_THREADS_H
#define TS_TESTS_PROGRAMS_COMMON_THREADS_H

#include <stdint.h>

struct threads {
    uint64_t count, awake, switches;
};

/* Sums over those of one name. Others, such as those that write logs, come and go. */
struct threads threads_named(const char *name);

#endif
