/* The plan's traffic, on a real job's trace and on made-up loops. */
#include "cli/trace_reader.h"
#include "tests/support/replay.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

#include <cmocka.h>

#define LLAMA_STEPS 6
#define SETTLED_FROM 3 /* the fourth step */
#define MANAGED_ABOVE TS_MIB(2)
/* The loss comes back to the host once a step, after thousands of launches. */
#define LEAST_LAUNCHES_PER_STEP 1000

static void launch(struct replay *replay, const struct ts_trace_record *record)
{
    for (size_t i = 0; i < record->work.use_count; i++)
        replay_name(replay, record->work.uses[i].address);
    replay_launch(replay);
}

/* `doubled_percent` of the launches are made twice, as when other lengths pick other kernels. */
static void run_llama(uint64_t capacity, int doubled_percent, struct replay_figures *steps)
{
    struct ts_trace_reader *reader = ts_trace_open("tests/data/llama1b.trace");
    struct replay *replay = replay_new(capacity);
    struct ts_trace_record record;
    unsigned step = 0, launches = 0, seed = 1;

    while (step < LLAMA_STEPS && ts_trace_read(reader, &record) == TS_READ_RECORD) {
        if (record.type == TS_RECORD_ALLOCATION && record.span.bytes > MANAGED_ABOVE) {
            replay_allocate(replay, record.span.address, record.span.bytes);
        } else if (record.type == TS_RECORD_TENSOR) {
            replay_tensor(replay, record.span.address, record.change);
        } else if (record.type == TS_RECORD_WORK) {
            launches++;
            launch(replay, &record);
            if (rand_r(&seed) % 100 < doubled_percent)
                launch(replay, &record);
        } else if (record.type == TS_RECORD_COPY && record.to == TS_TIER_CPU &&
                   launches > LEAST_LAUNCHES_PER_STEP) {
            steps[step++] = replay_take_figures(replay);
            launches = 0;
        }
    }
    assert_int_equal(step, LLAMA_STEPS);
    replay_free(replay);
    ts_trace_close(reader);
}

/* Whole units and the planner's margin cost up to `allowance` beyond the overflow. */
static void assert_near_the_bound(const struct replay_figures *steps, uint64_t capacity,
                                  uint64_t allowance)
{
    for (unsigned i = SETTLED_FROM; i < LLAMA_STEPS; i++) {
        uint64_t overflow = steps[i].peak_live - capacity;

        assert_in_range(steps[i].loaded, overflow, overflow + allowance);
        assert_in_range(steps[i].evicted, overflow, overflow + allowance);
        assert_in_range(steps[i].loaded_late, 0, overflow / 50);
    }
    for (unsigned i = 0; i < LLAMA_STEPS; i++) {
        uint64_t overflow = steps[LLAMA_STEPS - 1].peak_live - capacity;

        assert_int_equal(steps[i].in_place, 0);
        assert_in_range(steps[i].peak_stored, 0, overflow * 3 / 2 + TS_GIB(2));
    }
}

static void llama_moves_little_more_than_its_overflow_and_in_time(void **state)
{
    struct replay_figures steps[LLAMA_STEPS] = {0};

    (void)state;
    for (uint64_t capacity = TS_GIB(32); capacity >= TS_GIB(18); capacity -= TS_GIB(7)) {
        run_llama(capacity, 0, steps);
        assert_near_the_bound(steps, capacity, TS_GIB(2));
    }
}

static void llama_with_other_kernels_each_step_keeps_its_plan(void **state)
{
    struct replay_figures steps[LLAMA_STEPS] = {0};

    (void)state;
    run_llama(TS_GIB(25), 10, steps);
    assert_near_the_bound(steps, TS_GIB(25), TS_GIB(2));
}

/* It allocates 37.2 GiB, of which at most 35.4 are live. */
static void llama_that_fits_without_its_cache_moves_nothing(void **state)
{
    struct replay_figures steps[LLAMA_STEPS] = {0};
    uint64_t dropped = 0;

    (void)state;
    run_llama(TS_GIB(37), 0, steps);
    for (unsigned i = 0; i < LLAMA_STEPS; i++) {
        assert_int_equal(steps[i].evicted + steps[i].in_place, 0);
        dropped += steps[i].dropped;
    }
    assert_true(dropped > 0);
}

/* ---- Made-up jobs, in which each tensor fills one unit of its own ---- */

static struct replay *job(unsigned capacity, unsigned tensors)
{
    struct replay *replay = replay_new(capacity * TS_UNIT_BYTES);

