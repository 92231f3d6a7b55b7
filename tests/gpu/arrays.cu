/* A plain CUDA runtime program with 1 GiB of arrays. Prints a checksum of each, as JSON. */
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr unsigned ARRAYS = 16, WORDS = 16 << 20, ROUNDS = 5, THREADS = 256;
constexpr size_t BYTES = WORDS * sizeof(unsigned);

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
}

__global__ void mix(unsigned *into, const unsigned *from)
{
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    into[index] = into[index] * 31 + from[index] + index;
}

int main()
{
    unsigned *arrays[ARRAYS];
    for (unsigned i = 0; i < ARRAYS; i++) {
        check(cudaMalloc(&arrays[i], BYTES));
        check(cudaMemset(arrays[i], i, BYTES));
    }
    for (unsigned i = 0; i < ROUNDS * ARRAYS; i++) {
        mix<<<WORDS / THREADS, THREADS>>>(arrays[(i + 1) % ARRAYS], arrays[i % ARRAYS]);
        check(cudaGetLastError());
    }

    std::vector<unsigned> host(WORDS);
    printf("{\"results\": [");
    for (unsigned i = 0; i < ARRAYS; i++) {
        check(cudaMemcpy(host.data(), arrays[i], BYTES, cudaMemcpyDeviceToHost));
        check(cudaFree(arrays[i]));
        unsigned long long checksum = 0;
        for (unsigned word : host)
            checksum = checksum * 1000003 + word;
        printf("%s%llu", i ? ", " : "", checksum);
    }
    printf("]}\n");
}
