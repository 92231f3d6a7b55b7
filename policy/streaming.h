/* Jobs that pass over their memory again and again, and never fit: inference, above all.
 *
 * Every idle gap is then as long as any other, and the choice among them is free. Evicting what is
 * needed last would leave one long run missing, so that the link rests while the job works on the
 * remainder; and the run would drift, so that no stored copy is of use twice. Instead the same
 * units stream through HBM in every pass, and lie evenly among those that stay. */
#ifndef TS_POLICY_STREAMING_H
#define TS_POLICY_STREAMING_H

#include <stdbool.h>
#include <stdint.h>

struct ts_ledger;
struct ts_queues;
struct ts_unit;

/* For the unit that was made `serial`-th. Those below any one bound are evenly spaced. */
unsigned ts_streaming_lot(uint64_t serial);

/* The lot below which units have to stream to leave HBM at most `room` full; 0 unless the job is of
 * that kind. The outlook must be current. */
unsigned ts_streaming_plan(const struct ts_ledger *ledger, uint64_t room);

/* For an idle unit whose `due` is current: whether it should leave now. */
bool ts_streaming_takes(const struct ts_queues *queues, const struct ts_unit *unit);

#endif
