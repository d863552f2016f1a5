// Inclusive prefix sums within each chunk of 1,024 elements. A thread scans four, and the group
// scans the totals of its threads in group memory (Hillis and Steele).

constexpr unsigned GROUP = 256;

extern "C" __global__ void scan(const float4* __restrict__ x, float4* __restrict__ out,
                                unsigned quads) {
  __shared__ float totals[GROUP];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;

  float4 v = {};
  if (i < quads) v = x[i];
  v.y += v.x;
  v.z += v.y;
  v.w += v.z;
  totals[t] = v.w;
  __syncthreads();

  for (unsigned offset = 1; offset < GROUP; offset *= 2) {
    float earlier = t >= offset ? totals[t - offset] : 0.0f;
    __syncthreads();
    totals[t] += earlier;
    __syncthreads();
  }

  float carry = t > 0 ? totals[t - 1] : 0.0f;
  if (i < quads) out[i] = make_float4(v.x + carry, v.y + carry, v.z + carry, v.w + carry);
}
