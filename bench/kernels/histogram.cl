// Counts the low bytes of the keys. A group counts its chunk with atomics in group memory, then
// adds to the totals, one bin a thread.

#define BINS 256
#define CHUNK 16384

kernel void histogram(global const uint* restrict keys, global uint* restrict totals, uint n) {
  local uint counts[BINS];
  uint group = get_group_id(0), t = get_local_id(0);

  counts[t] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  uint end = min(n, (group + 1) * CHUNK);
  for (uint i = group * CHUNK + t; i < end; i += BINS) atomic_inc(&counts[keys[i] % BINS]);
  barrier(CLK_LOCAL_MEM_FENCE);

  atomic_add(&totals[t], counts[t]);
}
