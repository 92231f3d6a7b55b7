/* Graphs: what their nodes tell, when their addresses are looked at, and how captures end. */
#include "tests/emu/fixture.h"
#include "tests/emu/kernel.h"
#include "tests/programs/common/graph.h"

#include <pthread.h>
#include <string.h>

static const char ptx[] =
    PTX_HEADER ".visible .entry put_kernel(.param .u64 p_to, .param .u32 p_value) {\n"
               "  .reg .u64 to;\n"
               "  .reg .u32 value;\n"
               "  ld.param.u64 to, [p_to];\n"
               "  ld.param.u32 value, [p_value];\n"
               "  st.global.u32 [to], value;\n"
               "  ret;\n"
               "}\n";

struct put {
    CUdeviceptr to;
    uint32_t value;
};

EMU_KERNEL(put_kernel)
{
    const struct put *given = launch->parameters;

    *(uint32_t *)emu_write(launch, given->to, sizeof given->value) = given->value;
}

enum { WORDS = 8 };

static CUfunction put;
static CUstream stream;
static CUdeviceptr words;

#define WORD(index) (words + 8ULL * (index))
#define PUT(to, value)                                    \
    {                                                     \
        put, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]) \
        {                                                 \
            &(CUdeviceptr){to}, &(uint32_t)               \
            {                                             \
                value                                     \
            }                                             \
        }                                                 \
    }
#define SET(to, given)                                                           \
    {                                                                            \
        .dst = (to), .value = (given), .elementSize = 4, .width = 1, .height = 1 \
    }
#define COPY(to, from)                                                                            \
    {                                                                                             \
        .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = (from),                               \
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = (to), .WidthInBytes = 4, .Height = 1, \
        .Depth = 1                                                                                \
    }
#define WRITE(to, given)                                                                \
    {                                                                                   \
        fixture_context, 1,                                                             \
            &(CUstreamBatchMemOpParams){                                                \
                .writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, to, .value = (given)}}, \
            0                                                                           \
    }

static int start(void **state)
{
    fixture_start(state);
    put = gpu_function(gpu_module(ptx), "put_kernel");
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    words = new_memory(WORDS * 8);
    return 0;
}

static CUstreamCaptureStatus status_of(CUstream asked)
{
    CUstreamCaptureStatus status;

    assert_cuda(cuStreamIsCapturing(asked, &status));
    return status;
}

static void launch_put(CUfunction kernel, CUdeviceptr to, uint32_t value)
{
    assert_cuda(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&to, &value}, NULL));
}

static CUgraph captured_put(CUdeviceptr to, uint32_t value)
{
    capture_begin(stream);
    launch_put(put, to, value);
    return capture_end(stream);
}

static void run(CUgraphExec executable)
{
    assert_cuda(cuMemsetD32Async(words, 0, 2 * WORDS, stream));
    assert_cuda(cuGraphLaunch(executable, stream));
    assert_cuda(cuStreamSynchronize(stream));
}

static void destroy(CUgraphExec executable, CUgraph graph)
{
    assert_cuda(cuGraphExecDestroy(executable));
    assert_cuda(cuGraphDestroy(graph));
}

static CUgraphNode node_of(CUgraph graph, size_t index, CUgraphNodeType expected)
{
    CUgraphNode node = graph_node(graph, index);
    CUgraphNodeType type;

    assert_cuda(cuGraphNodeGetType(node, &type));
    assert_int_equal(type, expected);
    return node;
}

static void count_call(void *count)
{
    ++*(int *)count;
}

/* ---- Reading nodes ---- */

