// The softened gravity of all bodies on each, one body a thread. A body is (x, y, z, mass).

extern "C" __global__ void nbody(const float4* __restrict__ bodies,
                                 float4* __restrict__ accelerations, unsigned n, float softening) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;

  float4 self = bodies[i];
  float3 pull = {};
  for (unsigned j = 0; j < n; ++j) {
    float4 other = bodies[j];
    float3 d = {other.x - self.x, other.y - self.y, other.z - self.z};
    float inverse = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + softening);
    float weight = other.w * inverse * inverse * inverse;
    pull.x += d.x * weight;
    pull.y += d.y * weight;
    pull.z += d.z * weight;
  }
  accelerations[i] = make_float4(pull.x, pull.y, pull.z, 0.0f);
}
