/* Scenarios: NCCL's kernels reach buffers that their launches do not name. All but group_of_two
 * and the last are for the `stress` setting. */
#include "tests/emu/kernel.h"
#include "tests/programs/common/scenario.h"
#include "tests/programs/libraries/libraries.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

#define NCCL(name, ...) expect(LOOK_UP(nccl, name)(__VA_ARGS__), ncclSuccess, #name)
#define PIECE_BYTES (32 * MIB)

static void *nccl;

EMU_DEVICE_CODE static uint64_t meet(struct nccl_settings settings, uint64_t offer)
{
    struct meeting *meeting = settings.meeting;
    uint64_t round = meeting->arrivals[settings.rank] + 1;

    meeting->offers[round % 2][settings.rank] = offer;
    __atomic_store_n(&meeting->arrivals[settings.rank], round, __ATOMIC_RELEASE);
    while (__atomic_load_n(&meeting->arrivals[!settings.rank], __ATOMIC_ACQUIRE) < round)
        sched_yield();
    return offer + meeting->offers[round % 2][!settings.rank];
}

/* Both buffers are in use from its start to its end. */
EMU_KERNEL(collective_kernel)
{
    const struct collective *given = *(const struct collective *const *)launch->parameters;
    const uint64_t *from = given->from ? emu_read(launch, given->from, given->from_bytes) : NULL;
    uint64_t *to = given->to ? emu_write(launch, given->to, given->to_bytes) : NULL;
    uint64_t sum = 0;

    for (uint64_t i = 0; from && i < WORDS(given->from_bytes); i++)
        sum = sum * 3 + from[i];
    if (given->settings.meeting)
        sum = meet(given->settings, sum);
    for (uint64_t i = 0; to && i < WORDS(given->to_bytes); i++)
        to[i] = sum + i;
}

static void expect(ncclResult_t result, ncclResult_t expected, const char *what)
{
    if (result != expected)
        die(EXIT_FAILURE, "%s gave %d", what, result);
}

static ncclComm_t connect(struct nccl_settings settings)
{
    return LOOK_UP(nccl, nccl_connect)(settings);
}

static ncclComm_t start(bool is_non_blocking)
{
    nccl = load_library("libnccl.so.2");
    framework_start();
    return connect((struct nccl_settings){.is_non_blocking = is_non_blocking});
}

static ncclResult_t all_reduce(struct tensor buffer, ncclComm_t communicator, CUstream stream)
{
    void *address = (void *)buffer.address;

    return LOOK_UP(nccl, ncclAllReduce)(address, address, buffer.words, ncclUint64, 0, communicator,
                                        stream);
}

/* Each buffer ends with the first word of its tensor's second piece. */
static void every_operation(void)
{
    enum { COUNT = 1024, ONCE = COUNT * 4, EACH = ONCE * NCCL_RANKS, OPERATIONS = 12 };
    const ncclDataType_t type = ncclFloat32, future_type = 99;
    ncclComm_t with = start(false);
    struct tensor source = filled_tensor(PIECE_BYTES + 2 * MIB),
                  target = filled_tensor(PIECE_BYTES + 2 * MIB);
    char *from = (char *)source.address + PIECE_BYTES + 8,
         *to = (char *)target.address + PIECE_BYTES + 8;

    for (int operation = 0; operation < OPERATIONS; operation++) {
        let_windows_pass();
        observe("source", (struct tensor){source.address + PIECE_BYTES - MIB, WORDS(2 * MIB)});
        observe("target", (struct tensor){target.address + PIECE_BYTES - MIB, WORDS(2 * MIB)});
        switch (operation) {
        case 0:
            NCCL(ncclAllReduce, from - ONCE, to - ONCE, COUNT, type, 0, with, NULL);
            break;
        case 1:
            NCCL(ncclReduce, from - ONCE, to - ONCE, COUNT, type, 0, 0, with, NULL);
            break;
        case 2:
            NCCL(ncclReduceScatter, from - EACH, to - ONCE, COUNT, type, 0, with, NULL);
            break;
        case 3:
            NCCL(ncclBroadcast, from - ONCE, to - ONCE, 2 * COUNT, ncclBfloat16, 0, with, NULL);
            break;
        case 4:
            NCCL(ncclAllGather, from - ONCE, to - EACH, COUNT, type, with, NULL);
            break;
        case 5:
            NCCL(ncclAlltoAll, from - EACH, to - EACH, COUNT, type, with, NULL);
            break;
        case 6:
            NCCL(ncclGather, from - ONCE, to - EACH, COUNT, type, 0, with, NULL);
            break;
        case 7:
            NCCL(ncclScatter, from - EACH, to - ONCE, COUNT, type, 0, with, NULL);
            break;
        case 8:
            NCCL(ncclBcast, to - ONCE, ONCE, ncclUint8, 0, with, NULL);
            break;
        case 9:
            NCCL(ncclSend, from - ONCE, COUNT, type, 1, with, NULL);
            break;
        case 10:
            NCCL(ncclRecv, to - ONCE, COUNT, type, 1, with, NULL);
            break;
        default:
            NCCL(ncclRecv, to - ONCE, COUNT / 2, future_type, 1, with, NULL);
        }
        read_back((struct tensor){(uintptr_t)to - EACH, WORDS(EACH)});
    }
}

