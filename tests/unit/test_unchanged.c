/* The hash that shows a piece to be unchanged, and the choice of pieces to hash. */
#include "policy/keeping.h"
#include "policy/tier.h"
#include "shim/digest.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { BLOCKS = 2, BLOCK_WORDS = TS_DIGEST_BLOCK_BYTES / 4, WORDS = BLOCKS * BLOCK_WORDS };
enum { SERIAL = 7 };

static struct ts_digest_key key;
static uint32_t words[WORDS];
static struct ts_digest_part parts[BLOCKS];

static void fill(void *memory, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)memory)[i] = (uint8_t)(mrand48() >> 8);
}

static int seed(void **state)
{
    (void)state;
    srand48(1);
    fill(&key, sizeof key);
    fill(words, sizeof words);
    return 0;
}

static struct ts_digest digest_of_words(void)
{
    struct ts_digest_order order = {.serial = SERIAL, .key = key.kernel};
    struct ts_digest digest;

    for (size_t i = 0; i < BLOCKS; i++)
        parts[i] = ts_digest_block(&order, words + i * BLOCK_WORDS);
    assert_true(ts_digest_join(&key, parts, BLOCKS, SERIAL, &digest));
    return digest;
}

/* Each sum has to notice by itself, or the chance of a miss is not what the header says. */
static void assert_every_sum_differs(struct ts_digest before)
{
    struct ts_digest after = digest_of_words();

    for (size_t i = 0; i < TS_DIGEST_SUMS; i++)
        assert_int_not_equal(after.sum[i], before.sum[i]);
    assert_false(ts_digests_agree(&after, &before));
}

/* The stride visits every lane and every place in a lane. */
static void any_one_bit_changes_the_digest(void **state)
{
    struct ts_digest before = digest_of_words();

    (void)state;
    for (size_t i = 0; i < TS_DIGEST_LANE_WORDS; i++) {
        size_t row = i / 4, lane = i * 37 % TS_DIGEST_LANES;
        uint32_t *word =
            &words[i % 3 % BLOCKS * BLOCK_WORDS + (row * TS_DIGEST_LANES + lane) * 4 + i % 4];

        *word ^= 1u << i % 32;
        assert_every_sum_differs(before);
        *word ^= 1u << i % 32;
    }

    struct ts_digest again = digest_of_words();

    assert_true(ts_digests_agree(&again, &before));
}

static void swap_runs(size_t length)
{
    for (size_t i = 0; i < length; i++) {
        uint32_t first = words[i];

        words[i] = words[length + i];
        words[length + i] = first;
    }
}

/* From two words to two blocks: what a plain sum would miss. */
static void the_order_of_the_data_counts(void **state)
{
    struct ts_digest before = digest_of_words();

    (void)state;
    for (size_t length = 1; length <= BLOCK_WORDS; length *= 2) {
        swap_runs(length);
        assert_every_sum_differs(before);
        swap_runs(length);
    }
}

/* As when a tensor of floats is negated. */
static void changes_of_the_top_bit_do_not_cancel(void **state)
{
    (void)state;
    memset(words, 0, sizeof words);

    struct ts_digest before = digest_of_words();

    for (size_t stride = 1; stride <= BLOCK_WORDS; stride *= 2) {
        for (size_t i = 0; i < WORDS; i++)
            words[i] = i % stride ? 0 : 1u << 31;
        assert_every_sum_differs(before);
    }
}

static void parts_that_are_stale_torn_or_unwritten_give_no_digest(void **state)
{
    struct ts_digest digest = digest_of_words();

    (void)state;
    assert_false(ts_digest_join(&key, parts, BLOCKS, SERIAL + 1, &digest));
    for (size_t i = 0; i < TS_DIGEST_SUMS; i++) {
        digest_of_words();
        parts[BLOCKS - 1].digest.sum[i] = 0;
        assert_false(ts_digest_join(&key, parts, BLOCKS, SERIAL, &digest));
    }
    memset(parts, 0, sizeof parts);
    assert_false(ts_digest_join(&key, parts, BLOCKS, SERIAL, &digest));
}

