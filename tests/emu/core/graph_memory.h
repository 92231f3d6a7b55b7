/* Memory that a graph allocates. Its address is fixed when it is captured, but it has memory behind
 * it only from a launch until a free, which may be the graph's own, another's or the program's. */
#ifndef TS_TESTS_EMU_CORE_GRAPH_MEMORY_H
#define TS_TESTS_EMU_CORE_GRAPH_MEMORY_H

#include "tests/emu/core/stream.h"

struct emu_graph_memory {
    struct emu_range range;
    int device;
    bool is_allocated;   /* as the order of the program's calls has it */
    unsigned uses;       /* allocations whose free has not run yet */
    unsigned references; /* of operations in captures and graphs */
    struct emu_graph_memory *next;
};

/* Takes any address inside. NULL if there is none. */
struct emu_graph_memory *emu_graph_memory_at(uint64_t address);

static inline struct emu_graph_memory *emu_graph_memory_of(const struct emu_operation *operation)
{
    return operation->kind == EMU_GRAPH_ALLOCATE || operation->kind == EMU_GRAPH_FREE
               ? operation->graph_memory
               : NULL;
}

/* Adds an allocation to the stream's capture. */
enum emu_status emu_graph_memory_capture(struct emu_stream *stream, uint64_t bytes,
                                         uint64_t *address);
/* Frees it in the stream's order, adds that to its capture or, with no stream, frees it at once. */
enum emu_status emu_graph_memory_free(uint64_t address, struct emu_stream *stream);

/* Puts memory behind it for one more use. Waits. */
enum emu_status emu_graph_memory_use(struct emu_graph_memory *memory);
void emu_graph_memory_unused(struct emu_graph_memory *memory);

void emu_graph_memory_retain(struct emu_graph_memory *memory);
void emu_graph_memory_release(struct emu_graph_memory *memory);

#endif
