/* A library between tiershim and the driver, as a later preload is, whose functions can be told not
 * to return. It is C++, for the sake of its exceptions. */
#ifndef TS_TESTS_RIG_MEDDLER_H
#define TS_TESTS_RIG_MEDDLER_H

#include <stdbool.h>

#define MEDDLER __attribute__((visibility("default")))

/* This thread's next launch, download, allocation, free, release or retain runs `instead`, before
 * the driver's function or after it. */
MEDDLER void meddle(void (*instead)(void), bool after);
MEDDLER void meddler_throw(void);
/* Whether `function` threw. */
MEDDLER bool meddler_catches(void (*function)(void));
/* Runs `function` in this library's destructor, which comes after tiershim's. */
MEDDLER void meddler_at_unload(void (*function)(void));

#endif
