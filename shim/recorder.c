/* The recorder's life cycle, its lock, and the thread that keeps the files current. */
#include "shim/recorder.h"

#include "config/values.h"
#include "shim/hot.h"
#include "shim/live.h"
#include "shim/message.h"
#include "shim/recorder_events.h"
#include "shim/recorder_files.h"
#include "shim/recorder_summary.h"
#include "shim/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PUBLISH_INTERVAL TS_MS(1000)
#define EXIT_PATIENCE_S 2

/* Read without the lock, on every launch. */
TS_HOT_DATA static _Atomic bool running; /* changes under the lock */
TS_HOT_DATA static _Atomic bool fully;   /* likewise */
TS_HOT_DATA static _Atomic bool asleep;  /* whoever clears it posts `wakeup` */
TS_HOT_DATA static _Atomic uint64_t launches, other_work;

/* A leaf: held for no file operation, and for no message. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stopped = PTHREAD_COND_INITIALIZER;
/* Not a condition, because launches must be able to wake the thread without taking the lock. */
static sem_t wakeup;

/* Under the lock. */
static struct {
    struct ts_counters *counters;
    struct ts_sites sites;
    struct ts_symmetric_counters symmetric;
    struct ts_trace_writer *trace;
    enum ts_trace_state trace_state;
    bool withheld; /* no file is wanted, or none unless memory spills */
    size_t source_count;
} kept;

/* Only appended to, under the lock, so a summary reads those that it knows of without it. */
static struct ts_logged_source sources[TS_MAX_SOURCES];

/* Fixed while running. */
static struct ts_process_facts process;
static pthread_t thread;
static bool has_thread;
static bool only_counts;

/* Belongs to start, then to the thread, then to finish. */
static struct {
    struct ts_log_files files;
    struct ts_summary summary;
    bool summary_is_current;
    bool said_unwritable, said_truncated;
} published;

static void wake(void)
{
    if (TS_RARELY(asleep) && atomic_exchange(&asleep, false))
        sem_post(&wakeup);
}

static uint64_t elapsed(void)
{
    return ts_now() - process.start_ns;
}

/* Needs the lock. */
static void stop_tracing(enum ts_trace_state state)
{
    kept.trace_state = state;
    fully = false;
}

/* Needs the lock, which also keeps the times of records in order. */
static void trace(struct ts_trace_record *record)
{
    static const enum ts_trace_state state_after[] = {[TS_END_EXIT] = TS_TRACE_COMPLETE,
                                                      [TS_END_LIMIT] = TS_TRACE_AT_LIMIT,
                                                      [TS_END_NO_MEMORY] = TS_TRACE_OUT_OF_MEMORY};

    if (kept.trace_state != TS_TRACE_RECORDING)
        return;
    record->time_ns = elapsed();
    if (!ts_trace_write(kept.trace, record))
        stop_tracing(state_after[ts_trace_writer_end(kept.trace)]);
}

static bool lock_if_running(void)
{
    if (!running)
        return false;
    pthread_mutex_lock(&lock);
    if (running)
        return true;
    pthread_mutex_unlock(&lock);
    return false;
}

static void unlock_after_change(void)
{
    if (kept.withheld && kept.counters->spilled && !only_counts) {
        kept.withheld = false;
        sem_post(&wakeup);
    }
    wake();
    pthread_mutex_unlock(&lock);
}

void ts_recorder_keep(struct ts_trace_record *record)
{
    if (!lock_if_running())
        return;

    int saved_errno = errno;
    ts_counters_add(kept.counters, record);
    ts_live_note(kept.counters, record);
    if (record->type == TS_RECORD_ALLOCATION)
        ts_sites_add(&kept.sites, record);
    trace(record);
    unlock_after_change();
    errno = saved_errno;
}

uint64_t ts_recorder_keep_site(const char *frames)
{
    bool is_new;

    if (!lock_if_running())
        return 0;

    uint64_t number = ts_sites_number(&kept.sites, frames, &is_new);

    if (is_new)
        trace(&(struct ts_trace_record){.type = TS_RECORD_SITE, .site = {number, frames}});
    unlock_after_change();
    return number;
}

void ts_record_source(const struct ts_memory_source *source, const char *kind)
{
    if (!lock_if_running())
        return;
    if (kept.source_count < TS_MAX_SOURCES)
        sources[kept.source_count++] = (struct ts_logged_source){*source, kind};
    unlock_after_change();
}

void ts_record_rdma(enum ts_tier tier, uint64_t bytes, bool is_registered, const char *route,
                    const char *why_not)
{
    if (!lock_if_running())
        return;
    ts_counters_add_rdma(&kept.counters->tiers[tier].rdma, bytes, is_registered, route, why_not);
    unlock_after_change();
}

