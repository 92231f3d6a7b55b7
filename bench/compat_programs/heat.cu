/* A plain CUDA runtime program: heat spreads through a ring of slabs, 3 GiB in all. It takes the
 * orders that session.py describes. */
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

constexpr unsigned SLABS = 47, SIDE = 4096, CELLS = SIDE * SIDE, THREADS = 256;
constexpr unsigned SWEEPS = 6, CHECKED_STEPS = 3;
constexpr size_t BYTES = CELLS * sizeof(float);

static float *slabs[SLABS], *spare;

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
}

__global__ void seed(float *slab, unsigned salt)
{
    unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    slab[cell] = (cell + salt * CELLS) * 2654435761U >> 16;
}

__global__ void relax(float *into, const float *slab, const float *below, const float *above)
{
    unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    float around = slab[(cell + 1) % CELLS] + slab[(cell - 1) % CELLS] +
                   slab[(cell + SIDE) % CELLS] + slab[(cell - SIDE) % CELLS];
    into[cell] = 0.4F * slab[cell] + 0.1F * (around + below[cell] + above[cell]);
}

static void step()
{
    for (unsigned turn = 0; turn < SWEEPS * SLABS; turn++) {
        float *&slab = slabs[turn % SLABS];
        relax<<<CELLS / THREADS, THREADS>>>(spare, slab, slabs[(turn + SLABS - 1) % SLABS],
                                            slabs[(turn + 1) % SLABS]);
        check(cudaGetLastError());
        std::swap(slab, spare);
    }
    check(cudaDeviceSynchronize());
}

static unsigned long long checksum()
{
    unsigned long long *words, sum = 0;

    check(cudaMallocHost(&words, BYTES));
    for (float *slab : slabs) {
        check(cudaMemcpy(words, slab, BYTES, cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < BYTES / sizeof *words; i++)
            sum = sum * 1000003 + words[i];
    }
    check(cudaFreeHost(words));
    return sum;
}

int main()
{
    char order[32];

    setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    printf("@ {}\n");
    if (!fgets(order, sizeof order, stdin))
        return 0;

    check(cudaMalloc(&spare, BYTES));
    for (unsigned i = 0; i < SLABS; i++) {
        check(cudaMalloc(&slabs[i], BYTES));
        seed<<<CELLS / THREADS, THREADS>>>(slabs[i], i);
        check(cudaGetLastError());
    }
    for (unsigned i = 0; i < CHECKED_STEPS; i++)
        step();
    printf("@ {\"digest\": \"%016llx\", \"peak_bytes\": %zu}\n", checksum(), (SLABS + 1) * BYTES);

    while (fgets(order, sizeof order, stdin)) {
        auto started = std::chrono::steady_clock::now();
        for (long left = strtol(order, nullptr, 10); left > 0; left--)
            step();
        std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
        printf("@ {\"seconds\": %.9f}\n", taken.count());
    }
    for (float *slab : slabs)
        check(cudaFree(slab));
    check(cudaFree(spare));
}
