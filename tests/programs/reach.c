/* Scenarios: the ways a program reaches memory that may have been paged out or dropped. */
#include "tests/programs/common/scenario.h"
#include "tests/programs/libraries/libraries.h"

enum { RESULT_BYTES = 4096 };

/* Reads what `table` describes in the very next launch. That launch also needs a whole crowd, so it
 * cannot start until every victim that may leave HBM has left. */
static void read_in_a_crowd(struct tensor table)
{
    struct tensor result = filled_block(RESULT_BYTES);

    blend_indirect_naming(NULL, result, table, 1, crowd_new().address);
    read_back(result);
}

/* Arguments: which launch after the victim's last visible use reaches it unseen, counting only
 * those that name a block; and how many that name none come first. */
static void hidden_use(void)
{
    framework_start();
    struct tensor victim = paged_out_victim();
    struct tensor table = hidden_table(victim), small = filled_block(RESULT_BYTES);

    stir(victim, nothing);
    for (unsigned i = 0; i < argument(1); i++)
        touch(small);
    tick(argument(0) - 1);
    read_in_a_crowd(table);
}

static void uploaded_table(void)
{
    framework_start();
    struct tensor victim = filled_tensor(VICTIM_BYTES);
    struct tensor table = tensor_new(WORDS(sizeof victim), NULL);

    CHECK(cuMemcpyHtoDAsync_v2(table.address, &victim, sizeof victim, NULL));
    tick(100);
    page_out_victims();
    observe("victim", victim);
    read_in_a_crowd(table);
}

/* Argument: 1 if the victim is paged out when it dies, and 0 if it is idle in HBM. */
static void use_after_death(void)
{
    framework_start();
    struct tensor victim = paged_out_victim(), dead = victim;

    if (!argument(0)) {
        stir(victim, nothing);
        let_windows_pass();
    }
    tensor_free(&victim, NULL);
    tick(3);
    touch(crowd_new());

    struct tensor result = filled_block(RESULT_BYTES);
    stir(result, dead);
    read_back(result);
}

/* Enough births and deaths that a job that fits has its older events thinned out. */
static void fit_for_a_long_time(void)
{
    for (int i = 0; i < 70000; i++) {
        struct tensor brief = tensor_new(1, NULL);

        tensor_free(&brief, NULL);
    }
}

/* Argument: 1 if the victim's last use, long ago, is still within its window, and 0 if not. */
static void short_after_a_long_fit(void)
{
    framework_start();
    struct tensor cached = filled_tensor(VICTIM_BYTES), table = hidden_table(cached);
    struct tensor casualty = filled_tensor(TICKER_BYTES);
    /* With room to spare, launches would go unread. */
    struct tensor ballast = tensor_new(WORDS(42 * MIB), NULL);

    tensor_free(&ballast, NULL);

    tensor_free(&cached, NULL);
    fit_for_a_long_time();
    let_windows_pass();
    fit_for_a_long_time();
    struct tensor victim = filled_tensor(VICTIM_BYTES);
    tensor_free(&casualty, NULL);
    fit_for_a_long_time();
    if (argument(0)) {
        read_in_a_crowd(table);
    } else {
        /* After a thinning, two windows have to pass. */
        let_windows_pass();
        page_out_victims();
        observe("victim", victim);
        read_back(victim);
    }
}

/* Births and deaths while launches go unread must reach the ledger, and the unread launches must
 * still have their window. Argument: 1 to rely on that window. */
static void short_after_a_doze(void)
{
    enum { LASTING = 1500 };
    static struct tensor lasting[LASTING];

    framework_start();
    struct tensor cached = filled_tensor(VICTIM_BYTES), table = hidden_table(cached);
    struct tensor shared = filled_tensor(12 * MIB);

    tensor_free(&cached, NULL);
    tensor_free(&shared, NULL);
    for (size_t i = 0; i < LASTING; i++)
        lasting[i] = tensor_new(64, NULL);
    for (size_t i = 0; i < LASTING; i++)
        tensor_free(&lasting[i], NULL);
    let_windows_pass();
    fit_for_a_long_time();
    fit_for_a_long_time();

    struct tensor victim = filled_tensor(VICTIM_BYTES), pushed_out = filled_tensor(3 * MIB);

    /* Births that no death cancels. */
    for (size_t i = 0; i < LASTING; i++)
        lasting[i] = tensor_new(64, NULL);

    uint64_t calls = emu_probe_activity().calls;
    blend_indirect_naming(NULL, pushed_out, table, 1, victim.address);
    fprintf(stderr, "calls for a new kernel: %d\n", (int)(emu_probe_activity().calls - calls));
    if (argument(0)) {
        read_in_a_crowd(table);
    } else {
        CHECK(cuMemFree_v2(table.address));
        page_out_victims();
    }
    observe("victim", victim);
    read_back(victim);
    read_back(pushed_out);
}

