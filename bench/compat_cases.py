"""The programs that must run under tiershim as they do without it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cases import EXPANDABLE, MALLOC_ASYNC

PROGRAMS = Path(__file__).resolve().parent / "compat_programs"


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    command: tuple[str, ...]  # it follows compat_programs/session.py
    # The most that one run takes of the card: caches, contexts and all its processes.
    device_gib: float
    variables: Mapping[str, str] = field(default_factory=dict)
    device_processes: int = 1
    cudart: str | None = None  # the command is a source file, to be linked with this
    preallocated_gib: float | None = None  # by JAX
    compiles: bool = False  # so it is given longer
    optional: bool = False  # some machines cannot run it natively


def python(script: str, *arguments: str) -> tuple[str, ...]:
    return (sys.executable, str(PROGRAMS / script), *arguments)


def torchrun(ranks: int, *arguments: str) -> tuple[str, ...]:
    meeting = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    launcher = (sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}")
    return (*launcher, *meeting, str(PROGRAMS / "ddp.py"), *arguments)


def training(*way: str) -> tuple[str, ...]:
    return python("training.py", *way)


LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
INDUCTOR = {"TORCHINDUCTOR_COMPILE_THREADS": "4"}
XLA = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "true",
    # Without tuning, which would choose kernels by the machine's load, cuBLAS is the fast choice.
    "XLA_FLAGS": "--xla_gpu_exclude_nondeterministic_ops=true --xla_gpu_autotune_level=0 "
    "--xla_gpu_enable_triton_gemm=false",
}
# An oversized graph of the wider model would take seconds for each step.
NARROW = "--narrow"
HEAT = (str(PROGRAMS / "heat.cu"),)

# Those that take longest to warm up are first, so that the others start up meanwhile.
CASES = {
    case.name: case
    for case in (
        Case("compile", "`torch.compile`", training("compiled"), 8, INDUCTOR, compiles=True),
        Case(
            "reduce-overhead",
            '`torch.compile`, `mode="reduce-overhead"`',
            training("reduce_overhead", NARROW),
            8,
            INDUCTOR,
            compiles=True,
        ),
        Case("jax", "JAX", python("jax_training.py"), 8, XLA, preallocated_gib=7, compiles=True),
        Case("cupy", "CuPy", python("cupy_fields.py"), 3.5, compiles=True),
        Case(
            "trainer",
            "`Trainer`: mixture of experts, evaluation, saving, resuming",
            python("trainer.py"),
            12,
        ),
        Case("eager", "PyTorch, native allocator", training("eager"), 11),
        Case("launch-bound", "The same, bound by launches", training("eager", NARROW), 6.5),
        Case("expandable", "`expandable_segments:True`", training("eager"), 11, EXPANDABLE),
        Case("malloc-async", "`backend:cudaMallocAsync`", training("eager"), 11, MALLOC_ASYNC),
        Case("checkpointing", "Activation checkpointing", training("checkpointed"), 7.5),
        Case(
            "graphed-callables",
            "`make_graphed_callables`",
            training("graphed_callables", NARROW),
            8,
        ),
        Case("whole-graph", "A whole step as one CUDA graph", training("whole_graph", NARROW), 7),
        Case(
            "streams",
            "Three streams with `record_stream`, forked `DataLoader` workers",
            python("streams.py"),
            6,
        ),
        Case("generate", "`generate`", python("generate.py", NARROW), 3.5),
        Case("ddp-nccl", "`torchrun` DDP, one NCCL rank", torchrun(1, "nccl"), 12, LOOPBACK),
        Case(
            "ddp-gloo",
            "`torchrun` DDP, two gloo ranks",
            torchrun(2, "gloo", NARROW),
            11,
            LOOPBACK,
            device_processes=2,
        ),
        Case(
            "sharing",
            "A tensor shared through `torch.multiprocessing`",
            python("sharing.py"),
            12,
            device_processes=2,
        ),
        Case(
            "sharing-expandable",
            "A shared tensor, with `expandable_segments:True`",
            python("sharing.py"),
            12,
            EXPANDABLE,
            device_processes=2,
            optional=True,
        ),
        Case("c-static", "CUDA C, static cudart", HEAT, 3.75, cudart="static"),
        Case("c-shared", "CUDA C, shared cudart", HEAT, 3.75, cudart="shared"),
    )
}
