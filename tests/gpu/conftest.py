"""Starts the programs of all selected tests together: most of their time goes to starting up."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from jobs import execute

# Each takes up to 4 GiB of device memory.
AT_ONCE = int(os.environ.get("TS_GPU_JOBS", "8"))


@pytest.fixture(scope="session")
def started(request, tmp_path_factory):
    wanted = []
    for test in request.session.items:
        job = test.callspec.params["job"]
        wanted += [job, job.native()] if "native" in test.fixturenames else [job]
    pool = ThreadPoolExecutor(AT_ONCE)
    yield {
        job: pool.submit(execute, job, tmp_path_factory.mktemp(job.program))
        for job in dict.fromkeys(wanted)
    }
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def run(job, started):
    finished = started[job].result()
    print(finished.stderr)  # shown if the test fails
    return finished


@pytest.fixture
def native(job, started):
    return started[job.native()].result()
