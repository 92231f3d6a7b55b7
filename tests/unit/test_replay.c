/* Replay and suggest on made-up traces, whose true times are known, and on a real job's. */
#include "cli/replay/scenario.h"
#include "shim/process.h"
#include "shim/trace_writer.h"
#include "tests/commands/output.h"
#include "tests/support/paging.h"

#include <stdio.h>
#include <string.h>

#define LLAMA "tests/data/llama1b.trace"
#define SLOT(i) (TS_GIB(1) * ((i) + 1))
#define GB_PER_S UINT64_C(1000000000)
/* What shim/pace.c adds on average. */
#define SEEN_LATE TS_US(15)

#define assert_near(value, expected, percent)                    \
    assert_in_range(value, (expected) * (100 - (percent)) / 100, \
                    (expected) * (100 + (percent)) / 100)

/* ---- A recorder, for a program whose device runs behind it ---- */

enum { MOST_LAUNCHES = 20000 };

static struct recording {
    struct ts_trace_writer *writer;
    uint64_t now, ends[MOST_LAUNCHES];
    size_t submitted, finished, queue_depth;
} run;

static char path[PATH_MAX];
static struct ts_job job;
static const struct ts_rules default_rules = {.manage_above = TS_MIB(2),
                                              .spill = {1, {TS_TIER_HOST}}};

#define RECORD(record_type, ...) \
    assert_true(                 \
        ts_trace_write(run.writer, &(struct ts_trace_record){record_type, run.now, __VA_ARGS__}))

static void start(enum ts_trace_level level, const char *device_name)
{
    struct ts_trace_record first = {TS_RECORD_START, .start = {.level = level, .mode = "auto"}};

    run = (struct recording){ts_trace_writer_new(&first, UINT64_MAX), .queue_depth = MOST_LAUNCHES};
    RECORD(TS_RECORD_DEVICE,
           .facts = {"cuda", device_name, TS_GIB(64), TS_MIB(2), TS_GIB(64), .can_remap = true});
}

static void pass(uint64_t ns)
{
    uint64_t end = run.now + ns;

    for (; run.finished < run.submitted && run.ends[run.finished] + SEEN_LATE <= end;
         run.finished++) {
        run.now = run.ends[run.finished] + SEEN_LATE;
        RECORD(TS_RECORD_FINISHED, .finished = 1);
    }
    run.now = end;
}

static uint64_t wait_for(size_t launches)
{
    uint64_t ns = launches ? ts_less(run.ends[launches - 1], run.now) : 0;

    pass(ns);
    return ns;
}

static void synchronize(void)
{
    uint64_t ns = wait_for(run.submitted);

    RECORD(TS_RECORD_SYNC, .duration_ns = ns);
}

static void launch_with(const struct ts_span *uses, size_t count, uint64_t device_ns)
{
    pass(TS_US(10));

    uint64_t held_up = wait_for(ts_less(run.submitted + 1, run.queue_depth));
    uint64_t begins = ts_max(run.now, run.submitted ? run.ends[run.submitted - 1] : 0);

    assert_true(run.submitted < MOST_LAUNCHES);
    RECORD(TS_RECORD_WORK, .duration_ns = TS_US(2) + held_up,
           .work = {.is_kernel = true, .uses = uses, .use_count = count, .is_followed = true});
    run.ends[run.submitted++] = begins + device_ns;
}

static void launch(unsigned slot, uint64_t device_ns)
{
    launch_with(&(struct ts_span){SLOT(slot), 0}, 1, device_ns);
}

static void allocate_at(unsigned slot, uint64_t bytes, uint64_t site)
{
    RECORD(TS_RECORD_ALLOCATION, .span = {SLOT(slot), bytes}, .tier = TS_TIER_HBM,
           .allocation = {.managed = bytes > TS_MIB(2), .site = site});
}

static void report_tensor(unsigned slot, int64_t change)
{
    RECORD(TS_RECORD_TENSOR, .span = {SLOT(slot)}, .change = change);
}

static void make_tensors(unsigned first, unsigned count, uint64_t site)
{
    for (unsigned slot = first; slot < first + count; slot++) {
        allocate_at(slot, TS_MIB(32), site);
        report_tensor(slot, TS_MIB(32));
    }
}

