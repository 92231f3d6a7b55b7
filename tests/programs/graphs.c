/* Scenarios: graphs that replay work on memory which has moved since it was recorded. */
#include "tests/programs/common/graph.h"
#include "tests/programs/common/scenario.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { RESULT_BYTES = 4096, REPLAYS = 3 };

/* It blocks, so replays and the legacy stream wait for each other. The framework keeps its tensors
 * apart from other streams', as PyTorch does with those of a graph. */
static CUstream stream;

static const struct allocator *start(void)
{
    CHECK(cuStreamCreate(&stream, 0));
    return framework_start();
}

/* As PyTorch does, keeps the executable alone. */
static CUgraphExec instantiate_and_destroy(CUgraph graph)
{
    CUgraphExec executable = graph_instantiate(graph);

    CHECK(cuGraphDestroy(graph));
    return executable;
}

static void replay(CUgraphExec executable)
{
    CHECK(cuGraphLaunch(executable, stream));
}

static void record_stir(struct tensor out, struct tensor in)
{
    blend(stream, out, BLEND_UPDATE, in, nothing, 1);
}

static CUgraph graph_that_stirs(struct tensor tensor)
{
    capture_begin(stream);
    record_stir(tensor, tensor);
    return capture_end(stream);
}

static void exchange_mode(CUstreamCaptureMode *mode)
{
    CHECK(cuThreadExchangeStreamCaptureMode(mode));
}

/* As PyTorch does, allocates in the mode that a capture allows it in. */
static struct tensor captured_tensor(size_t bytes)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;

    exchange_mode(&mode);
    struct tensor tensor = tensor_new(WORDS(bytes), stream);
    exchange_mode(&mode);
    return tensor;
}

static void fill_victims(struct tensor *victims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        victims[i] = filled_tensor(VICTIM_BYTES);
        let_windows_pass();
    }
}

static void read_victims(const struct tensor *victims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        let_windows_pass();
        read_back(victims[i]);
    }
}

/* Every victim is read and written, and then worked on for longer than a window. */
static CUgraphExec ring_of(const struct tensor *victims, size_t count)
{
    capture_begin(stream);
    for (size_t i = 0; i < count; i++) {
        record_stir(victims[i], victims[(i + 1) % count]);
        for (int n = 0; n < 10; n++)
            record_stir((struct tensor){victims[i].address, 1}, nothing);
    }
    return instantiate_and_destroy(capture_end(stream));
}

/* ---- Replays ---- */

static void paged_out(void)
{
    start();
    struct tensor victim = paged_out_victim();
    CUgraphExec executable = instantiate_and_destroy(graph_that_stirs(victim));

    for (int i = 0; i < REPLAYS; i++) {
        page_out_victims();
        observe("before", victim);
        replay(executable);
        observe("after", victim);
    }
    read_back(victim);
}

/* Arguments: how many graphs take turns, and how many victims each has. */
static void rings(void)
{
    enum { MOST = 12 };
    const size_t graphs = argument(0), each = argument(1);
    struct tensor victims[MOST] = {0};
    CUgraphExec executables[MOST];

    if (!each || graphs > MOST / each)
        die(EXIT_USAGE, "there can be 1 to %d victims", MOST);
    start();
    fill_victims(victims, graphs * each);
    for (size_t i = 0; i < graphs; i++)
        executables[i] = ring_of(victims + i * each, each);
    for (size_t turn = 0; turn < REPLAYS * graphs; turn++) {
        replay(executables[turn % graphs]);
        for (size_t i = 0; i < each; i++)
            observe("replayed", victims[turn % graphs * each + i]);
    }
    read_victims(victims, graphs * each);
}

static void many_launches(void)
{
    enum { LAUNCHES = 1000 };
    struct tensor victims[4];

    start();
    fill_victims(victims, COUNT(victims));
    page_out_victims();
    /* Loads and evictions are under way as the capture begins. */
    touch(crowd_new());
    touch(victims[0]);
    capture_begin(stream);
    for (size_t i = 0; i < LAUNCHES; i++)
        record_stir((struct tensor){victims[i % COUNT(victims)].address + i * 4096, 16},
                    (struct tensor){victims[(i + 1) % COUNT(victims)].address, 16});
    CUgraphExec executable = instantiate_and_destroy(capture_end(stream));

    replay(executable);
    replay(executable);
    read_victims(victims, COUNT(victims));
}

