// The sum of each chunk: a few elements a thread, then a tree in group memory.

#define GROUP 256
#define CHUNK 4096

kernel void reduction(global const float* restrict x, global float* restrict sums, uint n) {
  local float partial[GROUP];
  uint group = get_group_id(0), t = get_local_id(0);

  float sum = 0.0f;
  for (uint k = 0; k < CHUNK; k += GROUP) {
    uint i = group * CHUNK + k + t;
    if (i < n) sum += x[i];
  }
  partial[t] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
    if (t < stride) partial[t] += partial[t + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) sums[group] = partial[0];
}
