/* Counters, the JSON summary, the trace and the exit lines. docs/logs.md has the formats.
 *
 * Any thread may record, with any lock held: recording takes only a leaf lock, and files are
 * written by the recorder's own thread. Records made before start or after finish are ignored. */
#ifndef TS_SHIM_RECORDER_H
#define TS_SHIM_RECORDER_H

#include "config/config.h"
#include "shim/shim.h"

/* `config` must outlive the recorder. */
void ts_recorder_start(const struct ts_config *config);
/* Writes the files a last time and prints the exit lines. */
void ts_recorder_finish(void);
/* In a forked child: drops the parent's records and descriptors. Async-signal-safe. */
void ts_recorder_forget(void);

struct ts_counters; /* see recorder_counters.h */

/* The totals at one moment, without those by rule. They are kept under log_when = never too.
 * Returns false, and fills nothing, unless the recorder is running. */
bool ts_recorder_read(struct ts_counters *counters);

/* A device came into use, or the HBM that the program may hold on it changed. `device`, here and
 * below, is its number in the trace, and `ordinal` the one that its vendor gives it. */
void ts_record_device(int device, int ordinal, const char *vendor,
                      const struct ts_device_facts *facts, uint64_t hbm_limit);

struct ts_memory_source; /* see survey.h */

/* A node or device that was chosen for the cxl tier, usable or not. `kind` is the name of its kind,
 * and must outlive the recorder. */
void ts_record_source(const struct ts_memory_source *source, const char *kind);

/* A range of gdr or gdr-host was prepared for RDMA. `route` is "dma-buf", "peer-memory" or "host",
 * and must outlive the recorder. `why_not` is copied if it is not registered. Either may be NULL.
 */
void ts_record_rdma(enum ts_tier tier, uint64_t bytes, bool is_registered, const char *route,
                    const char *why_not);

/* An allocation (change > 0) or free in a symmetric heap, and a put or get. Neither is traced. */
void ts_record_symmetric(bool is_in_host, int64_t change);
void ts_record_peer(size_t peer, bool is_put, uint64_t bytes);

/* Where this thread's next allocation comes from: frames, one to a line, or NULL if unknown. */
void ts_record_site(const char *frames);
/* `tier` is the first placement; `managed` says that tiershim made it; `rule` may be NULL. */
void ts_record_allocation(int device, struct ts_span span, enum ts_tier tier, enum ts_route route,
                          bool managed, const char *rule);
void ts_record_free(int device, struct ts_span span);
/* A pool's segment or a mapping of the program's got its address (change > 0) or lost it.
 * `handle` is the allocation that a new mapping shows, and otherwise 0. */
void ts_record_block(int device, uint64_t address, int64_t change, enum ts_tier tier,
                     enum ts_route route, bool in_pieces, bool is_kept, uint64_t handle);
/* Spilling begins, with this much HBM for the program. */
void ts_record_room(int device, uint64_t bytes);

/* The program's bytes in a tier rose or fell. */
void ts_record_held(enum ts_tier tier, int64_t change);
/* Host memory that tiershim has pinned for a tier, used or not, rose or fell. */
void ts_record_pinned(enum ts_tier tier, int64_t change);

void ts_record_copy(int device, enum ts_tier from, enum ts_tier to, uint64_t bytes);
/* A finished move of tiershim's, issued at ts_now() == started. */
void ts_record_move(int device, enum ts_tier from, enum ts_tier to, struct ts_span span,
                    uint64_t started);
/* A piece left HBM without a move, as its copy in `tier` was still current. */
void ts_record_unchanged(int device, enum ts_tier tier, struct ts_span span);
/* The move to `tier` that has just ended was written ahead: the piece is in HBM still. */
void ts_record_stay(int device, enum ts_tier tier, struct ts_span span);
/* Dead memory was given up without a copy. */
void ts_record_drop(int device, struct ts_span span);
/* Host memory was mapped under the program's address, for kernels to use in place. */
void ts_record_in_place(int device, struct ts_span span);
/* A launch, copy or allocation waited for memory, from ts_now() == started until now. */
void ts_record_wait(int device, uint64_t started);

/* Whether the trace takes launches and tensors. */
bool ts_recording_fully(void);
/* Work was submitted. `uses` matters only when recording fully: an empty span is a pointer found
 * in arguments, any other a range that is copied or set. Otherwise this only counts, lock-free. */
void ts_record_work(int device, const void *stream, bool is_kernel, const struct ts_span *uses,
                    size_t count);
/* The same for work that was given to the driver at ts_now() == called. See pace.h for the rest. */
void ts_record_paced_work(int device, const struct ts_work *work, const struct ts_span *uses,
                          size_t count, uint64_t called, bool is_followed);
/* That much more of the device's followed work has finished. */
void ts_record_finished(int device, uint64_t count);
/* The program waited for a device, from ts_now() == started until now. */
void ts_record_sync(uint64_t started);
/* A birth (bytes > 0) or death (bytes < 0). Does nothing unless recording fully. */
void ts_record_tensor(int device, uint64_t address, int64_t bytes);

#endif
