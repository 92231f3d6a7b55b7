#include "policy/ahead.h"

#include "policy/amounts.h"
#include "policy/queues.h"

#include <stddef.h>

/* The visits of neighbouring tensors in one unit begin up to this far apart. */
#define SPREAD (2 * TS_WINDOW)
/* With its use any nearer, a launch would wait for the copy. */
#define LEAST_GAP (4 * TS_WINDOW)

/* What was loaded early has not been touched, so it has yet to be changed. */
void ts_ahead_file(struct ts_queues *queues, struct ts_unit *unit)
{
    struct ts_unit_ahead *ahead = &unit->ahead;

    ahead->is_candidate = ahead->parting && unit->queue == TS_QUEUE_IDLE && !unit->moving &&
                          !unit->early && queues->forecast.lag && unit->due <= ahead->parting &&
                          ahead->parting <= unit->due + SPREAD;
    if (ahead->is_candidate)
        ts_heap_insert(&queues->ahead.candidates, &ahead->node, unit->stamp);
}

void ts_ahead_unfile(struct ts_queues *queues, struct ts_unit *unit)
{
    if (unit->ahead.is_candidate)
        ts_heap_remove(&queues->ahead.candidates, &unit->ahead.node);
    unit->ahead.is_candidate = false;
}

/* Otherwise the link has time for the eviction itself. */
static bool loads_come_first(const struct ts_queues *queues, const struct ts_unit *unit)
{
    const struct ts_unit *away = ts_queue_first(queues, TS_QUEUE_AWAY);

    return away && away->due < unit->due;
}

struct ts_unit *ts_ahead_next(struct ts_queues *queues)
{
    uint64_t cursor = ts_forecast_cursor(&queues->forecast, &queues->history);
    struct ts_heap_node *top;

    if (ts_queue_first(queues, TS_QUEUE_LEAVING))
        return NULL;
    while ((top = queues->ahead.candidates.top)) {
        struct ts_unit *unit = (void *)((char *)top - offsetof(struct ts_unit, ahead.node));

        if (unit->due > cursor + LEAST_GAP)
            return ts_unit_is_quiet(queues, unit) && loads_come_first(queues, unit) ? unit : NULL;
        ts_ahead_unfile(queues, unit);
    }
    return NULL;
}

void ts_ahead_answer(struct ts_queues *queues, struct ts_unit *unit, bool writes)
{
    ts_unit_unfile(queues, unit);
    unit->ahead.parting = 0;
    unit->ahead.is_under_way = unit->ahead.was_written = writes;
    ts_unit_file(queues, unit);
}

/* 0 if the unit has a tensor that is too young to be there in the next period too. */
static uint64_t last_visit(const struct ts_queues *queues, const struct ts_unit *unit)
{
    uint64_t began = 0;

    for (const struct ts_tensor *tensor = NULL; (tensor = ts_unit_next_tensor(unit, tensor));) {
        if (tensor->born + queues->forecast.lag > queues->history.now)
            return 0;
        began = ts_max(began, ts_visits_latest(&tensor->visits)->first);
    }
    return began;
}

void ts_ahead_note_eviction(struct ts_queues *queues, struct ts_unit *unit, enum ts_trial trial)
{
    struct ts_unit_ahead *ahead = &unit->ahead;

    if (ahead->was_written)
        ts_keeping_note(&queues->ahead.keeping, &ahead->record, trial);
    ahead->was_written = false;
    ahead->parting =
        ts_keeping_tries(&queues->ahead.keeping, &ahead->record) ? last_visit(queues, unit) : 0;
}
