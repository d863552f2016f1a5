// The softened gravity of all bodies on each, one body a thread. A body is (x, y, z, mass).

kernel void nbody(global const float4* restrict bodies, global float4* restrict accelerations,
                  uint n, float softening) {
  uint i = get_global_id(0);
  if (i >= n) return;

  float4 self = bodies[i];
  float3 pull = (float3)(0.0f);
  for (uint j = 0; j < n; ++j) {
    float4 other = bodies[j];
    float3 d = other.xyz - self.xyz;
    float inverse = rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + softening);
    pull += d * (other.w * inverse * inverse * inverse);
  }
  accelerations[i] = (float4)(pull, 0.0f);
}
