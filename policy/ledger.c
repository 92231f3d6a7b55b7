#include "policy/ledger.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

static struct ts_unit *unit_at(struct ts_region *region, uint64_t address)
{
    return &region->units[(address - region->address) / TS_UNIT_BYTES];
}

static struct ts_unit *following(struct ts_unit *unit)
{
    struct ts_region *region = unit->region;

    if (unit + 1 < region->units + region->unit_count)
        return unit + 1;
    return region->after ? region->after->units : NULL;
}

/* Each visits what [start, start + size) touches, which begins in `first`. */
#define FOR_UNITS(unit, first, start, size)               \
    for (struct ts_unit * (unit) = unit_at(first, start); \
         (unit) && (unit)->address < (start) + (size); (unit) = following(unit))
#define FOR_REGIONS(part, first, start, size)                                               \
    for (struct ts_region * (part) = (first); (part) && (part)->address < (start) + (size); \
         (part) = (part)->after)

/* How much of a range lies in `first` and the regions joined after it. */
static uint64_t reach(struct ts_region *first, uint64_t address, uint64_t bytes)
{
    const struct ts_region *last = first;

    while (last->after && last->after->address - address < bytes)
        last = last->after;

    uint64_t rest = last->address + last->bytes - address;

    return bytes < rest ? bytes : rest;
}

static bool overlaps(const struct ts_tensor *tensor, uint64_t address, uint64_t bytes)
{
    return tensor->address < address + bytes && address < tensor->address + tensor->bytes;
}

static struct ts_tensor *tensor_in(const struct ts_unit *unit, uint64_t address, uint64_t bytes)
{
    struct ts_tensor *tensor = NULL;

    while ((tensor = ts_unit_next_tensor(unit, tensor)) && !overlaps(tensor, address, bytes))
        continue;
    return tensor;
}

/* Files a unit that something has just happened to. All work submitted so far may touch it, and
 * whatever was planned for it no longer holds. */
static void file_afresh(struct ts_queues *queues, struct ts_unit *unit)
{
    unit->stamp = queues->submissions;
    unit->last_active = queues->history.now;
    unit->leaving = unit->early = false;
    /* Filing puts it at the end of the window's list, which must stay in order. */
    if (unit->recent)
        unit->last_use = queues->history.now;
    ts_unit_file(queues, unit);
}

/* Call around a change of tenants. Within the window tenants decide nothing, and the unit keeps its
 * place in the list. */
static void before_tenants_change(struct ts_queues *queues, struct ts_unit *unit)
{
    if (!unit->recent)
        ts_unit_unfile(queues, unit);
}

static void after_tenants_change(struct ts_queues *queues, struct ts_unit *unit)
{
    if (!unit->recent)
        file_afresh(queues, unit);
}

static void begin_window(struct ts_queues *queues, struct ts_unit *unit)
{
    ts_unit_unfile(queues, unit);
    unit->recent = true;
    file_afresh(queues, unit);
}

bool ts_ledger_init(struct ts_ledger *ledger)
{
    memset(ledger, 0, sizeof *ledger);
    return ts_history_init(&ledger->queues.history);
}

void ts_ledger_destroy(struct ts_ledger *ledger)
{
    while (ledger->regions)
        ts_ledger_remove(ledger, ledger->regions);
    ts_outlook_destroy(&ledger->queues.outlook);
    ts_history_destroy(&ledger->queues.history);
}

/* ---- Tensors ---- */

static void move_in(struct ts_ledger *ledger, struct ts_region *region, struct ts_tensor *tensor)
{
    tensor->region = region;
    FOR_REGIONS (part, region, tensor->address, tensor->bytes)
        part->living++;
    FOR_UNITS (unit, region, tensor->address, tensor->bytes) {
        if (unit->queue == TS_QUEUE_DEAD || unit->queue == TS_QUEUE_DROPPED)
            ts_forecast_rebirth(&ledger->queues.forecast, &ledger->queues.history, unit->due);
        before_tenants_change(&ledger->queues, unit);
        if (tensor->address < unit->address)
            unit->spanning = tensor;
        else
            LL_PREPEND2(unit->starting, tensor, next_in_unit);
        ts_visits_add(&unit->births, tensor->born);
        if (tensor != &region->whole)
            unit->advice = TS_ADVICE_NONE;
        after_tenants_change(&ledger->queues, unit);
    }
}

