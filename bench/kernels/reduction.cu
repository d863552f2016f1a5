// The sum of each chunk: a few elements a thread, then a tree in group memory.

constexpr unsigned GROUP = 256;
constexpr unsigned CHUNK = 4096;

extern "C" __global__ void reduction(const float* __restrict__ x, float* __restrict__ sums,
                                     unsigned n) {
  __shared__ float partial[GROUP];
  unsigned group = blockIdx.x, t = threadIdx.x;

  float sum = 0.0f;
  for (unsigned k = 0; k < CHUNK; k += GROUP) {
    unsigned i = group * CHUNK + k + t;
    if (i < n) sum += x[i];
  }
  partial[t] = sum;
  __syncthreads();

  for (unsigned stride = GROUP / 2; stride > 0; stride /= 2) {
    if (t < stride) partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t == 0) sums[group] = partial[0];
}
