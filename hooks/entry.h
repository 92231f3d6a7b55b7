/* What the hooks of every vendor's driver or runtime do around their bodies. */
#ifndef TS_HOOKS_ENTRY_H
#define TS_HOOKS_ENTRY_H

#include "hooks/unwind.h"

#include <errno.h>

#define TS_UNPACK(...) __VA_ARGS__
#define TS_AND(...) , ##__VA_ARGS__

/* Evaluates `body` as the thread's outermost hook, called from `caller`, and keeps errno. Inside
 * another hook it evaluates `forward`. Each must end in a call of a function that is not inlined.
 */
#define TS_AS_HOOK(caller, forward, body) \
    ({                                    \
        __typeof__(forward) answer_;      \
        if (TS_RARELY(ts_inside_hook)) {  \
            ts_nested_hooks++;            \
            TS_WATCH_FOR_UNWINDING();     \
            answer_ = (forward);          \
            ts_nested_hooks--;            \
        } else {                          \
            int saved_errno_ = errno;     \
            ts_hook_caller = (caller);    \
            ts_inside_hook = true;        \
            TS_WATCH_FOR_UNWINDING();     \
            answer_ = (body);             \
            ts_inside_hook = false;       \
            errno = saved_errno_;         \
        }                                 \
        answer_;                          \
    })

#endif
