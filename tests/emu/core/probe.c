#include "tests/emu/probe.h"

#include "tests/emu/core/stream.h"

static enum emu_place place_of(uint64_t address)
{
    const struct emu_mapping *mapping = emu_mapping_at(address);

    if (!mapping)
        return EMU_UNMAPPED;
    return emu_mapping_location(mapping) == EMU_HOST ? EMU_IN_HOST : EMU_IN_HBM;
}

enum emu_place emu_probe_place(uint64_t address)
{
    emu_lock();
    enum emu_place place = place_of(address);
    emu_unlock();
    return place;
}

struct emu_activity emu_probe_activity(void)
{
    emu_lock();
    struct emu_activity activity = emu_figures.activity;
    emu_unlock();
    return activity;
}

void emu_probe_hold_downloads(void)
{
    emu_lock();
    emu_figures.holds_downloads = true;
    emu_unlock();
}

void emu_note_copy(uint64_t to, uint64_t from)
{
    if (place_of(from) != EMU_IN_HBM || place_of(to) != EMU_IN_HOST)
        return;
    while (emu_figures.holds_downloads)
        emu_wait();
    emu_figures.activity.downloads++;
}
