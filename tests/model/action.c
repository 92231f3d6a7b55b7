/* What a worker does in a step. */
#include "tests/model/arena.h"
#include "tests/model/model.h"

#include <unistd.h>

static int random_stream(struct worker *worker)
{
    return (int)below(worker, STREAMS);
}

static enum route unless_left_out(enum route route)
{
    return is_left_out(route_names[route]) ? TENSOR : route;
}

/* Tensors and pools, which come and go fastest in real programs, get the larger shares. */
static enum route random_route(struct worker *worker)
{
    static const enum route routes[] = {PLAIN,  PLAIN,      PITCHED,    TENSOR,     TENSOR, TENSOR,
                                        TENSOR, EXPANDABLE, EXPANDABLE, EXPANDABLE, POOLED, POOLED,
                                        POOLED, MAPPED,     MAPPED,     MANAGED,    PINNED};

    return unless_left_out(routes[below(worker, COUNT(routes))]);
}

static void sleep_on_stream(void *microseconds)
{
    usleep((useconds_t)(uintptr_t)microseconds);
}

/* A real device lags behind the program, whereas the emulated one mostly keeps up. */
static void hold_up(struct worker *worker, int stream)
{
    uintptr_t microseconds = 1000 << below(worker, 5);

    CHECK(cuLaunchHostFunc(worker->streams[stream], sleep_on_stream, (void *)microseconds));
}

static void free_slot(struct worker *worker, struct buffer **slot)
{
    if ((*slot)->route >= MANAGED) {
        permit_return(worker);
        permit_take(worker, MAY_DRAIN);
    }
    buffer_free(worker, *slot);
    *slot = NULL;
}

/* ---- Memory ---- */

static void fill_slot(struct worker *worker, struct buffer **slot, enum route route, size_t bytes)
{
    *slot = buffer_new(worker, route, bytes, random_stream(worker), NULL);

    struct operation first = random_overwrite(worker, *slot);
    operation_perform(worker, &first, one_in(worker, 4) ? random_stream(worker) : (*slot)->home);
}

/* A read that is sure to be unfinished when the buffer is freed. */
static void read_late(struct worker *worker, struct buffer *buffer)
{
    struct buffer *out = random_buffer(worker, buffer);
    struct operation last = random_operation(worker, BLEND, out, buffer);
    int stream = random_stream(worker);

    hold_up(worker, stream);
    operation_perform(worker, &last, stream);
}

/* The first buffer lives as long as the worker. A successor of the same kind and size is likely to
 * get the same memory. */
static void replace_buffer(struct worker *worker)
{
    struct buffer **slot = &worker->buffers[1 + below(worker, BUFFERS - 1)];
    enum route route = random_route(worker);
    size_t bytes = random_size(worker);

    if (*slot && (*slot)->holds)
        return;
    if (*slot) {
        if (one_in(worker, 3)) {
            check(worker, whole(*slot));
        } else {
            read_late(worker, *slot);
            route = (*slot)->route;
            bytes = (*slot)->route == MAPPED ? bytes : MIN((*slot)->bytes, 3 * GRANULE);
        }
        free_slot(worker, slot);
        if (one_in(worker, 4))
            return;
    }
    fill_slot(worker, slot, route, bytes);
}

static void remap(struct worker *worker)
{
    for (size_t i = 0; i < BUFFERS; i++)
        if (worker->buffers[i] && worker->buffers[i]->handle_count && !worker->buffers[i]->holds)
            buffer_remap(worker, worker->buffers[i]);
}

static void set_threshold(struct worker *worker)
{
    cuuint64_t bytes = one_in(worker, 2) ? UINT64_MAX : below(worker, 2) * 16 * MIB;

    CHECK(cuMemPoolSetAttribute(worker->pools[below(worker, 2)], CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                &bytes));
}

static void flush(struct worker *worker)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        arena_flush(worker->arenas[stream][false]);
        CHECK(cuStreamSynchronize(worker->streams[stream]));
        arena_flush(worker->arenas[stream][true]);
    }
    for (enum shared_arena which = 0; which < SHARED_ARENAS; which++)
        arena_flush(arena_shared(worker->device, which));
    for (size_t i = 0; i < COUNT(worker->pools); i++)
        CHECK(cuMemPoolTrimTo(worker->pools[i], 0));
}

