/* Scenarios: CUDA IPC. Each starts this program again as a guest, whose stdin leads to its host.
 * GUEST_ENV holds one change to the guest's environment, as NAME=value or NAME. */
#include "hooks/cuda/ipc_handle.h"
#include "shim/ipc_protocol.h"
#include "shim/thread.h"
#include "tests/programs/common/scenario.h"
#include "tests/programs/common/threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PIECE_BYTES (32 * MIB)

enum { NOBODY = 65534 };

static int other_end = STDIN_FILENO;
static pid_t guest;

static void must(bool succeeded, const char *what)
{
    if (!succeeded)
        die(EXIT_FAILURE, "%s: %m", what);
}

/* ---- The two processes ---- */

static void start_guest(const char *scenario)
{
    const char *change = getenv("GUEST_ENV");
    posix_spawn_file_actions_t actions;
    int ends[2];

    unsetenv("TSEMU_FAIL");
    if (change)
        must((strchr(change, '=') ? putenv((char *)change) : unsetenv(change)) == 0, "GUEST_ENV");
    setenv("TIERSHIM_LOG_WHEN", "never", 1);
    must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    must(posix_spawn(&guest, "/proc/self/exe", &actions, NULL,
                     (char *[]){"ipc", (char *)scenario, NULL}, environ) == 0,
         "posix_spawn");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    other_end = ends[0];
}

static int end_guest(void)
{
    int status;

    fflush(stdout);
    must(waitpid(guest, &status, 0) == guest, "waitpid");
    return status;
}

static void finish_guest(void)
{
    if (end_guest() != 0)
        die(EXIT_FAILURE, "the guest failed");
}

/* The two take turns, so that what they print has one order. */
static void give(CUipcMemHandle handle)
{
    fflush(stdout);
    must(write(other_end, &handle, sizeof handle) == sizeof handle, "write");
}

static CUipcMemHandle take(void)
{
    CUipcMemHandle handle;

    must(read(other_end, &handle, sizeof handle) == sizeof handle, "read");
    return handle;
}

static void yield(void)
{
    give((CUipcMemHandle){0});
    take();
}

/* ---- Memory ---- */

static CUipcMemHandle handle_of(CUdeviceptr address)
{
    CUipcMemHandle handle;

    CHECK(cuIpcGetMemHandle(&handle, address));
    return handle;
}

