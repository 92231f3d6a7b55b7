/* The safety rules: seeded random programs, checked against a plain restatement of each rule. */
#include "policy/planner.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

#include <cmocka.h>

/* Tensors are runs of cells, four to a unit, so that they share units and straddle them. */
enum { REGIONS = 12, UNITS_PER_REGION = 4, CELLS_PER_UNIT = 4, MOST_CELLS = 6, EVENTS = 6000 };
enum { UNITS = REGIONS * UNITS_PER_REGION, CELLS = UNITS * CELLS_PER_UNIT };
enum { CELLS_PER_REGION = UNITS_PER_REGION * CELLS_PER_UNIT };
#define CELL_BYTES (TS_UNIT_BYTES / CELLS_PER_UNIT)
#define BASE TS_GIB(4)

/* Something happened at `tick`, and is safe once that tick's window has been submitted and run. */
struct claim {
    bool exists;
    uint64_t tick;
};

struct world {
    struct ts_planner planner;
    struct ts_region *regions[REGIONS];
    unsigned seed;
    unsigned run; /* cells in each run of joined regions */
    bool anchored[REGIONS];

    unsigned length[CELLS]; /* of the living tensor that starts at a cell */
    bool living[CELLS];
    struct claim used[UNITS], died[CELLS];
    uint64_t tick, submissions, finished;
    uint64_t submission_of_tick[EVENTS + 1];
    unsigned evictions, drops;
};

static unsigned pick(struct world *world, unsigned count)
{
    return (unsigned)rand_r(&world->seed) % count;
}

static struct ts_region *region_of(struct world *world, unsigned cell)
{
    return world->regions[cell / CELLS_PER_REGION];
}

static bool is_over(const struct world *world, struct claim claim)
{
    return !claim.exists || (claim.tick + TS_WINDOW <= world->tick &&
                             world->submission_of_tick[claim.tick + TS_WINDOW] <= world->finished);
}

static void be_born(struct world *world)
{
    unsigned first = pick(world, CELLS), length = 0, wanted = 1 + pick(world, MOST_CELLS);

    while (length < wanted && first % world->run + length < world->run &&
           !world->living[first + length])
        world->living[first + length++] = true;
    if (!length)
        return;
    world->length[first] = length;
    assert_true(ts_ledger_birth(&world->planner.ledger, region_of(world, first),
                                BASE + first * CELL_BYTES, length * CELL_BYTES));
}

static void die(struct world *world)
{
    unsigned first = pick(world, CELLS), length = world->length[first];

    if (!length)
        return;
    assert_true(ts_ledger_death(&world->planner.ledger, region_of(world, first),
                                BASE + first * CELL_BYTES, length * CELL_BYTES));
    for (unsigned cell = first; cell < first + length; cell++) {
        const struct ts_region *region = region_of(world, cell);
        bool has_data = region->units[cell / CELLS_PER_UNIT % UNITS_PER_REGION].where != TS_NOWHERE;

        world->living[cell] = false;
        world->died[cell] = (struct claim){has_data, world->tick};
    }
    world->length[first] = 0;
}

static void launch(struct world *world)
{
    struct ts_ledger *ledger = &world->planner.ledger;
    unsigned first = pick(world, CELLS), length = world->length[first];
    bool named[UNITS] = {false};
    struct ts_unit *unit;

    /* Any byte of a tensor names all of it. */
    if (length) {
        uint64_t offset = first * CELL_BYTES + pick(world, length * CELL_BYTES);

        ts_ledger_name_pointer(ledger, region_of(world, (unsigned)(offset / CELL_BYTES)),
                               BASE + offset);
    }
    for (unit = ts_ledger_close_launch(ledger); unit; unit = unit->next_named)
        named[(unit->address - BASE) / TS_UNIT_BYTES] = true;
    world->tick += length > 0;
    for (unsigned cell = first; cell < first + length; cell++) {
        assert_true(named[cell / CELLS_PER_UNIT]);
        world->used[cell / CELLS_PER_UNIT] = (struct claim){true, world->tick};
    }
    for (unsigned i = 0; i < UNITS; i++)
        if (named[i])
            ts_ledger_place(ledger,
                            &world->regions[i / UNITS_PER_REGION]->units[i % UNITS_PER_REGION],
                            TS_IN_HBM, false);
    world->submissions = ts_ledger_submit(ledger);
    if (length)
        world->submission_of_tick[world->tick] = world->submissions;
}