TEST_CASE(captured_nodes_are_listed_in_order_with_their_addresses)
{
    CUDA_KERNEL_NODE_PARAMS_v2 kernel = {0};
    CUDA_MEMCPY3D copy;
    CUDA_MEMSET_NODE_PARAMS set;
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    size_t count;

    capture_begin(stream);
    launch_put(put, WORD(0), 1);
    assert_cuda(cuMemcpyDtoDAsync_v2(WORD(1), WORD(2), 6, stream));
    assert_cuda(cuMemsetD16Async(WORD(3), 4, 3, stream));
    assert_cuda(cuStreamWriteValue64_v2(stream, WORD(4), 5, 0));
    assert_cuda(cuLaunchHostFunc(stream, count_call, NULL));
    CUgraph graph = capture_end(stream);

    assert_cuda(cuGraphGetNodes(graph, NULL, &count));
    assert_int_equal(count, 5);
    assert_cuda(
        cuGraphKernelNodeGetParams_v2(node_of(graph, 0, CU_GRAPH_NODE_TYPE_KERNEL), &kernel));
    assert_ptr_equal(kernel.func, put);
    assert_true(!kernel.ctx || kernel.ctx == fixture_context);
    assert_int_equal(*(CUdeviceptr *)kernel.kernelParams[0], WORD(0));

    assert_cuda(cuGraphMemcpyNodeGetParams(node_of(graph, 1, CU_GRAPH_NODE_TYPE_MEMCPY), &copy));
    assert_int_equal(copy.dstDevice + copy.dstXInBytes, WORD(1));
    assert_int_equal(copy.srcDevice + copy.srcXInBytes, WORD(2));
    assert_int_not_equal(copy.srcMemoryType, CU_MEMORYTYPE_HOST);
    assert_int_equal(copy.WidthInBytes * copy.Height * copy.Depth, 6);

    assert_cuda(cuGraphMemsetNodeGetParams(node_of(graph, 2, CU_GRAPH_NODE_TYPE_MEMSET), &set));
    assert_int_equal(set.dst, WORD(3));
    assert_int_equal(set.elementSize * set.width, 6);

    assert_cuda(
        cuGraphBatchMemOpNodeGetParams(node_of(graph, 3, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP), &batch));
    assert_int_equal(batch.count, 1);
    assert_int_equal(batch.paramArray->writeValue.address, WORD(4));
    node_of(graph, 4, CU_GRAPH_NODE_TYPE_HOST);
    assert_cuda(cuGraphDestroy(graph));
}

TEST_CASE(arguments_that_came_in_one_buffer_can_be_read)
{
    struct put given = {WORD(1), 2};
    size_t bytes = offsetof(struct put, value) + sizeof given.value;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &given, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};

    capture_begin(stream);
    assert_cuda(cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
    CUgraph graph = capture_end(stream);
    CUDA_KERNEL_NODE_PARAMS_v2 kernel = graph_first_kernel(graph);

    given.to = 0;
    assert_null(kernel.kernelParams);
    assert_non_null(kernel.extra);
    int at = kernel.extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? 0 : 2;
    assert_int_equal(*(CUdeviceptr *)kernel.extra[at + 1], WORD(1));
    assert_true(*(size_t *)kernel.extra[3 - at] >= bytes);
    assert_null(kernel.extra[4]);
    assert_cuda(cuGraphDestroy(graph));
}

