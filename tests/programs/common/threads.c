#include "tests/programs/common/threads.h"

#include "tests/programs/common/gpu.h"

#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct threads threads_named(const char *name)
{
    struct threads found = {0};
    glob_t files;
    char first_line[64];

    snprintf(first_line, sizeof first_line, "Name:\t%s\n", name);
    if (glob("/proc/self/task/*/status", 0, NULL, &files) != 0)
        die(EXIT_FAILURE, "cannot list threads");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "re");
        char line[256];

        if (!file)
            continue;
        bool is_named = fgets(line, sizeof line, file) && strcmp(line, first_line) == 0;
        found.count += is_named;
        while (is_named && fgets(line, sizeof line, file)) {
            found.awake += strstr(line, "State:") && !strstr(line, "sleeping");
            if (strstr(line, "ctxt_switches:"))
                found.switches += strtoull(strchr(line, ':') + 1, NULL, 10);
        }
        fclose(file);
    }
    globfree(&files);
    return found;
}
