#include "tests/support/child.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { DEFAULT_TIMEOUT_S = 120, POLLS_PER_SECOND = 500, MAX_OPEN_FOLDERS = 16 };

static const char emulator_report[] = "emulator.json";

static char *join(const char *folder, const char *name, char path[PATH_MAX])
{
    assert_true(snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX);
    return path;
}

char *child_build_path(const char *name, char path[PATH_MAX])
{
    const char *build = getenv("TS_BUILD");
    if (!build)
        fail_msg("TS_BUILD must name the build folder, as an absolute path");
    return join(build ? build : "", name, path);
}

char *child_scratch_path(const struct child *child, const char *name, char path[PATH_MAX])
{
    return join(child->scratch, name, path);
}

bool child_on_real_gpu(void)
{
    const char *value = getenv("TS_REAL_GPU");
    return value && strcmp(value, "1") == 0;
}

/* ---- The scratch folder ---- */

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void forget_run(struct child *child)
{
    char path[PATH_MAX];

    if (child->pid) {
        kill(-child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
        child->pid = 0;
    }
    free(child->out);
    free(child->err);
    json_object_put(child->log);
    child->out = child->err = NULL;
    child->log = NULL;
    remove_tree(child->log_dir);
    remove_tree(child_scratch_path(child, emulator_report, path));
}

struct child *child_new(void)
{
    const char *temporary = getenv("TMPDIR");
    struct child *child = calloc(1, sizeof *child);

    assert_non_null(child);
    assert_non_null(mkdtemp(join(temporary ? temporary : "/tmp", "ts-XXXXXX", child->scratch)));
    child_scratch_path(child, "logs", child->log_dir);
    return child;
}

void child_free(struct child *child)
{
    forget_run(child);
    remove_tree(child->scratch);
    free(child);
}

int child_setup(void **state)
{
    *state = child_new();
    return 0;
}

int child_teardown(void **state)
{
    child_free(*state);
    return 0;
}

void child_write_file(const struct child *child, const char *name, const char *text)
{
    char path[PATH_MAX];
    FILE *file = fopen(child_scratch_path(child, name, path), "w");

    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static char *read_scratch_file(const struct child *child, const char *name)
{
    char path[PATH_MAX];
    struct stat info;
    FILE *file = fopen(child_scratch_path(child, name, path), "r");

    assert_non_null(file);
    assert_int_equal(fstat(fileno(file), &info), 0);
    char *text = calloc(1, (size_t)info.st_size + 1);
    assert_non_null(text);
    assert_int_equal(fread(text, 1, (size_t)info.st_size, file), info.st_size);
    assert_int_equal(fclose(file), 0);
    return text;
}

/* ---- The child's environment: all of this runs after the fork ---- */

static void unset_with_prefix(const char *prefix)
{
    for (size_t i = 0; environ[i];) {
        if (strncmp(environ[i], prefix, strlen(prefix)) != 0) {
            i++;
            continue;
        }
        char *name = strndup(environ[i], strcspn(environ[i], "="));
        unsetenv(name);
        free(name);
    }
}

static void prepend(const char *variable, const char *item)
{
    const char *rest = getenv(variable);
    char *value;

    if (asprintf(&value, "%s%s%s", item, rest ? ":" : "", rest ? rest : "") < 0)
        abort();
    setenv(variable, value, 1);
    free(value);
}

/* A sanitizer's runtime has to be loaded ahead of any library that was built with it. */
static void preload_sanitizer_runtime(void)
{
    for (const char *const *symbol = STRINGS("__asan_init", "__tsan_init"); *symbol; symbol++) {
        Dl_info library;
        void *address = dlsym(RTLD_DEFAULT, *symbol);
        if (address && dladdr(address, &library) && strstr(library.dli_fname, ".so"))
            prepend("LD_PRELOAD", library.dli_fname);
    }
}

static void set_environment(const struct child *child, const struct child_options *options)
{
    char path[PATH_MAX];

    unset_with_prefix("TIERSHIM_");
    unset_with_prefix("TSEMU_");
    unsetenv("LD_PRELOAD");
    /* TSan would wait a whole second at each exit for other threads to race with it. */
    prepend("TSAN_OPTIONS", "atexit_sleep_ms=20");
    /* Older sanitizers guess the bounds of a loaded library's thread-local block from its address.
     * Where the guess is wrong, the check for leaks crashes. ASan reads this variable too, and no
     * case replaces it. */
    prepend("LSAN_OPTIONS", "intercept_tls_get_addr=0");
    setenv("XDG_CONFIG_HOME", child->scratch, 1);
    setenv("TIERSHIM_LOG_DIR", child->log_dir, 1);
    if (!child_on_real_gpu()) {
        prepend("LD_LIBRARY_PATH", child_build_path("emu", path));
        setenv("TSEMU_REPORT", child_scratch_path(child, emulator_report, path), 1);
    }
    if (options->preload || options->rigged) {
        prepend("LD_PRELOAD",
                child_build_path(options->rigged ? "tests/rig/libtiershim.so" : "libtiershim.so",
                                 path));
        preload_sanitizer_runtime();
    }
    for (const char *const *entry = options->env; entry && *entry; entry++) {
        if (strchr(*entry, '='))
            putenv((char *)*entry);
        else
            unsetenv(*entry);
    }
}

static void redirect(int descriptor, const char *path, int flags)
{
    int opened = open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (opened < 0 || dup2(opened, descriptor) < 0)
        abort();
}

static _Noreturn void become(const struct child *child, const struct child_options *options)
{
    enum { NOT_FOUND = 127 };
    char folder[PATH_MAX], path[PATH_MAX];
    char *const *argv = (char *const *)options->argv;

    setpgid(0, 0);
    redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, child_scratch_path(child, "stdout", path), O_WRONLY | O_TRUNC);
    redirect(STDERR_FILENO, child_scratch_path(child, "stderr", path), O_WRONLY | O_TRUNC);
    set_environment(child, options);
    if (options->before_exec)
        options->before_exec();

    execv(join(child_build_path("tests/programs", folder), argv[0], path), argv);
    execv(child_build_path(argv[0], path), argv);
    /* The leaks of a program that is not ours are not ours either. */
    prepend("ASAN_OPTIONS", "detect_leaks=0");
    execvp(argv[0], argv);
    perror(argv[0]);
    _exit(NOT_FOUND);
}

/* ---- Running ---- */

void child_start(struct child *child, const struct child_options *options)
{
    char path[PATH_MAX];

    child_build_path("", path); /* fail here rather than after the fork */
    forget_run(child);
    child_write_file(child, "stdout", "");
    child_write_file(child, "stderr", "");

    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        become(child, options);
    setpgid(pid, pid); /* the child may not have got there before it is killed */
    child->pid = pid;
}

static void read_output(struct child *child)
{
    free(child->out);
    free(child->err);
    child->out = read_scratch_file(child, "stdout");
    child->err = read_scratch_file(child, "stderr");
}

static bool has_ended(struct child *child, int wait_flags)
{
    enum { SIGNAL_BASE = 128 };
    int status;

    if (child->pid && waitpid(child->pid, &status, wait_flags) == child->pid) {
        child->pid = 0;
        child->status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_BASE + WTERMSIG(status);
        read_output(child);
    }
    return !child->pid;
}

bool child_wait(struct child *child, const char *text, unsigned timeout_s)
{
    enum { POLLS_PER_READ = 25 };

    for (unsigned poll = 0; poll < timeout_s * POLLS_PER_SECOND; poll++) {
        if (has_ended(child, WNOHANG))
            return true;
        if (text && poll % POLLS_PER_READ == 0) {
            read_output(child);
            if (strstr(child->out, text))
                return true;
        }
        usleep(1000000 / POLLS_PER_SECOND);
    }
    kill(-child->pid, SIGKILL);
    has_ended(child, 0);
    return false;
}

/* cmocka's own printing cuts long messages short. */
static void show_output(const struct child *child)
{
    (void)fprintf(stderr, "--- stdout ---\n%s--- stderr ---\n%s---\n", child->out, child->err);
}

void child_run_with(struct child *child, const struct child_options *options)
{
    unsigned timeout_s = options->timeout_s ? options->timeout_s : DEFAULT_TIMEOUT_S;

    child_start(child, options);
    if (!child_wait(child, NULL, timeout_s)) {
        show_output(child);
        for (const char *const *entry = options->env; entry && *entry; entry++)
            (void)fprintf(stderr, "with %s\n", *entry);
        fail_msg("%s was still running after %u s", options->argv[0], timeout_s);
    }
}

void child_assert_status(const struct child *child, int status)
{
    if (child->status == status)
        return;
    show_output(child);
    fail_msg("the child's status is %d, not %d", child->status, status);
}

void child_assert_contains(const struct child *child, const char *stream, const char *text)
{
    if (strstr(stream, text))
        return;
    show_output(child);
    fail_msg("the child did not print \"%s\"", text);
}

/* ---- Logs ---- */

size_t child_log_files(const struct child *child, const char *suffix, char first[PATH_MAX])
{
    char pattern[PATH_MAX];
    glob_t found;

    assert_true(snprintf(pattern, PATH_MAX, "%s/*%s", child->log_dir, suffix) < PATH_MAX);
    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;
    size_t count = found.gl_pathc;
    if (first)
        assert_true(snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]) < PATH_MAX);
    globfree(&found);
    return count;
}