static void forget_newborn(struct ts_ledger *ledger, const struct ts_tensor *tensor)
{
    for (unsigned i = 0; i < TS_WINDOW; i++)
        if (ledger->newborn[i] == tensor)
            ledger->newborn[i] = NULL;
}

static void move_out(struct ts_ledger *ledger, struct ts_tensor *tensor)
{
    if (tensor->died)
        DL_DELETE2(ledger->dying, tensor, prev_dying, next_dying);
    else
        FOR_REGIONS (part, tensor->region, tensor->address, tensor->bytes)
            part->living--;
    FOR_UNITS (unit, tensor->region, tensor->address, tensor->bytes) {
        before_tenants_change(&ledger->queues, unit);
        if (unit->spanning == tensor)
            unit->spanning = NULL;
        else
            LL_DELETE2(unit->starting, tensor, next_in_unit);
        after_tenants_change(&ledger->queues, unit);
    }
    forget_newborn(ledger, tensor);
    ts_forecast_forget(&ledger->queues.forecast, tensor);
    ts_history_bury(&ledger->queues.history, tensor);
}

static void move_all_out(struct ts_ledger *ledger, struct ts_region *region)
{
    if (region->units[0].spanning)
        move_out(ledger, region->units[0].spanning);
    FOR_UNITS (unit, region, region->address, region->bytes)
        while (unit->starting)
            move_out(ledger, unit->starting);
}

const struct ts_tensor *ts_ledger_tensor_at(struct ts_region *region, uint64_t address)
{
    return tensor_in(unit_at(region, address), address, 1);
}

static bool give_up_on(struct ts_ledger *ledger, struct ts_region *region)
{
    ts_ledger_set_opaque(ledger, region, true);
    return false;
}

bool ts_ledger_birth(struct ts_ledger *ledger, struct ts_region *region, uint64_t address,
                     uint64_t bytes)
{
    struct ts_tensor *tensor;

    if (region->opaque)
        return true;
    if (!bytes || reach(region, address, bytes) < bytes)
        return give_up_on(ledger, region);
    FOR_UNITS (unit, region, address, bytes) {
        if (unit->where == TS_NOWHERE)
            ts_ledger_note_allocation(ledger);
        while ((tensor = tensor_in(unit, address, bytes))) {
            if (!tensor->died)
                return give_up_on(ledger, region);
            /* The rest of the dying tensor's space has not seen its window out. */
            FOR_UNITS (vacated, tensor->region, tensor->address, tensor->bytes)
                if (vacated->where != TS_NOWHERE && (vacated->address + vacated->bytes <= address ||
                                                     vacated->address >= address + bytes))
                    begin_window(&ledger->queues, vacated);
            move_out(ledger, tensor);
        }
    }
    if (!(tensor = ts_history_birth(&ledger->queues.history, address, bytes)))
        return give_up_on(ledger, region);
    ts_forecast_birth(&ledger->queues.forecast, tensor);
    move_in(ledger, region, tensor);
    ledger->newborn[tensor->serial % TS_WINDOW] = tensor;
    return true;
}

bool ts_ledger_death(struct ts_ledger *ledger, struct ts_region *region, uint64_t address,
                     uint64_t bytes)
{
    if (region->opaque)
        return true;

    struct ts_tensor *tensor = tensor_in(unit_at(region, address), address, 1);

    if (!tensor || tensor->died || tensor->address != address || tensor->bytes != bytes)
        return give_up_on(ledger, region);
    ts_history_death(&ledger->queues.history, tensor);
    ts_visits_add(&tensor->visits, tensor->died);
    ledger->deaths++;
    FOR_REGIONS (part, region, address, bytes) {
        part->living--;
        part->last_death = ledger->deaths;
    }
    DL_APPEND2(ledger->dying, tensor, prev_dying, next_dying);
    forget_newborn(ledger, tensor);
    FOR_UNITS (unit, region, address, bytes) {
        before_tenants_change(&ledger->queues, unit);
        after_tenants_change(&ledger->queues, unit);
    }
    return true;
}

static void end_window(struct ts_ledger *ledger, struct ts_unit *unit)
{
    ts_unit_unfile(&ledger->queues, unit);
    unit->recent = false;
    unit->stamp = ledger->queues.submissions;
    ts_unit_file(&ledger->queues, unit);
}

void ts_ledger_note_allocation(struct ts_ledger *ledger)
{
    ledger->deaths_before_allocation = ledger->deaths;
}

