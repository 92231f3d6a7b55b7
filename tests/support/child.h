/* Runs a program in a child process, as a user would, and keeps what it left behind.
 *
 * For cmocka tests: a function here that cannot do its job fails the running test.
 *
 *     static void spills(void **state)
 *     {
 *         struct child *child = *state;
 *         child_run(child, .argv = STRINGS("train_loop", "--steps", "3"), .preload = true,
 *                   .env = STRINGS("TSEMU_HBM=128M"));
 *         child_assert_status(child, 0);
 *         assert_true(child_moved(child, "hbm", "host") > 0);
 *     }
 *     ... cmocka_unit_test_setup_teardown(spills, child_setup, child_teardown)
 */
#ifndef TS_TESTS_SUPPORT_CHILD_H
#define TS_TESTS_SUPPORT_CHILD_H

#include <json-c/json.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct child {
    char scratch[PATH_MAX]; /* lasts until child_free; the child's XDG_CONFIG_HOME */
    char log_dir[PATH_MAX]; /* its TIERSHIM_LOG_DIR: removed before each run, and not created */

    /* Of the latest run. */
    pid_t pid;  /* 0 once it has been waited for */
    int status; /* the exit status, or 128 plus the signal */
    char *out, *err;
    struct json_object *log; /* read on first use by child_log */
};

struct child_options {
    /* argv[0] is tried under TS_BUILD/tests/programs, then under TS_BUILD, then as a shell would.
     * The child starts in the current folder. */
    const char *const *argv;
    /* Applied last: "NAME=value" sets and "NAME" unsets. Of the test's own environment, TIERSHIM_*,
     * TSEMU_* and LD_PRELOAD are not passed on. */
    const char *const *env;
    bool preload;              /* run under TS_BUILD/libtiershim.so */
    bool rigged;               /* under the rig (tests/rig/rig.h) instead */
    unsigned timeout_s;        /* past it the child's process group is killed; 0 means 120 */
    void (*before_exec)(void); /* runs in the child, and may be NULL */
};

struct child *child_new(void);
void child_free(struct child *child);
/* cmocka fixtures that keep a struct child in *state. */
int child_setup(void **state);
int child_teardown(void **state);

/* True under TS_REAL_GPU=1, where children get the real driver instead of the emulated one. */
bool child_on_real_gpu(void);

/* Paths inside the build folder and the scratch folder. Each returns `path`. */
char *child_build_path(const char *name, char path[PATH_MAX]);
char *child_scratch_path(const struct child *child, const char *name, char path[PATH_MAX]);

/* Writes a file in the scratch folder. "tiershim.conf" is the child's default policy. */
void child_write_file(const struct child *child, const char *name, const char *text);

/* Waits for the child. A timeout fails the test. May be repeated, which forgets the last run. */
void child_run_with(struct child *child, const struct child_options *options);
#define child_run(child, ...) child_run_with(child, &(struct child_options){__VA_ARGS__})

/* The same in steps, for a test that acts meanwhile. child_free kills a child that still runs. */
void child_start(struct child *child, const struct child_options *options);
/* Returns, with `out` and `err` as they are so far, once stdout has the text or the child has
 * ended. With NULL, only the latter. False if the child was killed for taking too long. */
bool child_wait(struct child *child, const char *text, unsigned timeout_s);

/* These show the child's output when they fail. */
void child_assert_status(const struct child *child, int status);
void child_assert_contains(const struct child *child, const char *stream, const char *text);

/* Counts the files in log_dir whose names end in `suffix`. `first` may be NULL. */
size_t child_log_files(const struct child *child, const char *suffix, char first[PATH_MAX]);

/* The run's JSON log, of which there must be exactly one. The child keeps the reference. */
struct json_object *child_log(struct child *child);
/* The number at a JSON pointer such as "/tiers/hbm/peak_bytes", which must exist. */
uint64_t child_log_number(struct child *child, const char *pointer);

/* Bytes that tiershim moved and that the program copied. A NULL tier stands for any. */
uint64_t child_moved(struct child *child, const char *from, const char *to);
uint64_t child_copied(struct child *child, const char *from, const char *to);
/* Both are 0 for a tier that the log does not mention. */
uint64_t child_tier_peak(struct child *child, const char *tier);
uint64_t child_tier_allocations(struct child *child, const char *tier);
/* A tier's "calls" or "bytes" of something that the log leaves out if there was none. */
uint64_t child_tier_tally(struct child *child, const char *tier, const char *tally,
                          const char *unit);

/* A figure from the emulated driver's exit report (tests/emu/README.md), which must exist. */
uint64_t child_emulator_figure(const struct child *child, const char *name);
/* How often the emulated driver's function of that exact name was called. */
uint64_t child_emulator_calls(const struct child *child, const char *function);

#endif
