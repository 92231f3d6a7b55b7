#include "cli/report/totals.h"

#include <string.h>

void ts_totals_merge(struct ts_totals *into, const struct ts_totals *more)
{
    FOR_TIERS (tier) {
        struct ts_tier_totals *sum = &into->tiers[tier];

        ts_tally_merge(&sum->allocated, more->tiers[tier].allocated);
        ts_tally_merge(&sum->unchanged, more->tiers[tier].unchanged);
        ts_tally_merge(&sum->written_ahead, more->tiers[tier].written_ahead);
        sum->held = ts_sum(sum->held, more->tiers[tier].held);
        sum->peak = ts_sum(sum->peak, more->tiers[tier].peak);
        sum->pinned_peak = ts_sum(sum->pinned_peak, more->tiers[tier].pinned_peak);
    }
    FOR_DIRECTIONS (from, to) {
        ts_tally_merge(&into->copies[from][to], more->copies[from][to]);
        ts_tally_merge(&into->moves[from][to], more->moves[from][to]);
    }
    ts_tally_merge(&into->drops, more->drops);
    ts_tally_merge(&into->in_place, more->in_place);
    into->waits = ts_sum(into->waits, more->waits);
    into->waited_ns = ts_sum(into->waited_ns, more->waited_ns);
    ts_raise(&into->longest_wait_ns, more->longest_wait_ns);
    into->hbm_limit = ts_sum(into->hbm_limit, more->hbm_limit);
}

static uint64_t all_bytes(const struct ts_tally traffic[TS_TIER_COUNT][TS_TIER_COUNT])
{
    uint64_t bytes = 0;

    FOR_DIRECTIONS (from, to)
        bytes = ts_sum(bytes, traffic[from][to].bytes);
    return bytes;
}

uint64_t ts_totals_moved(const struct ts_totals *totals)
{
    return all_bytes(totals->moves);
}

uint64_t ts_totals_copied(const struct ts_totals *totals)
{
    return all_bytes(totals->copies);
}

#define DIFFER(field) (memcmp(&a->field, &b->field, sizeof a->field) != 0)

const char *ts_totals_difference(const struct ts_totals *a, const struct ts_totals *b)
{
    FOR_TIERS (tier)
        if (DIFFER(tiers[tier]))
            return ts_tier_name(tier);
    return DIFFER(moves)      ? "moves"
           : DIFFER(copies)   ? "copies"
           : DIFFER(drops)    ? "drops"
           : DIFFER(in_place) ? "use in place"
           : DIFFER(waits)    ? "waits"
                              : NULL;
}