static CUresult try_opening(CUipcMemHandle handle)
{
    CUdeviceptr address;

    return cuIpcOpenMemHandle_v2(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

static struct tensor open_handle(CUipcMemHandle handle)
{
    CUdeviceptr address, base;
    size_t bytes;

    CHECK(cuIpcOpenMemHandle_v2(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(cuMemGetAddressRange_v2(&base, &bytes, address));
    return (struct tensor){base, WORDS(bytes)};
}

static uint64_t attribute_of(CUpointer_attribute attribute, CUdeviceptr address)
{
    uint64_t value = 0;

    CHECK(cuPointerGetAttribute(&value, attribute, address));
    return value;
}

static void describe(struct tensor opened)
{
    CUdeviceptr last = opened.address + tensor_bytes(opened) - 8, base;
    CUcontext context;
    size_t bytes;

    CHECK(cuCtxGetCurrent(&context));
    CHECK(cuMemGetAddressRange_v2(&base, &bytes, last));
    printf("range %llu %zu, again %llu %lu\n", last - base, bytes,
           last - attribute_of(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, last),
           attribute_of(CU_POINTER_ATTRIBUTE_RANGE_SIZE, last));
    printf("type %lu, device %lu, own context %d, pointer %d\n",
           attribute_of(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, last),
           attribute_of(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, last),
           attribute_of(CU_POINTER_ATTRIBUTE_CONTEXT, last) == (uintptr_t)context,
           attribute_of(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, last) == last);
}

/* The first words of each piece, and the last of all. */
static void for_samples(struct tensor whole, void (*visit)(struct tensor))
{
    for (size_t offset = 0; offset < tensor_bytes(whole); offset += PIECE_BYTES)
        visit((struct tensor){whole.address + offset, 2});
    visit((struct tensor){whole.address + tensor_bytes(whole) - 8, 1});
}

static void write_sample(struct tensor sample)
{
    static uint64_t salt;

    blend(NULL, sample, BLEND_OVERWRITE, nothing, nothing, ++salt << 8);
}

static void stir_sample(struct tensor sample)
{
    stir(sample, nothing);
}

static struct tensor sampled_block(size_t bytes)
{
    struct tensor block = {.words = WORDS(bytes)};

    CHECK(cuMemAlloc_v2(&block.address, bytes));
    for_samples(block, write_sample);
    CHECK(cuCtxSynchronize());
    return block;
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;

    must(folder, path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int count_servers(void)
{
    return (int)threads_named("ts-share").count;
}

/* ---- Sharing ---- */

static void guest_uses(void)
{
    CUipcMemHandle handle = take();
    struct tensor opened = open_handle(handle);
    CUdeviceptr again;

    CHECK(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    printf("same address: %d\n", again == opened.address);
    CHECK(cuIpcCloseMemHandle(again));
    describe(opened);
    printf("errors: %d %d %d\n", cuIpcCloseMemHandle(again + 8), cuIpcGetMemHandle(&handle, again),
           cuIpcOpenMemHandle_v2(&again, handle, 2));
    CHECK(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, again));
    printf("synchronous: %lu\n", attribute_of(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, again));
    for_samples(opened, read_back);
    /* The close has to wait for these. */
    for_samples(opened, stir_sample);
    CHECK(cuIpcCloseMemHandle(opened.address));
    printf("closed: %s, %d\n", place_of(opened), cuIpcCloseMemHandle(opened.address));
}

static void share(struct tensor block, CUipcMemHandle handle, const char *scenario)
{
    CHECK(cuCtxSynchronize());
    start_guest(scenario);
    give(handle);
    finish_guest();
    for_samples(block, read_back);
}

/* As PyTorch does it, but the tensor is reported dead while it is shared. For `stress`. */
static void tensor(void)
{
    framework_start();
    struct tensor victim = filled_tensor(PIECE_BYTES + 2 * MIB), dead = victim;

    let_windows_pass();
    observe("victim", victim);
    printf("capable: %lu\n",
           attribute_of(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, victim.address));

    CUipcMemHandle handle = handle_of(victim.address + PIECE_BYTES + 512),
                   again = handle_of(victim.address);

    printf("same handle: %d\n", memcmp(&handle, &again, sizeof handle) == 0);
    printf("in its own process: %d\n", try_opening(handle));
    tensor_free(&dead, NULL);
    let_windows_pass();
    observe("shared", victim);
    share(victim, handle, "guest_uses");
}

/* Argument: its size in MiB. */
static void block(void)
{
    struct tensor block = sampled_block(argument(0) * MIB + 4096);

    observe("block", block);
    fprintf(stderr, "capable: %lu\n",
            attribute_of(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, block.address));
    share(block, handle_of(block.address), "guest_uses");
}

/* Leaves that many descriptors free. */
static void limit_descriptors(int spare)
{
    struct rlimit limit;
    int number = 0;

    for (; spare; number++)
        spare -= fcntl(number, F_GETFD) < 0;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = (rlim_t)number;
    must(setrlimit(RLIMIT_NOFILE, &limit) == 0, "setrlimit");
}

static void guest_with_few_descriptors(void)
{
    CHECK(cuMemFree_v2(sampled_block(MIB).address));
    limit_descriptors(3);
    guest_uses();
}

static void few_descriptors(void)
{
    struct tensor block = sampled_block(5 * PIECE_BYTES);

    start_guest("guest_with_few_descriptors");
    limit_descriptors(5);
    give(handle_of(block.address));
    finish_guest();
    for_samples(block, read_back);
}

/* ---- Ends ---- */

static void guest_outlasts_the_block(void)
{
    CUipcMemHandle handle = take();
    struct tensor opened = open_handle(handle);

    yield();
    read_back(opened);
    stir(opened, nothing);
    CHECK(cuIpcCloseMemHandle(opened.address));
    printf("opens again: %d\n", try_opening(handle) == CUDA_SUCCESS);
}

static void freed(void)
{
    struct tensor block = filled_block(VICTIM_BYTES);
    CUipcMemHandle handle = handle_of(block.address);

    CHECK(cuCtxSynchronize());
    start_guest("guest_outlasts_the_block");
    give(handle);
    take();
    CHECK(cuMemFree_v2(block.address));
    block = filled_block(VICTIM_BYTES);

    CUipcMemHandle next = handle_of(block.address);

    printf("same handle: %d\n", memcmp(&handle, &next, sizeof handle) == 0);
    CHECK(cuCtxSynchronize());
    give(next);
    finish_guest();
    read_back(block);
}

static void guest_resets(void)
{
    CUipcMemHandle handle = take();
    struct tensor opened = open_handle(handle);

    open_handle(handle);
    for_samples(opened, stir_sample);
    CHECK(cuCtxSynchronize());
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    printf("after the reset: %s\n", place_of(opened));
    gpu_open(0);
    opened = open_handle(handle);
    for_samples(opened, read_back);
    CHECK(cuIpcCloseMemHandle(opened.address));
    printf("closed: %s\n", place_of(opened));
}

static void context_end(void)
{
    struct tensor block = sampled_block(VICTIM_BYTES);

    share(block, handle_of(block.address), "guest_resets");
}

static void guest_captures(void)
{
    struct tensor opened = open_handle(take());
    CUstream stream;
    CUgraph graph;

    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for_samples(opened, stir_sample);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CHECK(cuIpcCloseMemHandle(opened.address));
    CHECK(cuStreamEndCapture(stream, &graph));
}

static void close_beside_a_capture(void)
{
    struct tensor block = sampled_block(VICTIM_BYTES);

    share(block, handle_of(block.address), "guest_captures");
}

/* Its child lives until the host closes its end. */
static void guest_exports_and_forks(void)
{
    CUipcMemHandle first = handle_of(filled_block(VICTIM_BYTES).address);
    CUipcMemHandle second = handle_of(filled_block(VICTIM_BYTES).address);
    char nothing_more;

    CHECK(cuCtxSynchronize());
    give(first);
    if (fork() == 0) {
        give(second);
        _exit(read(other_end, &nothing_more, 1) != 0);
    }
    pause();
}

static void killed_exporter(void)
{
    start_guest("guest_exports_and_forks");
    struct tensor opened = open_handle(take());
    CUipcMemHandle unopened = take();

    kill(guest, SIGKILL);
    end_guest();
    printf("opens: %d\n", try_opening(unopened) == CUDA_SUCCESS);
    stir(opened, nothing);
    read_back(opened);
    CHECK(cuIpcCloseMemHandle(opened.address));
}

enum { RACES = 30, RACERS = 3 };

/* It may be too late to open the block, but what is opened must be right. */
static void *open_and_check(void *handle)
{
    CUdeviceptr address;
    uint64_t word;

    gpu_open(0);
    for (int round = 0; round < RACES && !cuIpcOpenMemHandle_v2(&address, *(CUipcMemHandle *)handle,
                                                                CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
         round++) {
        CHECK(cuMemcpyDtoH_v2(&word, address + 8, sizeof word));
        if (word != 1)
            die(EXIT_FAILURE, "opened memory holds %lx", word);
        CHECK(cuIpcCloseMemHandle(address));
    }
    return NULL;
}

static void guest_races(void)
{
    for (int race = 0; race < RACES; race++) {
        CUipcMemHandle handle = take();
        pthread_t racers[RACERS];

        for (int i = 0; i < RACERS; i++)
            pthread_create(&racers[i], NULL, open_and_check, &handle);
        give(handle);
        for (int i = 0; i < RACERS; i++)
            pthread_join(racers[i], NULL);
    }
}

static void race_with_free(void)
{
    start_guest("guest_races");
    for (int race = 0; race < RACES; race++) {
        struct tensor block = {.words = 2};

        CHECK(cuMemAlloc_v2(&block.address, TICKER_BYTES));
        blend(NULL, block, BLEND_OVERWRITE, nothing, nothing, 0);
        CHECK(cuCtxSynchronize());
        give(handle_of(block.address));
        take();
        usleep((useconds_t)race * 50);
        CHECK(cuMemFree_v2(block.address));
        CHECK(cuMemFree_v2(filled_block(TICKER_BYTES).address));
    }
    finish_guest();
}

/* ---- Peers ---- */

static void stir_on(int device, struct tensor opened)
{
    gpu_open(device);
    blend_load();
    for_samples(opened, stir_sample);
    CHECK(cuCtxSynchronize());
}

/* The memory is device 1's. */
static void guest_with_peers(void)
{
    CUipcMemHandle handle = take();
    struct tensor opened = open_handle(handle);

    describe(opened);
    stir_on(0, opened);
    CHECK(cuIpcCloseMemHandle(opened.address));

    /* One peer is enabled after the memory is opened, and then again before. */
    CUcontext opener = gpu_open(1);
    opened = open_handle(handle);
    gpu_open(0);
    CHECK(cuCtxEnablePeerAccess(opener, 0));
    stir_on(0, opened);
    gpu_open(1);
    CHECK(cuIpcCloseMemHandle(opened.address));
    stir_on(0, open_handle(handle));
}

static void peers(void)
{
    gpu_open(1);
    blend_load();
    struct tensor block = sampled_block(VICTIM_BYTES);

    share(block, handle_of(block.address), "guest_with_peers");
}

/* ---- Refusals ---- */

static void guest_tries(void)
{
    fprintf(stderr, "open: %d\n", try_opening(take()));
    read_back(filled_block(VICTIM_BYTES));
}

static void offer(void)
{
    CUipcMemHandle handle;
    CUresult result = cuIpcGetMemHandle(&handle, filled_block(VICTIM_BYTES).address);

    fprintf(stderr, "get: %d\n", result);
    if (result != CUDA_SUCCESS)
        return;
    start_guest("guest_tries");
    give(handle);
    finish_guest();
}

static void other_routes(void)
{
    CUmemGenericAllocationHandle physical;
    CUdeviceptr pooled, mapped, pitched;
    CUipcMemHandle handle;
    size_t pitch;

    CHECK(cuMemAllocAsync(&pooled, VICTIM_BYTES, NULL));
    CHECK(cuMemAllocPitch_v2(&pitched, &pitch, 4096, 2048, 4));
    CHECK(cuMemAddressReserve(&mapped, VICTIM_BYTES, 0, 0, 0));
    CHECK(cuMemCreate(&physical, VICTIM_BYTES, MEMORY_ON(0), 0));
    CHECK(cuMemMap(mapped, VICTIM_BYTES, 0, physical, 0));
    for (const CUdeviceptr *address = (CUdeviceptr[]){pooled, mapped, pitched, 0}; *address;
         address++)
        printf("capable %lu, result %d\n",
               attribute_of(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, *address),
               cuIpcGetMemHandle(&handle, *address));
}

/* ---- The socket, which these need tiershim for ---- */

static int connect_to(const struct ts_key *key)
{
    int connection = ts_channel_connect(key->exporter, TS_FOREVER);

    must(connection >= 0, "connect");
    return connection;
}

/* -1 if there is no reply. A request that the server gave up waiting for is made again. */
static int verdict_on(const struct ts_key *key, struct ts_ipc_request request, size_t bytes)
{
    struct ts_descriptors descriptors;
    struct ts_ipc_reply reply;

    for (int attempt = 0; attempt < 5; attempt++) {
        int connection = connect_to(key);
        bool answered =
            ts_channel_send(connection, &request, bytes, NULL) &&
            ts_channel_receive(connection, &reply, sizeof reply, &descriptors, TS_FOREVER);

        close(connection);
        if (!answered)
            continue;
        if ((descriptors.count > 0) != (reply.verdict == TS_IPC_GRANTED))
            die(EXIT_FAILURE, "%zu descriptors with verdict %lu", descriptors.count, reply.verdict);
        ts_descriptors_close(&descriptors);
        return (int)reply.verdict;
    }
    return -1;
}

static int count_inherited_descriptors(void)
{
    int count = 0;

    for (int number = 0; number < 256; number++)
        count += fcntl(number, F_GETFD) == 0;
    return count;
}

static void bad_requests(void)
{
    struct tensor block = sampled_block(VICTIM_BYTES);
    int threads = count_servers(), files = count_entries("/proc/self/fd");
    int inherited = count_inherited_descriptors();
    CUipcMemHandle handle = handle_of(block.address);
    struct ts_key key;

    handle_of(sampled_block(VICTIM_BYTES).address);
    printf("new threads %d, files %d, inherited %d\n", count_servers() - threads,
           count_entries("/proc/self/fd") - files, count_inherited_descriptors() - inherited);
    must(ts_cuda_ipc_key(&handle, &key), "the handle");

    const struct ts_ipc_request good = {TS_IPC_VERSION, key.token, 0};
    struct ts_ipc_request guessed = good, newer = good, beyond = good;
    int silent = connect_to(&key), gone = connect_to(&key);

    ts_channel_send(gone, &good, sizeof good, NULL);
    close(gone);
    guessed.token.words[1] ^= 1;
    newer.version++;
    beyond.first_piece = UINT64_MAX;
    printf("short %d\n", verdict_on(&key, good, sizeof good - 1));
    printf("guessed %d\n", verdict_on(&key, guessed, sizeof good));
    printf("newer %d\n", verdict_on(&key, newer, sizeof good));
    printf("beyond %d\n", verdict_on(&key, beyond, sizeof good));
    printf("good %d\n", verdict_on(&key, good, sizeof good));
    close(silent);
}

/* It has the whole handle. A socket belongs to the user who connected it, so by changing back at
 * the right moment it gets past its own check, and only the exporter's is left. */
static void guest_of_another_user(void)
{
    CUipcMemHandle handle = take();
    struct ts_descriptors descriptors;
    struct ts_ipc_reply reply;
    struct ts_key key;
    struct sockaddr_storage address;
    socklen_t address_bytes = sizeof address;

    must(ts_cuda_ipc_key(&handle, &key), "the handle");
    int own = connect_to(&key), foreign = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    must(getpeername(own, (struct sockaddr *)&address, &address_bytes) == 0, "getpeername");
    close(own);
    must(seteuid(NOBODY) == 0, "seteuid");
    printf("open: %d\n", try_opening(handle));
    must(connect(foreign, (struct sockaddr *)&address, address_bytes) == 0, "connect");
    must(seteuid(0) == 0, "seteuid");
    ts_channel_send(foreign, &(struct ts_ipc_request){TS_IPC_VERSION, key.token, 0},
                    sizeof(struct ts_ipc_request), NULL);
    printf("answered: %d\n",
           ts_channel_receive(foreign, &reply, sizeof reply, &descriptors, TS_FOREVER));
}

static void another_user(void)
{
    struct tensor block = sampled_block(VICTIM_BYTES);

    share(block, handle_of(block.address), "guest_of_another_user");
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(tensor),
        SCENARIO(block),
        SCENARIO(guest_uses),
        SCENARIO(few_descriptors),
        SCENARIO(guest_with_few_descriptors),
        SCENARIO(freed),
        SCENARIO(guest_outlasts_the_block),
        SCENARIO(context_end),
        SCENARIO(guest_resets),
        SCENARIO(race_with_free),
        SCENARIO(guest_races),
        SCENARIO(close_beside_a_capture),
        SCENARIO(guest_captures),
        SCENARIO(killed_exporter),
        SCENARIO(guest_exports_and_forks),
        SCENARIO(peers),
        SCENARIO(guest_with_peers),
        SCENARIO(offer),
        SCENARIO(guest_tries),
        SCENARIO(other_routes),
        SCENARIO(bad_requests),
        SCENARIO(another_user),
        SCENARIO(guest_of_another_user),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
