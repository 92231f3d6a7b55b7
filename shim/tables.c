#include "shim/tables.h"

#include "shim/registry.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A larger payload is searched only if it begins with a pointer: batches of data must not pay. */
#define ALWAYS_SEARCHED TS_KIB(64)
#define EVER_SEARCHED TS_MIB(16)

static size_t table_count;

/* The word at `index` if it points at one of our blocks, and otherwise 0. */
static uint64_t pointer_at(const char *payload, size_t index)
{
    uint64_t word;

    memcpy(&word, payload + index * sizeof word, sizeof word);
    const struct ts_block *block = ts_registry_find(word);
    return block && block->kind == TS_BLOCK_PIECES ? word : 0;
}

/* The index of the first word that is a pointer; the number of words if there is none. */
static size_t first_pointer(const void *payload, uint64_t bytes)
{
    size_t words = bytes / sizeof(uint64_t), first = 0;

    if (bytes > EVER_SEARCHED || (bytes > ALWAYS_SEARCHED && !pointer_at(payload, 0)))
        return words;
    while (first < words && !pointer_at(payload, first))
        first++;
    return first;
}

bool ts_tables_exist(void)
{
    return table_count;
}

bool ts_tables_would_find(const void *payload, uint64_t bytes)
{
    return first_pointer(payload, bytes) < bytes / sizeof(uint64_t);
}

bool ts_tables_upload(struct ts_block *block, struct ts_span to, const void *payload,
                      const struct ts_table **found)
{
    size_t words = to.bytes / sizeof(uint64_t), first = first_pointer(payload, to.bytes);

    *found = NULL;
    ts_tables_forget(block, to);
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
    table_count++;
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
            table_count--;
        } else {
            link = &table->next;
        }
    }
}