static void toggle_anchor(struct world *world)
{
    unsigned index = pick(world, REGIONS);

    world->anchored[index] = !world->anchored[index];
    ts_ledger_anchor(&world->planner.ledger, world->regions[index], world->anchored[index]);
}

static void advise(struct world *world)
{
    ts_ledger_advise(&world->planner.ledger,
                     &world->regions[pick(world, REGIONS)]->units[pick(world, UNITS_PER_REGION)],
                     (enum ts_advice)pick(world, TS_ADVICE_COUNT));
}

static void drop(struct world *world, struct ts_unit *unit)
{
    unsigned index = (unsigned)((unit->address - BASE) / TS_UNIT_BYTES);

    assert_true(is_over(world, world->used[index]));
    assert_false(world->anchored[index / UNITS_PER_REGION]);
    for (unsigned cell = index * CELLS_PER_UNIT; cell < (index + 1) * CELLS_PER_UNIT; cell++) {
        assert_false(world->living[cell]);
        assert_true(is_over(world, world->died[cell]));
    }
    ts_ledger_place(&world->planner.ledger, unit, TS_NOWHERE, false);
    world->drops++;
}

/* Does everything that the planner allows, as early as it allows it. */
static void move_eagerly(struct world *world)
{
    struct ts_planner *planner = &world->planner;
    struct ts_unit *unit;

    ts_plan(planner);
    while ((unit = ts_plan_next_eviction(planner))) {
        assert_true(is_over(world, world->used[(unit->address - BASE) / TS_UNIT_BYTES]));
        ts_ledger_place(&planner->ledger, unit, TS_STORED, false);
        world->evictions++;
    }
    while ((unit = ts_plan_next_drop(planner, NULL)) ||
           (unit = ts_queue_first(&planner->ledger.queues, TS_QUEUE_LITTER)))
        drop(world, unit);
}

static void assert_sums_add_up(const struct world *world)
{
    const struct ts_ledger *ledger = &world->planner.ledger;
    uint64_t live = 0, occupied = 0, resident = 0, expected = 0;
    const struct ts_region *region;

    for (unsigned cell = 0; cell < CELLS; cell++)
        live += world->living[cell] ? CELL_BYTES : 0;
    DL_FOREACH (ledger->regions, region) {
        for (const struct ts_unit *unit = region->units; unit < region->units + region->unit_count;
             unit++) {
            uint64_t bytes = ts_unit_is_live(unit) || unit->recent ? unit->bytes : 0;

            occupied += bytes;
            resident += unit->where == TS_IN_HBM && !unit->leaving ? bytes : 0;
            expected += unit->queue == TS_QUEUE_EXPECTED ? bytes : 0;
        }
    }
    assert_int_equal(ledger->queues.history.live_bytes, live);
    assert_int_equal(ledger->queues.occupied_bytes, occupied);
    assert_int_equal(ledger->queues.resident_bytes, resident);
    assert_int_equal(ledger->queues.expected_bytes, expected);
}

static struct world *new_world(unsigned seed)
{
    struct world *world = calloc(1, sizeof *world);

    assert_non_null(world);
    assert_true(ts_planner_init(&world->planner));
    world->seed = seed;
    world->run = (seed % 2 ? 1 : 4) * CELLS_PER_REGION;
    /* With no capacity at all, the planner wants everything out that the rules let go. */
    world->planner.spilling = true;
    for (unsigned i = 0; i < REGIONS; i++) {
        world->regions[i] =
            ts_ledger_add(&world->planner.ledger, BASE + i * CELLS_PER_REGION * CELL_BYTES,
                          CELLS_PER_REGION * CELL_BYTES);
        ts_ledger_keep(&world->planner.ledger, world->regions[i], false);
        if (i * CELLS_PER_REGION % world->run)
            ts_ledger_join(world->regions[i - 1], world->regions[i]);
    }
    ts_planner_engage(&world->planner);
    return world;
}

static void free_world(struct world *world)
{
    ts_ledger_destroy(&world->planner.ledger);
    free(world);
}

static void nothing_is_unmapped_or_dropped_too_early(void **state)
{
    unsigned evictions = 0, drops = 0;

    (void)state;
    for (unsigned seed = 1; seed <= 40; seed++) {
        struct world *world = new_world(seed);

        for (unsigned event = 0; event < EVENTS; event++) {
            unsigned kind = pick(world, 16);

            if (event % 256 == 255) {
                toggle_anchor(world);
            } else if (kind < 1) {
                be_born(world);
            } else if (kind < 5) {
                die(world);
            } else if (kind < 15) {
                launch(world);
            } else {
                world->finished +=
                    pick(world, (unsigned)(world->submissions - world->finished) + 1);
                ts_ledger_retire(&world->planner.ledger, world->finished + 1);
            }
            if (seed % 4 < 2)
                advise(world);
            move_eagerly(world);
            assert_sums_add_up(world);
        }
        evictions += world->evictions;
        drops += world->drops;
        free_world(world);
    }
    assert_true(evictions > 1000 && drops > 1000);
}

