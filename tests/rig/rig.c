#include "tests/rig/rig.h"

#include "shim/process.h"
#include "tests/rig/registration.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The linker sends tiershim's calls of `name` to wrap_name. rig.mk finds the names here. */
#define WRAP(name) \
    __typeof__(name) real_##name __asm__("__real_" #name), wrap_##name __asm__("__wrap_" #name)

WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(pthread_create);
WRAP(clock_gettime);
WRAP(pthread_cond_clockwait);
WRAP(fopen);
WRAP(mmap);
WRAP(munmap);
WRAP(madvise);

/* ---- Settings ---- */

static unsigned long failing_place, sparse_bytes;
static bool fails_for_good;
uint64_t rig_registration_bytes;

static unsigned long number_in(const char *variable)
{
    const char *setting = getenv(variable);

    return setting ? strtoul(setting, NULL, 10) : 0;
}

__attribute__((constructor)) static void read_settings(void)
{
    const char *failure = getenv("TSRIG_FAIL");

    failing_place = number_in("TSRIG_FAIL");
    fails_for_good = failure && strchr(failure, '-');
    sparse_bytes = TS_GIB(number_in("TSRIG_SPARSE_GIB"));
    rig_registration_bytes = TS_MIB(number_in("TSRIG_REGISTRATION_MIB"));
}

/* ---- Failures ---- */

static __thread void (*interruption)(void);

void rig_interrupt_allocation(void (*handler)(void))
{
    interruption = handler;
}

static bool is_chosen(const void *place)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const void *places[256];
    static size_t count;
    size_t index = 0;

    pthread_mutex_lock(&lock);
    while (index < count && places[index] != place)
        index++;
    bool is_first = index == count && count + 1 == failing_place;
    if (index == count && count < sizeof places / sizeof *places)
        places[count++] = place;
    bool chosen = is_first || (fails_for_good && count >= failing_place);
    pthread_mutex_unlock(&lock);
    if (is_first)
        fputs("rig: failed\n", stderr);
    return chosen;
}

/* A trylock would also fail while the mover has the lock, and this thread is anywhere. */
static bool holds_pager_lock(void)
{
    return __atomic_load_n(&ts_process.lock.__data.__owner, __ATOMIC_RELAXED) == gettid();
}

static bool fails(const void *place)
{
    void (*handler)(void) = interruption;

    if (handler && holds_pager_lock()) {
        interruption = NULL;
        handler();
    }
    if (!failing_place || !is_chosen(place))
        return false;
    errno = ENOMEM;
    return true;
}

#define FAILS() fails(__builtin_return_address(0))

void *wrap_malloc(size_t bytes)
{
    return FAILS() ? NULL : real_malloc(bytes);
}

void *wrap_calloc(size_t count, size_t bytes)
{
    return FAILS() ? NULL : real_calloc(count, bytes);
}

void *wrap_realloc(void *old, size_t bytes)
{
    return FAILS() ? NULL : real_realloc(old, bytes);
}

/* All threads start in one place, so what they run tells them apart. */
int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *argument)
{
    return fails((const void *)run) ? EAGAIN
                                    : real_pthread_create(thread, attributes, run, argument);
}

/* ---- Time ---- */

static _Atomic int64_t skipped_ms;

void rig_skip_ms(unsigned ms)
{
    skipped_ms += ms;
}

static struct timespec shifted(struct timespec time, int64_t ms)
{
    const int64_t second = 1000000000;
    int64_t ns = time.tv_sec * second + time.tv_nsec + ms * 1000000;

    return ns < 0 ? (struct timespec){0} : (struct timespec){ns / second, ns % second};
}

int wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = real_clock_gettime(clock, now);

    if (clock == CLOCK_MONOTONIC)
        *now = shifted(*now, skipped_ms);
    return result;
}

int wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                                const struct timespec *until)
{
    struct timespec really = shifted(*until, -skipped_ms);

    return real_pthread_cond_clockwait(condition, lock, clock, &really);
}

/* ---- A cgroup, or a sparse machine ---- */

static atomic_ulong limit, mapped, peak;

void rig_limit_memory(unsigned long bytes)
{
    limit = bytes;
    peak = mapped;
}

unsigned long rig_peak_memory(void)
{
    return peak;
}

void *wrap_mmap(void *address, size_t bytes, int access, int flags, int file, off_t offset)
{
    void *memory = real_mmap(address, bytes, access, flags, file, offset);

    if (memory != MAP_FAILED && atomic_fetch_add(&mapped, bytes) + bytes > peak)
        peak = mapped;
    return memory;
}

int wrap_munmap(void *memory, size_t bytes)
{
    mapped -= bytes;
    return real_munmap(memory, bytes);
}

/* Huge pages would only make sparse memory dearer. */
int wrap_madvise(void *memory, size_t bytes, int advice)
{
    enum { POPULATE_WRITE = 23 };

    if (sparse_bytes && (advice == POPULATE_WRITE || advice == MADV_HUGEPAGE))
        return 0;
    return real_madvise(memory, bytes, advice);
}

static FILE *file_of(const char *format, unsigned long number)
{
    FILE *file = fmemopen(NULL, 64, "w+");

    if (file) {
        fprintf(file, format, number);
        rewind(file);
    }
    return file;
}

FILE *wrap_fopen(const char *path, const char *mode)
{
    if (sparse_bytes && strstr(path, "proc/meminfo"))
        return file_of("MemTotal: %1$lu kB\nMemAvailable: %1$lu kB\n", sparse_bytes / 1024);
    if (sparse_bytes && (strstr(path, "cgroup") || strstr(path, "sys/devices/system/node"))) {
        errno = ENOENT;
        return NULL;
    }
    if (!limit)
        return real_fopen(path, mode);
    if (strcmp(path, "/proc/self/cgroup") == 0)
        return file_of("%lu::/rig\n", 0);
    if (strstr(path, "/rig/memory.max"))
        return file_of("%lu\n", limit);
    if (strstr(path, "/rig/memory.current"))
        return file_of("%lu\n", mapped);
    return real_fopen(path, mode);
}
