#include "shim/message.h"

#include <errno.h>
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
    /* write() is a cancellation point, and callers may hold locks. */
    while (syscall(SYS_write, STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}
