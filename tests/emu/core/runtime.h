/* What every part of the emulated device shares: its one lock, settings, call counts and handles.
 *
 * Everything under core/ is called with the lock held. A function that "waits" lets go of it
 * meanwhile, so objects found before the call may be gone after it. */
#ifndef TS_TESTS_EMU_CORE_RUNTIME_H
#define TS_TESTS_EMU_CORE_RUNTIME_H

#include "tests/emu/probe.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EMU_MAX_DEVICES = 16, EMU_HOST = EMU_MAX_DEVICES, EMU_LOCATIONS };

enum emu_status {
    EMU_OK,
    EMU_INVALID,
    EMU_FULL,
    EMU_PENDING,
    EMU_FAULT, /* the context touched a bad address, now or earlier */
    EMU_ALREADY_REGISTERED,
    EMU_WRONG_STATE,
    EMU_CAPTURE_FORBIDS,
    EMU_CAPTURE_INVALIDATED,
    EMU_CAPTURE_IMPLICIT,  /* the legacy stream would have to wait for a capturing one */
    EMU_CAPTURE_ISOLATION, /* a wait would cross a capture's boundary */
    EMU_CAPTURED_EVENT,
    EMU_STATUS_COUNT
};

/* Returns from the calling function if `call` fails. */
#define EMU_TRY(call)                      \
    do {                                   \
        __typeof__(call) failure = (call); \
        if (failure)                       \
            return failure;                \
    } while (0)

void emu_lock(void);
void emu_unlock(void);
/* Waits for the next emu_wake. */
void emu_wait(void);
void emu_wake(void);

/* Monotonic. Needs no lock. */
uint64_t emu_now_ns(void);
/* Writes one line to stderr. */
void emu_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Zeroed. Aborts rather than fail. */
void *emu_calloc(size_t bytes);

/* ---- Settings and figures ---- */

struct emu_settings {
    int devices, nodes;
    uint64_t hbm_bytes;  /* of each device */
    uint64_t host_bytes; /* how much may be pinned */
    uint64_t seed;
    uint64_t jitter_us, scrub_us;
    bool pins;
};

/* Read from the environment on first use. A malformed value aborts. */
const struct emu_settings *emu_settings(void);
/* Whether TSEMU_HIDE lists the function. Needs no lock, and is safe while libraries are loading. */
bool emu_is_hidden(const char *name);

struct emu_figures {
    bool initialized;
    bool forked; /* after initialisation, which leaves the child without a device */
    uint64_t used_bytes[EMU_LOCATIONS];
    uint64_t peak_bytes[EMU_LOCATIONS];
    uint64_t live_handles;
    uint64_t live_reservations;
    uint64_t faults, scrub_stalls;
    struct emu_activity activity;
    bool holds_downloads;
};

extern struct emu_figures emu_figures;

/* ---- Calls ---- */

/* One exported function of a vendor's library. */
struct emu_function {
    const char *name;
    uint64_t calls;
    struct emu_function *next_called;
};

/* Counts a call. Returns the error code that TSEMU_FAIL asks for, or 0. A rule may name the
 * function exactly, or by the part before the first underscore. */
int emu_count_call(struct emu_function *function);

/* ---- Objects that programs hold handles to ---- */

struct emu_class {
    size_t bytes;
    void (*finish)(void *object); /* may be NULL, and may wait */
};

/* Zeroed. `owner` may be NULL. */
void *emu_object_new(const struct emu_class *class, const void *owner);
/* The object, or NULL if `handle` is not a live one of that class. */
void *emu_object_find(const struct emu_class *class, const void *handle);
void emu_object_delete(void *object);
void emu_object_delete_owned(const void *owner);

#endif
