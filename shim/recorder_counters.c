#include "shim/recorder_counters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t size_for(const struct ts_rules *rules)
{
    return sizeof(struct ts_counters) + rules->count * sizeof(struct ts_tally);
}

struct ts_counters *ts_counters_new(const struct ts_rules *rules)
{
    struct ts_counters *counters = calloc(1, size_for(rules));

    if (counters)
        counters->rules = rules;
    return counters;
}

void ts_counters_copy(struct ts_counters *to, const struct ts_counters *from)
{
    memcpy(to, from, size_for(from->rules));
}

static void tally(struct ts_tally *tally, const struct ts_trace_record *record)
{
    ts_tally_add(tally, record->span.bytes);
}

/* The user's file and the system's may each have a rule of one name, so identity goes first. */
static struct ts_tally *find_rule(struct ts_counters *counters, const char *name)
{
    struct ts_tally *namesake = NULL;

    for (size_t i = 0; name && i < counters->rules->count; i++) {
        const char *candidate = counters->rules->rule[i].name;

        if (candidate == name)
            return &counters->by_rule[i];
        if (!namesake && strcmp(candidate, name) == 0)
            namesake = &counters->by_rule[i];
    }
    return namesake;
}

static void add_allocation(struct ts_counters *counters, const struct ts_trace_record *record)
{
    struct ts_tally *rule = find_rule(counters, record->allocation.rule);

    tally(&counters->tiers[record->tier].allocations, record);
    tally(&counters->routes[record->allocation.route], record);
    if (record->allocation.managed)
        tally(&counters->managed, record);
    else if (record->allocation.route != TS_ROUTE_PLAIN)
        tally(&counters->untiered[record->allocation.route], record);
    if (rule)
        tally(rule, record);
    counters->spilled |= ts_tier_is_spill(record->tier);
}

static void add_device(struct ts_device_counters *device, const struct ts_trace_record *record)
{
    device->used = true;
    device->ordinal = record->device - record->facts.renumbered_by;
    snprintf(device->vendor, sizeof device->vendor, "%s", record->facts.vendor);
    snprintf(device->name, sizeof device->name, "%s", record->facts.name);
    device->numa_node = record->facts.numa_node;
    device->total_bytes = record->facts.total_bytes;
    device->hbm_limit = record->facts.hbm_limit;
}

void ts_counters_add(struct ts_counters *counters, const struct ts_trace_record *record)
{
    switch (record->type) {
    case TS_RECORD_DEVICE:
        add_device(&counters->devices[record->device], record);
        break;
    case TS_RECORD_ALLOCATION:
        add_allocation(counters, record);
        break;
    case TS_RECORD_FREE:
        tally(&counters->frees, record);
        break;
    case TS_RECORD_HELD:
        ts_gauge_move(&counters->tiers[record->tier].held, record->change);
        counters->spilled |= ts_tier_is_spill(record->tier) && record->change > 0;
        break;
    case TS_RECORD_PINNED:
        ts_gauge_move(&counters->tiers[record->tier].pinned, record->change);
        break;
    case TS_RECORD_COPY:
        tally(&counters->copies[record->from][record->to], record);
        break;
    case TS_RECORD_MOVE:
        tally(&counters->moves[record->from][record->to], record);
        counters->spilled |= ts_tier_is_spill(record->to);
        break;
    case TS_RECORD_UNCHANGED:
        tally(&counters->tiers[record->tier].unchanged, record);
        break;
    case TS_RECORD_STAYED:
        tally(&counters->tiers[record->tier].written_ahead, record);
        break;
    case TS_RECORD_DROP:
        tally(&counters->drops, record);
        break;
    case TS_RECORD_IN_PLACE:
        tally(&counters->in_place, record);
        counters->spilled = true;
        break;
    case TS_RECORD_WAIT:
        counters->waits++;
        counters->waited_ns += record->duration_ns;
        if (record->duration_ns > counters->longest_wait_ns)
            counters->longest_wait_ns = record->duration_ns;
        break;
    case TS_RECORD_START:
    case TS_RECORD_END:
    case TS_RECORD_WORK:
    case TS_RECORD_TENSOR:
    case TS_RECORD_SITE:
    case TS_RECORD_FINISHED:
    case TS_RECORD_SYNC:
    case TS_RECORD_BLOCK:
    case TS_RECORD_ROOM:
        break;
    }
}

void ts_counters_add_rdma(struct ts_rdma_counters *rdma, uint64_t bytes, bool is_registered,
                          const char *route, const char *why_not)
{
    ts_tally_add(&rdma->prepared, bytes);
    if (is_registered)
        ts_tally_add(&rdma->registered, bytes);
    else if (why_not)
        snprintf(rdma->why_not, sizeof rdma->why_not, "%s", why_not);
    for (size_t i = 0; route && i < TS_MAX_RDMA_ROUTES; i++) {
        if (!rdma->routes[i].name)
            rdma->routes[i].name = route;
        if (strcmp(rdma->routes[i].name, route) == 0) {
            ts_tally_add(&rdma->routes[i].prepared, bytes);
            break;
        }
    }
}
