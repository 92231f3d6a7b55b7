/* What a program did on one device, read from a `full` trace and freed of what tiershim did then:
 * the events in order, and the time that the host and the device each needed for them. */
#ifndef TS_CLI_REPLAY_JOB_H
#define TS_CLI_REPLAY_JOB_H

#include "cli/replay/link.h"
#include "config/problems.h"
#include "policy/array.h"
#include "shim/trace_format.h"

#define TS_NO_BLOCK UINT32_MAX

/* Bytes that left HBM in the recorded run. */
struct ts_job_evictions {
    uint64_t written, unchanged; /* by whether they had changed since their load */
    uint64_t spared, in_vain;    /* after a write ahead, by whether they had changed since that */
};

struct ts_job_block {
    struct ts_span span;
    enum ts_route route;
    uint32_t site;          /* 0 for none */
    uint32_t before, after; /* the mappings that it touched when it was made */

    /* As recorded. With `was_placed` it stayed in `tier` for life, hbm being the vendor's. */
    enum ts_tier tier;
    bool was_placed, had_rule, was_chosen;
    bool is_never_paged, has_tensors;
    /* How many launches there had been; the second is UINT32_MAX if it was never freed. */
    uint32_t made_at, freed_at;
    struct ts_job_evictions evicted;
};

struct ts_job_launch {
    size_t first_use;
    uint32_t use_count;
    bool is_minor, names_everything, crosses_link;
    bool was_fenced; /* HBM had run short, so it cost the host more */
    uint64_t device_ns;
};

struct ts_job_event {
    enum ts_job_event_kind {
        TS_JOB_ALLOCATE,
        TS_JOB_FREE,
        TS_JOB_BIRTH,
        TS_JOB_DEATH,
        TS_JOB_LAUNCH,
        TS_JOB_SYNC
    } kind;
    /* A block or a launch; for a wait, how many launches must have finished. */
    uint32_t index;
    struct ts_span tensor;
    uint64_t host_ns; /* before it */
};

struct ts_job {
    int device, ordinal;
    unsigned device_count; /* in the trace */
    char vendor[16], name[96];
    enum ts_mode mode;
    uint64_t total_bytes, granularity;
    uint64_t limit, room;    /* the second is less if the device had less free */
    uint64_t in_place_bytes; /* that the recorded run mapped */
    bool can_remap, has_tensors, has_graphs, used_cxl;
    bool is_paced;       /* the trace says when the device finished each launch */
    uint64_t unreplayed; /* bytes of allocations that no limit covers, or that have no address */
    uint64_t peak_allocated, peak_live;
    struct ts_cause cut; /* why it is not the whole run; empty if it is */

    TS_ARRAY(struct ts_job_event) events;
    TS_ARRAY(struct ts_job_block) blocks;
    TS_ARRAY(struct ts_job_launch) launches;
    TS_ARRAY(struct ts_span) uses;
    TS_ARRAY(uint32_t) used_blocks; /* one for each use */
    TS_ARRAY(char *) sites;         /* site n is at n - 1 */
    uint32_t queue_depth;           /* launches that the driver takes ahead of the device */

    /* A step runs from the end of that many launches to the next such mark. Fewer than two marks
     * mean that the job has no period. */
    TS_ARRAY(uint32_t) marks;

    /* Of the recorded run. Rates that it does not show are 0. */
    struct ts_link link;
    struct ts_job_evictions evicted;
    uint64_t step_ns, loaded_per_step;
};

/* `device` is its number in the trace, or negative for the one with most launches. Returns false,
 * with the reason in *cause, if there is nothing to replay. Free the job either way. */
bool ts_job_read(struct ts_job *job, const char *path, int device, struct ts_cause *cause);
void ts_job_free(struct ts_job *job);

/* A trace does not say what launches write, only what its own evictions found. A piece's first two
 * are copies in any case, so a block with no more than those is taken to be like most. */
static inline bool ts_job_only_reads(const struct ts_job *job, const struct ts_job_block *block)
{
    bool is_known = block->evicted.unchanged || block->evicted.written > 2 * block->span.bytes;
    const struct ts_job_evictions *seen = is_known ? &block->evicted : &job->evicted;

    return seen->unchanged &&
           seen->unchanged + (is_known ? 2 * block->span.bytes : 0) > seen->written;
}

/* Likewise, whether the use that follows a write ahead only reads. */
static inline bool ts_job_reads_last(const struct ts_job *job, const struct ts_job_block *block)
{
    bool is_known = block->evicted.spared || block->evicted.in_vain;
    const struct ts_job_evictions *seen = is_known ? &block->evicted : &job->evicted;

    return seen->spared > seen->in_vain;
}

static inline size_t ts_job_steps(const struct ts_job *job)
{
    return job->marks.count ? job->marks.count - 1 : 0;
}

/* The planner needs a few steps to learn a job, so only the last half count as steady. */
static inline size_t ts_job_first_steady_step(const struct ts_job *job)
{
    return ts_job_steps(job) / 2;
}

#endif
