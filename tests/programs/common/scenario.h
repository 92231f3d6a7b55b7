/* Small programs that put the pager in one situation each. They need the emulated device.
 *
 *     PROGRAM SCENARIO [NUMBER...]
 *
 * stdout gets what must be the same with and without tiershim, and ends with a hash of every byte
 * that was read back. stderr gets observations, such as "victim: unmapped". */
#ifndef TS_TESTS_PROGRAMS_COMMON_SCENARIO_H
#define TS_TESTS_PROGRAMS_COMMON_SCENARIO_H

#include "tests/emu/probe.h"
#include "tests/programs/common/blend.h"

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define WORDS(bytes) ((bytes) / sizeof(uint64_t))

/* On a device of 64 MiB, the ticker and the crowd fit together, but not with a victim. */
#define TICKER_BYTES (4 * MIB)
#define CROWD_BYTES (54 * MIB)
#define VICTIM_BYTES (8 * MIB)

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(function) ((struct scenario){#function, function})

/* Runs the one that the command line names, with device 0's primary context current. */
int scenario_main(int argc, char **argv, const struct scenario *scenarios, size_t count);
/* What follows the scenario's name. Asking for a number that is missing is a usage error. */
size_t argument_count(void);
bool has_argument(const char *word);
unsigned argument(size_t index);

/* ---- Memory. All work is on the legacy stream. ---- */

extern const struct tensor nothing;

/* Starts the framework, with a segment for each tensor above 1 MiB, and makes the ticker. */
const struct allocator *framework_start(void);
/* Both have contents that no other has. A block comes straight from the driver. */
struct tensor filled_tensor(size_t bytes);
struct tensor filled_block(size_t bytes);

/* A launch that changes every word of `out`, by every word of `in`. */
void stir(struct tensor out, struct tensor in);
/* A cheap launch that names a tensor and changes nothing. */
void touch(struct tensor tensor);
/* Launches that name the ticker alone. */
void tick(unsigned count);
/* Ticks until all that was used or freed is well past its window. */
void let_windows_pass(void);

/* A tensor that takes all HBM that the ticker leaves. */
struct tensor crowd_new(void);
/* Lets a crowd come and go, which pushes out every victim that can be paged. */
void page_out_victims(void);
/* Lets a crowd come and go that is used for long enough to be ranked several times. */
void keep_a_crowd_hot(void);
/* Makes a victim, pages it out, and observes it. */
struct tensor paged_out_victim(void);

/* A small block that describes `target` for blend_indirect, and was filled by memsets, which show
 * tiershim no pointer. */
struct tensor hidden_table(struct tensor target);

/* ---- Results ---- */

void read_back(struct tensor tensor);
void print_hash(void);

/* "hbm", "host", "unmapped" or "mixed". */
const char *place_of(struct tensor tensor);
/* Writes "label: place" to stderr. */
void observe(const char *label, struct tensor tensor);
/* Touches the tensor until all of it is in HBM, for ever if need be. */
void use_until_in_hbm(struct tensor tensor);

#endif