static struct json_object *read_json(const struct child *child, const char *path)
{
    struct json_object *json = json_object_from_file(path);
    if (!json) {
        show_output(child);
        fail_msg("%s: %s", path, json_util_get_last_err());
    }
    return json;
}

struct json_object *child_log(struct child *child)
{
    char path[PATH_MAX];

    if (child->log)
        return child->log;
    size_t count = child_log_files(child, ".json", path);
    if (count != 1) {
        show_output(child);
        fail_msg("the child left %zu JSON logs, not 1", count);
    }
    child->log = read_json(child, path);
    return child->log;
}

static struct json_object *required(struct json_object *json, const char *pointer)
{
    struct json_object *value = NULL;
    if (json_pointer_get(json, pointer, &value) != 0)
        fail_msg("no %s in %s", pointer, json_object_to_json_string(json));
    return value;
}

static uint64_t required_number(struct json_object *json, const char *pointer)
{
    struct json_object *value = required(json, pointer);
    assert_true(json_object_is_type(value, json_type_int));
    return json_object_get_uint64(value);
}

uint64_t child_log_number(struct child *child, const char *pointer)
{
    return required_number(child_log(child), pointer);
}

static bool tier_matches(struct json_object *row, const char *end, const char *tier)
{
    return !tier || strcmp(json_object_get_string(required(row, end)), tier) == 0;
}

