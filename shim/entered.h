/* What ts_enter and ts_leave keep, for the calls of shim.h that enter by themselves, because their
 * hooks are too frequent to afford two more calls. Needs no lock. */
#ifndef TS_SHIM_ENTERED_H
#define TS_SHIM_ENTERED_H

#include "shim/hot.h"

#include <stdatomic.h>
#include <stdbool.h>

enum ts_life { TS_UNSTARTED, TS_RUNNING, TS_STANDING_ASIDE };

extern __attribute__((visibility("hidden"))) _Atomic enum ts_life ts_life;
extern
    __attribute__((visibility("hidden"), tls_model("initial-exec"))) __thread bool ts_has_entered;

/* ts_enter_if_started. */
static inline bool ts_enter_briefly(void)
{
    if (TS_RARELY(ts_has_entered) ||
        TS_RARELY(atomic_load_explicit(&ts_life, memory_order_acquire) != TS_RUNNING))
        return false;
    ts_has_entered = true;
    return true;
}

/* ts_leave, for a thread that has had no room kept clear meanwhile. */
static inline void ts_leave_briefly(void)
{
    ts_has_entered = false;
}

#endif
