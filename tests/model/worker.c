/* A worker's streams, and the ordering that keeps the program legal: among those streams, and
 * between one thread's captures and another's calls. */
#include "tests/model/arena.h"
#include "tests/model/model.h"

#include <pthread.h>
#include <stdarg.h>

void *checked(void *allocated)
{
    if (!allocated)
        die(EXIT_FAILURE, "no host memory left");
    return allocated;
}

bool is_left_out(const char *name)
{
    size_t length = strlen(name);

    for (const char *at = settings.without; (at = strstr(at, name)); at += length)
        if ((at == settings.without || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

void narrate(const struct worker *worker, const char *format, ...)
{
    char text[512];
    va_list arguments;

    if (!settings.verbose)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "thread %u, step %" PRIu64 ": %s\n", worker->index, worker->step, text);
}

void report_wrong(const struct worker *worker, const struct buffer *buffer, const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    die(EXIT_FAILURE,
        "WRONG in thread %u, step %" PRIu64 " (%s): #%" PRIu64 ", %s, %zu bytes at %#llx: %s",
        worker->index, worker->step, worker->action, buffer->id, route_names[buffer->route],
        buffer->bytes, buffer->address, text);
}

void worker_start(struct worker *worker)
{
    CUmemPoolProps pool = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                           .location = {CU_MEM_LOCATION_TYPE_DEVICE, worker->device}};

    permit_take(worker, MAY_DRAIN);
    CHECK(cuCtxSetCurrent(settings.contexts[worker->device]));
    blend_load_for_thread();
    worker->streams[PER_THREAD] = CU_STREAM_PER_THREAD;
    for (int stream = PER_THREAD + 1; stream < ALL_STREAMS; stream++)
        CHECK(cuStreamCreate(&worker->streams[stream], CU_STREAM_NON_BLOCKING));
    for (int stream = 0; stream < STREAMS; stream++)
        for (int expands = 0; expands < 2; expands++)
            worker->arenas[stream][expands] = arena_new(worker->device, expands);
    CHECK(cuEventCreate(&worker->event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuDeviceGetDefaultMemPool(&worker->pools[0], worker->device));
    CHECK(cuMemPoolCreate(&worker->pools[1], &pool));
    permit_return(worker);
}

void worker_finish(struct worker *worker)
{
    permit_take(worker, MAY_DRAIN);
    for (int stream = 0; stream < STREAMS; stream++)
        for (int expands = 0; expands < 2; expands++)
            arena_destroy(worker->arenas[stream][expands]);
    for (int stream = PER_THREAD + 1; stream < ALL_STREAMS; stream++)
        CHECK(cuStreamDestroy_v2(worker->streams[stream]));
    CHECK(cuEventDestroy_v2(worker->event));
    CHECK(cuMemPoolDestroy(worker->pools[1]));
    permit_return(worker);
}

/* ---- Between threads ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static unsigned holders[PERMITS];

static bool forbids(enum permit capture, enum permit other)
{
    return (capture >= MAY_CAPTURE && other == MAY_DRAIN) ||
           (capture == MAY_CAPTURE_ALL && other == MAY_WAIT);
}

static bool is_in_conflict(enum permit permit)
{
    for (enum permit other = 0; other < PERMITS; other++)
        if (holders[other] && (forbids(permit, other) || forbids(other, permit)))
            return true;
    return false;
}

void permit_take(struct worker *worker, enum permit permit)
{
    pthread_mutex_lock(&lock);
    while (is_in_conflict(permit))
        pthread_cond_wait(&returned, &lock);
    holders[worker->permit = permit]++;
    pthread_mutex_unlock(&lock);
}

void permit_return(struct worker *worker)
{
    pthread_mutex_lock(&lock);
    holders[worker->permit]--;
    pthread_cond_broadcast(&returned);
    pthread_mutex_unlock(&lock);
}

/* ---- Between streams ---- */

void stream_follow(struct worker *worker, int stream, int other)
{
    CHECK(cuEventRecord(worker->event, worker->streams[other]));
    CHECK(cuStreamWaitEvent(worker->streams[stream], worker->event, 0));
}

void order_use(struct worker *worker, struct order *order, int stream, bool writes)
{
    unsigned own = 1u << stream;
    unsigned awaited = writes ? order->users : order->informed & own ? 0 : 1u << order->writer;

    for (int other = 0; other < STREAMS; other++)
        if (other != stream && awaited >> other & 1)
            stream_follow(worker, stream, other);
    if (writes)
        *order = (struct order){.writer = stream};
    order->users |= own;
    order->informed |= own;
}

void order_wait(struct worker *worker, struct order *order)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        if (!(order->users >> stream & 1))
            continue;
        if (worker->step % 2) {
            CHECK(cuStreamSynchronize(worker->streams[stream]));
        } else {
            CHECK(cuEventRecord(worker->event, worker->streams[stream]));
            CHECK(cuEventSynchronize(worker->event));
        }
    }
    *order = (struct order){.informed = ~0u};
}