/* As a batched triangular solve: many launches that are given a workspace, and reach the operands
 * through it. Argument: 1 if they are given another tensor too. */
static void library_routine(void)
{
    framework_start();
    struct tensor victim = filled_tensor(VICTIM_BYTES), table = hidden_table(victim);
    struct tensor workspace = filled_tensor(TICKER_BYTES), other = filled_tensor(TICKER_BYTES);
    uint64_t salt = 1, given = argument(0) ? other.address : 0;

    workspace.words = WORDS(RESULT_BYTES);
    touch(victim);
    LOOK_UP(load_library("libcublas.so.13"), blas_routine)
    (blend_indirect_function(), 40,
     (void *[]){&workspace.address, &workspace.words, &table.address, &table.words, &salt, &given});
    read_in_a_crowd(table);
    read_back(workspace);
}

static void stale_pointer(void)
{
    framework_start();
    struct tensor victim = paged_out_victim(), stale = {victim.address, 0};
    struct tensor result = filled_block(RESULT_BYTES);

    tensor_free(&victim, NULL);
    let_windows_pass();
    stir(result, stale);
    read_back(result);
    observe("dead space", stale);
}

static void missed_birth(void)
{
    const struct allocator *allocator = framework_start();
    struct allocator_settings settings = {.segment_bytes = 2 * MIB};
    struct tensor earlier = filled_tensor(VICTIM_BYTES);

    tensor_free(&earlier, NULL);
    allocator->configure(settings);
    struct tensor victim = filled_tensor(VICTIM_BYTES);
    settings.reports = true;
    allocator->configure(settings);
    /* The next report is the first that can show what was missed. */
    filled_tensor(RESULT_BYTES);
    page_out_victims();
    observe("victim", victim);
    read_back(victim);
}

static void library_block(void)
{
    framework_start();
    struct tensor block = filled_block(VICTIM_BYTES), table = hidden_table(block);

    page_out_victims();
    keep_a_crowd_hot();
    observe("library block", block);
    read_in_a_crowd(table);
}

/* Argument: the way out. Whether the driver then agrees to share such memory does not matter. */
static void escape(void)
{
    enum { RETAIN_HANDLE, IPC, DMA_BUF, SYNC_MEMOPS };
    CUmemGenericAllocationHandle handle;
    int descriptor;

    framework_start();
    struct tensor victim = paged_out_victim(), table = hidden_table(victim);

    if (argument(0) == RETAIN_HANDLE)
        cuMemRetainAllocationHandle(&handle, (void *)victim.address);
    else if (argument(0) == IPC)
        cuIpcGetMemHandle(&(CUipcMemHandle){0}, victim.address);
    else if (argument(0) == DMA_BUF)
        cuMemGetHandleForAddressRange(&descriptor, victim.address, VICTIM_BYTES, 1, 0);
    else if (argument(0) == SYNC_MEMOPS)
        cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, victim.address);
    observe("shared", victim);
    page_out_victims();
    keep_a_crowd_hot();
    observe("crowded", victim);
    read_in_a_crowd(table);
}

/* Each writes only part of its target, so the rest must have come back too. */
static void copies(void)
{
    enum { UPLOAD, DOWNLOAD, TO, FROM, TO_2D, FROM_2D, SET, SET_2D, WORD, VICTIMS };
    static const uint64_t payload[] = {1, 2, 3};
    struct tensor victims[VICTIMS];
    CUdeviceptr middle[VICTIMS];

    framework_start();
    for (int i = 0; i < VICTIMS; i++) {
        victims[i] = filled_tensor(VICTIM_BYTES);
        middle[i] = victims[i].address + VICTIM_BYTES / 2;
        let_windows_pass();
    }
    page_out_victims();
    for (int i = 0; i < VICTIMS; i++)
        observe("victim", victims[i]);

    CHECK(cuMemcpyHtoD_v2(middle[UPLOAD], payload, sizeof payload));
    read_back(victims[DOWNLOAD]);
    CHECK(cuMemcpyDtoDAsync_v2(middle[TO], middle[FROM], MIB, NULL));
    let_windows_pass();
    CHECK(cuMemcpy2DAsync_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                              .srcDevice = middle[FROM_2D],
                                              .srcPitch = 4096,
                                              .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                              .dstDevice = middle[TO_2D],
                                              .dstPitch = 8192,
                                              .WidthInBytes = 100,
                                              .Height = 300},
                             NULL));
    CHECK(cuMemsetD8Async(middle[SET], 7, MIB, NULL));
    CHECK(cuMemsetD2D32_v2(middle[SET_2D], 4096, 9, 10, 300));
    CHECK(cuStreamWriteValue64_v2(NULL, middle[WORD], 11, 0));
    for (int i = 0; i < VICTIMS; i++) {
        let_windows_pass();
        read_back(victims[i]);
    }
}

