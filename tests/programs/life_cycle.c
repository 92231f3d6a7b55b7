/* Scenarios: devices, contexts, processes and threads around a job that has spilled. */
#include "tests/emu/kernel.h"
#include "tests/programs/common/job.h"
#include "tests/programs/common/threads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCKS = 20, BLOCK_BYTES = 4 << 20 };

/* ---- Devices and contexts. No framework reports on these blocks. ---- */

static void fill_blocks(struct tensor blocks[BLOCKS])
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = filled_block(BLOCK_BYTES);
}

static void read_blocks_back(const struct tensor blocks[BLOCKS])
{
    for (int i = 0; i < BLOCKS; i++)
        read_back(blocks[i]);
}

static void switch_to(CUcontext context)
{
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxSetCurrent(context));
    blend_load();
}

/* Argument: 1 to enable peer access before the peer copies too, which do not need it. */
static void two_devices(void)
{
    struct tensor blocks[2][BLOCKS];
    CUcontext contexts[2];

    for (int device = 0; device < 2; device++) {
        CHECK(cuDevicePrimaryCtxRetain(&contexts[device], device));
        switch_to(contexts[device]);
        fill_blocks(blocks[device]);
    }
    /* Device 1 works on all of device 0's memory: what is mapped now, and what is mapped later. */
    CHECK(cuCtxEnablePeerAccess(contexts[0], 0));
    for (int i = BLOCKS; i-- > 0;)
        stir(blocks[0][i], blocks[1][i]);
    switch_to(contexts[0]);
    if (argument(0))
        CHECK(cuCtxEnablePeerAccess(contexts[1], 0));
    for (int i = 0; i < BLOCKS; i++)
        CHECK(cuMemcpyPeer(blocks[1][i].address, contexts[1], blocks[0][i].address, contexts[0],
                           MIB));
    read_blocks_back(blocks[0]);
    switch_to(contexts[1]);
    read_blocks_back(blocks[1]);
}

/* Argument: how each of two contexts ends, with its memory unfreed and work under way. */
static void context_end(void)
{
    enum { RESET, RELEASE, DESTROY };
    struct tensor blocks[BLOCKS];
    CUcontext context;

    CHECK(cuDevicePrimaryCtxRelease_v2(0));
    for (int round = 0; round < 2; round++) {
        if (argument(0) == DESTROY)
            CHECK(cuCtxCreate_v2(&context, 0, 0));
        else
            context = gpu_open(0);
        blend_load();
        fill_blocks(blocks);
        read_blocks_back(blocks);
        stir(blocks[0], blocks[1]);
        if (argument(0) == DESTROY)
            CHECK(cuCtxDestroy_v2(context));
        else
            CHECK((argument(0) == RESET ? cuDevicePrimaryCtxReset_v2
                                        : cuDevicePrimaryCtxRelease_v2)(0));
    }
}

/* ---- Processes ---- */

/* As the thread that writes the logs may, at any fork. */
static void hold_heap_memory(void *barrier)
{
    void *volatile memory = malloc(4096);

    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    free(memory);
}

static pid_t fork_beside_a_thread(void)
{
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = thread_start(hold_heap_memory, &barrier);

    pthread_barrier_wait(&barrier);
    pid_t pid = fork();

    if (pid != 0) {
        pthread_barrier_wait(&barrier);
        thread_join(thread);
    }
    return pid;
}

static void forking(void)
{
    CUdeviceptr address;
    int status = -1;

    framework_start();
    struct tensor victim = paged_out_victim();
    pid_t pid = fork_beside_a_thread();

    if (pid == 0) {
        printf("the child's allocation gives %d\n", cuMemAlloc_v2(&address, VICTIM_BYTES));
        printf("the child's free gives %d\n", cuMemFree_v2(victim.address));
        exit(0);
    }
    waitpid(pid, &status, 0);
    printf("the child's status is %d\n", status);
    stir(victim, nothing);
    page_out_victims();
    read_back(victim);
}

static struct tensor left_for_exit;

static void use_at_exit(void)
{
    observe("at exit", left_for_exit);
    stir(left_for_exit, nothing);
    page_out_victims();
    observe("crowded at exit", left_for_exit);
    read_back(left_for_exit);
    print_hash();
}

