// Transposes through a tile in group memory, so that reads and writes both run along rows.

#define TILE 32
#define GROUP_ROWS 8

kernel void transpose(global const float* restrict in, global float* restrict out, uint rows,
                      uint columns) {
  local float tile[TILE][TILE + 1];  // The spare column avoids bank conflicts.
  uint tx = get_local_id(0), ty = get_local_id(1);

  uint x = get_group_id(0) * TILE + tx, y = get_group_id(1) * TILE + ty;
  for (uint k = 0; k < TILE; k += GROUP_ROWS) {
    if (x < columns && y + k < rows) tile[ty + k][tx] = in[(y + k) * columns + x];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  x = get_group_id(1) * TILE + tx;
  y = get_group_id(0) * TILE + ty;
  for (uint k = 0; k < TILE; k += GROUP_ROWS) {
    if (x < rows && y + k < columns) out[(y + k) * rows + x] = tile[tx][ty + k];
  }
}