static void copies(void)
{
    struct tensor victims[3];
    uint64_t *pinned;

    start();
    CHECK(cuMemAllocHost_v2((void **)&pinned, 2 * RESULT_BYTES));
    fill_victims(victims, COUNT(victims));
    page_out_victims();

    capture_begin(stream);
    CHECK(cuMemcpyHtoDAsync_v2(victims[0].address + MIB, pinned, 24, stream));
    CHECK(cuMemcpyDtoDAsync_v2(victims[1].address, victims[0].address + MIB, 1000, stream));
    CHECK(cuMemsetD8Async(victims[2].address + 8, 7, 100, stream));
    CHECK(cuStreamWriteValue64_v2(stream, victims[2].address + MIB, 11, 0));
    CHECK(cuMemcpyDtoHAsync_v2(pinned + 8, victims[1].address, 48, stream));
    CUgraph graph = capture_end(stream);

    page_out_victims();
    CUgraphExec executable = instantiate_and_destroy(graph);

    page_out_victims();
    CHECK(cuGraphUpload(executable, stream));
    for (uint64_t i = 0; i < REPLAYS; i++) {
        page_out_victims();
        observe("victim", victims[1]);
        pinned[0] = pinned[1] = pinned[2] = i;
        replay(executable);
        CHECK(cuStreamSynchronize(stream));
        printf("%lu %lu\n", pinned[8], pinned[13]);
    }
    read_victims(victims, COUNT(victims));
}

/* ---- Tensors that are born and die during a capture ---- */

static void graphed_callable(void)
{
    start();
    struct tensor weights = filled_tensor(VICTIM_BYTES);

    capture_begin(stream);
    struct tensor activation = captured_tensor(VICTIM_BYTES), gone = activation;
    blend(stream, activation, BLEND_OVERWRITE, weights, nothing, 2);
    CUgraphExec forward = instantiate_and_destroy(capture_end(stream));

    capture_begin(stream);
    record_stir(weights, activation);
    tensor_free(&activation, NULL);
    CUgraphExec backward = instantiate_and_destroy(capture_end(stream));

    for (int i = 0; i < REPLAYS; i++) {
        replay(forward);
        page_out_victims();
        observe("activation", gone);
        replay(backward);
    }
    read_back(weights);
}

/* A graph whose one node reaches a tensor through a table, and which saw that tensor die. */
static CUgraph graph_with_hidden_input(struct tensor result, struct tensor *input)
{
    *input = tensor_new(WORDS(VICTIM_BYTES), stream);
    blend(NULL, *input, BLEND_OVERWRITE, nothing, nothing, 3);
    struct tensor table = hidden_table(*input);

    capture_begin(stream);
    blend_indirect(stream, result, table, 4);
    tensor_free(&(struct tensor){input->address, input->words}, NULL);
    return capture_end(stream);
}

static CUgraph clone_of(CUgraph graph)
{
    CUgraph clone;

    CHECK(cuGraphClone(&clone, graph));
    CHECK(cuGraphDestroy(graph));
    return clone;
}

static CUgraph parent_of(CUgraph graph)
{
    CUgraph parent = graph_new();

    CHECK(cuGraphAddChildGraphNode(&(CUgraphNode){0}, parent, NULL, 0, graph));
    CHECK(cuGraphDestroy(graph));
    return parent;
}

/* Arguments: for each step from the captured graph to the replayed one, 0 to clone and 1 to nest.
 */
static void descendant(void)
{
    struct tensor input;

    start();
    struct tensor result = filled_block(RESULT_BYTES);
    CUgraph graph = graph_with_hidden_input(result, &input);

    for (size_t i = 0; i < argument_count(); i++)
        graph = argument(i) ? parent_of(graph) : clone_of(graph);
    page_out_victims();
    CUgraphExec executable = instantiate_and_destroy(graph);

    page_out_victims();
    observe("input", input);
    replay(executable);
    read_back(result);
}

/* Arguments: whether the graph is destroyed, and whether its executable is. */
static void destroyed(void)
{
    struct tensor input;

    start();
    struct tensor result = filled_block(RESULT_BYTES);
    CUgraph graph = graph_with_hidden_input(result, &input);
    CUgraphExec executable = graph_instantiate(graph);

    replay(executable);
    if (argument(0))
        CHECK(cuGraphDestroy(graph));
    if (argument(1))
        CHECK(cuGraphExecDestroy(executable));
    page_out_victims();
    observe("input", input);
    read_back(result);
}

/* ---- What else happens during a capture ---- */

enum action { FIRST_ALLOCATION, FIRST_SPILL, FREE };

struct bystander {
    CUcontext context;
    enum action action;
    struct tensor tensor;
};

