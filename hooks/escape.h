/* For hooks of any library through which something else gets to reach device memory. */
#ifndef TS_HOOKS_ESCAPE_H
#define TS_HOOKS_ESCAPE_H

#include "shim/escape.h"

#include <errno.h>

/* ts_escape_span, for a hook that has not entered. Keeps errno. */
static inline enum ts_status ts_hook_escape(uint64_t address, uint64_t bytes)
{
    if (!address || !ts_enter_if_started())
        return TS_PASS;

    int saved_errno = errno;
    enum ts_status status = ts_escape_span((struct ts_span){address, bytes});

    ts_leave();
    errno = saved_errno;
    return status;
}

/* ts_lend, for a hook that has not entered. */
static inline void ts_hook_lend(uint64_t address, uint64_t bytes)
{
    if (address && ts_enter_if_started()) {
        ts_lend((struct ts_span){address, bytes});
        ts_leave();
    }
}

/* False if there is no room to keep a buffer mapped. One of no bytes is nothing. */
static inline bool ts_hook_pin(const void *address, size_t bytes)
{
    return !bytes || ts_hook_escape((uintptr_t)address, bytes) != TS_FULL;
}

/* The same, for an adapter that keeps the buffer's pages. */
static inline bool ts_hook_register(const void *address, size_t bytes)
{
    if (bytes)
        ts_hook_lend((uintptr_t)address, bytes);
    return ts_hook_pin(address, bytes);
}

#endif