    for (unsigned i = 0; i < tensors; i++) {
        replay_allocate(replay, REPLAY_SLOT(i), TS_UNIT_BYTES);
        replay_tensor(replay, REPLAY_SLOT(i), TS_UNIT_BYTES);
    }
    return replay;
}

static struct ts_unit *unit_of(const struct replay *replay, unsigned slot)
{
    struct ts_region *region;

    LL_SEARCH_SCALAR(replay->planner.ledger.regions, region, address, REPLAY_SLOT(slot));
    assert_non_null(region);
    return region->units;
}

static unsigned count_in_hbm(const struct replay *replay, unsigned first, unsigned count)
{
    unsigned found = 0;

    for (unsigned i = first; i < first + count; i++)
        found += unit_of(replay, i)->where == TS_IN_HBM;
    return found;
}

static void assert_loads(struct replay *replay, unsigned least, unsigned most)
{
    struct replay_figures figures = replay_take_figures(replay);

    assert_in_range(figures.loaded / TS_UNIT_BYTES, least, most);
    assert_int_equal(figures.loaded_late, 0);
}

/* Evicting the least recently used would load all 200 in every round. */
static void a_loop_loads_its_overflow_and_not_everything(void **state)
{
    struct replay *replay = job(150, 200);

    (void)state;
    for (unsigned round = 0; round < 3 + 20; round++) {
        if (round == 3)
            replay_take_figures(replay);
        replay_sweep(replay, 0, 200);
    }
    assert_loads(replay, 20 * 50, 20 * 65);
    replay_free(replay);
}

/* Six passes over the weights, then one over the optimizer's state: the period is all seven. */
static void the_outer_of_two_loops_is_foreseen(void **state)
{
    struct replay *replay = job(160, 200);

    (void)state;
    for (unsigned step = 0; step < 6; step++) {
        for (unsigned pass = 0; pass < 6; pass++)
            replay_sweep(replay, 0, 100);
        replay_sweep(replay, 100, 100);
        if (step >= 3)
            assert_loads(replay, 35, 60);
        replay_take_figures(replay);
    }
    replay_free(replay);
}

static void a_job_that_changes_its_loop_is_followed(void **state)
{
    struct replay *replay = job(100, 400);

    (void)state;
    for (unsigned round = 0; round < 4; round++)
        replay_sweep(replay, 0, 270);
    for (unsigned round = 0; round < 7; round++) {
        replay_sweep(replay, 270, 130);
        if (round >= 4)
            assert_loads(replay, 25, 42);
        replay_take_figures(replay);
    }
    replay_free(replay);
}

/* With half of the tensors in HBM, half of the uses must miss. False rhythms must not add much. */
static void a_job_without_rhythm_is_not_made_much_worse(void **state)
{
    enum { USES = 5000 };
    struct replay *replay = job(100, 200);
    unsigned seed = 7;

    (void)state;
    for (unsigned i = 0; i < USES; i++)
        replay_sweep(replay, (unsigned)rand_r(&seed) % 200, 1);
    assert_in_range(replay->figures.loaded / TS_UNIT_BYTES, USES * 4 / 10, USES * 3 / 4);
    replay_free(replay);
}

/* ---- Streaming ---- */

enum { WEIGHTS = 300, STRETCH = 20 };

/* One round, in which it notes the weights that are gone just after their windows. */
static void find_streamed(struct replay *replay, bool is_streamed[WEIGHTS])
{
    for (unsigned i = 0; i < WEIGHTS; i++) {
        unsigned earlier = (i + WEIGHTS - TS_WINDOW - 2) % WEIGHTS;

        replay_sweep(replay, i, 1);
        is_streamed[earlier] = !count_in_hbm(replay, earlier, 1);
    }
}

/* Any that follow the weights are never used. */
static void assert_even_streaming(unsigned tensors, unsigned capacity, unsigned rounds_in_lag)
{
    struct replay *replay = job(capacity, tensors);
    unsigned overflow = WEIGHTS - capacity;
    bool first[WEIGHTS], later[WEIGHTS];

    for (unsigned round = 0; round < 8; round++) {
        if (round == 4)
            replay->planner.ledger.queues.forecast.lag *= rounds_in_lag;
        find_streamed(replay, first);
    }
    replay_take_figures(replay);
    for (unsigned round = 0; round < 10; round++) {
        find_streamed(replay, later);
        assert_memory_equal(later, first, sizeof first);
        assert_loads(replay, overflow, overflow + 16);
    }
    for (unsigned from = 0; from < WEIGHTS; from += STRETCH) {
        unsigned count = 0, share = STRETCH * overflow / WEIGHTS;

        for (unsigned i = from; i < from + STRETCH; i++)
            count += first[i];
        assert_in_range(count, share - 1, share + 3);
    }
    assert_int_equal(replay->planner.ledger.queues.forecast.lag, WEIGHTS);
    assert_int_equal(count_in_hbm(replay, WEIGHTS, tensors - WEIGHTS), 0);
    replay_free(replay);
}

