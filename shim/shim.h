/* What hooks tell the shim and ask of it, in no vendor's terms.
 *
 * Any thread may call these. A hook calls ts_enter first, and goes straight to the driver if that
 * returns false; otherwise it makes its calls, the driver's among them, and then calls ts_leave. */
#ifndef TS_SHIM_SHIM_H
#define TS_SHIM_SHIM_H

#include "shim/vendor.h"

/* Where a call comes from: the calling thread's current device and context. */
struct ts_origin {
    const struct ts_vendor *vendor;
    int device; /* below TS_MAX_DEVICES */
    void *context;
};

/* Starts tiershim on first use: settings, logs, exit handlers. So call it only once the process
 * is known to use an accelerator, which a current context proves. Returns false when tiershim is
 * off, in a child forked after the start, and inside another hook on the same thread. */
bool ts_enter(void);
void ts_leave(void);
/* As ts_enter, but returns false rather than start. For hooks with nothing to do before then. */
bool ts_enter_if_started(void);

/* ---- Allocation ---- */

/* Ways to get device memory. Traces store these numbers: only append. */
enum ts_route {
    TS_ROUTE_PLAIN,
    TS_ROUTE_PITCHED,
    TS_ROUTE_STREAM_ORDERED, /* see pool.h */
    TS_ROUTE_MAPPED,         /* the program's own physical memory: see mapping.h */
    TS_ROUTE_MANAGED,        /* recorded, and never tiered */
    TS_ROUTE_COUNT
};

/* For the first two routes. TS_OK: *address is mapped. TS_FULL: return the vendor's out-of-memory
 * code. TS_PASS: call the driver, and then ts_vendor_allocated if that succeeds. */
enum ts_status ts_allocate(const struct ts_origin *origin, enum ts_route route, uint64_t bytes,
                           uint64_t *address);

/* As ts_allocate, for memory that must be the vendor's whatever the rules say: never TS_OK. */
enum ts_status ts_leave_to_vendor(const struct ts_origin *origin, uint64_t bytes);

/* For every route but TS_ROUTE_MAPPED. */
void ts_vendor_allocated(const struct ts_origin *origin, enum ts_route route, uint64_t address,
                         uint64_t bytes);

/* Call before the driver's free. TS_OK: the memory was ours, the device has been waited for unless
 * it was a pool's, and the driver must not be called. TS_PASS: it is the vendor's, and now
 * forgotten, or another vendor's. Otherwise the wait failed, and the memory is as it was. */
enum ts_status ts_free(const struct ts_vendor *vendor, uint64_t address);
/* The same in the order of a stream, as in ts_work, without the wait. */
enum ts_status ts_free_on(const struct ts_vendor *vendor, void *stream, uint64_t address);

/* Call when the driver ran out of device memory; `bytes` is what it wanted, or 0 if unknown.
 * Returns true if memory was given back to the driver, so that the call is worth repeating. */
bool ts_make_room(const struct ts_origin *origin, uint64_t bytes);

/* ---- Work on a stream: launches, copies, memsets ---- */

struct ts_span {
    uint64_t address;
    uint64_t bytes;
};

static inline uint64_t ts_span_end(struct ts_span span)
{
    return span.address + span.bytes;
}

/* One copy of the program's. A strided end's span runs from its first byte to its last. */
struct ts_copy {
    struct ts_span to, from; /* empty for an end without an address, such as an array */
    /* TS_TIER_CPU or TS_TIER_HBM as the call declares it, or TS_TIER_COUNT where it does not. */
    enum ts_tier to_tier, from_tier;
    uint64_t bytes;
};

struct ts_graph;

struct ts_work {
    struct ts_origin origin;
    void *stream; /* valid for fence_record on this thread: default streams are spelt out */

    /* A kernel's arguments. Each span is host memory, scanned at multiples of 8 from its start. */
    const struct ts_span *arguments;
    size_t argument_count;
    bool is_kernel;
    bool is_minor;          /* it comes from inside a linear algebra library */
    bool arguments_unknown; /* the kernel may touch anything */

    const struct ts_copy *copies;
    size_t copy_count;
    /* Device memory touched otherwise: memsets and stream memory operations. */
    const struct ts_span *touched;
    size_t touched_count;

    /* A replay, in place of all the above. With `only_checks`, the call runs nothing, but the
     * driver looks at the addresses of the graph's copies and memsets. Any such call, on a graph or
     * not, ends with submitted == false. */
    struct ts_graph *graph;
    bool only_checks;

    /* The shim's, from begin to end. */
    struct ts_pass *pass;
    bool took_short_cut;
};

/* Waits until everything the work names is mapped, and keeps it so until the work has finished.
 * On TS_OK call the driver and then ts_work_end. On TS_FULL return out-of-memory instead. */
enum ts_status ts_work_begin(struct ts_work *work);
void ts_work_end(struct ts_work *work, bool submitted);

/* In place of ts_enter and all the above, for a kernel. If there is a context whose kernels nobody
 * needs to read, this enters and returns it. Launch only if the kernel runs in that context, and in
 * either case call ts_unread_launch_end, which leaves. */
void *ts_unread_launch_begin(void);
void ts_unread_launch_end(bool submitted);

/* ---- The program's view ---- */

struct ts_allocation {
    uint64_t address;
    uint64_t bytes; /* as requested */
    uint64_t id;    /* never reused */
    int device;
    void *context; /* NULL for memory that belongs to none */
    enum ts_route route;
    uint64_t readers; /* one bit for each device that the program gave access to this memory */
    void *pool;       /* the vendor's handle of the pool that it came from, or NULL */
    struct ts_span reservation; /* what a mapping lies in; for any other, the allocation itself */
};

/* True if `address` lies in an allocation that tiershim made for the vendor, whatever its state.
 * Never waits. */
bool ts_find_allocation(const struct ts_vendor *vendor, uint64_t address,
                        struct ts_allocation *found);

/* The total that the program should be told of. It needs no ts_enter, and starts nothing. */
uint64_t ts_reported_total(uint64_t total_bytes);
/* Turns the driver's figures into those the program should see. */
void ts_adjust_memory_info(const struct ts_origin *origin, uint64_t *free_bytes,
                           uint64_t *total_bytes);

/* ---- What ends paging ---- */

/* Call before something outside the process's launches gets to reach the allocation at `address`.
 * Maps it for good. Returns TS_OK, TS_FULL, or TS_PASS for memory that is not ours. */
enum ts_status ts_escape(uint64_t address);

/* Call after `accessor` was given access to the memory of device `owner`. */
void ts_peer_enabled(const struct ts_vendor *vendor, int owner, int accessor);

/* Call before a context is destroyed. Frees its allocations and stops using it. */
void ts_context_ending(void *context);

/* Call when a driver call reports an illegal address. Tells the user if paging may be why. */
void ts_fault_seen(void);

/* ---- Frameworks ---- */

/* A framework counts each type of device by itself, and may use both in one process. */
enum ts_tensor_source { TS_TENSORS_CUDA, TS_TENSORS_HIP, TS_TENSOR_SOURCES };

/* A tensor's birth (bytes > 0) or death (bytes < 0); `live` and `reserved` are the framework's own
 * counts for that device afterwards: of its tensors, and of the memory that it carves them from.
 * Never waits for the device or for a move. It needs no ts_enter, and starts nothing. */
void ts_tensor_event(enum ts_tensor_source source, int device, uint64_t address, int64_t bytes,
                     uint64_t live, uint64_t reserved);

#endif
