/* A C++ exception, pthread_exit or a cancellation can leave a hook through the call that it
 * forwards. Whatever the hook holds then is given up on the way, or other threads would wait for it
 * for ever.
 *
 * The compiler's own clean-ups would make libgcc_s a dependency. So the hook's frame names a
 * personality routine of ours, which whichever unwinder is at work calls in passing. It runs before
 * the frames below the hook's are discarded, and costs nothing until then. */
#ifndef TS_HOOKS_UNWIND_H
#define TS_HOOKS_UNWIND_H

#include "hooks/symbol.h"

/* Put directly before a hook's call of a function that is not inlined: the compiler may split a
 * function into parts, and this marks only the part that it stands in. 0x1b is a 32-bit offset. */
#define TS_WATCH_FOR_UNWINDING() __asm__ volatile(".cfi_personality 0x1b, ts_hook_personality")

/* Hooks that this thread is in, besides the outermost. They hold nothing. */
extern TS_HIDDEN TS_THREAD_LOCAL unsigned ts_nested_hooks;

struct ts_undo {
    void (*run)(void *argument);
    void *argument;
    const struct ts_undo *outer;
};

extern TS_HIDDEN TS_THREAD_LOCAL const struct ts_undo *ts_innermost_undo;

/* Evaluates `call` inside a hook. If it never returns, undo(argument) runs, and then ts_leave. */
#define TS_UNDOING(undo, argument, call)                                  \
    ({                                                                    \
        const struct ts_undo undo_ = {undo, argument, ts_innermost_undo}; \
        ts_innermost_undo = &undo_;                                       \
        __auto_type returned_ = (call);                                   \
        ts_innermost_undo = undo_.outer;                                  \
        returned_;                                                        \
    })

/* Evaluates `call`, a submission between ts_work_begin and ts_work_end. */
#define TS_SUBMITTING(work, call) TS_UNDOING(ts_abandon_work, work, call)
void ts_abandon_work(void *work);

extern TS_HIDDEN TS_THREAD_LOCAL const struct ts_undo *ts_innermost_library_undo;

/* TS_UNDOING for a hook of a library above the driver, which has not entered. It must be all that a
 * function does, and that function must not be inlined. */
#define TS_LIBRARY_UNDOING(undo, argument, call)                                  \
    ({                                                                            \
        const struct ts_undo undo_ = {undo, argument, ts_innermost_library_undo}; \
        ts_innermost_library_undo = &undo_;                                       \
        __asm__ volatile(".cfi_personality 0x1b, ts_library_personality");        \
        __auto_type returned_ = (call);                                           \
        ts_innermost_library_undo = undo_.outer;                                  \
        returned_;                                                                \
    })

#endif
