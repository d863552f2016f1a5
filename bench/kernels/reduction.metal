// The sum of each chunk: a few elements a thread, then a tree in group memory.

#include <metal_stdlib>
using namespace metal;

constant uint GROUP = 256;
constant uint CHUNK = 4096;

kernel void reduction(device const float* x [[buffer(0)]],
                      device float* sums [[buffer(1)]],
                      constant uint& n [[buffer(2)]],
                      uint group [[threadgroup_position_in_grid]],
                      uint t [[thread_position_in_threadgroup]]) {
  threadgroup float partial[GROUP];

  float sum = 0.0f;
  for (uint k = 0; k < CHUNK; k += GROUP) {
    uint i = group * CHUNK + k + t;
    if (i < n) sum += x[i];
  }
  partial[t] = sum;
  threadgroup_barrier(mem_flags::mem_threadgroup);

  for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
    if (t < stride) partial[t] += partial[t + stride];
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  if (t == 0) sums[group] = partial[0];
}
