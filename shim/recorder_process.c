#include "shim/recorder_process.h"

#include "shim/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The summary is rewritten every second, and a command line can run to megabytes. */
#define MAX_COMMAND_BYTES 16384

static void read_command(struct ts_process_facts *process)
{
    FILE *file = fopen("/proc/self/cmdline", "rce");

    if (!file)
        return;
    /* One zero more than is read, for an argument that was cut short. */
    process->command = calloc(1, MAX_COMMAND_BYTES + 1);
    if (process->command)
        process->command_bytes = fread(process->command, 1, MAX_COMMAND_BYTES, file);
    fclose(file);
}

static void read_time(struct ts_process_facts *process)
{
    struct timespec now;
    struct tm utc;

    clock_gettime(CLOCK_REALTIME, &now);
    process->start_ns = ts_now();
    process->start_unix_ns = (uint64_t)now.tv_sec * TS_MS(1000) + (uint64_t)now.tv_nsec;
    size_t length = strftime(process->start_time, sizeof process->start_time, "%Y-%m-%dT%H:%M:%S",
                             gmtime_r(&now.tv_sec, &utc));
    snprintf(process->start_time + length, sizeof process->start_time - length, ".%03uZ",
             (unsigned)(now.tv_nsec / TS_MS(1)));
}

void ts_process_read(struct ts_process_facts *process)
{
    *process = (struct ts_process_facts){
        .pid = getpid(), .parent_pid = getppid(), .ranks = ts_ranks_read()};
    if (process->ranks.job)
        process->ranks.job = strdup(process->ranks.job);
    gethostname(process->host, sizeof process->host - 1);
    read_command(process);
    read_time(process);
}

void ts_process_free(struct ts_process_facts *process)
{
    free((char *)process->ranks.job);
    free(process->command);
    *process = (struct ts_process_facts){0};
}
