// Softmax of one row a group, in three passes. The group reduces with simd_* in MSL, with shuffles
// in CUDA, and with a tree in local memory in OpenCL, since PoCL has no usable sub-groups.

#define GROUP 256

kernel void softmax(global const float* restrict x, global float* restrict out, uint columns) {
  local float peaks[GROUP];
  local float sums[GROUP];
  uint row = get_group_id(0), t = get_local_id(0);
  x += row * columns;
  out += row * columns;

  float peak = -FLT_MAX;
  for (uint i = t; i < columns; i += GROUP) peak = max(peak, x[i]);
  peaks[t] = peak;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
    if (t < stride) peaks[t] = max(peaks[t], peaks[t + stride]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  peak = peaks[0];

  float sum = 0.0f;
  for (uint i = t; i < columns; i += GROUP) sum += exp(x[i] - peak);
  sums[t] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
    if (t < stride) sums[t] += sums[t + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  float scale = 1.0f / sums[0];

  for (uint i = t; i < columns; i += GROUP) out[i] = exp(x[i] - peak) * scale;
}