static void a_contradiction_makes_the_whole_region_live(void **state)
{
    struct world *world = new_world(1);
    struct ts_ledger *ledger = &world->planner.ledger;
    struct ts_region **region = world->regions;

    (void)state;
    assert_true(ts_ledger_birth(ledger, region[0], region[0]->address, 1024));
    assert_false(ts_ledger_birth(ledger, region[0], region[0]->address + 512, 1024));
    assert_false(ts_ledger_death(ledger, region[1], region[1]->address, 1024));
    assert_false(ts_ledger_birth(ledger, region[2], region[2]->address + 1, region[2]->bytes));
    assert_true(ts_ledger_birth(ledger, region[3], region[3]->address, 1024));
    assert_false(ts_ledger_death(ledger, region[3], region[3]->address, 512));
    for (unsigned i = 0; i < 4; i++) {
        assert_true(ts_ledger_death(ledger, region[i], region[i]->address, region[i]->bytes));
        ts_ledger_flush(ledger);
        for (size_t unit = 0; unit < UNITS_PER_REGION; unit++)
            assert_true(ts_unit_is_live(&region[i]->units[unit]));
    }
    free_world(world);
}

static void a_stale_pointer_names_nothing_and_a_range_does(void **state)
{
    struct world *world = new_world(1);
    struct ts_ledger *ledger = &world->planner.ledger;
    struct ts_region *region = world->regions[0];

    (void)state;
    ts_ledger_name_pointer(ledger, region, region->address);
    assert_null(ts_ledger_close_launch(ledger));
    assert_int_equal(ledger->queues.history.now, 0);

    ts_ledger_name_range(ledger, region, region->address + region->bytes - 1, TS_GIB(1));
    struct ts_unit *named = ts_ledger_close_launch(ledger);
    assert_ptr_equal(named, &region->units[UNITS_PER_REGION - 1]);
    assert_null(named->next_named);
    free_world(world);
}

static void only_an_allocation_ends_the_window_of_what_died_before_it(void **state)
{
    struct world *world = new_world(1);
    struct ts_ledger *ledger = &world->planner.ledger;
    struct ts_region **region = world->regions;

    (void)state;
    for (unsigned i = 0; i < 2; i++)
        assert_true(ts_ledger_birth(ledger, region[i], region[i]->address, 1024));
    assert_true(ts_ledger_death(ledger, region[0], region[0]->address, 1024));
    /* This unit has no memory, so natively this birth would be an allocation. */
    assert_true(ts_ledger_birth(ledger, region[2], region[2]->address, 1024));
    assert_true(ts_ledger_death(ledger, region[1], region[1]->address, 1024));
    ts_ledger_flush(ledger);
    assert_false(ts_unit_is_live(&region[0]->units[0]));
    assert_true(ts_unit_is_live(&region[1]->units[0]));
    free_world(world);
}

static void parking_ends_the_tensors_that_reach_into_a_region(void **state)
{
    struct world *world = new_world(2);
    struct ts_ledger *ledger = &world->planner.ledger;
    struct ts_region **region = world->regions;
    uint64_t start = region[1]->address - 512, bytes = region[1]->bytes + 1024;

    (void)state;
    assert_true(ts_ledger_birth(ledger, region[0], start, bytes));
    for (unsigned i = 0; i < 4; i++)
        assert_int_equal(region[i]->living, i < 3);
    ts_ledger_park(ledger, region[1]);
    for (unsigned i = 0; i < 4; i++)
        assert_int_equal(region[i]->living, 0);
    assert_int_equal(ledger->queues.occupied_bytes, 0);
    assert_false(ts_ledger_birth(ledger, region[0], start, bytes));
    free_world(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_unmapped_or_dropped_too_early),
        cmocka_unit_test(a_contradiction_makes_the_whole_region_live),
        cmocka_unit_test(only_an_allocation_ends_the_window_of_what_died_before_it),
        cmocka_unit_test(a_stale_pointer_names_nothing_and_a_range_does),
        cmocka_unit_test(parking_ends_the_tensors_that_reach_into_a_region),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
