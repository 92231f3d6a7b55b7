#include "tests/preload/interpose/spy_graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PARTS = 16, TEXT_BYTES = 512, NEARBY = 1000 };

struct ts_capture {
    int number;
};

struct ts_graph {
    struct {
        const void *key;
        char text[TEXT_BYTES];
    } parts[MOST_PARTS];
    size_t count;
    char captures[TEXT_BYTES];
};

struct spy_graphs spy_graphs;

#define APPEND(text, ...) snprintf((text) + strlen(text), TEXT_BYTES - strlen(text), __VA_ARGS__)

static bool has_memory(void)
{
    assert_int_equal(spy.depth, 1);
    return !spy_graphs.fails_after || --spy_graphs.fails_after;
}

static int offset_of(uint64_t address)
{
    return address - spy_graphs.origin < NEARBY ? (int)(address - spy_graphs.origin) : -1;
}

const char *spy_describe(const struct ts_graph *graph)
{
    static char text[TEXT_BYTES];

    assert_non_null(graph);
    memset(text, 0, sizeof text);
    for (size_t i = 0; i < graph->count; i++)
        APPEND(text, "; %.100s", graph->parts[i].text);
    APPEND(text, "%.100s", graph->captures);
    return text + strlen("; ");
}

struct ts_capture *ts_capture_begin(void)
{
    struct ts_capture *capture = has_memory() ? malloc(sizeof *capture) : NULL;

    if (capture) {
        capture->number = ++spy_graphs.begun;
        spy_graphs.open++;
        spy_graphs.referenced++;
    }
    return capture;
}

void ts_capture_end(void)
{
    assert_int_equal(spy.depth, 1);
    assert_true(spy_graphs.open-- > 0);
}

void ts_capture_release(struct ts_capture *capture)
{
    assert_int_equal(spy.depth, 1);
    assert_true(spy_graphs.referenced-- > 0);
    free(capture);
}

struct ts_graph *ts_graph_create(void)
{
    struct ts_graph *graph = has_memory() ? calloc(1, sizeof *graph) : NULL;

    spy_graphs.graphs += graph != NULL;
    return graph;
}

void ts_graph_destroy(struct ts_graph *graph)
{
    assert_int_equal(spy.depth, 1);
    assert_true(spy_graphs.graphs-- > 0);
    free(graph);
}

bool ts_graph_add_capture(struct ts_graph *graph, struct ts_capture *capture)
{
    char text[TEXT_BYTES] = "; any capture";

    if (!has_memory())
        return false;
    if (capture)
        snprintf(text, sizeof text, "; capture %d", capture->number);
    if (!strstr(graph->captures, text))
        APPEND(graph->captures, "%.100s", text);
    return true;
}

static void describe_argument(char *text, struct ts_span argument)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= argument.bytes; at += sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, (const char *)(uintptr_t)argument.address + at, sizeof word);
        if (offset_of(word) >= 0)
            APPEND(text, " %d", offset_of(word));
    }
}

bool ts_graph_add(struct ts_graph *graph, const void *node, const struct ts_work *work)
{
    if (!has_memory())
        return false;
    assert_true(graph->count < MOST_PARTS);
    assert_non_null(work->origin.context);
    graph->parts[graph->count].key = node;

    char *text = graph->parts[graph->count++].text;
    *text = '\0';
    if (work->is_kernel)
        APPEND(text, work->arguments_unknown ? "unknown" : "kernel");
    for (size_t i = 0; i < work->argument_count; i++)
        describe_argument(text, work->arguments[i]);
    for (size_t i = 0; i < work->copy_count; i++)
        APPEND(text, "copy %d<%d+%d", offset_of(work->copies[i].to.address),
               offset_of(work->copies[i].from.address), (int)work->copies[i].bytes);
    for (size_t i = 0; i < work->touched_count; i++)
        APPEND(text, "touch %d+%d", offset_of(work->touched[i].address),
               (int)work->touched[i].bytes);
    if (work->origin.device)
        APPEND(text, " on %d", work->origin.device);
    return true;
}

void ts_graph_forget(struct ts_graph *graph, const void *node)
{
    size_t kept = 0;

    assert_int_equal(spy.depth, 1);
    for (size_t i = 0; i < graph->count; i++)
        if (graph->parts[i].key != node)
            memmove(&graph->parts[kept++], &graph->parts[i], sizeof *graph->parts);
    graph->count = kept;
}

enum ts_status ts_graph_escape(struct ts_graph *graph)
{
    assert_non_null(graph);
    spy_graphs.escapes++;
    return spy_graphs.escape;
}
