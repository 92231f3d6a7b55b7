/* Graphs as PyTorch makes them. A graph has a private arena, whose tensors are born and die while
 * it is captured. It may have two stages that are replayed in turn, like a forward and a backward
 * pass: a tensor that is born in one and dies in the other looks dead between their replays.
 *
 * Or its tensors are stream-ordered allocations, which the driver makes anew in each replay. */
#include "tests/model/arena.h"
#include "tests/model/model.h"

#include <sched.h>

enum { MOST_STAGES = 2, MOST_OPERATIONS = 8, MOST_TENSORS = MOST_STAGES * MOST_OPERATIONS };

struct stage {
    struct operation operations[MOST_OPERATIONS];
    size_t count;
    CUgraphExec executable;
    CUgraph recording; /* NULL if it was destroyed early */
};

struct graph {
    struct stage stages[MOST_STAGES];
    size_t stage_count, next_stage;
    struct order order; /* replays share the arena, so they run one after another */
    enum route route;
    struct arena *arena;
    struct buffer *tensors[MOST_TENSORS];
    size_t tensor_count, dead_count; /* the oldest die first */
};

/* ---- Capturing ---- */

static void begin_capture(struct worker *worker)
{
    CUstreamCaptureMode mode = (CUstreamCaptureMode)below(worker, 3);

    permit_return(worker);
    permit_take(worker, mode == CU_STREAM_CAPTURE_MODE_GLOBAL ? MAY_CAPTURE_ALL : MAY_CAPTURE);
    narrate(worker, "a capture begins, in mode %d", mode);
    CHECK(cuStreamBeginCapture_v2(worker->streams[CAPTURED], mode));
}

static CUgraph end_capture(struct worker *worker)
{
    CUgraph recording;

    CHECK(cuStreamEndCapture(worker->streams[CAPTURED], &recording));
    narrate(worker, "the capture has ended");
    permit_return(worker);
    permit_take(worker, MAY_WAIT);
    return recording;
}

static void record(struct worker *worker, const struct operation *operation)
{
    bool forks = operation->form / 16 % 4 == 0;

    if (forks)
        stream_follow(worker, CAPTURED_FORK, CAPTURED);
    operation_submit(worker, operation, forks ? CAPTURED_FORK : CAPTURED);
    if (forks)
        stream_follow(worker, CAPTURED, CAPTURED_FORK);
    /* So that other threads do get to work while a capture is open, on one core too. */
    sched_yield();
}

static void release_oldest(struct worker *worker, struct graph *graph)
{
    const struct buffer *tensor = graph->tensors[graph->dead_count++];

    narrate(worker, "#%" PRIu64 " dies", tensor->id);
    if (graph->arena)
        arena_release(graph->arena, tensor->address, NULL, 0);
    else
        CHECK(cuMemFreeAsync(tensor->address, worker->streams[CAPTURED]));
}

static struct operation give_birth(struct worker *worker, struct graph *graph, size_t bytes)
{
    struct buffer *tensor = buffer_new(worker, graph->route, bytes, CAPTURED, graph->arena);

    graph->tensors[graph->tensor_count++] = tensor;
    return random_overwrite(worker, tensor);
}

/* The first stage leaves a tensor alive, which the second begins by reading. */
static struct operation first_operation(struct worker *worker, struct graph *graph)
{
    if (graph->dead_count == graph->tensor_count)
        return give_birth(worker, graph,
                          2 * GRANULE + below(worker, WORDS(GRANULE)) * sizeof(uint64_t));
    return random_operation(worker, BLEND, random_buffer(worker, NULL),
                            graph->tensors[graph->dead_count]);
}

static struct operation next_operation(struct worker *worker, struct graph *graph)
{
    size_t living = graph->tensor_count - graph->dead_count, bytes = random_size(worker);
    struct buffer *tensor =
        living ? graph->tensors[graph->dead_count + below(worker, living)] : NULL;
    enum kind kind = (enum kind)below(worker, FILL + 1);

    if (living < 2 && one_in(worker, 3))
        return give_birth(worker, graph, MIN(bytes, 2 * GRANULE));
    if (tensor && one_in(worker, 4))
        return random_operation(worker, kind, tensor, NULL);
    return random_operation(worker, kind, random_buffer(worker, NULL),
                            one_in(worker, 4) ? NULL : tensor);
}