static void observe_later(const char *label, struct tensor victim)
{
    let_windows_pass();
    observe(label, victim);
}

static struct tensor idle_victim(void)
{
    struct tensor victim = filled_tensor(VICTIM_BYTES);

    observe_later("victim", victim);
    return victim;
}

/* The launch is at the outermost end, long after the call. Argument: whether the communicator
 * does not block, which puts it later still. */
static void late_launch(void)
{
    ncclComm_t communicator = start(argument(0));
    struct tensor victim = idle_victim();
    ncclResult_t state;

    NCCL(ncclGroupStart);
    NCCL(ncclGroupStart);
    expect(all_reduce(victim, communicator, NULL), ncclSuccess, "the call");
    NCCL(ncclGroupEnd);
    observe_later("waiting", victim);
    expect(LOOK_UP(nccl, ncclGroupEnd)(), argument(0) ? ncclInProgress : ncclSuccess, "the end");
    for (int poll = 0; argument(0) && poll < 2; poll++) {
        observe_later("waiting", victim);
        NCCL(ncclCommGetAsyncError, communicator, &state);
        expect(state, poll ? ncclSuccess : ncclInProgress, "the poll");
    }
    observe_later("afterwards", victim);
    read_back(victim);
}

/* With an open ticket for the first, the second could have no room made for it. */
static void group_of_two(void)
{
    ncclComm_t communicator = start(false);
    struct tensor first = filled_tensor(VICTIM_BYTES), second = paged_out_victim();

    NCCL(ncclGroupStart);
    expect(all_reduce(first, communicator, NULL), ncclSuccess, "the first");
    filled_tensor(46 * MIB);
    let_windows_pass();
    expect(all_reduce(second, communicator, NULL), ncclSuccess, "the second");
    NCCL(ncclGroupEnd);
    observe("second", second);
    read_back(first);
    read_back(second);
}

static void abandoned(void)
{
    ncclComm_t communicator = start(true);
    struct tensor victim = idle_victim(), block = filled_block(VICTIM_BYTES);

    expect(all_reduce(victim, communicator, NULL), ncclInProgress, "the call");
    expect(all_reduce(block, communicator, NULL), ncclInProgress, "the call");
    CHECK(cuMemFree_v2(block.address));
    NCCL(ncclCommAbort, communicator);
    expect(all_reduce(victim, NULL, NULL), ncclInvalidUsage, "a bad call");
    observe_later("afterwards", victim);
    read_back(victim);
}

static void end_thread(void)
{
    pthread_exit(NULL);
}

static void *call_and_exit(void *victim)
{
    gpu_open(0);
    ncclComm_t communicator = connect((struct nccl_settings){.before_launch = end_thread});

    if (argument(0))
        NCCL(ncclGroupStart);
    all_reduce(*(struct tensor *)victim, communicator, NULL);
    NCCL(ncclGroupEnd);
    die(EXIT_FAILURE, "the thread goes on");
}

