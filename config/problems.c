#include "config/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool ts_refuse(struct ts_cause *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause->text, sizeof cause->text, format, arguments);
    va_end(arguments);
    return false;
}

void ts_cause_append(struct ts_cause *cause, const char *format, ...)
{
    size_t used = strlen(cause->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause->text + used, sizeof cause->text - used, format, arguments);
    va_end(arguments);
}

void ts_problem(struct ts_problems *problems, const char *where, unsigned line, const char *format,
                ...)
{
    unsigned index = problems->count++;
    if (index >= TS_PROBLEMS_SHOWN)
        return;

    char cause[sizeof(struct ts_cause) * 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    char *text;
    int length = line ? asprintf(&text, "%s:%u: %s", where, line, cause)
                      : asprintf(&text, "%s: %s", where, cause);
    if (length < 0)
        return;
    /* A problem is one line, and quoted input must not steer the terminal. */
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = *at == '\t' ? ' ' : '?';
    problems->text[index] = text;
}

unsigned ts_problems_report(struct ts_problems *problems, ts_problem_fn *report, void *context)
{
    unsigned count = problems->count;
    for (unsigned i = 0; i < count && i < TS_PROBLEMS_SHOWN; i++) {
        if (report)
            report(context, problems->text[i] ? problems->text[i] : "out of memory for settings");
        free(problems->text[i]);
    }
    if (count > TS_PROBLEMS_SHOWN && report) {
        char rest[32];
        snprintf(rest, sizeof rest, "and %u more", count - TS_PROBLEMS_SHOWN);
        report(context, rest);
    }
    *problems = (struct ts_problems){0};
    return count;
}
