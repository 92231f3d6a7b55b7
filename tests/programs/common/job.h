/* A job for a device of 20 MiB that pages at every step, for scenarios to disturb. */
#ifndef TS_TESTS_PROGRAMS_COMMON_JOB_H
#define TS_TESTS_PROGRAMS_COMMON_JOB_H

#include "tests/programs/common/scenario.h"

#include <pthread.h>

enum { JOB_TENSORS = 5, JOB_TENSOR_BYTES = 4 << 20 };

extern struct tensor job_tensors[JOB_TENSORS];

/* Starts the framework and makes the tensors, which do not all fit. */
const struct allocator *job_start(void);
/* Changes each tensor in turn. */
void job_round(void);
/* Moves each tensor in turn and changes none, so any number of these gives the same result. */
void job_idle_round(void);
void job_read_back(void);

/* A thread that has the caller's context current. */
pthread_t thread_start(void (*run)(void *), void *argument);
/* Whether it ran to its end. */
bool thread_join(pthread_t thread);

#endif