static void query(struct worker *worker)
{
    const struct buffer *buffer = random_buffer(worker, NULL);
    size_t free_bytes, total_bytes, device_bytes;

    buffer_query(worker, buffer);
    CHECK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    CHECK(cuDeviceTotalMem_v2(&device_bytes, worker->device));
    if (free_bytes > total_bytes || total_bytes != device_bytes)
        report_wrong(worker, buffer, "%zu of %zu bytes are free on a device of %zu", free_bytes,
                     total_bytes, device_bytes);
}

/* ---- Work ---- */

static void perform(struct worker *worker, enum kind kind, bool blocks)
{
    struct operation operation = random_operation(worker, kind, random_buffer(worker, NULL), NULL);

    operation.blocks = blocks;
    operation_perform(worker, &operation, blocks ? LEGACY : random_stream(worker));
}

static void launch(struct worker *worker)
{
    perform(worker, (enum kind)below(worker, BLEND_TABLE + 1), false);
}

static void copy(struct worker *worker)
{
    perform(worker, COPY, false);
}

static void fill(struct worker *worker)
{
    perform(worker, FILL, false);
}

static void block(struct worker *worker)
{
    perform(worker, one_in(worker, 2) ? COPY : FILL, true);
}

static void upload(struct worker *worker)
{
    upload_noise(worker, random_buffer(worker, NULL));
}

static void download(struct worker *worker)
{
    check(worker, random_slice(worker, random_buffer(worker, NULL)));
}

static void lag(struct worker *worker)
{
    hold_up(worker, random_stream(worker));
}

static void synchronize(struct worker *worker)
{
    (void)worker;
    CHECK(cuCtxSynchronize());
}

