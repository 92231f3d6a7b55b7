#include "tests/preload/neighbours/neighbour.h"

NEIGHBOUR int cuLaunchKernel LAUNCH_PARAMETERS
{
    real_launch = dlsym(RTLD_NEXT, "cuLaunchKernel");
    return count_launch LAUNCH_ARGUMENTS;
}
