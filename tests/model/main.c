/* See model.h. Without --minutes, stdout is the same for the same options, with or without
 * tiershim.
 *
 * To reduce a failure: lower --threads and --steps, name actions and routes in --without, and read
 * what --verbose says about the buffer. */
#include "policy/visits.h"
#include "tests/model/growth.h"
#include "tests/model/model.h"

#include <getopt.h>
#include <malloc.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { HANG_S = 90, SMALL_STEPS_PER_ROUND = 2048 };

static const char usage[] =
    "usage: model [--seed N] [--threads 1-8] [--devices 1-2] [--steps N] [--minutes N]\n"
    "             [--without ACTION,ROUTE,peer,...] [--verbose]\n"
    "Each thread takes --steps steps. With --minutes it does so in round after round, and the\n"
    "process must not grow.";

struct settings settings = {.seed = 1, .workers = 3, .devices = 1, .steps = 200, .without = ""};

static struct worker workers[MOST_WORKERS];
static pthread_barrier_t barrier;
static uint64_t rounds;
static bool is_over;

static uint64_t number(const char *text, uint64_t least, uint64_t most)
{
    char *end;
    uint64_t value = strtoull(text, &end, 10);

    if (end == text || *end || value < least || value > most)
        die(EXIT_USAGE, "'%s' is not a number from %" PRIu64 " to %" PRIu64, text, least, most);
    return value;
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"seed", required_argument, NULL, 's'},    {"threads", required_argument, NULL, 't'},
        {"devices", required_argument, NULL, 'd'}, {"steps", required_argument, NULL, 'n'},
        {"minutes", required_argument, NULL, 'm'}, {"without", required_argument, NULL, 'w'},
        {"verbose", no_argument, NULL, 'v'},       {0},
    };

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 's')
            settings.seed = number(optarg, 0, INT64_MAX);
        else if (option == 't')
            settings.workers = number(optarg, 1, MOST_WORKERS);
        else if (option == 'd')
            settings.devices = number(optarg, 1, MOST_DEVICES);
        else if (option == 'n')
            settings.steps = number(optarg, 1, INT32_MAX);
        else if (option == 'm')
            settings.minutes = number(optarg, 1, INT32_MAX);
        else if (option == 'w')
            settings.without = optarg;
        else if (option == 'v')
            settings.verbose = true;
        else
            die(EXIT_USAGE, "%s", usage);
    }
    if (optind < argc)
        die(EXIT_USAGE, "%s", usage);
}

/* Aborts, so that a core dump or a debugger shows where each thread is. */
static void *watch(void *unused)
{
    uint64_t steps[MOST_WORKERS] = {0};

    for (unsigned still_s = 0; still_s < HANG_S; still_s++) {
        sleep(1);
        for (size_t i = 0; i < settings.workers; i++) {
            still_s = steps[i] == workers[i].step ? still_s : 0;
            steps[i] = workers[i].step;
        }
    }
    for (size_t i = 0; i < settings.workers; i++)
        fprintf(stderr, "model: HANG: thread %zu has been in step %" PRIu64 " (%s) for %d s\n", i,
                steps[i], workers[i].action, HANG_S);
    abort();
    return unused;
}

/* The planner remembers TS_HORIZON ticks and dead tensors. That must fill before growth is judged.
 */
static uint64_t small_steps(void)
{
    uint64_t workers_per_device = MAX(1, settings.workers / settings.devices);

    return SMALL_STEPS_PER_ROUND + (rounds ? 0 : TS_HORIZON / workers_per_device);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    uint64_t seeds = settings.seed * MOST_WORKERS + worker->index;

    worker_start(worker);
    while (!is_over) {
        take_steps(worker, random_next(&seeds), settings.steps);
        if (settings.minutes)
            take_small_steps(worker, small_steps());
        clear_away(worker, true);
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
    }
    clear_away(worker, false);
    worker_finish(worker);
    return NULL;
}

static double minutes_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((double)now.tv_sec + (double)now.tv_nsec / 1e9) / 60;
}

/* The clock starts after the first round, which is far longer than the others. */
static void direct_rounds(void)
{
    for (double start = 0; !is_over; pthread_barrier_wait(&barrier)) {
        pthread_barrier_wait(&barrier);
        start = rounds++ ? start : minutes_now();
        double progress = settings.minutes ? (minutes_now() - start) / (double)settings.minutes : 1;
        if (settings.minutes)
            growth_sample(progress);
        is_over = progress >= 1;
    }
}

static void open_devices(void)
{
    for (int device = 0; device < (int)settings.devices; device++)
        settings.contexts[device] = gpu_open(device);
    for (int device = 0; device < 2 && settings.devices == 2; device++) {
        CHECK(cuCtxSetCurrent(settings.contexts[device]));
        CHECK(cuCtxEnablePeerAccess(settings.contexts[!device], 0));
    }
}

static void print_results(void)
{
    uint64_t bytes_checked = 0, replays = 0, births = 0;

    for (const struct worker *worker = workers; worker < workers + settings.workers; worker++) {
        if (!settings.minutes)
            printf("thread %u: hash %016" PRIx64 "\n", worker->index, worker->hash);
        bytes_checked += worker->bytes_checked;
        replays += worker->replays;
        births += worker->births;
    }
    printf("%" PRIu64 " steps, %" PRIu64 " buffers, %" PRIu64 " replays; %" PRIu64 " MiB checked\n",
           rounds * settings.workers * settings.steps, births, replays, bytes_checked / MIB);
    fputs("found out of hbm:", stderr);
    for (enum route route = 0; route < MANAGED; route++) {
        uint64_t times = 0;

        for (size_t i = 0; i < settings.workers; i++)
            times += workers[i].found_away[route];
        fprintf(stderr, " %s %" PRIu64, route_names[route], times);
    }
    fputc('\n', stderr);
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, function, argument) != 0)
        die(EXIT_FAILURE, "cannot start a thread");
    return thread;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_WORKERS];

    read_options(argc, argv);
    /* Shadows come and go all the time, and fresh pages for each would take most of the run. */
    mallopt(M_MMAP_THRESHOLD, 16 * MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);
    /* malloc_trim leaves the ends of other threads' heaps alone, which would look like growth. */
    mallopt(M_ARENA_MAX, 1);
    open_devices();

    const unsigned count = (unsigned)settings.workers;
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (unsigned i = 0; i < count; i++) {
        workers[i].index = i;
        workers[i].device = (int)(i % settings.devices);
        workers[i].action = "start";
        threads[i] = start(work, &workers[i]);
    }
    pthread_detach(start(watch, NULL));
    direct_rounds();
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    print_results();
    return settings.minutes && !growth_report() ? EXIT_FAILURE : EXIT_SUCCESS;
}
