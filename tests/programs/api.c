/* Scenarios for include/tiershim.h. Those that print a hash of data also run without tiershim, and
 * then do as the header says. */
#include "include/tiershim.h"
#include "tests/programs/common/scenario.h"
#include "tests/programs/libraries/libraries.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : die(EXIT_FAILURE, "line %d: not true: %s", __LINE__, #condition))
#define EXPECT(call, name) expect(call, TIERSHIM_##name, __LINE__)

static void expect(int error, int expected, int line)
{
    if (error != expected)
        die(EXIT_FAILURE, "line %d: \"%s\", and not \"%s\"", line, tiershim_error_text(error),
            tiershim_error_text(expected));
}

static void *pointer_to(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

static struct tiershim_info info_at(CUdeviceptr address)
{
    struct tiershim_info info;

    EXPECT(tiershim_query(pointer_to(address), &info, sizeof info), OK);
    return info;
}

static bool is_known(CUdeviceptr address)
{
    struct tiershim_info info;

    return tiershim_query(pointer_to(address), &info, sizeof info) != TIERSHIM_ERROR_FOREIGN;
}

static struct tiershim_counters counters(void)
{
    struct tiershim_counters now;

    EXPECT(tiershim_read_counters(&now, sizeof now), OK);
    return now;
}

/* Checks the first byte and the last, by tiershim's word and by the device's. */
static void require_in(struct tensor tensor, int tier, uint32_t may_move)
{
    bool is_on_device = tier == TIERSHIM_TIER_HBM || tier == TIERSHIM_TIER_GDR;

    for (size_t i = 0; tiershim_present() && i < 2; i++) {
        CUdeviceptr address = tensor.address + i * (tensor_bytes(tensor) - 1);
        struct tiershim_info info = info_at(address);

        REQUIRE(info.base == pointer_to(tensor.address) && info.bytes == tensor_bytes(tensor));
        REQUIRE(info.tier == tier && (info.flags & TIERSHIM_MAY_MOVE) == may_move);
        REQUIRE((emu_probe_place(address) == EMU_IN_HBM) == is_on_device);
    }
}

static struct tensor filled(struct tensor tensor)
{
    blend(NULL, tensor, BLEND_OVERWRITE, nothing, nothing, tensor.words);
    return tensor;
}

static struct tensor allocated_in(int tier, size_t bytes)
{
    struct tensor tensor = {.words = WORDS(bytes)};
    void *pointer;

    if (tiershim_present()) {
        EXPECT(tiershim_allocate(tier, bytes, &pointer), OK);
        tensor.address = (uintptr_t)pointer;
    } else {
        CHECK(cuMemAlloc_v2(&tensor.address, bytes));
    }
    return filled(tensor);
}

static CUmemoryPool pool_in(int tier)
{
    CUmemPoolProps plain = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemoryPool pool;

    if (tiershim_present())
        EXPECT(tiershim_pool_create(tier, (void **)&pool), OK);
    else
        CHECK(cuMemPoolCreate(&pool, &plain));
    return pool;
}

static struct tensor taken_from(CUmemoryPool pool, size_t bytes)
{
    struct tensor tensor = {.words = WORDS(bytes)};

    CHECK(cuMemAllocFromPoolAsync(&tensor.address, bytes, pool, NULL));
    return tensor;
}

static uint64_t level_of(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    cuuint64_t value;

    CHECK(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static void advise(struct tensor tensor, int advice)
{
    if (tiershim_present())
        EXPECT(tiershim_advise(pointer_to(tensor.address), tensor_bytes(tensor), advice), OK);
}

/* ---- Questions ---- */

static void queries(void)
{
    struct tensor small = filled_block(1000), pooled = {.words = WORDS(3 * MIB)};
    CUdeviceptr managed;

    require_in(small, TIERSHIM_TIER_HBM, 0);
    REQUIRE(!is_known(small.address + 1000) && !is_known((uintptr_t)&small));
    REQUIRE(info_at(small.address).dmabuf == -1 && !info_at(small.address).domain);

    framework_start();
    struct tensor victim = paged_out_victim();
    struct tiershim_counters before = counters();

    require_in(victim, TIERSHIM_TIER_HOST, TIERSHIM_MAY_MOVE);
    observe("after the query", victim);
    touch(victim);
    require_in(victim, TIERSHIM_TIER_HBM, TIERSHIM_MAY_MOVE);
    REQUIRE(counters().moved_bytes[TIERSHIM_TIER_HOST][TIERSHIM_TIER_HBM] ==
            before.moved_bytes[TIERSHIM_TIER_HOST][TIERSHIM_TIER_HBM] + VICTIM_BYTES);

    CHECK(cuMemAllocAsync(&pooled.address, tensor_bytes(pooled), NULL));
    require_in(filled(pooled), TIERSHIM_TIER_HBM, TIERSHIM_MAY_MOVE);
    REQUIRE(!is_known(pooled.address + tensor_bytes(pooled)));
    CHECK(cuMemFreeAsync(pooled.address, NULL));
    REQUIRE(!is_known(pooled.address));

    CHECK(cuMemAllocManaged(&managed, MIB, CU_MEM_ATTACH_GLOBAL));
    REQUIRE(info_at(managed).flags == TIERSHIM_MAY_MOVE);
    gpu_open(1);
    CHECK(cuMemAlloc_v2(&managed, 4 * MIB));
    REQUIRE(info_at(managed).device == 1 && info_at(small.address).device == 0);
}

/* A tensor in the pages of an expandable segment is one range to the program. */
static void mappings(void)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr base;

    CHECK(cuMemAddressReserve(&base, 16 * MIB, 0, 0, 0));
    for (size_t offset = 0; offset < 8 * MIB; offset += 4 * MIB) {
        CHECK(cuMemCreate(&handle, 4 * MIB, MEMORY_ON(0), 0));
        CHECK(cuMemMap(base + offset, 4 * MIB, 0, handle, 0));
    }
    REQUIRE(info_at(base + 5 * MIB).base == pointer_to(base + 4 * MIB));
    EXPECT(tiershim_advise(pointer_to(base + 1), 8 * MIB - 1, TIERSHIM_ADVICE_COLD), OK);
    EXPECT(tiershim_advise(pointer_to(base + 1), 8 * MIB, TIERSHIM_ADVICE_COLD), ERROR_FOREIGN);
}

static void other_headers(void)
{
    struct tensor block = filled_block(4 * MIB);
    struct {
        struct tiershim_info info;
        uint64_t added_later;
    } large;

    memset(&large, 0xff, sizeof large);
    EXPECT(tiershim_query(pointer_to(block.address), &large.info,
                          offsetof(struct tiershim_info, tier)),
           OK);
    REQUIRE(large.info.bytes == 4 * MIB && large.info.tier == -1);
    EXPECT(tiershim_query(pointer_to(block.address), &large.info, sizeof large), OK);
    REQUIRE(large.info.tier == TIERSHIM_TIER_HBM && large.added_later == 0);
}

static void show_counters(void)
{
    framework_start();
    read_back(paged_out_victim());
    allocated_in(TIERSHIM_TIER_HOST, 6 * MIB);
    CHECK(cuCtxSynchronize());

    struct tiershim_counters now = counters();

    fprintf(stderr,
            "counters: %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64
            " %" PRIu64 "\n",
            now.allocations[TIERSHIM_TIER_HOST], now.peak_bytes[TIERSHIM_TIER_HBM],
            now.held_bytes[TIERSHIM_TIER_HOST], now.pinned_bytes[TIERSHIM_TIER_HOST],
            now.copied_bytes[TIERSHIM_TIER_HBM][TIERSHIM_TIER_CPU],
            now.moved_bytes[TIERSHIM_TIER_HBM][TIERSHIM_TIER_HOST], now.dropped_bytes);
}

/* ---- Named tiers. The first argument is the tier. ---- */

static void allocations(void)
{
    int tier = (int)argument(0);
    struct tensor large = allocated_in(tier, 5 * MIB), small = allocated_in(tier, 8);

    framework_start();
    page_out_victims();
    require_in(large, tier, 0);
    require_in(small, tier, 0);
    stir(large, small);
    read_back(large);
    CHECK(cuMemFree_v2(small.address));
    if (!tiershim_present())
        return;
    EXPECT(tiershim_free(pointer_to(small.address)), ERROR_FOREIGN);
    /* The free has to wait for this launch, and needs no context. */
    stir(large, nothing);
    CHECK(cuCtxSetCurrent(NULL));
    EXPECT(tiershim_free(pointer_to(large.address)), OK);
    REQUIRE(!is_known(large.address) && emu_probe_place(large.address) == EMU_UNMAPPED);
}

static void pool(void)
{
    int tier = (int)argument(0);
    CUmemoryPool pool = pool_in(tier);
    cuuint64_t keep_all = UINT64_MAX;
    struct tensor large = filled(taken_from(pool, 6 * MIB)), small = {.words = 1};

    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
    CHECK(cuDeviceSetMemPool(0, pool));
    CHECK(cuMemAllocAsync(&small.address, tensor_bytes(small), NULL));
    require_in(large, tier, 0);
    require_in(filled(small), tier, 0);
    stir(large, small);
    read_back(large);

    CHECK(cuMemFreeAsync(large.address, NULL));
    CHECK(cuCtxSynchronize());
    REQUIRE(level_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 8);
    REQUIRE(level_of(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH) == 6 * MIB + 8);
    fprintf(stderr, "kept: %" PRIu64 "\n",
            level_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) / MIB);
    CHECK(cuMemPoolTrimTo(pool, 0));
    fprintf(stderr, "trimmed: %" PRIu64 "\n",
            level_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) / MIB);

    /* An allocation outlives its pool, and the next pool with that handle is an ordinary one. */
    CHECK(cuMemPoolDestroy(pool));
    read_back(small);
    CHECK(cuMemFree_v2(small.address));
    REQUIRE(!tiershim_present() || counters().held_bytes[tier] == 0);
    CHECK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                   .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}}));
    fprintf(stderr, "ordinary: %s\n", place_of(filled(taken_from(pool, 4 * MIB))));
}

