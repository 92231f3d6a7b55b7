/* An intrusive pairing heap, smallest key first. It never allocates, so no queue operation of the
 * ledger can fail. */
#ifndef TS_POLICY_HEAP_H
#define TS_POLICY_HEAP_H

#include <stdint.h>

struct ts_heap_node {
    uint64_t key;
    struct ts_heap_node *child, *sibling;
    struct ts_heap_node *previous; /* the left sibling, or the parent of a first child */
};

struct ts_heap {
    struct ts_heap_node *top;
};

void ts_heap_insert(struct ts_heap *heap, struct ts_heap_node *node, uint64_t key);
void ts_heap_remove(struct ts_heap *heap, struct ts_heap_node *node);

#endif
