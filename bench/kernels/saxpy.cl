// out = a * x + y, one element a thread.

kernel void saxpy(global const float* restrict x, global const float* restrict y,
                  global float* restrict out, uint n, float a) {
  uint i = get_global_id(0);
  if (i < n) out[i] = a * x[i] + y[i];
}
