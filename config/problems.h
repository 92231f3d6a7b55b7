/* What is wrong with the settings, kept until it can be reported. */
#ifndef TS_CONFIG_PROBLEMS_H
#define TS_CONFIG_PROBLEMS_H

#include "config/config.h"

/* Why something was refused, and what to do about it. */
struct ts_cause {
    char text[384];
};

/* Returns false, so that a parser can end with `return ts_refuse(...)`. */
bool ts_refuse(struct ts_cause *cause, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ts_cause_append(struct ts_cause *cause, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define TS_PROBLEMS_SHOWN 20

/* Starts as all zeros. */
struct ts_problems {
    unsigned count;
    char *text[TS_PROBLEMS_SHOWN];
};

/* `where` is a file, variable or flag; `line` is 0 when there is none. */
void ts_problem(struct ts_problems *problems, const char *where, unsigned line, const char *format,
                ...) __attribute__((format(printf, 4, 5)));

/* Reports and frees the problems, and returns their number. `report` may be NULL. */
unsigned ts_problems_report(struct ts_problems *problems, ts_problem_fn *report, void *context);

#endif