void ts_record_symmetric(bool is_in_host, int64_t change)
{
    if (!lock_if_running())
        return;
    ts_symmetric_count_change(&kept.symmetric, is_in_host, change);
    unlock_after_change();
}

void ts_record_peer(size_t peer, bool is_put, uint64_t bytes)
{
    if (!lock_if_running())
        return;
    ts_symmetric_count_transfer(&kept.symmetric, peer, is_put, bytes);
    unlock_after_change();
}

static void fill_in_work(struct ts_counters *counters)
{
    counters->launches = launches;
    counters->other_work = other_work;
}

bool ts_recorder_read(struct ts_counters *counters)
{
    if (!lock_if_running())
        return false;
    *counters = *kept.counters;
    pthread_mutex_unlock(&lock);
    counters->rules = NULL;
    fill_in_work(counters);
    return true;
}

TS_HOT void ts_recorder_count_work(bool is_kernel)
{
    if (TS_RARELY(!running))
        return;
    atomic_fetch_add(is_kernel ? &launches : &other_work, 1);
    wake();
}

bool ts_recording_fully(void)
{
    return atomic_load_explicit(&fully, memory_order_relaxed);
}

static void say_unwritable(int error)
{
    if (!published.said_unwritable)
        ts_warn("cannot write logs in %s: %s; the program goes on (TIERSHIM_LOG_DIR names another "
                "folder)",
                published.files.folder, strerror(error));
    published.said_unwritable = true;
}

static void say_if_truncated(const struct ts_summary *summary)
{
    if (published.said_truncated || published.said_unwritable)
        return;
    if (summary->trace_state == TS_TRACE_AT_LIMIT)
        ts_warn("the trace stops at its limit of %s (TIERSHIM_TRACE_LIMIT); counters stay exact",
                ts_size_text(summary->config->trace_limit).text);
    else if (summary->trace_state == TS_TRACE_OUT_OF_MEMORY)
        ts_warn("the trace stops for lack of memory; counters stay exact");
    published.said_truncated = ts_trace_is_truncated(summary->trace_state);
}

/* Fills the summary, and returns the trace up to the same moment. */
static struct ts_bytes take_snapshot(struct ts_summary *summary)
{
    struct ts_bytes pending = {0};

    pthread_mutex_lock(&lock);
    ts_counters_copy(summary->counters, kept.counters);
    fill_in_work(summary->counters);
    ts_sites_rank(&kept.sites, &summary->sites);
    ts_symmetric_copy(&summary->symmetric, &kept.symmetric);
    summary->source_count = kept.source_count;
    summary->elapsed_ns = elapsed();
    summary->trace_state = kept.trace_state;
    if (kept.trace && kept.trace_state != TS_TRACE_UNWRITABLE)
        pending = ts_trace_writer_take(kept.trace);
    pthread_mutex_unlock(&lock);
    return pending;
}

/* Each record builds on those before it, so a trace cannot resume after a gap. */
static void publish_trace(struct ts_summary *summary, struct ts_bytes pending)
{
    int error = pending.length ? ts_log_files_append_trace(&published.files, pending) : 0;

    summary->trace_bytes = published.files.trace_bytes;
    if (!error)
        return;
    say_unwritable(error);
    summary->trace_state = TS_TRACE_UNWRITABLE;
    pthread_mutex_lock(&lock);
    stop_tracing(TS_TRACE_UNWRITABLE);
    pthread_mutex_unlock(&lock);
}

/* The summary is tried again after a failure: a disk may be full for only a while. */
static void publish(void)
{
    struct ts_summary *summary = &published.summary;
    struct ts_bytes pending = take_snapshot(summary);

    publish_trace(summary, pending);
    free(pending.data);

    struct ts_bytes json = ts_summary_json(summary);
    int error = json.data ? ts_log_files_replace_summary(&published.files, json) : ENOMEM;
    free(json.data);
    published.summary_is_current = !error;
    if (error)
        say_unwritable(error);
    say_if_truncated(summary);
}

/* Returns false, at once, when the recorder stops. */
static bool pause_until(uint64_t due)
{
    pthread_mutex_lock(&lock);
    for (uint64_t now; running && (now = ts_now()) < due;)
        ts_wait(&stopped, &lock, due - now);
    bool goes_on = running;
    pthread_mutex_unlock(&lock);
    return goes_on;
}

static void *keep_files_current(void *unused)
{
    for (uint64_t due = 0;; due = ts_now() + PUBLISH_INTERVAL) {
        while (sem_wait(&wakeup) != 0)
            continue;
        if (!pause_until(due))
            return unused;
        /* Before the snapshot, so that whatever it misses wakes the thread again. */
        asleep = true;
        publish();
    }
}

