#include "policy/forecast.h"

#include "policy/amounts.h"

#include <utlist.h>

#define MAX_TOLERANCE 16
/* Earlier visits of one tensor that a search tries as the cursor. */
#define CANDIDATES 64
/* The weight of each older probe. */
#define PROBE_DECAY 0.85
#define SCORE_TO_TRUST 1.5
/* Up to one launch in a hundred has a stale pointer into a live tensor. Where no anchor is used, as
 * in a backward pass, a few of those would outvote the true lag. So matches earn pardons for
 * misses. After a real change the misses come in a row, with nothing between to confirm the cursor.
 */
#define MATCHES_PER_PARDON 4
#define TICKS_PER_PARDON 256
#define MAX_PARDONS 16
#define MAX_PARDONS_IN_A_ROW 2
/* A shorter lag is taken if it has this share of the score, and misses at most one part in this
 * many of the memory in use. */
#define NEARLY_AS_GOOD 0.9
#define NEGLIGIBLE_DIVISOR 64
#define MAX_SEARCH_PAUSE 32
#define CHATTER_DIVISOR 16
/* More ticks than a layer takes. After a checkpoint the cursor may lie many steps back, and by the
 * share alone the weights would be chatter then, which would leave nothing to correct it. */
#define LONGEST_CHATTER_GAP 512
#define BIRTHS_REMEMBERED 256
/* A use that is this little overdue is still expected. */
#define GRACE (TS_WINDOW / 2)