static void *act(void *argument)
{
    struct bystander *bystander = argument;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;

    CHECK(cuCtxSetCurrent(bystander->context));
    exchange_mode(&mode);
    if (bystander->action == FREE)
        CHECK(cuMemFree_v2(bystander->tensor.address));
    else if (bystander->action == FIRST_SPILL)
        bystander->tensor = crowd_new();
    else
        CHECK(cuMemAlloc_v2(&bystander->tensor.address, VICTIM_BYTES));
    exchange_mode(&mode);
    return NULL;
}

/* Arguments: an action, and 1 if another thread takes it. */
static void during_capture(void)
{
    struct bystander bystander = {.action = argument(0), .tensor.words = WORDS(VICTIM_BYTES)};
    struct tensor victim = nothing;
    pthread_t thread;

    CHECK(cuCtxGetCurrent(&bystander.context));
    if (bystander.action == FIRST_ALLOCATION) {
        CHECK(cuStreamCreate(&stream, 0));
    } else {
        start();
        fill_victims(&victim, 1);
    }
    if (bystander.action == FREE)
        bystander.tensor = filled_block(VICTIM_BYTES);

    capture_begin(stream);
    if (!argument(1))
        act(&bystander);
    else if (pthread_create(&thread, NULL, act, &bystander) || pthread_join(thread, NULL))
        die(EXIT_FAILURE, "cannot start a thread");
    struct tensor out = bystander.action == FREE ? victim : bystander.tensor;
    out.words = WORDS(VICTIM_BYTES);
    blend(stream, out, BLEND_OVERWRITE, bystander.action == FREE ? nothing : victim, nothing, 5);
    replay(instantiate_and_destroy(capture_end(stream)));
    read_back(out);
}

static void *capture_for_a_while(void *begun)
{
    gpu_open(0);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    pthread_barrier_wait(begun);
    usleep(200000);
    CHECK(cuGraphDestroy(capture_end(stream)));
    return NULL;
}

/* The driver needs memory of its own while another thread captures, and the device is full. */
static void room_beside_capture(void)
{
    const CUDA_ARRAY_DESCRIPTOR shape = {4096, 4096, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    struct tensor blocks[] = {filled_block(28 * MIB), filled_block(28 * MIB)};
    pthread_barrier_t begun;
    pthread_t thread;
    CUarray array;

    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    pthread_barrier_init(&begun, NULL, 2);
    if (pthread_create(&thread, NULL, capture_for_a_while, &begun))
        die(EXIT_FAILURE, "cannot start a thread");
    pthread_barrier_wait(&begun);
    CHECK(cuArrayCreate_v2(&array, &shape));
    pthread_join(thread, NULL);
    read_back(blocks[0]);
    read_back(blocks[1]);
}

/* Argument: 0 if the capture is spoilt, and 1 if its stream is destroyed. */
static void failed_capture(void)
{
    start();
    struct tensor victim = filled_tensor(VICTIM_BYTES);

    capture_begin(stream);
    struct tensor scratch = captured_tensor(VICTIM_BYTES);
    record_stir(scratch, victim);
    tensor_free(&scratch, NULL);
    if (argument(0)) {
        CHECK(cuStreamDestroy_v2(stream));
    } else {
        printf("%d\n", cuCtxSynchronize());
        printf("%d\n", cuStreamEndCapture(stream, &(CUgraph){0}));
    }
    page_out_victims();
    observe("victim", victim);
    read_back(victim);
}

/* ---- Changes ---- */

/* Argument: 0 to update from another graph, 1 to edit the node, and 2 for an update that fails. */
static void update(void)
{
    struct tensor victims[2];
    CUgraphExecUpdateResultInfo outcome;
    CUDA_KERNEL_NODE_PARAMS_v2 kernel;

    start();
    fill_victims(victims, COUNT(victims));
    CUgraph first = graph_that_stirs(victims[0]), second = graph_that_stirs(victims[1]);
    CUgraphExec executable = graph_instantiate(first);

    replay(executable);
    page_out_victims();
    if (argument(0) == 0) {
        CHECK(cuGraphExecUpdate_v2(executable, second, &outcome));
    } else if (argument(0) == 1) {
        kernel = graph_first_kernel(second);
        CHECK(cuGraphExecKernelNodeSetParams_v2(executable, graph_node(first, 0), &kernel));
    } else {
        printf("%d\n", cuGraphExecUpdate_v2(executable, parent_of(second), &outcome));
    }
    page_out_victims();
    replay(executable);
    observe("first", victims[0]);
    observe("second", victims[1]);
    read_victims(victims, COUNT(victims));
}

/* Each call finds the memory of its copy paged out. */
static void built(void)
{
    struct tensor victims[3];
    CUgraph graph = graph_new();
    CUgraphNode node;

    start();
    fill_victims(victims, COUNT(victims));
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = victims[0].address,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = victims[1].address,
                          .WidthInBytes = MIB,
                          .Height = 1,
                          .Depth = 1};

    page_out_victims();
    CHECK(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &copy, NULL));
    page_out_victims();
    copy.dstDevice += MIB;
    CHECK(cuGraphMemcpyNodeSetParams(node, &copy));
    page_out_victims();
    CUgraph clone;
    CHECK(cuGraphClone(&clone, graph));
    page_out_victims();
    CUgraph parent = parent_of(clone);
    page_out_victims();
    CUgraphExec executable = graph_instantiate(graph);
    page_out_victims();
    CHECK(cuGraphExecUpdate_v2(executable, graph, &(CUgraphExecUpdateResultInfo){0}));
    page_out_victims();
    copy.dstDevice = victims[2].address;
    CHECK(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, NULL));
    page_out_victims();
    observe("victim", victims[2]);
    replay(executable);
    replay(graph_instantiate(parent));
    read_victims(victims, COUNT(victims));
}