static void capture_stage(struct worker *worker, struct graph *graph, struct stage *stage)
{
    bool is_last = stage == &graph->stages[graph->stage_count - 1];
    size_t survivors = !graph->arena ? 0 : !is_last ? 1 : one_in(worker, 4);

    stage->count = 1 + below(worker, MOST_OPERATIONS);
    begin_capture(worker);
    for (size_t i = 0; i < stage->count; i++) {
        stage->operations[i] = i ? next_operation(worker, graph) : first_operation(worker, graph);
        operation_hold(&stage->operations[i], 1);
        record(worker, &stage->operations[i]);
        if (graph->dead_count + survivors < graph->tensor_count && one_in(worker, 3))
            release_oldest(worker, graph);
    }
    while (graph->dead_count + survivors < graph->tensor_count)
        release_oldest(worker, graph);
    stage->recording = end_capture(worker);
    CHECK(cuGraphInstantiateWithFlags(&stage->executable, stage->recording, 0));
    if (one_in(worker, 2)) {
        CHECK(cuGraphDestroy(stage->recording));
        stage->recording = NULL;
    }
    if (one_in(worker, 4)) {
        order_use(worker, &graph->order, PER_THREAD, true);
        CHECK(cuGraphUpload(stage->executable, worker->streams[PER_THREAD]));
    }
}

struct graph *graph_capture(struct worker *worker)
{
    struct graph *graph = checked(calloc(1, sizeof *graph));

    graph->route = one_in(worker, 5) ? POOLED : one_in(worker, 2) ? EXPANDABLE : TENSOR;
    if (is_left_out(route_names[graph->route]))
        graph->route = TENSOR;
    if (graph->route != POOLED)
        graph->arena = arena_new(worker->device, graph->route == EXPANDABLE);
    graph->stage_count = one_in(worker, 4) ? 1 : MOST_STAGES;
    for (size_t i = 0; i < graph->stage_count; i++)
        capture_stage(worker, graph, &graph->stages[i]);
    return graph;
}

/* Captures the same shape again, with other inputs for its launches. */
void graph_update(struct worker *worker, struct graph *graph)
{
    struct stage *stage = &graph->stages[below(worker, graph->stage_count)];

    if (!graph->arena)
        return;
    begin_capture(worker);
    for (struct operation *operation = stage->operations;
         operation < stage->operations + stage->count; operation++) {
        struct buffer *other = random_buffer(worker, operation->out.buffer);

        if (operation->kind <= BLEND_MANY && operation->inputs && other) {
            operation_hold(operation, -1);
            operation->in[operation->inputs - 1] = random_slice(worker, other);
            operation_hold(operation, 1);
        }
        record(worker, operation);
    }

    CUgraph recording = end_capture(worker);
    CHECK(cuGraphExecUpdate_v2(stage->executable, recording, &(CUgraphExecUpdateResultInfo){0}));
    CHECK(cuGraphDestroy(recording));
}

/* ---- Using ---- */

void graph_replay(struct worker *worker, struct graph *graph, int stream)
{
    const struct stage *stage = &graph->stages[graph->next_stage++ % graph->stage_count];

    order_use(worker, &graph->order, stream, true);
    for (size_t i = 0; i < stage->count; i++)
        operation_order(worker, &stage->operations[i], stream);
    narrate(worker, "a replay of %zu operations on stream %d, the first to #%" PRIu64, stage->count,
            stream, stage->operations[0].out.buffer->id);
    CHECK(cuGraphLaunch(stage->executable, worker->streams[stream]));
    for (size_t i = 0; i < stage->count; i++)
        operation_apply(&stage->operations[i]);
    worker->replays++;
}

/* The last replay may be running still. */
void graph_destroy(struct worker *worker, struct graph *graph)
{
    for (struct stage *stage = graph->stages; stage < graph->stages + graph->stage_count; stage++) {
        CHECK(cuGraphExecDestroy(stage->executable));
        if (stage->recording)
            CHECK(cuGraphDestroy(stage->recording));
        for (size_t i = 0; i < stage->count; i++)
            operation_hold(&stage->operations[i], -1);
    }
    while (graph->dead_count < graph->tensor_count)
        release_oldest(worker, graph);
    if (graph->route == EXPANDABLE)
        order_wait(worker, &graph->order);
    if (graph->arena)
        arena_destroy(graph->arena);
    for (size_t i = 0; i < graph->tensor_count; i++)
        buffer_forget(graph->tensors[i]);
    free(graph);
}