static void loop(unsigned steps, unsigned tensors, uint64_t device_ns)
{
    while (steps--) {
        for (unsigned slot = 0; slot < tensors; slot++)
            launch(slot, device_ns);
        synchronize();
    }
}

static void save(const struct child *child, const void *bytes, size_t length)
{
    FILE *file = fopen(child_scratch_path(child, "job.trace", path), "w");

    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    fclose(file);
}

static struct ts_bytes finish_in_memory(void)
{
    wait_for(run.submitted);
    pass(SEEN_LATE);
    ts_trace_write(run.writer,
                   &(struct ts_trace_record){TS_RECORD_END, run.now, .end = TS_END_EXIT});

    struct ts_bytes bytes = ts_trace_writer_take(run.writer);

    ts_trace_writer_free(run.writer);
    return bytes;
}

static bool read_job(const char *from)
{
    struct ts_cause cause;

    ts_job_free(&job);
    return ts_job_read(&job, from, -1, &cause);
}

static void finish(const struct child *child)
{
    struct ts_bytes bytes = finish_in_memory();

    save(child, bytes.data, bytes.length);
    free(bytes.data);
}

static void finish_and_read(const struct child *child)
{
    finish(child);
    assert_true(read_job(path));
}

static struct ts_scenario scenario_of(uint64_t hbm_limit, uint64_t rate)
{
    return (struct ts_scenario){.hbm_limit = hbm_limit,
                                .host_limit = TS_UNLIMITED,
                                .rules = &default_rules,
                                .link = {{rate, rate}, {rate, rate}}};
}

static struct ts_prediction predict(struct ts_scenario scenario)
{
    struct ts_prediction prediction;

    assert_true(ts_predict(&job, &scenario, &(struct ts_progress){0}, &(uint64_t){0}, &prediction));
    return prediction;
}

/* ---- Reading a job ---- */

static void the_recorded_waits_do_not_carry_over(void **state)
{
    start(TS_TRACE_FULL, "");
    make_tensors(0, 40, 0);
    for (unsigned step = 0; step < 8; step++) {
        pass(TS_MS(5));
        for (unsigned slot = 0; slot < 40; slot++) {
            pass(slot == 20 ? TS_MS(70) : 0);
            if (slot == 20)
                RECORD(TS_RECORD_WAIT, .duration_ns = TS_MS(70));
            launch(slot, TS_MS(1));
        }
        synchronize();
    }
    finish_and_read(*state);
    assert_int_equal(ts_job_steps(&job), 7);
    assert_near(job.step_ns, TS_MS(95), 1);

    struct ts_prediction prediction = predict(scenario_of(TS_GIB(2), GB_PER_S));

    assert_int_equal(prediction.step.of[TS_DEVICE_BUSY], TS_MS(40));
    assert_near(prediction.step.of[TS_ELAPSED], TS_MS(45), 1);
    assert_int_equal(prediction.whole.of[TS_EVICTED] + prediction.slow_needed, 0);
}

static void a_full_queue_is_not_the_hosts_work(void **state)
{
    uint64_t host_ns = 0;

    start(TS_TRACE_FULL, "");
    run.queue_depth = 400;
    make_tensors(0, 20, 0);
    for (unsigned i = 0; i < 3000; i++)
        launch(i % 20, TS_US(200));
    finish_and_read(*state);
    for (size_t i = 0; i + 1 < job.events.count; i++)
        host_ns += job.events.at[i].host_ns;
    assert_near(host_ns, 3000 * TS_US(10), 5);
    assert_near(job.queue_depth, 400, 1);
}

