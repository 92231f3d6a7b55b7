"""PyTorch operators for sweep_program.py, which leaves their operands idle before they run.

Each function makes the operands and returns the work. What the work returns is compared, and so are
the gradients of every operand that requires one. Most operands have at least 10 MiB, which gives
them a segment of their own: a neighbour's use would keep them mapped.
"""

import torch
from torch import linalg, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

BF16 = torch.bfloat16
OPERATORS = {}
# Their sums are made with atomics, in an order that changes from run to run.
INEXACT = set()


def operator(make):
    OPERATORS[make.__name__] = make
    return make


def inexact_operator(make):
    INEXACT.add(make.__name__)
    return operator(make)


def trained(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def applied(function, *operands, **options):
    return lambda: function(*operands, **options)


# Convolution


@operator
def convolution():
    return applied(nn.Conv2d(512, 1024, 3, padding=1), trained(8, 512, 32, 32))


@operator
def convolution_channels_last():
    layer = nn.Conv2d(1024, 1024, 3, dtype=BF16).to(memory_format=torch.channels_last)
    images = torch.randn(8, 32, 32, 1024, dtype=BF16).permute(0, 3, 1, 2)
    return applied(layer, images.requires_grad_())


@operator
def convolution_grouped():
    return applied(nn.Conv2d(256, 256, 3, groups=8), trained(16, 256, 32, 32))


@operator
def convolution_depthwise():
    return applied(nn.Conv2d(256, 256, 5, groups=256), trained(16, 256, 32, 32))


@operator
def convolution_1d():
    return applied(nn.Conv1d(1024, 1024, 3, dilation=2), trained(8, 1024, 512))


@operator
def convolution_3d():
    return applied(nn.Conv3d(32, 32, 3), trained(4, 32, 32, 32, 32))


@operator
def convolution_transposed():
    return applied(nn.ConvTranspose2d(512, 128, 4, stride=2), trained(8, 512, 32, 32))


@inexact_operator
def batch_norm_and_pooling():
    layers = nn.Sequential(nn.BatchNorm2d(64), nn.MaxPool2d(2), nn.Upsample(48, mode="bilinear"))
    return applied(layers, trained(16, 64, 64, 64))


# Recurrent layers


def recurrent(kind, **options):
    layer, sequence = kind(1024, 1024, **options), trained(6, 512, 1024)
    return lambda: layer(sequence)[0]


@operator
def rnn():
    return recurrent(nn.RNN, num_layers=2)


@operator
def lstm():
    return recurrent(nn.LSTM, bidirectional=True)


@operator
def lstm_with_dropout():
    """cuDNN keeps the address of the generator's state in a descriptor."""
    return recurrent(nn.LSTM, num_layers=2, dropout=0.1)


@operator
def gru():
    return recurrent(nn.GRU)


# Attention


def attention(backend, length=1024, **options):
    operands = [trained(8192 // length, 8, length, 128, dtype=BF16) for _ in range(3)]
    return applied(
        sdpa_kernel(backend)(functional.scaled_dot_product_attention), *operands, **options
    )


@inexact_operator
def attention_flash():
    return attention(SDPBackend.FLASH_ATTENTION, is_causal=True, dropout_p=0.1)


@inexact_operator
def attention_efficient():
    bias = torch.randn(8, 1, 1024, 1024, dtype=BF16)
    return attention(SDPBackend.EFFICIENT_ATTENTION, attn_mask=bias)


@inexact_operator
def attention_cudnn():
    return attention(SDPBackend.CUDNN_ATTENTION, is_causal=True)


@operator
def attention_math():
    return attention(SDPBackend.MATH, length=256, is_causal=True)


@inexact_operator
def attention_flex():
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    operands = [trained(16, 8, 1024, 64, dtype=BF16) for _ in range(3)]
    mask = create_block_mask(lambda b, h, q, k: q >= k, None, None, 1024, 1024, operands[0].device)
    return applied(torch.compile(flex_attention), *operands, block_mask=mask)


# Matrix products


@operator
def linear():
    return applied(nn.Linear(4096, 2048, dtype=BF16), trained(4096, 4096, dtype=BF16))


@operator
def matmul_with_a_long_sum():
    """cuBLAS splits it, and adds up the parts in its workspace."""
    return applied(torch.mm, trained(64, 65536), trained(65536, 64))


@operator
def matmul_batched():
    return applied(torch.bmm, trained(64, 256, 256), trained(64, 256, 256))


@operator
def matmul_int8():
    left, right = (torch.randint(-8, 8, (4096, 4096), dtype=torch.int8) for _ in range(2))
    return applied(torch._int_mm, left, right.T)


def group_ends():
    return torch.arange(1, 9, dtype=torch.int32) * 1024


@operator
def matmul_grouped():
    rows, experts = trained(8192, 1024, dtype=BF16), trained(8, 1024, 1024, dtype=BF16)
    ends = group_ends()
    return lambda: functional.grouped_mm(rows, experts.mT, offs=ends)


def fp8(*shape):
    return torch.randn(shape).to(torch.float8_e4m3fn)


@operator
def matmul_fp8():
    scales = torch.tensor(0.5), torch.tensor(0.25)
    return applied(torch._scaled_mm, fp8(4096, 4096), fp8(4096, 4096).T, *scales, out_dtype=BF16)


@operator
def matmul_fp8_rowwise():
    scales = torch.rand(4096, 1), torch.rand(1, 4096)
    return applied(torch._scaled_mm, fp8(4096, 4096), fp8(4096, 4096).T, *scales, out_dtype=BF16)


@operator
def matmul_fp8_grouped():
    operands = fp8(8192, 2048), fp8(8, 1024, 2048).mT, torch.rand(8192), torch.rand(8, 1024)
    return applied(torch._scaled_grouped_mm, *operands, offs=group_ends(), out_dtype=BF16)


# Linear algebra. The libraries choose their routines by the size and the batch.


def definite(side=96):
    """16 MiB of symmetric matrices, whose eigenvalues are near 1."""
    noise = torch.randn((4 << 20) // side**2, side, side) / (8 * side**0.5)
    return (noise + noise.mT + torch.eye(side)).requires_grad_()


def with_right_sides(function, matrices, **options):
    return applied(function, matrices, trained(*matrices.shape), **options)


def triangular(side=96):
    return definite(side).detach().tril().requires_grad_()


@operator
def cholesky():
    return applied(linalg.cholesky, definite())


@operator
def cholesky_single():
    return applied(linalg.cholesky, definite(2048))


@operator
def cholesky_solve():
    return applied(torch.cholesky_solve, trained(*definite().shape), triangular())


@operator
def cholesky_inverse():
    return applied(torch.cholesky_inverse, triangular())


@operator
def solve():
    return with_right_sides(linalg.solve, definite())


@operator
def solve_small():
    return with_right_sides(linalg.solve, definite(16))


@operator
def solve_large():
    return with_right_sides(linalg.solve, definite(512))


@operator
def solve_triangular():
    return with_right_sides(linalg.solve_triangular, triangular(), upper=False)


@operator
def solve_triangular_large():
    return with_right_sides(linalg.solve_triangular, triangular(512), upper=False)


@operator
def inverse():
    return applied(linalg.inv, definite())


@operator
def lu():
    return applied(linalg.lu, definite())


@operator
def lu_solve():
    """The factors are used as they are, with no copy made just before."""
    factors, pivots = linalg.lu_factor(definite().detach())
    return applied(linalg.lu_solve, factors, pivots, trained(*factors.shape))


@operator
def determinant():
    return applied(linalg.det, definite(32))


@operator
def qr_batched():
    """Q would be made one matrix at a time, in thousands of launches."""
    return applied(linalg.qr, definite(32).detach(), mode="r")


@operator
def qr_single():
    return applied(linalg.qr, trained(32768, 128))


@operator
def svd():
    matrices = trained(4096, 32, 32)

    def work():
        left, values, right = linalg.svd(matrices)
        return left.detach(), values, right.detach()

    return work


@operator
def eigh():
    matrices = definite(32)

    def work():
        values, vectors = linalg.eigh(matrices)
        return values, vectors.detach()

    return work


@operator
def lstsq():
    matrices, sides = torch.randn(2048, 64, 32), torch.randn(2048, 64, 32)
    return lambda: linalg.lstsq(matrices, sides, driver="gels").solution


# Fourier transforms


@operator
def fft():
    return applied(torch.fft.fft, trained(512, 4096, dtype=torch.complex64))


@operator
def fft_of_a_prime_length():
    return applied(torch.fft.rfft, trained(1024, 4099))


@operator
def fft_3d():
    volume = trained(160, 160, 160)
    return lambda: torch.fft.irfftn(torch.fft.rfftn(volume) * 2)


# Sparse tensors


def scattered(share=0.25):
    return torch.randn(4096, 4096) * (torch.rand(4096, 4096) < share)


@inexact_operator
def sparse_coo_product():
    return applied(torch.sparse.mm, scattered().to_sparse(), trained(4096, 1024))


@inexact_operator
def sparse_coo_coalesce():
    indices, values = torch.randint(2048, (2, 4 << 20)), torch.randn(4 << 20)
    return lambda: torch.sparse_coo_tensor(indices, values, (2048, 2048)).coalesce().to_dense()


@inexact_operator
def sparse_csr_product():
    return applied(torch.sparse.mm, scattered().to_sparse_csr(), trained(4096, 1024))


@inexact_operator
def sparse_csr_sampled_product():
    operands = scattered().to_sparse_csr(), torch.randn(4096, 1024), torch.randn(1024, 4096)
    return lambda: torch.sparse.sampled_addmm(*operands).values()


@inexact_operator
def sparse_times_sparse():
    matrix = scattered(0.01).to_sparse_csr()
    return lambda: (matrix @ matrix).to_dense()


@operator
def sparse_semi_structured():
    weights = torch.randn(4096, 4096, dtype=BF16) * torch.tensor([0, 1, 1, 0]).repeat(1024)
    packed = torch.sparse.to_sparse_semi_structured(weights)
    return applied(torch.mm, packed, torch.randn(4096, 2048, dtype=BF16))


# Sorting and scanning


@operator
def sort():
    return applied(torch.sort, trained(4 << 20), stable=True)


@operator
def sort_rows():
    return applied(torch.sort, trained(256, 16384), stable=True)


@operator
def topk():
    rows = torch.randperm(4 << 20).float().view(64, -1)
    return applied(torch.topk, rows.requires_grad_(), 512)


@operator
def unique():
    values = torch.randint(1 << 20, (4 << 20,))
    return applied(torch.unique, values, return_inverse=True, return_counts=True)


@inexact_operator
def cumsum():
    return applied(torch.cumsum, torch.rand(4 << 20).requires_grad_(), 0)


@operator
def searchsorted():
    return applied(torch.searchsorted, torch.arange(4 << 20), torch.randint(4 << 20, (2 << 20,)))


@operator
def multinomial():
    return applied(torch.multinomial, torch.rand(128, 32000), 1)


# Indexing


@operator
def index():
    table, rows, columns = trained(2048, 2048), *(torch.randint(2048, (2 << 20,)) for _ in range(2))
    return lambda: table[rows, columns]


@operator
def index_by_mask():
    values, mask = trained(16 << 20), torch.rand(16 << 20) < 0.25
    return lambda: values[mask]


@inexact_operator
def index_add():
    operands = trained(4096, 1024), 0, torch.randint(4096, (4096,)), trained(4096, 1024)
    return applied(torch.index_add, *operands)


@inexact_operator
def scatter_add():
    positions = torch.randint(2048, (2048, 2048))
    return applied(torch.scatter_add, trained(2048, 2048), 1, positions, trained(2048, 2048))


@inexact_operator
def gather():
    return applied(torch.gather, trained(2048, 2048), 0, torch.randint(2048, (2048, 2048)))


@inexact_operator
def embedding():
    return applied(nn.Embedding(32000, 256), torch.randint(32000, (16, 1024)))


@inexact_operator
def embedding_bag():
    return applied(nn.EmbeddingBag(1 << 18, 16), torch.randint(1 << 18, (1 << 17, 16)))


# Many tensors at once. Of 2.5 MiB each, they fill many shared segments.


def many(count=72):
    return [trained(640, 1024) for _ in range(count)]


@operator
def cat():
    return applied(torch.cat, many())


@operator
def stack():
    parts = many()
    return lambda: torch.stack(parts, dim=1)


@operator
def chunk_cat():
    """FSDP's own operator, which uploads the addresses of its inputs."""
    return applied(torch._chunk_cat, [part.detach() for part in many()], 0, 8)


@operator
def split_with_copies():
    whole, parts = torch.randn(72 * 640, 1024), [part.detach() for part in many()]

    def work():
        torch.split_with_sizes_copy(whole, [640] * 72, out=parts)
        return parts

    return work


# Losses and normalisation


def ctc(targets, lengths):
    scores = trained(256, 64, 256)
    return lambda: functional.ctc_loss(scores.log_softmax(2), targets, *lengths, reduction="none")


@inexact_operator
def ctc_loss():
    return ctc(torch.randint(1, 256, (64, 64)), ([256] * 64, [64] * 64))


@inexact_operator
def ctc_loss_cudnn():
    """PyTorch chooses cuDNN when the targets are one int32 tensor on the host."""
    targets = torch.randint(1, 256, (64 * 64,), dtype=torch.int32, device="cpu")
    return ctc(targets, ([256] * 64, [64] * 64))


@operator
def cross_entropy():
    return applied(functional.cross_entropy, trained(256, 32000), torch.randint(32000, (256,)))


@operator
def layer_norms():
    layers = nn.Sequential(nn.LayerNorm(1024), nn.Dropout(), nn.RMSNorm(1024), nn.GroupNorm(8, 64))
    return applied(layers, trained(64, 64, 1024))


# Optimizers


def with_gradients():
    parameters = [*many(40), trained(4096, 1024)]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    return parameters


def optimizer_step(kind, **options):
    parameters = with_gradients()
    optimizer = kind(parameters, lr=0.01, **options)
    optimizer.step()

    def work():
        optimizer.step()
        return [parameter.detach() for parameter in parameters]

    return work


@operator
def adamw_foreach():
    return optimizer_step(torch.optim.AdamW, foreach=True)


@operator
def adamw_fused():
    return optimizer_step(torch.optim.AdamW, fused=True, amsgrad=True)


@operator
def sgd_foreach():
    return optimizer_step(torch.optim.SGD, foreach=True, momentum=0.9)


@operator
def sgd_fused():
    return optimizer_step(torch.optim.SGD, fused=True, momentum=0.9)


@operator
def rmsprop_foreach():
    return optimizer_step(torch.optim.RMSprop, foreach=True, centered=True)


@operator
def gradient_clipping():
    parameters = with_gradients()
    clip = applied(nn.utils.clip_grad_norm_, parameters, 1.0, foreach=True)
    return lambda: [clip(), *(parameter.grad for parameter in parameters)]


@operator
def gradient_unscaling():
    gradients = [parameter.grad for parameter in with_gradients()]
    overflowed, scale = torch.zeros(()), torch.tensor(0.5)

    def work():
        torch._amp_foreach_non_finite_check_and_unscale_(gradients, overflowed, scale)
        return [overflowed, *gradients]

    return work


# Triton


@operator
def tma_with_host_descriptors():
    from triton_kernels import double_with_host_descriptors

    return applied(double_with_host_descriptors, torch.randn(2048, 2048), torch.zeros(2048, 2048))


@operator
def tma_with_device_descriptors():
    from triton_kernels import double_with_device_descriptors

    return applied(double_with_device_descriptors, torch.randn(2048, 2048), torch.zeros(2048, 2048))


def through_a_table(upload):
    import triton_kernels

    sources = [torch.randint(1 << 30, (4 << 20,), dtype=torch.int32) for _ in range(4)]
    table = upload(torch.tensor([source.data_ptr() for source in sources], device="cpu"))
    return lambda: triton_kernels.gather(table, len(sources[0]))


@operator
def table_of_pointers():
    return through_a_table(lambda table: table.to(torch.get_default_device()))


@operator
def table_of_pointers_from_pinned_memory():
    return through_a_table(lambda table: table.pin_memory().cuda(non_blocking=True))
