/* Scenarios: memory that a rule placed in gdr or gdr-host, and the adapter of libraries/adapter.h.
 */
#include "include/tiershim.h"
#include "tests/emu/holdings.h"
#include "tests/programs/common/scenario.h"
#include "tests/programs/libraries/adapter.h"
#include "tests/programs/libraries/load.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (6 * MIB)
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
#define EXPECT(condition) ((condition) ? (void)0 : die(EXIT_FAILURE, "not so: %s", #condition))
#define VERBS(name) LOOK_UP(verbs, name)

enum route { PLAIN, PITCHED, POOLED, MAPPED };

static void *verbs;

/* tiershim then finds it by its soname. */
static void load_verbs(void)
{
    verbs = load_library("adapter/libibverbs.so.1");
}

static struct ibv_pd *own_domain(void)
{
    struct ibv_device **list = VERBS(ibv_get_device_list)(NULL);
    struct ibv_pd *domain = VERBS(ibv_alloc_pd)(VERBS(ibv_open_device)(list[0]));

    VERBS(ibv_free_device_list)(list);
    return domain;
}

static CUmemGenericAllocationHandle create(size_t bytes)
{
    CUmemGenericAllocationHandle handle;

    CHECK(cuMemCreate(&handle, bytes, MEMORY_ON(0), 0));
    return handle;
}

static CUdeviceptr reserve(size_t bytes)
{
    CUdeviceptr address;

    CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    return address;
}

static struct tensor map(CUdeviceptr address, size_t bytes, CUmemGenericAllocationHandle handle)
{
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    CHECK(cuMemMap(address, bytes, 0, handle, 0));
    CHECK(cuMemSetAccess(address, bytes, &access, 1));
    return (struct tensor){address, WORDS(bytes)};
}

static struct tensor allocate(enum route route, size_t bytes)
{
    struct tensor made = {.words = WORDS(bytes)};
    size_t pitch;

    if (route == PLAIN) {
        CHECK(cuMemAlloc_v2(&made.address, bytes));
    } else if (route == PITCHED) {
        CHECK(cuMemAllocPitch_v2(&made.address, &pitch, 1000, bytes / 1024, 4));
    } else if (route == POOLED) {
        CHECK(cuMemAllocAsync(&made.address, bytes, NULL));
    } else {
        CUmemGenericAllocationHandle handle = create(bytes);

        made = map(reserve(bytes), bytes, handle);
        CHECK(cuMemRelease(handle));
    }
    return made;
}

static void release(enum route route, struct tensor tensor)
{
    if (route == MAPPED) {
        CHECK(cuMemUnmap(tensor.address, tensor_bytes(tensor)));
        CHECK(cuMemAddressFree(tensor.address, tensor_bytes(tensor)));
    } else {
        CHECK(route == POOLED ? cuMemFreeAsync(tensor.address, NULL)
                              : cuMemFree_v2(tensor.address));
    }
    CHECK(cuCtxSynchronize());
}

static struct tiershim_info query(CUdeviceptr address)
{
    struct tiershim_info info;

    EXPECT(tiershim_query((void *)address, &info, sizeof info) == TIERSHIM_OK);
    return info;
}

static struct tiershim_info describe(struct tensor tensor)
{
    static const char *const tiers[] = {"cpu", "hbm", "host", "cxl", "gdr", "gdr-host"};
    struct tiershim_info info = query(tensor.address);

    fprintf(stderr, "tier %s, in %s%s%s\n", tiers[info.tier], place_of(tensor),
            info.flags & TIERSHIM_HAS_DMABUF ? ", dma-buf" : "",
            info.flags & TIERSHIM_HAS_KEYS ? ", keys" : "");
    return info;
}

/* Starts and ends within a page. */
static struct tensor middle_of(struct tensor tensor)
{
    return (struct tensor){tensor.address + tensor_bytes(tensor) / 2 - 4000, 3000};
}

static uint64_t *pattern(uint64_t words, uint64_t salt)
{
    uint64_t *made = calloc(words, sizeof *made);

    EXPECT(made);
    blend_words(made, words, BLEND_OVERWRITE, NULL, 0, salt);
    return made;
}

