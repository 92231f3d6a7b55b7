/* The order of work: streams, events, and capture. */
#include "tests/emu/fixture.h"

static CUstream blocking, first, second; /* the last two are non-blocking */
static CUevent event;
static CUdeviceptr word;

static int start(void **state)
{
    fixture_start(state);
    blocking = new_stream(0);
    first = new_stream(CU_STREAM_NON_BLOCKING);
    second = new_stream(CU_STREAM_NON_BLOCKING);
    event = new_event();
    word = new_memory(16);
    /* A driver may need an idle device for a kernel's first launch. */
    launch_store(NULL, word, 0);
    return cuCtxSynchronize();
}

/* With the gate shut, whatever is on `stream` by now must be waiting for it. */
static void assert_held_back(CUstream stream)
{
    assert_cuda(cuEventRecord(event, stream));
    assert_refused(cuEventQuery(event), NOT_READY);
    gate_open();
    assert_cuda(cuEventSynchronize(event));
}

TEST_CASE(a_stream_runs_in_order_behind_the_caller)
{
    gate_shut(first);
    launch_store(first, word, 1);
    assert_cuda(cuStreamWriteValue32_v2(first, word, 2, 0));
    assert_refused(cuStreamQuery(first), NOT_READY);
    gate_open();
    assert_cuda(cuStreamSynchronize(first));
    assert_cuda(cuStreamQuery(first));
    assert_int_equal(read_word(word), 2);
}

TEST_CASE(the_legacy_stream_and_blocking_streams_wait_for_each_other)
{
    const CUstream others[] = {blocking, CU_STREAM_PER_THREAD};

    for (size_t i = 0; i < 2; i++) {
        gate_shut(others[i]);
        assert_held_back(NULL);
        gate_shut(CU_STREAM_LEGACY);
        assert_held_back(others[i]);
    }
}

TEST_CASE(a_non_blocking_stream_waits_for_no_other)
{
    gate_shut(NULL);
    gate_shut(second);
    launch_store(first, word, 3);
    assert_cuda(cuStreamSynchronize(first));
    assert_held_back(second);
}

TEST_CASE(stream_zero_is_the_threads_own_in_per_thread_forms)
{
    gate_shut(blocking);
    assert_cuda(cuStreamWriteValue32_v2_ptsz(NULL, word, 4, 0));
    assert_cuda(cuStreamSynchronize_ptsz(NULL));
    gate_shut(CU_STREAM_PER_THREAD);
    assert_refused(cuStreamQuery_ptsz(NULL), NOT_READY);
}

TEST_CASE(a_wait_is_for_the_record_before_it)
{
    assert_cuda(cuEventQuery(event));
    gate_shut(first);
    assert_cuda(cuEventRecord(event, first));
    assert_cuda(cuStreamWaitEvent(second, event, 0));
    assert_cuda(cuEventRecord(event, blocking));
    assert_cuda(cuEventSynchronize(event));
    assert_held_back(second);
}

TEST_CASE(a_context_event_covers_every_stream)
{
    __typeof__(cuCtxRecordEvent) *record = NULL;

    cuGetProcAddress_v2("cuCtxRecordEvent", (void **)&record, 12050, 0, NULL);
    if (!record) {
        skip();
        return;
    }
    gate_shut(second);
    assert_cuda(record(fixture_context, event));
    assert_refused(cuEventQuery(event), NOT_READY);
    gate_open();
    assert_cuda(cuEventSynchronize(event));
}

TEST_CASE(a_destroyed_stream_finishes_its_work)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

    gate_shut(stream);
    launch_store(stream, word, 5);
    assert_cuda(cuStreamDestroy_v2(stream));
    gate_open();
    assert_cuda(cuCtxSynchronize());
    assert_int_equal(read_word(word), 5);
}

TEST_CASE(a_small_pageable_source_is_read_during_the_call)
{
    uint32_t value = 6;

    gate_shut(first);
    assert_cuda(cuMemcpyHtoDAsync_v2(word, &value, sizeof value, first));
    *(volatile uint32_t *)&value = 0;
    assert_held_back(first);
    assert_int_equal(read_word(word), 6);
}

TEST_CASE(unmapping_does_not_wait_for_the_device)
{
    CUdeviceptr unrelated = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);

    gate_shut(first);
    assert_cuda(cuMemUnmap(unrelated, GRANULE));
    assert_held_back(first);
    assert_cuda(cuMemAddressFree(unrelated, GRANULE));
}

TEST_CASE(a_batch_waits_for_values_and_writes_them)
{
    CUstreamBatchMemOpParams batch[] = {
        {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, word, .value = 8, CU_STREAM_WAIT_VALUE_AND}},
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, word + 8, .value = 7}},
    };

    assert_cuda(cuMemsetD32_v2(word, 1, 4));
    assert_cuda(cuCtxSynchronize());
    assert_cuda(cuStreamBatchMemOp_v2(first, 2, batch, 0));
    CUresult early = cuStreamQuery(first);
    assert_cuda(cuStreamWriteValue32_v2(second, word, 9, 0));
    assert_cuda(cuStreamSynchronize(first));
    assert_refused(early, NOT_READY);
    assert_int_equal(read_word(word + 8), 7);
}