void ts_ledger_flush(struct ts_ledger *ledger)
{
    struct ts_region *region;

    DL_FOREACH (ledger->regions, region) {
        if (region->living || region->anchors ||
            region->last_death > ledger->deaths_before_allocation)
            continue;
        move_all_out(ledger, region);
        FOR_UNITS (unit, region, region->address, region->bytes)
            if (unit->recent && !unit->holds)
                end_window(ledger, unit);
    }
}

/* ---- Regions ---- */

struct ts_region *ts_ledger_add(struct ts_ledger *ledger, uint64_t address, uint64_t bytes)
{
    size_t count = (bytes + TS_UNIT_BYTES - 1) / TS_UNIT_BYTES;
    struct ts_region *region = calloc(1, sizeof *region + count * sizeof region->units[0]);

    if (!region)
        return NULL;
    region->address = address;
    region->bytes = bytes;
    region->unit_count = count;
    region->kept = true;
    for (size_t i = 0; i < count; i++) {
        struct ts_unit *unit = &region->units[i];

        unit->address = address + i * TS_UNIT_BYTES;
        unit->bytes = i + 1 < count ? TS_UNIT_BYTES : bytes - i * TS_UNIT_BYTES;
        unit->region = region;
        unit->lot = ts_streaming_lot(ledger->units_made++);
        unit->holds = 1;
        file_afresh(&ledger->queues, unit);
    }
    DL_APPEND(ledger->regions, region);
    ledger->allocated_bytes += bytes;
    ts_ledger_note_allocation(ledger);
    return region;
}

void ts_ledger_join(struct ts_region *before, struct ts_region *after)
{
    before->after = after;
    after->before = before;
}

static void isolate(struct ts_ledger *ledger, struct ts_region *region)
{
    move_all_out(ledger, region);
    if (region->before)
        region->before->after = NULL;
    if (region->after)
        region->after->before = NULL;
    region->before = region->after = NULL;
}

void ts_ledger_remove(struct ts_ledger *ledger, struct ts_region *region)
{
    isolate(ledger, region);
    FOR_UNITS (unit, region, region->address, region->bytes) {
        ts_unit_unfile(&ledger->queues, unit);
        ts_visits_clear(&unit->births);
    }
    DL_DELETE(ledger->regions, region);
    ledger->allocated_bytes -= region->bytes;
    free(region);
}

void ts_ledger_keep(struct ts_ledger *ledger, struct ts_region *region, bool kept)
{
    if (region->kept == kept)
        return;
    region->kept = kept;
    FOR_UNITS (unit, region, region->address, region->bytes) {
        ts_unit_unfile(&ledger->queues, unit);
        unit->holds += kept ? 1 : -1;
        file_afresh(&ledger->queues, unit);
    }
}

void ts_ledger_set_opaque(struct ts_ledger *ledger, struct ts_region *region, bool opaque)
{
    if (region->opaque == opaque)
        return;
    region->opaque = opaque;
    move_all_out(ledger, region);
    if (opaque) {
        region->whole = (struct ts_tensor){.address = region->address, .bytes = region->bytes};
        ts_history_adopt(&ledger->queues.history, &region->whole);
        move_in(ledger, region, &region->whole);
    }
}

static void set_anchors(struct ts_ledger *ledger, struct ts_region *region, unsigned anchors)
{
    bool changes = !region->anchors != !anchors;

    region->anchors = anchors;
    for (size_t i = 0; changes && i < region->unit_count; i++) {
        ts_unit_unfile(&ledger->queues, &region->units[i]);
        region->units[i].anchored = anchors;
        file_afresh(&ledger->queues, &region->units[i]);
    }
}

void ts_ledger_anchor(struct ts_ledger *ledger, struct ts_region *region, bool anchored)
{
    set_anchors(ledger, region, anchored ? region->anchors + 1 : region->anchors - 1);
}

void ts_ledger_park(struct ts_ledger *ledger, struct ts_region *region)
{
    isolate(ledger, region);
    set_anchors(ledger, region, 0);
    region->opaque = false;
    region->parked = true;
    FOR_UNITS (unit, region, region->address, region->bytes) {
        /* What counts as moving is on no heap, so nothing is planned for it. */
        ts_ledger_place(ledger, unit, unit->where, true);
        end_window(ledger, unit);
        ts_ledger_advise(ledger, unit, TS_ADVICE_NONE);
        ts_visits_clear(&unit->births);
    }
}

