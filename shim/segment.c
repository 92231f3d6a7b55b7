#include "shim/segment.h"

#include "shim/capture.h"
#include "shim/hot.h"
#include "shim/journal.h"
#include "shim/place.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/tensors.h"

enum ts_status ts_segment_create(const struct ts_origin *origin,
                                 const struct ts_placement *placement, bool is_small,
                                 uint64_t bytes, struct ts_block **segment)
{
    /* The rules would leave small allocations with the vendor, whose memory ends with a context. */
    struct ts_placement in_pieces = {.spill = ts_process.config.rules.spill};
    struct ts_order order = {origin, is_small && !placement->rule ? &in_pieces : placement,
                             TS_ROUTE_STREAM_ORDERED, bytes};
    enum ts_status status = ts_place(&order, segment);

    if (status != TS_OK)
        return status;
    (*segment)->is_borrowed = is_small;
    if (ts_block_enter(*segment))
        return TS_OK;
    ts_block_destroy(*segment);
    return TS_FULL;
}

void ts_segment_destroy(struct ts_block *segment)
{
    ts_registry_remove(segment);
    ts_block_destroy(segment);
}

TS_HOT void ts_segment_note(struct ts_block *segment, uint64_t address, int64_t bytes)
{
    if (!ts_journal.context) {
        ts_tensors_apply_pooled(address, bytes);
        ts_record_tensor(segment->device->number, address, bytes);
    } else if (!segment->is_borrowed) {
        ts_journal_add(TS_ENTRY_POOLED, address, bytes);
    }
}

enum ts_status ts_segment_fence(const struct ts_origin *origin, struct ts_fence **fence)
{
    return ts_fence_unless_capturing(origin, fence);
}
