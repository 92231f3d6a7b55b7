#include "tests/programs/common/job.h"

#include <stdlib.h>

struct tensor job_tensors[JOB_TENSORS];

const struct allocator *job_start(void)
{
    const struct allocator *allocator = framework_start();

    for (int i = 0; i < JOB_TENSORS; i++) {
        job_tensors[i] = filled_tensor(JOB_TENSOR_BYTES);
        let_windows_pass();
    }
    return allocator;
}

void job_round(void)
{
    for (int i = 0; i < JOB_TENSORS; i++) {
        stir(job_tensors[i], nothing);
        let_windows_pass();
    }
}

void job_idle_round(void)
{
    for (int i = 0; i < JOB_TENSORS; i++) {
        touch(job_tensors[i]);
        let_windows_pass();
    }
}

void job_read_back(void)
{
    for (int i = 0; i < JOB_TENSORS; i++) {
        read_back(job_tensors[i]);
        let_windows_pass();
    }
}

struct start {
    void (*run)(void *);
    void *argument;
    CUcontext context;
};

static char ran_to_its_end;

static void *begin(void *argument)
{
    struct start start = *(struct start *)argument;

    free(argument);
    CHECK(cuCtxSetCurrent(start.context));
    start.run(start.argument);
    return &ran_to_its_end;
}

pthread_t thread_start(void (*run)(void *), void *argument)
{
    struct start *start = malloc(sizeof *start);
    pthread_t thread;

    if (!start)
        die(EXIT_FAILURE, "no host memory left");
    *start = (struct start){run, argument, NULL};
    CHECK(cuCtxGetCurrent(&start->context));
    if (pthread_create(&thread, NULL, begin, start) != 0)
        die(EXIT_FAILURE, "cannot start a thread");
    return thread;
}

bool thread_join(pthread_t thread)
{
    void *result;

    return pthread_join(thread, &result) == 0 && result == &ran_to_its_end;
}
