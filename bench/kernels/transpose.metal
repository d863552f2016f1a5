// Transposes through a tile in group memory, so that reads and writes both run along rows.

#include <metal_stdlib>
using namespace metal;

constant uint TILE = 32;
constant uint GROUP_ROWS = 8;

kernel void transpose(device const float* in [[buffer(0)]],
                      device float* out [[buffer(1)]],
                      constant uint& rows [[buffer(2)]],
                      constant uint& columns [[buffer(3)]],
                      uint2 group [[threadgroup_position_in_grid]],
                      uint2 t [[thread_position_in_threadgroup]]) {
  threadgroup float tile[TILE][TILE + 1];  // The spare column avoids bank conflicts.

  uint x = group.x * TILE + t.x, y = group.y * TILE + t.y;
  for (uint k = 0; k < TILE; k += GROUP_ROWS) {
    if (x < columns && y + k < rows) tile[t.y + k][t.x] = in[(y + k) * columns + x];
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  x = group.y * TILE + t.x;
  y = group.x * TILE + t.y;
  for (uint k = 0; k < TILE; k += GROUP_ROWS) {
    if (x < rows && y + k < columns) out[(y + k) * rows + x] = tile[t.x][t.y + k];
  }
}
