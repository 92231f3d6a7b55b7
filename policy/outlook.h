/* How full HBM will be over the coming period, in buckets of ticks from the forecast's cursor. */
#ifndef TS_POLICY_OUTLOOK_H
#define TS_POLICY_OUTLOOK_H

#include "policy/forecast.h"

#define TS_BUCKETS 1024
/* Idle gaps are graded by length in half octaves; grade 0 is a whole period or more. */
#define TS_GRADES 16

struct ts_outlook {
    uint64_t start, width, lag;
    unsigned count; /* 0 without a forecast */
    /* The most that will need a home within each bucket. */
    int64_t demand[TS_BUCKETS];
    /* The bytes that will have gone idle by each bucket, for a gap of that grade or a longer one.
     */
    int64_t supply[TS_GRADES][TS_BUCKETS];

    /* Kept by the ledger, by the bucket in which the bytes are due; `count` stands for later. */
    int64_t away[TS_BUCKETS + 1];  /* outside HBM, or chosen to leave it */
    int64_t early[TS_BUCKETS + 1]; /* brought back ahead of their use */
    int64_t in_place;              /* mapped to a slow tier, and so never due */
    uint64_t changes;
};

/* Takes the last period as the next, and clears `away` and `early`. Demand is capped at
 * `allocated`, so no mistaken forecast can pin more host memory than the allocations could ever
 * need. */
void ts_outlook_rebuild(struct ts_outlook *outlook, const struct ts_forecast *forecast,
                        const struct ts_history *history, uint64_t allocated);

static inline unsigned ts_outlook_bucket(const struct ts_outlook *outlook, uint64_t tick)
{
    if (!outlook->count || tick <= outlook->start)
        return 0;
    uint64_t bucket = (tick - outlook->start) / outlook->width;
    return bucket < outlook->count ? (unsigned)bucket : outlook->count;
}

/* Whether memory that is idle from the cursor until `due` should spend that time outside HBM: it
 * spans a moment that would hold more than `room`, even after evicting what will go idle for longer
 * before then. Gaps of about the same length are waited for too, as a later one covers more of the
 * future, but not for a moment within `lead` ticks: the link needs time. */
bool ts_outlook_wants_gap(const struct ts_outlook *outlook, uint64_t cursor, uint64_t due,
                          uint64_t room, uint64_t lead);

/* The most that HBM will hold from the cursor until `due`. */
int64_t ts_outlook_peak(const struct ts_outlook *outlook, uint64_t cursor, uint64_t due);

#endif
