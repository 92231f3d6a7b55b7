#include "policy/planner.h"

#include "policy/amounts.h"

#include <string.h>
#include <utlist.h>

/* How often all predictions are made anew. A fixed number of times per period keeps the cost of
 * planning linear in the size of the job. */
#define PLANS_PER_PERIOD 16
#define TICKS_PER_BLIND_PLAN 128
/* A prediction that has not come true after this many ticks is made again. */
#define OVERDUE (2 * TS_WINDOW)

#define MAX_MARGIN TS_MIB(320)

/* HBM that the plan leaves unspent, for moves in flight and for dead memory that the device has
 * not finished with. Without it the program would wait for the device at every peak. */
static uint64_t margin(const struct ts_planner *planner)
{
    return ts_min(ts_planner_capacity(planner) / 32, MAX_MARGIN);
}

static uint64_t planned_room(const struct ts_planner *planner)
{
    return ts_planner_capacity(planner) - margin(planner);
}

/* With a forecast, what is needed soon may use most of the margin. */
static uint64_t stretched_room(const struct ts_planner *planner)
{
    return ts_planner_capacity(planner) - margin(planner) / 4;
}

/* The same as for other loads, which would otherwise fill what is made for these and be evicted. */
static uint64_t room_for_expected(const struct ts_planner *planner)
{
    return planner->ledger.queues.forecast.lag ? stretched_room(planner) : planned_room(planner);
}

static uint64_t cursor(const struct ts_queues *queues)
{
    return ts_forecast_cursor(&queues->forecast, &queues->history);
}

static uint64_t ticks_per_plan(const struct ts_queues *queues)
{
    uint64_t lag = queues->forecast.lag;

    return lag ? lag / PLANS_PER_PERIOD + TS_WINDOW : TICKS_PER_BLIND_PLAN;
}

static bool is_due_soon(const struct ts_queues *queues, const struct ts_unit *unit)
{
    return queues->forecast.lag && unit->due <= cursor(queues) + ticks_per_plan(queues);
}

static void for_each_loose_unit(struct ts_ledger *ledger,
                                void (*action)(struct ts_queues *, struct ts_unit *))
{
    struct ts_region *region;

    DL_FOREACH (ledger->regions, region)
        for (size_t i = 0; i < region->unit_count; i++)
            if (!region->units[i].holds && !region->units[i].recent)
                action(&ledger->queues, &region->units[i]);
}

/* Unfiles without the removal from its heap: the caller empties those all at once. */
static void unsort(struct ts_queues *queues, struct ts_unit *unit)
{
    bool moving = unit->moving;

    unit->moving = true;
    ts_unit_unfile(queues, unit);
    unit->moving = moving;
    unit->leaving = false;
}

static void replan(struct ts_planner *planner)
{
    struct ts_queues *queues = &planner->ledger.queues;

    for_each_loose_unit(&planner->ledger, unsort);
    memset(queues->heaps, 0, sizeof queues->heaps);
    ts_forecast_shorten(&queues->forecast, &queues->history);
    ts_outlook_rebuild(&queues->outlook, &queues->forecast, &queues->history,
                       planner->ledger.allocated_bytes);
    queues->sorted_at = queues->history.now;
    if (planner->spilling)
        queues->streaming_bound = ts_streaming_plan(&planner->ledger, planned_room(planner));
    for_each_loose_unit(&planner->ledger, ts_unit_file);
    planner->planned_epoch = queues->forecast.epoch;
    planner->planned_capacity = ts_planner_capacity(planner);
}

static bool plan_is_stale(const struct ts_planner *planner)
{
    const struct ts_queues *queues = &planner->ledger.queues;
    uint64_t capacity = ts_planner_capacity(planner);

    return planner->planned_epoch != queues->forecast.epoch ||
           queues->history.now >= queues->sorted_at + ticks_per_plan(queues) ||
           capacity + margin(planner) < planner->planned_capacity;
}

