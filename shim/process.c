/* The life cycle: starting at first use, fork and exit. */
#include "shim/process.h"

#include "shim/cxl.h"
#include "shim/entered.h"
#include "shim/live.h"
#include "shim/message.h"
#include "shim/mover.h"
#include "shim/pace.h"
#include "shim/quota.h"
#include "shim/recorder.h"
#include "shim/room.h"

#include <stdlib.h>
#include <unistd.h>

#define EXIT_BAD_SETTING 2

/* Critical sections are short and a launch is among the contenders, so spin before sleeping. */
TS_HOT_DATA struct ts_process ts_process = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};

TS_HOT_DATA _Atomic enum ts_life ts_life;
__thread bool ts_has_entered __attribute__((tls_model("initial-exec")));
static pid_t started_in;

static void report_problem(void *context, const char *text)
{
    (void)context;
    ts_message_set_level(ts_process.config.log_level);
    ts_warn("%s", text);
}

/* The driver does not work in the child of a process that has used it. Nor do our threads exist
 * there, and the lock may be held for good. */
static void stand_aside_in_child(void)
{
    ts_life = TS_STANDING_ASIDE;
    ts_recorder_forget();
}

/* A child of vfork, _Fork or clone has run no fork handler. */
static bool is_ours_to_end(void)
{
    return ts_life == TS_RUNNING && getpid() == started_in;
}

bool ts_process_is_forked(void)
{
    return ts_life != TS_UNSTARTED && started_in && getpid() != started_in;
}

/* Registered after the driver's and the runtime's exit handlers, so it runs before them. */
static void stop_moving(void)
{
    /* A signal handler may call exit on a thread that holds the lock, or that a mover waits for. */
    if (!is_ours_to_end() || ts_has_entered)
        return;

    struct ts_shield shield = ts_shield_raise();

    ts_movers_stop();
    ts_pace_stop();
    ts_shield_lower(shield);
}

/* Later than every exit handler, so that what those copy or free is counted. */
__attribute__((destructor)) static void finish(void)
{
    if (is_ours_to_end())
        ts_recorder_finish();
}

/* Returns the number of problems. Those of CXL that nobody asked for can wait until a spill. */
static unsigned find_tiers(struct ts_config *config, const struct ts_survey **survey)
{
    *survey = ts_cxl_open(config);
    ts_process.tiers = ts_survey_tiers(*survey);

    unsigned problems = ts_config_names_cxl(config) ? ts_cxl_say_problems() : 0;

    return problems + ts_config_keep_tiers(config, ts_process.tiers, report_problem, NULL);
}

static void record_sources(const struct ts_survey *survey)
{
    for (unsigned i = 0; survey && i < survey->count; i++) {
        const struct ts_memory_source *source = &survey->sources[i];

        if (source->is_chosen)
            ts_record_source(source, ts_memory_kind_name(source->kind));
        if (ts_source_is_usable(source) && source->kind != TS_MEMORY_CXL &&
            source->kind != TS_MEMORY_CXL_PERSISTENT)
            ts_info("%s of the cxl tier is not CXL, but %s", source->name,
                    ts_memory_kind_text(source->kind));
    }
}

static void start(void)
{
    struct ts_config *config = &ts_process.config;
    struct ts_shield shield = ts_shield_raise();
    unsigned problems = ts_config_load(config, report_problem, NULL);
    const struct ts_survey *survey = NULL;

    ts_message_set_level(config->log_level);
    if (config->mode != TS_MODE_OFF)
        problems += find_tiers(config, &survey);
    if (problems && config->strict) {
        ts_warn("stopping, because strict is set");
        /* Exit handlers would call back into hooks that are waiting for this very start. */
        _exit(EXIT_BAD_SETTING);
    }
    if (config->mode == TS_MODE_OFF) {
        ts_life = TS_STANDING_ASIDE;
    } else {
        started_in = getpid();
        ts_live_start(config);
        ts_quota_start();
        ts_recorder_start(config);
        record_sources(survey);
        pthread_atfork(NULL, NULL, stand_aside_in_child);
        if (atexit(stop_moving) != 0)
            ts_process.exiting = true;
        ts_life = TS_RUNNING;
    }
    ts_shield_lower(shield);
}

TS_HOT bool ts_enter_if_started(void)
{
    return ts_enter_briefly();
}

TS_HOT bool ts_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!ts_has_entered && atomic_load_explicit(&ts_life, memory_order_acquire) == TS_UNSTARTED) {
        ts_has_entered = true;
        pthread_once(&once, start);
        ts_has_entered = false;
    }
    return ts_enter_if_started();
}

TS_HOT void ts_leave(void)
{
    ts_room_end_promise();
    ts_leave_briefly();
}