/* 12 weights, used forward and backward by batches of any length, and 6 of the optimizer's. */
static void a_step_is_the_optimizers_whatever_the_batches_do(void **state)
{
    unsigned seed = 1;

    for (unsigned batches = 1; batches <= 16; batches *= 4) {
        start(TS_TRACE_FULL, "");
        make_tensors(0, 18, 0);
        for (unsigned step = 0; step < 9; step++) {
            for (unsigned visit = 0; visit < 24 * batches; visit++) {
                launch(visit % 24 < 12 ? visit % 24 : 23 - visit % 24, TS_US(50));
                for (int extra = rand_r(&seed) % 3; extra > 0; extra--)
                    launch_with(NULL, 0, TS_US(50));
            }
            for (unsigned slot = 0; slot < 18; slot++)
                launch(slot, TS_US(50));
            synchronize();
        }
        finish_and_read(*state);
        assert_int_equal(ts_job_steps(&job), 8);
        assert_int_equal(job.marks.at[8], job.launches.count);
    }
}

static void a_job_without_a_rhythm_has_no_steps(void **state)
{
    unsigned seed = 1;

    start(TS_TRACE_FULL, "");
    make_tensors(0, 100, 0);
    for (unsigned i = 0; i < 8000; i++)
        launch((unsigned)rand_r(&seed) % 100, TS_US(50));
    finish_and_read(*state);
    assert_int_equal(ts_job_steps(&job), 0);
    assert_true(predict(scenario_of(TS_GIB(2), GB_PER_S)).whole.of[TS_LOADED] > 0);
}

static void add_moves(ts_timed_moves *moves, uint64_t from, uint64_t each_ns)
{
    for (uint64_t i = 0; i < 40; i++)
        assert_true(TS_ARRAY_PUSH(*moves, (struct ts_timed_move){from + ts_less(i, 3) * each_ns,
                                                                 from + (i + 1) * each_ns, 1000000,
                                                                 false}));
}

static void the_link_is_measured_alone_and_both_ways(void **state)
{
    ts_timed_moves moves[TS_DIRECTIONS] = {0};
    struct ts_link link;

    (void)state;
    add_moves(&moves[TS_INWARD], 0, TS_US(100));
    add_moves(&moves[TS_OUTWARD], TS_MS(100), TS_US(125));
    assert_true(ts_link_measure(moves, &link));
    assert_memory_equal(&link, (&(struct ts_link){.alone = {10 * GB_PER_S, 8 * GB_PER_S}}),
                        sizeof link);
    add_moves(&moves[TS_INWARD], TS_MS(200), TS_US(200));
    add_moves(&moves[TS_OUTWARD], TS_MS(200), TS_US(200));
    assert_true(ts_link_measure(moves, &link));
    assert_int_equal(link.alone[TS_INWARD], 10 * GB_PER_S);
    assert_int_equal(link.together[TS_INWARD], 5 * GB_PER_S);
    free(moves[TS_INWARD].at);
    free(moves[TS_OUTWARD].at);
}

/* ---- Predictions ---- */

static void a_loop_is_bound_by_its_overflow_or_by_its_device(void **state)
{
    const uint64_t overflow = 50 * TS_MIB(32), limit = 150 * TS_MIB(32);

    start(TS_TRACE_FULL, "");
    make_tensors(0, 200, 0);
    loop(10, 200, TS_MS(1));
    finish_and_read(*state);
    for (uint64_t rate = GB_PER_S; rate <= 2 * GB_PER_S; rate *= 2) {
        struct ts_prediction prediction = predict(scenario_of(limit, rate));
        const uint64_t *step = prediction.step.of;

        assert_int_equal(step[TS_BOUND], overflow);
        assert_in_range(step[TS_LOADED], overflow, overflow * 3 / 2);
        assert_in_range(step[TS_ELAPSED], overflow * GB_PER_S / rate,
                        3 * overflow * GB_PER_S / rate);
        assert_true(step[TS_DEVICE_STARVED] > step[TS_ELAPSED] / 2);
    }
    assert_near(predict(scenario_of(limit, 200 * GB_PER_S)).step.of[TS_ELAPSED], TS_MS(200), 5);

    struct ts_scenario tiered = scenario_of(limit, GB_PER_S);

    tiered.host_limit = overflow / 2;
    assert_non_null(predict(tiered).failure);
    tiered.rules = &(struct ts_rules){.spill = {2, {TS_TIER_HOST, TS_TIER_CXL}}};
    tiered.cxl_limit = overflow;

    struct ts_prediction with_cxl = predict(tiered);

    assert_null(with_cxl.failure);
    assert_true(with_cxl.peak[TS_TIER_CXL] >= overflow / 2);
    tiered.link.cxl = GB_PER_S / 4;
    assert_true(predict(tiered).step.of[TS_ELAPSED] > 3 * with_cxl.step.of[TS_ELAPSED] / 2);
    tiered.rules = &(struct ts_rules){.spill = {1, {TS_TIER_CXL}}};
    tiered.host_limit = TS_UNLIMITED;
    assert_non_null(strstr(predict(tiered).failure, "an allocation"));
}

