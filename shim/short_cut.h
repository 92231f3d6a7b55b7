/* Work while the journal is open: it never waits and takes no ticket. See journal.h. */
#ifndef TS_SHIM_SHORT_CUT_H
#define TS_SHIM_SHORT_CUT_H

#include "shim/shim.h"

/* Journals the work and returns true, if it may take the short cut. Call with the lock held. */
bool ts_short_cut_begin(const struct ts_work *work);
/* The same for a call that only needs addresses to be mapped. It needs no journal. */
bool ts_short_cut_check(void);
/* The work has been submitted, or will not be. Call without the lock. */
void ts_short_cut_end(void);

#endif