/* Argument: whether it is the end of a group that never returns, and not the call. */
static void unwound(void)
{
    start(false);
    struct tensor victim = idle_victim();
    pthread_t thread;

    pthread_create(&thread, NULL, call_and_exit, &victim);
    pthread_join(thread, NULL);
    observe_later("afterwards", victim);
    read_back(victim);
}

static void captured(void)
{
    ncclComm_t communicator = start(false);
    struct tensor victim = idle_victim();
    CUgraphExec executable;
    CUstream stream;
    CUgraph graph;

    CHECK(cuStreamCreate(&stream, 0));
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    expect(all_reduce(victim, communicator, stream), ncclSuccess, "the call");
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (int replay = 0; replay < 2; replay++) {
        observe_later("before a replay", victim);
        CHECK(cuGraphLaunch(executable, stream));
    }
    read_back(victim);
}

static void two_copies(void)
{
    framework_start();
    for (const char *const *name = (const char *[]){"libclient.so", "libclient-copy.so", NULL};
         *name; name++) {
        void *client = nccl = load_library(*name);
        struct tensor victim = idle_victim();

        expect(LOOK_UP(client, client_broadcast)((void *)victim.address, VICTIM_BYTES,
                                                 connect((struct nccl_settings){0})),
               ncclSuccess, *name);
        read_back(victim);
    }
}

/* ---- One thread for each device ---- */

static struct meeting meeting;
static sem_t first_rank_has_submitted;

struct rank {
    int index;
    struct tensor buffer;
};

static void fill(struct tensor block, CUstream stream)
{
    CHECK(cuMemsetD8Async(block.address, (unsigned char)block.words, tensor_bytes(block), stream));
}

static struct tensor new_block(size_t bytes)
{
    struct tensor block = {.words = WORDS(bytes)};

    CHECK(cuMemAlloc_v2(&block.address, bytes));
    return block;
}

static void pass_window(struct tensor ticker, CUstream stream)
{
    for (int i = 0; i < 12; i++)
        fill(ticker, stream);
}

/* The first rank's kernel waits for a launch that comes only after that rank has got more memory,
 * which it could only get by evicting what the kernel is using. */
static void *run_rank(void *argument)
{
    struct rank *rank = argument;
    CUstream collectives, others;

    gpu_open(rank->index);
    ncclComm_t communicator = connect((struct nccl_settings){&meeting, .rank = rank->index});
    struct tensor ticker = new_block(TICKER_BYTES);

    CHECK(cuStreamCreate(&collectives, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate(&others, CU_STREAM_NON_BLOCKING));
    rank->buffer = new_block(VICTIM_BYTES);
    CHECK(cuMemsetD8Async(rank->buffer.address, (unsigned char)(rank->index + 1), VICTIM_BYTES,
                          others));
    pass_window(ticker, others);
    struct tensor crowd = new_block(CROWD_BYTES);
    fill(crowd, others);
    pass_window(ticker, others);
    CHECK(cuStreamSynchronize(others));
    observe("buffer", rank->buffer);

    if (rank->index)
        sem_wait(&first_rank_has_submitted);
    expect(all_reduce(rank->buffer, communicator, collectives), ncclSuccess, "the call");
    pass_window(ticker, others);
    fill(crowd, others);
    sem_post(&first_rank_has_submitted);
    CHECK(cuCtxSynchronize());
    return NULL;
}

static void waiting_for_another_thread(void)
{
    struct rank ranks[NCCL_RANKS] = {{.index = 0}, {.index = 1}};
    pthread_t second;

    nccl = load_library("libnccl.so.2");
    sem_init(&first_rank_has_submitted, 0, 0);
    pthread_create(&second, NULL, run_rank, &ranks[1]);
    run_rank(&ranks[0]);
    pthread_join(second, NULL);
    for (int i = 0; i < NCCL_RANKS; i++) {
        gpu_open(i);
        read_back(ranks[i].buffer);
    }
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(every_operation), SCENARIO(late_launch),
        SCENARIO(group_of_two),    SCENARIO(abandoned),
        SCENARIO(unwound),         SCENARIO(captured),
        SCENARIO(two_copies),      SCENARIO(waiting_for_another_thread),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