TEST_CASE(the_node_of_a_library_kernel_leads_to_its_layout)
{
    CUlibrary library;
    CUkernel handle;
    size_t offset, bytes;

    assert_cuda(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_cuda(cuLibraryGetKernel(&handle, library, "put_kernel"));
    capture_begin(stream);
    launch_put((CUfunction)handle, WORD(1), 2);
    CUgraph graph = capture_end(stream);
    CUDA_KERNEL_NODE_PARAMS_v2 kernel = graph_first_kernel(graph);

    assert_cuda(kernel.func ? cuFuncGetParamInfo(kernel.func, 1, &offset, &bytes)
                            : cuKernelGetParamInfo(kernel.kern, 1, &offset, &bytes));
    assert_int_equal(offset, 8);
    assert_int_equal(*(CUdeviceptr *)kernel.kernelParams[0], WORD(1));
    assert_cuda(cuGraphDestroy(graph));
    assert_cuda(cuLibraryUnload(library));
}

TEST_CASE(a_node_tells_whether_the_device_may_update_it)
{
    const CUkernelNodeAttrID attribute = CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE;
    CUgraph graph = captured_put(WORD(0), 1);
    CUgraphNode node = node_of(graph, 0, CU_GRAPH_NODE_TYPE_KERNEL);
    CUkernelNodeAttrValue value = {0}, yes = {0};

    assert_cuda(cuGraphKernelNodeGetAttribute(node, attribute, &value));
    assert_false(value.deviceUpdatableKernelNode.deviceUpdatable);
    yes.deviceUpdatableKernelNode.deviceUpdatable = 1;
    assert_cuda(cuGraphKernelNodeSetAttribute(node, attribute, &yes));
    assert_cuda(cuGraphKernelNodeGetAttribute(node, attribute, &value));
    assert_true(value.deviceUpdatableKernelNode.deviceUpdatable);
    assert_cuda(cuGraphDestroy(graph));
}

/* ---- Building and changing ---- */

TEST_CASE(built_nodes_run_and_an_executable_is_edited_apart_from_its_graph)
{
    CUgraph graph = graph_new();
    CUgraphNode kernel, copy, set, write, host;
    int calls = 0;

    assert_cuda(cuGraphAddKernelNode_v2(&kernel, graph, NULL, 0,
                                        &(CUDA_KERNEL_NODE_PARAMS_v2)PUT(WORD(0), 1)));
    assert_cuda(cuGraphAddMemcpyNode(&copy, graph, &kernel, 1,
                                     &(CUDA_MEMCPY3D)COPY(WORD(1), WORD(0)), fixture_context));
    assert_cuda(cuGraphAddMemsetNode(&set, graph, &copy, 1,
                                     &(CUDA_MEMSET_NODE_PARAMS)SET(WORD(2), 2), fixture_context));
    assert_cuda(cuGraphAddBatchMemOpNode(&write, graph, &set, 1,
                                         &(CUDA_BATCH_MEM_OP_NODE_PARAMS)WRITE(WORD(3), 3)));
    assert_cuda(
        cuGraphAddHostNode(&host, graph, &write, 1, &(CUDA_HOST_NODE_PARAMS){count_call, &calls}));
    CUgraphExec edited = graph_instantiate(graph);

    assert_cuda(cuGraphExecKernelNodeSetParams(edited, kernel,
                                               &(CUDA_KERNEL_NODE_PARAMS_v1)PUT(WORD(4), 4)));
    assert_cuda(cuGraphExecMemcpyNodeSetParams(edited, copy, &(CUDA_MEMCPY3D)COPY(WORD(5), WORD(4)),
                                               fixture_context));
    assert_cuda(cuGraphExecMemsetNodeSetParams(
        edited, set, &(CUDA_MEMSET_NODE_PARAMS)SET(WORD(6), 6), fixture_context));
    assert_cuda(cuGraphExecBatchMemOpNodeSetParams(
        edited, write, &(CUDA_BATCH_MEM_OP_NODE_PARAMS)WRITE(WORD(7), 7)));
    assert_cuda(cuGraphMemsetNodeSetParams(set, &(CUDA_MEMSET_NODE_PARAMS)SET(WORD(2), 9)));

    CUgraphExec plain = graph_instantiate(graph);
    run(plain);
    for (int i = 0; i < WORDS; i++)
        assert_int_equal(read_word(WORD(i)), ((int[WORDS]){1, 1, 9, 3})[i]);
    run(edited);
    for (int i = 0; i < WORDS; i++)
        assert_int_equal(read_word(WORD(i)), ((int[WORDS]){0, 0, 0, 0, 4, 4, 6, 7})[i]);
    assert_int_equal(calls, 2);
    assert_cuda(cuGraphExecDestroy(plain));
    destroy(edited, graph);
}

TEST_CASE(one_form_serves_any_kind_of_node)
{
    CUgraph graph = graph_new();
    CUgraphNodeParams given = {0};
    CUgraphNode node;

    given.type = CU_GRAPH_NODE_TYPE_KERNEL;
    given.kernel = (CUDA_KERNEL_NODE_PARAMS_v3)PUT(WORD(0), 1);
    assert_cuda(cuGraphAddNode_v2(&node, graph, NULL, NULL, 0, &given));
    given.kernel = (CUDA_KERNEL_NODE_PARAMS_v3)PUT(WORD(0), 2);
    assert_cuda(cuGraphNodeSetParams(node, &given));
    CUgraphExec executable = graph_instantiate(graph);
    run(executable);
    assert_int_equal(read_word(WORD(0)), 2);

    given.kernel = (CUDA_KERNEL_NODE_PARAMS_v3)PUT(WORD(0), 3);
    assert_cuda(cuGraphExecNodeSetParams(executable, node, &given));
    run(executable);
    assert_int_equal(read_word(WORD(0)), 3);
    destroy(executable, graph);
}

TEST_CASE(clones_and_children_outlive_their_source)
{
    CUgraph source = captured_put(WORD(0), 1), parent = graph_new(), clone, held;
    CUgraphNode child;

    assert_cuda(cuGraphAddChildGraphNode(&child, parent, NULL, 0, source));
    assert_cuda(cuGraphChildGraphNodeGetGraph(child, &held));
    assert_ptr_not_equal(held, source);
    assert_int_equal(*(CUdeviceptr *)graph_first_kernel(held).kernelParams[0], WORD(0));
    assert_cuda(cuGraphClone(&clone, parent));
    assert_cuda(cuGraphDestroy(source));
    assert_cuda(cuGraphDestroy(parent));

    CUgraphExec executable = graph_instantiate(clone);
    run(executable);
    assert_int_equal(read_word(WORD(0)), 1);

    source = captured_put(WORD(1), 2);
    assert_cuda(cuGraphExecChildGraphNodeSetParams(
        executable, node_of(clone, 0, CU_GRAPH_NODE_TYPE_GRAPH), source));
    assert_cuda(cuGraphDestroy(source));
    run(executable);
    assert_int_equal(read_word(WORD(0)), 0);
    assert_int_equal(read_word(WORD(1)), 2);
    destroy(executable, clone);
}

TEST_CASE(an_update_is_whole_or_nothing_and_keeps_the_first_graphs_nodes)
{
    CUgraph first = captured_put(WORD(0), 1), second = captured_put(WORD(1), 2);
    CUgraphExec executable = graph_instantiate(first);
    CUgraphExecUpdateResultInfo outcome;

    capture_begin(stream);
    launch_put(put, WORD(2), 3);
    launch_put(put, WORD(2), 3);
    CUgraph longer = capture_end(stream);

    assert_cuda(cuGraphExecUpdate_v2(executable, second, &outcome));
    assert_refused(cuGraphExecUpdate_v2(executable, longer, &outcome), GRAPH_EXEC_UPDATE_FAILURE);
    assert_int_equal(outcome.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    run(executable);
    for (int i = 0; i < 3; i++)
        assert_int_equal(read_word(WORD(i)), ((int[]){0, 2, 0})[i]);

    assert_cuda(cuGraphExecKernelNodeSetParams_v2(executable,
                                                  node_of(first, 0, CU_GRAPH_NODE_TYPE_KERNEL),
                                                  &(CUDA_KERNEL_NODE_PARAMS_v2)PUT(WORD(3), 4)));
    run(executable);
    assert_int_equal(read_word(WORD(3)), 4);
    assert_cuda(cuGraphDestroy(second));
    assert_cuda(cuGraphDestroy(longer));
    destroy(executable, first);
}

/* ---- Addresses ---- */

static void back_with(CUdeviceptr address, CUmemLocationType type)
{
    CUmemGenericAllocationHandle handle = new_physical(type, GRANULE);

    assert_cuda(cuMemMap(address, GRANULE, 0, handle, 0));
    assert_cuda(cuMemRelease(handle));
    assert_cuda(grant(address, GRANULE, 0));
}

TEST_CASE(a_copy_of_unmapped_memory_can_be_read_back_but_not_instantiated)
{
    CUdeviceptr address = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    CUgraphExec executable;
    CUDA_MEMCPY3D copy;

    capture_begin(stream);
    assert_cuda(cuMemsetD32Async(address, 5, 1, stream));
    assert_cuda(cuMemcpyDtoDAsync_v2(WORD(0), address, 4, stream));
    CUgraph graph = capture_end(stream);

    assert_cuda(cuMemUnmap(address, GRANULE));
    assert_cuda(cuGraphMemcpyNodeGetParams(node_of(graph, 1, CU_GRAPH_NODE_TYPE_MEMCPY), &copy));
    assert_int_equal(copy.srcDevice + copy.srcXInBytes, address);
    assert_refused(cuGraphInstantiateWithFlags(&executable, graph, 0), INVALID_VALUE);
    back_with(address, CU_MEM_LOCATION_TYPE_DEVICE);
    run(executable = graph_instantiate(graph));
    assert_int_equal(read_word(WORD(0)), 5);
    destroy(executable, graph);
    free_mapped(address);
}

TEST_CASE(a_copy_node_follows_its_address_and_can_still_be_edited_and_updated)
{
    CUdeviceptr address = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    CUgraphExecUpdateResultInfo outcome;
    CUgraph graph = graph_new();
    CUgraphNode node;

    assert_cuda(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &(CUDA_MEMCPY3D)COPY(WORD(0), address),
                                     fixture_context));
    CUgraphExec executable = graph_instantiate(graph);

    assert_cuda(cuMemUnmap(address, GRANULE));
    back_with(address, CU_MEM_LOCATION_TYPE_DEVICE);
    assert_cuda(cuMemsetD32Async(address, 6, 1, stream));
    run(executable);
    assert_int_equal(read_word(WORD(0)), 6);

    assert_cuda(cuGraphExecMemcpyNodeSetParams(
        executable, node, &(CUDA_MEMCPY3D)COPY(WORD(1), address), fixture_context));
    run(executable);
    assert_int_equal(read_word(WORD(1)), 6);
    assert_cuda(cuGraphExecUpdate_v2(executable, graph, &outcome));
    run(executable);
    assert_int_equal(read_word(WORD(0)), 6);
    destroy(executable, graph);
    free_mapped(address);
}

/* The real driver may be more lenient. Nothing relies on that. */
TEST_CASE(every_call_that_takes_a_copy_refuses_unmapped_memory)
{
    need_emulator();
    CUdeviceptr address = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    CUDA_MEMSET_NODE_PARAMS set = SET(address, 1);
    CUgraph graph = graph_new(), other = graph_new();
    CUgraphNode node, added;

    assert_cuda(cuGraphAddMemsetNode(&node, graph, NULL, 0, &set, fixture_context));
    CUgraphExec executable = graph_instantiate(graph);
    free_mapped(address);

    assert_refused(cuGraphAddMemsetNode(&added, other, NULL, 0, &set, NULL), INVALID_VALUE);
    assert_refused(cuGraphAddChildGraphNode(&added, other, NULL, 0, graph), INVALID_VALUE);
    assert_refused(cuGraphMemsetNodeSetParams(node, &set), INVALID_VALUE);
    assert_refused(cuGraphClone(&(CUgraph){0}, graph), INVALID_VALUE);
    assert_refused(cuGraphExecMemsetNodeSetParams(executable, node, &set, NULL), INVALID_VALUE);
    assert_refused(cuGraphExecUpdate_v2(executable, graph, &(CUgraphExecUpdateResultInfo){0}),
                   INVALID_VALUE);
    assert_refused(cuGraphUpload(executable, stream), INVALID_VALUE);
    assert_refused(cuGraphLaunch(executable, stream), INVALID_VALUE);
    assert_cuda(cuGraphDestroy(other));
    destroy(executable, graph);
}

/* ---- Memory of the graph's own ---- */

static CUgraph captured_allocation(CUdeviceptr *address, bool frees)
{
    unsigned type = 0;

    capture_begin(stream);
    assert_cuda(cuMemAllocAsync(address, MIB, stream));
    assert_cuda(cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                                       (void *[]){&type}, *address));
    launch_put(put, *address, 7);
    assert_cuda(cuMemcpyAsync(WORD(0), *address, 4, stream));
    if (frees)
        assert_cuda(cuMemFreeAsync(*address, stream));
    CUgraph graph = capture_end(stream);

    /* Before its first launch it looks like ordinary memory. */
    assert_int_equal(type, 0);
    return graph;
}

