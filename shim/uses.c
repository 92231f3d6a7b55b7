#include "shim/uses.h"

#include "shim/registry.h"
#include "shim/tables.h"

struct visitor {
    ts_use_fn *visit;
    void *argument;
};

static struct ts_block *visit_use(struct visitor visitor, struct ts_span use)
{
    struct ts_block *block = ts_registry_find(use.address);

    if (block)
        visitor.visit(visitor.argument, block, use);
    return block;
}

static void visit_targets(struct visitor visitor, const struct ts_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        visit_use(visitor, (struct ts_span){table->targets[i], 0});
}

static void visit_argument(struct visitor visitor, struct ts_span argument)
{
    for (size_t i = 0; i < ts_word_count(argument); i++) {
        uint64_t word = ts_word_at(argument, i);
        const struct ts_block *block = visit_use(visitor, (struct ts_span){word, 0});

        for (const struct ts_table *table = block ? block->tables : NULL; table;
             table = table->next)
            if (word - table->span.address < table->span.bytes)
                visit_targets(visitor, table);
    }
}

static struct ts_block *visit_range(struct visitor visitor, struct ts_span range)
{
    return range.bytes ? visit_use(visitor, range) : NULL;
}

bool ts_is_upload(const struct ts_copy *copy)
{
    return copy->from_tier == TS_TIER_CPU && copy->to_tier != TS_TIER_CPU && copy->from.address &&
           copy->from.bytes == copy->bytes && !ts_registry_find(copy->from.address);
}

bool ts_uploads_pointers(const struct ts_work *work)
{
    for (size_t i = 0; i < work->copy_count; i++) {
        const struct ts_copy *copy = &work->copies[i];

        if (ts_is_upload(copy) &&
            ts_tables_would_find((const void *)(uintptr_t)copy->from.address, copy->bytes))
            return true;
    }
    return false;
}

static bool visit_copy(struct visitor visitor, const struct ts_copy *copy)
{
    visit_range(visitor, copy->from);

    struct ts_block *target = visit_range(visitor, copy->to);
    const struct ts_table *table;

    if (!target || !ts_is_upload(copy))
        return true;
    if (!ts_tables_upload(target, (struct ts_span){copy->to.address, copy->bytes},
                          (const void *)(uintptr_t)copy->from.address, &table))
        return false;
    if (table)
        visit_targets(visitor, table);
    return true;
}

bool ts_uses_visit(const struct ts_work *work, ts_use_fn *visit, void *argument)
{
    struct visitor visitor = {visit, argument};
    bool complete = true;

    for (size_t i = 0; i < work->argument_count; i++)
        visit_argument(visitor, work->arguments[i]);
    for (size_t i = 0; i < work->copy_count; i++)
        complete &= visit_copy(visitor, &work->copies[i]);
    for (size_t i = 0; i < work->touched_count; i++)
        visit_range(visitor, work->touched[i]);
    return complete;
}