static void increment(void *count)
{
    ++*(int *)count;
}

TEST_CASE(a_graph_runs_at_each_launch_and_not_during_capture)
{
    CUstreamCaptureStatus status;
    CUgraphExec executable;
    CUgraph graph;
    int runs = 0;

    assert_cuda(cuMemsetD32_v2(word, 0, 1));
    assert_cuda(cuStreamBeginCapture_v2(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_cuda(cuLaunchHostFunc(first, increment, &runs));
    assert_cuda(cuEventRecord(event, first));
    assert_cuda(cuStreamWaitEvent(second, event, 0));
    assert_cuda(cuStreamIsCapturing(second, &status));
    launch_store(second, word, 10);
    assert_cuda(cuEventRecord(event, second));
    assert_cuda(cuStreamWaitEvent(first, event, 0));
    assert_cuda(cuStreamEndCapture(first, &graph));
    assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    assert_int_equal(read_word(word), 0);

    assert_cuda(cuGraphInstantiateWithFlags(&executable, graph, 0));
    assert_cuda(cuGraphDestroy(graph));
    assert_cuda(cuGraphLaunch(executable, NULL));
    assert_cuda(cuGraphLaunch(executable, NULL));
    assert_int_equal(read_word(word), 10);
    assert_int_equal(runs, 2);
    assert_cuda(cuGraphExecDestroy(executable));
}

TEST_CASE(a_capture_can_fill_a_given_graph)
{
    CUgraphExec executable;
    CUgraph given, captured;

    assert_cuda(cuGraphCreate(&given, 0));
    assert_cuda(
        cuStreamBeginCaptureToGraph(first, given, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_cuda(cuMemsetD32Async(word, 11, 1, first));
    assert_cuda(cuStreamEndCapture(first, &captured));
    assert_ptr_equal(captured, given);
    assert_cuda(
        cuGraphInstantiateWithParams(&executable, given, &(CUDA_GRAPH_INSTANTIATE_PARAMS){0}));
    assert_cuda(cuGraphUpload(executable, NULL));
    assert_cuda(cuGraphLaunch(executable, NULL));
    assert_int_equal(read_word(word), 11);
    assert_cuda(cuGraphExecDestroy(executable));
    assert_cuda(cuGraphDestroy(given));
}

/* Returns what `call` gave during a capture, which it must have spoilt exactly if it failed. */
static CUresult during_capture(CUstream stream, CUstreamCaptureMode mode, CUresult (*call)(void))
{
    CUgraph graph;

    assert_cuda(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_cuda(cuThreadExchangeStreamCaptureMode(&mode));
    CUresult result = call();
    assert_cuda(cuThreadExchangeStreamCaptureMode(&mode));
    assert_int_equal(cuStreamEndCapture(stream, &graph),
                     result ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS);
    if (!result)
        assert_cuda(cuGraphDestroy(graph));
    return result;
}

static CUresult allocate(void)
{
    CUdeviceptr address;
    return cuMemAlloc_v2(&address, 1);
}

static CUresult use_legacy_stream(void)
{
    return cuMemsetD32Async(word, 0, 1, NULL);
}

TEST_CASE(relaxed_mode_lifts_only_some_of_a_captures_bans)
{
    const CUstreamCaptureMode strict = CU_STREAM_CAPTURE_MODE_GLOBAL,
                              relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;

    assert_refused(during_capture(first, strict, allocate), STREAM_CAPTURE_UNSUPPORTED);
    assert_cuda(during_capture(first, relaxed, allocate));
    assert_refused(during_capture(first, relaxed, cuCtxSynchronize), STREAM_CAPTURE_UNSUPPORTED);
    assert_cuda(during_capture(first, relaxed, use_legacy_stream));
    assert_refused(during_capture(blocking, relaxed, use_legacy_stream), STREAM_CAPTURE_IMPLICIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_stream_runs_in_order_behind_the_caller),
        DEVICE_TEST(the_legacy_stream_and_blocking_streams_wait_for_each_other),
        DEVICE_TEST(a_non_blocking_stream_waits_for_no_other),
        DEVICE_TEST(stream_zero_is_the_threads_own_in_per_thread_forms),
        DEVICE_TEST(a_wait_is_for_the_record_before_it),
        DEVICE_TEST(a_context_event_covers_every_stream),

        DEVICE_TEST(a_destroyed_stream_finishes_its_work),
        DEVICE_TEST(a_small_pageable_source_is_read_during_the_call),
        DEVICE_TEST(unmapping_does_not_wait_for_the_device),
        DEVICE_TEST(a_batch_waits_for_values_and_writes_them),
        DEVICE_TEST(a_graph_runs_at_each_launch_and_not_during_capture),
        DEVICE_TEST(a_capture_can_fill_a_given_graph),
        DEVICE_TEST(relaxed_mode_lifts_only_some_of_a_captures_bans),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
