/* The spy's one pool, and the one allocation in it. */
#ifndef TS_TESTS_INTERPOSE_SPY_POOL_H
#define TS_TESTS_INTERPOSE_SPY_POOL_H

#include "shim/pool.h"

#define SPY_POOL ((void *)0x5000)
#define SPY_POOL_ADDRESS UINT64_C(0x410000000000)

/* Set by tests. */
struct spy_pool {
    enum ts_status allocate;
    uint64_t frees;
};

extern struct spy_pool spy_pool;

#endif
