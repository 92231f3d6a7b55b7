#include "policy/outlook.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* Waiting for a gap leaves the link idle now, so the gap has to be longer by this share. */
#define CLEARLY_LATER 16

/* Gaps that begin and end together become one: they are counted often, so a larger job must not
 * have many more. Short of memory a gap is left out, which only makes eviction more eager. */
static void add_gap(struct ts_outlook *outlook, uint64_t last_use, uint64_t next_use,
                    uint64_t bytes)
{
    uint64_t released = last_use + TS_WINDOW;
    unsigned bucket = ts_outlook_bucket(outlook, released);

    if (released <= outlook->start || bucket >= ts_outlook_bucket(outlook, next_use))
        return;

    struct ts_gap gap = {bucket, outlook->newest_gap[bucket], next_use - next_use % outlook->width,
                         bytes};
    unsigned same = gap.older;

    while (same && outlook->gaps.at[same - 1].end != gap.end)
        same = outlook->gaps.at[same - 1].older;
    if (same)
        outlook->gaps.at[same - 1].bytes += bytes;
    else if (TS_ARRAY_PUSH(outlook->gaps, gap))
        outlook->newest_gap[bucket] = (unsigned)outlook->gaps.count;
}

static void add_past_gaps(struct ts_outlook *outlook, const struct ts_tensor *tensor)
{
    const struct ts_visit_span *all = ts_visits_all(&tensor->visits);
    uint32_t first = ts_visits_after(&tensor->visits, outlook->start);

    for (uint32_t i = first ? first : 1; i < tensor->visits.count; i++)
        add_gap(outlook, all[i - 1].last, all[i].first, tensor->bytes);
}

static void list_gaps(struct ts_outlook *outlook, const struct ts_forecast *forecast,
                      const struct ts_history *history)
{
    const struct ts_tensor *tensor;

    outlook->gaps.count = outlook->supply_beyond = 0;
    memset(outlook->newest_gap, 0, sizeof outlook->newest_gap);
    DL_FOREACH (history->living, tensor) {
        add_past_gaps(outlook, tensor);
        if (!tensor->died)
            add_gap(outlook, ts_visits_latest(&tensor->visits)->last,
                    ts_forecast_due(forecast, history, tensor) + forecast->lag, tensor->bytes);
    }
    tensor = history->dead ? history->dead->prev : NULL;
    for (; tensor && tensor->died + TS_WINDOW > outlook->start; tensor = tensor->prev) {
        add_past_gaps(outlook, tensor);
        if (tensor == history->dead)
            break;
    }
}

void ts_outlook_rebuild(struct ts_outlook *outlook, const struct ts_forecast *forecast,
                        const struct ts_history *history, uint64_t allocated)
{
    memset(outlook->demand, 0, sizeof outlook->demand);
    memset(outlook->away, 0, sizeof outlook->away);
    memset(outlook->early, 0, sizeof outlook->early);
    outlook->changes++;
    outlook->count = 0;
    if (!forecast->lag)
        return;

    outlook->start = ts_forecast_cursor(forecast, history);
    outlook->width = forecast->lag / TS_BUCKETS + 1;
    outlook->count = (unsigned)(forecast->lag / outlook->width + 1);

    /* Whatever has come or gone for good since the cursor shifts the whole period. */
    int64_t shift = (int64_t)ts_history_at(history, history->now)->occupied -
                    (int64_t)ts_history_at(history, outlook->start)->occupied;

    for (uint64_t tick = outlook->start; tick <= history->now; tick++) {
        int64_t *demand = &outlook->demand[ts_outlook_bucket(outlook, tick)];
        int64_t then = (int64_t)ts_history_at(history, tick)->occupied + shift;

        then = then < (int64_t)allocated ? then : (int64_t)allocated;
        *demand = then > *demand ? then : *demand;
    }
    list_gaps(outlook, forecast, history);
}

void ts_outlook_destroy(struct ts_outlook *outlook)
{
    free(outlook->gaps.at);
}

/* Successive candidates are due at about the same time, and share one count. */
static void count_supply(struct ts_outlook *outlook, uint64_t due, uint64_t slack)
{
    if (outlook->supply_beyond > due + slack / 2 && outlook->supply_beyond <= due + slack * 2)
        return;
    outlook->supply_beyond = due + slack;
    memset(outlook->supply, 0, sizeof outlook->supply);
    for (size_t i = 0; i < outlook->gaps.count; i++)
        if (outlook->gaps.at[i].end > outlook->supply_beyond)
            outlook->supply[outlook->gaps.at[i].bucket] += (int64_t)outlook->gaps.at[i].bytes;
    for (unsigned bucket = 1; bucket < outlook->count; bucket++)
        outlook->supply[bucket] += outlook->supply[bucket - 1];
}

bool ts_outlook_wants_gap(struct ts_outlook *outlook, uint64_t cursor, uint64_t due, uint64_t room)
{
    unsigned from = ts_outlook_bucket(outlook, cursor), to = ts_outlook_bucket(outlook, due);
    int64_t absent = outlook->in_place;

    if (from >= to)
        return false;
    count_supply(outlook, due, (due - cursor) / CLEARLY_LATER + 1);
    for (unsigned bucket = outlook->count; bucket-- > from;) {
        int64_t coming = outlook->supply[bucket] - outlook->supply[from];

        /* Early arrivals count as absent. Otherwise each load would call for an eviction, whose
         * room would call for the next load. */
        absent += outlook->away[bucket + 1] + outlook->early[bucket + 1];
        if (bucket < to && outlook->demand[bucket] - absent - coming > (int64_t)room)
            return true;
    }
    return false;
}

int64_t ts_outlook_peak(const struct ts_outlook *outlook, uint64_t cursor, uint64_t due)
{
    unsigned from = ts_outlook_bucket(outlook, cursor), to = ts_outlook_bucket(outlook, due);
    int64_t absent = outlook->in_place, peak = 0;

    for (unsigned bucket = outlook->count; bucket-- > from;) {
        absent += outlook->away[bucket + 1];
        if (bucket < to && outlook->demand[bucket] - absent > peak)
            peak = outlook->demand[bucket] - absent;
    }
    return peak;
}
