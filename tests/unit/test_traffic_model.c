/* The laws of docs/traffic-model.md: the bound against brute force, the planner against the laws,
 * and the checker against logs that break each of them. */
#include "cli/model/bound.h"
#include "cli/model/laws.h"
#include "tests/support/replay.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define RANDOM_CASES 10000

enum { MOST_ITEMS = 24, MOST_LAUNCHES = 160, MOST_BYTES_SEARCHED = 7 };

/* Sets of items, and below of single bytes, have one bit for each. */
struct job {
    unsigned items, launches, capacity;
    unsigned size[MOST_ITEMS];
    uint32_t starts_away;
    uint32_t uses[MOST_LAUNCHES];
};

static uint64_t bound_of(const struct job *job)
{
    struct ts_item items[MOST_ITEMS] = {0};
    struct ts_bound bound = {0};

    assert_true(ts_bound_widen(&bound, job->capacity));
    for (unsigned i = 0; i < job->items; i++)
        items[i].starts_away = job->starts_away >> i & 1;
    for (unsigned k = 0; k < job->launches; k++) {
        for (unsigned i = 0; i < job->items; i++)
            if (job->uses[k] >> i & 1)
                assert_true(ts_bound_use(&bound, &items[i], job->size[i]));
        ts_bound_end_launch(&bound);
    }
    for (unsigned i = 0; i < job->items; i++)
        ts_bound_death(&items[i]);
    ts_bound_destroy(&bound);
    return bound.bytes;
}

static uint64_t bound_of_letters(const char *letters, unsigned capacity, bool start_away)
{
    struct job job = {
        .items = MOST_ITEMS, .capacity = capacity, .starts_away = -(uint32_t)start_away};

    for (unsigned i = 0; i < MOST_ITEMS; i++)
        job.size[i] = 1;
    for (; *letters; letters++)
        job.uses[job.launches++] = 1u << (*letters - 'a');
    return bound_of(&job);
}

static void the_documented_examples_are_exact(void **state)
{
    (void)state;
    assert_int_equal(bound_of_letters("abcabc", 3, false), 0);
    assert_int_equal(bound_of_letters("abcabc", 3, true), 3);
    assert_int_equal(bound_of_letters("abcabc", 2, false), 1);
    assert_int_equal(bound_of_letters("abcabc", 0, true), 6);
    for (unsigned capacity = 0; capacity <= 5; capacity++)
        assert_int_equal(bound_of_letters("abcdeabcdeabcdeabcde", capacity, false),
                         3 * (5 - capacity));
}

static uint32_t bytes_of(const struct job *job, uint32_t items)
{
    uint32_t bytes = 0;

    for (unsigned i = 0, first = 0; i < job->items; first += job->size[i++])
        bytes |= items >> i & 1 ? ((1u << job->size[i]) - 1) << first : 0;
    return bytes;
}

/* Tries every content of HBM in every gap. A byte gets there by being read or born. */
static uint64_t least_traffic(const struct job *job)
{
    enum { SETS = 1 << MOST_BYTES_SEARCHED, IMPOSSIBLE = 10000 };
    unsigned cost[SETS], best = IMPOSSIBLE;
    uint32_t unborn = bytes_of(job, ~job->starts_away);

    for (uint32_t set = 0; set < SETS; set++)
        cost[set] = set ? IMPOSSIBLE : 0;
    for (unsigned k = 0; k < job->launches; k++) {
        uint32_t used = bytes_of(job, job->uses[k]);
        unsigned next[SETS];

        for (uint32_t set = 0; set < SETS; set++)
            next[set] = IMPOSSIBLE;
        for (uint32_t before = 0; before < SETS; before++) {
            for (uint32_t after = 0; cost[before] < IMPOSSIBLE && after < SETS; after++) {
                if ((unsigned)__builtin_popcount(after) > job->capacity || (after & unborn & ~used))
                    continue;

                unsigned read = (unsigned)__builtin_popcount((used | after) & ~before & ~unborn);

                next[after] = cost[before] + read < next[after] ? cost[before] + read : next[after];
            }
        }
        memcpy(cost, next, sizeof cost);
        unborn &= ~used;
    }
    for (uint32_t set = 0; set < SETS; set++)
        best = cost[set] < best ? cost[set] : best;
    return best;
}

