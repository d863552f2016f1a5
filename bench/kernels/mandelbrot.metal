// The escape time of each pixel. Neighbouring threads leave the loop at different times.

#include <metal_stdlib>
using namespace metal;

kernel void mandelbrot(device float* out [[buffer(0)]],
                       constant uint& rows [[buffer(1)]],
                       constant uint& columns [[buffer(2)]],
                       constant float& left [[buffer(3)]],
                       constant float& top [[buffer(4)]],
                       constant float& pitch [[buffer(5)]],
                       constant uint& limit [[buffer(6)]],
                       uint2 pixel [[thread_position_in_grid]]) {
  uint x = pixel.x, y = pixel.y;
  if (x >= columns || y >= rows) return;

  float c_re = left + x * pitch, c_im = top + y * pitch;
  float re = 0.0f, im = 0.0f;
  uint steps = 0;
  while (steps < limit && re * re + im * im <= 4.0f) {
    float next_re = re * re - im * im + c_re;
    im = 2.0f * re * im + c_im;
    re = next_re;
    ++steps;
  }
  out[y * columns + x] = steps;
}