static void a_loop_streams_the_same_evenly_spaced_units_in_every_round(void **state)
{
    (void)state;
    for (unsigned capacity = 100; capacity <= 250; capacity += 50)
        assert_even_streaming(WEIGHTS, capacity, 1);
}

/* As in generate, whose first passes are much shorter than the later ones. */
static void a_forecast_that_has_settled_on_several_rounds_returns_to_one(void **state)
{
    (void)state;
    assert_even_streaming(WEIGHTS, 200, 2);
    assert_even_streaming(WEIGHTS, 200, 3);
}

static void unused_memory_leaves_before_any_streams(void **state)
{
    (void)state;
    assert_even_streaming(WEIGHTS + 60, 200, 1);
}

/* ---- Dead memory ---- */

enum { LAYERS = 100, PLACES = 400 };

/* Each layer has a weight, and an activation that lives from the forward to the backward pass. */
static struct replay_figures train_in(struct replay *replay, const unsigned *places)
{
    for (unsigned i = 0; i < 2 * LAYERS; i++) {
        unsigned layer = i < LAYERS ? i : 2 * LAYERS - 1 - i;
        uint64_t activation = REPLAY_SLOT(LAYERS + places[layer]);

        if (i < LAYERS)
            replay_tensor(replay, activation, TS_UNIT_BYTES);
        replay_name(replay, activation);
        replay_sweep(replay, layer, 1);
        if (i >= LAYERS)
            replay_tensor(replay, activation, -(int64_t)TS_UNIT_BYTES);
    }
    return replay_take_figures(replay);
}

static void dropped_memory_is_mapped_ahead_only_while_births_keep_their_places(void **state)
{
    struct replay *replay = job(160, LAYERS + PLACES);
    struct replay_figures figures;
    unsigned places[PLACES], seed = 3;

    (void)state;
    for (unsigned i = 0; i < PLACES; i++) {
        replay_tensor(replay, REPLAY_SLOT(LAYERS + i), -(int64_t)TS_UNIT_BYTES);
        places[i] = i;
    }
    for (unsigned step = 0; step < 8; step++) {
        for (unsigned i = 0; i < LAYERS; i++) {
            unsigned other = i + (unsigned)rand_r(&seed) % (PLACES - i), place = places[other];

            places[other] = places[i];
            places[i] = place;
        }
        figures = train_in(replay, places);
    }
    assert_int_equal(figures.revived_ahead, 0);
    for (unsigned step = 0; step < 12; step++)
        figures = train_in(replay, places);
    assert_true(figures.revived_ahead > 0);
    replay_free(replay);
}

/* ---- Advice ---- */

static void advise(struct replay *replay, unsigned first, unsigned count, enum ts_advice advice)
{
    for (unsigned i = first; i < first + count; i++)
        ts_ledger_advise(&replay->planner.ledger, unit_of(replay, i), advice);
}

/* Some 15 of the first 90 have to leave for it. */
static void add_20_after_90(struct replay *replay)
{
    for (unsigned i = 90; i < 110; i++) {
        replay_allocate(replay, REPLAY_SLOT(i), TS_UNIT_BYTES);
        replay_tensor(replay, REPLAY_SLOT(i), TS_UNIT_BYTES);
    }
}

static void cold_memory_leaves_first_and_expected_memory_last(void **state)
{
    (void)state;
    for (unsigned cold = 0; cold < 80; cold += 10) {
        struct replay *replay = job(100, 90);
        unsigned soon = (cold + 10) % 80;

        replay_sweep(replay, 0, 90);
        advise(replay, cold, 5, TS_ADVICE_COLD);
        advise(replay, soon, 10, TS_ADVICE_SOON);
        add_20_after_90(replay);
        assert_int_equal(count_in_hbm(replay, cold, 5), 0);
        assert_int_equal(count_in_hbm(replay, soon, 10), 10);
        replay_free(replay);
    }
}

