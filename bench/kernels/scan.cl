// Inclusive prefix sums within each chunk of 1,024 elements. A thread scans four, and the group
// scans the totals of its threads in group memory (Hillis and Steele).

#define GROUP 256

kernel void scan(global const float4* restrict x, global float4* restrict out, uint quads) {
  local float totals[GROUP];
  uint i = get_global_id(0), t = get_local_id(0);

  float4 v = (float4)(0.0f);
  if (i < quads) v = x[i];
  v.y += v.x;
  v.z += v.y;
  v.w += v.z;
  totals[t] = v.w;
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint offset = 1; offset < GROUP; offset *= 2) {
    float earlier = t >= offset ? totals[t - offset] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    totals[t] += earlier;
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  float carry = t > 0 ? totals[t - 1] : 0.0f;
  if (i < quads) out[i] = v + carry;
}