enum { STATES = 300, LAYERS = 150, PLACES = 450 };

/* The activations take other places in each step, as when lengths vary. */
static void train_in_shuffled(unsigned places[PLACES], unsigned *seed)
{
    for (unsigned i = 0; i < LAYERS; i++) {
        unsigned other = i + (unsigned)rand_r(seed) % (PLACES - i), place = places[other];

        places[other] = places[i];
        places[i] = place;
        report_tensor(place, TS_MIB(32));
        if (i % 3 == 2)
            launch(place, TS_MS(1));
    }
    for (unsigned i = LAYERS; i-- > 0;) {
        launch(places[i], TS_US(600));
        report_tensor(places[i], -(int64_t)TS_MIB(32));
    }
    loop(1, STATES, TS_US(10));
}

static void a_program_that_waits_for_mappings_works_beside_the_evictions(void **state)
{
    unsigned places[PLACES], seed = 5;

    start(TS_TRACE_FULL, "");
    make_tensors(0, STATES + PLACES, 0);
    for (unsigned i = 0; i < PLACES; i++)
        report_tensor(places[i] = STATES + i, -(int64_t)TS_MIB(32));
    for (unsigned step = 0; step < 10; step++)
        train_in_shuffled(places, &seed);
    finish_and_read(*state);

    struct ts_prediction prediction = predict(scenario_of(320 * TS_MIB(32), 54 * GB_PER_S));

    /* With the outbound lane kept full it would be 202. */
    assert_in_range(prediction.step.of[TS_ELAPSED], TS_MS(150), TS_MS(195));
}

/* One piece is on record as written ahead, and as leaving with or without another copy. */
static void record_write_ahead(bool is_spared)
{
    struct ts_span piece = {SLOT(0), TS_MIB(32)};

    RECORD(TS_RECORD_MOVE, .span = piece, .from = TS_TIER_HBM, .to = TS_TIER_HOST);
    RECORD(TS_RECORD_STAYED, .span = piece, .tier = TS_TIER_HOST);
    if (is_spared)
        RECORD(TS_RECORD_UNCHANGED, .span = piece, .tier = TS_TIER_HOST);
    else
        RECORD(TS_RECORD_MOVE, .span = piece, .from = TS_TIER_HBM, .to = TS_TIER_HOST);
}

/* The activations take the room of all state, which the optimizer passes over twice. */
static void train_with_two_passes(const struct child *child, unsigned spared, unsigned in_vain)
{
    start(TS_TRACE_FULL, "");
    make_tensors(0, 2 * STATES, 0);
    for (unsigned i = 0; i < spared + in_vain; i++)
        record_write_ahead(i < spared);
    for (unsigned slot = STATES; slot < 2 * STATES; slot++)
        report_tensor(slot, -(int64_t)TS_MIB(32));
    for (unsigned step = 0; step < 12; step++) {
        for (unsigned slot = STATES; slot < 2 * STATES; slot++) {
            report_tensor(slot, TS_MIB(32));
            launch(slot, TS_US(10));
        }
        for (unsigned slot = 2 * STATES; slot-- > STATES;) {
            launch(slot, TS_US(10));
            report_tensor(slot, -(int64_t)TS_MIB(32));
        }
        loop(1, STATES, TS_US(10));
        loop(1, STATES / 2, TS_US(10));
    }
    finish_and_read(child);
}

