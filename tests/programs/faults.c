/* Scenarios: the driver and the machine let a spilling job down, and then recover. */
#include "tests/programs/common/job.h"
#include "tests/rig/rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAST_THE_WINDOW = 10, RANKING_MS = 60000, MOST_ATTEMPTS = 50 };

static const struct allocator *allocator;

/* ---- Failing calls. Each tensor bears the stamp of the last write that was accepted. ---- */

static unsigned stamps[JOB_TENSORS], last_stamp;

static CUdeviceptr stamp_address(int tensor)
{
    return job_tensors[tensor].address + JOB_TENSOR_BYTES - sizeof *stamps;
}

static void tolerate(CUresult result)
{
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        CHECK(result);
}

static void stamp(int tensor, unsigned times)
{
    while (times--) {
        CUresult result = cuMemsetD32Async(stamp_address(tensor), ++last_stamp, 1, NULL);

        tolerate(result);
        if (result == CUDA_SUCCESS)
            stamps[tensor] = last_stamp;
    }
}

static void check_stamps(const char *rule)
{
    for (int i = 0; i < JOB_TENSORS; i++) {
        unsigned found;
        CUresult result = cuMemcpyDtoH_v2(&found, stamp_address(i), sizeof found);

        if (result != CUDA_SUCCESS || found != stamps[i])
            die(EXIT_FAILURE, "after %s, tensor %d is lost (%d)", rule, i, result);
        stamp(i, PAST_THE_WINDOW);
    }
}

static void evict_and_load(void)
{
    for (int i = 0; i < JOB_TENSORS; i++)
        stamp(i, PAST_THE_WINDOW);
}

static void drop_and_revive(void)
{
    CUdeviceptr address;

    for (int round = 0; round < 2; round++) {
        if (allocator->allocate(&address, JOB_TENSOR_BYTES, NULL) != CUDA_SUCCESS)
            return;
        tolerate(cuMemsetD32Async(address, 0, 1, NULL));
        CHECK(allocator->release(address, NULL));
        for (int i = 0; i < JOB_TENSORS - 1; i++)
            stamp(i, PAST_THE_WINDOW / 2);
    }
}

/* More at once than fits, and then one that is left in the host is used until it is ranked. */
static void demote_and_promote(void)
{
    int hot = 0;

    for (int i = 0; i < JOB_TENSORS; i++)
        stamp(i, 1);
    for (int i = 0; i < JOB_TENSORS; i++)
        if (emu_probe_place(job_tensors[i].address) == EMU_IN_HOST)
            hot = i;
    for (int round = 0; round < 2; round++) {
        stamp(hot, 4 * PAST_THE_WINDOW);
        if (rig_skip_ms)
            rig_skip_ms(RANKING_MS);
    }
    stamp(hot, 1);
}

static void allocate_and_free(void)
{
    CUdeviceptr address;

    if (cuMemAlloc_v2(&address, JOB_TENSOR_BYTES) == CUDA_SUCCESS)
        cuMemFree_v2(address);
}

static const struct call {
    const char *name;
    CUresult code;
} calls[] = {
    {"cuMemCreate", CUDA_ERROR_OUT_OF_MEMORY}, {"cuMemAddressReserve", CUDA_ERROR_OUT_OF_MEMORY},
    {"cuMemMap", CUDA_ERROR_OUT_OF_MEMORY},    {"cuMemSetAccess", CUDA_ERROR_OUT_OF_MEMORY},
    {"cuMemUnmap", CUDA_ERROR_UNKNOWN},        {"cuMemRelease", CUDA_ERROR_UNKNOWN},
    {"cuMemAddressFree", CUDA_ERROR_UNKNOWN},  {"cuMemcpyAsync", CUDA_ERROR_UNKNOWN},
    {"cuEventRecord", CUDA_ERROR_UNKNOWN},     {"cuEventQuery", CUDA_ERROR_UNKNOWN},
    {"cuCtxRecordEvent", CUDA_ERROR_UNKNOWN},  {"cuCtxPushCurrent", CUDA_ERROR_UNKNOWN},
};

static void (*const moves[])(void) = {evict_and_load, drop_and_revive, demote_and_promote,
                                      allocate_and_free};

