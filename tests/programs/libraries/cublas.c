#include "tests/programs/common/gpu.h"
#include "tests/programs/libraries/libraries.h"

#include <stdlib.h>

void blas_routine(CUfunction kernel, unsigned launches, void **parameters)
{
    while (launches--)
        if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL) != CUDA_SUCCESS)
            abort();
}
