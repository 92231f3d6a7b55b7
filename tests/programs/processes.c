/* Scenarios: a job that is spilling starts other processes, ends suddenly, or upsets its files. */
#include "tests/programs/common/job.h"
#include "tests/rig/rig.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SELF "/proc/self/exe"
#define REQUIRE(condition) ((condition) ? (void)0 : die(EXIT_FAILURE, "%s: %m", #condition))

enum { MOST_DESCRIPTORS = 256 };

static int status_of(pid_t pid)
{
    int status;

    REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid);
    return status;
}

static pid_t spawn_self(const char *scenario, const char *argument)
{
    char *argv[] = {"processes", (char *)scenario, (char *)argument, NULL};
    pid_t pid;

    REQUIRE(posix_spawn(&pid, SELF, NULL, NULL, argv, environ) == 0);
    return pid;
}

/* ---- Children ---- */

static _Atomic bool may_stop;

static void keep_moving(void *unused)
{
    (void)unused;
    while (!may_stop)
        job_idle_round();
}

/* Safe in the child of a process with threads. */
static size_t anonymous_bytes(void)
{
    char text[4096] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const char *line = read(file, text, sizeof text - 1) > 0 ? strstr(text, "RssAnon:") : NULL;

    close(file);
    return line ? strtoul(line + strlen("RssAnon:"), NULL, 10) << 10 : 0;
}

