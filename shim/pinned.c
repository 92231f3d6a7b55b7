#include "shim/pinned.h"

#include "shim/host_memory.h"
#include "shim/message.h"
#include "shim/thread.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

#define HUGE_PAGE TS_MIB(2)
#define MAX_NODES 1024
#define MAX_TOUCHERS 12
/* Less than this is touched sooner than another thread would pay for itself. */
#define BYTES_PER_TOUCHER TS_MIB(8)

#define LEAST_MARGIN TS_MIB(64)
#define MOST_MARGIN TS_GIB(2)

/* Bytes that threads are about to touch, which the kernel's figures do not show yet. */
static _Atomic uint64_t promised;

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

/* `others` is what other threads have been promised. */
static bool host_has_room(uint64_t bytes, uint64_t others)
{
    struct ts_host_memory host = ts_host_memory_now();
    /* Ranks run in step, so each of the others may be passing this same check right now. */
    uint64_t margin =
        clamp(host.total / 32, LEAST_MARGIN, MOST_MARGIN) + others + (host.ranks - 1) * bytes;

    if (bytes <= host.available && margin <= host.available - bytes)
        return true;
    ts_warn_once("cannot pin %s more of host memory: %s of %s is available (cgroup limits "
                 "included), and %s must stay free",
                 ts_size_text(bytes).text, ts_size_text(host.available).text,
                 ts_size_text(host.total).text, ts_size_text(margin).text);
    return false;
}

/* Returns NULL with errno set on failure. */
static char *map_aligned(uint64_t bytes)
{
    char *mapping =
        mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    size_t head = -(uintptr_t)mapping % HUGE_PAGE;
    if (head)
        munmap(mapping, head);
    munmap(mapping + head + bytes, HUGE_PAGE - head);
    return mapping + head;
}

/* Preferred, not bound: overfilling a bound node wakes the OOM killer. */
static void prefer_node(void *memory, uint64_t bytes, int node)
{
    enum { WORD_BITS = 8 * sizeof(unsigned long) };
    unsigned long mask[MAX_NODES / WORD_BITS] = {0};

    if (node < 0 || node >= MAX_NODES)
        return;
    mask[node / WORD_BITS] = 1UL << node % WORD_BITS;
    /* The kernel reads one bit fewer than it is told. */
    if (syscall(SYS_mbind, memory, bytes, MPOL_PREFERRED, mask, MAX_NODES + 1UL, 0) != 0)
        ts_info("pinned memory may lie outside NUMA node %d: mbind: %s", node, strerror(errno));
}

struct touching {
    char *memory;
    uint64_t bytes;
    pthread_mutex_t gate;
    _Atomic uint64_t next; /* offset of the first huge page that no thread has taken */
    _Atomic int error;
};

/* Returns 0 or an errno value. */
static int touch_huge_page(char *page)
{
    while (madvise(page, HUGE_PAGE, MADV_POPULATE_WRITE) != 0) {
        if (errno == ENOMEM || errno == EFAULT || errno == EHWPOISON)
            return errno;
        if (errno == EINTR)
            continue;
        /* An older kernel, or a sandbox that filters the call. */
        size_t step = (size_t)getpagesize();
        for (size_t offset = 0; offset < HUGE_PAGE; offset += step)
            ((volatile char *)page)[offset] = 0;
        break;
    }
    return 0;
}

/* One huge page a call: populating holds the address space's lock for reading, and the program's
 * own mmap calls wait for it. */
static void *touch_pages(void *argument)
{
    struct touching *job = argument;

    pthread_mutex_lock(&job->gate);
    pthread_mutex_unlock(&job->gate);
    while (!job->error) {
        uint64_t offset = atomic_fetch_add(&job->next, HUGE_PAGE);

        if (offset >= job->bytes)
            break;
        int error = touch_huge_page(job->memory + offset);
        if (error)
            job->error = error;
    }
    return NULL;
}

static unsigned toucher_count(uint64_t bytes)
{
    cpu_set_t allowed;
    /* The call fails only on a machine with more processors than the set can name. */
    uint64_t processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                              ? (uint64_t)CPU_COUNT(&allowed)
                              : MAX_TOUCHERS;

    return (unsigned)clamp(bytes / BYTES_PER_TOUCHER, 1, clamp(processors, 1, MAX_TOUCHERS));
}

/* Returns 0 or an errno value. */
static int touch(char *memory, uint64_t bytes)
{
    struct touching job = {.memory = memory, .bytes = bytes, .gate = PTHREAD_MUTEX_INITIALIZER};
    pthread_t helpers[MAX_TOUCHERS];
    unsigned wanted = toucher_count(bytes) - 1, started = 0;
    struct ts_shield shield = ts_shield_raise();

    /* Mapping a new thread's stack would wait for those already populating: start all first. */
    pthread_mutex_lock(&job.gate);
    while (started < wanted &&
           ts_thread_start(&helpers[started], "ts-touch", touch_pages, &job) == 0)
        started++;
    pthread_mutex_unlock(&job.gate);
    touch_pages(&job);
    while (started)
        pthread_join(helpers[--started], NULL);
    ts_shield_lower(shield);
    return job.error;
}

/* Returns NULL after saying why. */
static char *make_resident(uint64_t bytes, int numa_node)
{
    char *memory = map_aligned(bytes);
    int error = errno;

    if (memory) {
        /* Both only save time, the second in fork, which would copy every pinned page. */
        madvise(memory, bytes, MADV_HUGEPAGE);
        madvise(memory, bytes, MADV_DONTFORK);
        prefer_node(memory, bytes, numa_node);
        error = touch(memory, bytes);
        if (!error)
            return memory;
        munmap(memory, bytes);
    }
    ts_warn_once("cannot pin %s more of host memory: the kernel refused it (%s); see ulimit -v",
                 ts_size_text(bytes).text, strerror(error));
    return NULL;
}

bool ts_pinned_would_fit(uint64_t bytes)
{
    return host_has_room(bytes, promised);
}

enum ts_status ts_pinned_create(const struct ts_vendor *vendor, int numa_node, uint64_t bytes,
                                struct ts_pinned *pinned)
{
    uint64_t others = atomic_fetch_add(&promised, bytes);
    char *memory = host_has_room(bytes, others) ? make_resident(bytes, numa_node) : NULL;
    uint64_t address;

    atomic_fetch_sub(&promised, bytes);
    if (!memory)
        return TS_FULL;
    if (vendor->host_register(memory, bytes, &address) != TS_OK) {
        ts_warn_once("cannot pin %s more of host memory: the %s driver refused to register it (%s)",
                     ts_size_text(bytes).text, vendor->name, vendor->last_error());
        munmap(memory, bytes);
        return TS_FULL;
    }
    *pinned = (struct ts_pinned){.memory = memory, .address = address, .bytes = bytes};
    return TS_OK;
}

void ts_pinned_destroy(const struct ts_vendor *vendor, const struct ts_pinned *pinned)
{
    if (vendor->host_unregister(pinned->memory) == TS_OK) {
        munmap(pinned->memory, pinned->bytes);
        return;
    }
    /* The driver may still know these addresses, and would take the program's next buffer there
     * for the old pages. Give up the memory, but keep the range from being reused. */
    ts_info("cannot unregister %s of pinned memory: %s", ts_size_text(pinned->bytes).text,
            vendor->last_error());
    madvise(pinned->memory, pinned->bytes, MADV_DONTNEED);
}
