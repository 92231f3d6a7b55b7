"""What the benchmark compares: a workload, a memory limit, and the runners that take turns."""

import enum
from dataclasses import dataclass, replace

from workloads import (
    ACTIVATION_PEER,
    OPTIMIZER_PEERS,
    PEERS,
    WEIGHT_PEERS,
    WORKLOADS,
    Decoding,
    check_peer,
)

GIB = 1 << 30
# What CUDA programs can use of an "80 GB" H100.
CARD_80_GB = int(79.2 * GIB)

EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
MALLOC_ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
NODE_0_AS_CXL = {"TIERSHIM_SPILL": "cxl", "TIERSHIM_CXL_NODES": "0"}
NO_LOGS = {"TIERSHIM_LOG_WHEN": "never", "TIERSHIM_TRACE": "off"}
FULL_TRACE = {"TIERSHIM_TRACE": "full"}
IDLE_SECONDS = 2

# The runners with the preload, and the variables that set each apart.
PRELOADED = {
    "tiershim": {},
    "tiershim-expandable": EXPANDABLE,
    "tiershim-async": MALLOC_ASYNC,
    "tiershim-cxl": NODE_0_AS_CXL,
    "tiershim-unrecorded": NO_LOGS,
    # Only for the traffic model's lower bound: this trace slows the job.
    "tiershim-traced": FULL_TRACE,
}
# Native, without the process that makes a large card a smaller one.
WHOLE_CARD = "native-whole-card"
RIVALS = ("native", "tiershim", *OPTIMIZER_PEERS)
RUNNERS = ("native", WHOLE_CARD, *PRELOADED, *PEERS)


class Goal(enum.Enum):
    SPEED = "speed"  # of a job that overflows
    OVERHEAD = "overhead"  # on a job that fits
    IDENTITY = "identity"  # of results, by default at half of the native run's memory


@dataclass(frozen=True)
class Case:
    name: str
    workload: str
    goal: Goal = Goal.SPEED
    limit_bytes: int | None = None
    card_bytes: int | None = None  # another process holds whatever the card has beyond this
    runners: tuple[str, ...] = ("native", "tiershim")
    steps: int = 14
    # The others settle sooner than tiershim, which has to learn the job.
    baseline_steps: int = 8
    timeout_seconds: float = 150  # for each process
    idle_seconds: float = 0  # after the last step
    cudnn_attention: bool = True
    baseline: str | None = None  # the case whose native run serves this one too

    def steps_of(self, runner: str) -> int:
        alike = runner in PRELOADED or self.goal is not Goal.SPEED
        return self.steps if alike else self.baseline_steps


def decoding_case(name: str) -> Case:
    workload = WORKLOADS[name]
    assert isinstance(workload, Decoding)
    runners = ("native", "tiershim", *WEIGHT_PEERS)
    limit_bytes = workload.weight_bytes * 2 // 3
    return Case(name, name, limit_bytes=limit_bytes, runners=runners, steps=32, baseline_steps=32)


SWEEP = tuple(
    Case(
        f"llama3b-{limit}g",
        "llama3b",
        limit_bytes=limit * GIB,
        runners=("tiershim",),
        steps=10,
        baseline="llama3b",
    )
    for limit in (32, 44, 68)
)
# Names that stand for several cases.
GROUPS = {"sweep": tuple(case.name for case in SWEEP)}

CASES = {
    case.name: case
    for case in (
        Case("llama1b", "llama1b", limit_bytes=32 * GIB, idle_seconds=IDLE_SECONDS),
        Case("llama3b", "llama3b", limit_bytes=56 * GIB, runners=RIVALS),
        *SWEEP,
        Case(
            "llama3b-expandable",
            "llama3b",
            limit_bytes=56 * GIB,
            runners=("tiershim", "tiershim-expandable"),
        ),
        Case(
            "llama3b-async", "llama3b", limit_bytes=56 * GIB, runners=("tiershim", "tiershim-async")
        ),
        Case(
            "llama3b-cxl",
            "llama3b",
            limit_bytes=56 * GIB,
            runners=("tiershim", "tiershim-cxl", "tiershim-cxl", "tiershim"),
        ),
        Case("llama3b-foreach", "llama3b-foreach", limit_bytes=56 * GIB),
        Case("llama3b-accum", "llama3b-accum", limit_bytes=56 * GIB, steps=10, baseline_steps=4),
        Case(
            "llama7b", "llama7b", card_bytes=CARD_80_GB, runners=(WHOLE_CARD, "tiershim"), steps=10
        ),
        # The second half of the steps, which counts, has a checkpoint in it.
        Case(
            "ragged",
            "ragged",
            limit_bytes=56 * GIB,
            steps=18,
            baseline_steps=18,
            timeout_seconds=360,
        ),
        Case("long", "long", limit_bytes=24 * GIB, runners=("native", "tiershim", ACTIVATION_PEER)),
        decoding_case("decode-1"),
        decoding_case("decode-32"),
        # To tell what cuDNN's attention costs when each token brings a new length.
        replace(decoding_case("decode-1"), name="decode-1-flash", cudnn_attention=False),
        Case("conv", "conv", limit_bytes=24 * GIB),
        # In this order, a steady drift in the machine's speed cancels out.
        Case(
            "fits",
            "llama1b",
            Goal.OVERHEAD,
            runners=("native", "tiershim", "tiershim", "native"),
            steps=30,
            idle_seconds=IDLE_SECONDS,
        ),
        # It spills, because moves are most of what the default level records.
        Case(
            "recording",
            "llama1b",
            limit_bytes=32 * GIB,
            runners=("tiershim-unrecorded", "tiershim", "tiershim", "tiershim-unrecorded"),
            steps=40,
        ),
        Case("identical", "llama1b", Goal.IDENTITY, steps=10),
        Case("tiny", "tiny", runners=RIVALS, steps=4, baseline_steps=4),
    )
}

DEFAULT_CASES = ("llama3b", "llama7b", "identical", "fits")


def select_case(text: str) -> Case:
    """Reads NAME or NAME:RUNNER,RUNNER... Raises ValueError with the cause."""
    name, has_runners, runners = text.partition(":")
    if name not in CASES:
        raise ValueError(f"no case '{name}'; there are: {', '.join([*CASES, *GROUPS])}")
    case = CASES[name]
    if has_runners:
        case = replace(case, runners=tuple(runners.split(",")))
    for runner in case.runners:
        if runner not in RUNNERS:
            raise ValueError(f"no runner '{runner}'; there are: {', '.join(RUNNERS)}")
        if runner in PEERS:
            check_peer(case.workload, runner)
    if case.goal is Goal.IDENTITY and case.runners[0] != "native":
        raise ValueError(f"{name} must start with native, which the others are compared with")
    return case


def select_cases(text: str) -> list[Case]:
    """As select_case, but NAME may be a group's."""
    name, colon, runners = text.partition(":")
    return [select_case(member + colon + runners) for member in GROUPS.get(name, (name,))]
