// Inclusive prefix sums within each chunk of 1,024 elements. A thread scans four, and the group
// scans the totals of its threads in group memory (Hillis and Steele).

#include <metal_stdlib>
using namespace metal;

constant uint GROUP = 256;

kernel void scan(device const float4* x [[buffer(0)]],
                 device float4* out [[buffer(1)]],
                 constant uint& quads [[buffer(2)]],
                 uint i [[thread_position_in_grid]],
                 uint t [[thread_position_in_threadgroup]]) {
  threadgroup float totals[GROUP];

  float4 v = float4(0.0f);
  if (i < quads) v = x[i];
  v.y += v.x;
  v.z += v.y;
  v.w += v.z;
  totals[t] = v.w;
  threadgroup_barrier(mem_flags::mem_threadgroup);

  for (uint offset = 1; offset < GROUP; offset *= 2) {
    float earlier = t >= offset ? totals[t - offset] : 0.0f;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    totals[t] += earlier;
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  float carry = t > 0 ? totals[t - 1] : 0.0f;
  if (i < quads) out[i] = v + carry;
}
