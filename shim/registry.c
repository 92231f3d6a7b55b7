#include "shim/registry.h"

#include "shim/journal.h"

#include <stdlib.h>
#include <string.h>

struct ts_registry ts_registry;

/* The first entry that ends after `address`. */
static size_t position(uint64_t address)
{
    size_t low = 0, high = ts_registry.entries.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (ts_registry.entries.at[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool ts_registry_add(struct ts_block *block)
{
    static uint64_t last_id;
    struct ts_registry *all = &ts_registry;
    struct ts_registry_entry entry = {block->span.address, block->span.address + block->span.bytes,
                                      block};

    ts_journal_close();
    ts_journal_note_growth();
    if (!TS_ARRAY_RESERVE(all->entries))
        return false;

    size_t at = position(entry.address);
    uint64_t high = ts_max(all->bounds.low + all->bounds.extent, entry.end);

    memmove(&all->entries.at[at + 1], &all->entries.at[at],
            (all->entries.count++ - at) * sizeof entry);
    all->entries.at[at] = entry;
    all->bounds.low = all->bounds.extent ? ts_min(all->bounds.low, entry.address) : entry.address;
    all->bounds.extent = high - all->bounds.low;
    block->id = ++last_id;
    return true;
}

void ts_registry_remove(const struct ts_block *block)
{
    struct ts_registry *all = &ts_registry;
    size_t at = position(block->span.address);

    ts_journal_close();
    memmove(&all->entries.at[at], &all->entries.at[at + 1],
            (--all->entries.count - at) * sizeof *all->entries.at);
}

struct ts_block *ts_registry_overlap(struct ts_span span)
{
    size_t at = position(span.address);

    if (!span.bytes || at == ts_registry.entries.count ||
        ts_registry.entries.at[at].address >= span.address + span.bytes)
        return NULL;
    return ts_registry.entries.at[at].block;
}
