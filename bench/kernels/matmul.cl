// c = a b for square matrices, one element a thread, through tiles in group memory.

#define TILE 16

kernel void matmul(global const float* restrict a, global const float* restrict b,
                   global float* restrict c, uint n) {
  local float a_tile[TILE][TILE];
  local float b_tile[TILE][TILE];
  uint tx = get_local_id(0), ty = get_local_id(1);
  uint column = get_global_id(0), row = get_global_id(1);

  float sum = 0.0f;
  for (uint base = 0; base < n; base += TILE) {
    a_tile[ty][tx] = row < n && base + tx < n ? a[row * n + base + tx] : 0.0f;
    b_tile[ty][tx] = base + ty < n && column < n ? b[(base + ty) * n + column] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < TILE; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
