// The softened gravity of all bodies on each, one body a thread. A body is (x, y, z, mass).

#include <metal_stdlib>
using namespace metal;

kernel void nbody(device const float4* bodies [[buffer(0)]],
                  device float4* accelerations [[buffer(1)]],
                  constant uint& n [[buffer(2)]],
                  constant float& softening [[buffer(3)]],
                  uint i [[thread_position_in_grid]]) {
  if (i >= n) return;

  float4 self = bodies[i];
  float3 pull = float3(0.0f);
  for (uint j = 0; j < n; ++j) {
    float4 other = bodies[j];
    float3 d = other.xyz - self.xyz;
    float inverse = rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + softening);
    pull += d * (other.w * inverse * inverse * inverse);
  }
  accelerations[i] = float4(pull, 0.0f);
}
