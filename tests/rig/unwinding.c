/* Scenarios: calls that are slow to return to their hook or never do, and calls after tiershim's
 * end. */
#include "tests/programs/common/job.h"
#include "tests/rig/meddler.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Unwinding. None of the calls changes a result, whether it got to the driver or not. ---- */

static void launch(void)
{
    touch(job_tensors[0]);
}

static void download(void)
{
    static uint64_t word; /* the copy may outlast its thread */

    CHECK(cuMemcpyDtoH_v2(&word, job_tensors[0].address, sizeof word));
}

/* Small, so that it is the driver's to make. */
static void allocate(void)
{
    CUdeviceptr address;

    CHECK(cuMemAlloc_v2(&address, 512));
}

static void retain(void)
{
    CUcontext context;

    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
}

static void (*const calls[])(void) = {launch, download, allocate, retain};

static void end_thread(void)
{
    pthread_exit(NULL);
}

struct attempt {
    void (*call)(void);
    bool after;
};

static void call_and_exit(void *argument)
{
    const struct attempt *attempt = argument;

    meddle(end_thread, attempt->after);
    attempt->call();
}

static void unwind_every_call(void)
{
    for (size_t i = 0; i < 2 * COUNT(calls); i++) {
        struct attempt attempt = {calls[i / 2], i % 2};

        meddle(meddler_throw, attempt.after);
        printf("caught: %d\n", meddler_catches(attempt.call));
        printf("returned: %d\n", thread_join(thread_start(call_and_exit, &attempt)));
    }
}

static void cancel_self(void)
{
    pthread_cancel(pthread_self());
}

/* The request is met in the first call that the hook makes of the emulated driver. */
static void launch_cancelled(void *unused)
{
    (void)unused;
    cancel_self();
    launch();
}

/* While launches take the short cut, while they go unread, and after the first spill. */
static void unwinding(void)
{
    framework_start();
    job_tensors[0] = filled_tensor(JOB_TENSOR_BYTES);
    unwind_every_call();
    tick(3000);
    printf("returned: %d\n", thread_join(thread_start(launch_cancelled, NULL)));
    unwind_every_call();
    for (int i = 1; i < JOB_TENSORS; i++) {
        job_tensors[i] = filled_tensor(JOB_TENSOR_BYTES);
        let_windows_pass();
    }
    job_round();
    unwind_every_call();
    job_round();
    job_read_back();
}

/* ---- Cancellation ---- */

/* ASan does not see a cancellation, and would take what the lost frames left on the stack for an
 * overflow. This setting keeps its marks elsewhere. */
MEDDLER const char *asan_options(void) __asm__("__asan_default_options");

const char *asan_options(void)
{
    return "detect_stack_use_after_return=1";
}

/* Every call of the emulated driver is a cancellation point. `after` puts the request behind the
 * program's own call, so that tiershim's calls come upon it first. */
static void page_until_cancelled(void *after)
{
    if (after)
        meddle(cancel_self, true);
    for (;;)
        job_idle_round();
}

static void wait_behind_a_kernel(void *started)
{
    meddle(started, false);
    download();
}

static _Atomic bool in_download, may_end;

static void note_download(void)
{
    in_download = true;
}

static void hold_stream(void *unused)
{
    (void)unused;
    while (!may_end)
        usleep(1000);
}

static void cancellation(void)
{
    job_start();
    printf("returned: %d\n", thread_join(thread_start(page_until_cancelled, job_tensors)));
    for (useconds_t delay = 0; delay < 4000; delay += 500) {
        pthread_t thread = thread_start(page_until_cancelled, NULL);

        usleep(delay);
        pthread_cancel(thread);
        printf("returned: %d\n", thread_join(thread));
    }

    /* A thread that is blocked in the driver can be cancelled as it could without tiershim. */
    launch();
    CHECK(cuLaunchHostFunc(NULL, hold_stream, NULL));
    pthread_t thread = thread_start(wait_behind_a_kernel, note_download);
    while (!in_download)
        usleep(1000);
    pthread_cancel(thread);
    printf("returned: %d\n", thread_join(thread));
    may_end = true;

    job_round();
    job_read_back();
}