static unsigned below(unsigned *seed, unsigned limit)
{
    return limit ? (unsigned)rand_r(seed) % limit : 0;
}

/* Half of the jobs are loops, in which the planner finds a rhythm. */
static struct job random_job(unsigned seed, unsigned most_bytes, unsigned most_launches)
{
    struct job job = {.launches = 1 + below(&seed, most_launches)};
    unsigned total = 1 + below(&seed, most_bytes);
    unsigned period = below(&seed, 2) ? 1 + below(&seed, most_launches / 3) : most_launches;

    for (unsigned left = total; left; left -= job.size[job.items++])
        job.size[job.items] = 1 + below(&seed, left < 2 ? left : 2);
    job.capacity = 1 + below(&seed, total + 1);
    job.starts_away = (uint32_t)rand_r(&seed);
    for (unsigned k = 0; k < job.launches; k++) {
        job.uses[k] = 1u << below(&seed, job.items);
        if (!below(&seed, 4))
            job.uses[k] |= 1u << below(&seed, job.items);
        if (k >= period)
            job.uses[k] = job.uses[k - period];
    }
    return job;
}

static void the_bound_is_what_the_best_of_all_plans_reads(void **state)
{
    unsigned with_replacement = 0;

    (void)state;
    for (unsigned seed = 0; seed < RANDOM_CASES / 5; seed++) {
        struct job job = random_job(seed, MOST_BYTES_SEARCHED, 14), roomy = job;

        if (bound_of(&job) != least_traffic(&job))
            fail_msg("seed %u", seed);
        roomy.capacity = MOST_BYTES_SEARCHED;
        with_replacement += bound_of(&job) > bound_of(&roomy);
    }
    assert_true(with_replacement > RANDOM_CASES / 50);
}

/* ---- The planner, with a piece for each byte of a job ---- */

#define ADDRESS(item) (TS_GIB(1) * ((item) + 1))

static struct ts_region *enter(struct replay *replay, const struct job *job, unsigned item)
{
    struct ts_ledger *ledger = &replay->planner.ledger;
    uint64_t bytes = job->size[item] * TS_UNIT_BYTES;
    struct ts_region *region = replay_add_region(replay, ADDRESS(item), bytes);

    assert_true(ts_ledger_birth(ledger, region, ADDRESS(item), bytes));
    ts_ledger_keep(ledger, region, false);
    for (size_t i = 0; job->starts_away >> item & 1 && i < region->unit_count; i++) {
        ts_ledger_place(ledger, &region->units[i], TS_STORED, false);
        replay->stored += TS_UNIT_BYTES;
    }
    return region;
}

static uint64_t bytes_at(const struct ts_region *region, enum ts_where where)
{
    uint64_t bytes = 0;

    for (size_t i = 0; region && i < region->unit_count; i++)
        bytes += region->units[i].where == where ? region->units[i].bytes : 0;
    return bytes;
}

/* Returns whether anything was evicted. */
static bool check_planner_on(const struct job *job)
{
    struct replay *replay = replay_new(job->capacity * TS_UNIT_BYTES);
    struct ts_region *regions[MOST_ITEMS] = {0};
    uint64_t started_away = 0, working_set = 0, in_place = 0, in_hbm = 0, stored = 0;

    for (unsigned k = 0; k < job->launches; k++) {
        for (unsigned i = 0; i < job->items; i++) {
            if (!(job->uses[k] >> i & 1) || regions[i])
                continue;
            regions[i] = enter(replay, job, i);
            working_set += regions[i]->bytes;
            started_away += bytes_at(regions[i], TS_STORED);
        }
        for (unsigned i = 0; i < job->items; i++)
            if (job->uses[k] >> i & 1)
                replay_name(replay, ADDRESS(i));
        replay_launch(replay);
        for (unsigned i = 0; i < job->items; i++) {
            in_place += job->uses[k] >> i & 1 ? bytes_at(regions[i], TS_IN_PLACE) : 0;
            assert_false(job->uses[k] >> i & 1 && bytes_at(regions[i], TS_STORED));
        }
    }

    struct replay_figures figures = replay->figures;

    for (unsigned i = 0; i < job->items; i++) {
        in_hbm += bytes_at(regions[i], TS_IN_HBM);
        stored += bytes_at(regions[i], TS_STORED);
    }
    assert_true(figures.loaded + in_place >= started_away);
    if (working_set <= replay->planner.capacity) {
        assert_int_equal(figures.loaded, started_away);
        assert_int_equal(figures.evicted + figures.in_place, 0);
    }
    assert_true(figures.loaded + in_place >= bound_of(job) * TS_UNIT_BYTES);
    assert_int_equal(replay->hbm, in_hbm);
    assert_int_equal(replay->stored, stored);
    assert_int_equal(in_hbm + stored + figures.in_place, working_set);
    replay_free(replay);
    return figures.evicted;
}

