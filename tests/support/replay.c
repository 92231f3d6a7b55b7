#include "tests/support/replay.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

#include <cmocka.h>

struct place {
    struct ts_span span;
    struct ts_region *region;
};

struct replay *replay_new(uint64_t capacity)
{
    struct replay *replay = calloc(1, sizeof *replay);

    assert_non_null(replay);
    assert_true(ts_planner_init(&replay->planner));
    replay->places.element_bytes = sizeof(struct place);
    replay->planner.capacity = replay->planner.spilling_capacity = capacity;
    replay->planner.ledger.newborn_limit = capacity / 8;
    return replay;
}

void replay_free(struct replay *replay)
{
    ts_ledger_destroy(&replay->planner.ledger);
    ts_spans_destroy(&replay->places);
    free(replay);
}

static struct ts_region *region_at(struct replay *replay, uint64_t address)
{
    const struct place *place = ts_spans_at(&replay->places, address);

    return place ? place->region : NULL;
}

static void move(struct replay *replay, struct ts_unit *unit, enum ts_where to)
{
    struct replay_figures *figures = &replay->figures;

    replay->hbm += unit->bytes * (uint64_t)((to == TS_IN_HBM) - (unit->where == TS_IN_HBM));
    replay->stored += unit->bytes * (uint64_t)((to == TS_STORED) - (unit->where == TS_STORED));
    if (replay->stored > figures->peak_stored)
        figures->peak_stored = replay->stored;
    if (to == TS_IN_HBM && unit->where == TS_STORED) {
        figures->loaded += unit->bytes;
        figures->loaded_late += unit->holds ? unit->bytes : 0;
    }
    if (to == TS_IN_HBM && unit->where == TS_NOWHERE && !unit->holds)
        figures->revived_ahead += unit->bytes;
    figures->evicted += to == TS_STORED ? unit->bytes : 0;
    figures->in_place += to == TS_IN_PLACE ? unit->bytes : 0;
    figures->dropped += to == TS_NOWHERE ? unit->bytes : 0;
    ts_ledger_place(&replay->planner.ledger, unit, to, false);
    assert_true(replay->hbm <= replay->planner.capacity);
}

static bool bring(struct replay *replay, struct ts_unit *unit)
{
    while (replay->hbm + unit->bytes > replay->planner.capacity) {
        struct ts_unit *dead = ts_plan_next_drop(&replay->planner, unit);

        if (!dead)
            return false;
        move(replay, dead, TS_NOWHERE);
    }
    move(replay, unit, TS_IN_HBM);
    return true;
}

static void carry_out_plan(struct replay *replay)
{
    struct ts_planner *planner = &replay->planner;
    struct ts_queues *queues = &planner->ledger.queues;
    struct ts_unit *unit;

    if (!queues->sorting && replay->hbm + queues->wanted_bytes > planner->capacity)
        ts_planner_engage(planner);
    ts_ledger_retire(&planner->ledger, queues->submissions + 1);
    if (queues->sorting)
        ts_plan(planner);
    while ((unit = ts_queue_first(queues, TS_QUEUE_LITTER)))
        move(replay, unit, TS_NOWHERE);
    while ((unit = ts_plan_next_eviction(planner)))
        move(replay, unit, TS_STORED);
    while ((unit = ts_queue_first(queues, TS_QUEUE_WANTED)))
        if (!bring(replay, unit))
            move(replay, unit, TS_IN_PLACE);
    while ((unit = ts_plan_next_revival(planner)) && bring(replay, unit))
        continue;
    while ((unit = ts_plan_next_load(planner)) && bring(replay, unit))
        continue;
}

struct ts_region *replay_add_region(struct replay *replay, uint64_t address, uint64_t bytes)
{
    struct place *place = ts_spans_add(&replay->places, (struct ts_span){address, bytes});

    assert_non_null(place);
    assert_non_null(place->region = ts_ledger_add(&replay->planner.ledger, address, bytes));
    return place->region;
}

void replay_allocate(struct replay *replay, uint64_t address, uint64_t bytes)
{
    replay_add_region(replay, address, bytes);
    carry_out_plan(replay);
}

void replay_tensor(struct replay *replay, uint64_t address, int64_t bytes)
{
    struct ts_ledger *ledger = &replay->planner.ledger;
    struct ts_region *region = region_at(replay, address);

    if (!region)
        return;
    assert_true(bytes > 0 ? ts_ledger_birth(ledger, region, address, (uint64_t)bytes)
                          : ts_ledger_death(ledger, region, address, (uint64_t)-bytes));
    ts_ledger_keep(ledger, region, false);
    replay->live += (uint64_t)bytes;
    if (replay->live > replay->figures.peak_live)
        replay->figures.peak_live = replay->live;
}

void replay_name(struct replay *replay, uint64_t address)
{
    struct ts_region *region = region_at(replay, address);

    if (region)
        ts_ledger_name_pointer(&replay->planner.ledger, region, address);
}

void replay_launch(struct replay *replay)
{
    struct ts_ledger *ledger = &replay->planner.ledger;
    struct ts_unit *named = ts_ledger_close_launch(ledger), *unit;

    LL_FOREACH2 (named, unit, next_named) {
        ts_ledger_hold(ledger, unit);
    }
    carry_out_plan(replay);
    LL_FOREACH2 (named, unit, next_named) {
        assert_true(unit->where == TS_IN_HBM || unit->where == TS_IN_PLACE);
        ts_ledger_release(ledger, unit);
    }
    ts_ledger_submit(ledger);
}

void replay_sweep(struct replay *replay, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        replay_name(replay, REPLAY_SLOT(i));
        replay_launch(replay);
    }
}

struct replay_figures replay_take_figures(struct replay *replay)
{
    struct replay_figures figures = replay->figures;

    replay->figures = (struct replay_figures){.peak_live = replay->live};
    return figures;
}
