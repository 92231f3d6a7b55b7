"""Each operator gives its native result when everything that the rules allow is unmapped.

Choose with -k, as in -k "test_operator and cholesky and native".
"""

import pytest

from jobs import ALLOCATORS, Job
from sweep import difference, operator_names

STRESSED = {
    allocator: Job("sweep_program.py", (("TIERSHIM_STRESS", "1"), *variables.items()))
    for allocator, variables in ALLOCATORS.items()
}


@pytest.mark.parametrize("job", STRESSED.values(), ids=STRESSED)
@pytest.mark.parametrize("operator", operator_names())
def test_operator(job, operator, started):
    native = started[job.native(), operator].result()[operator]
    if native.error:
        pytest.skip(f"{operator} fails natively: {native.error[-600:]}")
    stressed = started[job, operator].result()[operator]
    if problem := stressed.error or difference(native, stressed):
        pytest.fail(problem, pytrace=False)
    assert stressed.moved_bytes != 0, "nothing was unmapped, so nothing was tested"
