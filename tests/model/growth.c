/* Caches make each figure go up and down, whereas a leak lifts its floor. So the least of the last
 * samples is compared with the most of those that followed the warm-up. */
#include "tests/model/growth.h"

#include "tests/emu/holdings.h"
#include "tests/model/model.h"

#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

/* Shares of the run. */
#define WARM_UP_ENDS 0.1
#define EARLY_ENDS 0.3
#define LATE_BEGINS 0.8

static uint64_t count_entries(const char *path)
{
    DIR *folder = checked(opendir(path));
    uint64_t count = 0;

    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

/* Counts the lines of a file, or adds up the numbers that follow `label` in them. */
static uint64_t scan_lines(const char *path, const char *label)
{
    FILE *file = checked(fopen(path, "re"));
    char *line = NULL;
    size_t capacity = 0;
    uint64_t sum = 0;

    while (getline(&line, &capacity, file) > 0)
        if (!label || strncmp(line, label, strlen(label)) == 0)
            sum += label ? strtoull(line + strlen(label), NULL, 10) : 1;
    free(line);
    fclose(file);
    return sum;
}

static uint64_t heap_kib(void)
{
    struct mallinfo2 heap = mallinfo2();

    return (heap.uordblks + heap.hblkhd) >> 10;
}

static uint64_t pinned_kib(void)
{
    return emu_probe_holdings().host_bytes >> 10;
}

/* Without device memory and pinned memory, which have figures of their own. */
static uint64_t resident_kib(void)
{
    malloc_trim(0);

    uint64_t resident = scan_lines("/proc/self/status", "RssAnon:"), pinned = pinned_kib();
    return resident - MIN(resident, pinned);
}

static uint64_t device_kib(void)
{
    return emu_probe_holdings().hbm_bytes >> 10;
}

static uint64_t descriptors(void)
{
    return count_entries("/proc/self/fd");
}

static uint64_t threads(void)
{
    return count_entries("/proc/self/task");
}

static uint64_t mappings(void)
{
    return scan_lines("/proc/self/maps", NULL);
}

static uint64_t handles(void)
{
    return emu_probe_holdings().handles;
}

static uint64_t reservations(void)
{
    return emu_probe_holdings().reservations;
}

static struct figure {
    const char *name;
    uint64_t (*measure)(void);
    uint64_t allowed;
    uint64_t early_most, late_least, most;
} figures[] = {
    {.name = "heap, KiB", heap_kib, 1 << 10},
    {.name = "resident, KiB", resident_kib, 16 << 10},
    /* The store keeps what its fullest moment took, and a longer run has a fuller one. */
    {.name = "pinned, KiB", pinned_kib, 256 << 10},
    {.name = "device, KiB", device_kib, 0},
    {.name = "descriptors", descriptors, 0},
    {.name = "threads", threads, 0},
    {.name = "mappings", mappings, 16},
    {.name = "handles", handles, 0},
    {.name = "reservations", reservations, 0},
};

static unsigned early_samples, late_samples;

void growth_sample(double progress)
{
    bool is_early = progress >= WARM_UP_ENDS && progress < EARLY_ENDS;
    bool is_late = progress >= LATE_BEGINS;

    if (!emu_probe_holdings)
        die(EXIT_NO_DEVICE, "a soak needs the emulated device");
    for (struct figure *figure = figures; figure < figures + COUNT(figures); figure++) {
        uint64_t value = figure->measure();

        figure->most = MAX(figure->most, value);
        if (is_early)
            figure->early_most = MAX(figure->early_most, value);
        if (is_late)
            figure->late_least = late_samples ? MIN(figure->late_least, value) : value;
    }
    early_samples += is_early;
    late_samples += is_late;
}

bool growth_report(void)
{
    bool is_steady = early_samples && late_samples;

    printf("%-14s %12s %12s %12s %12s\n", "", "early most", "late least", "may grow by", "most");
    for (const struct figure *figure = figures; figure < figures + COUNT(figures); figure++) {
        bool grew = figure->late_least > figure->early_most + figure->allowed;

        printf("%-14s %12" PRIu64 " %12" PRIu64 " %12" PRIu64 " %12" PRIu64 "%s\n", figure->name,
               figure->early_most, figure->late_least, figure->allowed, figure->most,
               grew ? "  GREW" : "");
        is_steady &= !grew;
    }
    printf("from %u early and %u late samples%s\n", early_samples, late_samples,
           early_samples && late_samples ? "" : ": too few, so run for longer");
    return is_steady;
}
