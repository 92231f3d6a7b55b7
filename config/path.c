#include "config/config.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The length of the placeholder that starts at `at`, or 0 if none does. */
static size_t placeholder_length(const char *at)
{
    if (at[0] != '%')
        return 0;
    if (at[1] == 'h' || at[1] == 'p' || at[1] == '%')
        return 2;
    if (at[1] != 'q' || at[2] != '{')
        return 0;
    size_t name_length = strcspn(at + 3, "}");
    return name_length && at[3 + name_length] == '}' ? name_length + 4 : 0;
}

const char *ts_path_bad_placeholder(const char *pattern)
{
    for (const char *at = strchr(pattern, '%'); at; at = strchr(at, '%')) {
        size_t length = placeholder_length(at);
        if (!length)
            return at;
        at += length;
    }
    return NULL;
}

/* Returns false when out of memory. */
static bool expand_placeholder(FILE *out, const char *at, size_t length)
{
    if (at[1] == 'h') {
        char host[HOST_NAME_MAX + 1] = "";
        fputs(gethostname(host, sizeof host - 1) == 0 ? host : "localhost", out);
    } else if (at[1] == 'p') {
        fprintf(out, "%ld", (long)getpid());
    } else if (at[1] == 'q') {
        char *name = strndup(at + 3, length - 4);
        if (!name)
            return false;
        const char *value = secure_getenv(name);
        fputs(value ? value : "", out);
        free(name);
    } else {
        fputc('%', out);
    }
    return true;
}

const char *ts_path_home(const char *path)
{
    const char *home = secure_getenv("HOME");
    return home && *home && path[0] == '~' && (path[1] == '/' || !path[1]) ? home : NULL;
}

char *ts_expand_path(const char *pattern)
{
    char *path = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&path, &size);
    if (!out)
        return NULL;

    const char *home = ts_path_home(pattern);
    if (home) {
        fputs(home, out);
        pattern++;
    }
    bool complete = true;
    while (*pattern && complete) {
        size_t length = placeholder_length(pattern);
        if (length)
            complete = expand_placeholder(out, pattern, length);
        else
            fputc(*pattern, out);
        pattern += length ? length : 1;
    }
    complete = complete && !ferror(out);
    if (fclose(out) != 0 || !complete) {
        free(path);
        return NULL;
    }
    return path;
}
