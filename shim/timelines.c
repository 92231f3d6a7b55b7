#include "shim/timelines.h"

#include "shim/mover.h"
#include "shim/segment.h"
#include "shim/tickets.h"

#include <stdlib.h>
#include <utlist.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define POLL_INTERVAL TS_US(100)
#define FEWEST_TO_SWEEP 64
#define EVERY_STREAM UINT64_MAX

struct key {
    const void *context;
    uint64_t id;
};

struct stream {
    struct ts_timeline timeline; /* first */
    struct key key;
    struct ts_origin origin;
    uint64_t last_free;
    bool in_demand, can_fence_context;
    UT_hash_handle hh;
};

/* A fence that has not been seen to pass. There is at most one for each key. */
struct mark {
    struct key key;
    const struct ts_vendor *vendor;
    struct ts_fence *fence;
    uint64_t stamp;
    uint64_t outlasted; /* the longest wait that it has */
    struct mark *next;
};

static struct stream *streams;
static _Atomic uint64_t latest_stamp; /* written under the lock */

/* While one thread is asking the device, no other changes the marks or removes a stream. */
static struct mark *marks;
static bool asking;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;

static struct key key_of(const struct ts_stream *stream)
{
    return (struct key){stream->origin.context, stream->id};
}

static struct stream *find(struct key key)
{
    struct stream *stream;

    HASH_FIND_BYHASHVALUE(hh, streams, &key, sizeof key, (unsigned)key.id, stream);
    return stream;
}

/* Programs make and destroy streams without end, and we do not see them go. */
static void sweep(void)
{
    static unsigned due_at = FEWEST_TO_SWEEP;
    struct stream *stream, *next;

    if (asking || HASH_COUNT(streams) < due_at)
        return;
    due_at = FEWEST_TO_SWEEP;
    HASH_ITER (hh, streams, stream, next) {
        if (stream->timeline.extents) {
            due_at += 2;
        } else {
            HASH_DEL(streams, stream); /* NOLINT(clang-analyzer-unix.Malloc): uthash's links */
            free(stream);
        }
    }
}

struct ts_timeline *ts_timeline_of(const struct ts_stream *named)
{
    struct stream *stream = find(key_of(named));

    if (stream)
        return &stream->timeline;
    sweep();
    if (!(stream = malloc(sizeof *stream)))
        return NULL;
    *stream = (struct stream){.key = key_of(named),
                              .origin = named->origin,
                              .can_fence_context = named->can_fence_context};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of uthash's links */
    HASH_ADD_BYHASHVALUE(hh, streams, key, sizeof stream->key, (unsigned)named->id, stream);
    if (stream->hh.tbl)
        return &stream->timeline;
    free(stream);
    return NULL;
}

uint64_t ts_timelines_now(void)
{
    return atomic_load_explicit(&latest_stamp, memory_order_acquire);
}

uint64_t ts_timeline_stamp(struct ts_timeline *timeline)
{
    uint64_t stamp = ts_timelines_now() + 1;

    atomic_store_explicit(&latest_stamp, stamp, memory_order_release);
    if (timeline)
        ((struct stream *)timeline)->last_free = stamp;
    return stamp;
}

/* ---- What the program has waited for ---- */

static void finish(struct key key, uint64_t stamp)
{
    struct stream *stream;

    if (key.id != EVERY_STREAM) {
        if ((stream = find(key)))
            stream->timeline.finished = ts_max(stream->timeline.finished, stamp);
        return;
    }
    for (stream = streams; stream; stream = stream->hh.next)
        if (stream->key.context == key.context)
            stream->timeline.finished = ts_max(stream->timeline.finished, stamp);
}

void ts_timelines_finish_stream(const struct ts_stream *stream, uint64_t stamp)
{
    finish(key_of(stream), stamp);
}

void ts_timelines_finish_context(const void *context, uint64_t stamp)
{
    finish((struct key){context, EVERY_STREAM}, stamp);
}

/* ---- Asking the device ---- */

static void begin_asking(void)
{
    while (asking)
        ts_wait(&answered, &ts_process.lock, TS_FOREVER);
    asking = true;
}

static void end_asking(void)
{
    asking = false;
    pthread_cond_broadcast(&answered);
}

static bool is_marked(struct key key)
{
    const struct mark *mark;

    LL_FOREACH (marks, mark)
        if (mark->key.context == key.context && mark->key.id == key.id)
            return true;
    return false;
}