TEST_CASE(a_graph_allocates_and_frees_at_each_launch)
{
    CUdeviceptr address;
    CUgraph graph = captured_allocation(&address, true);
    CUgraphExec executable = graph_instantiate(graph);

    node_of(graph, 0, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    node_of(graph, 3, CU_GRAPH_NODE_TYPE_MEM_FREE);
    assert_cuda(cuGraphLaunch(executable, stream));
    run(executable);
    assert_int_equal(read_word(WORD(0)), 7);
    destroy(executable, graph);
}

TEST_CASE(what_a_graph_does_not_free_is_the_programs_to_free)
{
    CUdeviceptr address;
    CUgraph graph = captured_allocation(&address, false);
    CUgraphExec executable = graph_instantiate(graph);

    run(executable);
    assert_refused(cuGraphLaunch(executable, stream), INVALID_VALUE);
    assert_cuda(cuMemFreeAsync(address, stream));
    run(executable);
    assert_cuda(cuMemFree_v2(address));
    assert_cuda(cuGraphExecDestroy(executable));

    assert_cuda(cuGraphInstantiateWithFlags(&executable, graph,
                                            CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    run(executable);
    run(executable);
    destroy(executable, graph);
    assert_int_equal(read_word(address), 7);
    assert_cuda(cuMemFree_v2(address));
}

/* ---- How captures end ---- */

static void assert_spoilt(CUresult result)
{
    CUstreamCaptureStatus before = status_of(stream);
    CUresult ending = cuStreamEndCapture(stream, &(CUgraph){0});

    assert_refused(result, STREAM_CAPTURE_UNSUPPORTED);
    assert_int_equal(before, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    assert_refused(ending, STREAM_CAPTURE_INVALIDATED);
    assert_int_equal(status_of(stream), CU_STREAM_CAPTURE_STATUS_NONE);
}

TEST_CASE(calls_on_the_whole_context_spoil_even_a_relaxed_capture)
{
    CUevent event = new_event();

    assert_cuda(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert_spoilt(cuCtxRecordEvent(fixture_context, event));
    assert_cuda(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert_spoilt(cuCtxSynchronize());
    assert_cuda(cuEventDestroy_v2(event));
}

TEST_CASE(a_relaxed_thread_can_free_beside_a_capture)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUdeviceptr address = new_memory(GRANULE);

    capture_begin(stream);
    assert_cuda(cuThreadExchangeStreamCaptureMode(&mode));
    CUresult result = cuMemFree_v2(address);
    assert_cuda(cuThreadExchangeStreamCaptureMode(&mode));
    assert_cuda(cuGraphDestroy(capture_end(stream)));
    assert_cuda(result);
}

TEST_CASE(a_replay_cannot_be_captured)
{
    CUgraph graph = captured_put(WORD(0), 1);
    CUgraphExec executable = graph_instantiate(graph);

    capture_begin(stream);
    CUresult result = cuGraphLaunch(executable, stream);
    cuStreamEndCapture(stream, &(CUgraph){0});
    assert_refused(result, STREAM_CAPTURE_UNSUPPORTED);
    destroy(executable, graph);
}

TEST_CASE(asking_about_a_stream_spoils_no_capture)
{
    CUstream blocking = new_stream(0);
    CUstreamCaptureStatus status;
    CUcontext context;
    CUgraph graph;

    assert_cuda(cuStreamBeginCapture_v2(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUresult legacy = cuStreamIsCapturing(CU_STREAM_LEGACY, &status);
    CUresult own = cuStreamIsCapturing(CU_STREAM_PER_THREAD, &status);
    CUresult owner = cuStreamGetCtx(CU_STREAM_PER_THREAD, &context);
    assert_cuda(cuStreamEndCapture(blocking, &graph));
    assert_refused(legacy, STREAM_CAPTURE_IMPLICIT);
    assert_cuda(own);
    assert_cuda(owner);
    assert_cuda(cuGraphDestroy(graph));
    assert_cuda(cuStreamDestroy_v2(blocking));
}

static void *end_from_elsewhere(void *result)
{
    cuCtxSetCurrent(fixture_context);
    *(CUresult *)result = cuStreamEndCapture(stream, &(CUgraph){0});
    return NULL;
}

TEST_CASE(after_a_refused_end_the_status_tells_whether_the_capture_is_open)
{
    CUresult result;
    pthread_t thread;

    capture_begin(stream);
    assert_int_equal(pthread_create(&thread, NULL, end_from_elsewhere, &result), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    bool is_open = status_of(stream) != CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult ending = cuStreamEndCapture(stream, &(CUgraph){0});

    assert_refused(result, STREAM_CAPTURE_WRONG_THREAD);
    assert_int_equal(ending == CUDA_SUCCESS || ending == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                     is_open);
    assert_cuda(cuCtxSynchronize());
}

/* Last, because a capture that outlived its stream would fail every later case. */
TEST_CASE(destroying_its_stream_ends_a_capture)
{
    CUstream doomed = new_stream(CU_STREAM_NON_BLOCKING);

    assert_cuda(cuStreamBeginCapture_v2(doomed, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_cuda(cuStreamDestroy_v2(doomed));
    assert_cuda(cuCtxSynchronize());
    assert_cuda(cuMemFree_v2(new_memory(1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(captured_nodes_are_listed_in_order_with_their_addresses),
        DEVICE_TEST(arguments_that_came_in_one_buffer_can_be_read),
        DEVICE_TEST(the_node_of_a_library_kernel_leads_to_its_layout),
        DEVICE_TEST(a_node_tells_whether_the_device_may_update_it),
        DEVICE_TEST(built_nodes_run_and_an_executable_is_edited_apart_from_its_graph),
        DEVICE_TEST(one_form_serves_any_kind_of_node),
        DEVICE_TEST(clones_and_children_outlive_their_source),
        DEVICE_TEST(an_update_is_whole_or_nothing_and_keeps_the_first_graphs_nodes),
        DEVICE_TEST(a_copy_of_unmapped_memory_can_be_read_back_but_not_instantiated),
        DEVICE_TEST(a_copy_node_follows_its_address_and_can_still_be_edited_and_updated),
        DEVICE_TEST(every_call_that_takes_a_copy_refuses_unmapped_memory),
        DEVICE_TEST(a_graph_allocates_and_frees_at_each_launch),
        DEVICE_TEST(what_a_graph_does_not_free_is_the_programs_to_free),
        DEVICE_TEST(calls_on_the_whole_context_spoil_even_a_relaxed_capture),
        DEVICE_TEST(a_relaxed_thread_can_free_beside_a_capture),
        DEVICE_TEST(a_replay_cannot_be_captured),
        DEVICE_TEST(asking_about_a_stream_spoils_no_capture),
        DEVICE_TEST(after_a_refused_end_the_status_tells_whether_the_capture_is_open),
        DEVICE_TEST(destroying_its_stream_ends_a_capture),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