/* Returns whether the move got that far. */
static bool fail_during(void (*move)(void), const struct call *call, unsigned position,
                        const char *onwards)
{
    char rule[64];

    snprintf(rule, sizeof rule, "%s:%u%s:%d", call->name, position, onwards, call->code);
    emu_probe_fail(rule);
    move();
    bool failed = emu_probe_fail("");

    check_stamps(rule);
    return failed;
}

/* What an earlier failure left in place can make the rest fit, so that nothing moves until it has
 * been ranked. */
static bool fail_once(void (*move)(void), const struct call *call, unsigned position)
{
    bool insists = rig_skip_ms && position == 1 && has_argument(call->name);

    for (int attempt = 1; !fail_during(move, call, position, ""); attempt++) {
        if (!insists || attempt == MOST_ATTEMPTS)
            return false;
        rig_skip_ms(RANKING_MS);
    }
    return true;
}

/* A move that keeps failing is given up at a deadline. */
static void hurry(void *unused)
{
    (void)unused;
    for (;; usleep(1000))
        rig_skip_ms(50);
}

/* Arguments: the kind of move; the last position at which each call is failed, first once and then
 * from there on; and the calls that the move has to reach. */
static void failing_calls(void)
{
    void (*move)(void) = moves[argument(0) % COUNT(moves)];

    allocator = job_start();
    evict_and_load();
    if (rig_skip_ms)
        pthread_detach(thread_start(hurry, NULL));
    for (const struct call *call = calls; call < calls + COUNT(calls); call++) {
        for (unsigned position = 1; position <= argument(1); position++) {
            if (!fail_once(move, call, position))
                break;
            fprintf(stderr, "failed: %s %u\n", call->name, position);
            /* A context that can never be made current has ended, and its memory with it. */
            if (strcmp(call->name, "cuCtxPushCurrent") != 0)
                fail_during(move, call, position, "-");
        }
    }
    last_stamp = 0;
    evict_and_load();
    job_read_back();
}

/* ---- Host memory ---- */

static size_t allocate_until_full(struct tensor *extra, size_t most)
{
    size_t count = 0;

    while (count < most && !allocator->allocate(&extra[count].address, JOB_TENSOR_BYTES, NULL)) {
        count++;
        let_windows_pass();
    }
    return count;
}

static void release(struct tensor *extra, size_t count)
{
    while (count)
        tensor_free(&extra[--count], NULL);
    CHECK(allocator->empty_cache());
}

/* The limit comes down to where one more slab would reach it, and later goes up again. */
static void lowered_limit(void)
{
    enum { LOW = 64 << 20 };
    struct tensor extra[12];

    allocator = job_start();
    if (rig_limit_memory) {
        rig_limit_memory(LOW);
        size_t count = allocate_until_full(extra, COUNT(extra));

        if (count < COUNT(extra) && rig_peak_memory() < LOW)
            fputs("refused below the limit\n", stderr);
        release(extra, count);
        job_idle_round();
        rig_limit_memory(1024 * MIB);
    }
    size_t count = allocate_until_full(extra, COUNT(extra));

    printf("allocations: %zu\n", count);
    release(extra, count);
    job_read_back();
}

/* Evicts, loads, drops, maps in place and uploads a pointer, at the least cost. */
static void short_job(void)
{
    allocator = job_start();
    struct tensor table = filled_block(sizeof(struct tensor));

    tensor_free(&job_tensors[1], NULL);
    CHECK(cuMemcpyHtoD_v2(table.address, &job_tensors[0], sizeof(struct tensor)));
    blend_indirect(NULL, job_tensors[2], table, 1);
    touch(job_tensors[3]);
    touch(job_tensors[4]);
    read_back(job_tensors[2]);
}

static void free_memory(void)
{
    size_t least = SIZE_MAX, now, total;
    unsigned rises = 0;

    framework_start();
    for (int i = 0; i < 3 * JOB_TENSORS; i++) {
        if (i < JOB_TENSORS)
            job_tensors[i] = filled_tensor(JOB_TENSOR_BYTES);
        touch(job_tensors[i % JOB_TENSORS]);
        let_windows_pass();
        CHECK(cuMemGetInfo_v2(&now, &total));
        rises += now > least;
        least = now;
    }
    printf("rises: %u\n", rises);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(failing_calls), SCENARIO(lowered_limit),
                                         SCENARIO(short_job), SCENARIO(free_memory)};

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