static uint64_t traffic(struct child *child, const char *table, const char *from, const char *to)
{
    struct json_object *rows = required(child_log(child), table);
    uint64_t bytes = 0;

    for (size_t i = 0; i < json_object_array_length(rows); i++) {
        struct json_object *row = json_object_array_get_idx(rows, i);
        if (tier_matches(row, "/from", from) && tier_matches(row, "/to", to))
            bytes += required_number(row, "/bytes");
    }
    return bytes;
}

uint64_t child_moved(struct child *child, const char *from, const char *to)
{
    return traffic(child, "/moves", from, to);
}

uint64_t child_copied(struct child *child, const char *from, const char *to)
{
    return traffic(child, "/copies", from, to);
}

static uint64_t tier_figure(struct child *child, const char *tier, const char *pointer)
{
    struct json_object *figures =
        json_object_object_get(required(child_log(child), "/tiers"), tier);
    return figures ? required_number(figures, pointer) : 0;
}

uint64_t child_tier_peak(struct child *child, const char *tier)
{
    return tier_figure(child, tier, "/peak_bytes");
}

uint64_t child_tier_allocations(struct child *child, const char *tier)
{
    return tier_figure(child, tier, "/allocations");
}

uint64_t child_tier_tally(struct child *child, const char *tier, const char *tally,
                          const char *unit)
{
    struct json_object *number;

    if (json_pointer_getf(child_log(child), &number, "/tiers/%s/%s/%s", tier, tally, unit) != 0)
        return 0;
    return json_object_get_uint64(number);
}

static struct json_object *read_emulator_report(const struct child *child)
{
    char path[PATH_MAX];
    return read_json(child, child_scratch_path(child, emulator_report, path));
}

uint64_t child_emulator_figure(const struct child *child, const char *name)
{
    char pointer[PATH_MAX];
    struct json_object *report = read_emulator_report(child);
    uint64_t figure = required_number(report, join("", name, pointer));

    json_object_put(report);
    return figure;
}

uint64_t child_emulator_calls(const struct child *child, const char *function)
{
    struct json_object *report = read_emulator_report(child);
    struct json_object *calls = json_object_object_get(required(report, "/calls"), function);
    uint64_t count = calls ? json_object_get_uint64(calls) : 0;

    json_object_put(report);
    return count;
}
