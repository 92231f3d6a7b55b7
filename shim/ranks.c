#include "shim/ranks.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The variables of each launcher, innermost first. */
static const struct launcher {
    const char *name, *rank, *size, *local_rank, *local_size;
} launchers[] = {
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"mpich", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL},
};
#define LAUNCHER_COUNT (sizeof launchers / sizeof *launchers)

/* Consumes a number at *text, or returns -1. */
static int take_number(const char **text)
{
    char *end;

    if (!isdigit((unsigned char)**text))
        return -1;
    unsigned long long number = strtoull(*text, &end, 10);
    *text = end;
    return number > INT_MAX ? -1 : (int)number;
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);

    if (!text)
        return -1;
    int number = take_number(&text);
    return *text ? -1 : number;
}

/* Slurm lists every node's tasks, as in "8(x3),4". Only the step's list counts: the job's is also
 * set for a batch script, which is one process however many tasks were asked for. */
static int slurm_local_size(void)
{
    const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    int node = number_in("SLURM_NODEID");

    if (!list || node < 0)
        return -1;
    for (;;) {
        int tasks = take_number(&list), nodes = 1;

        if (strncmp(list, "(x", 2) == 0) {
            list += 2;
            nodes = take_number(&list);
            if (*list++ != ')')
                return -1;
        }
        if (tasks < 0 || nodes < 0)
            return -1;
        if (node < nodes)
            return tasks;
        node -= nodes;
        if (*list++ != ',')
            return -1;
    }
}

struct ts_ranks ts_ranks_read(void)
{
    struct ts_ranks ranks = {.job = getenv("SLURM_JOB_ID"),
                             .rank = -1,
                             .size = -1,
                             .local_rank = -1,
                             .local_size = -1,
                             .restarts = number_in("TORCHELASTIC_RESTART_COUNT")};
    const char *run = getenv("TORCHELASTIC_RUN_ID");

    if (run && strcmp(run, "none") != 0) /* torchrun's word for no id */
        ranks.job = run;

    /* Scripts often export RANK by hand under another launcher, so an outer one fills the gaps. */
    for (const struct launcher *each = launchers; each < launchers + LAUNCHER_COUNT; each++) {
        if (ranks.rank < 0 && (ranks.rank = number_in(each->rank)) >= 0)
            ranks.launcher = each->name;
        if (ranks.size < 0)
            ranks.size = number_in(each->size);
        if (ranks.local_rank < 0)
            ranks.local_rank = number_in(each->local_rank);
        if (ranks.local_size < 0)
            ranks.local_size = each->local_size ? number_in(each->local_size) : slurm_local_size();
    }
    return ranks;
}
