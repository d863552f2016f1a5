// One five-point Jacobi step, one cell a thread. Cells on the border keep their values.

extern "C" __global__ void stencil(const float* __restrict__ in, float* __restrict__ out,
                                   unsigned rows, unsigned columns) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= columns || y >= rows) return;

  unsigned i = y * columns + x;
  float value = in[i];
  if (x > 0 && x < columns - 1 && y > 0 && y < rows - 1) {
    value = 0.2f * (value + in[i - 1] + in[i + 1] + in[i - columns] + in[i + columns]);
  }
  out[i] = value;
}
