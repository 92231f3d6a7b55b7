#include "policy/history.h"

#include <stdlib.h>
#include <utlist.h>

#define DEAD_KEPT_LONG TS_HORIZON
#define DEAD_KEPT_SHORT (TS_HORIZON / 8)

static struct ts_tensor **slot(const struct ts_history *history, uint64_t serial)
{
    return &history->by_serial[serial % DEAD_KEPT_LONG];
}

static void forget_oldest(struct ts_history *history)
{
    struct ts_tensor *tensor = history->dead;

    DL_DELETE(history->dead, tensor);
    history->dead_count--;
    if (*slot(history, tensor->serial) == tensor)
        *slot(history, tensor->serial) = NULL;
    ts_visits_clear(&tensor->visits);
    free(tensor);
}

bool ts_history_init(struct ts_history *history)
{
    *history = (struct ts_history){
        .by_serial = calloc(DEAD_KEPT_LONG, sizeof(struct ts_tensor *)),
        .moments = calloc(TS_HORIZON, sizeof(struct ts_moment)),
    };
    if (history->by_serial && history->moments)
        return true;
    ts_history_destroy(history);
    return false;
}

void ts_history_destroy(struct ts_history *history)
{
    while (history->living)
        ts_history_bury(history, history->living);
    while (history->dead)
        forget_oldest(history);
    free(history->by_serial);
    free(history->moments);
}

struct ts_tensor *ts_history_birth(struct ts_history *history, uint64_t address, uint64_t bytes)
{
    struct ts_tensor *tensor = malloc(sizeof *tensor);

    if (!tensor)
        return NULL;
    *tensor = (struct ts_tensor){.address = address, .bytes = bytes, .serial = ++history->births};
    *slot(history, tensor->serial) = tensor;
    ts_history_adopt(history, tensor);
    return tensor;
}

void ts_history_adopt(struct ts_history *history, struct ts_tensor *tensor)
{
    tensor->born = history->now + 1;
    ts_visits_add(&tensor->visits, tensor->born);
    DL_APPEND(history->living, tensor);
    history->live_bytes += tensor->bytes;
}

void ts_history_death(struct ts_history *history, struct ts_tensor *tensor)
{
    tensor->died = history->now + 1;
    history->live_bytes -= tensor->bytes;
}

void ts_history_bury(struct ts_history *history, struct ts_tensor *tensor)
{
    DL_DELETE(history->living, tensor);
    if (!tensor->died)
        ts_history_death(history, tensor);
    if (!tensor->serial) {
        ts_visits_clear(&tensor->visits);
        return;
    }
    DL_APPEND(history->dead, tensor);
    if (++history->dead_count > (history->keep_long ? DEAD_KEPT_LONG : DEAD_KEPT_SHORT))
        forget_oldest(history);
}

const struct ts_tensor *ts_history_tensor(const struct ts_history *history, uint64_t serial)
{
    const struct ts_tensor *tensor = *slot(history, serial);

    return tensor && tensor->serial == serial ? tensor : NULL;
}
