/* The extent allocator: seeded random programs, checked against a record of each cell. */
#include "policy/arena.h"
#include "policy/tier.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

#include <cmocka.h>

enum { CELL = TS_ARENA_ALIGNMENT, SEGMENT_CELLS = 64, SEGMENTS = 200, MOST_CELLS = 24 };
enum { STREAMS = 3, SLOTS = 40, EVENTS = 4000, SEEDS = 10 };
#define BASE TS_GIB(4)

struct cell {
    bool is_live;
    const struct ts_timeline *freed_on;
    uint64_t stamp;
};

struct world {
    struct ts_arena arena;
    struct ts_arena_segment segments[SEGMENTS]; /* adjacent, which must not make them merge */
    struct ts_timeline streams[STREAMS];
    struct ts_extent *slots[SLOTS];
    struct cell cells[SEGMENTS * SEGMENT_CELLS];
    uint64_t stamp;
    unsigned taken_from_others;
};

static struct cell *cell_at(struct world *world, uint64_t address)
{
    return &world->cells[(address - BASE) / CELL];
}

/* The choice that the header promises, by looking at everything. */
static const struct ts_extent *best_by_search(struct world *world, const struct ts_timeline *stream,
                                              uint64_t bytes)
{
    const struct ts_extent *best = NULL, *extent;

    for (size_t i = 0; i < world->arena.segments_added; i++)
        DL_FOREACH (world->segments[i].extents, extent)
            if (!extent->is_live && (!extent->timeline || extent->timeline == stream) &&
                extent->bytes >= bytes && (!best || extent->bytes < best->bytes))
                best = extent;
    return best;
}

static struct ts_extent *take(struct world *world, struct ts_timeline *stream, uint64_t bytes)
{
    struct ts_extent *extent = ts_arena_fit(&world->arena, stream, bytes);

    assert_ptr_equal(extent, best_by_search(world, stream, bytes));
    if (!extent) {
        uint64_t index = world->arena.segments_added;
        struct ts_arena_segment *segment = &world->segments[index];

        assert_true(index < SEGMENTS);
        segment->bytes = SEGMENT_CELLS * CELL;
        segment->address = BASE + index * segment->bytes;
        assert_true(ts_arena_add(&world->arena, segment));
        extent = ts_arena_fit(&world->arena, stream, bytes);
    }
    assert_true(ts_arena_take(&world->arena, extent, stream, bytes));
    assert_in_range(extent->bytes, bytes, bytes + CELL - 1);
    assert_int_equal(extent->address % CELL, 0);
    for (uint64_t at = extent->address; at < extent->address + extent->bytes; at += CELL) {
        struct cell *cell = cell_at(world, at);

        assert_false(cell->is_live);
        if (cell->freed_on && cell->freed_on != stream) {
            assert_true(cell->stamp <= cell->freed_on->finished);
            world->taken_from_others++;
        }
        assert_ptr_equal(ts_arena_live_at(extent->segment, at + CELL - 1), extent);
        cell->is_live = true;
    }
    return extent;
}

static void give(struct world *world, struct ts_extent *extent, struct ts_timeline *stream)
{
    const struct ts_arena_segment *segment = extent->segment;
    uint64_t address = extent->address;

    world->stamp++;
    for (uint64_t at = address; at < address + extent->bytes; at += CELL)
        *cell_at(world, at) = (struct cell){false, stream, world->stamp};
    ts_arena_give(&world->arena, extent, stream, world->stamp);
    assert_null(ts_arena_live_at(segment, address));
}

/* Once everything is freed and complete, nothing may be left in fragments. */
static void finish(struct world *world)
{
    for (size_t i = 0; i < SLOTS; i++)
        if (world->slots[i])
            give(world, world->slots[i], &world->streams[0]);
    assert_int_equal(world->arena.idle_segments, world->arena.segments_added);
    for (size_t i = 0; i < STREAMS; i++)
        world->streams[i].finished = world->stamp;
    ts_arena_settle(&world->arena);
    while (world->arena.segments) {
        assert_true(ts_arena_can_remove(world->arena.segments));
        ts_arena_remove(&world->arena, world->arena.segments);
    }
    assert_null(world->arena.free);
    assert_null(world->arena.pending);
    for (size_t i = 0; i < STREAMS; i++)
        assert_int_equal(world->streams[i].extents, 0);
    free(world);
}

/* Returns a hash of the addresses. `pace` seeds when streams finish, and nothing else. */
static uint64_t run(unsigned streams, unsigned seed, unsigned pace)
{
    struct world *world = calloc(1, sizeof *world);
    uint64_t hash = 0;

    for (unsigned i = 0; i < EVENTS; i++) {
        struct ts_extent **slot = &world->slots[rand_r(&seed) % SLOTS];
        struct ts_timeline *stream = &world->streams[(unsigned)rand_r(&seed) % streams];

        if (*slot) {
            give(world, *slot, stream);
            *slot = NULL;
        } else {
            *slot = take(world, stream, 1 + (unsigned)rand_r(&seed) % (MOST_CELLS * CELL));
            hash = hash * 31 + (*slot)->address / CELL;
        }
        if (rand_r(&pace) % 8 == 0) {
            stream->finished += (unsigned)rand_r(&pace) % (world->stamp - stream->finished + 1);
            ts_arena_settle(&world->arena);
        }
    }
    assert_true(streams == 1 || world->taken_from_others > EVENTS);
    finish(world);
    return hash;
}

static void streams_get_the_best_fit_among_what_is_safe(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++)
        run(STREAMS, seed, seed + SEEDS);
}

static void one_streams_addresses_do_not_depend_on_timing(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++)
        assert_int_equal(run(1, seed, 100), run(1, seed, 200));
}

static void a_consumer_leaves_the_rest_of_a_segment_to_its_producer(void **state)
{
    struct world *world = calloc(1, sizeof *world);

    (void)state;
    for (unsigned i = 0; i < SEGMENT_CELLS; i++)
        give(world, take(world, &world->streams[0], CELL), &world->streams[1]);
    assert_int_equal(world->arena.segments_added, 1);
    assert_false(ts_arena_can_remove(&world->segments[0]));
    finish(world);
}

static void segments_are_shared_where_the_device_can_afford_it(void **state)
{
    (void)state;
    assert_int_equal(ts_arena_segment_bytes(1, TS_GIB(80)), TS_MIB(2));
    assert_int_equal(ts_arena_segment_bytes(TS_MIB(1), TS_GIB(80)), TS_MIB(2));
    assert_int_equal(ts_arena_segment_bytes(TS_MIB(1) + 1, TS_GIB(80)), TS_MIB(20));
    assert_int_equal(ts_arena_segment_bytes(TS_MIB(10), TS_GIB(80)), TS_MIB(20));
    assert_int_equal(ts_arena_segment_bytes(TS_MIB(10) + 1, TS_GIB(80)), TS_MIB(12));
    assert_int_equal(ts_arena_segment_bytes(TS_MIB(3), TS_MIB(512)), TS_MIB(8));
    assert_int_equal(ts_arena_segment_bytes(TS_MIB(3), 0), TS_MIB(4));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_get_the_best_fit_among_what_is_safe),
        cmocka_unit_test(one_streams_addresses_do_not_depend_on_timing),
        cmocka_unit_test(a_consumer_leaves_the_rest_of_a_segment_to_its_producer),
        cmocka_unit_test(segments_are_shared_where_the_device_can_afford_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
