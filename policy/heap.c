#include "policy/heap.h"

#include <stddef.h>

/* Joins two trees, either of which may be missing. The result's own links are left stale. */
static struct ts_heap_node *meld(struct ts_heap_node *a, struct ts_heap_node *b)
{
    if (!a || !b)
        return a ? a : b;

    struct ts_heap_node *parent = b->key < a->key ? b : a;
    struct ts_heap_node *child = parent == a ? b : a;

    child->sibling = parent->child;
    if (child->sibling)
        child->sibling->previous = child;
    child->previous = parent;
    parent->child = child;
    return parent;
}

/* Pairs from the left, then folds from the right: the order that keeps removal logarithmic. */
static struct ts_heap_node *meld_siblings(struct ts_heap_node *first)
{
    struct ts_heap_node *pairs = NULL, *tree = NULL;

    while (first) {
        struct ts_heap_node *second = first->sibling;
        struct ts_heap_node *rest = second ? second->sibling : NULL;
        struct ts_heap_node *pair = meld(first, second);

        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    while (pairs) {
        struct ts_heap_node *rest = pairs->sibling;

        tree = meld(tree, pairs);
        pairs = rest;
    }
    return tree;
}

void ts_heap_insert(struct ts_heap *heap, struct ts_heap_node *node, uint64_t key)
{
    *node = (struct ts_heap_node){.key = key};
    heap->top = meld(heap->top, node);
}

void ts_heap_remove(struct ts_heap *heap, struct ts_heap_node *node)
{
    struct ts_heap_node *children = meld_siblings(node->child);

    if (node == heap->top) {
        heap->top = children;
        return;
    }
    if (node->previous->child == node)
        node->previous->child = node->sibling;
    else
        node->previous->sibling = node->sibling;
    if (node->sibling)
        node->sibling->previous = node->previous;
    heap->top = meld(heap->top, children);
}