static uint64_t attribute_of(CUpointer_attribute attribute, CUdeviceptr address)
{
    uint64_t singly = 0, in_a_list = 0;

    CHECK(cuPointerGetAttribute(&singly, attribute, address));
    CHECK(cuPointerGetAttributes(1, &attribute, (void *[]){&in_a_list}, address));
    if (singly != in_a_list)
        die(1, "the two queries disagree on attribute %d", attribute);
    return singly;
}

/* Prints nothing that depends on the addresses that a run happens to get. */
static void describe(struct tensor tensor)
{
    CUdeviceptr inside = tensor.address + tensor_bytes(tensor) - 8, base;
    size_t bytes, free_bytes, total_bytes, device_bytes;
    CUcontext context;

    CHECK(cuCtxGetCurrent(&context));
    CHECK(cuMemGetAddressRange_v2(&base, &bytes, inside));
    printf("range %llu %zu\n", inside - base, bytes);

    const struct {
        CUpointer_attribute attribute;
        uint64_t origin;
    } asked[] = {
        {CU_POINTER_ATTRIBUTE_CONTEXT, (uintptr_t)context},
        {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0},
        {CU_POINTER_ATTRIBUTE_DEVICE_POINTER, tensor.address},
        {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 0},
        {CU_POINTER_ATTRIBUTE_IS_MANAGED, 0},
        {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, tensor.address},
        {CU_POINTER_ATTRIBUTE_RANGE_SIZE, 0},
        {CU_POINTER_ATTRIBUTE_MAPPED, 0},
        {CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, 0},
    };
    for (size_t i = 0; i < COUNT(asked); i++)
        printf("attribute %d: %lu\n", asked[i].attribute,
               attribute_of(asked[i].attribute, inside) - asked[i].origin);

    CHECK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    CHECK(cuDeviceTotalMem_v2(&device_bytes, 0));
    printf("free %zu of %zu MiB; device %zu MiB\n", free_bytes / MIB, total_bytes / MIB,
           device_bytes / MIB);
}

static void queries(void)
{
    framework_start();
    /* Of two pieces. */
    struct tensor victim = filled_tensor(48 * MIB);
    uint64_t id = attribute_of(CU_POINTER_ATTRIBUTE_BUFFER_ID, victim.address);

    describe(victim);
    page_out_victims();
    describe(victim);
    printf("same id: %d\n", attribute_of(CU_POINTER_ATTRIBUTE_BUFFER_ID, victim.address) == id);
    observe("victim", victim);
    read_back(victim);
}

/* The graph's own launches are all that reaches the victim, long after the capture. */
static void graph(void)
{
    CUgraphExec executable;
    CUstream stream;
    CUgraph captured;

    framework_start();
    struct tensor victim = paged_out_victim();

    CHECK(cuStreamCreate(&stream, 0));
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    blend(stream, victim, BLEND_UPDATE, victim, nothing, 1);
    CHECK(cuStreamEndCapture(stream, &captured));
    CHECK(cuGraphInstantiateWithFlags(&executable, captured, 0));
    for (int i = 0; i < 2; i++) {
        page_out_victims();
        CHECK(cuGraphLaunch(executable, stream));
        /* The device is full, and nothing may be paged out for it any more. */
        read_back(filled_tensor(VICTIM_BYTES));
    }
    read_back(victim);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(hidden_use),
        SCENARIO(uploaded_table),
        SCENARIO(use_after_death),
        SCENARIO(short_after_a_long_fit),
        SCENARIO(stale_pointer),
        SCENARIO(missed_birth),
        SCENARIO(library_block),
        SCENARIO(escape),
        SCENARIO(copies),
        SCENARIO(queries),
        SCENARIO(graph),
        SCENARIO(library_routine),
        SCENARIO(short_after_a_doze),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
