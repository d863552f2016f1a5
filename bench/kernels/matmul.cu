// c = a b for square matrices, one element a thread, through tiles in group memory.

constexpr unsigned TILE = 16;

extern "C" __global__ void matmul(const float* __restrict__ a, const float* __restrict__ b,
                                  float* __restrict__ c, unsigned n) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE];
  unsigned tx = threadIdx.x, ty = threadIdx.y;
  unsigned column = blockIdx.x * TILE + tx, row = blockIdx.y * TILE + ty;

  float sum = 0.0f;
  for (unsigned base = 0; base < n; base += TILE) {
    a_tile[ty][tx] = row < n && base + tx < n ? a[row * n + base + tx] : 0.0f;
    b_tile[ty][tx] = base + ty < n && column < n ? b[(base + ty) * n + column] : 0.0f;
    __syncthreads();
    for (unsigned k = 0; k < TILE; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