static void the_planner_keeps_the_laws(void **state)
{
    unsigned evicting = 0;

    (void)state;
    for (unsigned seed = 0; seed < RANDOM_CASES; seed++) {
        struct job job = random_job(seed, MOST_ITEMS, MOST_LAUNCHES);

        evicting += check_planner_on(&job);
    }
    assert_in_range(evicting, RANDOM_CASES / 10, RANDOM_CASES * 9 / 10);
}

/* ---- The checker, on a job that uses a, b and a again with room for one ---- */

#define PIECE TS_UNIT_BYTES

static const struct ts_span A = {ADDRESS(0), PIECE}, B = {ADDRESS(1), PIECE};
static const struct ts_span POINTERS[] = {{ADDRESS(0) + 8, 0}, {ADDRESS(1), 0}};

enum {
    START,
    DEVICE,
    HOLD_HBM,
    MAKE_A,
    BEAR_A,
    USE_A,
    ROOM,
    HOLD_A,
    EVICT_A,
    MAKE_B,
    BEAR_B,
    USE_B,
    USE_B_AGAIN,
    FREE_B,
    LOAD_A,
    RELEASE_A,
    USE_A_AGAIN,
    END,
    RECORDS
};

static struct ts_trace_record records[RECORDS];

static int write_lawful_trace(void **state)
{
    const struct ts_trace_record lawful[RECORDS] = {
        {TS_RECORD_START, .start = {.level = TS_TRACE_FULL, .mode = "auto"}},
        {TS_RECORD_DEVICE, .facts = {.hbm_limit = PIECE, .can_remap = true}},
        {TS_RECORD_HELD, .tier = TS_TIER_HBM, .change = PIECE},
        {TS_RECORD_ALLOCATION, .span = A, .tier = TS_TIER_HBM, .allocation.managed = true},
        {TS_RECORD_TENSOR, .span = A, .change = PIECE},
        {TS_RECORD_WORK, .work = {.uses = &POINTERS[0], .use_count = 1}},
        {TS_RECORD_ROOM, .span = {0, PIECE}},
        {TS_RECORD_HELD, .tier = TS_TIER_HOST, .change = PIECE},
        {TS_RECORD_MOVE, .span = A, .from = TS_TIER_HBM, .to = TS_TIER_HOST},
        {TS_RECORD_ALLOCATION, .span = B, .tier = TS_TIER_HBM, .allocation.managed = true},
        {TS_RECORD_TENSOR, .span = B, .change = PIECE},
        {TS_RECORD_WORK, .work = {.uses = &POINTERS[1], .use_count = 1}},
        {TS_RECORD_WORK, .work = {.uses = &B, .use_count = 1}},
        {TS_RECORD_FREE, .span = B},
        {TS_RECORD_MOVE, .span = A, .from = TS_TIER_HOST, .to = TS_TIER_HBM},
        {TS_RECORD_HELD, .tier = TS_TIER_HOST, .change = -(int64_t)PIECE},
        {TS_RECORD_WORK, .work = {.uses = &POINTERS[0], .use_count = 1}},
        {TS_RECORD_END, .end = TS_END_EXIT},
    };

    (void)state;
    memcpy(records, lawful, sizeof records);
    return 0;
}

static struct ts_findings judge(const struct ts_law_totals *totals)
{
    struct ts_laws *laws = ts_laws_new();

    for (size_t i = 0; i < RECORDS; i++)
        if (records[i].type)
            ts_laws_see(laws, &records[i]);

    struct ts_findings findings = ts_laws_judge(laws, totals);

