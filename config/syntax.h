/* The INI syntax: headers, `key = value` lines and comments. */
#ifndef TS_CONFIG_SYNTAX_H
#define TS_CONFIG_SYNTAX_H

#include "config/problems.h"

/* Callbacks come in the order of the file. */
struct ts_syntax_listener {
    /* `name` is trimmed and may be changed; it is NULL for a broken header, already reported. */
    void (*section)(void *context, unsigned line, char *name);
    /* `value` still has its quotes and any trailing comment: what those are depends on the key. */
    void (*entry)(void *context, unsigned line, const char *key, const char *value);
    void *context;
};

/* Takes the output of ts_decode, and overwrites it. One thread at a time. */
void ts_syntax_read(char *text, const struct ts_syntax_listener *listener, const char *path,
                    struct ts_problems *problems);

#endif
