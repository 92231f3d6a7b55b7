#include "shim/short_cut.h"

#include "shim/entered.h"
#include "shim/journal.h"
#include "shim/recorder_events.h"
#include "shim/registry.h"
#include "shim/tickets.h"
#include "shim/uses.h"

static void journal_pointers(struct ts_span argument)
{
    /* A copy, so that the compiler need not reload it after each entry. */
    const struct ts_bounds bounds = ts_registry.bounds;

    for (size_t i = 0; i < ts_word_count(argument); i++)
        if (ts_bounds_hold(bounds, ts_word_at(argument, i)))
            ts_journal_add(TS_ENTRY_USE, ts_word_at(argument, i), 0);
}

static void journal_range(struct ts_span range)
{
    if (range.bytes && ts_bounds_hold(ts_registry.bounds, range.address))
        ts_journal_add(TS_ENTRY_USE, range.address,
                       (int64_t)ts_min(range.bytes, ts_registry.bounds.extent));
}

static void journal_work(const struct ts_work *work)
{
    if (work->is_minor)
        ts_journal_add(TS_ENTRY_MINOR, 0, 0);
    for (size_t i = 0; i < work->argument_count; i++)
        journal_pointers(work->arguments[i]);
    for (size_t i = 0; i < work->copy_count; i++) {
        journal_range(work->copies[i].from);
        journal_range(work->copies[i].to);
    }
    for (size_t i = 0; i < work->touched_count; i++)
        journal_range(work->touched[i]);
    ts_journal_add(TS_ENTRY_LAUNCH, 0, 0);
}

bool ts_short_cut_begin(const struct ts_work *work)
{
    if (!ts_journal.context || work->origin.context != ts_journal.context ||
        (work->arguments_unknown && !ts_journal_is_dozing()))
        return false;
    if (ts_uploads_pointers(work))
        return false;
    if (!ts_journal_is_dozing()) {
        journal_work(work);
        ts_journal_try_dozing();
    }
    atomic_fetch_add_explicit(&ts_journal.submitting, 1, memory_order_relaxed);
    return true;
}

bool ts_short_cut_check(void)
{
    for (const struct ts_device *device = ts_process.devices; device; device = device->next)
        if (ts_tickets_are_fenced(device) || device->engaged)
            return false;
    atomic_fetch_add_explicit(&ts_journal.submitting, 1, memory_order_relaxed);
    return true;
}

void ts_short_cut_end(void)
{
    atomic_fetch_sub_explicit(&ts_journal.submitting, 1, memory_order_release);
}

TS_HOT void *ts_unread_launch_begin(void)
{
    if (TS_RARELY(!ts_journal_is_dozing()) || !ts_enter_briefly())
        return NULL;
    /* Whoever ends the doze either is seen here, or sees this count before it trusts a fence. */
    atomic_fetch_add(&ts_journal.submitting, 1);

    void *context = atomic_load(&ts_journal.dozing);

    if (TS_RARELY(!context))
        ts_unread_launch_end(false);
    return context;
}

TS_HOT void ts_unread_launch_end(bool submitted)
{
    ts_short_cut_end();
    ts_leave_briefly();
    /* There is no record to make, as the journal stays closed under a full trace. */
    if (TS_USUALLY(submitted))
        ts_recorder_count_work(true);
}