    ts_laws_free(laws);
    return findings;
}

/* One letter for each law, in the order of enum ts_verdict. */
static void assert_verdicts(struct ts_findings findings, const char *expected)
{
    char letters[TS_LAW_COUNT + 1] = "";

    for (unsigned i = 0; i < TS_LAW_COUNT; i++) {
        letters[i] = "-Hp?B"[findings.law[i].verdict];
        assert_true(*findings.law[i].reason);
    }
    assert_string_equal(letters, expected);
}

static void a_lawful_trace_meets_its_bound(void **state)
{
    struct ts_findings findings = judge(NULL);

    (void)state;
    assert_verdicts(findings, "H-HH");
    assert_true(findings.has_bound);
    assert_int_equal(findings.bound_bytes, PIECE);
    assert_int_equal(findings.loaded_bytes, PIECE);
}

static void a_use_without_a_load_breaks_the_first_and_third_laws(void **state)
{
    (void)state;
    records[LOAD_A].type = records[RELEASE_A].type = 0;
    assert_verdicts(judge(NULL), "B-BH");

    records[LOAD_A].type = TS_RECORD_IN_PLACE;
    assert_verdicts(judge(NULL), "H-HH");
    assert_int_equal(judge(NULL).used_in_place_bytes, PIECE);
}

static void a_needless_eviction_breaks_the_second_law(void **state)
{
    (void)state;
    records[DEVICE].facts.hbm_limit = records[ROOM].span.bytes = 2 * PIECE;
    assert_verdicts(judge(NULL), "HBHH");
    records[ROOM].type = 0;
    assert_verdicts(judge(NULL), "H?HH");
}

static void lost_and_invented_bytes_break_the_fourth_law(void **state)
{
    records[HOLD_HBM].change++;
    assert_verdicts(judge(NULL), "H-HB");
    write_lawful_trace(state);
    records[LOAD_A].from = TS_TIER_CXL;
    assert_verdicts(judge(NULL), "H-HB");
    write_lawful_trace(state);
    records[HOLD_A].type = 0;
    assert_verdicts(judge(NULL), "H-HB");
    write_lawful_trace(state);
    records[HOLD_A].change = TS_GIB(1);
    assert_verdicts(judge(NULL), "H-HB");
}

static void an_eviction_without_a_copy_counts_as_any_other(void **state)
{
    struct ts_law_totals totals = {.moved[TS_TIER_HOST][TS_TIER_HBM] = PIECE};

    (void)state;
    records[EVICT_A] =
        (struct ts_trace_record){TS_RECORD_UNCHANGED, .span = A, .tier = TS_TIER_HOST};
    assert_verdicts(judge(NULL), "H-HH");
    records[LOAD_A].type = records[RELEASE_A].type = 0;
    assert_verdicts(judge(NULL), "B-BH");

    assert_int_equal(ts_laws_judge(NULL, &totals).law[3].verdict, TS_LAW_BROKEN);
    totals.unchanged[TS_TIER_HOST] = PIECE;
    assert_int_equal(ts_laws_judge(NULL, &totals).law[3].verdict, TS_LAW_HOLDS_IN_PART);
}

static void a_piece_that_stays_is_in_hbm_without_a_load(void **state)
{
    (void)state;
    records[LOAD_A] = (struct ts_trace_record){TS_RECORD_STAYED, .span = A, .tier = TS_TIER_HOST};
    /* There was no room for it beside B. */
    assert_verdicts(judge(NULL), "H-BH");
    records[USE_B].type = records[USE_B_AGAIN].type = 0;
    assert_verdicts(judge(NULL), "H-HH");
    records[LOAD_A].tier = TS_TIER_CXL;
    assert_verdicts(judge(NULL), "H-HB");
}

/* A free is recorded first, and then waits for the block's moves. */
static void a_move_may_end_after_its_block_was_freed(void **state)
{
    records[FREE_B].span = A;
    records[USE_A_AGAIN].type = 0;
    assert_verdicts(judge(NULL), "H-HH");

    write_lawful_trace(state);
    records[USE_A] = (struct ts_trace_record){TS_RECORD_FREE, .span = A};
    records[ROOM].span.bytes = 0;
    records[LOAD_A].type = 0;
    assert_verdicts(judge(NULL), "H-HH");
}

