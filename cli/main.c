#include "cli/cli.h"
#include "config/config.h"

int main(int argc, char **argv)
{
    return argc ? ts_cli_main(argv, TS_SYSTEM_POLICY) : TS_EXIT_USAGE;
}
