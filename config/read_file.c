#include "config/read_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_MS = 2000 };

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool readable_before(int fd, int64_t deadline)
{
    for (int64_t left; (left = deadline - now_ms()) > 0;)
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) > 0)
            return true;
    return false;
}

static bool refuse_errno(struct ts_cause *cause)
{
    char text[96];
    return ts_refuse(cause, "cannot be read: %s", strerror_r(errno, text, sizeof text));
}

/* `buffer` has room for one byte more than a policy may have. */
static bool read_all(int fd, char *buffer, size_t *size, struct ts_cause *cause)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return refuse_errno(cause);
    if (S_ISDIR(status.st_mode))
        return ts_refuse(cause, "is a folder; name the policy file itself");

    int64_t deadline = now_ms() + PATIENCE_MS;
    bool too_large = (uint64_t)status.st_size > TS_POLICY_MAX_BYTES;
    for (*size = 0; !too_large; too_large = *size > TS_POLICY_MAX_BYTES) {
        if (!S_ISREG(status.st_mode) && !readable_before(fd, deadline))
            return ts_refuse(cause, "did not end within %d seconds; use a regular file",
                             PATIENCE_MS / 1000);
        ssize_t got = read(fd, buffer + *size, TS_POLICY_MAX_BYTES + 1 - *size);
        if (got > 0)
            *size += (size_t)got;
        else if (got == 0)
            break;
        else if (errno != EINTR && errno != EAGAIN)
            return refuse_errno(cause);
    }
    if (too_large)
        return ts_refuse(cause,
                         "is larger than %s, the most a policy may be; is it the right file?",
                         ts_size_text(TS_POLICY_MAX_BYTES).text);
    if (S_ISFIFO(status.st_mode) && !*size)
        return ts_refuse(
            cause, "is an empty pipe, perhaps already read by another process; use a regular file");
    return true;
}

bool ts_read_file(const char *path, char **bytes, size_t *size, struct ts_cause *cause)
{
    /* Without O_NONBLOCK, opening a FIFO waits for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return refuse_errno(cause);
    char *buffer = malloc(TS_POLICY_MAX_BYTES + 1);
    bool done = buffer ? read_all(fd, buffer, size, cause) : refuse_errno(cause);
    close(fd);
    if (done)
        *bytes = buffer;
    else
        free(buffer);
    return done;
}
