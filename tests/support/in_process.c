#include "tests/support/in_process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int real_stderr = -1;

void stderr_capture_begin(void)
{
    int capture = memfd_create("stderr", MFD_CLOEXEC);

    real_stderr = dup(STDERR_FILENO);
    assert_true(capture >= 0 && real_stderr >= 0);
    dup2(capture, STDERR_FILENO);
    close(capture);
}

const char *stderr_capture_end(void)
{
    static char text[16384];
    ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);

    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    assert_true(length >= 0);
    text[length] = '\0';
    return text;
}

int run_forked(int (*run)(void *), void *argument)
{
    int status;

    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0)
        _exit(run(argument));
    assert_true(pid > 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

size_t count_occurrences(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

void assert_text_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected \"%s\" in: %s", part, text);
}

void put_file(const char *path, const void *bytes, size_t length)
{
    char folder[PATH_MAX];

    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}
