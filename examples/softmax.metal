#include <metal_stdlib>
using namespace metal;

constant uint GROUP = 256;
constant uint SIMDGROUPS = GROUP / 32;

/// One threadgroup for each row.
kernel void softmax(const device float* x, device float* out, constant uint& columns,
                    uint2 position [[thread_position_in_grid]],
                    uint simdgroup [[simdgroup_index_in_threadgroup]],
                    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup float peaks[SIMDGROUPS], sums[SIMDGROUPS];
  x += ulong(position.y) * columns;
  out += ulong(position.y) * columns;

  float peak = -INFINITY;
  for (uint i = position.x; i < columns; i += GROUP) peak = max(peak, x[i]);
  peaks[simdgroup] = simd_max(peak);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  peak = simd_max(peaks[lane % SIMDGROUPS]);

  float sum = 0;
  for (uint i = position.x; i < columns; i += GROUP) sum += exp(x[i] - peak);
  sums[simdgroup] = simd_sum(sum);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  float scale = 1 / simd_sum(lane < SIMDGROUPS ? sums[lane] : 0);

  for (uint i = position.x; i < columns; i += GROUP) out[i] = exp(x[i] - peak) * scale;
}
