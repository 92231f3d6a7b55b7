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
    unsigned from = released < outlook->start ? 0 : ts_outlook_bucket(outlook, released) + 1;
    unsigned to = ts_outlook_bucket(outlook, next_use);

    if (from < to) {
        int64_t *steps = outlook->idle[grade_of(outlook, next_use - last_use)];

        steps[from] += (int64_t)bytes;
        steps[to] -= (int64_t)bytes;
    }
}

static void add_past_gaps(struct ts_outlook *outlook, const struct ts_tensor *tensor)
{
    const struct ts_visit_span *all = ts_visits_all(&tensor->visits);
    uint32_t first = ts_visits_after(&tensor->visits, outlook->start);

    for (uint32_t i = first ? first : 1; i < tensor->visits.count; i++)
        add_gap(outlook, all[i - 1].last, all[i].first, tensor->bytes);
}

static void grade_buckets(struct ts_outlook *outlook, const struct ts_forecast *forecast,
                          const struct ts_history *history, uint64_t room)
{
    const struct ts_tensor *tensor;
    int64_t idle[TS_GRADES] = {0};

    memset(outlook->idle, 0, sizeof outlook->idle);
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

    for (unsigned bucket = 0; bucket < outlook->count; bucket++) {
        int64_t overflow = outlook->demand[bucket] - (int64_t)room;

        outlook->grade[bucket] = 0;
        for (unsigned grade = 0; grade < TS_GRADES; grade++) {
            if (overflow > 0)
                outlook->grade[bucket] = (uint8_t)grade;
            idle[grade] += outlook->idle[grade][bucket];
            overflow -= idle[grade];
        }
    }
}

void ts_outlook_rebuild(struct ts_outlook *outlook, const struct ts_forecast *forecast,
                        const struct ts_history *history, uint64_t room, uint64_t allocated)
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
    grade_buckets(outlook, forecast, history, room);
}

bool ts_outlook_wants_gap(const struct ts_outlook *outlook, uint64_t cursor, uint64_t due,
                          uint64_t length, uint64_t room)
{
    unsigned from = ts_outlook_bucket(outlook, cursor), to = ts_outlook_bucket(outlook, due);
    unsigned grade = grade_of(outlook, length);
    int64_t absent = outlook->in_place;

    /* Early arrivals count as absent. Otherwise each load would call for an eviction, whose room
     * would call for the next load. */
    for (unsigned bucket = outlook->count; bucket-- > from;) {
        absent += outlook->away[bucket + 1] + outlook->early[bucket + 1];
        if (bucket < to && grade <= outlook->grade[bucket] &&
            outlook->demand[bucket] - absent > (int64_t)room)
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
