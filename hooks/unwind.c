#include "hooks/unwind.h"

#include "shim/shim.h"

#include <unwind.h>

TS_THREAD_LOCAL unsigned ts_nested_hooks;
TS_THREAD_LOCAL const struct ts_undo *ts_innermost_undo, *ts_innermost_library_undo;

/* Nobody knows whether the driver took the work, so its memory stays as if it had. */
void ts_abandon_work(void *argument)
{
    struct ts_work *work = argument;

    ts_work_end(work, !work->only_checks);
}

static void abandon_hook(void)
{
    if (ts_nested_hooks) {
        ts_nested_hooks--;
        return;
    }
    for (const struct ts_undo *undo; (undo = ts_innermost_undo);) {
        ts_innermost_undo = undo->outer;
        undo->run(undo->argument);
    }
    ts_leave();
    ts_inside_hook = false;
}

static void abandon_library_call(void)
{
    const struct ts_undo *undo = ts_innermost_library_undo;

    ts_innermost_library_undo = undo->outer;
    undo->run(undo->argument);
}

/* Only the assembler refers to these. */
#define PERSONALITY(name, abandon)                                          \
    __attribute__((used)) _Unwind_Reason_Code name(                         \
        int version, _Unwind_Action actions, _Unwind_Exception_Class kind,  \
        struct _Unwind_Exception *exception, struct _Unwind_Context *frame) \
    {                                                                       \
        (void)version, (void)kind, (void)exception, (void)frame;            \
        if (actions & _UA_CLEANUP_PHASE)                                    \
            abandon();                                                      \
        return _URC_CONTINUE_UNWIND;                                        \
    }

PERSONALITY(ts_hook_personality, abandon_hook)
PERSONALITY(ts_library_personality, abandon_library_call)
