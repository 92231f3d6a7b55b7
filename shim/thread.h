/* Threads and time, as a library inside someone else's process must use them. */
#ifndef TS_SHIM_THREAD_H
#define TS_SHIM_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#define TS_US(n) ((uint64_t)(n)*1000)
#define TS_MS(n) ((uint64_t)(n)*1000000)

/* Starts a named thread with every signal blocked, so that the program's handlers never run on
 * it. Returns 0 or an errno value. */
int ts_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Between these, a thread of the program's is not cancelled, and afterwards it has its errno back.
 * They nest. */
struct ts_shield {
    int cancel_state, saved_errno;
};

struct ts_shield ts_shield_raise(void);
void ts_shield_lower(struct ts_shield shield);

/* Between these, a write that fails on this thread raises neither SIGPIPE nor SIGXFSZ: the program
 * must not die of a signal that it did not cause. */
struct ts_hush {
    sigset_t mask, pending;
};

void ts_hush_begin(struct ts_hush *hush);
/* `error` is the errno value of the write, or 0. */
void ts_hush_end(const struct ts_hush *hush, int error);

/* Monotonic nanoseconds. */
uint64_t ts_now(void);

/* Waits for a signal or for `ns` to pass. Unlike pthread_cond_wait it is no cancellation point. */
void ts_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t ns);
#define TS_FOREVER UINT64_MAX

#endif
