"""Triton kernels that do not get their operands as plain pointer arguments."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

BLOCK, TILE = 1024, 64


@triton.jit
def gather_kernel(table, output, count, BLOCK: tl.constexpr):
    row = tl.program_id(1)
    source = tl.load(table + row).to(tl.pointer_type(tl.int32))
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(output + row * count + offsets, tl.load(source + offsets))


def gather(table, count):
    """The first `count` int32 words at each address in the table."""
    output = torch.empty(len(table), count, dtype=torch.int32, device=table.device)
    gather_kernel[count // BLOCK, len(table)](table, output, count, BLOCK)
    return output


@triton.jit
def double_kernel(source, target, TILE: tl.constexpr):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    target.store([row, column], source.load([row, column]) * 2)


@triton.jit
def describe_and_double_kernel(source, target, side, TILE: tl.constexpr):
    double_kernel(
        tl.make_tensor_descriptor(source, [side, side], [side, 1], [TILE, TILE]),
        tl.make_tensor_descriptor(target, [side, side], [side, 1], [TILE, TILE]),
        TILE,
    )


def double_with_host_descriptors(source, target):
    descriptors = (TensorDescriptor.from_tensor(each, [TILE, TILE]) for each in (source, target))
    double_kernel[(len(source) // TILE,) * 2](*descriptors, TILE)
    return target


def double_with_device_descriptors(source, target):
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=source.device))
    describe_and_double_kernel[(len(source) // TILE,) * 2](source, target, len(source), TILE)
    return target
