/* Spreading addresses over a table. */
#ifndef TS_POLICY_HASH_H
#define TS_POLICY_HASH_H

#include <stdint.h>

/* A value below 2 to the power of `bits`, which is 1 to 64. */
static inline uint64_t ts_hash(uint64_t key, unsigned bits)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

#endif
