/* Graphs that the shim is not told the parts of. */
#include "shim/mover.h"
#include "shim/registry.h"

enum ts_status ts_graphs_used(void)
{
    return TS_OK;
}
