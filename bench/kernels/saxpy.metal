// out = a * x + y, one element a thread.

#include <metal_stdlib>
using namespace metal;

kernel void saxpy(device const float* x [[buffer(0)]],
                  device const float* y [[buffer(1)]],
                  device float* out [[buffer(2)]],
                  constant uint& n [[buffer(3)]],
                  constant float& a [[buffer(4)]],
                  uint i [[thread_position_in_grid]]) {
  if (i < n) out[i] = a * x[i] + y[i];
}
