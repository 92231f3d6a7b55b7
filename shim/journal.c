#include "shim/journal.h"

#include "policy/hash.h"
#include "shim/advice.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/tables.h"
#include "shim/tensors.h"
#include "shim/tickets.h"

#include <string.h>

/* The newest entries are never thinned, as they nearly always hold the whole window. */
#define KEPT_WHOLE 512
#define BIRTH_SLOT_BITS 14
/* Dozing needs this share of the capacity to be spare, as the first allocation after it can evict
 * nothing. */
#define SPARE_DIVISOR 8
/* With half of it spare, this many entries without an allocation are enough. */
#define BRIEF_CALM 4096

static struct ts_entry all_entries[TS_JOURNAL_ENTRIES];
TS_HOT_DATA struct ts_journal ts_journal = {.entries = all_entries};

static bool has_grown; /* since the journal was last full */
static uint64_t replayed_reserved;
/* The tick from which the ledger has seen every launch again, or 0 if it has missed none. */
static uint64_t whole_from;
static size_t unread_from; /* the entry at which the doze began */

/* The journal is only open while there is one device. */
static struct ts_ledger *the_ledger(void)
{
    return &ts_process.devices->planner.ledger;
}

static void replay(const struct ts_entry *entry)
{
    struct ts_block *block;

    switch ((enum ts_entry_kind)entry->kind) {
    case TS_ENTRY_USE:
        if ((block = ts_registry_find(entry->address)))
            ts_block_name(block, (struct ts_span){entry->address, (uint64_t)entry->bytes});
        break;
    case TS_ENTRY_MINOR:
        ts_ledger_open_minor_launch(the_ledger());
        break;
    case TS_ENTRY_LAUNCH:
        ts_blocks_close_launch(the_ledger());
        break;
    case TS_ENTRY_TENSOR:
        if (entry->bytes)
            ts_tensors_apply(entry->address, entry->bytes, replayed_reserved);
        break;
    case TS_ENTRY_POOLED:
        if (entry->bytes)
            ts_tensors_apply_pooled(entry->address, entry->bytes);
        break;
    case TS_ENTRY_RESERVED:
        replayed_reserved = entry->address;
        break;
    default:
        ts_advice_apply((struct ts_span){entry->address, (uint64_t)entry->bytes},
                        (enum ts_advice)(entry->kind - TS_ENTRY_ADVICE));
        break;
    }
}

static bool is_birth_or_death(const struct ts_entry *entry)
{
    return entry->kind == TS_ENTRY_TENSOR || entry->kind == TS_ENTRY_POOLED;
}

/* A block's first report tells whose it is, and has to reach the ledger. */
static bool is_first_report(uint64_t address)
{
    const struct ts_block *block = ts_registry_find(address);

    return block && !block->has_tensors && !block->is_borrowed;
}

/* Turns births and their deaths into entries of no bytes. A pair that collides with another in the
 * table is merely left for the ledger. */
static void cancel_pairs(struct ts_entry *entries, size_t count)
{
    static uint16_t births[1 << BIRTH_SLOT_BITS]; /* indexes, or 0 for none */

    _Static_assert(TS_JOURNAL_ENTRIES <= UINT16_MAX + 1, "an index fits a slot");
    memset(births, 0, sizeof births);
    for (size_t i = 0; i < count; i++) {
        struct ts_entry *entry = &entries[i];

        if (!is_birth_or_death(entry))
            continue;

        uint16_t *slot = &births[ts_hash(entry->address + entry->kind, BIRTH_SLOT_BITS)];
        struct ts_entry *birth = &entries[*slot];
        bool is_known = *slot && birth->address == entry->address;

        /* Frameworks reuse addresses, so few births need their block looked up. */
        if (entry->bytes > 0 && (is_known || !is_first_report(entry->address)))
            *slot = (uint16_t)i;
        else if (is_known && birth->kind == entry->kind && birth->bytes == -entry->bytes)
            birth->bytes = entry->bytes = 0;
    }
}

static void replay_all(bool has_dozed)
{
    if (has_dozed)
        cancel_pairs(ts_journal.entries + unread_from, ts_journal.count - unread_from);
    for (size_t i = 0; i < ts_journal.count; i++)
        replay(&ts_journal.entries[i]);
    ts_journal.count = unread_from = 0;
}

static void thin_out(void)
{
    size_t old = ts_journal.count - KEPT_WHOLE;

    ts_ledger_close_launch(the_ledger());
    cancel_pairs(ts_journal.entries, old);
    for (const struct ts_entry *entry = ts_journal.entries; entry < ts_journal.entries + old;
         entry++)
        if (entry->kind == TS_ENTRY_RESERVED || entry->kind >= TS_ENTRY_ADVICE ||
            (is_birth_or_death(entry) && entry->bytes))
            replay(entry);
    memmove(ts_journal.entries, ts_journal.entries + old, KEPT_WHOLE * sizeof(struct ts_entry));
    ts_journal.count = KEPT_WHOLE;
    unread_from -= ts_min(unread_from, old);
    whole_from = the_ledger()->queues.history.now + 1;
}

static bool has_room_to_spare(unsigned divisor)
{
    uint64_t capacity = ts_process.devices->planner.capacity;

    return the_ledger()->allocated_bytes <= capacity - capacity / divisor;
}

static void doze(void)
{
    if (!ts_journal_is_dozing())
        unread_from = ts_journal.count;
    ts_journal.dozing = ts_journal.context;
}

void ts_journal_try_dozing(void)
{
    if (ts_journal.count >= BRIEF_CALM && has_room_to_spare(2))
        doze();
}

void ts_journal_make_room(void)
{
    if (has_grown)
        replay_all(ts_journal_is_dozing());
    else
        thin_out();
    if (!has_grown && has_room_to_spare(SPARE_DIVISOR))
        doze();
    has_grown = false;
}

void ts_journal_add_advice(struct ts_span span, enum ts_advice advice)
{
    ts_journal_add(TS_ENTRY_ADVICE + advice, span.address, (int64_t)span.bytes);
}

void ts_journal_note_growth(void)
{
    has_grown = true;
}

void ts_journal_try_opening(void *context)
{
    const struct ts_device *device = ts_process.devices;

    if (!device->next && !ts_tickets_are_fenced(device) && !device->engaged && !ts_tables_exist() &&
        !ts_recording_fully())
        ts_journal.context = context;
}

void ts_journal_close(void)
{
    if (!ts_journal.context)
        return;
    ts_journal.context = NULL;

    bool has_dozed = ts_journal_is_dozing();

    ts_journal.dozing = NULL;
    replay_all(has_dozed);
    /* Too few launches since have named anything to show that the discarded ones are past their
     * window. The first window's worth proves nothing, as it saw the wrong tensors as dying. */
    if (has_dozed ||
        (whole_from && the_ledger()->queues.history.now <= whole_from + 2 * (uint64_t)TS_WINDOW))
        ts_ledger_assume_all_recent(the_ledger());
    whole_from = 0;
}