static void a_piece_may_stay_after_its_block_was_freed(void **state)
{
    (void)state;
    records[FREE_B].span = A;
    records[LOAD_A] = (struct ts_trace_record){TS_RECORD_STAYED, .span = A, .tier = TS_TIER_HOST};
    records[USE_A_AGAIN].type = 0;
    assert_verdicts(judge(NULL), "H-HH");
}

/* The next block at that address does not inherit the piece. */
static void an_allocation_may_fail_after_it_was_mapped_in_place(void **state)
{
    (void)state;
    records[USE_A] = records[HOLD_A];
    records[HOLD_A] = (struct ts_trace_record){TS_RECORD_IN_PLACE, .span = B};
    records[EVICT_A] = records[RELEASE_A];
    records[FREE_B].type = records[LOAD_A].type = records[RELEASE_A].type = 0;
    records[DEVICE].facts.hbm_limit = records[HOLD_HBM].change = 2 * PIECE;
    assert_int_equal(judge(NULL).law[3].verdict, TS_LAW_HOLDS);
}

static void a_lesser_log_says_what_it_cannot_show(void **state)
{
    struct ts_law_totals totals = {.hbm_limit = PIECE, .peak[TS_TIER_HBM] = PIECE};

    (void)state;
    records[END].end = TS_END_LIMIT;
    assert_verdicts(judge(NULL), "p-pp");
    records[END].end = TS_END_EXIT;
    records[START].start.level = TS_TRACE_MOVES;
    assert_verdicts(judge(NULL), "?-?H");
    assert_false(judge(NULL).has_bound);

    assert_verdicts(ts_laws_judge(NULL, &totals), "?H?p");
    totals.moved[TS_TIER_HBM][TS_TIER_HOST] = PIECE;
    assert_verdicts(ts_laws_judge(NULL, &totals), "???p");
    totals.moved[TS_TIER_HOST][TS_TIER_HBM] = PIECE + 1;
    assert_verdicts(ts_laws_judge(NULL, &totals), "???B");
}

/* The sanitizers are the judges here, and the verdicts only have to be verdicts. */
static void records_in_any_order_and_of_any_size_are_survived(void **state)
{
    static const uint64_t odd[] = {0, 1, PIECE / 2, ADDRESS(0) + 1, INT64_MAX, UINT64_MAX - 1};

    for (unsigned round = 0, seed = 1; round < 2000; round++) {
        write_lawful_trace(state);
        for (unsigned changes = 0; changes < 6; changes++) {
            struct ts_trace_record *record = &records[below(&seed, RECORDS)];

            if (below(&seed, 2))
                *record = records[below(&seed, RECORDS)];
            else if (below(&seed, 2))
                record->span.address = odd[below(&seed, COUNT(odd))];
            else
                record->change = (int64_t)(record->span.bytes = odd[below(&seed, COUNT(odd))]);
        }
        assert_in_range(judge(NULL).law[3].verdict, TS_LAW_HOLDS, TS_LAW_BROKEN);
    }
}

#define CHECKER_TEST(name) cmocka_unit_test_setup(name, write_lawful_trace)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_documented_examples_are_exact),
        cmocka_unit_test(the_bound_is_what_the_best_of_all_plans_reads),
        cmocka_unit_test(the_planner_keeps_the_laws),
        CHECKER_TEST(a_lawful_trace_meets_its_bound),
        CHECKER_TEST(a_use_without_a_load_breaks_the_first_and_third_laws),
        CHECKER_TEST(a_needless_eviction_breaks_the_second_law),
        CHECKER_TEST(lost_and_invented_bytes_break_the_fourth_law),
        CHECKER_TEST(an_eviction_without_a_copy_counts_as_any_other),
        CHECKER_TEST(a_piece_that_stays_is_in_hbm_without_a_load),
        CHECKER_TEST(a_move_may_end_after_its_block_was_freed),
        CHECKER_TEST(a_piece_may_stay_after_its_block_was_freed),
        CHECKER_TEST(an_allocation_may_fail_after_it_was_mapped_in_place),
        CHECKER_TEST(a_lesser_log_says_what_it_cannot_show),
        CHECKER_TEST(records_in_any_order_and_of_any_size_are_survived),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
