/* Seeded numbers that are the same with every C library. */
#ifndef TS_TESTS_PROGRAMS_COMMON_RANDOM_H
#define TS_TESTS_PROGRAMS_COMMON_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* Any state is a good seed. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t x = *state += 0x9e3779b97f4a7c15;

    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}

static inline bool random_one_in(uint64_t *state, uint64_t odds)
{
    return random_below(state, odds) == 0;
}

#endif