/* ---- What no hook sees ---- */

static void device_launch(void)
{
    CUgraphExec executable;

    start();
    struct tensor victim = paged_out_victim();

    CHECK(cuGraphInstantiateWithFlags(&executable, graph_that_stirs(victim),
                                      CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH));
    observe("instantiated", victim);
    page_out_victims();
    observe("crowded", victim);
    replay(executable);
    read_back(victim);
}

static void device_update(void)
{
    start();
    struct tensor victim = paged_out_victim(), result = filled_block(RESULT_BYTES);
    struct tensor table = hidden_table(victim);

    capture_begin(stream);
    blend_indirect(stream, result, table, 6);
    CUgraph graph = capture_end(stream);

    CHECK(cuGraphKernelNodeSetAttribute(
        graph_node(graph, 0), CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
        &(CUkernelNodeAttrValue){.deviceUpdatableKernelNode.deviceUpdatable = 1}));
    replay(graph_instantiate(graph));
    read_back(result);
}

/* The device is full when the graph allocates. Argument: 1 to free in stream order. */
static void own_memory(void)
{
    struct tensor own = {.words = WORDS(VICTIM_BYTES)};

    start();
    struct tensor result = filled_block(RESULT_BYTES);

    touch(crowd_new());
    let_windows_pass();
    capture_begin(stream);
    CHECK(cuMemAllocAsync(&own.address, VICTIM_BYTES, stream));
    blend(stream, own, BLEND_OVERWRITE, result, nothing, 7);
    CHECK(cuMemcpyAsync(result.address, own.address, RESULT_BYTES, stream));
    CUgraphExec executable = instantiate_and_destroy(capture_end(stream));

    for (int i = 0; i < REPLAYS; i++) {
        replay(executable);
        read_back(own);
        CHECK(argument(0) ? cuMemFreeAsync(own.address, stream) : cuMemFree_v2(own.address));
    }
    CHECK(cuStreamSynchronize(stream));
    observe("freed", own);
}

/* The context ends with a capture open and an executable alive. */
static void reset(void)
{
    for (int i = 0; i < 2; i++) {
        struct tensor blocks[3];

        CHECK(cuStreamCreate(&stream, 0));
        for (size_t n = 0; n < COUNT(blocks); n++)
            blocks[n] = filled_block(VICTIM_BYTES);
        replay(graph_instantiate(graph_that_stirs(blocks[0])));
        read_back(blocks[0]);
        capture_begin(stream);
        record_stir(blocks[1], blocks[2]);
        CHECK(cuDevicePrimaryCtxReset_v2(0));
        gpu_open(0);
        blend_load();
    }
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(paged_out),
        SCENARIO(rings),
        SCENARIO(many_launches),
        SCENARIO(copies),
        SCENARIO(graphed_callable),
        SCENARIO(descendant),
        SCENARIO(destroyed),
        SCENARIO(during_capture),
        SCENARIO(room_beside_capture),
        SCENARIO(failed_capture),
        SCENARIO(update),
        SCENARIO(built),
        SCENARIO(device_launch),
        SCENARIO(device_update),
        SCENARIO(own_memory),
        SCENARIO(reset),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
