/* The recorder as the shim drives it: its settings, its files, and processes that end badly. */
#include "cli/trace_reader.h"
#include "shim/message.h"
#include "shim/recorder.h"
#include "shim/recorder_sites.h"
#include "shim/survey.h"
#include "shim/thread.h"
#include "tests/support/child.h"
#include "tests/support/in_process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK ((struct ts_span){TS_GIB(1), TS_MIB(64)})

static struct child *folder; /* only its scratch and log folders are used */
static struct ts_config config;

static int setup(void **state)
{
    child_setup(state);
    folder = *state;
    config = (struct ts_config){
        .log_dir = folder->log_dir, .trace = TS_TRACE_MOVES, .trace_limit = TS_MIB(64)};
    ts_message_set_level(TS_LEVEL_QUIET);
    return 0;
}

static int teardown(void **state)
{
    ts_message_set_level(TS_LEVEL_QUIET);
    ts_recorder_finish();
    return child_teardown(state);
}

static void listen_to_stderr(void)
{
    ts_message_set_level(TS_LEVEL_WARN);
    stderr_capture_begin();
}

/* The only match of a pattern in the log folder, or "". Fit for forked children. */
static const char *log_file(const char *pattern)
{
    static char path[2 * PATH_MAX];
    glob_t found;

    snprintf(path, sizeof path, "%s/%s", folder->log_dir, pattern);
    bool is_one = glob(path, 0, NULL, &found) == 0 && found.gl_pathc == 1;
    snprintf(path, sizeof path, "%s", is_one ? found.gl_pathv[0] : "");
    globfree(&found);
    return path;
}

/* A value of the summary as it is now, as JSON text, or "absent". Fit for forked children. */
static const char *field(const char *pointer)
{
    static char text[4096];
    struct json_object *log = json_object_from_file(log_file("*.json")), *value;
    int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;

    snprintf(text, sizeof text, "%s",
             log && json_pointer_get(log, pointer, &value) == 0
                 ? json_object_to_json_string_ext(value, style)
                 : "absent");
    json_object_put(log);
    return text;
}
#define assert_field(pointer, expected) assert_string_equal(field(pointer), expected)

/* The bound only keeps a broken recorder from hanging the test. */
static bool await_field(const char *pointer, const char *expected)
{
    for (int tries = 0; tries < 12000; tries++, usleep(5000))
        if (strcmp(field(pointer), expected) == 0)
            return true;
    return false;
}

struct contents {
    enum ts_read_result result;
    enum ts_trace_end end;
    size_t count[TS_RECORD_STAYED + 1], total;
};

static struct contents read_trace(void)
{
    struct ts_trace_reader *reader = ts_trace_open(log_file("*.trace"));
    struct contents contents = {0};
    struct ts_trace_record record;

    while ((contents.result = ts_trace_read(reader, &record)) == TS_READ_RECORD) {
        contents.count[record.type]++;
        contents.total++;
        if (record.type == TS_RECORD_END)
            contents.end = record.end;
    }
    ts_trace_close(reader);
    return contents;
}

static uint64_t file_size(const char *path)
{
    struct stat status;

    assert_int_equal(stat(path, &status), 0);
    return (uint64_t)status.st_size;
}

static void copy_in(unsigned times)
{
    while (times--)
        ts_record_copy(0, TS_TIER_CPU, TS_TIER_HBM, 10);
}

static void evict(void)
{
    ts_record_move(0, TS_TIER_HBM, TS_TIER_HOST, BLOCK, ts_now());
}