static void writing_ahead_pays_if_the_last_use_reads_and_else_costs_little(void **state)
{
    struct ts_scenario without = scenario_of((STATES + 30) * TS_MIB(32), 54 * GB_PER_S);
    struct ts_scenario with = without;

    with.skips_unchanged = true;
    train_with_two_passes(*state, 1, 0);

    struct ts_figures plain = predict(without).step, ahead = predict(with).step;

    assert_int_equal(plain.of[TS_UNCHANGED], 0);
    assert_in_range(ahead.of[TS_ELAPSED], plain.of[TS_ELAPSED] / 2,
                    plain.of[TS_ELAPSED] * 95 / 100);
    assert_near(ahead.of[TS_EVICTED], plain.of[TS_EVICTED], 2);

    train_with_two_passes(*state, 1, 2);
    ahead = predict(with).step;
    assert_int_equal(ahead.of[TS_UNCHANGED], 0);
    assert_in_range(ahead.of[TS_EVICTED], plain.of[TS_EVICTED] + 1,
                    plain.of[TS_EVICTED] * 103 / 100);
}

static void random_event(unsigned *seed, uint64_t *sizes, bool *lives, unsigned slots)
{
    unsigned slot = (unsigned)rand_r(seed) % slots, choice = (unsigned)rand_r(seed) % 32;
    struct ts_span uses[] = {{SLOT(slot), choice % 4 ? 0 : sizes[slot]},
                             {SLOT((unsigned)rand_r(seed) % slots) + 512, 0}};

    if (!sizes[slot]) {
        allocate_at(slot, sizes[slot] = TS_MIB(1) << choice % 8, 0);
    } else if (choice == 0) {
        RECORD(TS_RECORD_FREE, .span = {SLOT(slot), sizes[slot]});
        sizes[slot] = lives[slot] = 0;
    } else if (slot % 8 != 7 && (!lives[slot] || choice < 4)) {
        lives[slot] = !lives[slot];
        report_tensor(slot, (lives[slot] ? 1 : -1) * (int64_t)sizes[slot]);
    } else if (choice == 4) {
        synchronize();
    } else {
        launch_with(uses, 1 + (choice % 5 == 0), TS_US(1) << choice % 16);
    }
}

static void assert_lawful(const struct ts_prediction *prediction, unsigned seed)
{
    const uint64_t *of = prediction->whole.of;

    for (unsigned law = 0; law < TS_LAW_COUNT; law++)
        if (prediction->findings.law[law].verdict == TS_LAW_BROKEN)
            fail_msg("seed %u: %s", seed, prediction->findings.law[law].reason);
    assert_int_equal(of[TS_DEVICE_BUSY] + of[TS_DEVICE_STARVED] + of[TS_DEVICE_IDLE],
                     of[TS_ELAPSED]);
}

static void random_jobs_end_and_keep_the_laws(void **state)
{
    enum { SLOTS = 40 };
    unsigned cases = is_sanitized() ? 200 : 1500, evicting = 0;

    for (unsigned first_seed = 0; first_seed < cases; first_seed++) {
        unsigned seed = first_seed, slots = 1 + (unsigned)rand_r(&seed) % SLOTS;
        uint64_t sizes[SLOTS] = {0};
        bool lives[SLOTS] = {0};

        start(TS_TRACE_FULL, "");
        for (unsigned round = 0, same = seed; round < 5;
             round++, seed = first_seed % 2 ? same : seed)
            for (unsigned i = 0; i < 80; i++)
                random_event(&seed, sizes, lives, slots);
        finish_and_read(*state);

        struct ts_scenario scenario =
            scenario_of(TS_MIB(100) + job.peak_allocated * (first_seed % 11) / 8, 10 * GB_PER_S);

        scenario.mode = (enum ts_mode)(first_seed % 3);

        struct ts_prediction prediction = predict(scenario);

        if (prediction.failure)
            fail_msg("seed %u: %s", first_seed, prediction.failure);
        assert_lawful(&prediction, first_seed);
        assert_int_equal(prediction.whole.of[TS_LAUNCHES], job.launches.count);
        evicting += prediction.whole.of[TS_EVICTED] > 0;
    }
    assert_in_range(evicting, cases / 5, cases * 4 / 5);
}

