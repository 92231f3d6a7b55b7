#include "shim/pinned.h"

#include "shim/cxl.h"
#include "shim/leeway.h"
#include "shim/message.h"
#include "shim/numa.h"
#include "shim/process.h"
#include "shim/resident.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* The total of each ts_promise of host memory. */
static _Atomic uint64_t promised;

/* `others` is what other threads have been promised. */
static bool host_has_room(uint64_t bytes, uint64_t others, uint64_t beside, uint64_t owed)
{
    struct ts_host_memory all = ts_host_memory_now(), host = ts_cxl_leave_out(all);
    uint64_t available = ts_min(host.available, ts_less(all.available, beside));
    uint64_t margin =
        ts_host_margin(host.total) + others + ts_max(owed, ts_leeway_beside(&host, bytes));

    if (bytes <= available && margin <= available - bytes)
        return true;
    ts_warn_once("cannot pin %s more of host memory: %s of %s is available (cgroup limits "
                 "included), and %s must stay free",
                 ts_size_text(bytes).text, ts_size_text(available).text,
                 ts_size_text(host.total).text, ts_size_text(margin).text);
    return false;
}

bool ts_pinned_would_fit_beside(uint64_t bytes, uint64_t in_cxl, uint64_t owed)
{
    return host_has_room(bytes, promised, in_cxl, owed);
}

/* Returns NULL after saying why. */
static char *make_resident(uint64_t bytes, int numa_node, struct ts_promise *promise)
{
    char *memory = ts_map_aligned(bytes, PROT_READ | PROT_WRITE);
    int error = errno;

    if (memory) {
        if (numa_node >= 0 && (error = ts_numa_prefer(memory, bytes, numa_node)))
            ts_info("pinned memory may lie outside NUMA node %d: mbind: %s", numa_node,
                    strerror(error));
        if (!(error = ts_touch(memory, bytes, (struct ts_touch){.promise = promise})))
            return memory;
        munmap(memory, bytes);
    }
    ts_warn_once("cannot pin %s more of host memory: the kernel refused it (%s); see ulimit -v",
                 ts_size_text(bytes).text, strerror(error));
    return NULL;
}

/* Unregisters the first `registered` bytes, and gives all of the memory back. */
static void release(const struct ts_vendor *vendor, const struct ts_pinned *pinned,
                    uint64_t registered)
{
    bool is_forgotten = true;

    for (uint64_t offset = 0; offset < registered; offset += TS_REGISTRATION_BYTES)
        is_forgotten &= vendor->host_unregister((char *)pinned->memory + offset) == TS_OK;
    if (is_forgotten) {
        munmap(pinned->memory, pinned->bytes);
        return;
    }
    /* The driver may still know these addresses, and would take the program's next buffer there
     * for the old pages. Give up the memory, but keep the range from being reused. */
    ts_info("cannot unregister %s of pinned memory: %s", ts_size_text(pinned->bytes).text,
            vendor->last_error());
    madvise(pinned->memory, pinned->bytes, MADV_DONTNEED);
}

/* After a fault the driver refuses everything, and pinning is not the problem. */
static void warn_of_refusal(const struct ts_vendor *vendor, const struct ts_pinned *pinned,
                            const char *action, enum ts_status status)
{
    if (status != TS_FAULT)
        ts_warn_once("cannot pin %s more of %s memory: the %s driver refused to %s it (%s)",
                     ts_size_text(pinned->bytes).text, ts_tier_name(pinned->tier), vendor->name,
                     action, vendor->last_error());
}

/* Gives the memory back if it fails. */
static bool register_pieces(const struct ts_vendor *vendor, struct ts_pinned *pinned)
{
    for (uint64_t offset = 0, address; offset < pinned->bytes; offset += TS_REGISTRATION_BYTES) {
        uint64_t bytes = ts_min(TS_REGISTRATION_BYTES, pinned->bytes - offset);
        enum ts_status status =
            vendor->host_register((char *)pinned->memory + offset, bytes, &address);

        if (status != TS_OK) {
            warn_of_refusal(vendor, pinned, "register", status);
            release(vendor, pinned, offset);
            return false;
        }
        if (!offset)
            pinned->address = address;
        if (address != pinned->address + offset) {
            ts_warn_once("the %s driver cannot address more than %s of pinned memory as one range",
                         vendor->name, ts_size_text(TS_REGISTRATION_BYTES).text);
            release(vendor, pinned, offset + bytes);
            return false;
        }
    }
    return true;
}

static void ask_vendor(const struct ts_vendor *vendor, struct ts_pinned *pinned)
{
    enum ts_status status = vendor->host_allocate(pinned->bytes, &pinned->memory, &pinned->address);

    pinned->is_vendors = status == TS_OK;
    if (pinned->is_vendors)
        return;
    pinned->memory = NULL;
    warn_of_refusal(vendor, pinned, "allocate", status);
}

static bool pin_in_host(const struct ts_vendor *vendor, int numa_node, struct ts_pinned *pinned)
{
    uint64_t others = atomic_fetch_add(&promised, pinned->bytes);
    struct ts_promise promise = {&promised, pinned->bytes};
    bool has_room = host_has_room(pinned->bytes, others, 0, 0);

    if (has_room && vendor->host_allocate)
        ask_vendor(vendor, pinned);
    else if (has_room)
        pinned->memory = make_resident(pinned->bytes, numa_node, &promise);
    ts_promise_end(&promise);
    return pinned->is_vendors || (pinned->memory && register_pieces(vendor, pinned));
}

/* ts_cxl_has_stayed bounds the rounds. */
static bool pin_in_cxl(const struct ts_vendor *vendor, struct ts_pinned *pinned)
{
    struct ts_cxl_range range;

    while (ts_cxl_map(pinned->bytes, &range)) {
        pinned->memory = range.memory;

        bool is_registered = register_pieces(vendor, pinned);
        bool has_moved = is_registered && !ts_cxl_has_stayed(&range);

        ts_cxl_forget(&range);
        if (!has_moved)
            return is_registered;
        release(vendor, pinned, pinned->bytes);
    }
    return false;
}

enum ts_status ts_pinned_create(const struct ts_vendor *vendor, enum ts_tier tier, int numa_node,
                                uint64_t bytes, struct ts_pinned *pinned)
{
    struct ts_pinned made = {.bytes = bytes, .tier = tier};

    if (!(tier == TS_TIER_CXL ? pin_in_cxl(vendor, &made) : pin_in_host(vendor, numa_node, &made)))
        return TS_FULL;
    *pinned = made;
    return TS_OK;
}

void ts_pinned_destroy(const struct ts_vendor *vendor, const struct ts_pinned *pinned)
{
    if (!pinned->is_vendors)
        release(vendor, pinned, pinned->bytes);
    else if (vendor->host_free(pinned->memory) != TS_OK)
        ts_info("cannot free %s of pinned memory: %s", ts_size_text(pinned->bytes).text,
                vendor->last_error());
}
