// Transposes through a tile in group memory, so that reads and writes both run along rows.

constexpr unsigned TILE = 32;
constexpr unsigned GROUP_ROWS = 8;

extern "C" __global__ void transpose(const float* __restrict__ in, float* __restrict__ out,
                                     unsigned rows, unsigned columns) {
  __shared__ float tile[TILE][TILE + 1];  // The spare column avoids bank conflicts.
  unsigned tx = threadIdx.x, ty = threadIdx.y;

  unsigned x = blockIdx.x * TILE + tx, y = blockIdx.y * TILE + ty;
  for (unsigned k = 0; k < TILE; k += GROUP_ROWS) {
    if (x < columns && y + k < rows) tile[ty + k][tx] = in[(y + k) * columns + x];
  }
  __syncthreads();

  x = blockIdx.y * TILE + tx;
  y = blockIdx.x * TILE + ty;
  for (unsigned k = 0; k < TILE; k += GROUP_ROWS) {
    if (x < rows && y + k < columns) out[(y + k) * rows + x] = tile[tx][ty + k];
  }
}