static void a_trace_that_is_cut_or_damaged_anywhere_is_survived(void **state)
{
    unsigned seed = 1;
    size_t launches = 0;

    start(TS_TRACE_FULL, "");
    make_tensors(0, 10, 0);
    loop(4, 10, TS_US(100));

    struct ts_bytes bytes = finish_in_memory();

    for (size_t length = 0; length < bytes.length; length += is_sanitized() ? 7 : 1) {
        uint8_t *victim = (uint8_t *)bytes.data + length, before = *victim;

        save(*state, bytes.data, length);
        if (read_job(path)) {
            assert_non_null(strstr(job.cut.text, "cut short"));
            assert_true(job.launches.count >= launches);
            launches = predict(scenario_of(TS_MIB(300), GB_PER_S)).whole.of[TS_LAUNCHES];
            assert_int_equal(launches, job.launches.count);
        }
        *victim = (uint8_t)rand_r(&seed);
        save(*state, bytes.data, bytes.length);
        *victim = before;
        if (read_job(path) && job.peak_allocated < TS_GIB(64))
            predict(scenario_of(TS_MIB(300), GB_PER_S));
    }
    assert_true(launches >= 39);
    free(bytes.data);
}

static void llama_is_predicted_near_its_bound(void **state)
{
    (void)state;
    assert_true(read_job(LLAMA));
    assert_in_range(ts_job_steps(&job), 5, 6);

    struct ts_prediction prediction = predict(scenario_of(TS_GIB(25), 50 * GB_PER_S));
    uint64_t overflow = job.peak_live - TS_GIB(25);

    assert_lawful(&prediction, 0);
    assert_in_range(prediction.step.of[TS_BOUND], overflow - TS_GIB(2), overflow);
    assert_in_range(prediction.step.of[TS_LOADED], overflow, overflow + TS_GIB(2));
}

/* Measured on H200s: see tests/data/README.md. A much better planner needs new figures. */
static void a_paged_run_predicts_what_was_measured_at_other_limits(void **state)
{
    const uint64_t measured[][3] = {/* GiB of HBM, ms, and MiB loaded in a step */
                                    {48, 952, 30925},
                                    {66, 523, 12530},
                                    {130, 413, 0}};

    (void)state;
    assert_true(read_job("tests/data/llama3b.trace"));
    for (size_t i = 2; i < job.marks.count; i++)
        assert_int_equal(job.marks.at[i] - job.marks.at[i - 1], 4781);
    assert_near(job.step_ns, TS_MS(749), 2);
    assert_near(job.link.alone[TS_INWARD], UINT64_C(55470000000), 3);
    for (size_t i = 0; i < COUNT(measured); i++) {
        struct ts_scenario scenario = scenario_of(TS_GIB(measured[i][0]), 0);

        scenario.link = ts_link_completed(job.link);

        struct ts_prediction prediction = predict(scenario);

        assert_lawful(&prediction, 0);
        assert_near(prediction.step.of[TS_ELAPSED], TS_MS(measured[i][1]), 15);
        assert_near(prediction.step.of[TS_LOADED], TS_MIB(measured[i][2]), 10);
    }
}

/* In so little HBM the optimizer waits for loads, which take the frames of dead pieces. */
static void a_real_job_does_not_map_pieces_only_to_drop_them_again(void **state)
{
    (void)state;
    assert_true(read_job("tests/data/llama3b.trace"));

    struct ts_scenario scenario = scenario_of(TS_GIB(30), 0);

    scenario.link = ts_link_completed(job.link);
    assert_true(predict(scenario).whole.of[TS_DROPPED] < TS_GIB(350));
}

/* ---- The commands ---- */

#define TIERSHIM(child, expected, ...)                              \
    do {                                                            \
        child_run(child, .argv = STRINGS("tiershim", __VA_ARGS__)); \
        child_assert_status(child, expected);                       \
    } while (0)

#define HOSTILE "<script>\"a'\n[rule x]\x1b[2J\xff=#;"

static void write_loop(struct child *child)
{
    start(TS_TRACE_FULL, HOSTILE);
    make_tensors(0, 64, 0);
    loop(8, 64, TS_MS(1));
    finish(child);
}