static enum ts_status fence_stream(const struct ts_origin *origin, void *handle,
                                   struct ts_fence **fence)
{
    struct ts_visit visit;
    enum ts_status status = origin->vendor->enter(origin->context, &visit);

    if (status == TS_OK) {
        status = origin->vendor->fence_record(handle, fence);
        origin->vendor->leave(&visit);
    }
    return status;
}

static void add_mark(const struct ts_stream *where)
{
    struct mark *mark = is_marked(key_of(where)) ? NULL : malloc(sizeof *mark);

    if (!mark)
        return;
    *mark = (struct mark){key_of(where), where->origin.vendor, .stamp = ts_timelines_now()};
    if ((where->id == EVERY_STREAM
             ? ts_segment_fence(&where->origin, &mark->fence)
             : TS_UNLOCKED(fence_stream(&where->origin, where->handle, &mark->fence))) == TS_OK)
        LL_PREPEND(marks, mark);
    else
        free(mark);
}

static void drop_mark(struct mark *mark)
{
    LL_DELETE(marks, mark);
    ts_unlock();
    mark->vendor->fence_release(mark->fence);
    free(mark);
    ts_lock();
}

static void poll_marks(void)
{
    struct mark *mark, *next;

    LL_FOREACH_SAFE (marks, mark, next) {
        enum ts_status status = TS_UNLOCKED(mark->vendor->fence_query(mark->fence));

        if (status == TS_OK)
            finish(mark->key, mark->stamp);
        if (status != TS_PENDING)
            drop_mark(mark);
    }
}

static bool is_behind(const struct stream *stream, uint64_t stamp)
{
    return stream->timeline.extents && stream->timeline.finished < ts_min(stamp, stream->last_free);
}

static void catch_up(const struct ts_stream *caller, bool may_block)
{
    begin_asking();
    poll_marks();

    const struct mark *newest = marks;

    for (struct stream *stream = streams; stream; stream = stream->hh.next) {
        /* Even one that has caught up, or it would have no fence when next it is asked. */
        stream->in_demand = true;
        if (!is_behind(stream, UINT64_MAX))
            continue;
        if (caller && stream == find(key_of(caller)))
            add_mark(caller);
        if (stream->can_fence_context || may_block)
            add_mark(&(struct ts_stream){.origin = stream->origin, .id = EVERY_STREAM});
    }
    if (marks != newest)
        poll_marks();
    end_asking();
}

void ts_timelines_catch_up(void)
{
    catch_up(NULL, false);
}

void ts_timeline_freed(struct ts_timeline *timeline, const struct ts_stream *named)
{
    struct stream *stream = (struct stream *)timeline;

    if (!stream->in_demand || asking)
        return;
    stream->in_demand = false;
    begin_asking();
    add_mark(named);
    end_asking();
}

void ts_timelines_end_context(void *context)
{
    const struct stream *stream = streams;
    struct mark *mark, *next;

    /* Even a context that ran nothing may have ordered a free after another's work. */
    while (stream && (stream->key.context != context || !is_behind(stream, UINT64_MAX)))
        stream = stream->hh.next;
    if (stream) {
        const struct ts_vendor *vendor = stream->origin.vendor;

        TS_UNLOCKED(ts_synchronize(vendor, context));
    }
    begin_asking();
    ts_timelines_finish_context(context, ts_timelines_now());
    LL_FOREACH_SAFE (marks, mark, next)
        if (mark->key.context == context)
            drop_mark(mark);
    end_asking();
}

static bool is_worth_waiting(uint64_t stamp, uint64_t patience)
{
    const struct stream *stream = streams;
    const struct mark *mark = marks;

    while (stream && !is_behind(stream, stamp))
        stream = stream->hh.next;
    while (mark && mark->outlasted >= patience)
        mark = mark->next;
    return stream && mark;
}

void ts_timelines_wait(const struct ts_stream *caller, bool (*done)(void *), void *argument,
                       uint64_t patience)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    uint64_t stamp = ts_timelines_now(), deadline = ts_now() + patience;
    struct mark *mark;

    do {
        catch_up(caller, patience >= TS_LONG_STALL);
        if ((done && done(argument)) || !is_worth_waiting(stamp, patience))
            return;
        ts_wait(&never, &ts_process.lock, POLL_INTERVAL);
    } while (ts_now() < deadline);
    LL_FOREACH (marks, mark)
        mark->outlasted = ts_max(mark->outlasted, patience);
}
