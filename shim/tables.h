/* Arrays of pointers that the program uploaded. A kernel that is given such an array can reach
 * whatever it points at, for as long as it exists. Call with the lock held. */
#ifndef TS_SHIM_TABLES_H
#define TS_SHIM_TABLES_H

#include "shim/block.h"

struct ts_table {
    struct ts_span span; /* where it lies on the device */
    struct ts_table *next;
    size_t count;
    uint64_t targets[];
};

/* Looks for pointers to our blocks in `payload`, which is being copied to `to` in `block`. Sets
 * *table to what it found, which stays with the block, or to NULL. Returns false when out of
 * memory. */
bool ts_tables_upload(struct ts_block *block, struct ts_span to, const void *payload,
                      const struct ts_table **table);

bool ts_tables_would_find(const void *payload, uint64_t bytes);
bool ts_tables_exist(void);

/* Forgets the tables that lie wholly within the span. */
void ts_tables_forget(struct ts_block *block, struct ts_span span);

#endif
