/* Scenarios of stream-ordered allocation. No tensor is reported in any of them. */
#include "tests/programs/common/scenario.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#define BUFFER_BYTES (4 * MIB)

static uint64_t salt;

static struct tensor take(size_t bytes, CUstream stream)
{
    struct tensor tensor = {.words = WORDS(bytes)};

    CHECK(cuMemAllocAsync(&tensor.address, bytes, stream));
    return tensor;
}

static void give(struct tensor tensor, CUstream stream)
{
    CHECK(cuMemFreeAsync(tensor.address, stream));
}

static struct tensor fill(struct tensor tensor, CUstream stream)
{
    blend(stream, tensor, BLEND_OVERWRITE, nothing, nothing, ++salt << 32);
    return tensor;
}

static struct tensor filled(size_t bytes, CUstream stream)
{
    return fill(take(bytes, stream), stream);
}

static CUstream new_stream(void)
{
    CUstream stream;

    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static CUevent new_event(void)
{
    CUevent event;

    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

static CUmemoryPool current_pool(void)
{
    CUmemoryPool pool;

    CHECK(cuDeviceGetMemPool(&pool, 0));
    return pool;
}

/* As PyTorch does. */
static void never_release(void)
{
    CHECK(cuMemPoolSetAttribute(current_pool(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                &(cuuint64_t){UINT64_MAX}));
}

static uint64_t figure(CUmemPool_attribute attribute)
{
    cuuint64_t value;

    CHECK(cuMemPoolGetAttribute(current_pool(), attribute, &value));
    return value;
}

static void print_used(void)
{
    printf("used %" PRIu64 "\n", figure(CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
}

static void observe_figure(const char *label, CUmemPool_attribute attribute)
{
    fprintf(stderr, "%s: %" PRIu64 " MiB\n", label, figure(attribute) / MIB);
}

static void observe_reuse(const char *label, struct tensor old, struct tensor new)
{
    fprintf(stderr, "%s: %s\n", label, old.address == new.address ? "reused" : "fresh");
}

static uint32_t *gate;

static void shut_gate(CUstream stream)
{
    if (!gate) {
        CHECK(cuMemAllocHost_v2((void **)&gate, sizeof *gate));
        *gate = 0;
    }
    CHECK(cuStreamWaitValue32_v2(stream, (uintptr_t)gate, *gate + 1, CU_STREAM_WAIT_VALUE_GEQ));
}

static void open_gate(void)
{
    __atomic_fetch_add(gate, 1, __ATOMIC_RELEASE);
}

/* ---- A training loop ---- */

enum { MOST_LAYERS = 32 };

/* Returns a hash of the step's addresses. */
static uint64_t train_step(const struct tensor *weights, unsigned layers, struct tensor loss)
{
    struct tensor activations[MOST_LAYERS + 1] = {filled(2 * MIB, NULL)};
    uint64_t addresses = 0;

    for (unsigned i = 0; i < layers; i++) {
        struct tensor scale = filled(64 + 4096 * (i % 3), NULL);

        activations[i + 1] = take(2 * MIB - 4096 * (i % 4), NULL);
        blend(NULL, activations[i + 1], BLEND_OVERWRITE, activations[i], weights[i], i);
        blend(NULL, loss, BLEND_UPDATE, scale, nothing, i);
        give(scale, NULL);
        addresses = addresses * 31 + activations[i + 1].address + scale.address;
    }

    struct tensor gradient = activations[layers];

    for (unsigned i = layers; i-- > 0;) {
        struct tensor next = take(2 * MIB, NULL);

        blend(NULL, next, BLEND_OVERWRITE, gradient, activations[i], i);
        give(gradient, NULL);
        give(activations[i], NULL);
        blend(NULL, weights[i], BLEND_UPDATE, next, nothing, i);
        gradient = next;
        addresses = addresses * 31 + next.address;
    }
    blend(NULL, loss, BLEND_UPDATE, gradient, nothing, 0);
    give(gradient, NULL);
    CHECK(cuStreamSynchronize(NULL));
    read_back(loss);
    return addresses;
}

/* LAYERS STEPS RELEASES. It needs 4 MiB for each layer. */
static void training(void)
{
    struct tensor weights[MOST_LAYERS], loss = filled(8, NULL);
    unsigned layers = argument(0) < MOST_LAYERS ? argument(0) : MOST_LAYERS;
    uint64_t earlier = 0, latest = 0;

    if (!argument(2))
        never_release();
    for (unsigned i = 0; i < layers; i++)
        weights[i] = filled(2 * MIB, NULL);
    for (unsigned step = 0; step < argument(1); step++) {
        earlier = latest;
        latest = train_step(weights, layers, loss);
        printf("peak %" PRIu64 "\n", figure(CU_MEMPOOL_ATTR_USED_MEM_HIGH));
        print_used();
    }
    fprintf(stderr, "addresses: %s\n", earlier == latest ? "repeat" : "differ");
    observe_figure("reserved", CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);

    uint64_t calls = emu_probe_activity().calls;
    give(take(2 * MIB, NULL), NULL);
    fprintf(stderr, "driver calls: %" PRIu64 "\n", emu_probe_activity().calls - calls);
    for (unsigned i = 0; i < layers; i++)
        read_back(weights[i]);
}

/* ---- Stream order ---- */

/* The stream will write to the result, which is freed, once the gate opens. */
static struct tensor freed_behind_the_gate(CUstream stream, size_t bytes)
{
    struct tensor late = take(bytes, stream);

    shut_gate(stream);
    give(fill(late, stream), stream);
    return late;
}

/* Whatever another stream gets now must survive that write. */
static void allocate_beside(const char *label, struct tensor late, CUstream stream)
{
    struct tensor mine = filled(tensor_bytes(late), stream);

    CHECK(cuStreamSynchronize(stream));
    open_gate();
    CHECK(cuCtxSynchronize());
    observe_reuse(label, late, mine);
    read_back(mine);
    give(mine, stream);
    CHECK(cuCtxSynchronize());
    CHECK(cuMemPoolTrimTo(current_pool(), 0));
}

struct handover {
    CUcontext context;
    struct tensor late;
};

static void *allocate_on_own_thread(void *argument)
{
    const struct handover *handover = argument;

    CHECK(cuCtxSetCurrent(handover->context));
    allocate_beside("per-thread stream", handover->late, CU_STREAM_PER_THREAD);
    return NULL;
}

static void on_another_thread(void *(*run)(void *), struct tensor late)
{
    struct handover handover = {.late = late};
    pthread_t thread;

    CHECK(cuCtxGetCurrent(&handover.context));
    if (pthread_create(&thread, NULL, run, &handover) || pthread_join(thread, NULL))
        die(EXIT_FAILURE, "cannot run a thread");
}

/* BYTES */
static void slow_stream(void)
{
    CUstream slow = new_stream(), fast = new_stream(), doomed = new_stream();
    CUevent event = new_event();
    size_t bytes = argument(0);
    struct tensor late;

    never_release();
    allocate_beside("other stream", freed_behind_the_gate(slow, bytes), fast);

    late = freed_behind_the_gate(slow, bytes);
    CHECK(cuEventRecord(event, fast));
    CHECK(cuEventSynchronize(event));
    CHECK(cuStreamSynchronize(fast));
    CHECK(cuMemPoolTrimTo(current_pool(), 0));
    allocate_beside("after other waits", late, fast);

    late = freed_behind_the_gate(doomed, bytes);
    CHECK(cuStreamDestroy_v2(doomed));
    allocate_beside("successor", late, new_stream());

    on_another_thread(allocate_on_own_thread, freed_behind_the_gate(CU_STREAM_PER_THREAD, bytes));

    late = freed_behind_the_gate(slow, bytes);
    struct tensor unused = take(bytes, slow);
    observe_reuse("same stream", late, unused);
    CHECK(cuMemFree_v2(unused.address));
    allocate_beside("after a plain free", late, fast);

    give(late = filled(bytes, slow), slow);
    CHECK(cuStreamSynchronize(slow));
    shut_gate(slow); /* so that no fence could tell */
    allocate_beside("after its own wait", late, fast);
}

enum pace { IN_STEP, BESIDE_A_STUCK_STREAM, AHEAD, ON_NEW_STREAMS };

/* PACE BYTES. One stream allocates, another frees, and the program never waits for either as such.
 */
static void pipeline(void)
{
    CUstream producer = new_stream(), consumer = new_stream();
    CUevent made = new_event(), consumed = new_event();
    struct tensor sum = filled(64, consumer);
    enum pace pace = argument(0);

    never_release();
    if (pace == BESIDE_A_STUCK_STREAM)
        shut_gate(new_stream());
    for (int i = 0; i < 150; i++) {
        struct tensor buffer = take(argument(1), producer), head = {buffer.address, sum.words};

        fill(head, producer);
        CHECK(cuEventRecord(made, producer));
        CHECK(cuStreamWaitEvent(consumer, made, 0));
        blend(consumer, sum, BLEND_UPDATE, head, nothing, 1);
        give(buffer, consumer);
        CHECK(cuEventRecord(consumed, consumer));
        if (pace != AHEAD)
            CHECK(cuEventSynchronize(consumed));
        if (pace == ON_NEW_STREAMS) {
            CHECK(cuStreamDestroy_v2(consumer));
            consumer = new_stream();
        }
    }
    if (pace == BESIDE_A_STUCK_STREAM)
        open_gate();
    CHECK(cuCtxSynchronize());
    observe_figure("most reserved", CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH);
    read_back(sum);
}

/* ---- Threads ---- */

struct worker {
    CUcontext context;
    CUstream stream;
    unsigned seed;
    struct tensor sum;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct tensor held[6] = {0};

    CHECK(cuCtxSetCurrent(worker->context));

    CUstream stream = worker->stream, side = new_stream();
    CUevent event = new_event();

    for (unsigned i = 0; i < 120; i++) {
        struct tensor *slot = &held[(unsigned)rand_r(&worker->seed) % COUNT(held)];
        unsigned choice = (unsigned)rand_r(&worker->seed);

        if (!slot->address) {
            *slot = take(choice % 3 ? 8 * (1 + choice % 9000) : (1 + choice % 4) * MIB + 8, stream);
            blend(stream, *slot, BLEND_OVERWRITE, worker->sum, nothing, choice);
            continue;
        }
        blend(stream, worker->sum, BLEND_UPDATE, *slot, nothing, choice);
        if (choice % 3 == 0) {
            CHECK(cuEventRecord(event, stream));
            CHECK(cuStreamWaitEvent(side, event, 0));
            blend(side, *slot, BLEND_OVERWRITE, nothing, nothing, choice);
        }
        give(*slot, choice % 3 ? stream : side);
        *slot = nothing;
        if (choice % 11 == 0)
            CHECK(cuStreamSynchronize(stream));
    }
    CHECK(cuStreamSynchronize(stream));
    return NULL;
}

static void threads(void)
{
    struct worker workers[] = {{.stream = CU_STREAM_PER_THREAD, .seed = 1},
                               {.stream = CU_STREAM_PER_THREAD, .seed = 2},
                               {.stream = new_stream(), .seed = 3}};
    pthread_t running[COUNT(workers)];

    for (size_t i = 0; i < COUNT(workers); i++) {
        CHECK(cuCtxGetCurrent(&workers[i].context));
        workers[i].sum = filled(64, NULL);
        CHECK(cuStreamSynchronize(NULL));
        if (pthread_create(&running[i], NULL, work, &workers[i]))
            die(EXIT_FAILURE, "cannot start a thread");
    }
    for (size_t i = 0; i < COUNT(workers); i++)
        pthread_join(running[i], NULL);
    for (size_t i = 0; i < COUNT(workers); i++)
        read_back(workers[i].sum);
    print_used();
}

/* ---- Full memory ---- */

/* Takes all there is, up to a bound, and frees it on a stream that nobody waits for. */
static void exhaust(const char *label, size_t bytes, CUstream stream)
{
    CUdeviceptr taken[40];
    CUresult result = CUDA_SUCCESS;
    size_t count = 0;

    while (count < COUNT(taken) && !(result = cuMemAllocAsync(&taken[count], bytes, stream)))
        CHECK(cuMemsetD32Async(taken[count++], 1, 1, stream));
    fprintf(stderr, "%s: error %d after %s\n", label, result,
            count * bytes > 64 * MIB ? "more than the device holds" : "little");
    while (count)
        CHECK(cuMemFreeAsync(taken[--count], stream));
}

static void out_of_memory(void)
{
    struct tensor kept = filled(BUFFER_BYTES, NULL);

    never_release();
    exhaust("first", 8 * MIB, new_stream());
    exhaust("same size", 8 * MIB, new_stream());
    exhaust("larger", 12 * MIB, new_stream());
    read_back(filled_block(16 * MIB));
    read_back(kept);
    print_used();
}

/* PLAIN. Pool memory is idle when a larger allocation comes, which fits only without it. */
static void outgrown(void)
{
    never_release();
    give(filled(36 * MIB, NULL), NULL);
    read_back(argument(0) ? filled_block(40 * MIB) : filled(40 * MIB, NULL));
}

/* ---- Placement and life cycle ---- */

static void sizes(void)
{
    static const struct {
        const char *label;
        size_t bytes;
    } kinds[] = {{"tiny", 4096}, {"middling", 4 * MIB}, {"large", 12 * MIB}};

    for (size_t i = 0; i < COUNT(kinds); i++) {
        give(filled(kinds[i].bytes, NULL), NULL);

        struct tensor tensor = filled(kinds[i].bytes, NULL);
        observe(kinds[i].label, tensor);
        read_back(tensor);
        print_used();
    }
}

static void exportable(void)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemoryPool pool;

    CHECK(cuMemPoolCreate(&pool, &properties));
    CHECK(cuDeviceSetMemPool(0, pool));
    sizes();
}

/* More than the device holds lives through a reset, beside memory that was idle. */
static void reset(void)
{
    struct tensor survivors[20], small = filled(64, NULL);

    never_release();
    for (size_t i = 0; i < COUNT(survivors); i++)
        survivors[i] = filled(BUFFER_BYTES, NULL);
    give(filled(2 * BUFFER_BYTES, NULL), NULL);
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    observe_figure("reserved", CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    gpu_open(0);
    blend_load();
    print_used();
    read_back(filled(2 * BUFFER_BYTES, NULL));
    read_back(small);
    for (size_t i = 0; i < COUNT(survivors); i++) {
        blend(NULL, survivors[i], BLEND_UPDATE, small, nothing, i);
        read_back(survivors[i]);
        CHECK(i % 2 ? cuMemFree_v2(survivors[i].address)
                    : cuMemFreeAsync(survivors[i].address, NULL));
    }
    print_used();
}

static void leak_across_a_reset(void)
{
    struct tensor leaked = filled(64, NULL);

    CHECK(cuDevicePrimaryCtxReset_v2(0));
    gpu_open(0);
    blend_load();
    read_back(filled(64, NULL));
    give(leaked, NULL);
    CHECK(cuCtxSynchronize());
}

static struct tensor made_beside_capture;

static void *allocate_beside_capture(void *argument)
{
    const struct handover *handover = argument;

    CHECK(cuCtxSetCurrent(handover->context));

    CUstream first = new_stream(), second = new_stream();

    for (int i = 0; i < 3; i++) {
        give(filled(BUFFER_BYTES, first), first);
        give(filled(64, second), second);
        give(filled(64, first), first);
        made_beside_capture = filled(BUFFER_BYTES, second);
    }
    return NULL;
}

/* The first allocations come while another thread captures in the mode that forbids most. */
static void beside_capture(void)
{
    CUstream capturing = new_stream();
    CUgraph graph;

    CHECK(cuStreamBeginCapture_v2(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    on_another_thread(allocate_beside_capture, nothing);
    CHECK(cuStreamEndCapture(capturing, &graph));
    CHECK(cuCtxSynchronize());
    read_back(made_beside_capture);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(training),       SCENARIO(slow_stream),
        SCENARIO(pipeline),       SCENARIO(threads),
        SCENARIO(out_of_memory),  SCENARIO(outgrown),
        SCENARIO(sizes),          SCENARIO(exportable),
        SCENARIO(reset),          SCENARIO(leak_across_a_reset),
        SCENARIO(beside_capture),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