bool ts_planner_init(struct ts_planner *planner)
{
    memset(planner, 0, sizeof *planner);
    return ts_ledger_init(&planner->ledger);
}

void ts_planner_engage(struct ts_planner *planner)
{
    struct ts_queues *queues = &planner->ledger.queues;

    queues->sorting = queues->history.keep_long = true;
    ts_forecast_search(&queues->forecast, &queues->history);
    replan(planner);
}

/* Returns true if the same question was the last one put, and notes it otherwise. Whatever acts on
 * a yes changes the outlook, so only a no can repeat. */
static bool already_refused(struct ts_refusal *refusal, const struct ts_queues *queues,
                            const struct ts_unit *unit)
{
    struct ts_refusal now = {unit, queues->outlook.changes,
                             ts_outlook_bucket(&queues->outlook, cursor(queues))};
    bool same = refusal->unit == now.unit && refusal->changes == now.changes &&
                refusal->bucket == now.bucket;

    *refusal = now;
    return same;
}

static void choose(struct ts_queues *queues, struct ts_unit *unit)
{
    ts_unit_unfile(queues, unit);
    unit->leaving = true;
    unit->early = false;
    ts_unit_file(queues, unit);
}

/* Evicting right after the last use, rather than when HBM is full, is what hides the copies. */
static void choose_ahead(struct ts_planner *planner)
{
    struct ts_queues *queues = &planner->ledger.queues;
    struct ts_unit *unit;

    while ((unit = ts_queue_first(queues, TS_QUEUE_IDLE)) && !unit->early &&
           !already_refused(&planner->eviction_refused, queues, unit)) {
        if (!ts_outlook_wants_gap(&queues->outlook, cursor(queues), unit->due,
                                  planned_room(planner)))
            break;
        choose(queues, unit);
    }
}

static uint64_t needed_bytes(const struct ts_planner *planner)
{
    const struct ts_queues *queues = &planner->ledger.queues;

    return queues->resident_bytes + queues->wanted_bytes + planner->claimed;
}

static uint64_t excess(const struct ts_planner *planner, uint64_t room)
{
    return ts_less(needed_bytes(planner), room);
}

/* What is expected has a claim on the room of all that is idle, but not on that of its like. */
static void choose_for_expected(struct ts_planner *planner)
{
    struct ts_queues *queues = &planner->ledger.queues;
    struct ts_unit *unit;

    while (queues->expected_bytes &&
           needed_bytes(planner) + queues->expected_bytes > room_for_expected(planner) &&
           (unit = ts_queue_first(queues, TS_QUEUE_IDLE)) && unit->advice != TS_ADVICE_SOON)
        choose(queues, unit);
}

uint64_t ts_plan(struct ts_planner *planner)
{
    struct ts_queues *queues = &planner->ledger.queues;
    struct ts_unit *unit;

    queues->has_new_advice = false;
    if (!planner->spilling && excess(planner, planner->capacity)) {
        ts_ledger_flush(&planner->ledger);
        planner->spilling = excess(planner, planner->capacity) > 0;
    }
    if (plan_is_stale(planner))
        replan(planner);
    if (!planner->spilling)
        return 0;

    if (queues->forecast.lag && !queues->streaming_bound)
        choose_ahead(planner);

    uint64_t room = queues->forecast.lag ? ts_planner_capacity(planner) : planned_room(planner);

    while ((planner->evicts_all || excess(planner, room)) &&
           (unit = ts_queue_first(queues, TS_QUEUE_IDLE)))
        choose(queues, unit);
    choose_for_expected(planner);
    return ts_less(excess(planner, ts_planner_capacity(planner)), queues->ahead.bytes);
}

struct ts_unit *ts_plan_next_eviction(const struct ts_planner *planner)
{
    const struct ts_queues *queues = &planner->ledger.queues;
    struct ts_unit *unit = ts_queue_first(queues, TS_QUEUE_LEAVING);

    /* Until they end, writes ahead have room that the store would otherwise grow for. */
    return unit && ts_unit_is_quiet(queues, unit) && !queues->ahead.bytes ? unit : NULL;
}