void ts_ledger_unpark(struct ts_ledger *ledger, struct ts_region *region, uint64_t address)
{
    region->parked = false;
    region->address = address;
    for (size_t i = 0; i < region->unit_count; i++) {
        struct ts_unit *unit = &region->units[i];

        unit->address = address + i * TS_UNIT_BYTES;
        ts_ledger_place(ledger, unit, unit->where, false);
    }
    ts_ledger_keep(ledger, region, true);
    ts_ledger_note_allocation(ledger);
}

/* ---- Launches ---- */

static void begin_tick(struct ts_ledger *ledger)
{
    struct ts_history *history = &ledger->queues.history;

    if (ledger->named)
        return;
    history->now++;
    *ts_history_at(history, history->now) =
        (struct ts_moment){ledger->queues.occupied_bytes, history->births};
}

static void name_unit(struct ts_ledger *ledger, struct ts_unit *unit)
{
    if (unit->recent && unit->last_use == ledger->queues.history.now)
        return;
    begin_window(&ledger->queues, unit);
    LL_PREPEND2(ledger->named, unit, next_named);
}

static void use_units(struct ts_ledger *ledger, struct ts_region *region, uint64_t address,
                      uint64_t bytes)
{
    FOR_UNITS (unit, region, address, bytes) {
        name_unit(ledger, unit);
        /* Within the window advice decides nothing, so the unit need not be filed again. */
        unit->advice = TS_ADVICE_NONE;
    }
}

static void visit(struct ts_ledger *ledger, struct ts_tensor *tensor)
{
    struct ts_queues *queues = &ledger->queues;

    if (ts_visits_add(&tensor->visits, queues->history.now))
        ts_forecast_visit(&queues->forecast, &queues->history, tensor, queues->sorting);
}

static void name_tensor(struct ts_ledger *ledger, struct ts_tensor *tensor)
{
    begin_tick(ledger);
    visit(ledger, tensor);
    use_units(ledger, tensor->region, tensor->address, tensor->bytes);
}

void ts_ledger_open_minor_launch(struct ts_ledger *ledger)
{
    ledger->is_minor = true;
}

/* Returns whether the use of `tensor` can wait for the launch's end. */
static bool is_lone(struct ts_ledger *ledger, struct ts_tensor *tensor)
{
    if (!ledger->is_minor || ledger->named || ledger->lone)
        return tensor == ledger->lone;
    for (unsigned i = 0; i < TS_WINDOW; i++)
        if (ledger->newborn[i])
            return false;
    FOR_UNITS (unit, tensor->region, tensor->address, tensor->bytes)
        if (!unit->recent)
            return false;
    ledger->lone = tensor;
    return true;
}

void ts_ledger_name_pointer(struct ts_ledger *ledger, struct ts_region *region, uint64_t address)
{
    struct ts_tensor *tensor = tensor_in(unit_at(region, address), address, 1);

    if (tensor && !is_lone(ledger, tensor))
        name_tensor(ledger, tensor);
}

void ts_ledger_name_range(struct ts_ledger *ledger, struct ts_region *region, uint64_t address,
                          uint64_t bytes)
{
    struct ts_tensor *first =
        ledger->is_minor ? tensor_in(unit_at(region, address), address, 1) : NULL;

    bytes = reach(region, address, bytes);
    if (!bytes ||
        (first && address + bytes <= first->address + first->bytes && is_lone(ledger, first)))
        return;
    begin_tick(ledger);
    FOR_UNITS (unit, region, address, bytes) {
        struct ts_tensor *tensor = NULL;

        while ((tensor = ts_unit_next_tensor(unit, tensor)))
            if (overlaps(tensor, address, bytes))
                visit(ledger, tensor);
        if (unit->anchored)
            ts_visits_add(&unit->births, ledger->queues.history.now);
    }
    use_units(ledger, region, address, bytes);
}

/* A kernel may find a fresh output or workspace through a pointer that it was not given. */
static void name_newborn(struct ts_ledger *ledger)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < TS_WINDOW; i++) {
        const struct ts_tensor *tensor = ledger->newborn[i];

        ledger->newborn[i] = NULL;
        if (tensor && bytes + tensor->bytes <= ledger->newborn_limit) {
            bytes += tensor->bytes;
            FOR_UNITS (unit, tensor->region, tensor->address, tensor->bytes)
                name_unit(ledger, unit);
        }
    }
}

void ts_ledger_name_everything(struct ts_ledger *ledger)
{
    struct ts_region *region;

    DL_FOREACH (ledger->regions, region)
        FOR_UNITS (unit, region, region->address, region->bytes)
            if (ts_unit_is_live(unit))
                ts_ledger_name_range(ledger, region, unit->address, unit->bytes);
}

