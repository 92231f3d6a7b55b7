/* Running totals of records. Plain data: the caller serialises access. */
#ifndef TS_SHIM_RECORDER_COUNTERS_H
#define TS_SHIM_RECORDER_COUNTERS_H

#include "shim/trace_format.h"

struct ts_tally {
    uint64_t calls, bytes;
};

static inline void ts_tally_add(struct ts_tally *tally, uint64_t bytes)
{
    tally->calls++;
    tally->bytes += bytes;
}

/* Threads report changes in any order, so `now` can dip below zero for a moment. */
struct ts_gauge {
    int64_t now, peak;
};

static inline void ts_gauge_move(struct ts_gauge *gauge, int64_t change)
{
    gauge->now += change;
    if (gauge->now > gauge->peak)
        gauge->peak = gauge->now;
}

#define TS_MAX_RDMA_ROUTES 4

/* Each tally counts ranges. */
struct ts_rdma_counters {
    struct ts_tally prepared, registered;
    struct {
        const char *name; /* NULL past the last */
        struct ts_tally prepared;
    } routes[TS_MAX_RDMA_ROUTES];
    char why_not[400]; /* of the last range that is not registered */
};

struct ts_tier_counters {
    struct ts_tally allocations;   /* by first placement */
    struct ts_tally unchanged;     /* evictions to it that needed no copy */
    struct ts_tally written_ahead; /* moves to it that left the piece in HBM too */
    struct ts_gauge held, pinned;
    struct ts_rdma_counters rdma;
};

struct ts_device_counters {
    bool used;
    char vendor[16];
    char name[sizeof((struct ts_device_facts){0}).name];
    int ordinal, numa_node;
    uint64_t total_bytes, hbm_limit;
};

struct ts_counters {
    bool spilled; /* memory has left HBM, or was placed outside it */
    struct ts_tier_counters tiers[TS_TIER_COUNT];
    struct ts_tally copies[TS_TIER_COUNT][TS_TIER_COUNT]; /* [from][to] */
    struct ts_tally moves[TS_TIER_COUNT][TS_TIER_COUNT];
    struct ts_tally routes[TS_ROUTE_COUNT];
    struct ts_tally untiered[TS_ROUTE_COUNT]; /* of those, the vendor's; never the plain ones */
    struct ts_tally managed, frees, drops, in_place;
    uint64_t waits, waited_ns, longest_wait_ns;
    uint64_t launches, other_work; /* counted without records, and filled in with each snapshot */
    struct ts_device_counters devices[TS_MAX_DEVICES];

    const struct ts_rules *rules;
    struct ts_tally by_rule[]; /* one for each of `rules` */
};

/* `rules` must outlive the counters. Returns NULL when out of memory; release with free(). */
struct ts_counters *ts_counters_new(const struct ts_rules *rules);
/* Both must have been made for the same rules. */
void ts_counters_copy(struct ts_counters *to, const struct ts_counters *from);

void ts_counters_add(struct ts_counters *counters, const struct ts_trace_record *record);
/* As ts_record_rdma. */
void ts_counters_add_rdma(struct ts_rdma_counters *rdma, uint64_t bytes, bool is_registered,
                          const char *route, const char *why_not);

static inline bool ts_tier_is_rdma(enum ts_tier tier)
{
    return tier == TS_TIER_GDR || tier == TS_TIER_GDR_HOST;
}

static inline bool ts_tier_is_spill(enum ts_tier tier)
{
    return tier == TS_TIER_HOST || tier == TS_TIER_CXL || tier == TS_TIER_GDR_HOST;
}

#endif