/* ---- The very end ---- */

static const struct allocator *allocator;

static void use_late(void)
{
    job_round();
    job_read_back();
    for (int i = 0; i < JOB_TENSORS; i++)
        tensor_free(&job_tensors[i], NULL);
    CHECK(allocator->empty_cache());
    read_back(filled_block(JOB_TENSOR_BYTES));
    print_hash();
}

static void late_destructor(void)
{
    allocator = job_start();
    meddler_at_unload(use_late);
}

static void kill_driver(void)
{
    static const char *const of_a_context[] = {"cuCtxSynchronize", "cuEventRecord", "cuEventQuery",
                                               "cuMemAlloc",       "cuMemFree",     "cuMemGetInfo",
                                               "cuMemCreate",      "cuMemMap",      "cuMemUnmap",
                                               "cuMemcpyAsync",    "cuMemcpyDtoH",  "cuMemsetD8"};
    char rules[512] = "";

    for (size_t i = 0; i < (argument(1) ? 1 : COUNT(of_a_context)); i++)
        snprintf(rules + strlen(rules), sizeof rules - strlen(rules), "%s:1-:%u,",
                 argument(1) ? "*" : of_a_context[i], argument(0));
    CHECK(cuCtxSynchronize());
    emu_probe_fail(rules);
}

static void use_dead_driver(void)
{
    CUdeviceptr address;
    uint64_t word;

    kill_driver();
    for (int i = 0; i < JOB_TENSORS; i++) {
        printf("allocation: %d\n", cuMemAlloc_v2(&address, JOB_TENSOR_BYTES));
        printf("copy: %d\n", cuMemcpyDtoH_v2(&word, job_tensors[i].address, sizeof word));
        printf("set: %d\n", cuMemsetD8_v2(job_tensors[i].address, 0, sizeof word));
        printf("free: %d\n", cuMemFree_v2(job_tensors[i].address));
    }
    printf("release: %d\n", cuDevicePrimaryCtxRelease_v2(0));
}

/* Arguments: the code with which calls fail; and 1 for all calls, as after the driver's shutdown,
 * or 0 for those that use the context, as after a kernel's failure. */
static void dead_driver(void)
{
    job_start();
    meddler_at_unload(use_dead_driver);
}

/* The same arguments. The mover gets time to fall asleep, so that no fence tells of the failure. */
static void dead_while_idle(void)
{
    CUdeviceptr address;

    job_start();
    CHECK(cuCtxSynchronize());
    usleep(50000);
    kill_driver();
    printf("allocation: %d\n", cuMemAlloc_v2(&address, JOB_TENSOR_BYTES));
}

/* ---- Calls that are under way while another thread takes the rest of a limit of 32 MiB ---- */

static void take_the_limit(void *unused)
{
    (void)unused;
    read_back(filled_block(32 * MIB));
}

static void have_the_limit_taken(void)
{
    thread_join(thread_start(take_the_limit, NULL));
}

static void slow_free(void)
{
    CUdeviceptr address;

    CHECK(cuMemAlloc_v2(&address, 2 * MIB));
    meddle(have_the_limit_taken, false);
    CHECK(cuMemFree_v2(address));
}

static void slow_release(void)
{
    CUmemGenericAllocationHandle handle;

    CHECK(cuMemCreate(&handle, 2 * MIB, MEMORY_ON(0), 0));
    meddle(have_the_limit_taken, false);
    CHECK(cuMemRelease(handle));
}

/* For TSEMU_SCRUB_US, under which the frame takes 150 ms. */
static void slow_frame(void)
{
    CUdeviceptr address;

    CHECK(cuMemFree_v2(filled_block(4 * MIB).address));

    pthread_t thread = thread_start(take_the_limit, NULL);

    usleep(50000);
    CHECK(cuMemAlloc_v2(&address, 2 * MIB));
    thread_join(thread);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(unwinding),       SCENARIO(cancellation),
                                         SCENARIO(late_destructor), SCENARIO(dead_driver),
                                         SCENARIO(dead_while_idle), SCENARIO(slow_free),
                                         SCENARIO(slow_release),    SCENARIO(slow_frame)};

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
