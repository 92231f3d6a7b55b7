#include "policy/outlook.h"

#include <string.h>
#include <utlist.h>

#define HALF_OCTAVE 0.70710678
#define QUARTER_OCTAVE 0.84089642

static unsigned grade_of(const struct ts_outlook *outlook, uint64_t length)
{
    /* The borders fall between the simple fractions of a period, around which gaps cluster. */
    double shortest = (double)outlook->lag * QUARTER_OCTAVE;
    unsigned grade = 0;

    for (; grade + 1 < TS_GRADES && (double)length < shortest; grade++)
        shortest *= HALF_OCTAVE;
    return grade;
}

static void add_gap(struct ts_outlook *outlook, uint64_t last_use, uint64_t next_use,
                    uint64_t bytes)
{
    uint64_t released = last_use + TS_WINDOW;
    unsigned bucket = ts_outlook_bucket(outlook, released);

    if (released > outlook->start && bucket < outlook->count)
        outlook->supply[grade_of(outlook, next_use - released)][bucket] += (int64_t)bytes;
}

static void add_past_gaps(struct ts_outlook *outlook, const struct ts_tensor *tensor)
{
    const struct ts_visit_span *all = ts_visits_all(&tensor->visits);
    uint32_t first = ts_visits_after(&tensor->visits, outlook->start);

    for (uint32_t i = first ? first : 1; i < tensor->visits.count; i++)
        add_gap(outlook, all[i - 1].last, all[i].first, tensor->bytes);
}

static void count_supply(struct ts_outlook *outlook, const struct ts_forecast *forecast,
                         const struct ts_history *history)
{
    const struct ts_tensor *tensor;

    memset(outlook->supply, 0, sizeof outlook->supply);
    DL_FOREACH (history->living, tensor) {
        add_past_gaps(outlook, tensor);
        if (!tensor->died)
            add_gap(outlook, ts_visits_all(&tensor->visits)[tensor->visits.count - 1].last,
                    ts_forecast_due(forecast, history, tensor) + forecast->lag, tensor->bytes);
    }
    tensor = history->dead ? history->dead->prev : NULL;
    for (; tensor && tensor->died + TS_WINDOW > outlook->start; tensor = tensor->prev) {
        add_past_gaps(outlook, tensor);
        if (tensor == history->dead)
            break;
    }

    for (unsigned grade = 0; grade < TS_GRADES; grade++) {
        int64_t so_far = 0;

        for (unsigned bucket = 0; bucket < outlook->count; bucket++) {
            so_far += outlook->supply[grade][bucket];
            outlook->supply[grade][bucket] =
                so_far + (grade ? outlook->supply[grade - 1][bucket] : 0);
        }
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

    outlook->lag = forecast->lag;
    outlook->start = ts_forecast_cursor(forecast, history);
    outlook->width = outlook->lag / TS_BUCKETS + 1;
    outlook->count = (unsigned)(outlook->lag / outlook->width + 1);

    /* Whatever has come or gone for good since the cursor shifts the whole period. */
    int64_t shift = (int64_t)ts_history_at(history, history->now)->occupied -
                    (int64_t)ts_history_at(history, outlook->start)->occupied;

    for (uint64_t tick = outlook->start; tick <= history->now; tick++) {
        int64_t *demand = &outlook->demand[ts_outlook_bucket(outlook, tick)];
        int64_t then = (int64_t)ts_history_at(history, tick)->occupied + shift;

        then = then < (int64_t)allocated ? then : (int64_t)allocated;
        *demand = then > *demand ? then : *demand;
    }
    count_supply(outlook, forecast, history);
}

bool ts_outlook_wants_gap(const struct ts_outlook *outlook, uint64_t cursor, uint64_t due,
                          uint64_t room, uint64_t lead)
{
    unsigned from = ts_outlook_bucket(outlook, cursor), to = ts_outlook_bucket(outlook, due);
    unsigned near = ts_outlook_bucket(outlook, cursor + lead);
    int grade = (int)grade_of(outlook, due > cursor ? due - cursor : 0);
    int64_t absent = outlook->in_place;

    for (unsigned bucket = outlook->count; bucket-- > from;) {
        int awaited = bucket > near ? grade : grade - 1;

        /* Early arrivals count as absent. Otherwise each load would call for an eviction, whose
         * room would call for the next load. */
        absent += outlook->away[bucket + 1] + outlook->early[bucket + 1];
        if (bucket >= to)
            continue;

        int64_t coming =
            awaited < 0 ? 0 : outlook->supply[awaited][bucket] - outlook->supply[awaited][from];

        if (outlook->demand[bucket] - absent - coming > (int64_t)room)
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
