/* The spy's part for shim/escape.h and shim/ipc.h. It has imported nothing. */
#ifndef TS_TESTS_INTERPOSE_SPY_SHARE_H
#define TS_TESTS_INTERPOSE_SPY_SHARE_H

#include "shim/ipc.h"
#include "tests/preload/interpose/spy.h"

struct spy_shares {
    /* Set by tests. */
    enum ts_status export, import;
    struct ts_sharing sharing; /* of the spy's allocation */

    struct ts_span escaped; /* the latest */
    struct ts_key key;      /* what an export gives, and what the latest import was given */
};

extern struct spy_shares spy_shares;

#endif
