#include "tests/programs/libraries/libraries.h"

#include <errno.h>

struct ibv_mr verbs_region;

/* Memory at an address that the device does not know is taken for the host's only if it is small.
 */
static struct ibv_mr *add_region(const void *address, size_t bytes, int version)
{
    if (bytes > sizeof verbs_region && !is_all_mapped(address, bytes)) {
        errno = EFAULT;
        return NULL;
    }
    verbs_region.version = version;
    return &verbs_region;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *domain, void *address, size_t bytes, uint64_t iova,
                                unsigned access)
{
    (void)domain, (void)iova, (void)access;
    return add_region(address, bytes, 11);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *domain, void *address, size_t bytes, uint64_t iova,
                               int access)
{
    (void)domain, (void)iova, (void)access;
    return add_region(address, bytes, 11);
}

/* As in the real library, this is a jump through the table of imports. */
struct ibv_mr *ibv_reg_mr(struct ibv_pd *domain, void *address, size_t bytes, int access)
{
    return ibv_reg_mr_iova2(domain, address, bytes, (uintptr_t)address, (unsigned)access);
}

int ibv_rereg_mr(struct ibv_mr *region, int flags, struct ibv_pd *domain, void *address,
                 size_t bytes, int access)
{
    (void)flags, (void)domain, (void)access;
    return add_region(address, bytes, 11) == region ? 0 : -1;
}

__attribute__((visibility("default"))) struct ibv_mr *
first_ibv_reg_mr(struct ibv_pd *domain, void *address, size_t bytes, int access)
{
    (void)domain, (void)access;
    return add_region(address, bytes, 10);
}
__asm__(".symver first_ibv_reg_mr, ibv_reg_mr@IBVERBS_1.0");
