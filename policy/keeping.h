/* Learns for which pieces it pays to keep the stored copy after a load.
 *
 * A trial hashes a piece as it leaves HBM, keeps its copy when it comes back, and hashes it again
 * at its next eviction. The caller serialises all calls. */
#ifndef TS_POLICY_KEEPING_H
#define TS_POLICY_KEEPING_H

#include <stdbool.h>
#include <stdint.h>

/* The last two are misses. */
enum ts_trial {
    TS_TRIAL_HIT, /* nothing had to be written */
    TS_TRIAL_CHANGED,
    TS_TRIAL_UNDECIDED /* the copy was given up unused, or there was no hash */
};

/* Of one piece. Starts as all zeros. */
struct ts_keeping_record {
    bool has_left, has_hit;
    bool has_changed; /* since its last hit */
    uint8_t misses;   /* in a row */
    uint8_t pause;    /* evictions before its next trial */
};

/* Of one device. Starts as all zeros. */
struct ts_keeping {
    int score;         /* recent hits less misses */
    unsigned refusals; /* of pieces that have not proved themselves */
    uint64_t overflow; /* the most by which live memory has exceeded HBM */
};

/* For a piece that is being written back: whether its copy is to be kept after the next load. */
bool ts_keeping_tries(struct ts_keeping *keeping, struct ts_keeping_record *record);
void ts_keeping_note(struct ts_keeping *keeping, struct ts_keeping_record *record,
                     enum ts_trial trial);

/* Call at each eviction, with the bytes of the tensors that have not died. */
void ts_keeping_see_demand(struct ts_keeping *keeping, uint64_t live_bytes, uint64_t capacity);
/* Whether to have this much pinned, rather than give up a copy. */
bool ts_keeping_may_pin(const struct ts_keeping *keeping, uint64_t bytes);

#endif