/* The adapter writes, a kernel changes what it finds there, and the adapter reads the result. */
static void exchange(const struct ibv_pd *domain, uint32_t key, struct tensor part)
{
    __typeof__(adapter_transfer) *transfer = VERBS(adapter_transfer);
    uint64_t *expected = pattern(part.words, key), *found = pattern(part.words, 0);

    EXPECT(transfer(domain, key, part.address, expected, tensor_bytes(part), ADAPTER_WRITE));
    blend(NULL, part, BLEND_UPDATE, nothing, nothing, 5);
    CHECK(cuCtxSynchronize());
    blend_words(expected, part.words, BLEND_UPDATE, NULL, 0, 5);
    EXPECT(transfer(domain, key, part.address, found, tensor_bytes(part), ADAPTER_READ));
    EXPECT(memcmp(found, expected, tensor_bytes(part)) == 0);
    free(expected);
    free(found);
}

static void exchange_by_our_keys(struct tensor part)
{
    struct tiershim_info info = query(part.address);

    exchange(info.domain, info.rkey, part);
}

static void exchange_in(struct ibv_pd *domain, struct tensor part)
{
    struct ibv_mr *region;

    if (tiershim_register((void *)part.address, tensor_bytes(part), domain, ACCESS, &region)) {
        fprintf(stderr, "refused: %s\n", strerror(errno));
        return;
    }
    exchange(domain, region->rkey, part);
    VERBS(ibv_dereg_mr)(region);
}

static void check_dma_buf(struct tensor part)
{
    struct tiershim_info info = query(part.address);
    uint64_t *expected = pattern(part.words, 9), *found = pattern(part.words, 0);
    off_t offset = lseek(info.dmabuf, 0, SEEK_CUR) + (off_t)info.dmabuf_offset;

    CHECK(cuMemcpyHtoD_v2(part.address, expected, tensor_bytes(part)));
    CHECK(cuCtxSynchronize());
    EXPECT(pread(info.dmabuf, found, tensor_bytes(part), offset) == (ssize_t)tensor_bytes(part));
    EXPECT(memcmp(found, expected, tensor_bytes(part)) == 0);
    EXPECT(fcntl(info.dmabuf, F_GETFD) == FD_CLOEXEC);
    free(expected);
    free(found);
}

/* Of the emulated device's memory, beyond the one that it keeps itself. */
static size_t open_dma_bufs(void)
{
    glob_t all = {0};
    size_t count = 0;

    glob("/proc/self/fd/*", 0, NULL, &all);
    for (size_t i = 0; i < all.gl_pathc; i++) {
        char target[64] = "";

        count += readlink(all.gl_pathv[i], target, sizeof target - 1) > 0 &&
                 strstr(target, "emulated-device");
    }
    globfree(&all);
    return count ? count - 1 : 0;
}

static void expect_nothing_left(void)
{
    struct emu_holdings held = emu_probe_holdings();

    EXPECT(VERBS(adapter_region_count)() == 0);
    EXPECT(open_dma_bufs() == 0);
    EXPECT(!held.hbm_bytes && !held.host_bytes && !held.handles && !held.reservations);
}

static unsigned flag_of(CUpointer_attribute attribute, struct tensor tensor)
{
    unsigned value = 0;

    CHECK(cuPointerGetAttribute(&value, attribute, tensor.address));
    return value;
}

/* Argument: the route. Uses the memory in each way that it offers. */
static void use(void)
{
    enum route route = argument(0);
    unsigned flags;

    load_verbs();

    struct tensor buffer = allocate(route, BYTES), part = middle_of(buffer);

    EXPECT(open_dma_bufs() == 0);

    struct tiershim_info info = describe(buffer);

    CHECK(cuCtxGetFlags(&flags));
    fprintf(stderr, "synchronous: %s\n",
            flags & CU_CTX_SYNC_MEMOPS                          ? "context"
            : flag_of(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer) ? "memory"
                                                                : "nothing");
    EXPECT(info.tier != TIERSHIM_TIER_GDR ||
           flag_of(CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, buffer));
    if (info.flags & TIERSHIM_HAS_DMABUF)
        check_dma_buf(part);
    if (info.flags & TIERSHIM_HAS_KEYS)
        exchange_by_our_keys(part);
    if (getenv("ADAPTER_ROUTES"))
        exchange_in(own_domain(), part);
    release(route, buffer);
    expect_nothing_left();
}

