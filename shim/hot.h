/* What every launch and every tensor passes through in a job that fits.
 *
 * The program evicts us from the caches and the TLB between any two calls, so these cost by the
 * page, the line and the jump taken, and not by the instruction. The marks gather them on as few
 * pages as possible, and keep the usual way straight. */
#ifndef TS_SHIM_HOT_H
#define TS_SHIM_HOT_H

#define TS_HOT __attribute__((hot))
#define TS_HOT_DATA __attribute__((section(".data.ts_hot")))
#define TS_USUALLY(condition) __builtin_expect(!!(condition), 1)
#define TS_RARELY(condition) __builtin_expect(!!(condition), 0)

#endif
