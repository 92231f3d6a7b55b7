/* Stream capture, and what it forbids. A graph is its operations in the order they were captured,
 * which is one of the orders that its dependencies allow. */
#ifndef TS_TESTS_EMU_CORE_CAPTURE_H
#define TS_TESTS_EMU_CORE_CAPTURE_H

#include "tests/emu/core/stream.h"

enum emu_capture_mode { EMU_CAPTURE_GLOBAL, EMU_CAPTURE_THREAD_LOCAL, EMU_CAPTURE_RELAXED };

struct emu_graph {
    struct emu_operation *operations;
};

struct emu_capture {
    uint64_t id;
    enum emu_capture_mode mode;
    uint64_t thread_id;
    struct emu_stream *origin;
    bool spoiled;
    void *destination; /* for the vendor's front to keep */
    struct emu_graph graph;
    struct emu_capture *prev, *next;
};

enum emu_status emu_capture_begin(struct emu_stream *stream, enum emu_capture_mode mode);
/* Fills the empty *graph on success. */
enum emu_status emu_capture_end(struct emu_stream *stream, struct emu_graph *graph);
/* For a stream that is being destroyed. */
void emu_capture_leave(struct emu_stream *stream);
/* NULL once it has ended. */
struct emu_capture *emu_capture_find(uint64_t id);
enum emu_status emu_capture_add(struct emu_capture *capture, const struct emu_operation *operation);
/* Makes the capture fail when it ends. Returns `reason`. */
enum emu_status emu_capture_spoil(struct emu_capture *capture, enum emu_status reason);

/* Sets the calling thread's mode, and returns the one before. */
enum emu_capture_mode emu_capture_exchange_mode(enum emu_capture_mode mode);
/* For calls that allocate, free or wait: fails, and spoils the capture, if one forbids them here.
 */
enum emu_status emu_capture_check_unsafe_call(void);

/* Adds to what `to` has. */
void emu_graph_copy(struct emu_graph *to, const struct emu_graph *from);
enum emu_status emu_graph_launch(const struct emu_graph *graph, struct emu_stream *stream);
/* Empties a struct emu_graph. */
void emu_graph_finish(void *graph);

#endif