static void a_sweep_says_what_each_size_needs_and_repeats_itself(void **state)
{
    struct child *child = *state;

    write_loop(child);
    TIERSHIM(child, 0, "replay", path, "--sweep", "--json", "--link", "8");

    char *first = strdup(child->out);

    TIERSHIM(child, 0, "replay", "--link=8,8", "--json", "--sweep", path);
    assert_string_equal(child->out, first);
    free(first);
    output_parse(child);
    assert_non_null(strstr(output_text("/recorded/name"), "<script>\"a'\n[rule x]"));
    assert_int_equal(output_number("/settings/link_bytes_per_second/out"), 8 * GB_PER_S);
    assert_int_equal(output_number("/predictions/0/slow_needed_bytes"), 0);
    assert_in_range(output_length("/predictions"), 8, 16);
    for (size_t i = 2; i < output_length("/predictions"); i++) {
        uint64_t hbm = output_number("/predictions/%zu/hbm_bytes", i);

        assert_true(hbm + output_number("/predictions/%zu/slow_peak_bytes", i) >= TS_GIB(2));
        assert_true(hbm + output_number("/predictions/%zu/slow_needed_bytes", i) > TS_GIB(2));
        assert_int_equal(output_number("/predictions/%zu/step/bound_bytes", i), TS_GIB(2) - hbm);
    }

    TIERSHIM(child, 0, "replay", path, "--sizes", "1G,1536M", "--host-limit", "1G");
    child_assert_contains(child, child->out, "1 GiB  out of memory");
    child_assert_contains(child, child->out, "1.5 GiB  ");
    assert_null(strchr(child->out, '\x1b'));
}

static void the_phases_add_up_to_the_step(void **state)
{
    struct child *child = *state;
    uint64_t launches = 0;

    write_loop(child);
    TIERSHIM(child, 0, "replay", path, "--hbm-limit=1G", "--phases", "--json");
    output_parse(child);
    for (size_t i = 0; i < TS_SLICES; i++)
        launches += output_number("/predictions/0/phases/%zu/launches", i);
    assert_in_range(launches, 63, 65);
    TIERSHIM(child, 0, "replay", path, "--hbm-limit=1G", "--phases");
    child_assert_contains(child, child->out, "Link out");
}

static void what_cannot_be_replayed_is_refused_with_the_cause(void **state)
{
    struct child *child = *state;
    const char *const refusals[][3] = {
        {"--link", "fast", "'fast' is not a number of GB/s"},
        {"--link", "1,2,3,4", "at most three"},
        {"--sizes", "1G,,2G", "--sizes"},
        {"--mode", "observe", "moves nothing"},
        {"--host-limit", "50%", "not a percentage"},
        {"--device", "3", "no device 3"},
        {"--phases", "--sweep", "one size"},
        {"--json", LLAMA, "takes one trace"},
    };

    write_loop(child);
    for (size_t i = 0; i < COUNT(refusals); i++) {
        TIERSHIM(child, 2, "replay", path, refusals[i][0], refusals[i][1]);
        child_assert_contains(child, child->err, refusals[i][2]);
        assert_string_equal(child->out, "");
    }
    TIERSHIM(child, 2, "replay", "tests/data/format-1.json");
    child_assert_contains(child, child->err, "use the .trace file");
    TIERSHIM(child, 2, "replay", "tests/data");
    child_assert_contains(child, child->err, "not a folder");
    start(TS_TRACE_MOVES, "");
    finish(child);
    TIERSHIM(child, 2, "suggest", path);
    child_assert_contains(child, child->err, "--trace full");
}

static void a_cut_trace_says_so(void **state)
{
    struct child *child = *state;

    start(TS_TRACE_FULL, "");
    make_tensors(0, 64, 0);
    loop(16, 64, TS_MS(1));

    struct ts_bytes bytes = finish_in_memory();

    save(child, bytes.data, bytes.length * 2 / 3);
    free(bytes.data);
    TIERSHIM(child, 0, "replay", path, "--hbm-limit=1G");
    child_assert_contains(child, child->out, "Note: the trace is cut short");
    child_assert_contains(child, child->out, "Steady step");
}