static void record_one_of_each(const char *rule)
{
    struct ts_device_facts facts = {.name = "GPU \"\xff\"", .total_bytes = 900, .numa_node = 1};

    ts_record_device(2, 2, "cuda", &facts, 800);
    ts_record_device(2, 2, "cuda", &facts, 700);
    ts_record_allocation(2, (struct ts_span){4096, 300}, TS_TIER_HBM, TS_ROUTE_PLAIN, true, rule);
    ts_record_allocation(2, (struct ts_span){8192, 50}, TS_TIER_HBM, TS_ROUTE_MAPPED, false, NULL);
    ts_record_held(TS_TIER_HBM, 350);
    ts_record_held(TS_TIER_HBM, -300);
    ts_record_pinned(TS_TIER_HOST, 1000);
    ts_record_pinned(TS_TIER_HOST, -400);
    copy_in(2);
    evict();
    ts_record_drop(2, (struct ts_span){4096, 7});
    ts_record_in_place(2, (struct ts_span){4096, 8});
    ts_record_wait(2, ts_now() - TS_MS(1500));
    ts_record_work(2, NULL, true, &BLOCK, 1);
    ts_record_work(2, NULL, true, NULL, 0);
    ts_record_work(2, &facts, false, &BLOCK, 1);
    ts_record_tensor(2, 4096, 100);
    ts_record_free(2, (struct ts_span){4096, 300});
}

static void the_summary_counts_each_kind_of_record(void **state)
{
    char first[] = "a\nb", second[] = "a\nb";
    struct ts_rule rules[] = {{.name = first}, {.name = second}};

    (void)state;
    config.rules = (struct ts_rules){.rule = rules, .count = 2};
    ts_recorder_start(&config);
    record_one_of_each(second);
    ts_recorder_finish();

    assert_field("/format", "1");
    assert_field("/exited", "true");
    assert_field("/spilled", "true");
    assert_field("/devices",
                 "[{\"device\":2,\"vendor\":\"cuda\",\"name\":\"GPU \\\"\xef\xbf\xbd\\\"\","
                 "\"numa_node\":1,\"total_bytes\":900,\"limit_bytes\":700}]");
    assert_field("/tiers/hbm/allocations", "2");
    assert_field("/tiers/hbm/peak_bytes", "350");
    assert_field("/tiers/hbm/held_bytes", "50");
    assert_field("/tiers/host/pinned_peak_bytes", "1000");
    assert_field("/tiers/host/pinned_bytes", "600");
    assert_field("/copies", "[{\"from\":\"cpu\",\"to\":\"hbm\",\"calls\":2,\"bytes\":20}]");
    assert_field("/moves", "[{\"from\":\"hbm\",\"to\":\"host\",\"calls\":1,\"bytes\":67108864}]");
    assert_field("/drops/bytes", "7");
    assert_field("/in_place/bytes", "8");
    assert_field("/waits/count", "1");
    assert_true(strtod(field("/waits/seconds"), NULL) >= 1.5);
    assert_field("/launches", "2");
    assert_field("/other_work", "1");
    assert_field("/managed/bytes", "300");
    assert_field("/frees/bytes", "300");
    assert_field("/untiered", "[{\"route\":\"mapped\",\"allocations\":1,\"bytes\":50}]");
    assert_field("/routes", "[{\"route\":\"plain\",\"allocations\":1,\"bytes\":300},"
                            "{\"route\":\"mapped\",\"allocations\":1,\"bytes\":50}]");
    assert_field("/rules/0/allocations", "0");
    assert_field("/rules/1", "{\"name\":\"a\\nb\",\"allocations\":1,\"bytes\":300}");
    assert_int_equal(child_log_number(folder, "/process/pid"), getpid());
    assert_text_has(field("/process/command/0"), "test_recorder");
    assert_field("/trace/state", "\"complete\"");
    assert_int_equal(child_log_number(folder, "/trace/bytes"), file_size(log_file("*.trace")));
    assert_int_equal(child_log_files(folder, ".tmp", NULL), 0);
}

static void record_at(enum ts_trace_level level)
{
    config.trace = level;
    ts_recorder_start(&config);
    assert_int_equal(ts_recording_fully(), level == TS_TRACE_FULL);
    record_one_of_each(NULL);
    ts_recorder_finish();
    assert_false(ts_recording_fully());
    assert_field("/launches", "2");
}

static void trace_off_leaves_only_the_summary(void **state)
{
    (void)state;
    record_at(TS_TRACE_OFF);
    assert_string_equal(log_file("*.trace"), "");
    assert_field("/trace/state", "\"off\"");
}

