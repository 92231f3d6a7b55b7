/* Scenarios: threads, streams and devices that depend on one another while memory moves. */
#include "tests/emu/kernel.h"
#include "tests/programs/common/job.h"
#include "tests/rig/rig.h"

#include <stdlib.h>
#include <unistd.h>

/* Unlike blend's, these kernels can be loaded into several contexts at a time. */
static const char ptx[] =
    PTX_HEADER ".visible .entry add_kernel(.param .u64 p_out, .param .u64 p_in) {}\n"
               ".visible .entry await_kernel(.param .u64 p_in) {}\n"
               ".visible .entry release_kernel(.param .u64 p_in) {}\n";

static bool released;

/* Changes a word in each MiB. */
EMU_KERNEL(add_kernel)
{
    const uint64_t *given = launch->parameters;
    uint64_t *out = emu_write(launch, given[0], JOB_TENSOR_BYTES);
    const uint64_t *in = emu_read(launch, given[1], JOB_TENSOR_BYTES);

    for (size_t i = 0; i < WORDS(JOB_TENSOR_BYTES); i += WORDS(MIB))
        out[i] = 3 * out[i] + in[i];
}

/* As a collective: it ends only once its partner has run. Meanwhile tiershim's time flies. */
EMU_KERNEL(await_kernel)
{
    while (!__atomic_load_n(&released, __ATOMIC_ACQUIRE)) {
        usleep(1000);
        if (rig_skip_ms)
            rig_skip_ms(200);
    }
    emu_read(launch, *(const uint64_t *)launch->parameters, JOB_TENSOR_BYTES);
}

EMU_KERNEL(release_kernel)
{
    emu_read(launch, *(const uint64_t *)launch->parameters, JOB_TENSOR_BYTES);
    __atomic_store_n(&released, true, __ATOMIC_RELEASE);
}

struct queue {
    CUcontext context;
    CUmodule module;
    CUstream stream;
};

static struct queue queue_on(int device)
{
    struct queue queue;

    CHECK(cuDevicePrimaryCtxRetain(&queue.context, device));
    CHECK(cuCtxPushCurrent_v2(queue.context));
    queue.module = gpu_module(ptx);
    CHECK(cuStreamCreate(&queue.stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuCtxPopCurrent_v2(NULL));
    return queue;
}

static void launch(const struct queue *queue, const char *kernel, CUdeviceptr first,
                   CUdeviceptr second)
{
    gpu_launch(gpu_function(queue->module, kernel), queue->stream, (void *[]){&first, &second});
}

/* Lets the queue's device reach the other's memory. */
static void enable_peer(const struct queue *queue, const struct queue *other)
{
    CHECK(cuCtxPushCurrent_v2(queue->context));
    CHECK(cuCtxEnablePeerAccess(other->context, 0));
    CHECK(cuCtxPopCurrent_v2(NULL));
}

static void set(const struct queue *queue, struct tensor tensor, unsigned value)
{
    CHECK(cuMemsetD32Async(tensor.address, value, tensor_bytes(tensor) / 4, queue->stream));
}

/* Of the current context. */
static struct tensor block_on(const struct queue *queue, unsigned value)
{
    struct tensor block = {.words = WORDS(JOB_TENSOR_BYTES)};

    CHECK(cuMemAlloc_v2(&block.address, JOB_TENSOR_BYTES));
    set(queue, block, value);
    CHECK(cuStreamSynchronize(queue->stream));
    return block;
}

/* ---- Streams ---- */

enum { WORKERS = 4, ROUNDS = 6 };

struct worker {
    struct queue producer, consumer;
    struct tensor sum;
};

/* Each temporary is freed while the consumer has yet to read it. */
static void produce_and_consume(void *argument)
{
    struct worker *worker = argument;
    CUevent ready;

    CHECK(cuEventCreate(&ready, CU_EVENT_DISABLE_TIMING));
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct tensor temporary = tensor_new(WORDS(JOB_TENSOR_BYTES), worker->producer.stream);

        set(&worker->producer, temporary, round);
        CHECK(cuEventRecord(ready, worker->producer.stream));
        CHECK(cuStreamWaitEvent(worker->consumer.stream, ready, 0));
        launch(&worker->consumer, "add_kernel", worker->sum.address, temporary.address);
        tensor_free(&temporary, worker->consumer.stream);
        for (int i = 0; i < 10; i++)
            launch(&worker->consumer, "add_kernel", worker->sum.address, worker->sum.address);
    }
    CHECK(cuStreamSynchronize(worker->consumer.stream));
}