/* The handler is older than tiershim's start, so it runs after tiershim's own. */
static void exit_handler(void)
{
    if (atexit(use_at_exit) != 0)
        die(EXIT_FAILURE, "cannot register an exit handler");
    framework_start();
    left_for_exit = paged_out_victim();
}

/* ---- Waiting ---- */

static const char await_ptx[] = PTX_HEADER ".visible .entry await_kernel(.param .u64 p_flag) {}\n";

EMU_KERNEL(await_kernel)
{
    const uint64_t *flag = emu_read(launch, *(const uint64_t *)launch->parameters, sizeof *flag);

    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        usleep(1000);
}

/* Before the launch that ends the wait, a hot crowd wants the HBM of a victim that work behind the
 * waiting kernel has yet to read. Argument: 1 if the victim's death is reported meanwhile. */
static void waiting_kernel(void)
{
    CUfunction await = gpu_function(gpu_module(await_ptx), "await_kernel");
    CUstream stream;

    framework_start();
    /* Before its first spill, tiershim would wait much longer for the kernel to end. */
    struct tensor victim = paged_out_victim();
    struct tensor flag = filled_block(sizeof(uint64_t)), result = filled_block(4096);

    touch(victim);
    CHECK(cuMemsetD8_v2(flag.address, 0, tensor_bytes(flag)));
    CHECK(cuCtxSynchronize());
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    gpu_launch(await, stream, (void *[]){&flag.address});
    blend(stream, result, BLEND_UPDATE, victim, nothing, 1);
    if (argument(0))
        tensor_free(&victim, NULL);
    let_windows_pass();
    keep_a_crowd_hot();
    blend(NULL, flag, BLEND_OVERWRITE, nothing, nothing, 1);
    CHECK(cuStreamSynchronize(stream));
    read_back(result);
}

/* Argument: steps. Each uses the weights and then replaces them in HBM with as much scratch, so
 * that the plan is to evict the weights, more than is ever queued at once, as soon as they idle. */
static void planned_evictions(void)
{
    enum { BYTES = 320 << 20, LAYERS = 4 };
    struct tensor layers[LAYERS];

    framework_start();
    struct tensor weights = tensor_new(WORDS(BYTES), NULL);
    for (int i = 0; i < LAYERS; i++)
        layers[i] = filled_tensor(4 * MIB);
    for (unsigned step = 1;; step++) {
        touch(weights);
        if (step == argument(0))
            emu_probe_hold_downloads();
        for (int i = 0; i < LAYERS; i++) {
            stir(layers[i], nothing);
            let_windows_pass();
        }
        if (step == argument(0))
            break;
        CHECK(cuCtxSynchronize());
        tick(50);
        struct tensor scratch = tensor_new(WORDS(BYTES), NULL);
        touch(scratch);
        tensor_free(&scratch, NULL);
        let_windows_pass();
    }

    void *loss;

    CHECK(cuMemAllocHost_v2(&loss, sizeof(uint64_t)));
    while (!emu_probe_activity().downloads_held)
        usleep(1000);
    CHECK(cuMemcpyDtoH_v2(loss, layers[LAYERS - 1].address, sizeof(uint64_t)));
    while (strcmp(place_of(weights), "unmapped") != 0)
        usleep(1000);
    CHECK(cuCtxSynchronize());

    struct emu_activity activity = emu_probe_activity();

    if (activity.downloads > activity.downloads_at_switch + 1)
        fputs("the copy went before the last eviction\n", stderr);
}

/* ---- Threads ---- */

/* Argument: how many victims. Goes on only after a pause in which the driver got no call and no
 * mover ran. */
static void idle(void)
{
    struct tensor last = nothing;

    framework_start();
    for (unsigned i = 0; i < argument(0); i++) {
        last = filled_tensor(VICTIM_BYTES);
        let_windows_pass();
    }
    for (bool is_quiet = false; !is_quiet;) {
        uint64_t calls = emu_probe_activity().calls;
        struct threads before = threads_named("ts-mover");

        usleep(100000);
        struct threads after = threads_named("ts-mover");
        is_quiet = !after.awake && after.switches == before.switches &&
                   emu_probe_activity().calls == calls;
    }
    fprintf(stderr, "movers: %lu\n", threads_named("ts-mover").count);
    read_back(last);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(two_devices),  SCENARIO(context_end),    SCENARIO(forking),
        SCENARIO(exit_handler), SCENARIO(waiting_kernel), SCENARIO(planned_evictions),
        SCENARIO(idle),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
