/* Encodes records into memory. The caller serialises access and writes the bytes out. */
#ifndef TS_SHIM_TRACE_WRITER_H
#define TS_SHIM_TRACE_WRITER_H

#include "shim/trace_format.h"

struct ts_trace_writer;

struct ts_bytes {
    void *data;
    size_t length;
};

/* Begins a trace of at most `limit` bytes, except that its header, `start` and its END record
 * always go in. Returns NULL when out of memory. */
struct ts_trace_writer *ts_trace_writer_new(const struct ts_trace_record *start, uint64_t limit);
void ts_trace_writer_free(struct ts_trace_writer *writer);

/* Times must not decrease. A record that does not fit is replaced by an END record that says why.
 * Returns whether the trace takes more records, which after any END it does not. */
bool ts_trace_write(struct ts_trace_writer *writer, const struct ts_trace_record *record);

/* Why the trace ended, once ts_trace_write has returned false. */
enum ts_trace_end ts_trace_writer_end(const struct ts_trace_writer *writer);

/* Hands over the bytes encoded since the last call, for the caller to free. */
struct ts_bytes ts_trace_writer_take(struct ts_trace_writer *writer);

#endif
