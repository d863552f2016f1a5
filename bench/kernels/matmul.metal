// c = a b for square matrices, one element a thread, through tiles in group memory.

#include <metal_stdlib>
using namespace metal;

constant uint TILE = 16;

kernel void matmul(device const float* a [[buffer(0)]],
                   device const float* b [[buffer(1)]],
                   device float* c [[buffer(2)]],
                   constant uint& n [[buffer(3)]],
                   uint2 element [[thread_position_in_grid]],
                   uint2 t [[thread_position_in_threadgroup]]) {
  threadgroup float a_tile[TILE][TILE];
  threadgroup float b_tile[TILE][TILE];
  uint tx = t.x, ty = t.y;
  uint column = element.x, row = element.y;

  float sum = 0.0f;
  for (uint base = 0; base < n; base += TILE) {
    a_tile[ty][tx] = row < n && base + tx < n ? a[row * n + base + tx] : 0.0f;
    b_tile[ty][tx] = base + ty < n && column < n ? b[(base + ty) * n + column] : 0.0f;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint k = 0; k < TILE; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