static void late_frees(void)
{
    struct worker workers[WORKERS];
    pthread_t threads[WORKERS];

    job_start();
    for (int i = 0; i < WORKERS; i++)
        workers[i] = (struct worker){queue_on(0), queue_on(0), job_tensors[i]};
    CHECK(cuCtxSynchronize());
    for (int i = 0; i < WORKERS; i++)
        threads[i] = thread_start(produce_and_consume, &workers[i]);
    for (int i = 0; i < WORKERS; i++)
        thread_join(threads[i]);
    job_read_back();
}

/* ---- Devices ---- */

enum { DEVICES = 2, BLOCKS = 7 };

static struct rank {
    struct queue queue;
    struct tensor blocks[BLOCKS]; /* the first is only read, by the peer too */
} ranks[DEVICES];

static pthread_barrier_t allocated;

static void drive_device(void *argument_given)
{
    struct rank *self = argument_given, *peer = &ranks[self == ranks];

    CHECK(cuCtxSetCurrent(self->queue.context));
    if (argument(0))
        enable_peer(&self->queue, &peer->queue);
    for (unsigned i = 0; i < BLOCKS; i++)
        self->blocks[i] = block_on(&self->queue, i + BLOCKS * (self == ranks));
    pthread_barrier_wait(&allocated);
    if (!argument(0))
        enable_peer(&self->queue, &peer->queue);
    for (int round = 0; round < 3; round++) {
        for (int i = 1; i < BLOCKS; i++) {
            CUdeviceptr out = self->blocks[i].address;

            launch(&self->queue, "add_kernel", out, peer->blocks[0].address);
            for (int again = 0; again < 10; again++)
                launch(&self->queue, "add_kernel", out, out);
        }
        if (rig_skip_ms)
            rig_skip_ms(1000);
    }
    CHECK(cuStreamSynchronize(self->queue.stream));
}

/* Argument: 1 to enable peer access before anything is allocated. */
static void a_thread_for_each_device(void)
{
    pthread_t threads[DEVICES];

    pthread_barrier_init(&allocated, NULL, DEVICES);
    for (int i = 0; i < DEVICES; i++)
        ranks[i].queue = queue_on(i);
    for (int i = 0; i < DEVICES; i++)
        threads[i] = thread_start(drive_device, &ranks[i]);
    for (int i = 0; i < DEVICES; i++)
        thread_join(threads[i]);
    for (int i = 0; i < DEVICES; i++) {
        CHECK(cuCtxSetCurrent(ranks[i].queue.context));
        for (int block = 0; block < BLOCKS; block++)
            read_back(ranks[i].blocks[block]);
    }
}

/* ---- Kernels that wait ---- */

static void allocate_past_the_device(void)
{
    for (int i = 0; i < JOB_TENSORS; i++) {
        filled_tensor(JOB_TENSOR_BYTES);
        let_windows_pass();
    }
    filled_block(MIB);
}

static void allocate_on_a_thread(void *unused)
{
    (void)unused;
    allocate_past_the_device();
}

/* While a kernel waits, more is allocated and used than fits.
 * Arguments: 1 if memory has spilled before; and who then launches the partner. */
