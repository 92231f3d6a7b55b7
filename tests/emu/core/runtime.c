#include "tests/emu/core/runtime.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

struct emu_figures emu_figures;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void emu_lock(void)
{
    pthread_mutex_lock(&lock);
}

void emu_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void unlock_when_cancelled(void *unused)
{
    (void)unused;
    emu_unlock();
}

void emu_wait(void)
{
    pthread_cleanup_push(unlock_when_cancelled, NULL);
    pthread_cond_wait(&changed, &lock);
    pthread_cleanup_pop(0);
}

void emu_wake(void)
{
    pthread_cond_broadcast(&changed);
}

uint64_t emu_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void emu_complain(const char *format, ...)
{
    char line[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "emulated device: %s\n", line);
}

void *emu_calloc(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        abort();
    return memory;
}

/* ---- Settings ---- */

static _Noreturn void reject(const char *variable, const char *expected)
{
    emu_complain("%s=%s: expected %s", variable, getenv(variable), expected);
    abort();
}

static uint64_t number_setting(const char *variable, uint64_t fallback, uint64_t most)
{
    static const char units[] = "KMGT";
    const char *text = getenv(variable);
    char *end;

    if (!text)
        return fallback;
    uint64_t value = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (end == text || end[unit ? 1 : 0] || value > most >> shift)
        reject(variable, "a whole number in range, perhaps followed by K, M, G or T");
    return value << shift;
}

const struct emu_settings *emu_settings(void)
{
    static struct emu_settings settings;
    static bool read;

    if (!read) {
        settings.devices = (int)number_setting("TSEMU_DEVICES", 1, EMU_MAX_DEVICES);
        settings.nodes = (int)number_setting("TSEMU_NODES", 1, EMU_MAX_DEVICES);
        settings.hbm_bytes = number_setting("TSEMU_HBM", 1ULL << 30, 1ULL << 44);
        settings.host_bytes = number_setting("TSEMU_HOST", 8ULL << 30, 1ULL << 44);
        settings.seed = number_setting("TSEMU_SEED", 1, UINT64_MAX);
        settings.jitter_us = number_setting("TSEMU_JITTER_US", 0, 999999);
        settings.scrub_us = number_setting("TSEMU_SCRUB_US", 0, 999999);
        settings.pins = number_setting("TSEMU_PIN", 0, 1);
        read = true;
    }
    return &settings;
}

__attribute__((no_sanitize("address", "thread", "undefined"))) bool emu_is_hidden(const char *name)
{
    for (const char *item = getenv("TSEMU_HIDE"); item && *item; item += *item == ',') {
        size_t length = strcspn(item, ",");
        if (length == strlen(name) && strncmp(item, name, length) == 0)
            return true;
        item += length;
    }
    return false;
}

/* ---- Calls ---- */

struct failure {
    char name[64];
    uint64_t first, last, seen;
    int code;
    struct failure *next;
};

static struct emu_function *called;

/* Reads name:first:code, name:first-last:code or name:first-:code. */
static bool parse_failure(const char **text, struct failure *rule)
{
    int length = 0;
    char *end;

    if (sscanf(*text, "%63[^:,]:%n", rule->name, &length) != 1 || !length)
        return false;
    rule->first = rule->last = strtoull(*text + length, &end, 10);
    if (*end == '-')
        rule->last = *++end == ':' ? UINT64_MAX : strtoull(end, &end, 10);
    if (*end != ':')
        return false;
    rule->code = (int)strtol(end + 1, &end, 10);
    *text = end + (*end == ',');
    return rule->first && rule->first <= rule->last && rule->code && (*end == ',' || !*end);
}

static struct failure *rules;
static bool has_read_rules;
static uint64_t failed_calls;

static void set_rules(const char *text)
{
    struct failure *rule, *next;

    LL_FOREACH_SAFE (rules, rule, next)
        free(rule);
    rules = NULL;
    has_read_rules = true;
    while (text && *text) {
        rule = emu_calloc(sizeof *rule);
        if (!parse_failure(&text, rule))
            reject("TSEMU_FAIL", "function:call[-[call]]:code, separated by commas");
        LL_APPEND(rules, rule);
    }
}

uint64_t emu_probe_fail(const char *text)
{
    emu_lock();
    uint64_t failed = failed_calls;
    failed_calls = 0;
    set_rules(text);
    emu_unlock();
    return failed;
}