static uint64_t tolerance(uint64_t lag)
{
    return ts_min(lag / 4, MAX_TOLERANCE);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* The start of the visit nearest to `tick` among those that begin before `before`, or 0. */
static uint64_t nearest_visit(const struct ts_tensor *tensor, uint64_t tick, uint64_t before)
{
    const struct ts_visit_span *all = ts_visits_all(&tensor->visits);
    uint32_t next = ts_visits_after(&tensor->visits, tick);
    uint64_t earlier = next ? all[next - 1].first : 0;
    uint64_t later = next < tensor->visits.count ? all[next].first : before;

    return later < before && (!earlier || later - tick < tick - earlier) ? later : earlier;
}

static bool is_anchor(const struct ts_tensor *tensor, uint64_t tick, uint64_t lag)
{
    return tensor->born + lag <= tick;
}

static const struct ts_probe *probe(const struct ts_forecast *forecast, unsigned age)
{
    return &forecast->probes[(forecast->newest_probe - age) % TS_PROBES];
}

/* How well a lag explains the latest visits: each adds up to its weight, or takes it away. */
static double score(const struct ts_forecast *forecast, uint64_t lag)
{
    double sum = 0, weight = 1, limit = (double)tolerance(lag) + 1;

    for (unsigned age = 0; age < TS_PROBES; age++) {
        const struct ts_probe *seen = probe(forecast, age);

        if (!seen->tensor || !is_anchor(seen->tensor, seen->tick, lag))
            continue;
        uint64_t then = seen->tick - lag;
        double error = (double)distance(nearest_visit(seen->tensor, then, seen->tick), then);

        sum += weight * (error < limit ? 1 - error / limit : -1);
        weight *= PROBE_DECAY;
    }
    return sum;
}

static bool is_usable(uint64_t lag)
{
    return lag > TS_WINDOW && lag < TS_HORIZON;
}

static void confirm(struct ts_forecast *forecast, const struct ts_history *history, uint64_t lag)
{
    forecast->lag = lag;
    forecast->last_confirmed = history->now;
    forecast->pardons_in_a_row = 0;
}

static void align(struct ts_forecast *forecast, const struct ts_history *history, uint64_t lag)
{
    confirm(forecast, history, lag);
    forecast->last_match = history->now;
    if (lag)
        forecast->birth_lag = history->births - ts_history_at(history, history->now - lag)->births;
}

/* The lags that make an earlier visit of a probe's tensor its counterpart, shortest first. Returns
 * how many there are. */
static unsigned list_lags(const struct ts_probe *seen, uint64_t lags[CANDIDATES])
{
    if (!seen->tensor)
        return 0;

    const struct ts_visit_span *all = ts_visits_all(&seen->tensor->visits);
    uint32_t end = ts_visits_after(&seen->tensor->visits, seen->tick - 1);
    unsigned count = 0;

    for (uint32_t i = end; i > 0 && end - i < CANDIDATES; i--)
        if (is_usable(seen->tick - all[i - 1].first))
            lags[count++] = seen->tick - all[i - 1].first;
    return count;
}

static void try_lags(const struct ts_forecast *forecast, const struct ts_probe *seen,
                     uint64_t *best_lag, double *best_score)
{
    uint64_t lags[CANDIDATES];
    unsigned count = list_lags(seen, lags);

    for (unsigned i = 0; i < count; i++) {
        double points = score(forecast, lags[i]);

        /* Every multiple of the period scores about the same; the shortest is the freshest. */
        if (points > *best_score * 1.05) {
            *best_score = points;
            *best_lag = lags[i];
        }
    }
}

static void search(struct ts_forecast *forecast, const struct ts_history *history, unsigned probes)
{
    double present = forecast->lag ? score(forecast, forecast->lag) : 0;
    /* A jump voids every prediction, so a lag that is still mostly right stays. */
    double best_score = 2 * present > SCORE_TO_TRUST ? 2 * present : SCORE_TO_TRUST;
    uint64_t best_lag = present > -SCORE_TO_TRUST ? forecast->lag : 0;

    for (unsigned age = 0; age < probes; age++)
        try_lags(forecast, probe(forecast, age), &best_lag, &best_score);
    if (best_lag != forecast->lag) {
        align(forecast, history, best_lag);
        forecast->epoch++;
    }
}

void ts_forecast_search(struct ts_forecast *forecast, const struct ts_history *history)
{
    search(forecast, history, TS_WINDOW);
}

/* Whether nearly all the memory that the last period used also comes round within `lag`. The score
 * cannot tell: an inner loop explains the latest visits as well as the outer one does. */
static bool covers_all_uses(const struct ts_forecast *forecast, const struct ts_history *history,
                            uint64_t lag)
{
    const struct ts_tensor *tensor;
    uint64_t used = 0, missed = 0;

    DL_FOREACH (history->living, tensor) {
        const struct ts_visit_span *last = ts_visits_latest(&tensor->visits);
        uint64_t idle = ts_less(history->now, last->last);
        uint64_t gap = tensor->visits.count > 1 ? last->first - last[-1].last : 0;

        if (idle > forecast->lag)
            continue;
        used += tensor->bytes;
        missed += ts_max(idle, gap) > lag ? tensor->bytes : 0;
    }
    return missed <= used / NEGLIGIBLE_DIVISOR;
}

void ts_forecast_shorten(struct ts_forecast *forecast, const struct ts_history *history)
{
    uint64_t longest = forecast->lag * 3 / 4, lags[CANDIDATES];
    unsigned count = list_lags(probe(forecast, 0), lags);

    if (!longest || !count || !covers_all_uses(forecast, history, longest))
        return;

    double needed = NEARLY_AS_GOOD * score(forecast, forecast->lag);

    for (unsigned i = 0; i < count && lags[i] <= longest; i++) {
        double points = score(forecast, lags[i]);

        if (points >= SCORE_TO_TRUST && points >= needed &&
            covers_all_uses(forecast, history, lags[i])) {
            align(forecast, history, lags[i]);
            forecast->epoch++;
            return;
        }
    }
}

/* A program with no rhythm misses at every launch, and must not pay for a search each time. */
static void search_after_miss(struct ts_forecast *forecast, const struct ts_history *history)
{
    if (history->now < forecast->next_search)
        return;
    search(forecast, history, 1);
    forecast->next_search = history->now + 1 + forecast->search_pause / 4;
    if (forecast->search_pause / 4 < MAX_SEARCH_PAUSE)
        forecast->search_pause++;
}

void ts_forecast_birth(const struct ts_forecast *forecast, struct ts_tensor *tensor)
{
    tensor->twin = tensor->serial - forecast->birth_lag;
    tensor->twin_epoch = forecast->epoch;
}

void ts_forecast_rebirth(struct ts_forecast *forecast, const struct ts_history *history,
                         uint64_t due)
{
    if (!forecast->lag)
        return;
    if (distance(due, ts_forecast_cursor(forecast, history)) <= MAX_TOLERANCE)
        forecast->birthplace_score += forecast->birthplace_score < BIRTHS_REMEMBERED;
    else
        forecast->birthplace_score -= forecast->birthplace_score > -BIRTHS_REMEMBERED;
}

/* The lag at which `model` has a visit that matches the present one, or 0. */
static uint64_t matching_lag(const struct ts_forecast *forecast, const struct ts_history *history,
                             const struct ts_tensor *model)
{
    uint64_t cursor = ts_forecast_cursor(forecast, history);
    /* A stale pointer recurs with each layer, so any more leeway would let it shift the cursor by
     * whole layers. */
    uint64_t drift = (history->now - forecast->last_confirmed) / 8;
    uint64_t then = nearest_visit(model, cursor, history->now);
    bool matches = then && distance(then, cursor) <= tolerance(forecast->lag) + drift;

    return matches && is_usable(history->now - then) ? history->now - then : 0;
}

/* A workspace that every layer uses fits the period of one layer as well as that of the step, and
 * would outvote the tensors that tell them apart. */
static bool is_chatter(const struct ts_forecast *forecast, const struct ts_history *history,
                       const struct ts_tensor *tensor)
{
    uint64_t gap = history->now - ts_visits_latest(&tensor->visits)[-1].last;

    return gap < ts_min(forecast->lag / CHATTER_DIVISOR, LONGEST_CHATTER_GAP);
}

/* One stale pointer may stay on the stack for a whole pass, and must not use up all pardons. */
static bool is_suspect(const struct ts_forecast *forecast, const struct ts_history *history,
                       const struct ts_tensor *tensor)
{
    return tensor->pardoned_at && history->now < tensor->pardoned_at + forecast->lag;
}

/* Chatter and suspects count only once all other anchors have fallen silent. */
static bool has_a_say(const struct ts_forecast *forecast, const struct ts_history *history,
                      const struct ts_tensor *tensor)
{
    return history->now >= forecast->last_match + forecast->lag ||
           !(is_chatter(forecast, history, tensor) || is_suspect(forecast, history, tensor));
}

static void note_match(struct ts_forecast *forecast, const struct ts_history *history, uint64_t lag)
{
    uint64_t most_pardons = ts_min(lag / TICKS_PER_PARDON, MAX_PARDONS);

    align(forecast, history, lag);
    forecast->search_pause /= 2;
    forecast->credit = ts_min(forecast->credit + 1, most_pardons * MATCHES_PER_PARDON);
}

static void note_miss(struct ts_forecast *forecast, const struct ts_history *history,
                      struct ts_tensor *tensor)
{
    /* One pardon covers all the pointers of a launch. */
    if (forecast->pardoned_at == history->now)
        return;
    if (forecast->credit < MATCHES_PER_PARDON ||
        forecast->pardons_in_a_row == MAX_PARDONS_IN_A_ROW) {
        forecast->credit = 0;
        search_after_miss(forecast, history);
        return;
    }
    forecast->credit -= MATCHES_PER_PARDON;
    forecast->pardons_in_a_row++;
    forecast->pardoned_at = tensor->pardoned_at = history->now;
}

void ts_forecast_visit(struct ts_forecast *forecast, const struct ts_history *history,
                       struct ts_tensor *tensor, bool follow)
{
    uint64_t lag = 0;

    if (follow && forecast->lag) {
        const struct ts_tensor *model = ts_forecast_model(forecast, history, tensor);

        lag = matching_lag(forecast, history, model);
        if (model != tensor || !has_a_say(forecast, history, tensor)) {
            /* Twins carry the cursor through stretches without anchors, such as a backward pass.
             * One may be mistaken, so it gets only a nudge, and no say in who is whose twin. */
            if (lag && distance(lag, forecast->lag) <= GRACE)
                confirm(forecast, history, lag);
            return;
        }
    }
    forecast->newest_probe++;
    forecast->probes[forecast->newest_probe % TS_PROBES] = (struct ts_probe){tensor, history->now};
    if (lag)
        note_match(forecast, history, lag);
    else if (follow)
        note_miss(forecast, history, tensor);
}

void ts_forecast_forget(struct ts_forecast *forecast, const struct ts_tensor *tensor)
{
    if (tensor->visits.count < 2)
        return;
    for (unsigned i = 0; i < TS_PROBES; i++)
        if (forecast->probes[i].tensor == tensor)
            forecast->probes[i].tensor = NULL;
}

const struct ts_tensor *ts_forecast_model(const struct ts_forecast *forecast,
                                          const struct ts_history *history,
                                          const struct ts_tensor *tensor)
{
    if (!tensor->serial || is_anchor(tensor, history->now, forecast->lag))
        return tensor;

    uint64_t serial =
        tensor->twin_epoch == forecast->epoch ? tensor->twin : tensor->serial - forecast->birth_lag;
    const struct ts_tensor *twin = ts_history_tensor(history, serial);

    /* One that has outlived its twin, or whose twin lives on, is no repeat of it. Optimizer state
     * in a job's second step is such a tensor, and is next used where it was born. */
    return twin && twin->died + TS_WINDOW > ts_forecast_cursor(forecast, history) && twin->died
               ? twin
               : tensor;
}

uint64_t ts_forecast_due(const struct ts_forecast *forecast, const struct ts_history *history,
                         const struct ts_tensor *tensor)
{
    const struct ts_tensor *model = ts_forecast_model(forecast, history, tensor);
    uint64_t cursor = ts_forecast_cursor(forecast, history);
    uint64_t idle = history->now + 1 - ts_visits_latest(&tensor->visits)->last;

    /* Just born or dying, or too young to have shown that it is here to stay. */
    if (idle <= TS_WINDOW || (model == tensor && tensor->born + forecast->lag / 8 > history->now))
        return cursor + idle;

    uint32_t next = ts_visits_after(&model->visits, ts_less(cursor, GRACE));

    if (next < model->visits.count)
        return ts_visits_all(&model->visits)[next].first;
    return model == tensor ? TS_NEVER : cursor + idle;
}
