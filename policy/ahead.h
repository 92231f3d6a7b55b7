/* Writing ahead: storing a copy of a unit before the last use that precedes its eviction.
 *
 * An optimizer that passes over its state several times reads it again after its last change. Until
 * then nothing can leave, so the link loads first and evicts afterwards. A copy that is written
 * meanwhile uses the idle direction, and the eviction is then only a hash. Whether that last use
 * is a read is learnt as for kept copies: see keeping.h. */
#ifndef TS_POLICY_AHEAD_H
#define TS_POLICY_AHEAD_H

#include "policy/heap.h"
#include "policy/keeping.h"

struct ts_queues;
struct ts_unit;

/* Both start as all zeros. */
struct ts_ahead {
    struct ts_heap candidates; /* by stamp */
    struct ts_keeping keeping;
    uint64_t bytes; /* under way, of units that can be evicted once they have arrived */
};

struct ts_unit_ahead {
    struct ts_heap_node node;
    uint64_t parting; /* the tick at which its last visit before an eviction began, or 0 */
    bool is_candidate, is_under_way, was_written;
    struct ts_keeping_record record;
};

/* Part of filing and unfiling a unit. */
void ts_ahead_file(struct ts_queues *queues, struct ts_unit *unit);
void ts_ahead_unfile(struct ts_queues *queues, struct ts_unit *unit);

/* An idle and quiet unit in HBM to write now, or NULL. The caller writes it or declines, and says
 * which before it asks again. */
struct ts_unit *ts_ahead_next(struct ts_queues *queues);
void ts_ahead_answer(struct ts_queues *queues, struct ts_unit *unit, bool writes);

/* Call at each eviction, with what became of the unit's copy: undecided if it had none. */
void ts_ahead_note_eviction(struct ts_queues *queues, struct ts_unit *unit, enum ts_trial trial);

#endif
