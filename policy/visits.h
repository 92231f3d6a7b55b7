/* When something was used. Time is counted in ticks: launches that name paged memory. */
#ifndef TS_POLICY_VISITS_H
#define TS_POLICY_VISITS_H

#include <stdbool.h>
#include <stdint.h>

/* Memory stays mapped for this many ticks after a launch names it, and keeps its data for as many
 * after its tensor's death: kernels also reach memory through pointers that they were not given. */
#define TS_WINDOW 8
/* How many ticks the past is remembered for, and so the longest period that can be found. */
#define TS_HORIZON (1u << 18)

/* A run of uses, each within the window of the one before. Nothing can move during one. */
struct ts_visit_span {
    uint64_t first, last;
};

/* In order of time. All zeros is an empty list. */
struct ts_visits {
    uint32_t count, capacity;
    struct ts_visit_span *grown; /* NULL while `few` is enough */
    struct ts_visit_span few[2];
};

static inline const struct ts_visit_span *ts_visits_all(const struct ts_visits *visits)
{
    return visits->grown ? visits->grown : visits->few;
}

/* There must be one, as there is for every tensor. */
static inline const struct ts_visit_span *ts_visits_latest(const struct ts_visits *visits)
{
    return ts_visits_all(visits) + visits->count - 1;
}

/* Returns whether this use began a visit. Short of memory, it forgets the oldest ones. */
bool ts_visits_add(struct ts_visits *visits, uint64_t tick);

/* The index of the first visit that begins after `tick`, or `count` if none does. */
uint32_t ts_visits_after(const struct ts_visits *visits, uint64_t tick);

void ts_visits_clear(struct ts_visits *visits);

#endif