static void waiting_kernel(void)
{
    enum { SAME_THREAD, OTHER_THREAD, OTHER_DEVICE };
    struct queue waiter = queue_on(0), partner = queue_on(argument(1) == OTHER_DEVICE);
    pthread_t thread = 0;

    if (argument(0))
        job_start();
    else
        framework_start();
    struct tensor input = filled_tensor(JOB_TENSOR_BYTES);
    struct tensor partners = argument(0) ? job_tensors[0] : input;

    if (argument(1) == OTHER_DEVICE)
        enable_peer(&partner, &waiter);
    CHECK(cuCtxSynchronize());
    launch(&waiter, "await_kernel", input.address, 0);
    let_windows_pass();
    if (argument(1) == OTHER_THREAD) {
        thread = thread_start(allocate_on_a_thread, NULL);
        usleep(5000);
    } else {
        allocate_past_the_device();
    }
    CHECK(cuCtxSetCurrent(partner.context));
    launch(&partner, "release_kernel", partners.address, 0);
    CHECK(cuCtxSetCurrent(waiter.context));
    if (argument(1) == OTHER_THREAD)
        thread_join(thread);
    CHECK(cuStreamSynchronize(waiter.stream));
    read_back(input);
}

/* What was in the store is wanted in place, and the host limit has no room for both. */
static void waiting_kernel_and_full_store(void)
{
    struct queue waiter = queue_on(0), partner = queue_on(0);
    struct tensor tensors[40];

    job_start();
    for (size_t i = 0; i < COUNT(tensors); i++) {
        tensors[i] = tensor_new(WORDS(JOB_TENSOR_BYTES), NULL);
        touch(tensors[i]);
        let_windows_pass();
    }
    launch(&waiter, "await_kernel", job_tensors[0].address, 0);
    for (size_t i = 0; i < COUNT(tensors); i++)
        touch(tensors[i]);
    launch(&partner, "release_kernel", job_tensors[1].address, 0);
    CHECK(cuCtxSynchronize());
    job_read_back();
    CHECK(cuDevicePrimaryCtxReset_v2(0));
}

/* Device 1 reads device 0's memory, in a launch that is made with device 0's context current. */
static void foreign_stream(void)
{
    struct queue own = queue_on(0), foreign = queue_on(1);

    enable_peer(&foreign, &own);
    framework_start();
    struct tensor input = filled_tensor(JOB_TENSOR_BYTES);

    CHECK(cuCtxSynchronize());
    launch(&foreign, "await_kernel", input.address, 0);
    let_windows_pass();
    allocate_past_the_device();
    __atomic_store_n(&released, true, __ATOMIC_RELEASE);
    CHECK(cuStreamSynchronize(foreign.stream));
    read_back(input);
}

static void release_soon(void *unused)
{
    (void)unused;
    usleep(30000);
    __atomic_store_n(&released, true, __ATOMIC_RELEASE);
}

/* Argument: the device whose kernel has yet to read the block. */
static void free_under_a_kernel(void)
{
    struct queue own = queue_on(0), reader = queue_on((int)argument(0));
    struct tensor block = block_on(&own, 1);

    if (argument(0))
        enable_peer(&reader, &own);
    CHECK(cuCtxSetCurrent(reader.context));
    launch(&reader, "await_kernel", block.address, 0);
    pthread_t thread = thread_start(release_soon, NULL);

    CHECK(cuCtxSetCurrent(own.context));
    CHECK(cuMemFree_v2(block.address));
    thread_join(thread);
    CHECK(cuStreamSynchronize(reader.stream));
}

/* Memory is short, and the kernel never ends. */
static void exit_under_a_kernel(void)
{
    struct queue waiter = queue_on(0);

    framework_start();
    launch(&waiter, "await_kernel", filled_tensor(JOB_TENSOR_BYTES).address, 0);
    allocate_past_the_device();
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(late_frees),          SCENARIO(a_thread_for_each_device),
        SCENARIO(waiting_kernel),      SCENARIO(waiting_kernel_and_full_store),
        SCENARIO(foreign_stream),      SCENARIO(free_under_a_kernel),
        SCENARIO(exit_under_a_kernel),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
