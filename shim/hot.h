/* What every launch and every tensor passes through in a job that fits.
 *
 * The program evicts us from the caches and the TLB between any two calls, so these cost by the
 * page and not by the instruction. The marks gather them on as few pages as possible. */
#ifndef TS_SHIM_HOT_H
#define TS_SHIM_HOT_H

#define TS_HOT __attribute__((hot))
#define TS_HOT_DATA __attribute__((section(".data.ts_hot")))

#endif
