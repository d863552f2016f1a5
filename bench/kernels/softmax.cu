// Softmax of one row a group, in three passes. The group reduces with simd_* in MSL, with shuffles
// in CUDA, and with a tree in local memory in OpenCL, since PoCL has no usable sub-groups.

#include <cfloat>

constexpr unsigned GROUP = 256;
constexpr unsigned WARPS = GROUP / 32;

__device__ float warp_max(float value) {
  for (int bit = 16; bit > 0; bit /= 2) value = fmaxf(value, __shfl_xor_sync(~0u, value, bit));
  return value;
}

__device__ float warp_sum(float value) {
  for (int bit = 16; bit > 0; bit /= 2) value += __shfl_xor_sync(~0u, value, bit);
  return value;
}

extern "C" __global__ void softmax(const float* __restrict__ x, float* __restrict__ out,
                                   unsigned columns) {
  __shared__ float peaks[WARPS];
  __shared__ float sums[WARPS];
  unsigned row = blockIdx.x, t = threadIdx.x, warp = t / 32, lane = t % 32;
  x += row * columns;
  out += row * columns;

  float peak = -FLT_MAX;
  for (unsigned i = t; i < columns; i += GROUP) peak = fmaxf(peak, x[i]);
  peak = warp_max(peak);
  if (lane == 0) peaks[warp] = peak;
  __syncthreads();
  peak = warp_max(lane < WARPS ? peaks[lane] : -FLT_MAX);

  float sum = 0.0f;
  for (unsigned i = t; i < columns; i += GROUP) sum += expf(x[i] - peak);
  sum = warp_sum(sum);
  if (lane == 0) sums[warp] = sum;
  __syncthreads();
  float scale = 1.0f / warp_sum(lane < WARPS ? sums[lane] : 0.0f);

  for (unsigned i = t; i < columns; i += GROUP) out[i] = expf(x[i] - peak) * scale;
}
