// Counts the low bytes of the keys. A group counts its chunk with atomics in group memory, then
// adds to the totals, one bin a thread.

#include <metal_stdlib>
using namespace metal;

constant uint BINS = 256;
constant uint CHUNK = 16384;

kernel void histogram(device const uint* keys [[buffer(0)]],
                      device atomic_uint* totals [[buffer(1)]],
                      constant uint& n [[buffer(2)]],
                      uint group [[threadgroup_position_in_grid]],
                      uint t [[thread_position_in_threadgroup]]) {
  threadgroup atomic_uint counts[BINS];

  atomic_store_explicit(&counts[t], 0u, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);

  uint end = min(n, (group + 1) * CHUNK);
  for (uint i = group * CHUNK + t; i < end; i += BINS) {
    atomic_fetch_add_explicit(&counts[keys[i] % BINS], 1u, memory_order_relaxed);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  uint count = atomic_load_explicit(&counts[t], memory_order_relaxed);
  atomic_fetch_add_explicit(&totals[t], count, memory_order_relaxed);
}