/* The idle tensors have the size of the busy ones, so only their caller tells them apart. */
static void a_suggestion_is_a_policy_whatever_the_names_hold(void **state)
{
    struct child *child = *state;

    start(TS_TRACE_FULL, HOSTILE);
    RECORD(TS_RECORD_SITE, .site = {1, "alloc (libc10.so+0x10)\nModel.build (/job/model.py:3)"});
    RECORD(TS_RECORD_SITE, .site = {2, "alloc (libc10.so+0x10)\n=\"<script>' #[x]\r\x1b\xff "
                                       "(/job/\\a;\xe2\x80\xa8.py:9)\n[rule x]"});
    make_tensors(0, 64, 1);
    make_tensors(64, 32, 2);
    loop(8, 64, TS_MS(1));
    finish(child);
    TIERSHIM(child, 0, "suggest", path, "--hbm-limit=2200M");
    child_assert_contains(child, child->out, "\ncaller = *script*x*\n");
    child_assert_contains(child, child->out, "\nplace = host\n");
    assert_null(strpbrk(child->out, "\r\x1b\xff"));
    for (const char *line = child->out, *above = ""; *line;
         above = line, line = strchr(line, '\n') + 1)
        assert_true(strchr("#[\n", *line) || *above == '#' || strncmp(above, "min_size", 8) == 0);

    child_write_file(child, "tiershim.conf", child->out);
    TIERSHIM(child, 0, "check");
    TIERSHIM(child, 0, "replay", path, "--json");
    output_parse(child);
    assert_int_equal(output_number("/predictions/0/hbm_bytes"), TS_MIB(2200));
    assert_int_equal(output_number("/predictions/0/peak_bytes/host"), TS_GIB(1));
    assert_int_equal(output_number("/predictions/0/whole/evicted_bytes"), 0);
}

static void too_little_host_memory_gets_a_size_of_cxl(void **state)
{
    struct child *child = *state;

    write_loop(child);
    TIERSHIM(child, 0, "suggest", path, "--hbm-limit=1G", "--host-limit=512M");
    child_assert_contains(child, child->out, "\nspill = host, cxl\n");
    child_assert_contains(child, child->out, "\ncxl_limit = ");
    child_write_file(child, "tiershim.conf", child->out);
    TIERSHIM(child, 0, "replay", path, "--json");
    output_parse(child);
    assert_true(output_number("/predictions/0/peak_bytes/cxl") >= TS_MIB(512));
}

static int free_job(void **state)
{
    (void)state;
    ts_job_free(&job);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(the_recorded_waits_do_not_carry_over),
        PAGING_TEST(a_full_queue_is_not_the_hosts_work),
        PAGING_TEST(a_step_is_the_optimizers_whatever_the_batches_do),
        PAGING_TEST(a_job_without_a_rhythm_has_no_steps),
        cmocka_unit_test(the_link_is_measured_alone_and_both_ways),
        PAGING_TEST(a_loop_is_bound_by_its_overflow_or_by_its_device),
        PAGING_TEST(a_program_that_waits_for_mappings_works_beside_the_evictions),
        PAGING_TEST(writing_ahead_pays_if_the_last_use_reads_and_else_costs_little),
        PAGING_TEST(random_jobs_end_and_keep_the_laws),
        PAGING_TEST(a_trace_that_is_cut_or_damaged_anywhere_is_survived),
        cmocka_unit_test(llama_is_predicted_near_its_bound),
        cmocka_unit_test(a_paged_run_predicts_what_was_measured_at_other_limits),
        cmocka_unit_test(a_real_job_does_not_map_pieces_only_to_drop_them_again),
        PAGING_TEST(a_sweep_says_what_each_size_needs_and_repeats_itself),
        PAGING_TEST(the_phases_add_up_to_the_step),
        PAGING_TEST(what_cannot_be_replayed_is_refused_with_the_cause),
        PAGING_TEST(a_cut_trace_says_so),
        PAGING_TEST(a_suggestion_is_a_policy_whatever_the_names_hold),
        PAGING_TEST(too_little_host_memory_gets_a_size_of_cxl),
    };

    return cmocka_run_group_tests(tests, NULL, free_job);
}
