#include "tests/emu/core/physical.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

enum { GARBAGE_BYTES = 128 << 10, GARBAGE_SHIFTS = 4093 };

static const struct emu_class physical_class = {sizeof(struct emu_physical), NULL};

static int memory_file = -1;
static struct emu_physical *extents; /* by file_offset */
static unsigned char garbage[GARBAGE_BYTES + GARBAGE_SHIFTS];

enum emu_status emu_charge(int location, uint64_t bytes)
{
    const struct emu_settings *settings = emu_settings();
    uint64_t capacity = location == EMU_HOST ? settings->host_bytes : settings->hbm_bytes;
    uint64_t *used = &emu_figures.used_bytes[location];

    if (bytes > capacity - *used)
        return EMU_FULL;
    *used += bytes;
    if (emu_figures.peak_bytes[location] < *used)
        emu_figures.peak_bytes[location] = *used;
    return EMU_OK;
}

void emu_refund(int location, uint64_t bytes)
{
    emu_figures.used_bytes[location] -= bytes;
}

static void open_memory_file(void)
{
    unsigned seed = 1;

    memory_file = memfd_create("emulated-device", MFD_CLOEXEC);
    if (memory_file < 0) {
        emu_complain("memfd_create: %m");
        abort();
    }
    for (size_t i = 0; i < sizeof garbage; i++)
        garbage[i] = (unsigned char)(1 + rand_r(&seed) % 255);
}

/* First fit, so that the file stays about as large as the peak in use and its pages stay warm. */
static void place(struct emu_physical *physical)
{
    struct emu_physical *after;

    DL_FOREACH (extents, after) {
        if (after->file_offset - physical->file_offset >= physical->bytes)
            break;
        physical->file_offset = after->file_offset + after->bytes;
    }
    DL_PREPEND_ELEM(extents, after, physical);
}

/* The garbage differs from one call to the next, so that reading it never gives a steady result. */
static bool scribble(uint64_t offset, uint64_t bytes)
{
    static unsigned calls;
    const unsigned char *source = garbage + calls++ % GARBAGE_SHIFTS;
    ssize_t written = 0;

    emu_unlock();
    for (; bytes && written >= 0; offset += (uint64_t)written, bytes -= (uint64_t)written)
        written = pwrite(memory_file, source, bytes < GARBAGE_BYTES ? bytes : GARBAGE_BYTES,
                         (off_t)offset);
    emu_lock();
    return written >= 0;
}

enum emu_status emu_physical_create(int location, uint64_t bytes, struct emu_physical **created)
{
    EMU_TRY(emu_charge(location, bytes));
    if (memory_file < 0)
        open_memory_file();

    struct emu_physical *physical = emu_object_new(&physical_class, NULL);
    physical->location = location;
    physical->bytes = bytes;
    place(physical);
    bool backed = scribble(physical->file_offset, bytes);
    emu_physical_retain(physical);
    if (!backed) {
        emu_physical_release(physical);
        return EMU_FULL;
    }
    *created = physical;
    return EMU_OK;
}

struct emu_physical *emu_physical_find(uint64_t handle)
{
    struct emu_physical *physical = emu_object_find(&physical_class, (void *)handle);
    return physical && physical->handles ? physical : NULL;
}

static void free_if_unused(struct emu_physical *physical)
{
    if (physical->handles || physical->mappings)
        return;
    emu_refund(physical->location, physical->bytes);
    DL_DELETE(extents, physical); /* NOLINT(clang-analyzer-core.NullDereference): it is listed */
    emu_object_delete(physical);
}

void emu_physical_retain(struct emu_physical *physical)
{
    physical->handles++;
    emu_figures.live_handles++;
}

void emu_physical_release(struct emu_physical *physical)
{
    physical->handles--;
    emu_figures.live_handles--;
    free_if_unused(physical);
}

void emu_physical_unmapped(struct emu_physical *physical)
{
    physical->mappings--;
    free_if_unused(physical);
}

void emu_physical_show(const struct emu_physical *physical, void *where, uint64_t bytes)
{
    void *shown = physical ? mmap(where, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                                  memory_file, (off_t)physical->file_offset)
                           : mmap(where, bytes, PROT_NONE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    if (shown == MAP_FAILED) {
        emu_complain("mmap: %m");
        abort();
    }
}
