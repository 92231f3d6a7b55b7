#include "shim/tables.h"

#include "shim/registry.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A larger payload is searched only if it begins with a pointer: batches of data must not pay. */
#define ALWAYS_SEARCHED TS_KIB(64)
#define EVER_SEARCHED TS_MIB(16)

/* The word at `index` if it points at one of our blocks, and otherwise 0. */
static uint64_t pointer_at(const char *payload, size_t index)
{
    uint64_t word;

    memcpy(&word, payload + index * sizeof word, sizeof word);
    const struct ts_block *block = ts_registry_find(word);
    return block && block->kind == TS_BLOCK_PIECES ? word : 0;
}

bool ts_tables_upload(struct ts_block *block, struct ts_span to, const void *payload,
                      const struct ts_table **found)
{
    size_t words = to.bytes / sizeof(uint64_t), first = 0;

    *found = NULL;
    ts_tables_forget(block, to);
    if (to.bytes > EVER_SEARCHED || (to.bytes > ALWAYS_SEARCHED && !pointer_at(payload, 0)))
        return true;
    while (first < words && !pointer_at(payload, first))
        first++;
    if (first == words)
        return true;

    struct ts_table *table = malloc(sizeof *table + (words - first) * sizeof table->targets[0]);

    if (!table)
        return false;
    *table = (struct ts_table){.span = to};
    for (size_t i = first; i < words; i++)
        if ((table->targets[table->count] = pointer_at(payload, i)))
            table->count++;
    LL_PREPEND(block->tables, table);
    *found = table;
    return true;
}

void ts_tables_forget(struct ts_block *block, struct ts_span span)
{
    for (struct ts_table **link = &block->tables, *table; (table = *link);) {
        if (table->span.address >= span.address &&
            table->span.address + table->span.bytes <= span.address + span.bytes) {
            *link = table->next;
            free(table);
        } else {
            link = &table->next;
        }
    }
}
