/* Scenarios with memory that the program creates and maps itself, and with pitched memory. */
#include "tests/programs/common/scenario.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define PAGE (4 * MIB)

static const CUmemLocation device_0 = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
static const CUmemAllocationProp shareable = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .requestedHandleTypes =
                                                  CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

static CUmemGenericAllocationHandle create(size_t bytes)
{
    CUmemGenericAllocationHandle handle;

    CHECK(cuMemCreate(&handle, bytes, &shareable, 0));
    return handle;
}

static CUdeviceptr reserve(size_t bytes)
{
    CUdeviceptr address;

    CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    return address;
}

static CUresult open_to(int device, CUdeviceptr address, size_t bytes)
{
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    return cuMemSetAccess(address, bytes, &access, 1);
}

static struct tensor map(CUdeviceptr address, size_t bytes, CUmemGenericAllocationHandle handle)
{
    CHECK(cuMemMap(address, bytes, 0, handle, 0));
    CHECK(open_to(0, address, bytes));
    return (struct tensor){address, WORDS(bytes)};
}

static struct tensor fill(struct tensor tensor)
{
    static uint64_t salt;

    blend(NULL, tensor, BLEND_OVERWRITE, nothing, nothing, ++salt);
    return tensor;
}

static void unmap(struct tensor tensor)
{
    CHECK(cuCtxSynchronize());
    CHECK(cuMemUnmap(tensor.address, tensor_bytes(tensor)));
}

/* ---- Under a framework ---- */

static const struct allocator *start_expandable(struct tensor *ticker)
{
    const struct allocator *allocator =
        tensors_start((struct allocator_settings){.reports = true, .page_bytes = PAGE});

    *ticker = filled_tensor(PAGE);
    return allocator;
}

static void age(struct tensor ticker)
{
    for (int i = 0; i < 12; i++)
        touch(ticker);
}

static void crowd_out(struct tensor ticker)
{
    age(ticker);
    struct tensor crowd = filled_tensor(52 * MIB);
    tensor_free(&crowd, NULL);
    age(ticker);
}

/* A pointer to its last page stands for all of them. */
static void tensor_across_pages(void)
{
    struct tensor ticker;

    start_expandable(&ticker);
    struct tensor before = filled_tensor(3 * MIB), victim = filled_tensor(14 * MIB);

    crowd_out(ticker);
    observe("middle", (struct tensor){victim.address + 6 * MIB, WORDS(MIB)});

    struct tensor table = hidden_table(victim);

    blend_indirect_naming(NULL, before, table, 1, victim.address + tensor_bytes(victim) - 8);
    read_back(before);
    read_back(victim);
}

static void begin_capture(CUstream stream)
{
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
}

static CUgraphExec end_capture(CUstream stream)
{
    CUgraphExec executable;
    CUgraph graph;

    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphDestroy(graph));
    return executable;
}

static struct tensor begin_with_dead_output(CUstream stream, size_t bytes)
{
    begin_capture(stream);

    struct tensor output = tensor_new(WORDS(bytes), stream), remembered = output;

    blend(stream, output, BLEND_OVERWRITE, nothing, nothing, 1);
    tensor_free(&output, NULL);
    return remembered;
}

/* One graph's output dies in its capture, and a later one reads it by its address alone. */
static void dead_output_across_pages(void)
{
    struct tensor ticker;
    CUstream stream;

    start_expandable(&ticker);
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    struct tensor result = filled_tensor(PAGE);

    struct tensor remembered = begin_with_dead_output(stream, 3 * PAGE);
    CUgraphExec writer = end_capture(stream);

    age(ticker);
    begin_capture(stream);
    blend(stream, result, BLEND_UPDATE, remembered, nothing, 2);
    CUgraphExec reader = end_capture(stream);

    CHECK(cuGraphLaunch(writer, stream));
    CHECK(cuCtxSynchronize());
    crowd_out(ticker);
    observe("end", (struct tensor){remembered.address + 2 * PAGE, WORDS(PAGE)});
    CHECK(cuGraphLaunch(reader, stream));
    CHECK(cuCtxSynchronize());
    read_back(result);
}

