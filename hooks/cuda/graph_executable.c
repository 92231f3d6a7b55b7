/* Executable graphs: what each names, from its instantiation to its destruction. */
#include "hooks/cuda/graph.h"

#include <pthread.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

TS_CUDA_IMPORT(cuGraphExecDestroy, (CUgraphExec));

struct edited_node {
    CUgraphNode node;
    const void *key;
    UT_hash_handle hh;
};

struct entry {
    struct ts_cuda_executable executable; /* first */
    CUgraphExec handle;
    CUcontext context;
    struct edited_node *edited;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* leaf; covers only the table */
static struct entry *entries;

/* ---- The table ---- */

static struct entry *find(CUgraphExec handle, bool take)
{
    struct entry *entry;

    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(entries, &handle, entry);
    if (entry && take)
        HASH_DEL(entries, entry);
    pthread_mutex_unlock(&lock);
    return entry;
}

static bool insert(struct entry *entry)
{
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(entries, handle, entry);
    bool inserted = entry->hh.tbl != NULL;
    pthread_mutex_unlock(&lock);
    return inserted;
}

static void forget_edits(struct entry *entry)
{
    struct edited_node *edited = entry->edited, *next;

    HASH_CLEAR(hh, entry->edited);
    for (; edited; edited = next) {
        next = edited->hh.next;
        free(edited);
    }
}

static void discard(struct entry *entry)
{
    if (!entry)
        return;
    ts_graph_destroy(entry->executable.graph);
    forget_edits(entry);
    free(entry);
}

struct ts_cuda_executable *ts_cuda_find_executable(CUgraphExec handle)
{
    return (struct ts_cuda_executable *)find(handle, false);
}

const void **ts_cuda_key_of_node(struct ts_cuda_executable *executable, CUgraphNode node)
{
    struct entry *entry = (struct entry *)executable;
    struct edited_node *edited;

    HASH_FIND_PTR(entry->edited, &node, edited);
    if (edited)
        return &edited->key;
    if (!(edited = malloc(sizeof *edited)))
        return NULL;
    *edited = (struct edited_node){.node = node, .key = node};
    HASH_ADD_PTR(entry->edited, node, edited);
    if (edited->hh.tbl)
        return &edited->key;
    free(edited);
    return NULL;
}

static struct entry *take_any_of(CUcontext context)
{
    struct entry *entry;

