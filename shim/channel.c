#include "shim/channel.h"

#include "shim/thread.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)
#define PREFIX "tiershim-"

enum { NAME_DIGITS = 16, RETRY_MS = 5 };
enum { ADDRESS_BYTES = offsetof(struct sockaddr_un, sun_path) + sizeof PREFIX + NAME_DIGITS };

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(TS_CHANNEL_BATCH * sizeof(int))];
};

void ts_descriptors_close(struct ts_descriptors *descriptors)
{
    while (descriptors->count)
        close(descriptors->list[--descriptors->count]);
}

static struct sockaddr_un address_of(uint64_t name)
{
    struct sockaddr_un address = {AF_UNIX, "\0" PREFIX};

    for (unsigned i = 0; i < NAME_DIGITS; i++)
        address.sun_path[sizeof PREFIX + i] = "0123456789abcdef"[name >> (60 - 4 * i) & 15];
    return address;
}

static int give_up(int descriptor, int error)
{
    close(descriptor);
    errno = error;
    return -1;
}

/* Anyone can connect to an abstract name, and anyone can take one that has been given up. */
static int if_same_user(int connection)
{
    struct ucred peer;
    socklen_t bytes = sizeof peer;

    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0)
        return give_up(connection, errno);
    return peer.uid == geteuid() ? connection : give_up(connection, EACCES);
}

static bool await_input(int descriptor, uint64_t deadline)
{
    struct pollfd wanted = {.fd = descriptor, .events = POLLIN};
    int ready;

    do {
        uint64_t now = ts_now(), left = deadline > now ? deadline - now : 0;

        ready = poll(&wanted, 1, deadline == TS_FOREVER ? -1 : (int)(left / TS_MS(1)));
    } while (ready < 0 && errno == EINTR);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0;
}

int ts_channel_listen(uint64_t name)
{
    struct sockaddr_un address = address_of(name);
    int listener = socket(AF_UNIX, SOCKET_TYPE, 0);

    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, ADDRESS_BYTES) != 0 ||
                          listen(listener, SOMAXCONN) != 0))
        return give_up(listener, errno);
    return listener;
}

bool ts_channel_is_listener(int listener, uint64_t name)
{
    struct sockaddr_un expected = address_of(name), found;
    socklen_t bytes = sizeof found;

    return getsockname(listener, (struct sockaddr *)&found, &bytes) == 0 &&
           bytes == ADDRESS_BYTES && memcmp(&found, &expected, ADDRESS_BYTES) == 0;
}

int ts_channel_accept(int listener, uint64_t name)
{
    if (ts_channel_is_listener(listener, name) && !await_input(listener, TS_FOREVER))
        return -1;
    if (!ts_channel_is_listener(listener, name)) {
        errno = EBADF;
        return -1;
    }

    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    return connection < 0 ? -1 : if_same_user(connection);
}

int ts_channel_connect(uint64_t name, uint64_t deadline)
{
    struct sockaddr_un address = address_of(name);
    int connection = socket(AF_UNIX, SOCKET_TYPE, 0);

    if (connection < 0)
        return -1;
    while (connect(connection, (struct sockaddr *)&address, ADDRESS_BYTES) != 0) {
        /* EAGAIN: the listener's queue is full, which cannot be polled. */
        if (errno != EAGAIN && errno != EINTR)
            return give_up(connection, errno);
        if (ts_now() > deadline)
            return give_up(connection, ETIMEDOUT);
        poll(NULL, 0, RETRY_MS);
    }
    return if_same_user(connection);
}

bool ts_channel_send(int connection, const void *message, size_t bytes,
                     const struct ts_descriptors *descriptors)
{
    struct iovec body = {(void *)message, bytes};
    struct msghdr envelope = {.msg_iov = &body, .msg_iovlen = 1};
    union control control = {.bytes = {0}};

    if (descriptors && descriptors->count) {
        size_t list_bytes = descriptors->count * sizeof(int);

        control.header.cmsg_len = CMSG_LEN(list_bytes);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), descriptors->list, list_bytes);
        envelope.msg_control = &control;
        envelope.msg_controllen = CMSG_SPACE(list_bytes);
    }
    return sendmsg(connection, &envelope, MSG_NOSIGNAL) == (ssize_t)bytes;
}

static struct ts_descriptors enclosed_in(const struct msghdr *envelope)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(envelope);
    struct ts_descriptors descriptors = {0};

    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        descriptors.count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(descriptors.list, CMSG_DATA(header), descriptors.count * sizeof(int));
    }
    return descriptors;
}

bool ts_channel_receive(int connection, void *message, size_t bytes,
                        struct ts_descriptors *descriptors, uint64_t deadline)
{
    struct iovec body = {message, bytes};
    union control control;
    struct msghdr envelope = {.msg_iov = &body,
                              .msg_iovlen = 1,
                              .msg_control = descriptors ? &control : NULL,
                              .msg_controllen = descriptors ? sizeof control : 0};
    ssize_t received =
        await_input(connection, deadline) ? recvmsg(connection, &envelope, MSG_CMSG_CLOEXEC) : -1;

    if (received < 0)
        return false;

    struct ts_descriptors enclosed = enclosed_in(&envelope);

    if (received != (ssize_t)bytes || envelope.msg_flags & MSG_TRUNC) {
        ts_descriptors_close(&enclosed);
        errno = received ? EPROTO : ECONNRESET;
        return false;
    }
    if (descriptors)
        *descriptors = enclosed;
    return true;
}
