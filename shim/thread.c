#include "shim/thread.h"

#include <signal.h>
#include <time.h>

#define NS_PER_S 1000000000u

int ts_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        pthread_setname_np(*thread, name);
    return error;
}

uint64_t ts_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void ts_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t ns)
{
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (ns == TS_FOREVER) {
        pthread_cond_wait(condition, lock);
    } else {
        uint64_t end = ts_now() + ns;
        struct timespec until = {.tv_sec = (time_t)(end / NS_PER_S),
                                 .tv_nsec = (long)(end % NS_PER_S)};
        pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
    }
    pthread_setcancelstate(cancel_state, NULL);
}
