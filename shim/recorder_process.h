/* Which process a log is about. Read once, since programs change their environment and title. */
#ifndef TS_SHIM_RECORDER_PROCESS_H
#define TS_SHIM_RECORDER_PROCESS_H

#include "shim/ranks.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

struct ts_process_facts {
    char host[HOST_NAME_MAX + 1];
    int pid, parent_pid;
    uint64_t start_unix_ns, start_ns; /* one moment, by the calendar and by ts_now */
    char start_time[40];              /* the same in UTC, as 2026-01-31T12:00:00.123Z */
    struct ts_ranks ranks;            /* with a copy of the job's name */
    char *command;                    /* arguments, each ending in a zero byte */
    size_t command_bytes;
};

/* Leaves empty what it cannot learn. */
void ts_process_read(struct ts_process_facts *process);
void ts_process_free(struct ts_process_facts *process);

#endif
