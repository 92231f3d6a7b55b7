/* Stream capture, and what it forbids. Operations are kept in the order in which they came, which
 * is one of the orders that their dependencies allow. */
#ifndef TS_TESTS_EMU_CORE_CAPTURE_H
#define TS_TESTS_EMU_CORE_CAPTURE_H

#include "tests/emu/core/stream.h"

enum emu_capture_mode { EMU_CAPTURE_GLOBAL, EMU_CAPTURE_THREAD_LOCAL, EMU_CAPTURE_RELAXED };

struct emu_capture {
    uint64_t id;
    enum emu_capture_mode mode;
    uint64_t thread_id;
    struct emu_stream *origin;
    bool spoiled;
    void *destination; /* for the vendor's front to keep */
    struct emu_operation *operations;
    struct emu_capture *prev, *next;
};

enum emu_status emu_capture_begin(struct emu_stream *stream, enum emu_capture_mode mode);
/* On success *operations is the caller's, to give to emu_captured_free. */
enum emu_status emu_capture_end(struct emu_stream *stream, struct emu_operation **operations);
void emu_captured_free(struct emu_operation *operations);
/* For a stream that is being destroyed. */
void emu_capture_leave(struct emu_stream *stream);
/* NULL once it has ended. */
struct emu_capture *emu_capture_find(uint64_t id);
enum emu_status emu_capture_add(struct emu_capture *capture, const struct emu_operation *operation);
/* Whether the stream is the legacy one, and would have to wait for one that is capturing. */
bool emu_capture_blocks(const struct emu_stream *stream);
/* Makes the capture fail when it ends. Returns `reason`. */
enum emu_status emu_capture_spoil(struct emu_capture *capture, enum emu_status reason);

/* Sets the calling thread's mode, and returns the one before. */
enum emu_capture_mode emu_capture_exchange_mode(enum emu_capture_mode mode);
/* For calls that allocate, free or wait: fails, and spoils the capture, if one forbids them here.
 */
enum emu_status emu_capture_check_unsafe_call(void);

#endif
