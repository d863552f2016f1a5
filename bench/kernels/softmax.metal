// Softmax of one row a group, in three passes. The group reduces with simd_* in MSL, with shuffles
// in CUDA, and with a tree in local memory in OpenCL, since PoCL has no usable sub-groups.

#include <metal_stdlib>
using namespace metal;

constant uint GROUP = 256;
constant uint SIMDGROUPS = GROUP / 32;

kernel void softmax(device const float* x [[buffer(0)]],
                    device float* out [[buffer(1)]],
                    constant uint& columns [[buffer(2)]],
                    uint row [[threadgroup_position_in_grid]],
                    uint t [[thread_position_in_threadgroup]],
                    uint simdgroup [[simdgroup_index_in_threadgroup]],
                    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup float peaks[SIMDGROUPS];
  threadgroup float sums[SIMDGROUPS];
  x += row * columns;
  out += row * columns;

  float peak = -FLT_MAX;
  for (uint i = t; i < columns; i += GROUP) peak = max(peak, x[i]);
  peak = simd_max(peak);
  if (lane == 0) peaks[simdgroup] = peak;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  peak = simd_max(lane < SIMDGROUPS ? peaks[lane] : -FLT_MAX);

  float sum = 0.0f;
  for (uint i = t; i < columns; i += GROUP) sum += exp(x[i] - peak);
  sum = simd_sum(sum);
  if (lane == 0) sums[simdgroup] = sum;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  float scale = 1.0f / simd_sum(lane < SIMDGROUPS ? sums[lane] : 0.0f);

  for (uint i = t; i < columns; i += GROUP) out[i] = exp(x[i] - peak) * scale;
}
