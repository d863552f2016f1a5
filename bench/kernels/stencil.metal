// One five-point Jacobi step, one cell a thread. Cells on the border keep their values.

#include <metal_stdlib>
using namespace metal;

kernel void stencil(device const float* in [[buffer(0)]],
                    device float* out [[buffer(1)]],
                    constant uint& rows [[buffer(2)]],
                    constant uint& columns [[buffer(3)]],
                    uint2 cell [[thread_position_in_grid]]) {
  uint x = cell.x, y = cell.y;
  if (x >= columns || y >= rows) return;

  uint i = y * columns + x;
  float value = in[i];
  if (x > 0 && x < columns - 1 && y > 0 && y < rows - 1) {
    value = 0.2f * (value + in[i - 1] + in[i + 1] + in[i - columns] + in[i + columns]);
  }
  out[i] = value;
}
