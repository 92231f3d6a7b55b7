/* The short cut for a job that fits.
 *
 * Keeping the ledger current costs about a microsecond a launch, which is several percent of a job
 * whose launches barely keep ahead of the device. While everything is mapped and nothing can move,
 * nobody needs it current. So hooks only append to this journal, and the ledger catches up when
 * someone is about to look. Once the job has stopped allocating, most entries never reach it: old
 * launches are discarded, and so is each birth together with its death. If it also has room to
 * spare, the journal *dozes*: launches are not even read, and take no lock. Births and deaths are
 * matched in bulk even then, because a table that each one looked into would be out of the caches.
 *
 * Call with the lock held. */
#ifndef TS_SHIM_JOURNAL_H
#define TS_SHIM_JOURNAL_H

#include "shim/device.h"
#include "shim/hot.h"

/* A few steps of a large model, so that most of its tensors are born and die within it. */
#define TS_JOURNAL_ENTRIES 65536

enum ts_entry_kind {
    TS_ENTRY_USE,      /* a pointer (no bytes) or a range */
    TS_ENTRY_MINOR,    /* the next launch is a minor one */
    TS_ENTRY_LAUNCH,   /* the uses since the last one were a launch's */
    TS_ENTRY_TENSOR,   /* a birth or, with negative bytes, a death */
    TS_ENTRY_POOLED,   /* the same, in a pool of ours */
    TS_ENTRY_RESERVED, /* the framework's reserved bytes are now `address` */
    TS_ENTRY_ADVICE    /* on a range; this and the next ones, in the order of enum ts_advice */
};

struct ts_entry {
    uint64_t address;
    int64_t bytes : 60;
    unsigned kind : 4;
};

struct ts_journal {
    void *context;        /* whose work may take the short cut; NULL while the journal is closed */
    void *_Atomic dozing; /* that context, or NULL; read without the lock */
    size_t count;
    uint64_t reserved; /* as of the last entry */
    /* Work that took the short cut, and so has no ticket, and is still being submitted. A fence on
     * the whole context covers it only once this is 0. Lowered without the lock. */
    atomic_uint submitting;
    struct ts_entry *entries; /* TS_JOURNAL_ENTRIES of them */
};

extern __attribute__((visibility("hidden"))) struct ts_journal ts_journal;

/* Opens the journal for a context that has just submitted work in full, if that is safe. */
void ts_journal_try_opening(void *context);
/* Brings the ledger up to date and closes the journal. Call it before using the ledger, and before
 * changing the registry or anything that ts_journal_try_opening tests. */
void ts_journal_close(void);

/* The job is still allocating, so its launches are worth remembering for a forecast. */
void ts_journal_note_growth(void);

/* Call after a launch's entries. */
void ts_journal_try_dozing(void);

static inline bool ts_journal_is_dozing(void)
{
    return atomic_load_explicit(&ts_journal.dozing, memory_order_relaxed);
}

void ts_journal_add_advice(struct ts_span span, enum ts_advice advice);

void ts_journal_make_room(void);

static inline void ts_journal_add(enum ts_entry_kind kind, uint64_t address, int64_t bytes)
{
    if (TS_RARELY(ts_journal.count == TS_JOURNAL_ENTRIES))
        ts_journal_make_room();

    struct ts_entry *entry = &ts_journal.entries[ts_journal.count++];

    *entry = (struct ts_entry){address, bytes, kind};
    /* The program evicts these lines between launches, and unlocking would wait for the store. */
    __builtin_prefetch((const void *)((uintptr_t)entry + 128), 1);
}

#endif