/* On a sparse machine. */
static void huge_pool(void)
{
    const size_t bytes = 300 * 1024 * MIB;
    CUmemoryPool pool = pool_in(TIERSHIM_TIER_HOST);
    struct tensor huge = taken_from(pool, bytes), end = {huge.address + bytes - MIB, WORDS(MIB)};

    require_in(huge, TIERSHIM_TIER_HOST, 0);
    read_back(filled(end));
    advise(huge, TIERSHIM_ADVICE_COLD);
    REQUIRE(level_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == bytes);
    REQUIRE(counters().held_bytes[TIERSHIM_TIER_HOST] == bytes);
    CHECK(cuMemFreeAsync(huge.address, NULL));
    CHECK(cuCtxSynchronize());
    REQUIRE(level_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 0);
    REQUIRE(level_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) == bytes);
}

static void pool_in_a_capture(void)
{
    CUmemoryPool pool = pool_in(TIERSHIM_TIER_HOST);
    CUdeviceptr address;
    CUstream stream;
    CUgraph graph;

    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    REQUIRE(cuMemAllocFromPoolAsync(&address, 4 * MIB, pool, stream) ==
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CHECK(cuMemAllocAsync(&address, 4 * MIB, stream));
    CHECK(cuDeviceSetMemPool(0, pool));
    REQUIRE(cuMemAllocAsync(&address, 4 * MIB, stream) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CHECK(cuStreamEndCapture(stream, &graph));
}

/* Only the device's own memory is short, so the pool has no reason to give up what it keeps. */
static void pool_beside_a_full_device(void)
{
    CUmemoryPool pool = pool_in(TIERSHIM_TIER_HOST);
    cuuint64_t keep_all = UINT64_MAX;

    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
    CHECK(cuMemFreeAsync(taken_from(pool, 16 * MIB).address, NULL));
    filled_block(56 * MIB);
    taken_from(pool, 18 * MIB);
    filled_block(16 * MIB);
    REQUIRE(level_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 34 * MIB);
}

/* Each tier has less than 128 MiB. */
static void full_tiers(void)
{
    CUdeviceptr address;
    void *pointer = NULL;

    for (int tier = TIERSHIM_TIER_HBM; tier <= TIERSHIM_TIER_HOST; tier++) {
        CUmemoryPool pool = pool_in(tier);

        EXPECT(tiershim_allocate(tier, 128 * MIB, &pointer), ERROR_FULL);
        EXPECT(tiershim_allocate(tier, SIZE_MAX, &pointer), ERROR_FULL);
        REQUIRE(!pointer);
        REQUIRE(cuMemAllocFromPoolAsync(&address, 128 * MIB, pool, NULL) ==
                CUDA_ERROR_OUT_OF_MEMORY);
        require_in(allocated_in(tier, 4 * MIB), tier, 0);
    }
}

static void room_in_hbm(void)
{
    framework_start();

    struct tensor crowd = filled(crowd_new());

    let_windows_pass();
    require_in(allocated_in(TIERSHIM_TIER_HBM, 16 * MIB), TIERSHIM_TIER_HBM, 0);
    read_back(crowd);
}

/* ---- Refusals ---- */

static void bad_arguments(void)
{
    struct tensor ours = allocated_in(TIERSHIM_TIER_HOST, 4 * MIB);
    struct ibv_pd *domain = (struct ibv_pd *)&ours;
    void *pointer = pointer_to(ours.address), *out;
    struct tiershim_counters totals;
    struct tiershim_info info;
    struct ibv_mr *region;

    EXPECT(tiershim_query(NULL, &info, sizeof info), ERROR_ARGUMENT);
    EXPECT(tiershim_query(pointer, NULL, sizeof info), ERROR_ARGUMENT);
    EXPECT(tiershim_query(pointer, &info, 0), ERROR_ARGUMENT);
    EXPECT(tiershim_query(pointer_to(UINT64_MAX), &info, sizeof info), ERROR_FOREIGN);
    EXPECT(tiershim_read_counters(NULL, sizeof totals), ERROR_ARGUMENT);
    EXPECT(tiershim_read_counters(&totals, 0), ERROR_ARGUMENT);

    EXPECT(tiershim_advise(NULL, 1, TIERSHIM_ADVICE_COLD), ERROR_ARGUMENT);
    EXPECT(tiershim_advise(pointer, 0, TIERSHIM_ADVICE_COLD), ERROR_ARGUMENT);
    EXPECT(tiershim_advise(pointer, 1, -1), ERROR_ARGUMENT);
    EXPECT(tiershim_advise(pointer, 1, TIERSHIM_ADVICE_SOON + 1), ERROR_ARGUMENT);
    EXPECT(tiershim_advise(&info, 1, TIERSHIM_ADVICE_COLD), ERROR_FOREIGN);
    EXPECT(tiershim_advise(pointer, 4 * MIB + 1, TIERSHIM_ADVICE_COLD), ERROR_FOREIGN);
    EXPECT(tiershim_advise(pointer, SIZE_MAX, TIERSHIM_ADVICE_COLD), ERROR_FOREIGN);

    EXPECT(tiershim_register(NULL, 1, domain, 0, &region), ERROR_ARGUMENT);
    EXPECT(tiershim_register(pointer, 0, domain, 0, &region), ERROR_ARGUMENT);
    EXPECT(tiershim_register(pointer, 1, NULL, 0, &region), ERROR_ARGUMENT);
    EXPECT(tiershim_register(pointer, 1, domain, 0, NULL), ERROR_ARGUMENT);
    EXPECT(tiershim_register(&info, 1, domain, 0, &region), ERROR_FOREIGN);
    EXPECT(tiershim_register(pointer, 4 * MIB + 1, domain, 0, &region), ERROR_FOREIGN);

    EXPECT(tiershim_allocate(TIERSHIM_TIER_HOST, 0, &out), ERROR_ARGUMENT);
    EXPECT(tiershim_allocate(TIERSHIM_TIER_HOST, 1, NULL), ERROR_ARGUMENT);
    EXPECT(tiershim_allocate(TIERSHIM_TIER_CPU, 1, &out), ERROR_ARGUMENT);
    EXPECT(tiershim_allocate(-1, 1, &out), ERROR_ARGUMENT);
    EXPECT(tiershim_allocate(TIERSHIM_TIER_CXL, 1, &out), ERROR_NO_TIER);
    EXPECT(tiershim_allocate(TIERSHIM_MAX_TIERS - 1, 1, &out), ERROR_NO_TIER);
    EXPECT(tiershim_pool_create(TIERSHIM_TIER_HOST, NULL), ERROR_ARGUMENT);
    EXPECT(tiershim_pool_create(TIERSHIM_MAX_TIERS, &out), ERROR_ARGUMENT);
    EXPECT(tiershim_pool_create(TIERSHIM_TIER_CXL, &out), ERROR_NO_TIER);

    for (int error = -1; error <= TIERSHIM_ERROR_RDMA; error++)
        for (int other = -1; other < error; other++)
            REQUIRE(strcmp(tiershim_error_text(error), tiershim_error_text(other)) != 0);

    CHECK(cuCtxSetCurrent(NULL));
    EXPECT(tiershim_allocate(TIERSHIM_TIER_HOST, 1, &out), ERROR_NO_CONTEXT);
    EXPECT(tiershim_pool_create(TIERSHIM_TIER_HOST, &out), ERROR_NO_CONTEXT);
    require_in(ours, TIERSHIM_TIER_HOST, 0);
}

static void wrong_frees(void)
{
    framework_start();

    struct tensor ours = allocated_in(TIERSHIM_TIER_HOST, 4 * MIB);
    struct tensor others[] = {filled_tensor(4 * MIB),
                              filled_block(4 * MIB),
                              filled_block(8),
                              filled(taken_from(pool_in(TIERSHIM_TIER_HOST), 4 * MIB)),
                              {ours.address + 8, 1}};

    for (size_t i = 0; i < COUNT(others); i++) {
        if (tiershim_present())
            EXPECT(tiershim_free(pointer_to(others[i].address)), ERROR_WRONG_FREE);
        read_back(others[i]);
    }
    if (!tiershim_present())
        return;
    EXPECT(tiershim_free(NULL), ERROR_ARGUMENT);
    EXPECT(tiershim_free(others), ERROR_FOREIGN);
}

static void show_results(struct tensor block)
{
    void *pointer = pointer_to(block.address), *out;
    struct tiershim_counters totals;
    struct tiershim_info info;
    struct ibv_mr *region;

    fprintf(stderr, "asking: %d %d\n", tiershim_query(pointer, &info, sizeof info),
            tiershim_read_counters(&totals, sizeof totals));
    fprintf(stderr, "acting: %d %d %d %d %d\n", tiershim_allocate(TIERSHIM_TIER_HOST, 1, &out),
            tiershim_free(pointer), tiershim_pool_create(TIERSHIM_TIER_HOST, &out),
            tiershim_advise(pointer, 1, TIERSHIM_ADVICE_COLD),
            tiershim_register(pointer, 1, (struct ibv_pd *)&info, 0, &region));
}

/* Only for modes in which nothing is done. */
static void results(void)
{
    show_results(filled_block(4 * MIB));
}

static void forked(void)
{
    struct tensor block = filled_block(4 * MIB);
    pid_t child = fork();
    int status;

    if (!child) {
        show_results(block);
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    REQUIRE(is_known(block.address));
}

static void old_driver(void)
{
    void *pool;

    EXPECT(tiershim_pool_create(TIERSHIM_TIER_HOST, &pool), ERROR_UNSUPPORTED);
}

/* ---- Advice ---- */

static void repeat_idle_advice(struct tensor tensor, unsigned times)
{
    while (times--)
        advise(tensor, TIERSHIM_ADVICE_NONE);
}

/* One of three tensors has to leave. The arguments are which of the first two is cold, how many
 * launches come first, and how much other advice comes before and after. */
static void one_must_leave(void)
{
    struct tensor three[3], *advised = &three[argument(0)];

    framework_start();
    for (size_t i = 0; i < COUNT(three); i++)
        three[i] = filled_tensor(VICTIM_BYTES);
    tick(argument(1));
    repeat_idle_advice(three[2], argument(2));
    /* The journal may hold back this birth, which must not end the advice that follows it. */
    tensor_free(advised, NULL);
    *advised = filled_tensor(VICTIM_BYTES);
    advise(*advised, TIERSHIM_ADVICE_COLD);
    repeat_idle_advice(three[2], argument(2));
    filled_tensor(4 * MIB);
    let_windows_pass();
    use_until_in_hbm(filled_tensor(34 * MIB));
    for (size_t i = 0; i < COUNT(three); i++)
        observe(&three[i] == advised ? "advised" : "other", three[i]);
    for (size_t i = 0; i < COUNT(three); i++)
        read_back(three[i]);
}

/* No launch follows the advice, and HBM is full of live memory. */
static void fetched_ahead(void)
{
    framework_start();

    struct tensor victim = filled_tensor(VICTIM_BYTES);

    let_windows_pass();

    struct tensor crowd = filled(crowd_new());

    let_windows_pass();
    observe("at first", victim);
    advise(victim, TIERSHIM_ADVICE_SOON);
    while (strcmp(place_of(victim), "hbm") != 0)
        usleep(1000);
    read_back(victim);
    read_back(crowd);
}

/* Without tensors. Only the block that fills HBM is ever used. */
static void promoted_unused(void)
{
    struct tensor busy = filled_block(60 * MIB), late = filled_block(VICTIM_BYTES);
    struct tensor first_words = {busy.address, 8};

    observe("at first", late);
    advise(late, TIERSHIM_ADVICE_SOON);
    while (strcmp(place_of(late), "hbm") != 0) {
        touch(first_words);
        usleep(1000);
    }
    read_back(late);
    read_back(busy);
}

/* Without tensors. Advice on two pieces, of which a pointer names only the first. */
static void cold_disproved(void)
{
    struct tensor idle = filled_block(56 * MIB), late = filled_block(40 * MIB);

    advise(late, TIERSHIM_ADVICE_COLD);
    while (strcmp(place_of(late), "hbm") != 0) {
        touch((struct tensor){late.address, 8});
        usleep(1000);
    }
    read_back(late);
    read_back(idle);
}

static void advice_in_a_job_that_fits(void)
{
    framework_start();

    struct tensor tensor = filled_tensor(VICTIM_BYTES);

    /* Its cache does not fit, so the planner is at work. */
    for (size_t bytes = 30 * MIB; bytes <= 40 * MIB; bytes += 10 * MIB) {
        struct tensor passing = filled_tensor(bytes);

        for (int advice = TIERSHIM_ADVICE_SOON; advice >= TIERSHIM_ADVICE_NONE; advice--) {
            advise(tensor, advice);
            advise(passing, advice);
            let_windows_pass();
            CHECK(cuCtxSynchronize());
        }
        tensor_free(&passing, NULL);
    }
    read_back(tensor);
}

/* ---- Threads ---- */

static CUcontext shared_context;
static CUmemoryPool shared_pool;
static struct tensor shared[4];

static void *meddle(void *argument)
{
    unsigned seed = (unsigned)(uintptr_t)argument;

    CHECK(cuCtxSetCurrent(shared_context));
    for (int round = 0; round < 40 && tiershim_present(); round++) {
        struct tensor tensor = shared[rand_r(&seed) % COUNT(shared)];
        int tier = round % 2 ? TIERSHIM_TIER_HOST : TIERSHIM_TIER_HBM;
        void *pointer;

        advise(tensor, rand_r(&seed) % 3);
        REQUIRE(info_at(tensor.address + 1).bytes == tensor_bytes(tensor));
        EXPECT(tiershim_allocate(tier, 4096, &pointer), OK);
        REQUIRE(counters().allocations[tier] && info_at((uintptr_t)pointer).tier == tier);
        EXPECT(tiershim_free(pointer), OK);
        CHECK(cuMemFreeAsync(taken_from(shared_pool, 4096).address, NULL));
    }
    return NULL;
}

static void threads(void)
{
    pthread_t meddlers[3];

    framework_start();
    CHECK(cuCtxGetCurrent(&shared_context));
    shared_pool = pool_in(TIERSHIM_TIER_HOST);
    for (size_t i = 0; i < COUNT(shared); i++) {
        shared[i] = filled_tensor(16 * MIB);
        let_windows_pass();
    }
    for (size_t i = 0; i < COUNT(meddlers); i++)
        REQUIRE(pthread_create(&meddlers[i], NULL, meddle, pointer_to(i + 1)) == 0);
    for (size_t i = 0; i < 3 * COUNT(shared); i++) {
        stir(shared[i % COUNT(shared)], nothing);
        let_windows_pass();
    }
    for (size_t i = 0; i < COUNT(meddlers); i++)
        pthread_join(meddlers[i], NULL);
    for (size_t i = 0; i < COUNT(shared); i++)
        read_back(shared[i]);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(queries),         SCENARIO(mappings),          SCENARIO(other_headers),
        SCENARIO(show_counters),   SCENARIO(allocations),       SCENARIO(pool),
        SCENARIO(huge_pool),       SCENARIO(pool_in_a_capture), SCENARIO(pool_beside_a_full_device),
        SCENARIO(full_tiers),      SCENARIO(room_in_hbm),       SCENARIO(bad_arguments),
        SCENARIO(wrong_frees),     SCENARIO(results),           SCENARIO(forked),
        SCENARIO(old_driver),      SCENARIO(one_must_leave),    SCENARIO(fetched_ahead),
        SCENARIO(promoted_unused), SCENARIO(cold_disproved),    SCENARIO(advice_in_a_job_that_fits),
        SCENARIO(threads),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
