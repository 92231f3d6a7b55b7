/* Messages with descriptors, between processes of one user. Needs no lock.
 *
 * The sockets have abstract names, which no file backs and which end with their process. Every
 * descriptor is closed on exec, nothing raises SIGPIPE, and failures leave their cause in errno.
 * Deadlines are in ts_now's terms. All of these are cancellation points. */
#ifndef TS_SHIM_CHANNEL_H
#define TS_SHIM_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most descriptors of one message. */
enum { TS_CHANNEL_BATCH = 16 };

struct ts_descriptors {
    size_t count;
    int list[TS_CHANNEL_BATCH];
};

void ts_descriptors_close(struct ts_descriptors *descriptors);

/* The next three return a socket, or -1. EACCES means that the other end is another user's. */
int ts_channel_listen(uint64_t name);
/* Waits for a connection. EBADF means that the program has closed the listener. */
int ts_channel_accept(int listener, uint64_t name);
int ts_channel_connect(uint64_t name, uint64_t deadline);

/* Whether the number still stands for the socket of that name. Async-signal-safe. */
bool ts_channel_is_listener(int listener, uint64_t name);

/* Never waits, so it suits only a connection's first message each way. */
bool ts_channel_send(int connection, const void *message, size_t bytes,
                     const struct ts_descriptors *descriptors);
/* Fails unless a message of exactly that size arrives. Gives the first of its descriptors, as many
 * as the process has room for. With `descriptors` NULL they are discarded. */
bool ts_channel_receive(int connection, void *message, size_t bytes,
                        struct ts_descriptors *descriptors, uint64_t deadline);

#endif