/* As with mode="reduce-overhead": a replay's output is used, and no allocator knows of it. With
 * argument 1, a small tensor that was born there in the capture is still alive. */
static void unreported_output(void)
{
    struct tensor ticker;
    CUstream stream;

    start_expandable(&ticker);
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    struct tensor result = filled_tensor(PAGE);

    struct tensor remembered = begin_with_dead_output(stream, 3 * PAGE);
    if (argument(0))
        tensor_new(WORDS(2 * MIB), stream);
    CHECK(cuGraphLaunch(end_capture(stream), stream));
    CHECK(cuCtxSynchronize());
    crowd_out(ticker);
    observe("output", remembered);
    stir(result, remembered);
    read_back(result);
}

/* The page that a graph writes its output to is given back, and mapped again for another tensor. */
static void page_renewed_under_a_graph(void)
{
    struct tensor ticker;
    CUstream stream;

    const struct allocator *allocator = start_expandable(&ticker);
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    struct tensor remembered = begin_with_dead_output(stream, 2 * PAGE);
    CUgraphExec executable = end_capture(stream);

    CHECK(allocator->empty_cache());
    struct tensor output = tensor_new(remembered.words, stream);
    tensor_free(&output, NULL);
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuCtxSynchronize());
    crowd_out(ticker);
    read_back(remembered);
}