static void trace_moves_leaves_out_launches_and_tensors(void **state)
{
    (void)state;
    record_at(TS_TRACE_MOVES);
    struct contents trace = read_trace();
    assert_int_equal(trace.result, TS_READ_END);
    assert_int_equal(trace.count[TS_RECORD_WORK] + trace.count[TS_RECORD_TENSOR], 0);
    assert_int_equal(trace.total, 17);
}

static void trace_full_has_every_type_of_record(void **state)
{
    (void)state;
    record_at(TS_TRACE_FULL);
    struct contents trace = read_trace();
    for (int type = TS_RECORD_START; type <= TS_RECORD_TENSOR; type++)
        assert_int_not_equal(trace.count[type], 0);
    assert_int_equal(trace.total, 21);
}

static void records_outside_a_run_are_ignored(void **state)
{
    (void)state;
    record_one_of_each(NULL);
    ts_recorder_start(&config);
    ts_recorder_finish();
    record_one_of_each(NULL);
    ts_recorder_finish();
    assert_field("/copies", "[]");
    assert_field("/launches", "0");
    assert_int_equal(read_trace().total, 2);
}

static void the_folder_is_expanded_created_and_fixed_at_the_start(void **state)
{
    char name[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    int origin = open(".", O_PATH);

    (void)state;
    config.log_dir = "deep/%q{TEST_RUN}/%p/";
    setenv("TEST_RUN", "run 1", 1);
    snprintf(name, sizeof name, "deep/run 1/%d", getpid());
    child_scratch_path(folder, name, folder->log_dir);

    assert_int_equal(chdir(folder->scratch), 0);
    ts_recorder_start(&config);
    assert_int_equal(fchdir(origin), 0);
    close(origin);
    copy_in(1);
    ts_recorder_finish();

    assert_field("/copies/0/calls", "1");
    gethostname(host, sizeof host - 1);
    snprintf(name, sizeof name, "%s-2???????T??????.???Z-%d.trace", host, getpid());
    assert_string_not_equal(log_file(name), "");
}

static void expect_no_sign_of(enum ts_log_when when, void (*run)(void))
{
    config.log_when = when;
    listen_to_stderr();
    ts_recorder_start(&config);
    run();
    ts_recorder_finish();
    assert_string_equal(stderr_capture_end(), "");
    assert_int_not_equal(access(folder->log_dir, F_OK), 0);
}

static void stay_in_hbm(void)
{
    ts_record_allocation(0, BLOCK, TS_TIER_HBM, TS_ROUTE_PLAIN, true, NULL);
    ts_record_allocation(0, BLOCK, TS_TIER_GDR, TS_ROUTE_PLAIN, true, NULL);
    ts_record_copy(0, TS_TIER_HBM, TS_TIER_CPU, 10);
    ts_record_pinned(TS_TIER_HOST, 10);
    ts_record_drop(0, BLOCK);
    copy_in(1000);
}

static size_t count_threads(void)
{
    glob_t found;

    assert_int_equal(glob("/proc/self/task/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t threads_before;

static void spill_and_read_the_counters(void)
{
    struct ts_counters counters;

    record_one_of_each(NULL);
    assert_true(ts_recorder_read(&counters));
    assert_int_equal(counters.moves[TS_TIER_HBM][TS_TIER_HOST].bytes, BLOCK.bytes);
    assert_int_equal(counters.tiers[TS_TIER_HBM].held.peak, 350);
    assert_int_equal(counters.launches, 2);
    assert_false(ts_recording_fully());
    assert_true(count_threads() <= threads_before);
}

static void log_when_never_only_counts(void **state)
{
    struct ts_counters counters;

    (void)state;
    config.trace = TS_TRACE_FULL;
    threads_before = count_threads();
    expect_no_sign_of(TS_LOG_NEVER, spill_and_read_the_counters);
    assert_false(ts_recorder_read(&counters));
}

static void log_when_spill_leaves_nothing_for_a_job_that_fits(void **state)
{
    (void)state;
    config.trace_limit = 500; /* not even the warning about that */
    expect_no_sign_of(TS_LOG_ON_SPILL, stay_in_hbm);
}

static void log_when_spill_has_what_came_before_the_spill(void **state)
{
    (void)state;
    config.log_when = TS_LOG_ON_SPILL;
    ts_recorder_start(&config);
    stay_in_hbm();
    evict();
    assert_true(await_field("/moves/0/calls", "1"));
    assert_int_equal(read_trace().count[TS_RECORD_COPY], 1001);
}

static void log_when_spill_counts_placement_outside_hbm(void **state)
{
    (void)state;
    config.log_when = TS_LOG_ON_SPILL;
    ts_recorder_start(&config);
    ts_record_allocation(0, BLOCK, TS_TIER_HOST, TS_ROUTE_PLAIN, true, NULL);
    ts_recorder_finish();
    assert_field("/tiers/host/allocations", "1");
}

static void exit_lines_name_the_logs(void **state)
{
    (void)state;
    listen_to_stderr();
    ts_recorder_start(&config);
    evict();
    ts_recorder_finish();
    ts_recorder_finish();
    const char *said = stderr_capture_end();
    assert_int_equal(count_occurrences(said, "moved 64 MiB from hbm to host"), 1);
    assert_text_has(said, log_file("*.json"));
}

static const char *finish_aloud(void)
{
    listen_to_stderr();
    ts_recorder_finish();
    return stderr_capture_end();
}

static void the_logs_say_what_is_not_registered_for_rdma(void **state)
{
    (void)state;
    ts_recorder_start(&config);
    ts_record_held(TS_TIER_GDR, TS_MIB(14));
    ts_record_rdma(TS_TIER_GDR, TS_MIB(2), false, "peer-memory", "no adapter");
    ts_record_rdma(TS_TIER_GDR, TS_MIB(4), false, "dma-buf", "the BAR is full");
    ts_record_rdma(TS_TIER_GDR, TS_MIB(8), true, "dma-buf", NULL);
    ts_record_rdma(TS_TIER_GDR_HOST, 100, true, "host", "");

    const char *said = finish_aloud();
    assert_text_has(said, "6 MiB of the 14 MiB prepared in gdr was not registered for RDMA: "
                          "the BAR is full\n");
    assert_text_has(said, "in hbm, 14 MiB in gdr)");
    assert_int_equal(count_occurrences(said, "\n"), 2);
    assert_field("/tiers/gdr/prepared", "{\"ranges\":3,\"bytes\":14680064}");
    assert_field("/tiers/gdr/registered", "{\"ranges\":1,\"bytes\":8388608}");
    assert_field("/tiers/gdr/routes/1", "{\"route\":\"dma-buf\",\"ranges\":2,\"bytes\":12582912}");
    assert_field("/tiers/gdr/why_not_registered", "\"the BAR is full\"");
    assert_field("/tiers/gdr-host/registered/bytes", "100");
    assert_field("/tiers/gdr-host/why_not_registered", "null");
}

static const struct ts_memory_source card = {.name = "/dev/dax0.0",
                                             .kind = TS_MEMORY_CXL,
                                             .total_bytes = 500,
                                             .bandwidth_mib = 2,
                                             .is_chosen = true};

/* Returns the exit lines of a run that has `card` and `other`, and holds `bytes` in the tier. */
static const char *run_with_source(struct ts_memory_source other, const char *kind, int64_t bytes)
{
    other.is_chosen = true;
    ts_recorder_start(&config);
    ts_record_source(&card, "cxl");
    ts_record_source(&other, kind);
    ts_record_held(TS_TIER_CXL, bytes);
    return finish_aloud();
}

static void the_logs_say_what_the_cxl_tier_is_made_of(void **state)
{
    struct ts_memory_source node = {.name = "node 1", .problem = {"it is movable"}};

    (void)state;
    assert_null(strstr(run_with_source(node, "dram", 1), "CXL"));
    assert_field("/tiers/cxl/sources",
                 "[{\"name\":\"/dev/dax0.0\",\"kind\":\"cxl\",\"is_cxl\":true,\"total_bytes\":500,"
                 "\"bandwidth\":2097152,\"usable\":true,\"problem\":null},"
                 "{\"name\":\"node 1\",\"kind\":\"dram\",\"is_cxl\":false,\"total_bytes\":0,"
                 "\"bandwidth\":null,\"usable\":false,\"problem\":\"it is movable\"}]");
    node.problem.text[0] = '\0';
    assert_null(strstr(run_with_source(node, "dram", 0), "CXL"));
    assert_text_has(run_with_source(node, "dram", 1),
                    "part of the cxl tier is not CXL: node 1 (dram)\n");
    node.kind = TS_MEMORY_UNKNOWN;
    assert_text_has(run_with_source(node, "unknown", 1), "is not known to be CXL: node 1");
}

static void allocate_from(const char *frames, uint64_t bytes)
{
    ts_record_site(frames);
    ts_record_allocation(0, (struct ts_span){0, bytes}, TS_TIER_HBM, TS_ROUTE_PLAIN, true, NULL);
}

static void a_site_is_traced_once_and_lasts_for_one_allocation(void **state)
{
    (void)state;
    ts_recorder_start(&config);
    allocate_from("a \"b\"\n\xff", 1);
    allocate_from("a \"b\"\n\xff", 2);
    ts_record_allocation(0, BLOCK, TS_TIER_HBM, TS_ROUTE_PLAIN, true, NULL);
    ts_record_site("where an allocation failed");
    allocate_from(NULL, 8);
    ts_recorder_finish();
    assert_field("/sites/0/frames", "[\"a \\\"b\\\"\",\"\xef\xbf\xbd\"]");
    assert_field("/sites/0/bytes", "3");
    assert_field("/sites/1", "absent");
    assert_field("/without_site/allocations", "2");
    assert_int_equal(read_trace().count[TS_RECORD_SITE], 2);
}

static void sites_are_bounded_and_the_summary_has_the_largest(void **state)
{
    enum { STEP = 1001, LAST = TS_RANKED_SITES - 1, REST = TS_MAX_SITES - TS_RANKED_SITES };
    char frames[16], last[32];

    (void)state;
    ts_recorder_start(&config);
    /* Each size from 1 to TS_MAX_SITES once, in no order, and then some that find no room. */
    for (unsigned i = 0; i < TS_MAX_SITES + 5; i++) {
        snprintf(frames, sizeof frames, "%u", i);
        allocate_from(frames, i * STEP % TS_MAX_SITES + 1);
    }
    ts_recorder_finish();
    snprintf(last, sizeof last, "/sites/%d/bytes", LAST);
    assert_int_equal(child_log_number(folder, "/sites/0/bytes"), TS_MAX_SITES);
    assert_int_equal(child_log_number(folder, last), TS_MAX_SITES - LAST);
    assert_int_equal(child_log_number(folder, "/other_sites/allocations"), REST);
    assert_int_equal(child_log_number(folder, "/other_sites/bytes"), REST * (REST + 1) / 2);
    assert_field("/without_site/allocations", "5");
    assert_int_equal(read_trace().count[TS_RECORD_SITE], TS_MAX_SITES);
}

static void quiet_silences_the_exit_lines_and_keeps_the_files(void **state)
{
    (void)state;
    stderr_capture_begin();
    ts_recorder_start(&config);
    evict();
    ts_recorder_finish();
    assert_string_equal(stderr_capture_end(), "");
    assert_field("/moves/0/calls", "1");
}

static void past_its_limit_the_trace_stops_and_the_counters_go_on(void **state)
{
    (void)state;
    config.trace = TS_TRACE_FULL;
    config.trace_limit = TS_KIB(1);
    listen_to_stderr();
    ts_recorder_start(&config);
    copy_in(5000);
    bool still_full = ts_recording_fully();
    bool published = await_field("/trace/state", "\"limit\"");
    copy_in(5000);
    ts_recorder_finish();
    assert_int_equal(count_occurrences(stderr_capture_end(), "TIERSHIM_TRACE_LIMIT"), 1);

    assert_true(published && !still_full);
    assert_field("/copies/0/calls", "10000");
    assert_field("/trace/truncated", "true");
    assert_in_range(file_size(log_file("*.trace")), 990, 1024);
    assert_int_equal(read_trace().end, TS_END_LIMIT);
}

static void an_unwritable_folder_gets_one_warning_and_is_tried_again(void **state)
{
    (void)state;
    put_file(folder->log_dir, "", 0);
    listen_to_stderr();
    errno = EDOM;
    ts_recorder_start(&config);
    copy_in(1);
    ts_recorder_finish();
    int error = errno;
    const char *said = stderr_capture_end();
    assert_int_equal(error, EDOM);
    assert_int_equal(count_occurrences(said, "Not a directory"), 1);
    assert_int_equal(count_occurrences(said, "\n"), 2);
    assert_text_has(said, "the logs could not be written");

    ts_message_set_level(TS_LEVEL_QUIET);
    ts_recorder_start(&config);
    assert_int_equal(unlink(folder->log_dir), 0);
    copy_in(3);
    ts_recorder_finish();
    assert_field("/copies/0/calls", "3");
    assert_field("/trace/state", "\"write-error\"");
}

/* A file size limit stands in for a full disk, and adds a signal that must not end the program. */
static int outgrow_the_disk(void *unused)
{
    (void)unused;
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){8192, 8192}) != 0)
        return 1;
    ts_recorder_start(&config);
    copy_in(5000);
    ts_recorder_finish();
    return 0;
}

static void a_full_disk_cuts_the_trace_and_the_program_goes_on(void **state)
{
    (void)state;
    listen_to_stderr();
    int status = run_forked(outgrow_the_disk, NULL);
    assert_int_equal(count_occurrences(stderr_capture_end(), "cannot write logs"), 1);
    assert_int_equal(status, 0);

    struct contents trace = read_trace();
    assert_int_equal(trace.result, TS_READ_CUT);
    assert_in_range(trace.count[TS_RECORD_COPY], 500, 4999);
    assert_field("/copies/0/calls", "5000");
    assert_field("/trace/state", "\"write-error\"");
    assert_field("/trace/bytes", "8192");
}

static int leave_at_once(void *unused)
{
    (void)unused;
    ts_recorder_start(&config);
    return 0;
}

static void the_shortest_life_leaves_both_files(void **state)
{
    (void)state;
    assert_int_equal(run_forked(leave_at_once, NULL), 0);
    assert_field("/exited", "false");
    assert_int_equal(read_trace().count[TS_RECORD_START], 1);
}

static int work_until_killed(void *unused)
{
    (void)unused;
    ts_recorder_start(&config);
    copy_in(100);
    if (!await_field("/copies/0/calls", "100"))
        return 1;
    /* Counted without a record, and must wake the thread all the same. */
    ts_record_work(0, NULL, true, NULL, 0);
    if (!await_field("/launches", "1"))
        return 2;
    return raise(SIGKILL);
}

static void a_killed_process_leaves_current_files(void **state)
{
    (void)state;
    assert_int_equal(run_forked(work_until_killed, NULL), 128 + SIGKILL);
    assert_field("/exited", "false");
    assert_field("/trace/state", "\"recording\"");

    struct contents trace = read_trace();
    assert_int_equal(trace.result, TS_READ_CUT);
    assert_int_equal(trace.count[TS_RECORD_COPY], 100);
}

static int reuse_every_descriptor(void *path)
{
    enum { DESCRIPTORS = 64 };

    ts_recorder_start(&config);
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        close(descriptor);
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        if (open(path, O_WRONLY) != descriptor)
            return 1;
    copy_in(100);
    ts_recorder_finish();
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        if (close(descriptor) != 0)
            return 2;
    return 0;
}

static void a_program_that_closes_all_descriptors_keeps_its_files_clean(void **state)
{
    char path[PATH_MAX];

    (void)state;
    put_file(child_scratch_path(folder, "the program's", path), "", 0);
    assert_int_equal(run_forked(reuse_every_descriptor, path), 0);
    assert_int_equal(file_size(path), 0);
    assert_int_equal(read_trace().count[TS_RECORD_COPY], 100);
}

enum { THREADS = 4, ROUNDS = 5000 };

static void *record_rounds(void *unused)
{
    for (uint64_t i = 0; i < ROUNDS; i++) {
        ts_record_held(TS_TIER_HBM, 8);
        ts_record_work(0, &i, true, &(struct ts_span){i * 512, 0}, 1);
        ts_record_tensor(0, i * 512, 512);
        evict();
        ts_record_held(TS_TIER_HBM, -8);
    }
    return unused;
}

static void record_on_threads(void (*meanwhile)(void))
{
    pthread_t threads[THREADS];

    config.trace = TS_TRACE_FULL;
    ts_recorder_start(&config);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_rounds, NULL), 0);
    meanwhile();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ts_recorder_finish();
}