/* Work that it has been given goes on, and its successor may get the same handle. */
static void replace_stream(struct worker *worker)
{
    CUstream *stream = &worker->streams[STREAMS - 1];

    CHECK(cuEventRecord(worker->event, *stream));
    CHECK(cuStreamDestroy_v2(*stream));
    CHECK(cuStreamCreate(stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamWaitEvent(*stream, worker->event, 0));
}

/* ---- Tables ---- */

static void empty_table(struct table *table)
{
    for (; table->count; table->count--)
        table->targets[table->count - 1].buffer->holds--;
    memset(table->targets, 0, sizeof table->targets);
}

/* It is then used for many steps, in which nothing else may name its targets. */
static void rewrite_table(struct worker *worker)
{
    struct table *table = &worker->tables[below(worker, TABLES)];
    struct tensor entries[MOST_INPUTS] = {0};

    if (table->buffer && table->buffer->holds)
        return;
    empty_table(table);
    if (table->buffer && one_in(worker, 2))
        free_slot(worker, &table->buffer);
    if (!table->buffer) {
        enum route route = random_route(worker);
        size_t bytes = one_in(worker, 2) ? sizeof entries : GRANULE + sizeof entries;

        table->buffer = buffer_new(worker, route < MANAGED ? route : PLAIN, bytes, LEGACY, NULL);
    }
    for (size_t count = 1 + below(worker, MOST_INPUTS); table->count < count; table->count++) {
        struct slice target = random_slice(worker, random_buffer(worker, NULL));

        target.buffer->holds++;
        table->targets[table->count] = target;
        entries[table->count] =
            (struct tensor){target.buffer->address + target.offset, WORDS(target.bytes)};
    }
    upload_exactly(worker, table->buffer, entries, sizeof entries);
}

/* ---- Graphs ---- */

static struct graph **random_graph(struct worker *worker)
{
    return &worker->graphs[below(worker, GRAPHS)];
}

static void capture(struct worker *worker)
{
    struct graph **graph = random_graph(worker);

    if (!*graph)
        *graph = graph_capture(worker);
    if (!one_in(worker, 4))
        graph_replay(worker, *graph, random_stream(worker));
}

static void replay(struct worker *worker)
{
    struct graph *graph = *random_graph(worker);

    if (graph)
        graph_replay(worker, graph, random_stream(worker));
}

static void update(struct worker *worker)
{
    struct graph *graph = *random_graph(worker);

    if (graph)
        graph_update(worker, graph);
}

static void destroy_graph(struct worker *worker)
{
    struct graph **graph = random_graph(worker);

    if (*graph)
        graph_destroy(worker, *graph);
    *graph = NULL;
}

/* ---- Steps ---- */

#define ACTION(function, weight, permit)    \
    {                                       \
#function, function, weight, permit \
    }

static const struct action {
    const char *name;
    void (*run)(struct worker *worker);
    unsigned weight;
    enum permit permit;
} actions[] = {
    ACTION(launch, 70, MAY_SUBMIT),     ACTION(copy, 20, MAY_SUBMIT),
    ACTION(fill, 8, MAY_SUBMIT),        ACTION(lag, 6, MAY_SUBMIT),
    ACTION(block, 6, MAY_WAIT),         ACTION(upload, 8, MAY_WAIT),
    ACTION(download, 14, MAY_WAIT),     ACTION(replace_buffer, 32, MAY_WAIT),
    ACTION(remap, 3, MAY_WAIT),         ACTION(set_threshold, 3, MAY_WAIT),
    ACTION(flush, 2, MAY_WAIT),         ACTION(query, 5, MAY_WAIT),
    ACTION(synchronize, 1, MAY_DRAIN),  ACTION(replace_stream, 1, MAY_WAIT),
    ACTION(rewrite_table, 5, MAY_WAIT), ACTION(capture, 8, MAY_SUBMIT),
    ACTION(replay, 18, MAY_SUBMIT),     ACTION(update, 3, MAY_SUBMIT),
    ACTION(destroy_graph, 4, MAY_WAIT),
};

static const struct action *random_action(struct worker *worker)
{
    const struct action *action = actions;
    uint64_t total = 0;

    for (size_t i = 0; i < COUNT(actions); i++)
        total += actions[i].weight;
    for (uint64_t left = below(worker, total); left >= action->weight; action++)
        left -= action->weight;
    return action;
}

static void run(struct worker *worker, const struct action *action)
{
    worker->step++;
    worker->action = action->name;
    permit_take(worker, action->permit);
    action->run(worker);
    permit_return(worker);
}

/* One buffer by each route, so that even a short run has them all. */
static void populate(struct worker *worker)
{
    uint64_t first = below(worker, ROUTES);

    for (size_t i = 0; i < ROUTES; i++)
        if (!worker->buffers[i])
            fill_slot(worker, &worker->buffers[i], unless_left_out((first + i) % ROUTES),
                      random_size(worker));
}

/* Stretches of steps repeat their choices, as training does, so that the planner forecasts. */
void take_steps(struct worker *worker, uint64_t seed, uint64_t count)
{
    worker->random = random_next(&seed);
    run(worker, &(struct action)ACTION(populate, 0, MAY_WAIT));
    while (count) {
        uint64_t stretch = random_next(&seed), period = 16 + random_below(&seed, 32);
        uint64_t length = random_one_in(&seed, 3) ? 4 * period : period;

        for (uint64_t i = 0; i < length && count; i++, count--) {
            worker->random = stretch + i % period;

            const struct action *action = random_action(worker);
            if (!is_left_out(action->name))
                run(worker, action);
        }
    }
}

static void take_small_step(struct worker *worker)
{
    struct arena *arena = worker->arenas[STREAMS - 1][false];
    struct tensor tensor = {arena_allocate(arena, GRANULE), 1};

    blend(worker->streams[STREAMS - 1], tensor, BLEND_OVERWRITE, nothing, nothing, 0);
    arena_release(arena, tensor.address, NULL, 0);
    if (worker->step % 256 == 0)
        CHECK(cuStreamSynchronize(worker->streams[STREAMS - 1]));
}

void take_small_steps(struct worker *worker, uint64_t count)
{
    while (count--)
        run(worker, &(struct action)ACTION(take_small_step, 0, MAY_WAIT));
}

void clear_away(struct worker *worker, bool spares_first)
{
    worker->action = "clear_away";
    permit_take(worker, MAY_DRAIN);
    for (size_t i = 0; i < GRAPHS; i++) {
        if (worker->graphs[i])
            graph_destroy(worker, worker->graphs[i]);
        worker->graphs[i] = NULL;
    }
    for (struct table *table = worker->tables; table < worker->tables + TABLES; table++) {
        empty_table(table);
        if (table->buffer)
            free_slot(worker, &table->buffer);
    }
    for (size_t i = 0; i < BUFFERS; i++) {
        if (worker->buffers[i])
            check(worker, whole(worker->buffers[i]));
        if (worker->buffers[i] && (i || !spares_first))
            free_slot(worker, &worker->buffers[i]);
    }
    flush(worker);
    permit_return(worker);
}
