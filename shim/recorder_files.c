#include "shim/recorder_files.h"

#include "shim/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 5.9. The number is the same on every architecture that has a GPU driver. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE 2
#endif

/* Returns a malloc'd string, or NULL if out of memory or `first` is NULL. */
static char *join(const char *first, const char *separator, const char *last)
{
    char *joined;

    return first && asprintf(&joined, "%s%s%s", first, separator, last) >= 0 ? joined : NULL;
}

static const char *separator_after(const char *folder)
{
    return folder && *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";
}

/* Returns NULL with errno set on failure. */
static char *absolute_folder(const char *pattern)
{
    char *path = ts_expand_path(pattern);

    if (!path || path[0] == '/')
        return path;
    char *current = getcwd(NULL, 0);
    char *folder = join(current, separator_after(current), path);
    free(current);
    free(path);
    return folder;
}

int ts_log_files_name(struct ts_log_files *files, const char *log_dir,
                      const struct ts_process_facts *process)
{
    char name[sizeof process->host + sizeof process->start_time + 16];
    char stamp[sizeof process->start_time] = "";

    *files = (struct ts_log_files){.folder = absolute_folder(log_dir)};
    if (!files->folder)
        return errno;

    /* Colons upset scp and other systems' file names. */
    for (size_t from = 0, to = 0; process->start_time[from]; from++)
        if (!strchr("-:", process->start_time[from]))
            stamp[to++] = process->start_time[from];
    snprintf(name, sizeof name, "%s-%s-%d", process->host, stamp, process->pid);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';

    files->stem = join(files->folder, separator_after(files->folder), name);
    files->summary = join(files->stem, ".", "json");
    files->next_summary = join(files->stem, ".", "tmp");
    files->trace = join(files->stem, ".", "trace");
    return files->summary && files->next_summary && files->trace ? 0 : ENOMEM;
}

void ts_log_files_free(struct ts_log_files *files)
{
    free(files->folder);
    free(files->stem);
    free(files->summary);
    free(files->next_summary);
    free(files->trace);
    *files = (struct ts_log_files){0};
}

/* Returns 0 or an errno value. */
static int make_folders(const char *folder)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return ENAMETOOLONG;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int error = mkdir(path, 0777) == 0 ? 0 : errno;
        /* An existing folder can also be answered with EROFS or EACCES. */
        if (error && error != EEXIST && access(path, F_OK) != 0)
            return error;
        *slash = '/';
    }
    return 0;
}

struct writing {
    const char *path;
    int flags;
    uint64_t offset; /* advances with what is written */
    struct ts_bytes bytes;
    int error;
};

/* Makes the system calls itself: libraries that wrap them keep tables by descriptor number, and
 * would take ours for the program's. */
static void write_file(struct writing *job)
{
    const char *next = job->bytes.data, *end = next + job->bytes.length;
    long file = syscall(SYS_openat, AT_FDCWD, job->path,
                        job->flags | O_WRONLY | O_CLOEXEC | O_NOFOLLOW, 0666);

    job->error = file < 0 ? errno : 0;
    if (file < 0)
        return;
    while (next < end && !job->error) {
        long written = syscall(SYS_pwrite64, file, next, end - next, job->offset);

        if (written > 0) {
            next += written;
            job->offset += (uint64_t)written;
        } else if (written == 0 || errno != EINTR) {
            job->error = written == 0 ? ENOSPC : errno;
        }
    }
    /* Network file systems report a full disk only now. */
    if (syscall(SYS_close, file) != 0 && errno != EINTR && !job->error)
        job->error = errno;
}

static void *write_file_apart(void *job)
{
    /* Gives this thread an empty table of descriptors, and leaves the program's as it is. Where
     * the kernel cannot, the two share one for the moment that the write takes. */
    syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    write_file(job);
    return NULL;
}

static void write_file_here(struct writing *job)
{
    struct ts_hush hush;

    ts_hush_begin(&hush);
    write_file(job);
    ts_hush_end(&hush, job->error);
}

/* Writes on a short-lived thread. There the program cannot close our descriptor and open a file of
 * its own under the same number, and the SIGXFSZ of a file size limit is blocked and dies with the
 * thread. */
static int write_in(const char *folder, struct writing *job)
{
    for (bool made_folder = false;; made_folder = true) {
        pthread_t thread;

        if (ts_thread_start(&thread, "ts-log-write", write_file_apart, job) == 0)
            pthread_join(thread, NULL);
        else
            write_file_here(job);
        if (job->error != ENOENT || !(job->flags & O_CREAT) || made_folder)
            return job->error;
        int error = make_folders(folder);
        if (error)
            return error;
    }
}

int ts_log_files_append_trace(struct ts_log_files *files, struct ts_bytes bytes)
{
    struct writing job = {.path = files->trace,
                          .flags = files->trace_bytes ? 0 : O_CREAT | O_EXCL,
                          .offset = files->trace_bytes,
                          .bytes = bytes};
    int error = write_in(files->folder, &job);

    files->trace_bytes = job.offset;
    return error;
}

int ts_log_files_replace_summary(struct ts_log_files *files, struct ts_bytes json)
{
    struct writing job = {.path = files->next_summary, .flags = O_CREAT | O_TRUNC, .bytes = json};
    int error = write_in(files->folder, &job);

    if (!error && rename(files->next_summary, files->summary) != 0)
        error = errno;
    if (error)
        unlink(files->next_summary);
    return error;
}