static struct ts_trace_writer *begin_trace(const struct ts_config *config)
{
    struct ts_trace_record start = {.type = TS_RECORD_START,
                                    .start = {.unix_ns = process.start_unix_ns,
                                              .monotonic_ns = process.start_ns,
                                              .level = config->trace,
                                              .pid = process.pid,
                                              .rank = process.ranks.rank,
                                              .host = process.host,
                                              .mode = ts_type_mode.choices[config->mode]}};

    return ts_trace_writer_new(&start, config->trace_limit);
}

/* Returns 0 or an errno value; call release either way. */
static int prepare(const struct ts_config *config)
{
    only_counts = config->log_when == TS_LOG_NEVER;

    bool traces = config->trace != TS_TRACE_OFF && !only_counts;

    ts_process_read(&process);
    memset(&published, 0, sizeof published);
    published.summary = (struct ts_summary){.config = config,
                                            .process = &process,
                                            .sources = sources,
                                            .counters = ts_counters_new(&config->rules)};
    kept.counters = ts_counters_new(&config->rules);
    kept.trace = traces ? begin_trace(config) : NULL;
    kept.trace_state = traces ? TS_TRACE_RECORDING : TS_TRACE_NOT_KEPT;
    kept.withheld = config->log_when != TS_LOG_ALWAYS;
    kept.source_count = 0;
    kept.symmetric = (struct ts_symmetric_counters){0};
    launches = other_work = 0;
    asleep = !kept.withheld;
    sem_init(&wakeup, 0, 0);

    if (!kept.counters || !published.summary.counters || (traces && !kept.trace))
        return ENOMEM;
    return only_counts ? 0 : ts_log_files_name(&published.files, config->log_dir, &process);
}

static void release(void)
{
    ts_log_files_free(&published.files);
    free(published.summary.counters);
    free(kept.counters);
    free(published.summary.symmetric.peers);
    free(kept.symmetric.peers);
    ts_sites_free(&kept.sites);
    ts_trace_writer_free(kept.trace);
    ts_process_free(&process);
}

static void start(const struct ts_config *config)
{
    int error = prepare(config);

    if (error) {
        ts_warn("cannot keep logs in %s: %s; the program goes on", config->log_dir,
                strerror(error));
        release();
        return;
    }
    /* Here and not on the thread, so that even the shortest life leaves both files. */
    if (!kept.withheld)
        publish();

    pthread_mutex_lock(&lock);
    if (!only_counts)
        error = ts_thread_start(&thread, "ts-recorder", keep_files_current, NULL);
    has_thread = !only_counts && !error;
    fully = config->trace == TS_TRACE_FULL && kept.trace_state == TS_TRACE_RECORDING;
    running = true;
    pthread_mutex_unlock(&lock);
    if (error)
        ts_warn("logs are written only at exit: cannot start a thread: %s", strerror(error));
}

/* A signal handler may call exit on a thread that it interrupted in the middle of a record. The
 * files then stay as they were last written, which is better than never exiting. */
static bool lock_for_exit(void)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += EXIT_PATIENCE_S;
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

/* Returns whether this call was the one that stopped the recorder. */
static bool stop(void)
{
    if (!lock_for_exit())
        return false;
    bool was_running = atomic_exchange(&running, false);
    if (was_running) {
        trace(&(struct ts_trace_record){.type = TS_RECORD_END, .end = TS_END_EXIT});
        pthread_cond_signal(&stopped);
        sem_post(&wakeup);
    }
    pthread_mutex_unlock(&lock);
    if (was_running && has_thread)
        pthread_join(thread, NULL);
    return was_running;
}

static void finish(void)
{
    if (!stop())
        return;
    if (!kept.withheld) {
        published.summary.exited = true;
        publish();
        ts_summary_say(&published.summary,
                       published.summary_is_current ? published.files.stem : NULL);
    }
    release();
}

void ts_recorder_start(const struct ts_config *config)
{
    if (running)
        return;
    struct ts_shield shield = ts_shield_raise();
    start(config);
    ts_shield_lower(shield);
}

void ts_recorder_finish(void)
{
    if (!running)
        return;
    struct ts_shield shield = ts_shield_raise();
    finish();
    ts_shield_lower(shield);
}

/* There is no descriptor to close, and nothing is freed: another thread may have been changing it.
 * With `running` clear, no entry point touches the lock, which that thread may have held. */
void ts_recorder_forget(void)
{
    running = false;
    fully = false;
}