static void a_use_a_birth_and_a_withdrawal_each_end_advice(void **state)
{
    struct replay *replay = job(100, 90);

    (void)state;
    replay_sweep(replay, 0, 90);
    advise(replay, 0, 4, TS_ADVICE_COLD);
    replay_sweep(replay, 0, 1);
    replay_tensor(replay, REPLAY_SLOT(1), -(int64_t)TS_UNIT_BYTES);
    replay_tensor(replay, REPLAY_SLOT(1), TS_UNIT_BYTES);
    advise(replay, 2, 1, TS_ADVICE_NONE);
    for (unsigned i = 0; i < 4; i++)
        assert_int_equal(unit_of(replay, i)->advice, i < 3 ? TS_ADVICE_NONE : TS_ADVICE_COLD);
    replay_free(replay);
}

/* A random walk that the program knows two steps ahead, and that no forecast can. */
static void advice_loads_in_time_what_has_no_rhythm(void **state)
{
    enum { USES = 3000, AHEAD = 2 };
    struct replay *replay = job(100, 200);
    unsigned seed = 7, coming[AHEAD] = {199, 199};

    (void)state;
    replay_sweep(replay, 0, 200);
    replay_take_figures(replay);
    for (unsigned i = 0; i < USES; i++) {
        unsigned *next = &coming[i % AHEAD];

        replay_sweep(replay, *next, 1);
        advise(replay, *next = (unsigned)rand_r(&seed) % 200, 1, TS_ADVICE_SOON);
    }
    assert_in_range(replay->figures.loaded / TS_UNIT_BYTES, USES * 4 / 10, USES * 3 / 4);
    assert_int_equal(replay->figures.loaded_late, 0);
    replay_free(replay);
}

/* More than HBM holds is said to be needed soon, and never is. */
static void mistaken_advice_costs_a_bounded_time(void **state)
{
    struct replay *replay = job(100, 250);

    (void)state;
    replay_sweep(replay, 0, 250);
    advise(replay, 50, 200, TS_ADVICE_SOON);
    replay_take_figures(replay);
    for (unsigned ticks = 0; ticks < TS_SOON_TICKS + 300; ticks += 50)
        replay_sweep(replay, 0, 50);
    assert_in_range(replay_take_figures(replay).loaded / TS_UNIT_BYTES, 0, 2 * TS_SOON_TICKS);
    replay_sweep(replay, 0, 50);
    assert_loads(replay, 0, 0);
    replay_free(replay);
}

static void a_unit_that_is_being_written_ahead_is_waited_for(void **state)
{
    struct replay *replay = job(32, 40);
    struct ts_planner *planner = &replay->planner;
    struct ts_queues *queues = &planner->ledger.queues;

    (void)state;
    for (unsigned round = 0; round < 4; round++)
        replay_sweep(replay, 0, 40);

    struct ts_unit *unit = ts_queue_first(queues, TS_QUEUE_IDLE);

    assert_non_null(unit);
    ts_ahead_answer(queues, unit, true);
    ts_ledger_place(&planner->ledger, unit, TS_IN_HBM, true);
    planner->claimed = ts_planner_capacity(planner) - queues->fixed_bytes;
    assert_int_equal(ts_plan(planner), 0);
    assert_null(ts_plan_next_eviction(planner));

    ts_ledger_place(&planner->ledger, unit, TS_IN_HBM, false);
    assert_int_equal(ts_plan(planner), 0);
    assert_true(unit->leaving);
    assert_non_null(ts_plan_next_eviction(planner));
    replay_free(replay);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(llama_moves_little_more_than_its_overflow_and_in_time),
        cmocka_unit_test(llama_with_other_kernels_each_step_keeps_its_plan),
        cmocka_unit_test(llama_that_fits_without_its_cache_moves_nothing),
        cmocka_unit_test(a_loop_loads_its_overflow_and_not_everything),
        cmocka_unit_test(the_outer_of_two_loops_is_foreseen),
        cmocka_unit_test(a_job_that_changes_its_loop_is_followed),
        cmocka_unit_test(a_job_without_rhythm_is_not_made_much_worse),
        cmocka_unit_test(a_loop_streams_the_same_evenly_spaced_units_in_every_round),
        cmocka_unit_test(a_forecast_that_has_settled_on_several_rounds_returns_to_one),
        cmocka_unit_test(unused_memory_leaves_before_any_streams),
        cmocka_unit_test(dropped_memory_is_mapped_ahead_only_while_births_keep_their_places),
        cmocka_unit_test(cold_memory_leaves_first_and_expected_memory_last),
        cmocka_unit_test(a_use_a_birth_and_a_withdrawal_each_end_advice),
        cmocka_unit_test(advice_loads_in_time_what_has_no_rhythm),
        cmocka_unit_test(mistaken_advice_costs_a_bounded_time),
        cmocka_unit_test(a_unit_that_is_being_written_ahead_is_waited_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
