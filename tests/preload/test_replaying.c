/* The laws, replay and suggest, on what the real library does on the emulated device. */
#include "cli/model/laws.h"
#include "cli/trace_reader.h"
#include "tests/commands/output.h"
#include "tests/support/paging.h"

#include <stdio.h>
#include <string.h>

#define TRAIN(...) STRINGS("train_loop", "--layers=24", "--steps=6", __VA_ARGS__)
#define FULL "TIERSHIM_TRACE=full"

/* The next run removes the log folder. */
static char *keep_trace(const struct child *child, char kept[PATH_MAX])
{
    char path[PATH_MAX];

    assert_int_equal(child_log_files(child, ".trace", path), 1);
    assert_int_equal(rename(path, child_scratch_path(child, "kept.trace", kept)), 0);
    return kept;
}

static struct ts_findings judge(const char *path)
{
    struct ts_trace_reader *reader = ts_trace_open(path);
    struct ts_laws *laws = ts_laws_new();
    struct ts_trace_record record;

    while (ts_trace_read(reader, &record) == TS_READ_RECORD)
        ts_laws_see(laws, &record);

    struct ts_findings findings = ts_laws_judge(laws, NULL);

    ts_laws_free(laws);
    ts_trace_close(reader);
    return findings;
}

static void ask(struct child *child, const char *const *argv)
{
    child_run(child, .argv = argv);
    child_assert_status(child, 0);
}

PAGING_CASE(real_runs_keep_the_laws_and_can_be_replayed)
{
    const struct {
        const char *const *argv;
        const char *mode;
    } runs[] = {
        {STRINGS("train_loop", "--layers=12", "--steps=3", "--threads=2", "--side-stream"),
         "TIERSHIM_MODE=auto"},
        {STRINGS("train_loop", "--layers=12", "--steps=3", "--page=4"), "TIERSHIM_MODE=auto"},
        {STRINGS("train_loop", "--layers=12", "--steps=3", "--no-reports"), "TIERSHIM_MODE=page"},
        {STRINGS("train_loop", "--layers=12", "--steps=3"), "TIERSHIM_MODE=safe"},
    };
    char trace[PATH_MAX];

    for (size_t i = 0; i < COUNT(runs); i++) {
        run_paged(child, runs[i].argv, STRINGS(FULL, runs[i].mode));
        child_assert_status(child, 0);

        uint64_t loaded = child_moved(child, NULL, "hbm");
        struct ts_findings findings = judge(keep_trace(child, trace));

        for (unsigned law = 0; law < TS_LAW_COUNT; law++)
            if (findings.law[law].verdict > TS_LAW_HOLDS_IN_PART)
                fail_msg("run %zu: %s", i, findings.law[law].reason);
        assert_int_equal(findings.loaded_bytes, loaded);
        assert_true(findings.bound_bytes > 0);

        ask(child, STRINGS("tiershim", "replay", "--json", trace));
        output_parse(child);
        assert_true(output_number("/predictions/0/whole/bound_bytes") > 0);
        assert_string_equal(output_text("/predictions/0/laws/2"), "holds");
    }
}

/* Times mean nothing here, and what is read depends on them a little. */
PAGING_CASE(a_job_that_fitted_predicts_its_traffic_under_a_limit)
{
    char trace[PATH_MAX];

    run_paged(child, TRAIN("--segment=8"), STRINGS(FULL, "TSEMU_HBM=1G"));
    ask(child,
        STRINGS("tiershim", "replay", "--json", "--hbm-limit=140M", keep_trace(child, trace)));
    output_parse(child);
    assert_in_range(output_number("/recorded/steps"), 5, 6);

    uint64_t predicted = output_number("/predictions/0/whole/evicted_bytes");

    run_paged(child, TRAIN("--segment=8"), STRINGS("TIERSHIM_HBM_LIMIT=140M", "TSEMU_HBM=1G"));
    child_assert_status(child, 0);
    assert_in_range(child_moved(child, "hbm", NULL), predicted * 2 / 3, predicted * 3 / 2);
    assert_true(predicted > TS_MIB(100));
}

