#include "policy/visits.h"

#include <stdlib.h>
#include <string.h>

#define FEW (sizeof(((struct ts_visits *)0)->few) / sizeof(struct ts_visit_span))

static struct ts_visit_span *spans(struct ts_visits *visits)
{
    return visits->grown ? visits->grown : visits->few;
}

static bool grow(struct ts_visits *visits)
{
    uint32_t capacity = visits->count * 2 + FEW;
    struct ts_visit_span *grown = realloc(visits->grown, capacity * sizeof *grown);

    if (!grown)
        return false;
    if (!visits->grown)
        memcpy(grown, visits->few, sizeof visits->few);
    visits->grown = grown;
    visits->capacity = capacity;
    return true;
}

static void make_room(struct ts_visits *visits, uint64_t tick)
{
    uint32_t half = visits->count / 2;
    bool half_is_forgotten = spans(visits)[half - 1].last + TS_HORIZON < tick;

    if (half_is_forgotten || !grow(visits)) {
        visits->count -= half;
        memmove(spans(visits), spans(visits) + half, visits->count * sizeof *spans(visits));
    }
}

bool ts_visits_add(struct ts_visits *visits, uint64_t tick)
{
    if (visits->count) {
        struct ts_visit_span *latest = &spans(visits)[visits->count - 1];

        if (tick <= latest->last + TS_WINDOW) {
            latest->last = tick > latest->last ? tick : latest->last;
            return false;
        }
    }
    if (visits->count == (visits->grown ? visits->capacity : FEW))
        make_room(visits, tick);
    spans(visits)[visits->count++] = (struct ts_visit_span){tick, tick};
    return true;
}

uint32_t ts_visits_after(const struct ts_visits *visits, uint64_t tick)
{
    const struct ts_visit_span *all = ts_visits_all(visits);
    uint32_t low = 0, high = visits->count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (all[middle].first > tick)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void ts_visits_clear(struct ts_visits *visits)
{
    free(visits->grown);
    *visits = (struct ts_visits){0};
}