/* Neighbours that share the exported page go on being born, paged and dropped. */
static void export_of_a_page(void)
{
    struct tensor ticker;
    CUmemGenericAllocationHandle handle, imported;
    int descriptor;

    start_expandable(&ticker);
    struct tensor left = filled_tensor(5 * MIB), shared = filled_tensor(2 * MIB),
                  right = filled_tensor(9 * MIB);

    crowd_out(ticker);
    CHECK(cuMemRetainAllocationHandle(&handle, (void *)shared.address));
    CHECK(cuMemExportToShareableHandle(&descriptor, handle,
                                       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    CHECK(cuMemRelease(handle));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor,
                                         CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    close(descriptor);

    struct tensor view = map(reserve(PAGE), PAGE, imported);

    view = (struct tensor){view.address + MIB, shared.words};
    tensor_free(&right, NULL);
    right = filled_tensor(11 * MIB);
    crowd_out(ticker);
    observe("shared", shared);
    observe("far end", (struct tensor){right.address + 8 * MIB, WORDS(MIB)});
    stir(view, left);
    read_back(shared);
    read_back(left);
    read_back(right);
}

/* As an inference server that sleeps: its tensors outlive their memory, and get new memory. */
static void tensors_outlive_their_mapping(void)
{
    struct tensor ticker;

    start_expandable(&ticker);
    struct tensor first = filled_tensor(2 * MIB), old = filled_tensor(2 * MIB);
    struct tensor page = {first.address, WORDS(PAGE)};

    tensor_free(&first, NULL);
    unmap(page);
    map(page.address, PAGE, create(PAGE));
    fill(old);
    first = filled_tensor(2 * MIB);
    tensor_free(&first, NULL);
    crowd_out(ticker);
    read_back(old);
}

/* As a framework would that was given this memory. `sign` is 1 for a birth, -1 for a death. */
static struct tensor report(struct tensor tensor, int sign)
{
    tensor_report(tensor.address, sign * (int64_t)tensor_bytes(tensor), SIZE_MAX);
    return tensor;
}

/* A server sleeps with a graph's pool, in which no tensor lives, and uses the pool on waking. */
static void graph_outlives_its_mapping(void)
{
    struct tensor ticker = report(filled_block(PAGE), 1);
    struct tensor output = map(reserve(PAGE), PAGE, create(PAGE));
    CUstream stream;

    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    begin_capture(stream);
    blend(stream, report(output, 1), BLEND_OVERWRITE, nothing, nothing, UINT32_MAX);
    report(output, -1);
    CUgraphExec executable = end_capture(stream);

    unmap(output);
    map(output.address, PAGE, create(PAGE));
    report(fill(report(output, 1)), -1);
    CHECK(cuCtxSynchronize());
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuCtxSynchronize());
    age(ticker);
    filled_block(PAGE); /* gets the frame, if the output has been dropped */
    read_back(output);
}

static void striped_over_devices(void)
{
    struct tensor ticker = report(filled_block(PAGE), 1);
    struct tensor striped = {reserve(2 * PAGE), WORDS(2 * PAGE)};
    CUmemAllocationProp remote = shareable;
    CUmemGenericAllocationHandle handle;

    gpu_open(remote.location.id = 1);
    CHECK(cuMemCreate(&handle, PAGE, &remote, 0));
    gpu_open(0);
    map(striped.address, PAGE, create(PAGE));
    map(striped.address + PAGE, PAGE, handle);
    fill(report(striped, 1));
    age(ticker);
    stir(striped, ticker);
    age(ticker);
    read_back(striped);
}

/* The framework has reserved only the first of the tensor's pages, so the second is another's. */
static void half_in_a_borrowed_page(void)
{
    struct tensor ticker = filled_block(PAGE);
    struct tensor both = {reserve(2 * PAGE), WORDS(2 * PAGE)};

    map(both.address, PAGE, create(PAGE));
    map(both.address + PAGE, PAGE, create(PAGE));
    tensor_report(both.address, 2 * PAGE, PAGE);
    fill(both);
    age(ticker);
    stir(both, ticker);
    age(ticker);
    read_back(both);
}

static bool create_pages(CUmemGenericAllocationHandle *handles, size_t count)
{
    size_t made = 0;

    while (made < count && cuMemCreate(&handles[made], PAGE, &shareable, 0) == CUDA_SUCCESS)
        made++;
    for (size_t i = 0; made < count && i < made; i++)
        CHECK(cuMemRelease(handles[i]));
    return made == count;
}

/* The framework cannot free its cache, which is a private pool's, and tries again. With argument 1
 * a capture is open, and it does not even try again. */
static void cache_that_stays(void)
{
    CUmemGenericAllocationHandle handles[8];
    CUstream stream;

    report(report(filled_block(40 * MIB), 1), -1);
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    if (argument(0))
        begin_capture(stream);
    SHOW(create_pages(handles, COUNT(handles)) ||
         (!argument(0) && create_pages(handles, COUNT(handles))));
    if (argument(0))
        end_capture(stream);
}

static long peak_mib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

/* A long graph, in a pool where some tensor crosses each border between pages. */
static void large_pool(void)
{
    enum { TENSORS = 240, KERNELS = 8000 };
    struct tensor ticker, pool[TENSORS];
    CUstream stream;

    start_expandable(&ticker);
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    begin_capture(stream);
    for (size_t i = 0; i < TENSORS; i++)
        pool[i] = tensor_new(WORDS(PAGE + 512), stream);
    for (size_t i = 0; i < KERNELS; i++)
        blend(stream, (struct tensor){pool[i % TENSORS].address, 1}, BLEND_OVERWRITE, nothing,
              nothing, i);

    long before = peak_mib();

    CHECK(cuGraphLaunch(end_capture(stream), stream));
    CHECK(cuCtxSynchronize());
    fprintf(stderr, "the graph is %s\n", peak_mib() - before < 40 ? "small" : "huge");
    read_back((struct tensor){pool[0].address, 1});
}

/* ---- By hand ---- */

/* More than the device holds, one handle at a time in one window. */
static void data_outlives_its_mapping(void)
{
    enum { HANDLES = 3, BYTES = 34 << 20 };
    CUmemGenericAllocationHandle handles[HANDLES];
    CUdeviceptr window = reserve(BYTES);

    for (size_t i = 0; i < HANDLES; i++)
        unmap(fill(map(window, BYTES, handles[i] = create(BYTES))));
    CHECK(cuMemAddressFree(window, BYTES));
    window = reserve((size_t)HANDLES * BYTES);
    for (size_t i = 0; i < HANDLES; i++) {
        map(window + i * BYTES, BYTES, handles[HANDLES - 1 - i]);
        CHECK(cuMemRelease(handles[HANDLES - 1 - i]));
    }

    struct tensor all = {window, WORDS((size_t)HANDLES * BYTES)};

    touch(all);
    read_back(all);
    unmap(all);
    CHECK(cuMemAddressFree(window, tensor_bytes(all)));
}

/* A ring buffer. With argument 1 the handle is unmapped when it is exported instead. */
static void mapped_twice(void)
{
    const size_t bytes = 36 * MIB;
    CUmemGenericAllocationHandle handle = create(bytes);
    CUdeviceptr ring = reserve(2 * bytes);
    struct tensor first = fill(map(ring, bytes, handle));
    int descriptor;

    if (argument(0)) {
        unmap(first);
        CHECK(cuMemExportToShareableHandle(&descriptor, handle,
                                           CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        close(descriptor);
        map(ring, bytes, handle);
    }

    struct tensor second = map(ring + bytes, bytes, handle);

    CHECK(cuMemRelease(handle));
    stir((struct tensor){second.address, 4096}, (struct tensor){first.address + MIB, 4096});
    read_back(first);
    unmap(first);
    read_back(second);
    unmap(second);
    CHECK(cuMemAddressFree(ring, 2 * bytes));
}

/* As libraries free what they have kept only the address of. */
static void freed_by_address(void)
{
    CUmemGenericAllocationHandle handle = create(PAGE), retained;
    CUdeviceptr ring = reserve(2 * PAGE);
    struct tensor first = fill(map(ring, PAGE, handle)), second = map(ring + PAGE, PAGE, handle);

    CHECK(cuMemRetainAllocationHandle(&retained, (void *)second.address));
    SHOW(retained == handle);
    CHECK(cuMemRelease(retained));
    unmap(second);
    CHECK(cuMemRelease(retained));
    read_back(first);
    unmap(first);
    CHECK(cuMemAddressFree(ring, 2 * PAGE));
}

/* An adapter keeps the physical pages that it was given. Argument 0 is their size in MiB. */
static void exported_after_registration(void)
{
    const CUmemRangeHandleType dma_buf = 1;
    size_t bytes = argument(0) * MIB;
    CUmemGenericAllocationHandle handle = create(bytes);
    struct tensor buffer = fill(map(reserve(bytes), bytes, handle));
    int descriptor;

    /* The emulated device has no dma-buf to give, but tiershim cannot know that beforehand. */
    cuMemGetHandleForAddressRange(&descriptor, buffer.address, bytes, dma_buf, 0);
    fprintf(stderr, "export: %d\n",
            cuMemExportToShareableHandle(&descriptor, handle,
                                         CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    read_back(buffer);
    unmap(buffer);
    CHECK(cuMemRelease(handle));
    CHECK(cuMemAddressFree(buffer.address, bytes));
}

static void mapped_twice_when_full(void)
{
    struct tensor idle = filled_block(24 * MIB);

    read_back(idle);
    age(filled_block(PAGE));
    mapped_twice();
    read_back(idle);
}

static void show_pointer(CUdeviceptr base, CUdeviceptr address)
{
    static const CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    CUdeviceptr start = 0;
    size_t bytes = 0;
    unsigned long long access = 0;

    for (size_t i = 0; i < COUNT(asked); i++) {
        unsigned long long answer = 0;

        CHECK(cuPointerGetAttribute(&answer, asked[i], address));
        printf("attribute %d: %llu\n", asked[i], answer);
    }
    CHECK(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address));
    printf("reservation at %lld\n", (long long)(start - base));
    CHECK(cuMemGetAddressRange_v2(&start, &bytes, address));
    CHECK(cuMemGetAccess(&access, &device_0, address));
    printf("mapping at %lld of %zu, access %llu\n", (long long)(start - base), bytes, access);
}

/* Questions and mistakes, about a mapping that is paged out. */
static void answers(void)
{
    struct tensor ticker;
    CUmemAllocationProp properties;
    CUmemGenericAllocationHandle handle, other = create(PAGE);

    start_expandable(&ticker);
    struct tensor victim = filled_tensor(3 * PAGE);
    CUdeviceptr page = victim.address + PAGE, spare = reserve(2 * PAGE);

    crowd_out(ticker);
    observe("victim", (struct tensor){page, WORDS(PAGE)});
    show_pointer(ticker.address, page + 100);
    SHOW(cuMemMap(page, PAGE, 0, other, 0));
    SHOW(cuMemUnmap(page, PAGE / 2));
    SHOW(cuMemUnmap(page + PAGE / 2, PAGE));
    SHOW(open_to(0, page, PAGE / 2));
    SHOW(open_to(0, page, PAGE));
    SHOW(open_to(5, page + PAGE, PAGE));
    SHOW(cuMemFree_v2(page));
    SHOW(cuMemAddressFree(ticker.address, 256 * PAGE));
    SHOW(cuMemCreate(&handle, PAGE + 1, &shareable, 0));
    SHOW(cuMemMap(spare + 2 * PAGE - MIB, PAGE, 0, other, 0));
    SHOW(cuMemGetAllocationPropertiesFromHandle(&properties, other));
    printf("types %d on %d\n", properties.requestedHandleTypes, properties.location.type);
    SHOW(cuMemRelease(other));
    SHOW(cuMemRelease(other));
    SHOW(cuMemMap(spare, PAGE, 0, other, 0));
    SHOW(cuMemRetainAllocationHandle(&handle, (void *)filled_block(PAGE).address));
    read_back(victim);
}

static void *create_without_context(void *handle)
{
    *(CUmemGenericAllocationHandle *)handle = create(48 * MIB);
    return NULL;
}

static void created_on_a_bare_thread(void)
{
    struct tensor blocks[3] = {filled_block(PAGE)};

    for (size_t i = 1; i < COUNT(blocks); i++) {
        CUmemGenericAllocationHandle handle;
        pthread_t thread;

        pthread_create(&thread, NULL, create_without_context, &handle);
        pthread_join(thread, NULL);
        blocks[i] = fill(map(reserve(48 * MIB), 48 * MIB, handle));
    }
    for (size_t i = 0; i < COUNT(blocks); i++)
        read_back(blocks[i]);
}

static void outlives_a_reset(void)
{
    struct tensor blocks[12];

    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = fill(map(reserve(2 * PAGE), 2 * PAGE, create(2 * PAGE)));
    age(blocks[0]);
    CHECK(cuCtxSynchronize());
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    gpu_open(0);
    blend_load();
    read_back(filled_block(2 * PAGE));
    for (size_t i = 0; i < COUNT(blocks); i++) {
        touch(blocks[i]);
        read_back(blocks[i]);
    }
}

/* Access is given while the pages are out, and holds after they have moved again. */
static void open_to_a_peer(void)
{
    struct tensor ticker;

    start_expandable(&ticker);
    struct tensor victim = filled_tensor(3 * PAGE);

    CHECK(open_to(1, victim.address, PAGE));
    crowd_out(ticker);
    CHECK(open_to(1, victim.address + PAGE, 2 * PAGE));
    touch(victim);
    crowd_out(ticker);
    CHECK(cuCtxSynchronize());
    gpu_open(1);
    blend_load();
    stir(victim, nothing);
    read_back(victim);
}

/* Argument 0 is how many pages to read back. */
static void until_full(void)
{
    enum { MOST = 64 };
    CUmemGenericAllocationHandle handles[MOST];
    CUdeviceptr range = reserve(MOST * PAGE);
    size_t count = 0;

    while (count < MOST && cuMemCreate(&handles[count], PAGE, &shareable, 0) == CUDA_SUCCESS)
        count++;
    fprintf(stderr, "%s\n", count < MOST ? "ran out" : "had plenty");
    for (size_t i = 0; i < count; i++)
        fill(map(range + i * PAGE, PAGE, handles[i]));
    read_back((struct tensor){range, WORDS(argument(0) * PAGE)});
}

static void pitched(void)
{
    enum { WIDTH = 4000, ROWS = 2048 };
    struct tensor planes[12];
    size_t pitch;

    for (size_t i = 0; i < COUNT(planes); i++) {
        CHECK(cuMemAllocPitch_v2(&planes[i].address, &pitch, WIDTH, ROWS, 8));
        planes[i].words = WORDS(pitch * ROWS);
        fill(planes[i]);
        CHECK(cuMemsetD2D8_v2(planes[i].address, pitch, (unsigned char)i, WIDTH / 2, ROWS));
    }
    printf("pitch %zu\n", pitch);
    SHOW(cuMemAllocPitch_v2(&planes[0].address, &pitch, WIDTH, ROWS, 3));
    for (size_t i = 0; i < COUNT(planes); i++) {
        read_back(planes[i]);
        CHECK(cuMemFree_v2(planes[i].address));
    }
}

/* The stream waits for what this thread does after the free. */
static void freed_in_stream_order(void)
{
    struct tensor result = filled_block(PAGE);
    _Atomic uint32_t *flag;
    CUstream stream;

    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTREGISTER_DEVICEMAP));
    *flag = 0;
    for (uint32_t round = 1; round <= 4; round++) {
        struct tensor block = filled_block(40 * MIB);

        CHECK(cuCtxSynchronize());
        CHECK(cuStreamWaitValue32_v2(stream, (uintptr_t)flag, round, CU_STREAM_WAIT_VALUE_GEQ));
        blend(stream, result, BLEND_UPDATE, block, nothing, round);
        CHECK(cuMemFreeAsync(block.address, stream));
        *flag = round;
    }
    CHECK(cuStreamSynchronize(stream));
    read_back(result);
}

static void pitched_beside_a_cache(void)
{
    struct tensor plane = {.words = WORDS(32 * MIB)};
    size_t pitch;

    framework_start();
    struct tensor cached = filled_tensor(40 * MIB);

    tensor_free(&cached, NULL);
    CHECK(cuMemAllocPitch_v2(&plane.address, &pitch, MIB, 32, 8));
    read_back(fill(plane));
}

/* As if another thread had given the last of our memory back just after the driver's refusal. */
static void refused_before_a_release(void)
{
    CUdeviceptr small;

    CHECK(cuMemFree_v2(filled_block(PAGE).address));
    if (argument(0))
        emu_probe_fail("cuMemAlloc:1:2");
    CHECK(cuMemAlloc_v2(&small, 4096));
    emu_probe_fail("cuMemAlloc:1-:2");
    SHOW(cuMemAlloc_v2(&small, 4096));
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(tensor_across_pages),
        SCENARIO(export_of_a_page),
        SCENARIO(tensors_outlive_their_mapping),
        SCENARIO(data_outlives_its_mapping),
        SCENARIO(dead_output_across_pages),
        SCENARIO(unreported_output),
        SCENARIO(mapped_twice),
        SCENARIO(page_renewed_under_a_graph),
        SCENARIO(mapped_twice_when_full),
        SCENARIO(freed_in_stream_order),
        SCENARIO(answers),
        SCENARIO(created_on_a_bare_thread),
        SCENARIO(outlives_a_reset),
        SCENARIO(open_to_a_peer),
        SCENARIO(until_full),
        SCENARIO(graph_outlives_its_mapping),
        SCENARIO(striped_over_devices),
        SCENARIO(half_in_a_borrowed_page),
        SCENARIO(cache_that_stays),
        SCENARIO(freed_by_address),
        SCENARIO(exported_after_registration),
        SCENARIO(large_pool),
        SCENARIO(pitched),
        SCENARIO(refused_before_a_release),
        SCENARIO(pitched_beside_a_cache),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