    pthread_mutex_lock(&lock);
    for (entry = entries; entry && entry->context != context; entry = entry->hh.next)
        continue;
    if (entry)
        HASH_DEL(entries, entry);
    pthread_mutex_unlock(&lock);
    return entry;
}

void ts_cuda_forget_executables(CUcontext context)
{
    for (struct entry *entry; (entry = take_any_of(context));)
        discard(entry);
}

/* ---- Instantiation ---- */

static CUresult inspect(struct ts_cuda_graph_call *call, CUgraph graph, uintptr_t tag)
{
    call->scratch = ts_graph_create();
    return call->scratch &&
                   ts_cuda_inspect_graph(
                       (struct ts_cuda_inspection){&call->origin, call->scratch, .tag = tag}, graph)
               ? CUDA_SUCCESS
               : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Takes the call's graph over if it succeeds. */
static bool enlist(struct ts_cuda_graph_call *call, CUgraphExec handle, bool launches_on_device)
{
    struct entry *entry = malloc(sizeof *entry);

    discard(find(handle, true)); /* one that ended unseen */
    if (entry)
        *entry = (struct entry){
            {call->scratch, launches_on_device}, .handle = handle, .context = call->origin.context};
    if (!entry || !insert(entry)) {
        free(entry);
        return false;
    }
    call->scratch = NULL;
    return true;
}

/* An executable that cannot be looked after is destroyed. */
static CUresult adopt(struct ts_cuda_graph_call *call, CUgraphExec *executable, uint64_t flags)
{
    bool launches_on_device = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;

    if ((!launches_on_device || ts_graph_escape(call->scratch) == TS_OK) &&
        enlist(call, *executable, launches_on_device))
        return CUDA_SUCCESS;
    TS_CU(cuGraphExecDestroy, *executable);
    *executable = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

#define INSTANTIATE(flags, driver_call)                                \
    ({                                                                 \
        struct ts_cuda_graph_call call;                                \
        if (!executable || !ts_cuda_graph_enter(&call, NULL))          \
            return driver_call;                                        \
        CUresult made = inspect(&call, graph, 0);                      \
        if (made == CUDA_SUCCESS)                                      \
            made = TS_CUDA_CHECKING(&call, call.scratch, driver_call); \
        if (made == CUDA_SUCCESS)                                      \
            made = adopt(&call, executable, flags);                    \
        ts_cuda_graph_leave(&call, made);                              \
    })

TS_CUDA_HOOK_AND_V2(cuGraphInstantiate,
                    (CUgraphExec * executable, CUgraph graph, CUgraphNode *failed, char *log,
                     size_t log_bytes),
                    (executable, graph, failed, log, log_bytes))
{
    return INSTANTIATE(0, real(executable, graph, failed, log, log_bytes));
}

TS_CUDA_HOOK(cuGraphInstantiateWithFlags,
             (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
             (executable, graph, flags))
{
    return INSTANTIATE(flags, real(executable, graph, flags));
}

TS_CUDA_STREAM_HOOK(cuGraphInstantiateWithParams, _ptsz,
                    (CUgraphExec * executable, CUgraph graph,
                     CUDA_GRAPH_INSTANTIATE_PARAMS *options),
                    (executable, graph, options))
{
    if (!options)
        return real(executable, graph, options);

    CUresult result = INSTANTIATE(options->flags, real(executable, graph, options));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        options->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
        options->hErrNode_out = NULL;
    }
    return result;
}

static void put_back(void *entry)
{
    insert(entry);
}

/* The entry is taken out first: the driver may give the handle to another thread at once. */
TS_CUDA_HOOK(cuGraphExecDestroy, (CUgraphExec executable), (executable))
{
    if (!ts_enter_if_started())
        return real(executable);

    struct entry *entry = find(executable, true);
    CUresult result = entry ? TS_UNDOING(put_back, entry, real(executable)) : real(executable);

    if (result == CUDA_SUCCESS)
        discard(entry);
    else if (entry)
        put_back(entry);
    ts_leave();
    return result;
}

/* ---- Updates ---- */

/* Later edits still go by the nodes of the first graph, and the driver does not say which of the
 * new ones it paired with each. So no edit replaces these parts. */
static CUresult prepare_update(struct ts_cuda_graph_call *call, const struct entry *entry,
                               CUgraph graph)
{
    CUresult result = inspect(call, graph, TS_CUDA_UPDATED_TAG);

    if (result == CUDA_SUCCESS && entry && entry->executable.launches_on_device)
        return ts_cuda_result(ts_graph_escape(call->scratch));
    return result;
}

static void finish_update(struct ts_cuda_graph_call *call, struct entry *entry)
{
    struct ts_graph *former = entry->executable.graph;

    entry->executable.graph = call->scratch;
    call->scratch = former;
    forget_edits(entry);
}

#define UPDATE(driver_call)                                               \
    ({                                                                    \
        struct ts_cuda_graph_call call;                                   \
        if (!ts_cuda_graph_enter(&call, NULL))                            \
            return driver_call;                                           \
        struct entry *entry = find(executable, false);                    \
        CUresult updated = prepare_update(&call, entry, graph);           \
        if (updated == CUDA_SUCCESS)                                      \
            updated = TS_CUDA_CHECKING(&call, call.scratch, driver_call); \
        if (updated == CUDA_SUCCESS && entry)                             \
            finish_update(&call, entry);                                  \
        ts_cuda_graph_leave(&call, updated);                              \
    })

TS_CUDA_HOOK(cuGraphExecUpdate,
             (CUgraphExec executable, CUgraph graph, CUgraphNode *failed,
              CUgraphExecUpdateResult *outcome),
             (executable, graph, failed, outcome))
{
    CUresult result = UPDATE(real(executable, graph, failed, outcome));

    if (result == CUDA_ERROR_OUT_OF_MEMORY && failed)
        *failed = NULL;
    if (result == CUDA_ERROR_OUT_OF_MEMORY && outcome)
        *outcome = CU_GRAPH_EXEC_UPDATE_ERROR;
    return result;
}

TS_CUDA_HOOK(cuGraphExecUpdate_v2,
             (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome),
             (executable, graph, outcome))
{
    CUresult result = UPDATE(real(executable, graph, outcome));

    if (result == CUDA_ERROR_OUT_OF_MEMORY && outcome)
        *outcome = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    return result;
}

/* ---- Replays ---- */

TS_CUDA_STREAM_HOOK(cuGraphUpload, _ptsz, (CUgraphExec executable, CUstream stream),
                    (executable, stream))
{
    struct ts_cuda_graph_call call;

    if (!ts_cuda_graph_enter(&call, ts_cuda_spell_out(stream, default_stream)))
        return real(executable, stream);

    const struct ts_cuda_executable *known = ts_cuda_find_executable(executable);
    CUresult result = known ? TS_CUDA_CHECKING(&call, known->graph, real(executable, stream))
                            : TS_CUDA_UNCHECKED(&call, real(executable, stream));
    return ts_cuda_graph_leave(&call, result);
}

TS_CUDA_STREAM_HOOK(cuGraphLaunch, _ptsz, (CUgraphExec executable, CUstream stream),
                    (executable, stream))
{
    struct ts_cuda_graph_call call;

    if (!ts_cuda_graph_enter(&call, ts_cuda_spell_out(stream, default_stream)))
        return real(executable, stream);

    const struct ts_cuda_executable *known = ts_cuda_find_executable(executable);
    struct ts_work work = {.origin = call.origin,
                           .stream = ts_cuda_spell_out(stream, default_stream),
                           .graph = known ? known->graph : NULL,
                           .is_kernel = true,
                           .arguments_unknown = !known};
    CUresult result =
        TS_CUDA_SUBMIT(&work, TS_UNDOING(ts_cuda_graph_tidy, &call, real(executable, stream)));
    return ts_cuda_graph_leave(&call, result);
}