/* The top of a heap that is ordered by need, once failed predictions have been made again. */
static struct ts_unit *first_needed(struct ts_queues *queues, enum ts_queue queue)
{
    struct ts_unit *unit;

    if (!queues->forecast.lag)
        return NULL;
    while ((unit = ts_queue_first(queues, queue)) && unit->due + OVERDUE < cursor(queues)) {
        ts_unit_unfile(queues, unit);
        ts_unit_file(queues, unit);
    }
    return unit && unit->due < TS_NEVER ? unit : NULL;
}

/* One that is still on its way out has to arrive first. */
static struct ts_unit *first_at_rest(const struct ts_planner *planner, enum ts_queue list)
{
    struct ts_unit *unit = ts_queue_first(&planner->ledger.queues, list);

    while (unit && unit->moving)
        unit = unit->next;
    return unit;
}

struct ts_unit *ts_plan_next_wanted(const struct ts_planner *planner)
{
    return first_at_rest(planner, TS_QUEUE_WANTED);
}

struct ts_unit *ts_plan_last_wanted(const struct ts_planner *planner)
{
    struct ts_unit *first = ts_queue_first(&planner->ledger.queues, TS_QUEUE_WANTED);
    struct ts_unit *unit = first ? first->prev : NULL;

    while (unit && unit->moving)
        unit = unit == first ? NULL : unit->prev;
    return unit;
}

static struct ts_unit *next_expected(const struct ts_planner *planner)
{
    struct ts_unit *unit = first_at_rest(planner, TS_QUEUE_EXPECTED);

    return unit && needed_bytes(planner) + unit->bytes <= room_for_expected(planner) ? unit : NULL;
}

struct ts_unit *ts_plan_next_load(struct ts_planner *planner)
{
    struct ts_queues *queues = &planner->ledger.queues;

    if (planner->evicts_all)
        return NULL;
    /* Any other load would only be evicted again, to make room for these. */
    if (queues->expected_bytes)
        return next_expected(planner);

    struct ts_unit *unit = first_needed(queues, TS_QUEUE_AWAY);

    if (!unit || excess(planner, stretched_room(planner) - unit->bytes) ||
        unit->bytes > stretched_room(planner) ||
        already_refused(&planner->load_refused, queues, unit))
        return NULL;

    uint64_t room = is_due_soon(queues, unit) ? stretched_room(planner) : planned_room(planner);
    int64_t peak = ts_outlook_peak(&queues->outlook, cursor(queues), unit->due);

    if ((uint64_t)peak + unit->bytes > room)
        return NULL;
    /* The caller may find no HBM for it yet, and will then ask again. */
    planner->load_refused.unit = NULL;
    return unit;
}

struct ts_unit *ts_plan_next_revival(struct ts_planner *planner)
{
    struct ts_queues *queues = &planner->ledger.queues;
    struct ts_unit *unit = first_needed(queues, TS_QUEUE_DROPPED);

    if (!unit || planner->evicts_all || !is_due_soon(queues, unit) ||
        !ts_forecast_knows_birthplaces(&queues->forecast))
        return NULL;

    /* A load that is needed sooner would take the frame back. */
    const struct ts_unit *away = first_needed(queues, TS_QUEUE_AWAY);

    return away && away->due < unit->due ? NULL : unit;
}

struct ts_unit *ts_plan_next_drop(const struct ts_planner *planner, const struct ts_unit *claimant)
{
    const struct ts_queues *queues = &planner->ledger.queues;
    struct ts_unit *unit = ts_queue_first(queues, TS_QUEUE_DEAD);

    if (!unit || !claimant || claimant->holds || claimant->queue == TS_QUEUE_EXPECTED)
        return unit;
    /* Trading one early mapping for another gains nothing. */
    bool is_spare = !is_due_soon(queues, unit);
    bool is_later = ts_unit_is_live(claimant) && unit->due > claimant->due;

    return is_spare || is_later ? unit : NULL;
}
