"""PyTorch programs for the hardware tests. `scenarios.py NAME` prints its results as JSON."""

import ctypes
import hashlib
import json
import os
import sys

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

MIB = 1 << 20
DEVICE = "cuda"


def digest(*tensors):
    hasher = hashlib.sha256()
    for tensor in tensors:
        hasher.update(tensor.detach().cpu().contiguous().view(torch.uint8).numpy())
    return hasher.hexdigest()


def filled(mebibytes, value):
    return torch.full((mebibytes * MIB // 4,), value, dtype=torch.int32)


class Ballast:
    """1 GiB of tensors. Using them pushes others out of HBM."""

    def __init__(self):
        self.tensors = [filled(64, index) for index in range(16)]

    def use(self):
        for tensor in self.tensors:
            tensor.add_(1)

    def extremes(self):
        return [[int(value) for value in tensor.aminmax()] for tensor in self.tensors]


class Training:
    """Weights, gradients and optimizer state alone take 2.3 GiB."""

    VOCABULARY, WIDTH = 2048, 1024

    def __init__(self):
        width = self.WIDTH
        self.model = nn.Sequential(
            nn.Embedding(self.VOCABULARY, width),
            *(
                nn.TransformerEncoderLayer(width, 16, 4 * width, batch_first=True)
                for _ in range(12)
            ),
            nn.Linear(width, self.VOCABULARY),
        )
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4, fused=True)
        self.losses = []

    def find_gradients(self):
        torch.manual_seed(len(self.losses))
        tokens = torch.randint(self.VOCABULARY, (4, 512))
        with (
            torch.autocast(DEVICE, torch.bfloat16),
            sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]),
        ):
            loss = nn.functional.cross_entropy(self.model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        return loss.detach()

    def train(self, steps):
        for _ in range(steps):
            loss = self.find_gradients()
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.losses.append(loss.item())

    def results(self):
        return {"losses": self.losses, "weights": digest(*self.model.parameters())}


def train(steps):
    job = Training()
    job.train(steps)
    return job.results()


def two_passes():
    """1.5 GiB of state, of which a quarter is changed, and used again after the rest. That last use
    reads, but now and then changes one bit."""
    state = [filled(64, index) for index in range(24)]
    sums = []
    for step in range(1, 25):
        activations = filled(896, step)
        sums.append(activations[-1].item())
        del activations
        for tensor in state:
            for _ in range(4):
                tensor.add_(step)
        for index, tensor in enumerate(state[:6]):
            if step % 6 == 0:
                tensor[(step * 6 + index) * 0x9E3779B1 % len(tensor)] ^= 1
            sums.append(tensor.sum(dtype=torch.int32).item())
        for _ in range(16):
            filled(4, 0)
    return {"sums": sums, "state": digest(*state)}


def inference():
    """Reads 1.5 GiB of weights over and over. Now and then one bit of each is changed."""
    weights = [torch.randint(1 << 31, (64 * MIB // 4,), dtype=torch.int32) for _ in range(24)]
    sums = []
    for step in range(1, 61):
        if step % 12 == 0:
            for index, weight in enumerate(weights):
                anywhere = (step * 24 + index) * 0x9E3779B1 % len(weight)
                weight[(0, -1, anywhere, anywhere)[index % 4]] ^= 1 << (step + index) % 31
        sums.append(torch.stack([weight.sum(dtype=torch.int32) for weight in weights]).tolist())
    return {"sums": sums, "weights": digest(*weights)}


def training():
    return train(steps=10)


def brief_training():
    return train(steps=2)


def memset(tensor, value):
    """PyTorch fills tensors with kernels, so this goes to the driver, on the default stream."""
    status = ctypes.CDLL("libcuda.so.1").cuMemsetD32_v2(
        ctypes.c_uint64(tensor.data_ptr()), value, ctypes.c_size_t(tensor.numel())
    )
    assert status == 0, status


def one_large_tensor():
    tensor = filled(768, 0)
    count = tensor.numel()
    torch.arange(count, out=tensor)
    tensor.mul_(3)
    after_kernels = digest(tensor)

    tensor[: count // 2].copy_(tensor[count // 2 :])
    from_host = torch.arange(count // 4, dtype=torch.int32, device="cpu")
    tensor[count // 2 + 5 :][: len(from_host)].copy_(from_host)
    after_copies = digest(tensor)

    memset(tensor[count // 8 + 1 : -count // 8], 7)
    tensor.add_(1)
    return {"kernels": after_kernels, "copies": after_copies, "memset": digest(tensor)}


def hidden_pointers():
    """Operators whose kernels find their operands through arrays of pointers."""
    roots = torch.randn(512, 96, 96)
    matrices = roots @ roots.mT + 96 * torch.eye(96)
    factors = torch.linalg.cholesky(matrices)
    sides = torch.randn(512, 96, 64)
    rows = torch.randn(8192, 1024, dtype=torch.bfloat16)
    experts = torch.randn(8, 1024, 1024, dtype=torch.bfloat16)
    ends = torch.arange(1, 9, dtype=torch.int32) * 1024
    operators = {
        "cholesky": lambda: torch.linalg.cholesky(matrices),
        "cholesky_solve": lambda: torch.cholesky_solve(sides, factors),
        "solve": lambda: torch.linalg.solve(matrices, sides),
        "solve_triangular": lambda: torch.linalg.solve_triangular(factors, sides, upper=False),
        "grouped_mm": lambda: torch._grouped_mm(rows, experts.mT, offs=ends),
    }
    ballast = Ballast()
    digests = {name: [] for name in operators}
    # The later rounds run with a forecast, and so with early evictions.
    for _ in range(4):
        for name, operator in operators.items():
            ballast.use()
            output = operator()
            ballast.use()
            digests[name].append(digest(output))
    return {**digests, "ballast": ballast.extremes()}


def pointer_that_cannot_be_seen():
    """The device puts the addresses together from halves, so no copy or launch shows them."""
    from triton_kernels import gather

    ballast = Ballast()
    high, low = torch.tensor([divmod(tensor.data_ptr(), 1 << 16) for tensor in ballast.tensors]).T
    table = high * (1 << 16) + low
    ballast.use()
    return gather(table, 1024)[:, -1].tolist()


def replay(uses_ballast, replays):
    ballast = Ballast()
    weights, state = torch.randn(2048, 2048), torch.randn(2048, 2048)

    def step():
        state.copy_(torch.tanh(state @ weights / 32))
        if uses_ballast:
            ballast.use()

    # Libraries must have set themselves up before a capture, and on a side stream.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)

    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, stream=side):
        step()
    for _ in range(replays):
        captured.replay()
        ballast.use()
    return {"state": digest(state), "ballast": ballast.extremes()}


def large_graph():
    return replay(uses_ballast=True, replays=3)


def small_graph():
    return replay(uses_ballast=False, replays=12)


def is_refused(work):
    try:
        work()
    except torch.OutOfMemoryError:
        return True
    return False


def hoard(tensors):
    """Allocates 64 MiB at a time, up to 4 GiB."""
    while len(tensors) < 64:
        tensors.append(filled(64, len(tensors)))


def are_intact(tensors):
    return [bool((tensor.cpu() == index).all()) for index, tensor in enumerate(tensors)]


def exhaustion():
    tensors = []
    refused = is_refused(lambda: hoard(tensors))
    intact = are_intact(tensors)
    tensors.clear()
    return {"refused": refused, "intact": intact, "afterwards": int(filled(128, 5).add_(1).min())}


def exhaustion_in_training():
    """Between two steps it fills the memory and tries a third, which has no effect either way."""
    job, tensors = Training(), []
    job.train(2)
    refused = [is_refused(lambda: hoard(tensors))]
    held_bytes = torch.cuda.memory_allocated()
    refused.append(is_refused(job.find_gradients))
    job.optimizer.zero_grad()
    intact = are_intact(tensors)
    tensors.clear()
    job.train(2)
    return {"refused": refused, "held": held_bytes, "intact": intact, "training": job.results()}


if __name__ == "__main__":
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    # Filling new tensors would name each in a launch, and so hide a missed hidden pointer.
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.set_default_device(DEVICE)
    torch.manual_seed(0)
    results = globals()[sys.argv[1]]()
    print(json.dumps({"results": results, "peak_bytes": torch.cuda.max_memory_allocated()}))
