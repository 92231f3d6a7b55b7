/* The program's own physical memory. Call with the lock held; mapping.h has what hooks call. */
#ifndef TS_SHIM_HANDLES_H
#define TS_SHIM_HANDLES_H

#include "shim/block.h"
#include "shim/mapping.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct ts_handle {
    uint64_t key; /* what the program was given: the driver's own, unless the block has pieces */
    unsigned references, mappings;
    bool is_busy;
    /* Accounts for the memory, and stands for one of its mappings while `is_block_mapped`. */
    struct ts_block *block;
    bool is_block_mapped;
    struct ts_recipe recipe;
    UT_hash_handle hh;
};

/* The handle, which no other thread can take until it is put back; or NULL. Unlocks. */
struct ts_handle *ts_handle_take(uint64_t key);
/* The same for what is mapped at `address`, with the block of that mapping. */
struct ts_handle *ts_handle_take_at(uint64_t address, struct ts_block **mapping);
/* Frees it, if it is neither referenced nor mapped. Unlocks. */
void ts_handle_put(struct ts_handle *handle);

bool ts_handle_is_ours(uint64_t key);

/* ts_handle_expose, for one that has been taken. Unlocks. */
enum ts_status ts_handle_driver_key(struct ts_handle *handle, uint64_t *key);

#endif