void ts_ledger_assume_all_recent(struct ts_ledger *ledger)
{
    struct ts_region *region;

    DL_FOREACH (ledger->regions, region)
        FOR_UNITS (unit, region, region->address, region->bytes)
            begin_window(&ledger->queues, unit);
}

static struct ts_unit *chain_units(const struct ts_tensor *tensor)
{
    struct ts_unit *chain = NULL;

    FOR_UNITS (unit, tensor->region, tensor->address, tensor->bytes)
        LL_PREPEND2(chain, unit, next_named);
    return chain;
}

struct ts_unit *ts_ledger_close_launch(struct ts_ledger *ledger)
{
    struct ts_queues *queues = &ledger->queues;
    struct ts_tensor *lone = ledger->lone;
    struct ts_unit *unit = NULL;

    ledger->is_minor = false;
    ledger->lone = NULL;
    if (!ledger->named)
        return lone ? chain_units(lone) : NULL;
    if (lone)
        name_tensor(ledger, lone);
    name_newborn(ledger);

    /* This launch is the first past these windows, and is not yet counted as submitted. So the
     * stamps given here cover exactly the work that the windows protect. */
    while (ledger->dying && ledger->dying->died + TS_WINDOW <= queues->history.now)
        move_out(ledger, ledger->dying);
    while ((unit = ts_queue_first(queues, TS_QUEUE_RECENT)) &&
           unit->last_use + TS_WINDOW < queues->history.now)
        end_window(ledger, unit);

    ts_history_at(&queues->history, queues->history.now)->occupied = queues->occupied_bytes;
    unit = ledger->named;
    ledger->named = NULL;
    return unit;
}

uint64_t ts_ledger_submit(struct ts_ledger *ledger)
{
    return ++ledger->queues.submissions;
}

void ts_ledger_retire(struct ts_ledger *ledger, uint64_t pending_from)
{
    struct ts_queues *queues = &ledger->queues;
    struct ts_unit *unit;

    queues->pending_from = pending_from;
    while ((unit = ts_queue_first(queues, TS_QUEUE_COOLING)) && ts_unit_is_quiet(queues, unit)) {
        ts_unit_unfile(queues, unit);
        ts_unit_file(queues, unit);
    }
}

/* ---- Units ---- */

void ts_ledger_hold(struct ts_ledger *ledger, struct ts_unit *unit)
{
    ts_unit_unfile(&ledger->queues, unit);
    unit->holds++;
    file_afresh(&ledger->queues, unit);
}

void ts_ledger_release(struct ts_ledger *ledger, struct ts_unit *unit)
{
    ts_unit_unfile(&ledger->queues, unit);
    unit->holds--;
    unit->recent = true;
    file_afresh(&ledger->queues, unit);
}

void ts_ledger_advise(struct ts_ledger *ledger, struct ts_unit *unit, enum ts_advice advice)
{
    struct ts_queues *queues = &ledger->queues;
    /* Those on the lists of the window and of the wanted keep their places. */
    bool is_loose = !unit->holds && !unit->recent;

    if (is_loose)
        ts_unit_unfile(queues, unit);
    unit->advice = advice;
    unit->advised_at = queues->history.now;
    unit->leaving &= advice != TS_ADVICE_SOON;
    unit->early &= advice != TS_ADVICE_COLD;
    queues->has_new_advice = queues->sorting;
    if (is_loose)
        ts_unit_file(queues, unit);
}

void ts_ledger_place(struct ts_ledger *ledger, struct ts_unit *unit, enum ts_where where,
                     bool moving)
{
    struct ts_queues *queues = &ledger->queues;

    ts_unit_unfile(queues, unit);
    if (where != unit->where) {
        unit->early = where == TS_IN_HBM && unit->queue == TS_QUEUE_AWAY;
        unit->leaving = false;
        /* Advice that outlasted these moves would undo them. */
        if (where == TS_STORED || (unit->where == TS_STORED && unit->advice == TS_ADVICE_COLD))
            unit->advice = TS_ADVICE_NONE;
    }
    unit->ahead.is_under_way &= moving && where == TS_IN_HBM;
    unit->ahead.was_written &= where != TS_NOWHERE;
    unit->where = where;
    unit->moving = moving;
    if (unit->recent)
        unit->last_use = queues->history.now;
    ts_unit_file(queues, unit);
}
