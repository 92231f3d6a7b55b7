#include "policy/streaming.h"

#include "policy/amounts.h"
#include "policy/hash.h"
#include "policy/ledger.h"

#include <utlist.h>

#define LOT_BITS 10
/* Demand counts as level if it varies by no more than this share of the overflow. */
#define LEVEL_DIVISOR 4
/* Of a pass. */
#define PARTS 4

unsigned ts_streaming_lot(uint64_t serial)
{
    return (unsigned)ts_hash(serial, LOT_BITS);
}

/* By how much demand exceeds `room`, or 0 unless it does so at all times and by about as much. */
static uint64_t level_overflow(const struct ts_outlook *outlook, uint64_t room)
{
    uint64_t least = UINT64_MAX, most = 0;

    for (unsigned bucket = 0; bucket < outlook->count; bucket++) {
        least = ts_min(least, (uint64_t)outlook->demand[bucket]);
        most = ts_max(most, (uint64_t)outlook->demand[bucket]);
    }

    uint64_t overflow = ts_less(most, room + (uint64_t)outlook->in_place);

    return most - least <= overflow / LEVEL_DIVISOR ? overflow : 0;
}

static bool is_nearly_a_pass(uint64_t ticks, uint64_t pass)
{
    return 4 * ticks >= 3 * ts_less(pass, TS_WINDOW);
}

static bool is_forgotten(const struct ts_queues *queues, const struct ts_unit *unit)
{
    return unit->last_active + queues->forecast.lag * 3 / 2 < queues->history.now;
}

/* For how many ticks of a pass a unit is outside its window. 0 unless its tensors are older than a
 * pass, and have one visit in each. Only whole units stream, so that any frame fits any. */
static uint64_t idle_ticks(const struct ts_queues *queues, const struct ts_unit *unit)
{
    uint64_t pass = queues->forecast.lag, began = queues->history.now - pass, gap = pass;

    if (unit->bytes != TS_UNIT_BYTES || !ts_unit_next_tensor(unit, NULL))
        return 0;
    for (const struct ts_tensor *tensor = NULL; (tensor = ts_unit_next_tensor(unit, tensor));) {
        const struct ts_visit_span *all = ts_visits_all(&tensor->visits);
        uint32_t last = tensor->visits.count - 1;

        if (tensor->born > began || (last && all[last - 1].first > began + pass / PARTS))
            return 0;
        if (last)
            gap = ts_min(gap, all[last].first - all[last - 1].last);
    }

    uint64_t idle = ts_less(gap, TS_WINDOW + 1);

    return is_nearly_a_pass(idle, pass) ? idle : 0;
}

/* Bytes, each weighted by the share of a pass for which it could be outside HBM. */
struct supply {
    uint64_t forgotten, cycling;
    /* The second again, by lot and by the part of the pass in which it is used. */
    uint64_t by_lot[1 << LOT_BITS], by_part[PARTS];
};

static void add_to_supply(struct supply *supply, const struct ts_queues *queues,
                          const struct ts_unit *unit)
{
    if (!ts_unit_is_live(unit) || unit->where == TS_IN_PLACE)
        return;
    if (is_forgotten(queues, unit)) {
        supply->forgotten += unit->bytes;
        return;
    }

    uint64_t pass = queues->forecast.lag, bytes = unit->bytes * idle_ticks(queues, unit) / pass;

    supply->cycling += bytes;
    supply->by_lot[unit->lot] += bytes;
    supply->by_part[(queues->history.now - unit->last_active) % pass * PARTS / pass] += bytes;
}

/* A burst, such as an optimizer's, is better served by making room for all of it beforehand. */
static bool is_used_throughout(const struct supply *supply)
{
    for (unsigned part = 0; part < PARTS; part++)
        if (supply->by_part[part] < supply->cycling / PARTS / 2)
            return false;
    return true;
}

unsigned ts_streaming_plan(const struct ts_ledger *ledger, uint64_t room)
{
    uint64_t overflow = level_overflow(&ledger->queues.outlook, room);

    if (!overflow)
        return 0;

    unsigned bound = 0;
    struct supply supply = {0};
    const struct ts_region *region;

    DL_FOREACH (ledger->regions, region)
        for (size_t i = 0; !region->kept && i < region->unit_count; i++)
            add_to_supply(&supply, &ledger->queues, &region->units[i]);
    if (supply.forgotten >= overflow || supply.forgotten + supply.cycling < overflow ||
        !is_used_throughout(&supply))
        return 0;
    for (uint64_t absent = supply.forgotten; absent < overflow; bound++)
        absent += supply.by_lot[bound];
    return bound;
}

bool ts_streaming_takes(const struct ts_queues *queues, const struct ts_unit *unit)
{
    uint64_t cursor = ts_forecast_cursor(&queues->forecast, &queues->history);

    if (!queues->streaming_bound || !queues->forecast.lag || unit->early ||
        !is_nearly_a_pass(ts_less(unit->due, cursor), queues->forecast.lag))
        return false;
    return unit->advice == TS_ADVICE_COLD || is_forgotten(queues, unit) ||
           (unit->lot < queues->streaming_bound && idle_ticks(queues, unit));
}
