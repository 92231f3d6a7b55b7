/* What a trace holds for the sake of `tiershim replay`. */
#include "cli/trace_reader.h"
#include "tests/support/paging.h"

#define TRAIN(...) STRINGS("train_loop", "--layers", "12", "--steps", "2", __VA_ARGS__)

struct tally {
    uint64_t count[TS_RECORD_STAYED + 1];
    uint64_t followed, finished, room, tensors_in_blocks;
};

static struct tally tally_trace(const struct child *child)
{
    char path[PATH_MAX];
    struct tally tally = {0};
    struct ts_trace_record record;
    struct ts_span latest_block = {0};

    assert_int_equal(child_log_files(child, ".trace", path), 1);

    struct ts_trace_reader *reader = ts_trace_open(path);

    while (ts_trace_read(reader, &record) == TS_READ_RECORD) {
        tally.count[record.type]++;
        tally.followed += record.type == TS_RECORD_WORK && record.work.is_followed;
        tally.finished += record.type == TS_RECORD_FINISHED ? record.finished : 0;
        tally.room += record.type == TS_RECORD_ROOM ? record.span.bytes : 0;
        if (record.type == TS_RECORD_BLOCK && record.change > 0)
            latest_block = record.span;
        tally.tensors_in_blocks += record.type == TS_RECORD_TENSOR &&
                                   record.span.address - latest_block.address < latest_block.bytes;
        assert_true(tally.finished <= tally.followed);
    }
    assert_int_equal(ts_trace_read(reader, &record), TS_READ_END);
    ts_trace_close(reader);
    return tally;
}

PAGING_CASE(a_full_trace_follows_the_device_whether_or_not_it_spills)
{
    static const char *const sizes[] = {"TSEMU_HBM=64M", "TSEMU_HBM=1G"};

    for (size_t i = 0; i < COUNT(sizes); i++) {
        run_right(child, TRAIN("--side-stream"), STRINGS("TIERSHIM_TRACE=full", sizes[i]));

        struct tally tally = tally_trace(child);

        assert_int_equal(tally.followed, tally.count[TS_RECORD_WORK]);
        /* The fence behind the last blocking copy may be pending at exit. */
        assert_in_range(tally.finished, tally.followed - 1, tally.followed);
        assert_true(tally.count[TS_RECORD_SYNC] > 0);
        assert_int_equal(tally.count[TS_RECORD_ROOM], i == 0);
        assert_int_equal(tally.count[TS_RECORD_BLOCK], 0);
        if (i == 0)
            assert_in_range(tally.room, TS_MIB(56), TS_MIB(64));
    }
}

PAGING_CASE(the_default_level_adds_no_event)
{
    run_right(child, TRAIN("--ragged"), STRINGS("TSEMU_HBM=1G"));

    struct tally tally = tally_trace(child);

    assert_int_equal(tally.count[TS_RECORD_FINISHED] + tally.count[TS_RECORD_SYNC], 0);
    assert_int_equal(child_emulator_calls(child, "cuEventRecord"), 0);
}

PAGING_CASE(mappings_are_traced_under_their_addresses)
{
    run_right(child, TRAIN("--page=4"), STRINGS("TIERSHIM_TRACE=full"));
    assert_true(tally_trace(child).tensors_in_blocks > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(a_full_trace_follows_the_device_whether_or_not_it_spills),
        PAGING_TEST(the_default_level_adds_no_event),
        PAGING_TEST(mappings_are_traced_under_their_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
