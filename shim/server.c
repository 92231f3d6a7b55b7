/* The thread that hands out descriptors of exported blocks. It and its socket exist from the first
 * export on. */
#include "shim/export.h"
#include "shim/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <unistd.h>

/* A request follows its connection at once. Other importers wait for one that does not, and one
 * that was merely slow asks again. */
#define REQUEST_PATIENCE TS_MS(1000)

enum { PAUSE_MS = 10 };

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t own_name; /* 0 before the first export */
static atomic_int listener = -1;

bool ts_key_is_own(const struct ts_key *key)
{
    return own_name && key->exporter == own_name;
}

static void answer(int connection)
{
    struct ts_descriptors descriptors;
    struct ts_ipc_request request;
    struct ts_ipc_reply reply;

    if (!ts_channel_receive(connection, &request, sizeof request, NULL,
                            ts_now() + REQUEST_PATIENCE))
        return;
    ts_export_answer(&request, &reply, &descriptors);
    ts_channel_send(connection, &reply, sizeof reply, &descriptors);
    ts_descriptors_close(&descriptors);
}

static void *serve(void *own_listener)
{
    for (;;) {
        int connection = ts_channel_accept((int)(intptr_t)own_listener, own_name);

        if (connection >= 0) {
            answer(connection);
            close(connection);
        } else if (errno == EBADF) {
            return NULL;
        } else if (errno != EACCES) {
            /* Out of descriptors, most likely, and the connection is still waiting. */
            poll(NULL, 0, PAUSE_MS);
        }
    }
}

/* A child that outlived us would keep importers waiting at a socket that nobody serves. */
static void close_in_child(void)
{
    if (ts_channel_is_listener(listener, own_name))
        close(listener);
    listener = -1;
}

static int start(void)
{
    pthread_t thread;
    uint64_t name;

    if (!own_name) {
        if (getrandom(&name, sizeof name, 0) != sizeof name)
            return errno;
        if (pthread_atfork(NULL, NULL, close_in_child) != 0)
            return ENOMEM;
        own_name = name | 1;
    }
    listener = ts_channel_listen(own_name);
    if (listener < 0)
        return errno;

    int error = ts_thread_start(&thread, "ts-share", serve, (void *)(intptr_t)listener);

    if (error)
        close(atomic_exchange(&listener, -1));
    else
        pthread_detach(thread);
    return error;
}

int ts_server_start(uint64_t *name)
{
    pthread_mutex_lock(&starting);
    int error = ts_channel_is_listener(listener, own_name) ? 0 : start();
    *name = own_name;
    pthread_mutex_unlock(&starting);
    return error;
}
