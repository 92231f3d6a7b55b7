#include "tests/emu/core/engine.h"

static const struct emu_stream *owner;
/* Streams get the engine in the order in which they asked. */
static uint64_t turns_given, turns_over;

enum emu_place emu_place_of(uint64_t address)
{
    const struct emu_mapping *mapping = emu_mapping_at(address);

    if (!mapping)
        return EMU_UNMAPPED;
    return emu_mapping_location(mapping) == EMU_HOST ? EMU_IN_HOST : EMU_IN_HBM;
}

static bool is_download(const struct emu_operation *operation)
{
    return operation && operation->kind == EMU_COPY &&
           emu_place_of(operation->copy.from.address) == EMU_IN_HBM &&
           emu_place_of(operation->copy.to.address) == EMU_IN_HOST;
}

static void wait_for_turn(const struct emu_stream *stream)
{
    struct emu_activity *activity = &emu_figures.activity;
    uint64_t turn = turns_given++;
    bool is_taken = turn != turns_over;

    if (is_taken) {
        emu_figures.holds_downloads = false;
        emu_wake();
    }
    activity->downloads_held++;
    while (turn != turns_over || emu_figures.holds_downloads)
        emu_wait();
    activity->downloads_held--;
    if (is_taken && !activity->downloads_at_switch)
        activity->downloads_at_switch = activity->downloads;
    owner = stream;
}

void emu_engine_begin(const struct emu_stream *stream)
{
    if (!is_download(stream->queue))
        return;
    if (owner != stream)
        wait_for_turn(stream);
    emu_figures.activity.downloads++;
}

void emu_engine_end(const struct emu_stream *stream)
{
    if (owner == stream && !is_download(stream->queue)) {
        owner = NULL;
        turns_over++;
    }
}