static int open_descriptors(void)
{
    int count = 0;

    for (int file = 0; file < MOST_DESCRIPTORS; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

static pid_t fork_and_exec(bool shares_memory)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = shares_memory ? vfork() : fork();

    if (pid == 0) {
        execl(SELF, "processes", "descriptors", NULL);
        _exit(EXIT_FAILURE);
    }
    return pid;
}

/* As a data loader's: it drops a tensor that it inherited, and ends without exit handlers. */
static void fork_worker(void)
{
    size_t parents = anonymous_bytes();
    pid_t pid = fork();

    if (pid == 0) {
        bool lacks_a_slab = anonymous_bytes() + 24 * MIB < parents;

        _exit(cuMemFree_v2(job_tensors[0].address) << 1 | lacks_a_slab);
    }
    int status = WEXITSTATUS(status_of(pid));

    printf("the worker's free gives %d\n", status >> 1);
    if (status & 1)
        fputs("the worker has no slab\n", stderr);
}

/* Argument: how often each way is taken, while another thread keeps memory moving. */
static void children(void)
{
    job_start();
    pthread_t thread = thread_start(keep_moving, NULL);

    for (unsigned i = 0; i < argument(0); i++) {
        fork_worker();
        printf("fork: %d\n", status_of(fork_and_exec(false)));
        printf("vfork: %d\n", status_of(fork_and_exec(true)));
        printf("spawn: %d\n", status_of(spawn_self("descriptors", NULL)));
        printf("system: %d\n", system("exit 5")); /* NOLINT(cert-env33-c) */
    }
    may_stop = true;
    thread_join(thread);
    job_round();
    job_read_back();
}

/* No fork handler runs. */
static void raw_fork(void)
{
    job_start();
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

    if (pid == 0)
        exit(0);
    printf("status: %d\n", status_of(pid));
    job_read_back();
}

static void whole_job(void)
{
    job_start();
    job_round();
    job_read_back();
}

/* Returns in each of two children, one after the other. */
static void fork_before_first_use(void)
{
    void *function;

    REQUIRE(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
    CHECK(cuGetProcAddress_v2("cuLaunchKernel", &function, 12000, 0, NULL));
    for (int i = 0; i < 2; i++) {
        pid_t pid = fork();

        if (pid == 0)
            return;
        REQUIRE(status_of(pid) == 0);
    }
    exit(0);
}

/* ---- Sudden ends ---- */

/* Argument: microseconds from the first spill to the kill. */
static void doomed(void)
{
    job_start();
    thread_start(keep_moving, NULL);
    /* Or a second would pass before the logs are next written. */
    for (unsigned waited = 0; waited < argument(0); waited += 100) {
        if (rig_skip_ms)
            rig_skip_ms(10);
        usleep(100);
    }
    raise(SIGKILL);
}

/* Arguments: those of each sibling. */
static void killed_siblings(void)
{
    job_start();
    for (size_t i = 0; i < argument_count(); i++) {
        char delay[16];

        snprintf(delay, sizeof delay, "%u", argument(i));
        pid_t pid = spawn_self("doomed", delay);

        job_round();
        printf("status: %d\n", status_of(pid));
    }
    job_read_back();
}

enum { OWN_STATUS = 42 };

static void leave(void)
{
    exit(OWN_STATUS);
}

static void leave_soon(void *unused)
{
    (void)unused;
    usleep(argument(0));
    leave();
}

static void without_handlers(void)
{
    job_start();
    _exit(OWN_STATUS);
}

/* Argument: microseconds until then. */
static void exit_on_another_thread(void)
{
    job_start();
    pthread_detach(thread_start(leave_soon, NULL));
    keep_moving(NULL);
}

static void exit_in_a_signal_handler(void)
{
    job_start();
    rig_interrupt_allocation(leave);
    filled_block(JOB_TENSOR_BYTES);
}

/* ---- Files ---- */

static void remove_logs(void)
{
    const char *folder = getenv("TIERSHIM_LOG_DIR");
    char *pattern;
    glob_t files;

    REQUIRE(folder && asprintf(&pattern, "%s/*", folder) > 0);
    /* The recorder may be adding a file. */
    do {
        if (glob(pattern, 0, NULL, &files) != 0)
            continue;
        for (size_t i = 0; i < files.gl_pathc; i++)
            unlink(files.gl_pathv[i]);
        globfree(&files);
    } while (rmdir(folder) != 0 && errno == ENOTEMPTY);
    free(pattern);
}

static void deleted_logs(void)
{
    job_start();
    remove_logs();
    job_round();
    job_read_back();
}

/* From tiershim's last words on, no file can grow: neither the logs nor stderr. The emulated
 * device's memory is in files too, so the limit cannot come sooner. */
static void file_size_limit(void)
{
    whole_job();
    print_hash();
    fflush(stdout);
    REQUIRE(unsetenv("TSEMU_REPORT") == 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    exit(0);
}

static void broken_stderr(void)
{
    int ends[2];

    REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    whole_job();
}

static void print_size(int file)
{
    struct stat status;

    REQUIRE(fstat(file, &status) == 0);
    printf("bytes in the program's file: %ld\n", (long)status.st_size);
}

static int open_data_file(int flags)
{
    return open(getenv("XDG_CONFIG_HOME") ?: ".", O_TMPFILE | O_RDWR | flags, S_IRUSR | S_IWUSR);
}

/* As Python's close and open. */
static void stderr_reused(void)
{
    close(STDERR_FILENO);
    REQUIRE(open_data_file(O_CLOEXEC) == STDERR_FILENO);
    whole_job();
    print_size(STDERR_FILENO);
}

static void stderr_never_open(void)
{
    close(STDERR_FILENO);
    execl(SELF, "processes", "first_file", NULL);
}

/* ---- What the C library keeps for the program ---- */

static void errors_kept(void)
{
    struct tensor blocks[JOB_TENSORS + 1];
    unsigned changes = 0;

    filled_block(512);
    REQUIRE(!dlopen("no-such-library.so", RTLD_NOW));
    for (size_t i = 0; i < COUNT(blocks); i++) {
        errno = EDOM;
        blocks[i] = filled_block(JOB_TENSOR_BYTES);
        changes += errno != EDOM;
    }
    for (size_t i = 0; i < COUNT(blocks); i++) {
        errno = EDOM;
        CHECK(cuMemFree_v2(blocks[i].address));
        changes += errno != EDOM;
    }
    fprintf(stderr, "errno changed %u times, and dlerror says %s\n", changes, dlerror() ?: "");
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(children),
        SCENARIO(raw_fork),
        SCENARIO(whole_job),
        {"fork_first", whole_job},
        SCENARIO(doomed),
        SCENARIO(killed_siblings),
        SCENARIO(without_handlers),
        SCENARIO(exit_on_another_thread),
        SCENARIO(exit_in_a_signal_handler),
        SCENARIO(deleted_logs),
        SCENARIO(file_size_limit),
        SCENARIO(broken_stderr),
        SCENARIO(stderr_reused),
        SCENARIO(stderr_never_open),
        {"first_file", whole_job},
        SCENARIO(errors_kept),
    };
    const char *name = argc > 1 ? argv[1] : "";
    bool takes_stderr = strcmp(name, "first_file") == 0;

    if (strcmp(name, "descriptors") == 0)
        return open_descriptors();
    if (strcmp(name, "fork_first") == 0)
        fork_before_first_use();
    if (takes_stderr)
        REQUIRE(open_data_file(0) == STDERR_FILENO);

    int status = scenario_main(argc, argv, scenarios, COUNT(scenarios));

    if (takes_stderr)
        print_size(STDERR_FILENO);
    return status;
}
