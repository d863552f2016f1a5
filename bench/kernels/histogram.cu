// Counts the low bytes of the keys. A group counts its chunk with atomics in group memory, then
// adds to the totals, one bin a thread.

constexpr unsigned BINS = 256;
constexpr unsigned CHUNK = 16384;

extern "C" __global__ void histogram(const unsigned* __restrict__ keys,
                                     unsigned* __restrict__ totals, unsigned n) {
  __shared__ unsigned counts[BINS];
  unsigned group = blockIdx.x, t = threadIdx.x;

  counts[t] = 0;
  __syncthreads();

  unsigned end = min(n, (group + 1) * CHUNK);
  for (unsigned i = group * CHUNK + t; i < end; i += BINS) atomicAdd(&counts[keys[i] % BINS], 1u);
  __syncthreads();

  atomicAdd(&totals[t], counts[t]);
}