/* ---- Which pieces are hashed ---- */

enum { PIECES = 100 };

struct piece {
    struct ts_keeping_record record;
    bool has_copy;
};

struct job {
    struct ts_keeping keeping;
    struct piece pieces[PIECES];
};

struct tally {
    unsigned kept, written;
};

/* Evicts and loads every piece, `rounds` times. The first `changing` are written in between. */
static struct tally run(struct job *job, unsigned rounds, unsigned changing)
{
    struct tally tally = {0};

    for (unsigned i = 0; i < rounds * PIECES; i++) {
        struct piece *piece = &job->pieces[i % PIECES];
        bool is_hit = piece->has_copy && i % PIECES >= changing;

        if (piece->has_copy)
            ts_keeping_note(&job->keeping, &piece->record,
                            is_hit ? TS_TRIAL_HIT : TS_TRIAL_CHANGED);
        piece->has_copy = is_hit || ts_keeping_tries(&job->keeping, &piece->record);
        tally.kept += piece->has_copy;
        tally.written += !is_hit;
    }
    return tally;
}

static void what_is_only_read_is_written_twice(void **state)
{
    struct job job = {0};

    (void)state;
    assert_int_equal(run(&job, 50, 0).written, 2 * PIECES);
}

static void few_copies_are_kept_of_what_always_changes(void **state)
{
    struct job job = {0};

    (void)state;
    run(&job, 3, PIECES);
    assert_in_range(run(&job, 50, PIECES).kept, 1, 50 * PIECES / 25);
    assert_false(ts_keeping_may_pin(&job.keeping, 1));
}

static void a_minority_that_is_only_read_is_found(void **state)
{
    struct job job = {0};

    (void)state;
    run(&job, 100, 70);
    assert_int_equal(run(&job, 1, 70).written, 70);
}

static void a_job_that_stops_writing_is_noticed(void **state)
{
    struct job job = {0};

    (void)state;
    run(&job, 20, PIECES);
    run(&job, 30, 0);
    assert_int_equal(run(&job, 1, 0).written, 0);
}

/* As when the store is tight in a job's first steps. */
static void losing_its_copies_does_not_keep_a_piece_from_trials_that_would_hit(void **state)
{
    struct job job = {0};

    (void)state;
    run(&job, 4, 0);
    for (unsigned i = 0; i < 4; i++)
        ts_keeping_note(&job.keeping, &job.pieces[0].record, TS_TRIAL_UNDECIDED);
    job.pieces[0].has_copy = false;
    assert_int_equal(run(&job, 20, 0).written, 1);
}

static void copies_leave_pinned_memory_within_its_bound(void **state)
{
    (void)state;
    for (uint64_t overflow = 0; overflow <= TS_GIB(400); overflow += TS_GIB(4)) {
        struct ts_keeping keeping = {0};

        ts_keeping_see_demand(&keeping, TS_GIB(8) + overflow, TS_GIB(8));
        ts_keeping_see_demand(&keeping, TS_GIB(1), TS_GIB(8));
        assert_true(ts_keeping_may_pin(&keeping, overflow + TS_GIB(1)));
        assert_false(ts_keeping_may_pin(&keeping, overflow + overflow / 4 + TS_GIB(2)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(any_one_bit_changes_the_digest, seed),
        cmocka_unit_test_setup(the_order_of_the_data_counts, seed),
        cmocka_unit_test_setup(changes_of_the_top_bit_do_not_cancel, seed),
        cmocka_unit_test_setup(parts_that_are_stale_torn_or_unwritten_give_no_digest, seed),
        cmocka_unit_test(what_is_only_read_is_written_twice),
        cmocka_unit_test(few_copies_are_kept_of_what_always_changes),
        cmocka_unit_test(a_minority_that_is_only_read_is_found),
        cmocka_unit_test(a_job_that_stops_writing_is_noticed),
        cmocka_unit_test(losing_its_copies_does_not_keep_a_piece_from_trials_that_would_hit),
        cmocka_unit_test(copies_leave_pinned_memory_within_its_bound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
