#include "tests/emu/core/graph_memory.h"

#include <stdlib.h>
#include <utlist.h>

static struct emu_graph_memory *all;

struct emu_graph_memory *emu_graph_memory_at(uint64_t address)
{
    struct emu_graph_memory *memory;

    LL_FOREACH (all, memory)
        if (address - memory->range.address < memory->range.bytes)
            return memory;
    return NULL;
}

void emu_graph_memory_retain(struct emu_graph_memory *memory)
{
    memory->references++;
}

void emu_graph_memory_release(struct emu_graph_memory *memory)
{
    if (--memory->references || memory->uses)
        return;
    LL_DELETE(all, memory);
    emu_free(memory->range.address, EMU_RESERVED);
    free(memory);
}

enum emu_status emu_graph_memory_capture(struct emu_stream *stream, uint64_t bytes,
                                         uint64_t *address)
{
    bytes = emu_round_up(bytes, EMU_GRANULARITY);
    EMU_TRY(emu_reserve(bytes, 0, address));

    struct emu_graph_memory *memory = emu_calloc(sizeof *memory);
    *memory = (struct emu_graph_memory){
        .range = {*address, bytes}, .device = stream->context->device, .references = 1};
    LL_PREPEND(all, memory);
    enum emu_status status = emu_stream_submit(
        stream, &(struct emu_operation){.kind = EMU_GRAPH_ALLOCATE, .graph_memory = memory});
    emu_graph_memory_release(memory);
    return status;
}

enum emu_status emu_graph_memory_free(uint64_t address, struct emu_stream *stream)
{
    struct emu_graph_memory *memory = emu_graph_memory_at(address);
    bool is_captured = stream && stream->capture;

    if (!memory || memory->range.address != address || (!is_captured && !memory->is_allocated))
        return EMU_INVALID;
    if (stream)
        EMU_TRY(emu_stream_submit(
            stream, &(struct emu_operation){.kind = EMU_GRAPH_FREE, .graph_memory = memory}));
    if (!is_captured)
        memory->is_allocated = false;
    if (!stream)
        emu_graph_memory_unused(memory);
    return EMU_OK;
}

enum emu_status emu_graph_memory_use(struct emu_graph_memory *memory)
{
    struct emu_physical *physical;

    if (!memory->uses) {
        EMU_TRY(emu_physical_create(memory->device, memory->range.bytes, &physical));
        enum emu_status status = emu_map(memory->range, physical);
        emu_physical_release(physical);
        EMU_TRY(status);
        EMU_TRY(emu_grant(memory->range, memory->device, EMU_READ_WRITE));
    }
    memory->uses++;
    return EMU_OK;
}

void emu_graph_memory_unused(struct emu_graph_memory *memory)
{
    emu_graph_memory_retain(memory);
    if (!--memory->uses)
        emu_unmap(memory->range);
    emu_graph_memory_release(memory);
}
