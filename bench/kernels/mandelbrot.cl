// The escape time of each pixel. Neighbouring threads leave the loop at different times.

kernel void mandelbrot(global float* out, uint rows, uint columns, float left, float top,
                       float pitch, uint limit) {
  uint x = get_global_id(0), y = get_global_id(1);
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
