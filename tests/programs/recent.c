/* Scenarios: the calls of CUDA 13.1 to 13.5, on memory that is paged out. Without them, each
 * scenario exits with EXIT_NO_DEVICE. On any driver,
 *
 *     recent lookups
 *
 * prints which of them a program can find. */
#include "tests/emu/recent/driver.h"
#include "tests/programs/common/graph.h"
#include "tests/programs/common/scenario.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { ENDPOINT = 1, ROW_BYTES = 512 };

static CUstream stream;
static struct tensor to, from;
static CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};

static void start(void)
{
    if (!cuFabricCpyBatchAsync)
        die(EXIT_NO_DEVICE, "the driver is older than CUDA 13.5");
    CHECK(cuStreamCreate(&stream, 0));
    framework_start();
    to = filled_tensor(VICTIM_BYTES);
    from = filled_tensor(VICTIM_BYTES);
    page_out_victims();
    observe("to", to);
    observe("from", from);
}

static void finish(void)
{
    CHECK(cuCtxSynchronize());
    read_back(to);
}

/* As NVIDIA's runtime finds it. */
static void *look_up(const char *name, int version, bool per_thread)
{
    void *function = NULL;

    cuGetProcAddress_v2(name, &function, version,
                        per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0, NULL);
    return function;
}

