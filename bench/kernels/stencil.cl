// One five-point Jacobi step, one cell a thread. Cells on the border keep their values.

kernel void stencil(global const float* restrict in, global float* restrict out, uint rows,
                    uint columns) {
  uint x = get_global_id(0), y = get_global_id(1);
  if (x >= columns || y >= rows) return;

  uint i = y * columns + x;
  float value = in[i];
  if (x > 0 && x < columns - 1 && y > 0 && y < rows - 1) {
    value = 0.2f * (value + in[i - 1] + in[i + 1] + in[i - columns] + in[i + columns]);
  }
  out[i] = value;
}