/* Argument: the route. The buffer needs the room of a tensor, and the rule must match it alone. */
static void under_pressure(void)
{
    load_verbs();
    framework_start();

    struct tensor victim = filled_tensor(VICTIM_BYTES), crowd = filled_tensor(48 * MIB);

    let_windows_pass();

    struct tensor buffer = allocate(argument(0), BYTES), part = middle_of(buffer);
    struct tiershim_info before = query(part.address);

    for (int i = 0; i < 3; i++) {
        stir(crowd, nothing);
        let_windows_pass();
        stir(victim, nothing);
        let_windows_pass();
        observe("buffer", buffer);
        exchange(before.domain, before.rkey, part);
    }
    read_back(victim);
}

/* The same without the buffer, for the hash. */
static void without_pressure(void)
{
    framework_start();

    struct tensor victim = filled_tensor(VICTIM_BYTES), crowd = filled_tensor(48 * MIB);

    for (int i = 0; i < 3; i++) {
        stir(crowd, nothing);
        stir(victim, nothing);
    }
    read_back(victim);
}

/* Arguments: how many buffers, and RLIMIT_MEMLOCK in MiB unless that is 0. Then frees the first,
 * and makes one more. */
static void several(void)
{
    struct rlimit limit;
    struct tensor first = {0};
    CUdeviceptr address;

    load_verbs();
    EXPECT(getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
    limit.rlim_cur = argument(1) * MIB;
    if (limit.rlim_cur && setrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        die(EXIT_NO_DEVICE, "the hard RLIMIT_MEMLOCK is too low for this");
    for (unsigned i = 0; i <= argument(0); i++) {
        if (i == argument(0))
            release(PLAIN, first);
        if (cuMemAlloc_v2(&address, 2 * MIB) == CUDA_ERROR_OUT_OF_MEMORY) {
            fprintf(stderr, "out of memory\n");
            continue;
        }

        struct tensor buffer = {address, WORDS(2 * MIB)};

        describe(buffer);
        first = i ? first : buffer;
    }
}

static void pointer_queries(void)
{
    static const CUpointer_attribute flags[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS};
    CUdeviceptr base;
    size_t bytes;
    unsigned context_flags;

    load_verbs();

    struct tensor buffer = allocate(PLAIN, BYTES - 8);

    CHECK(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer.address));
    for (size_t i = 0; i < COUNT(flags); i++)
        printf("attribute %d: %u\n", flags[i], flag_of(flags[i], middle_of(buffer)));
    CHECK(cuMemGetAddressRange_v2(&base, &bytes, middle_of(buffer).address));
    CHECK(cuCtxGetFlags(&context_flags));
    printf("range %llu %zu, flags %u\n", base - buffer.address, bytes, context_flags);
}

/* Runs without tiershim, with the handle on stdin. */
static void opener(void)
{
    CUipcMemHandle handle;
    struct tensor opened = {.words = WORDS(BYTES)};

    EXPECT(read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
    CHECK(cuIpcOpenMemHandle_v2(&opened.address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    stir(opened, nothing);
    CHECK(cuIpcCloseMemHandle(opened.address));
}

static void shared_by_ipc(void)
{
    char command[128];
    CUipcMemHandle handle;

    load_verbs();

    struct tensor buffer = filled_block(BYTES);

    CHECK(cuCtxSynchronize());
    CHECK(cuIpcGetMemHandle(&handle, buffer.address));
    snprintf(command, sizeof command, "exec env -u LD_PRELOAD /proc/%d/exe opener", getpid());

    FILE *other = popen(command, "w"); /* NOLINT(cert-env33-c): a fixed command */

    EXPECT(other && fwrite(&handle, sizeof handle, 1, other) == 1 && pclose(other) == 0);
    read_back(buffer);
}

/* One segment is made before the other device is let in, and one after. */
static void pool_with_a_peer(void)
{
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 1},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    struct tensor buffers[2];
    CUmemoryPool pool;

    load_verbs();
    buffers[0] = allocate(POOLED, 12 * MIB);
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolSetAccess(pool, &access, 1));
    buffers[1] = allocate(POOLED, 12 * MIB);
    CHECK(cuCtxSynchronize());
    gpu_open(1);
    blend_load();
    for (size_t i = 0; i < COUNT(buffers); i++) {
        blend(NULL, middle_of(buffers[i]), BLEND_OVERWRITE, nothing, nothing, 3);
        read_back(middle_of(buffers[i]));
    }
}

static void context_ends(void)
{
    load_verbs();

    struct tensor pooled = allocate(POOLED, BYTES), mapped = allocate(MAPPED, BYTES);

    allocate(PLAIN, BYTES);
    EXPECT(VERBS(adapter_region_count)() == 3);
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    EXPECT(VERBS(adapter_region_count)() == 2);
    gpu_open(0);
    blend_load();
    exchange_by_our_keys(middle_of(pooled));
    check_dma_buf(middle_of(mapped));
    release(POOLED, pooled);
    release(MAPPED, mapped);
    expect_nothing_left();
}

static void mapped_again(void)
{
    load_verbs();

    CUmemGenericAllocationHandle handle = create(BYTES);
    CUdeviceptr range = reserve(3 * BYTES);
    struct tensor first = map(range, BYTES, handle), second = map(range + BYTES, BYTES, handle);

    describe(second);
    exchange_by_our_keys(middle_of(second));
    /* One registration can span mappings. */
    exchange_in(own_domain(), (struct tensor){second.address - 4096, 1024});
    EXPECT(cuMemUnmap(first.address, 2 * MIB) != CUDA_SUCCESS);
    exchange_by_our_keys(middle_of(first));
    CHECK(cuMemUnmap(range, 2 * BYTES));
    EXPECT(VERBS(adapter_region_count)() == 0);
    exchange_by_our_keys(middle_of(map(range + 2 * BYTES, BYTES, handle)));
    CHECK(cuMemRelease(handle));
    CHECK(cuMemUnmap(range + 2 * BYTES, BYTES));
    CHECK(cuMemAddressFree(range, 3 * BYTES));
    expect_nothing_left();
}

static void paged_memory(void)
{
    load_verbs();
    framework_start();

    struct tensor victim = paged_out_victim(), part = middle_of(victim);
    struct ibv_pd *domain = own_domain();
    struct ibv_mr *region;

    EXPECT(!tiershim_register((void *)part.address, tensor_bytes(part), domain, ACCESS, &region));
    page_out_victims();
    exchange(domain, region->rkey, part);
    VERBS(ibv_dereg_mr)(region);
}

static void forks(void)
{
    int status;

    load_verbs();

    struct tensor buffer = allocate(PLAIN, BYTES);
    pid_t child = fork();

    if (!child)
        exit(VERBS(adapter_region_count)() != 1);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    exchange_by_our_keys(middle_of(buffer));
}

static void *churn(void *route_number)
{
    enum route route = (enum route)(uintptr_t)route_number;

    gpu_open(0);
    for (int i = 0; i < 8; i++) {
        struct tensor buffer = allocate(route, 2 * MIB);

        EXPECT(query(buffer.address).flags & TIERSHIM_HAS_KEYS);
        check_dma_buf(middle_of(buffer));
        release(route, buffer);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t all[MAPPED + 1];

    load_verbs();
    for (uintptr_t i = 0; i < COUNT(all); i++)
        EXPECT(pthread_create(&all[i], NULL, churn, (void *)i) == 0);
    for (size_t i = 0; i < COUNT(all); i++)
        pthread_join(all[i], NULL);
    CHECK(cuCtxSynchronize());
    expect_nothing_left();
}

/* Argument: the route. For TSEMU_FAIL, with a rule whose next tier is host. */
static void falls_back(void)
{
    load_verbs();

    struct tensor buffer = allocate(argument(0), BYTES);

    describe(buffer);
    release(argument(0), buffer);
    expect_nothing_left();
}

static void without_the_tiers(void)
{
    read_back(filled_block(BYTES));
    EXPECT(!dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD));
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(use),           SCENARIO(under_pressure),   SCENARIO(without_pressure),
        SCENARIO(several),       SCENARIO(pointer_queries),  SCENARIO(opener),
        SCENARIO(shared_by_ipc), SCENARIO(pool_with_a_peer), SCENARIO(context_ends),
        SCENARIO(mapped_again),  SCENARIO(paged_memory),     SCENARIO(forks),
        SCENARIO(threads),       SCENARIO(falls_back),       SCENARIO(without_the_tiers),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
