#include "policy/queues.h"

#include "policy/amounts.h"

#include <utlist.h>

/* Without a forecast, what was active within this many ticks is taken to be still at work. */
#define HOT_TICKS 32

/* Without a forecast, evict the newest of what has gone idle. The oldest is what a loop needs
 * next, and evicting that would move the whole loop in every round. */
static uint64_t due_by_guess(const struct ts_queues *queues, const struct ts_unit *unit)
{
    bool is_cold = ts_unit_is_live(unit) && unit->last_active + HOT_TICKS < queues->sorted_at;

    return is_cold ? TS_NEVER + unit->last_active : TS_NEVER - unit->last_active;
}

static uint64_t due_by_forecast(const struct ts_queues *queues, const struct ts_unit *unit)
{
    const struct ts_forecast *forecast = &queues->forecast;
    const struct ts_history *history = &queues->history;
    const struct ts_tensor *tensor = NULL;
    uint64_t due = TS_NEVER, oldest = ts_unit_next_tensor(unit, NULL) ? TS_NEVER : 0;

    while ((tensor = ts_unit_next_tensor(unit, tensor))) {
        uint64_t use = ts_forecast_due(forecast, history, tensor);
        uint64_t born = ts_forecast_model(forecast, history, tensor)->born;

        due = ts_min(due, use);
        oldest = ts_min(oldest, born);
    }

    /* A birth needs the unit too, and allocators soon settle into the same addresses. Births from
     * before its tenants moved in cannot repeat. */
    uint64_t cursor = ts_forecast_cursor(forecast, history);
    uint32_t next = ts_visits_after(&unit->births, ts_max(cursor, oldest));

    if (next < unit->births.count)
        due = ts_min(due, ts_visits_all(&unit->births)[next].first);
    return due == TS_NEVER ? TS_NEVER + TS_NEVER / 2 - unit->last_active : due;
}

static uint64_t due(const struct ts_queues *queues, const struct ts_unit *unit)
{
    bool is_idle_in_hbm = unit->queue == TS_QUEUE_IDLE || unit->queue == TS_QUEUE_LEAVING;

    if (is_idle_in_hbm && unit->advice)
        return unit->advice == TS_ADVICE_SOON ? 0 : 2 * TS_NEVER;
    return queues->forecast.lag ? due_by_forecast(queues, unit) : due_by_guess(queues, unit);
}

static enum ts_queue classify(const struct ts_queues *queues, const struct ts_unit *unit)
{
    bool is_mapped = unit->where == TS_IN_HBM || unit->where == TS_IN_PLACE;

    if (unit->holds)
        return is_mapped ? TS_QUEUE_HELD : TS_QUEUE_WANTED;
    if (unit->recent)
        return TS_QUEUE_RECENT;
    if (!queues->sorting)
        return TS_QUEUE_UNSORTED;
    if (ts_unit_is_live(unit)) {
        if (unit->where == TS_IN_HBM)
            return unit->leaving ? TS_QUEUE_LEAVING : TS_QUEUE_IDLE;
        if (is_mapped)
            return TS_QUEUE_PARKED;
        return unit->advice == TS_ADVICE_SOON ? TS_QUEUE_EXPECTED : TS_QUEUE_AWAY;
    }
    if (unit->where == TS_NOWHERE)
        return TS_QUEUE_DROPPED;
    if (!ts_unit_is_quiet(queues, unit))
        return TS_QUEUE_COOLING;
    return unit->where == TS_IN_HBM ? TS_QUEUE_DEAD : TS_QUEUE_LITTER;
}

static uint64_t heap_key(const struct ts_unit *unit)
{
    switch (unit->queue) {
    case TS_QUEUE_IDLE:
    case TS_QUEUE_DEAD:
        return UINT64_MAX - unit->due;
    case TS_QUEUE_AWAY:
    case TS_QUEUE_DROPPED:
        return unit->due;
    default:
        return unit->stamp;
    }
}

/* The outlook's sum that a unit belongs in, if any. */
static int64_t *outlook_sum(struct ts_outlook *outlook, const struct ts_unit *unit)
{
    switch (unit->queue) {
    case TS_QUEUE_AWAY:
    case TS_QUEUE_LEAVING:
        return &outlook->away[ts_outlook_bucket(outlook, unit->due)];
    case TS_QUEUE_IDLE:
        return unit->early ? &outlook->early[ts_outlook_bucket(outlook, unit->due)] : NULL;
    default:
        return unit->where == TS_IN_PLACE ? &outlook->in_place : NULL;
    }
}

/* `bytes` is the unit's size, or that negated modulo 2^64. */
static void count(struct ts_queues *queues, const struct ts_unit *unit, uint64_t bytes)
{
    bool is_fixed = unit->holds || unit->recent;

    if (!is_fixed && !ts_unit_is_live(unit))
        return;
    queues->occupied_bytes += bytes;
    if (unit->where == TS_IN_HBM && unit->queue != TS_QUEUE_LEAVING)
        queues->resident_bytes += bytes;
    if (unit->where == TS_IN_HBM && is_fixed)
        queues->fixed_bytes += bytes;
    if (unit->ahead.is_under_way && !is_fixed)
        queues->ahead.bytes += bytes;
    if (unit->queue == TS_QUEUE_WANTED)
        queues->wanted_bytes += bytes;
    if (unit->queue == TS_QUEUE_EXPECTED)
        queues->expected_bytes += bytes;

    int64_t *sum = outlook_sum(&queues->outlook, unit);

    if (sum) {
        *sum += (int64_t)bytes;
        queues->outlook.changes++;
    }
}

void ts_unit_unfile(struct ts_queues *queues, struct ts_unit *unit)
{
    count(queues, unit, -unit->bytes);
    ts_ahead_unfile(queues, unit);
    if (unit->queue < TS_HEAP_COUNT) {
        if (!unit->moving)
            ts_heap_remove(&queues->heaps[unit->queue], &unit->node);
    } else if (unit->queue < TS_LIST_END) {
        DL_DELETE(queues->lists[unit->queue - TS_HEAP_COUNT], unit);
    }
}

void ts_unit_file(struct ts_queues *queues, struct ts_unit *unit)
{
    if (unit->advice == TS_ADVICE_SOON && queues->history.now > unit->advised_at + TS_SOON_TICKS)
        unit->advice = TS_ADVICE_NONE;
    unit->queue = classify(queues, unit);
    if (unit->queue < TS_HEAP_COUNT) {
        unit->due = due(queues, unit);
        if (unit->queue == TS_QUEUE_IDLE && ts_streaming_takes(queues, unit)) {
            unit->leaving = true;
            unit->queue = TS_QUEUE_LEAVING;
        }
        if (!unit->moving)
            ts_heap_insert(&queues->heaps[unit->queue], &unit->node, heap_key(unit));
    } else if (unit->queue < TS_LIST_END) {
        DL_APPEND(queues->lists[unit->queue - TS_HEAP_COUNT], unit);
    }
    ts_ahead_file(queues, unit);
    count(queues, unit, unit->bytes);
}

struct ts_unit *ts_queue_first(const struct ts_queues *queues, enum ts_queue queue)
{
    if (queue < TS_HEAP_COUNT)
        return (struct ts_unit *)queues->heaps[queue].top;
    return queues->lists[queue - TS_HEAP_COUNT];
}