static bool names(const struct failure *rule, const char *function)
{
    size_t length = strlen(rule->name);

    return strcmp(rule->name, "*") == 0 || (strncmp(function, rule->name, length) == 0 &&
                                            (!function[length] || function[length] == '_'));
}

int emu_count_call(struct emu_function *function)
{
    struct failure *rule;
    int code = 0;

    emu_figures.activity.calls++;
    if (!function->calls++)
        LL_APPEND2(called, function, next_called);
    if (!has_read_rules)
        set_rules(getenv("TSEMU_FAIL"));
    LL_FOREACH (rules, rule) {
        if (!names(rule, function->name))
            continue;
        rule->seen++;
        if (rule->first <= rule->seen && rule->seen <= rule->last)
            code = rule->code;
    }
    failed_calls += code != 0;
    return code;
}

/* ---- The process's life ---- */

static pid_t loaded_by;

static void resume_in_child(void)
{
    emu_figures.forked = emu_figures.initialized;
    emu_unlock();
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    loaded_by = getpid();
    pthread_atfork(emu_lock, emu_unlock, resume_in_child);
}

static void write_report(FILE *file)
{
    uint64_t hbm_bytes = 0, peak_hbm_bytes = 0;

    for (int device = 0; device < EMU_MAX_DEVICES; device++) {
        hbm_bytes += emu_figures.used_bytes[device];
        if (peak_hbm_bytes < emu_figures.peak_bytes[device])
            peak_hbm_bytes = emu_figures.peak_bytes[device];
    }
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"initialized", emu_figures.initialized},
        {"hbm_bytes", hbm_bytes},
        {"peak_hbm_bytes", peak_hbm_bytes},
        {"host_bytes", emu_figures.used_bytes[EMU_HOST]},
        {"peak_host_bytes", emu_figures.peak_bytes[EMU_HOST]},
        {"live_handles", emu_figures.live_handles},
        {"live_reservations", emu_figures.live_reservations},
        {"faults", emu_figures.faults},
        {"scrub_stalls", emu_figures.scrub_stalls},
    };

    fputs("{", file);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        fprintf(file, "\"%s\": %" PRIu64 ",\n ", figures[i].name, figures[i].value);
    fputs("\"calls\": {", file);
    for (const struct emu_function *function = called; function; function = function->next_called)
        fprintf(file, "\n  \"%s\": %" PRIu64 "%s", function->name, function->calls,
                function->next_called ? "," : "");
    fputs("}}\n", file);
}

__attribute__((destructor)) static void report_at_exit(void)
{
    const char *path = getenv("TSEMU_REPORT");

    if (!path || getpid() != loaded_by)
        return;
    FILE *file = fopen(path, "we");
    if (!file) {
        emu_complain("TSEMU_REPORT=%s: %m", path);
        return;
    }
    emu_lock();
    write_report(file);
    emu_unlock();
    fclose(file);
}

/* ---- Objects ---- */

struct header {
    const void *handle;
    const struct emu_class *class;
    const void *owner;
    UT_hash_handle hh;
    max_align_t object[];
};

static struct header *objects;

void *emu_object_new(const struct emu_class *class, const void *owner)
{
    struct header *header = emu_calloc(sizeof *header + class->bytes);

    header->handle = header->object;
    header->class = class;
    header->owner = owner;
    HASH_ADD_PTR(objects, handle, header);
    return header->object;
}

void *emu_object_find(const struct emu_class *class, const void *handle)
{
    struct header *header;

    HASH_FIND_PTR(objects, &handle, header);
    return header && header->class == class ? header->object : NULL;
}

void emu_object_delete(void *object)
{
    struct header *header = (void *)((char *)object - offsetof(struct header, object));

    HASH_DEL(objects, header);
    if (header->class->finish)
        header->class->finish(object);
    free(header);
}

static void *first_owned(const void *owner)
{
    for (struct header *header = objects; header; header = header->hh.next)
        if (header->owner == owner) /* NOLINT(clang-analyzer-unix.Malloc): misreads HASH_DEL */
            return header->object;
    return NULL;
}

void emu_object_delete_owned(const void *owner)
{
    /* Search afresh each time: finishing one object may delete others. */
    for (void *object; (object = first_owned(owner));)
        emu_object_delete(object);
}