PAGING_CASE(evictions_without_a_copy_keep_the_laws_and_are_predicted)
{
    char trace[PATH_MAX];

    run_right(child, STRINGS("unchanged", "reading", "30"), STRINGS(FULL, "TSEMU_HBM=32M"));

    uint64_t unchanged = child_log_number(child, "/tiers/host/unchanged/bytes");
    struct ts_findings findings = judge(keep_trace(child, trace));

    assert_int_equal(findings.law[0].verdict, TS_LAW_HOLDS);
    assert_int_equal(findings.law[3].verdict, TS_LAW_HOLDS);

    ask(child, STRINGS("tiershim", "report", "--json", trace));
    output_parse(child);
    assert_int_equal(output_number("/tiers/host/unchanged/bytes"), unchanged);

    ask(child, STRINGS("tiershim", "replay", "--json", trace));
    output_parse(child);
    assert_true(output_number("/predictions/0/whole/unchanged_bytes") >
                output_number("/predictions/0/whole/evicted_bytes"));
    assert_string_equal(output_text("/predictions/0/laws/3"), "holds");

    ask(child, STRINGS("tiershim", "replay", "--json", "--skip-unchanged=0", trace));
    output_parse(child);
    assert_int_equal(output_number("/predictions/0/whole/unchanged_bytes"), 0);
}

PAGING_CASE(writing_ahead_keeps_the_laws_and_is_reported)
{
    char trace[PATH_MAX];

    run_right(child, STRINGS("ahead", "reads_last", "8"), STRINGS(FULL));

    uint64_t ahead = child_log_number(child, "/tiers/host/written_ahead/bytes");
    uint64_t loaded = child_moved(child, NULL, "hbm");
    struct ts_findings findings = judge(keep_trace(child, trace));

    assert_int_equal(findings.law[0].verdict, TS_LAW_HOLDS);
    assert_int_equal(findings.law[3].verdict, TS_LAW_HOLDS);
    assert_int_equal(findings.loaded_bytes, loaded);

    ask(child, STRINGS("tiershim", "report", "--json", trace));
    output_parse(child);
    assert_int_equal(output_number("/tiers/host/written_ahead/bytes"), ahead);
    ask(child, STRINGS("tiershim", "report", trace));
    child_assert_contains(child, child->out, "of the moves to host was written ahead");
}

/* Leaves it as the child's policy. */
static void take_suggestion(struct child *child, const char *line)
{
    char trace[PATH_MAX];

    ask(child, STRINGS("tiershim", "suggest", keep_trace(child, trace)));
    child_assert_contains(child, child->out, line);
    child_write_file(child, "tiershim.conf", child->out);
    ask(child, STRINGS("tiershim", "check"));
}

PAGING_CASE(a_suggested_rule_lets_the_rest_fit)
{
    const char *const *argv = STRINGS("idle", "beside_a_loop");

    run_right(child, argv, STRINGS(FULL));
    assert_true(child_moved(child, "hbm", "host") > 0);
    take_suggestion(child, "\nmax_size = 30M\n");
    run_right(child, argv, NULL);
    assert_int_equal(child_moved(child, NULL, NULL), 0);
    assert_int_equal(child_tier_peak(child, "host"), TS_MIB(30));
}

PAGING_CASE(a_program_without_tensors_is_told_to_page)
{
    const char *const *argv = STRINGS("idle", "phases_of_blocks");

    run_right(child, argv, STRINGS(FULL));
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
    take_suggestion(child, "\nmode = page\n");
    run_right(child, argv, NULL);
    assert_int_equal(child_log_number(child, "/in_place/bytes"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(real_runs_keep_the_laws_and_can_be_replayed),
        PAGING_TEST(a_job_that_fitted_predicts_its_traffic_under_a_limit),
        PAGING_TEST(evictions_without_a_copy_keep_the_laws_and_are_predicted),
        PAGING_TEST(writing_ahead_keeps_the_laws_and_is_reported),
        PAGING_TEST(a_suggested_rule_lets_the_rest_fit),
        PAGING_TEST(a_program_without_tensors_is_told_to_page),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
