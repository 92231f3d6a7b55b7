#include "policy/keeping.h"

#include "policy/tier.h"

/* The score stays within this of 0, so that a job's next phase is soon learnt. */
#define MEMORY 32
/* From here on, copies are not worth their trials; or are worth one at a first eviction. */
#define CONVINCING 8
/* While they are not, one piece in this many is tried all the same. */
#define SAMPLE 32
#define MOST_MISSES 5

/* Training leaves a weight alone between two passes, and changes it before the third. */
static bool is_proven(const struct ts_keeping_record *record)
{
    return record->has_hit && record->misses < 2;
}

bool ts_keeping_tries(struct ts_keeping *keeping, struct ts_keeping_record *record)
{
    bool is_first = !record->has_left;

    record->has_left = true;
    /* Where trials mostly hit, one that was only ever undecided is no reason to sit out. */
    if (keeping->score >= CONVINCING && !record->has_changed)
        return true;
    if (record->pause) {
        record->pause--;
        return false;
    }
    if (is_first)
        return false;
    return is_proven(record) || keeping->score > -CONVINCING || ++keeping->refusals % SAMPLE == 0;
}

void ts_keeping_note(struct ts_keeping *keeping, struct ts_keeping_record *record,
                     enum ts_trial trial)
{
    if (trial == TS_TRIAL_HIT) {
        keeping->score += keeping->score < MEMORY;
        *record = (struct ts_keeping_record){.has_left = true, .has_hit = true};
        return;
    }
    keeping->score -= keeping->score > -MEMORY;
    record->has_changed |= trial == TS_TRIAL_CHANGED;
    record->misses += record->misses < MOST_MISSES;
    /* 0, 3, 15, 63, 255. */
    record->pause = (uint8_t)((1u << 2 * (record->misses - 1)) - 1);
}

void ts_keeping_see_demand(struct ts_keeping *keeping, uint64_t live_bytes, uint64_t capacity)
{
    if (live_bytes > capacity + keeping->overflow)
        keeping->overflow = live_bytes - capacity;
}

/* The promise is a quarter more than the overflow and 2 GiB. Some of both is left
 * for what is mapped in place. */
bool ts_keeping_may_pin(const struct ts_keeping *keeping, uint64_t bytes)
{
    return keeping->score > -CONVINCING &&
           bytes <= keeping->overflow + keeping->overflow / 5 + TS_MIB(1792);
}
