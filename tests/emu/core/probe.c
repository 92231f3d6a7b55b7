#include "tests/emu/probe.h"

#include "tests/emu/core/engine.h"

enum emu_place emu_probe_place(uint64_t address)
{
    emu_lock();
    enum emu_place place = emu_place_of(address);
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
