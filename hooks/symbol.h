/* The table of other libraries' functions that tiershim replaces or calls, for every vendor.
 *
 * Any thread may use it. It takes no lock of its own, because lookups arrive from constructors
 * that already hold the loader's: threads that race to bind a library store the same values. */
#ifndef TS_HOOKS_SYMBOL_H
#define TS_HOOKS_SYMBOL_H

#include "shim/hot.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define TS_EXPORT __attribute__((visibility("default")))
#define TS_HIDDEN __attribute__((visibility("hidden")))
#define TS_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
/* Sanitizer runtimes call dlsym before they can run instrumented code or their own strcmp. */
#define TS_UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

struct ts_library {
    const char *soname;
    void *_Atomic handle; /* set last: every symbol of the library is then bound */

    /* In place of `soname`: globs for the last part of its path, best first, that end with NULL.
     * Allow for every version, and for the hash that wheels add: "libx.so*" and "libx-*.so*". */
    const char *const *names;
    /* Libraries of those names that are loaded together are parts or fronts of one runtime. If not,
     * they are copies, and the first that is used is bound. */
    bool names_are_parts;
    /* If set, a library of such a name that lacks this function is somebody else's. */
    const char *landmark;
    /* If set, so is one that this refuses. Lookups in it get the library's own functions. */
    bool (*can_be_hooked)(void *handle);
    void *_Atomic chosen; /* the one that is being bound */
};

struct ts_symbol {
    struct ts_library *library;
    const char *name;
    void *hook;             /* NULL for a function that is only called */
    void *_Atomic exported; /* the library's own; NULL if it has none */
    void *_Atomic next;     /* what the hook hides: a later preload's, or else `exported` */
    /* If set, what lookups get in place of `hook`. It always forwards to `exported`, so that `hook`
     * is free to serve callers that link to another copy of the library. */
    void *direct;
};

/* Defines a symbol and adds it to the table. The section holds pointers, as the compiler may pad
 * larger objects. */
#define TS_SYMBOL(linkage, variable, library, name, hook) \
    TS_DIRECT_SYMBOL(linkage, variable, library, name, hook, NULL)
#define TS_DIRECT_SYMBOL(linkage, variable, library, name, hook, direct)   \
    linkage struct ts_symbol variable = {library, name, (void *)(hook),    \
                                         NULL,    NULL, (void *)(direct)}; \
    static struct ts_symbol *variable##_row __attribute__((section("ts_symbols"), used)) = &variable

/* Set while this thread is in a hook. Hooks reached from there go straight to `exported`, so a
 * later preload that was handed our hook as the real function cannot loop. */
extern TS_HIDDEN TS_THREAD_LOCAL bool ts_inside_hook;
/* The return address of this thread's outermost hook. Valid while ts_inside_hook is set. */
extern TS_THREAD_LOCAL const void *ts_hook_caller;

/* The C library's dlsym. */
typedef void *ts_dlsym_fn(void *handle, const char *name);
ts_dlsym_fn *ts_real_dlsym(void);

/* strcmp(a, b) == 0, for code that runs before a sanitizer has started. */
bool ts_same_text(const char *a, const char *b);

/* The hook of exactly this name, or NULL. */
struct ts_symbol *ts_symbol_named(const char *name);

/* A later preload has handed out `wrapper` in place of the library's function, without exporting
 * it. From now on the hook forwards there, unless it has such a preload behind it already. */
void ts_symbol_adopt(struct ts_symbol *symbol, void *wrapper);

/* The hooked symbol that `address` is the library's or a later preload's function for, or NULL. */
struct ts_symbol *ts_symbol_at(const void *address);

/* The following keep errno and leave no error for dlerror. */

/* Binds the library's symbols if the program has loaded it, even privately, and from then on keeps
 * it loaded. Never loads it. */
bool ts_library_bind(struct ts_library *library);
/* The same, but of several copies it prefers the one that has `function`. */
bool ts_library_bind_near(struct ts_library *library, const void *function);
/* Whether `function`, found under the symbol's name, is that of the bound library. */
bool ts_symbol_is_bound_to(const struct ts_symbol *symbol, const void *function);

/* The definition that code at `caller` would see if tiershim's were not in front, or NULL. */
void *ts_symbol_behind(const struct ts_symbol *symbol, const void *caller);
/* The same, but only in the caller's library and those that it needs. */
void *ts_symbol_private_to(const struct ts_symbol *symbol, const void *caller);

/* ts_symbol_behind, for a definition of exactly that version. */
void *ts_symbol_behind_as(const struct ts_symbol *symbol, const char *version, const void *caller);

/* Keeps the object that holds `address` loaded for good. */
void ts_keep_loaded(const void *address);

static inline void *ts_symbol_exported(const struct ts_symbol *symbol)
{
    return atomic_load_explicit(&symbol->exported, memory_order_relaxed);
}

/* Where a hook called from `caller` forwards to, or NULL if the function exists nowhere else. */
static inline void *ts_symbol_target(struct ts_symbol *symbol, const void *caller)
{
    if (TS_RARELY(!atomic_load_explicit(&symbol->library->handle, memory_order_acquire)) &&
        !ts_library_bind(symbol->library))
        return ts_symbol_behind(symbol, caller);
    return atomic_load_explicit(ts_inside_hook ? &symbol->exported : &symbol->next,
                                memory_order_relaxed);
}

/* Whether the last part of the path matches one of the globs, which end with NULL. */
bool ts_is_named_like(const char *path, const char *const *globs);

/* The loaded object that holds `address`, or NULL. */
struct link_map *ts_object_at(const void *address);

#endif