/* With an argument of 1, the variant for per-thread streams, and then `stream` is 0. */
#define CHOSEN(name) \
    (stream = argument(0) ? NULL : stream, (__typeof__(&(name)))look_up(#name, 13050, argument(0)))

/* ---- Copies ---- */

static void line(void)
{
    start();
    __auto_type copy = CHOSEN(cuMemcpyWithAttributesAsync);
    CHECK(copy(to.address + 8, from.address, 3 * MIB, &in_order, stream));
    finish();
}

static void volume(void)
{
    start();
    __auto_type copy = CHOSEN(cuMemcpy3DWithAttributesAsync);
    CUDA_MEMCPY3D_BATCH_OP op = {{CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {from.address, MIB, 2}},
                                 {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {to.address}},
                                 {ROW_BYTES, 2, 3},
                                 CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
                                 0};
    CHECK(copy(&op, 0, stream));
    finish();
}

static CUfabricCpyOperand pointer(CUdeviceptr address)
{
    return (CUfabricCpyOperand){CU_FABRIC_COPY_OPERAND_TYPE_POINTER, .op.ptr = {address}};
}

static void fabric(void)
{
    start();
    __auto_type copy = CHOSEN(cuFabricCpyBatchAsync);
    CHECK(copy(1, &(CUDA_FABRIC_COPY_BATCH_OP){pointer(from.address), pointer(to.address), MIB, 0},
               0, stream));
    finish();
}

static void reduction(void)
{
    CUstreamBatchMemOpParams op;

    start();
    memcpy(&op,
           &(ts_cuda_reduction){CU_STREAM_MEM_OP_ATOMIC_REDUCTION, 0,
                                CU_STREAM_ATOMIC_REDUCTION_OP_ADD,
                                CU_STREAM_ATOMIC_REDUCTION_UNSIGNED_64, to.address + MIB, 77, 0},
           sizeof(ts_cuda_reduction));
    CHECK(cuStreamBatchMemOp_v2(stream, 1, &op, 0));
    finish();
}

/* ---- Sharing and asking ---- */

static void endpoint(void)
{
    CUfabricCpyOperand far = {CU_FABRIC_COPY_OPERAND_TYPE_LOGICAL_ENDPOINT,
                              .op.le = {ENDPOINT, MIB}};

    start();
    CHECK(cuLogicalEndpointBindAddr(ENDPOINT, 0, 0, (void *)to.address, VICTIM_BYTES, 0));
    page_out_victims();
    CHECK(cuFabricCpyBatchAsync(1, &(CUDA_FABRIC_COPY_BATCH_OP){pointer(from.address), far, MIB, 0},
                                0, stream));
    finish();
}

static void multicast(void)
{
    start();
    CHECK(cuMulticastBindAddr_v2(1, 0, 0, to.address, VICTIM_BYTES, 0));
    finish();
}

static void handles(void)
{
    CUmemGenericAllocationHandle handle;

    start();
    CHECK(cuMemCreate(&handle, VICTIM_BYTES, MEMORY_ON(0), 0));
    CHECK(argument(0) ? cuLogicalEndpointBindMem(ENDPOINT, 0, 0, handle, 0, VICTIM_BYTES, 0)
                      : cuMulticastBindMem_v2(1, 0, 0, handle, 0, VICTIM_BYTES, 0));
}

static void location(void)
{
    CUmemLocation answer;

    start();
    printf("%d\n", cuMemGetLocationInfo(to.address, MIB, MIB, 0, &answer));
}

/* It needs no new function, and shows an older driver's refusal. */
static void domain(void)
{
    int ordinal = 0;

    framework_start();
    CUresult result = cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL,
                                            paged_out_victim().address);
    printf("%d %d\n", result, ordinal);
}

/* ---- Graphs ---- */

static void replay(CUgraph graph)
{
    page_out_victims();
    CUgraphExec executable = graph_instantiate(graph);

    page_out_victims();
    CHECK(cuGraphLaunch(executable, stream));
    finish();
}

/* Arguments: 1 for a fabric node. Its source is changed to `from`, and it never names `bystander`.
 */
static void batch_node(void)
{
    start();
    struct tensor bystander = filled_tensor(VICTIM_BYTES);
    CUDA_FABRIC_COPY_BATCH_OP op = {pointer(to.address + MIB), pointer(to.address), MIB, 0};
    CUDA_FABRIC_CPY_BATCH_NODE_PARAMS over_fabric = {.numOps = 1, .opList = &op};
    CUDA_MEMCPY_BATCH_NODE_PARAMS lines = {
        1, &op.dst.op.ptr.ptr, &op.src.op.ptr.ptr, &op.size, &in_order, &(size_t){0}, 1, NULL};
    CUgraphNodeParams given = {.type = argument(0) ? CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH
                                                   : CU_GRAPH_NODE_TYPE_MEMCPY_BATCH};
    CUgraph graph = graph_new();
    CUgraphNode node;

    if (argument(0))
        memcpy(given.reserved1, &over_fabric, sizeof over_fabric);
    else
        memcpy(given.reserved1, &lines, sizeof lines);
    CHECK(cuGraphAddNode_v3(&node, graph, NULL, NULL, 0, &given));
    page_out_victims();
    op.src = pointer(from.address);
    CHECK(cuGraphNodeSetParams_v2(node, &given));
    replay(graph);
    observe("bystander", bystander);
}

/* The copy must count when it is replayed, and not when it is recorded. */
static void recapture(void)
{
    start();
    capture_begin(stream);
    CHECK(cuMemcpyDtoDAsync_v2(to.address, to.address + MIB, ROW_BYTES, stream));
    CUgraph graph = capture_end(stream);

    page_out_victims();
    CHECK(cuStreamBeginRecaptureToGraph(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
    CHECK(cuMemcpyDtoDAsync_v2(to.address, from.address, ROW_BYTES, stream));
    replay(capture_end(stream));
}

static void graphics(void)
{
    start();
    CHECK(cuStreamBeginCaptureToCig(stream, (CUstreamCigCaptureParams *)&in_order));
}

/* ---- Lookups ---- */

static void show_lookups(void)
{
#define CALL(name)            \
    {                         \
#name, (void *)(name) \
    }
    const struct {
        const char *name;
        void *linked;
    } calls[] = {CALL(cuMemcpyWithAttributesAsync),
                 CALL(cuMemcpy3DWithAttributesAsync),
                 CALL(cuFabricCpyBatchAsync),
                 CALL(cuMemGetLocationInfo),
                 CALL(cuLogicalEndpointBindAddr),
                 CALL(cuLogicalEndpointBindMem),
                 CALL(cuMulticastBindAddr_v2),
                 CALL(cuMulticastBindMem_v2),
                 CALL(cuGraphAddNode_v3),
                 CALL(cuGraphNodeSetParams_v2),
                 CALL(cuStreamBeginRecaptureToGraph),
                 CALL(cuStreamBeginCaptureToCig)};
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int version;

    gpu_open(0);
    CHECK(cuDriverGetVersion(&version));
    for (size_t i = 0; i < COUNT(calls); i++)
        printf("%s: %d%d%d%d\n", calls[i].name, !!calls[i].linked, !!dlsym(driver, calls[i].name),
               !!dlsym(RTLD_DEFAULT, calls[i].name), !!look_up(calls[i].name, version, true));
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(line),     SCENARIO(volume),     SCENARIO(fabric),    SCENARIO(reduction),
        SCENARIO(endpoint), SCENARIO(multicast),  SCENARIO(handles),   SCENARIO(location),
        SCENARIO(domain),   SCENARIO(batch_node), SCENARIO(recapture), SCENARIO(graphics),
    };

    if (argc != 2 || strcmp(argv[1], "lookups") != 0)
        return scenario_main(argc, argv, scenarios, COUNT(scenarios));
    show_lookups();
    return 0;
}
