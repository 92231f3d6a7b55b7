/* A process's two log files. One thread at a time may use them.
 *
 * No descriptor stays open between updates, so there is none for the program to close, reuse or
 * pass to a child. */
#ifndef TS_SHIM_RECORDER_FILES_H
#define TS_SHIM_RECORDER_FILES_H

#include "shim/recorder_process.h"
#include "shim/trace_writer.h"

struct ts_log_files {
    char *folder; /* absolute, so that the program may change its own */
    char *stem;   /* <folder>/<host>-<start time>-<pid> */
    char *summary, *next_summary, *trace;
    uint64_t trace_bytes; /* written so far */
};

/* Chooses the names, and creates nothing. Returns 0 or an errno value; free the files either way.
 */
int ts_log_files_name(struct ts_log_files *files, const char *log_dir,
                      const struct ts_process_facts *process);
void ts_log_files_free(struct ts_log_files *files);

/* Both create the folder when it is missing, and return 0 or an errno value. */
int ts_log_files_append_trace(struct ts_log_files *files, struct ts_bytes bytes);
/* A reader sees the old summary or the new one, never a part. A failure keeps the old. */
int ts_log_files_replace_summary(struct ts_log_files *files, struct ts_bytes json);

#endif
