/* Finds a job's rhythm, and predicts each tensor's next use from it.
 *
 * The forecast is a cursor into the past: the tick, `lag` ticks ago, that the present resembles.
 * What followed it is expected to follow now, so predictions are ticks between the cursor and the
 * present, and fall due when the cursor reaches them.
 *
 * A tensor older than the cursor is an anchor: it predicts itself, and its visits keep the cursor
 * in step however the kernels between them change. A younger one is predicted by its twin, the
 * tensor that was born at the same place one period earlier. Addresses and sizes play no part. */
#ifndef TS_POLICY_FORECAST_H
#define TS_POLICY_FORECAST_H

#include "policy/history.h"

/* Later than any prediction. */
#define TS_NEVER (UINT64_C(1) << 62)
#define TS_PROBES 64

struct ts_forecast {
    uint64_t lag;   /* 0 without a forecast */
    uint64_t epoch; /* changes when the cursor jumps, which voids all predictions */
    uint64_t birth_lag;
    int birthplace_score;    /* recent births that came where they were due, less the others */
    uint64_t last_match;     /* of an anchor */
    uint64_t last_confirmed; /* by any tensor */
    uint64_t credit;         /* matches that have not been spent on pardons */
    uint64_t pardoned_at;
    unsigned pardons_in_a_row;
    uint64_t next_search, search_pause;
    /* The latest visits that could be an anchor's: what a guess at the lag has to explain. */
    struct ts_probe {
        const struct ts_tensor *tensor;
        uint64_t tick;
    } probes[TS_PROBES];
    unsigned newest_probe;
};

static inline uint64_t ts_forecast_cursor(const struct ts_forecast *forecast,
                                          const struct ts_history *history)
{
    return history->now - forecast->lag;
}

void ts_forecast_birth(const struct ts_forecast *forecast, struct ts_tensor *tensor);
/* A tensor is born in dead memory, whose next birth was predicted for `due`. */
void ts_forecast_rebirth(struct ts_forecast *forecast, const struct ts_history *history,
                         uint64_t due);

/* False while sizes change from step to step, so that the allocator uses other addresses in each.
 */
static inline bool ts_forecast_knows_birthplaces(const struct ts_forecast *forecast)
{
    return forecast->birthplace_score >= 0;
}

/* A visit of `tensor` began at this tick. The cursor moves only if `follow` is set. */
void ts_forecast_visit(struct ts_forecast *forecast, const struct ts_history *history,
                       struct ts_tensor *tensor, bool follow);
/* Call before a tensor is buried. */
void ts_forecast_forget(struct ts_forecast *forecast, const struct ts_tensor *tensor);

/* Looks for a better lag than the present one, or for a first. */
void ts_forecast_search(struct ts_forecast *forecast, const struct ts_history *history);

/* Any multiple of the period predicts as well as the period, so the forecast may have settled on
 * one. This goes back to the period, at the cost of a look at every tensor. */
void ts_forecast_shorten(struct ts_forecast *forecast, const struct ts_history *history);

/* The tensor whose past stands for this one's future. These need a forecast. */
const struct ts_tensor *ts_forecast_model(const struct ts_forecast *forecast,
                                          const struct ts_history *history,
                                          const struct ts_tensor *tensor);
/* The next use or the death; TS_NEVER for a tensor that has been idle for a whole period. */
uint64_t ts_forecast_due(const struct ts_forecast *forecast, const struct ts_history *history,
                         const struct ts_tensor *tensor);

#endif
