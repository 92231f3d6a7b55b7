/* A made-up training job for the planner. Each tensor fills one unit, and a layer has a weight,
 * optimizer state and an activation. */
#ifndef TS_TESTS_SUPPORT_TRAINING_H
#define TS_TESTS_SUPPORT_TRAINING_H

#include "tests/support/replay.h"

enum { LAYERS = 60, CAPACITY = 150, OVERFLOW = 3 * LAYERS - CAPACITY };

#define WEIGHT(layer) REPLAY_SLOT(layer)

struct training {
    unsigned launches_per_layer;
    /* This share of the layers takes one launch more, as when other lengths pick other kernels. */
    unsigned varying_percent;
    unsigned accumulated; /* passes before each step's last */
    bool autocast;        /* so the backward pass does not read the weights */
    /* May name more for a launch in the midst of this layer's backward pass. */
    void (*in_backward)(struct training *job, unsigned layer);

    struct replay *replay;
    unsigned seed, steps;
};

/* Fills in the last three fields, and creates the weights. The caller frees `replay`. */
void training_begin(struct training *job);
/* Returns the units that it loaded. As in PyTorch, the first step creates the optimizer's state. */
uint64_t training_step(struct training *job);
void training_evaluate(struct training *job);
/* Reads the weights, then the state in the order of its creation, and so resembles only the job's
 * first step. */
void training_save(struct training *job);

#endif