static int record_as_a_forked_child(void *unused)
{
    (void)unused;
    ts_recorder_forget();
    record_one_of_each(NULL);
    ts_recorder_finish();
    return ts_recording_fully();
}

/* Some of the children are born while another thread holds the recorder's lock. */
static void fork_children(void)
{
    for (int i = 0; i < 10; i++)
        assert_int_equal(run_forked(record_as_a_forked_child, NULL), 0);
    assert_field("/exited", "false");
}

static void threads_lose_nothing_and_forked_children_add_nothing(void **state)
{
    (void)state;
    record_on_threads(fork_children);
    assert_int_equal(child_log_number(folder, "/launches"), THREADS * ROUNDS);
    assert_int_equal(child_moved(folder, "hbm", "host"), BLOCK.bytes * THREADS * ROUNDS);
    assert_in_range(child_tier_peak(folder, "hbm"), 8, 8 * THREADS);
    assert_field("/tiers/hbm/held_bytes", "0");
    assert_field("/copies", "[]");

    struct contents trace = read_trace();
    assert_int_equal(trace.result, TS_READ_END);
    assert_int_equal(trace.total, 5 * THREADS * ROUNDS + 2);
}

static void threads_may_go_on_recording_through_the_exit(void **state)
{
    (void)state;
    record_on_threads(ts_recorder_finish);

    struct contents trace = read_trace();
    assert_int_equal(trace.result, TS_READ_END);
    assert_int_equal(child_moved(folder, NULL, NULL), trace.count[TS_RECORD_MOVE] * BLOCK.bytes);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_summary_counts_each_kind_of_record),
        TEST(trace_off_leaves_only_the_summary),
        TEST(trace_moves_leaves_out_launches_and_tensors),
        TEST(trace_full_has_every_type_of_record),
        TEST(records_outside_a_run_are_ignored),
        TEST(the_folder_is_expanded_created_and_fixed_at_the_start),
        TEST(log_when_never_only_counts),
        TEST(log_when_spill_leaves_nothing_for_a_job_that_fits),
        TEST(log_when_spill_has_what_came_before_the_spill),
        TEST(log_when_spill_counts_placement_outside_hbm),
        TEST(exit_lines_name_the_logs),
        TEST(the_logs_say_what_is_not_registered_for_rdma),
        TEST(the_logs_say_what_the_cxl_tier_is_made_of),
        TEST(a_site_is_traced_once_and_lasts_for_one_allocation),
        TEST(sites_are_bounded_and_the_summary_has_the_largest),
        TEST(quiet_silences_the_exit_lines_and_keeps_the_files),
        TEST(past_its_limit_the_trace_stops_and_the_counters_go_on),
        TEST(an_unwritable_folder_gets_one_warning_and_is_tried_again),
        TEST(a_full_disk_cuts_the_trace_and_the_program_goes_on),
        TEST(the_shortest_life_leaves_both_files),
        TEST(a_killed_process_leaves_current_files),
        TEST(a_program_that_closes_all_descriptors_keeps_its_files_clean),
        TEST(threads_lose_nothing_and_forked_children_add_nothing),
        TEST(threads_may_go_on_recording_through_the_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
