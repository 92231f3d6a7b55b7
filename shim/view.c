/* The program's view of its memory, which no move may change. */
#include "shim/device.h"
#include "shim/registry.h"

bool ts_find_allocation(uint64_t address, struct ts_allocation *found)
{
    ts_lock();
    const struct ts_block *block = ts_registry_find(address);
    bool is_ours = block && block->kind != TS_BLOCK_VENDOR;

    if (is_ours)
        *found = (struct ts_allocation){block->span.address, block->span.bytes, block->id,
                                        block->device->ordinal, block->context};
    ts_unlock();
    return is_ours;
}

void ts_adjust_memory_info(const struct ts_vendor *vendor, int ordinal, uint64_t *free_bytes,
                           uint64_t *total_bytes)
{
    uint64_t shown = ts_process.config.report_memory;

    if (!shown || ts_process.config.mode == TS_MODE_OBSERVE)
        shown = *total_bytes;
    if (free_bytes) {
        uint64_t used = ts_less(*total_bytes, *free_bytes);

        ts_lock();
        const struct ts_device *device = ts_device_find(vendor, ordinal);
        /* Blocks count in full, wherever they are at the moment. */
        if (device)
            used = ts_less(used, device->frame_bytes) + ts_device_block_bytes(device);
        ts_unlock();
        *free_bytes = ts_less(shown, used);
    }
    *total_bytes = shown;
}
