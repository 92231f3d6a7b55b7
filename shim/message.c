#include "shim/message.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic enum ts_log_level shown = TS_LEVEL_WARN;

void ts_message_set_level(enum ts_log_level level)
{
    shown = level;
}

/* A closed pipe on stderr must not kill the program with a signal that it did not cause. */
static void write_quietly(const char *line, size_t length)
{
    sigset_t pipe_signal, before, pending;
    long written;

    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    sigpending(&pending);
    /* The system calls are made directly because libc's wrappers are cancellation points, and
     * callers may hold locks. */
    while ((written = syscall(SYS_write, STDERR_FILENO, line, length)) < 0 && errno == EINTR)
        continue;
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        syscall(SYS_rt_sigtimedwait, &pipe_signal, NULL, &(struct timespec){0}, _NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void ts_message(enum ts_log_level level, const char *format, ...)
{
    if (level > shown)
        return;

    int saved_errno = errno;
    char line[2048] = "tiershim: ";
    size_t length = strlen(line);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    write_quietly(line, length);
    errno = saved_errno;
}
