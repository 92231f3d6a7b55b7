/* The captures that each graph came from, which stay referenced for as long as it exists. */
#include "hooks/cuda/graph.h"

#include <pthread.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Shared by a graph, its clones, and the graphs that it is nested in. */
struct ts_cuda_ancestor {
    struct ts_capture *capture; /* NULL once its context has ended */
    CUcontext context;
    unsigned references;
};

struct link {
    struct ts_cuda_ancestor *ancestor;
    struct link *next;
};

struct lineage {
    CUgraph graph;
    struct link *links;
    CUgraph owner;
    bool owns_others;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* before the shim's */
static struct lineage *lineages;

struct ts_cuda_ancestor *ts_cuda_ancestor_new(struct ts_capture *capture, CUcontext context)
{
    struct ts_cuda_ancestor *ancestor = malloc(sizeof *ancestor);

    if (ancestor)
        *ancestor = (struct ts_cuda_ancestor){capture, context, 1};
    else
        ts_capture_release(capture);
    return ancestor;
}

static void release_capture(struct ts_cuda_ancestor *ancestor)
{
    if (ancestor->capture)
        ts_capture_release(ancestor->capture);
    ancestor->capture = NULL;
}

/* One that is in no lineage yet is the caller's alone, and needs no lock. */
void ts_cuda_ancestor_release(struct ts_cuda_ancestor *ancestor)
{
    if (--ancestor->references)
        return;
    release_capture(ancestor);
    free(ancestor);
}

/* ---- With the lock held ---- */

static struct lineage *find(CUgraph graph)
{
    struct lineage *lineage;

    HASH_FIND_PTR(lineages, &graph, lineage);
    return lineage;
}

static bool insert(struct lineage *lineage)
{
    HASH_ADD_PTR(lineages, graph, lineage);
    return lineage->hh.tbl != NULL;
}

static struct lineage *find_or_add(CUgraph graph)
{
    struct lineage *lineage = find(graph);

    if (lineage || !(lineage = calloc(1, sizeof *lineage)))
        return lineage;
    lineage->graph = graph;
    if (insert(lineage))
        return lineage;
    free(lineage);
    return NULL;
}

/* Takes a reference over. */
static void link_to(CUgraph graph, struct ts_cuda_ancestor *ancestor)
{
    struct lineage *lineage = find_or_add(graph);
    struct link *link;

    if (!lineage)
        return;
    LL_SEARCH_SCALAR(lineage->links, link, ancestor, ancestor);
    if (link) {
        ancestor->references--;
    } else if ((link = malloc(sizeof *link))) {
        link->ancestor = ancestor;
        LL_PREPEND(lineage->links, link);
    }
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it loses track of the table in HASH_DEL */
static struct lineage *take_owned_by(CUgraph owner)
{
    for (struct lineage *lineage = lineages; lineage; lineage = lineage->hh.next) {
        if (lineage->owner == owner) {
            HASH_DEL(lineages, lineage);
            return lineage;
        }
    }
    return NULL;
}

/* It must be out of the table. */
static void discard(struct lineage *lineage)
{
    struct link *link, *next;

    for (struct lineage *owned; lineage->owns_others && (owned = take_owned_by(lineage->graph));)
        discard(owned);
    LL_FOREACH_SAFE (lineage->links, link, next) {
        ts_cuda_ancestor_release(link->ancestor);
        free(link);
    }
    free(lineage);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* ---- The interface ---- */

void ts_cuda_lineage_add(CUgraph graph, struct ts_cuda_ancestor *ancestor)
{
    pthread_mutex_lock(&lock);
    link_to(graph, ancestor);
    pthread_mutex_unlock(&lock);
}

void ts_cuda_lineage_inherit(CUgraph graph, CUgraph source)
{
    pthread_mutex_lock(&lock);
    const struct lineage *lineage = find(source);

    for (const struct link *link = lineage ? lineage->links : NULL; link; link = link->next) {
        link->ancestor->references++;
        link_to(graph, link->ancestor);
    }
    pthread_mutex_unlock(&lock);
}

void ts_cuda_lineage_nest(CUgraph graph, CUgraph owner)
{
    pthread_mutex_lock(&lock);
    struct lineage *inner = owner ? find_or_add(graph) : find(graph);
    struct lineage *outer = owner ? find_or_add(owner) : NULL;

    if (inner)
        inner->owner = outer ? owner : NULL;
    if (outer)
        outer->owns_others = true;
    pthread_mutex_unlock(&lock);
}

bool ts_cuda_lineage_tell(CUgraph graph, struct ts_graph *into)
{
    pthread_mutex_lock(&lock);
    const struct lineage *lineage = find(graph);
    const struct link *link = lineage ? lineage->links : NULL;
    bool told = link || ts_graph_add_capture(into, NULL);

    for (; link && told; link = link->next)
        told = ts_graph_add_capture(into, link->ancestor->capture);
    pthread_mutex_unlock(&lock);
    return told;
}

/* Graphs belong to no context, so they stay. */
void ts_cuda_forget_lineages(CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (const struct lineage *lineage = lineages; lineage; lineage = lineage->hh.next)
        for (const struct link *link = lineage->links; link; link = link->next)
            if (link->ancestor->context == context)
                release_capture(link->ancestor);
    pthread_mutex_unlock(&lock);
}

static void put_back(void *lineage)
{
    pthread_mutex_lock(&lock);
    insert(lineage);
    pthread_mutex_unlock(&lock);
}

/* The lineage is taken out first: the driver may give the handle to another thread at once. */
TS_CUDA_HOOK(cuGraphDestroy, (CUgraph graph), (graph))
{
    if (!ts_enter_if_started())
        return real(graph);

    pthread_mutex_lock(&lock);
    struct lineage *lineage = find(graph);
    if (lineage)
        HASH_DEL(lineages, lineage);
    pthread_mutex_unlock(&lock);

    CUresult result = lineage ? TS_UNDOING(put_back, lineage, real(graph)) : real(graph);
    if (lineage && result != CUDA_SUCCESS) {
        put_back(lineage);
    } else if (lineage) {
        pthread_mutex_lock(&lock);
        discard(lineage);
        pthread_mutex_unlock(&lock);
    }
    ts_leave();
    return result;
}
