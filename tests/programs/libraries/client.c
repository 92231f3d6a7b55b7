#include "tests/programs/libraries/libraries.h"

/* The results are kept in volatile variables so that these are calls, and not jumps. */

struct ibv_mr *client_register(void *address, size_t bytes)
{
    struct ibv_mr *volatile region = ibv_reg_mr(NULL, address, bytes, 0);

    return region;
}

ssize_t client_read(void *address, size_t bytes)
{
    volatile ssize_t done = cuFileRead(NULL, address, bytes, 0, 0);

    return done;
}

ncclResult_t client_broadcast(void *address, size_t bytes, ncclComm_t communicator)
{
    volatile ncclResult_t result = ncclBcast(address, bytes, ncclUint8, 0, communicator, NULL);

    return result;
}
